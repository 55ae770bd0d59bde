//! Checks a call's arguments against the tool's schema. In doubt it accepts: a wrong refusal would
//! lose a call.

use jsonschema::{Draft, PatternOptions, ValidationError, error::ValidationErrorKind};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::json::{Json, Object};
use crate::{references, schema};

const MAX_FAULTS: usize = 4;
const MAX_PATH_CHARS: usize = 80;
const MAX_MESSAGE_CHARS: usize = 240;
const MAX_CHOICE_CHARS: usize = 800;
const MAX_BACKTRACKING: usize = 100_000;
const MAX_REGEX_BYTES: usize = 1 << 20;

/// Why arguments were refused, in a few lines fit to show a model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadArguments {
    /// They are not JSON.
    #[error("the arguments are not valid JSON: {0}")]
    Unparsable(String),
    /// They are JSON that the schema does not accept.
    #[error("the arguments do not match the tool's parameters: {0}")]
    Invalid(String),
}

/// One tool's compiled schema.
#[derive(Debug)]
pub struct Validator(Option<jsonschema::Validator>);

impl Validator {
    /// Compiles a schema, fetching nothing. One that is absent or cannot be compiled accepts any
    /// JSON object.
    pub fn new(parameters: Option<&str>) -> Self {
        Self(parameters.and_then(compile))
    }

    /// Checks the JSON text of a call's arguments. Blank text counts as `{}`.
    pub fn check(&self, arguments: &str) -> Result<(), BadArguments> {
        let arguments = Some(arguments.trim())
            .filter(|text| !text.is_empty())
            .unwrap_or("{}");
        let value = serde_json::from_str::<Value>(arguments);
        if value.is_err() {
            serde_json::from_str::<IgnoredAny>(arguments)
                .map_err(|error| BadArguments::Unparsable(error.to_string()))?;
        }
        if !arguments.starts_with('{') {
            return Err(BadArguments::Invalid("they must be a JSON object".into()));
        }
        // Valid JSON that `Value` cannot hold, such as `1e999`, goes unchecked.
        let (Some(schema), Ok(value)) = (&self.0, &value) else {
            return Ok(());
        };
        if schema.is_valid(value) {
            return Ok(());
        }
        let faults = schema.iter_errors(value).take(MAX_FAULTS);
        let faults = Vec::from_iter(faults.map(|fault| describe(&fault)));
        Err(BadArguments::Invalid(faults.join("; ")))
    }
}

fn describe(fault: &ValidationError) -> String {
    let clip = |text: &str, limit| match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    };
    let message = match fault.kind() {
        // The library names only two choices of many, and a model then guesses again.
        ValidationErrorKind::Enum { options } => {
            clip(&format!("value is not one of {options}"), MAX_CHOICE_CHARS)
        }
        // Masking the value keeps a long one from crowding out what is wrong with it.
        _ => clip(&fault.masked().to_string(), MAX_MESSAGE_CHARS),
    };
    match fault.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("{}: {message}", clip(path, MAX_PATH_CHARS)),
        None => message,
    }
}

fn compile(parameters: &str) -> Option<jsonschema::Validator> {
    let Ok(Json::Object(mut root)) = Json::parse(parameters) else {
        return None;
    };
    if !references::expands_within_limits(&root) {
        return None;
    }
    let draft = root.remove("$schema");
    schema::edit_all(&mut root, &mut modernise);
    let value: Value = serde_json::from_str(&root.written(parameters.len())).ok()?;
    let declared = match draft.as_ref().and_then(Json::as_str) {
        Some(uri) if uri.contains("draft-0") => Draft::Draft7,
        Some(uri) if uri.contains("2019-09") => Draft::Draft201909,
        _ => Draft::Draft202012,
    };
    // Tuples written as `items: [...]` compile only under the older draft.
    [declared, Draft::Draft7].into_iter().find_map(|draft| {
        let patterns = PatternOptions::fancy_regex()
            .backtrack_limit(MAX_BACKTRACKING)
            .size_limit(MAX_REGEX_BYTES);
        let options = jsonschema::options()
            .offline()
            .with_draft(draft)
            .should_validate_formats(false)
            .with_pattern_options(patterns);
        options.build(&value).ok()
    })
}

/// Rewrites the habits of early drafts and of OpenAPI 3.0 in today's terms.
fn modernise(node: &mut Object) {
    let is_flag = |value: Option<&Json>| value == Some(&Json::TRUE) || value == Some(&Json::FALSE);
    for (exclusive, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if is_flag(node.get(exclusive))
            && node.remove(exclusive) == Some(Json::TRUE)
            && let Some(limit) = node.remove(bound)
        {
            node.set(exclusive, limit);
        }
    }
    if is_flag(node.get("required")) || node.get("required") == Some(&Json::Literal("null")) {
        node.remove("required");
    }
    if node.get("nullable") == Some(&Json::TRUE) {
        if let Some(kind @ Json::String(_)) = node
            .get("type")
            .filter(|kind| kind.as_str() != Some("null"))
            .cloned()
        {
            node.set("type", Json::Array(vec![kind, Json::string("null")]));
        }
        if let Some(Json::Array(values)) = node.get_mut("enum") {
            values.push(Json::Literal("null"));
        }
    }
}
