//! Checks a call's arguments against the tool's schema. In doubt it accepts: a wrong refusal would
//! lose a call.

use serde::de::IgnoredAny;
use serde_json::Value;
use toolgate_schema::Schema;

use crate::json::{Json, Object};
use crate::{references, schema};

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
pub struct Validator(Option<Schema>);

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
        schema.check(value).map_err(BadArguments::Invalid)
    }
}

fn compile(parameters: &str) -> Option<Schema> {
    let Ok(Json::Object(mut root)) = Json::parse(parameters) else {
        return None;
    };
    if !references::expands_within_limits(&root) {
        return None;
    }
    let draft = root.remove("$schema");
    schema::edit_all(&mut root, &mut modernise);
    let value: Value = serde_json::from_str(&root.written(parameters.len())).ok()?;
    Schema::compile(&value, draft.as_ref().and_then(Json::as_str))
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
