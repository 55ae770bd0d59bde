//! The layer of `TOOLGATE_*` variables. `__` separates keys, and so does `_` where only one reading
//! names a key.

use serde_json::{Value, json};

use super::merge::merge;
use super::normalise::Normaliser;
use super::yaml::{self, Node};
use crate::problems::{Origin, Report, did_you_mean, fold};
use crate::schema::Shape;

const PREFIX: &str = "TOOLGATE_";

/// Bounds the search for a name's readings.
const MAX_WORDS: usize = 32;

/// One way to read a variable's name.
struct Reading {
    keys: Vec<String>,
    shape: Shape,
}

/// `below` is what the earlier layers set; `only` keeps the variables of one top-level block.
pub(super) fn layer(
    env: &[(String, String)],
    below: &Value,
    only: Option<&str>,
    report: &mut Report,
) -> Value {
    let mut variables: Vec<_> = env
        .iter()
        .filter(|(name, value)| is_setting(name, value, below, env))
        .collect();
    // Sorted, so that a whole block comes before its keys and the environment's order does not
    // matter.
    variables.sort_by_key(|(name, _)| name);
    let mut layers = Vec::new();
    for (name, text) in variables {
        let origin = Origin::Variable(name.clone());
        let Reading { keys, shape } = match choose(name, text.trim(), below) {
            Ok(reading) => reading,
            Err(message) => {
                report.warn_at(origin, "", message);
                continue;
            }
        };
        if only.is_some() && only != keys.first().map(String::as_str) {
            continue;
        }
        let path = keys.join(".");
        let node = match parse(text.trim(), shape) {
            Ok(node) => node,
            Err(message) => {
                report.error_at(origin, &path, message);
                continue;
            }
        };
        let Some(mut value) = Normaliser::new(origin, report).value(&node, shape, &path) else {
            continue;
        };
        for key in keys.iter().rev() {
            value = json!({ key: value });
        }
        layers.push(value);
    }
    merge(&layers.iter().collect::<Vec<_>>(), report)
}

/// An empty variable is unset, as Compose passes on one that was never given.
fn is_setting(name: &str, value: &str, below: &Value, env: &[(String, String)]) -> bool {
    let Some(rest) = name.strip_prefix(PREFIX) else {
        return false;
    };
    let reserved = rest.starts_with("TEST_") || matches!(rest, "CACHE_DIR" | "CONFIG");
    let holds_secret = names_variable(below, name)
        || env.iter().any(|(other, value)| {
            other.starts_with(PREFIX) && other.ends_with("_ENV") && value == name
        });
    !reserved && !holds_secret && !value.trim().is_empty()
}

fn names_variable(config: &Value, name: &str) -> bool {
    let mut entries = config.as_object().into_iter().flatten();
    entries
        .any(|(key, value)| (key.ends_with("_env") && value == name) || names_variable(value, name))
}

fn choose(name: &str, text: &str, below: &Value) -> Result<Reading, String> {
    let rest = name.strip_prefix(PREFIX).unwrap_or(name);
    let mut found = if rest.split('_').count() <= MAX_WORDS {
        readings(rest, Shape::root(), below)
    } else {
        Vec::new()
    };
    // A whole block can be given, as `{…}`. Any other text is meant for a key that takes it.
    let takes_only_blocks =
        |shape: Shape| shape.as_type("object").is_some() && shape.as_type("string").is_none();
    found.retain(|reading| text.starts_with('{') || !takes_only_blocks(reading.shape));
    // The reading with the fewest keys splits at the fewest single underscores.
    let separators = rest.matches("__").count();
    let is_shortest = |reading: &Reading| reading.keys.len() == separators + 1;
    if found.iter().any(is_shortest) {
        found.retain(is_shortest);
    }
    match (found.pop(), found.pop()) {
        (Some(reading), None) => Ok(reading),
        (Some(one), Some(other)) => Err(format!(
            "could mean `{}` or `{}`, so it is ignored; separate its keys with `__`",
            one.keys.join("."),
            other.keys.join(".")
        )),
        (None, _) => Err(format!(
            "matches no key, so it is ignored{}",
            suggestion(rest).unwrap_or_default()
        )),
    }
}

fn readings(rest: &str, shape: Shape, below: &Value) -> Vec<Reading> {
    let block = shape.as_type("object");
    let entries = if shape.is_free() {
        Some(shape)
    } else {
        block.and_then(Shape::entries)
    };
    let limit = rest.find("__").unwrap_or(rest.len());
    // In free JSON no schema says where a key ends.
    let may_cut_early = !entries.is_some_and(Shape::is_free);
    let mut cuts = Vec::new();
    if may_cut_early {
        cuts.extend(rest[..limit].match_indices('_').map(|(at, _)| at));
    }
    cuts.push(limit);
    let mut found = Vec::new();
    for cut in cuts {
        let (head, tail) = rest.split_at(cut);
        if head.is_empty() {
            continue;
        }
        let (key, inner) = match (block.and_then(|block| block.key(head)), entries) {
            (Some((key, inner)), _) => (key.to_owned(), inner),
            (None, Some(inner)) => (entry_name(head, below), inner),
            (None, None) => continue,
        };
        let deeper = match tail.trim_start_matches('_') {
            "" => vec![Reading {
                keys: Vec::new(),
                shape: inner,
            }],
            tail => readings(tail, inner, &below[&key]),
        };
        for mut reading in deeper {
            reading.keys.insert(0, key.clone());
            found.push(reading);
        }
    }
    found
}

/// `MY_LOCAL` means the `my-local` of an earlier layer, if there is one.
fn entry_name(written: &str, below: &Value) -> String {
    for (name, _) in below.as_object().into_iter().flatten() {
        if fold(name) == fold(written) {
            return name.clone();
        }
    }
    written.to_lowercase()
}

/// Looks one block deep, where the settings that people put in variables are.
fn suggestion(rest: &str) -> Option<String> {
    let written = format!("{PREFIX}{rest}");
    let (mut same_key, mut close) = (Vec::new(), Vec::new());
    for block in Shape::root().keys() {
        for key in Shape::at(&[block])?.as_type("object")?.keys() {
            let name = format!("{PREFIX}{block}__{key}").to_uppercase();
            if fold(key) == fold(rest) {
                same_key.push(format!("`{name}`"));
            } else if strsim::levenshtein(&name, &written) <= 3 {
                close.push(name);
            }
        }
    }
    if !same_key.is_empty() {
        return Some(format!("; did you mean {}?", same_key.join(" or ")));
    }
    let close: Vec<&str> = close.iter().map(String::as_str).collect();
    did_you_mean(&written, &close)
}

/// Text is taken as it is, unless the key takes a list or a block.
fn parse(text: &str, shape: Shape) -> Result<Node, String> {
    let takes = |kind| shape.as_type(kind).is_some();
    if shape.is_free()
        || (takes("object") && text.starts_with('{'))
        || (takes("array") && text.starts_with('['))
    {
        yaml::parse(text).map_err(|malformed| malformed.message)
    } else {
        Ok(Node::from(&Value::from(text)))
    }
}
