//! Calls in JSON: a whole `{"name": …, "arguments": {…}}`, or the arguments alone.

use std::collections::BTreeMap;

use lazy_regex::regex_is_match;
use serde_json::value::RawValue;
use toolgate_mend::{Parameters, loose_json};

use crate::{
    nesting::Nesting,
    opening::{Body, Calls, Progress},
    piece::{Piece, Schemas},
    syntax::is_name,
};

const NOT_JSON: &str = "the call is not valid JSON";
pub(crate) const NOT_A_CALL: &str = "the call is not an object with \"name\" and \"arguments\"";
const NOT_AN_OBJECT: &str = "the arguments are not a JSON object";
const MISPLACED: &str = "the arguments belong inside \"arguments\"";
const DEFINITION: &str = "this is the tool's definition, not a call with \"arguments\"";

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// A body that is a call object, or a list of them.
#[derive(Default)]
pub(crate) struct JsonCalls(Nesting);

/// A body that is the arguments of the tool that its head names.
#[derive(Default)]
pub(crate) struct JsonArguments(Nesting);

impl Body for JsonCalls {
    fn push(&mut self, _: &str, c: char) -> Progress {
        self.0.push(c)
    }

    fn resumes(&self, tail: &str) -> bool {
        closed_too_early(tail)
    }

    fn read(&self, _: &str, text: &str, schemas: &dyn Schemas) -> Calls {
        calls(text, schemas)
    }
}

impl Body for JsonArguments {
    fn push(&mut self, _: &str, c: char) -> Progress {
        self.0.push(c)
    }

    fn resumes(&self, tail: &str) -> bool {
        closed_too_early(tail)
    }

    fn read(&self, name: &str, text: &str, _: &dyn Schemas) -> Calls {
        with_arguments(name, text)
    }
}

/// If so, arguments may be missing from what looked complete.
fn closed_too_early(tail: &str) -> bool {
    matches!(tail, "}" | "]" | ",")
}

pub(crate) fn with_arguments(name: &str, json: &str) -> Calls {
    Ok(vec![Piece::Call {
        name: name.to_owned(),
        arguments: object(json).ok_or(NOT_AN_OBJECT)?,
    }])
}

/// The call in `body`, or the calls if it is a list.
pub(crate) fn calls(body: &str, schemas: &dyn Schemas) -> Calls {
    let json = loose_json::strict(body).ok_or(NOT_JSON)?;
    match serde_json::from_str::<Vec<&RawValue>>(&json) {
        Ok(list) if !list.is_empty() => list.iter().map(|item| call(item.get(), schemas)).collect(),
        _ => Ok(vec![call(&json, schemas)?]),
    }
}

fn call(json: &str, schemas: &dyn Schemas) -> Result<Piece, &'static str> {
    let mut members: Members = serde_json::from_str(json).map_err(|_| NOT_A_CALL)?;
    if let Some(inner) = members
        .get("function")
        .filter(|_| !members.contains_key("name"))
    {
        members = serde_json::from_str(inner.get()).map_err(|_| NOT_A_CALL)?;
    }
    let name = members
        .remove("name")
        .and_then(|name| serde_json::from_str::<String>(name.get()).ok());
    let name = name.filter(|name| is_name(name)).ok_or(NOT_A_CALL)?;
    let arguments = match (members.remove("arguments"), members.remove("parameters")) {
        (None, Some(_)) if members.contains_key("description") => return Err(DEFINITION),
        (arguments, parameters) => arguments.or(parameters),
    };
    // Running the call without a value that the model put in the wrong place would change its
    // meaning.
    if !members.is_empty() {
        let parameters = Parameters::new(schemas.parameters(&name));
        let is_label = |key: &str| matches!(key, "id" | "type");
        let misplaced = |key: &String| match arguments {
            Some(_) => !is_label(key) && parameters.declares(key),
            None => !is_label(key) || parameters.declares(key),
        };
        if members.keys().any(misplaced) {
            return Err(MISPLACED);
        }
    }
    Ok(Piece::Call {
        name,
        arguments: object(arguments.map_or("null", RawValue::get)).ok_or(NOT_AN_OBJECT)?,
    })
}

/// The arguments object, which may have been written as a string.
fn object(json: &str) -> Option<String> {
    let unquoted = serde_json::from_str::<String>(json);
    match unquoted.as_deref().unwrap_or(json).trim() {
        "" | "null" => Some("{}".to_owned()),
        text => loose_json::strict(text)
            .filter(|json| json.starts_with('{'))
            .map(String::from),
    }
}

/// Whether `body`, which may be cut, starts as the tools are written in a prompt: as JSON with a
/// description or a schema, or as a signature with types.
pub(crate) fn is_definition(body: &str) -> bool {
    let body = body.get(..body.floor_char_boundary(512)).unwrap_or(body);
    regex_is_match!(
        r#"(?x)^[\s\[]* (?:
            \{ \s* (?: "type" \s*:\s* "function" \s*,\s* )? (?: "function" \s*:\s* \{ \s* )?
            (?: "name" \s*:\s* "[^"]*" \s*,\s* )?
            (?: "description" \s*:\s* " (?: [^"\\] | \\. )* (?: \\? $ | " \s* (?: ,? \s* $ | , \s* "p ) )
              | "parameters" \s*:\s* \{ \s* (?: "type" \s*:\s* "object" | "properties" \s*:\s* \{ ) )
          | [\w.-]* \( \s* \w+ (?: [?,)] | \s*:\s* (?: str | int | num | bool | obj | any ) )
        )"#,
        body
    )
}

/// The tool's name in a call that may be cut or malformed. An argument called `name` is not taken
/// for it.
pub(crate) fn name(body: &str) -> Option<String> {
    let mut depth = 0_usize;
    let mut call_depth = 1;
    let (mut key, mut previous) = ("", "");
    for token in loose_json::tokens(body).filter(|token| !token.trim().is_empty()) {
        let is_value_of = |wanted| {
            previous == ":" && depth == call_depth && unquote(key).unwrap_or(key) == wanted
        };
        match token {
            "{" => {
                call_depth += usize::from(is_value_of("function"));
                depth += 1;
            }
            "}" => depth = depth.saturating_sub(1),
            _ if is_value_of("name") => {
                return unquote(token)
                    .filter(|name| is_name(name))
                    .map(str::to_owned);
            }
            _ => {}
        }
        (key, previous) = (previous, token);
    }
    None
}

fn unquote(token: &str) -> Option<&str> {
    ['"', '\'']
        .into_iter()
        .find_map(|quote| token.strip_prefix(quote)?.strip_suffix(quote))
}
