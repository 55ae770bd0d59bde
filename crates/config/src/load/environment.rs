//! The layer of `TOOLGATE_*` variables. `__` separates keys, and so does `_` where only one reading names a key.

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
    // Sorted, so that a whole block comes before its keys and the environment's order does not matter.
    variables.sort_by_key(|(name, _)| name);
    let mut layers = Vec::new();
    for (name, text) in variables {
        let origin = Origin::Variable(name.clone());
        let Reading { keys, shape } = match choose(name, text.trim(), below) {
            Ok(reading)
                if only
                    .is_none_or(|block| reading.keys.first().is_some_and(|key| key == block)) =>
            {
                reading
            }
            Ok(_) => continue,
            Err(message) => {
                report.warn_at(origin, "", message);
                continue;
            }
        };
        let path = keys.join(".");
        let node = parse(text.trim(), shape)
            .map_err(|message| report.error_at(origin.clone(), &path, message));
        let value = node
            .ok()
            .and_then(|node| Normaliser::new(origin, report).value(&node, shape, &path));
        layers.extend(value.map(|value| {
            keys.iter()
                .rev()
                .fold(value, |inner, key| json!({ key: inner }))
        }));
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
    if found
        .iter()
        .any(|reading| reading.keys.len() == separators + 1)
    {
        found.retain(|reading| reading.keys.len() == separators + 1);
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
    let cuts = rest
        .match_indices('_')
        .map(|(at, _)| at)
        .filter(|at| may_cut_early && *at < limit)
        .chain([limit]);
    let mut found = Vec::new();
    for (head, tail) in cuts
        .filter_map(|at| rest.split_at_checked(at))
        .filter(|(head, _)| !head.is_empty())
    {
        let known = block
            .and_then(|block| block.key(head))
            .map(|(key, inner)| (key.to_owned(), inner));
        let Some((key, inner)) = known.or_else(|| Some((entry_name(head, below), entries?))) else {
            continue;
        };
        let deeper = match tail.trim_start_matches('_') {
            "" => vec![Reading {
                keys: Vec::new(),
                shape: inner,
            }],
            tail => readings(tail, inner, &below[&key]),
        };
        found.extend(deeper.into_iter().map(|mut reading| {
            reading.keys.insert(0, key.clone());
            reading
        }));
    }
    found
}

/// `MY_LOCAL` means the `my-local` of an earlier layer, if there is one.
fn entry_name(written: &str, below: &Value) -> String {
    let mut known = below
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name);
    known
        .find(|name| fold(name) == fold(written))
        .cloned()
        .unwrap_or_else(|| written.to_lowercase())
}

/// Looks one block deep, where the settings that people put in variables are.
fn suggestion(rest: &str) -> Option<String> {
    let mut candidates = Vec::new();
    for block in Shape::root().keys() {
        for key in Shape::at(&[block])?.as_type("object")?.keys() {
            candidates.push((format!("{PREFIX}{block}__{key}").to_uppercase(), key));
        }
    }
    let same_key = candidates
        .iter()
        .filter(|(_, key)| fold(key) == fold(rest))
        .map(|(name, _)| format!("`{name}`"));
    let same_key: Vec<_> = same_key.collect();
    if !same_key.is_empty() {
        return Some(format!("; did you mean {}?", same_key.join(" or ")));
    }
    let name = format!("{PREFIX}{rest}");
    let close = candidates
        .iter()
        .map(|(own, _)| own.as_str())
        .filter(|own| strsim::levenshtein(own, &name) <= 3);
    did_you_mean(&name, &close.collect::<Vec<_>>())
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
