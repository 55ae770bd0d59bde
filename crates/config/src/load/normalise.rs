//! Turns what a user wrote into the one form that the config types read, steered by the schema.
//!
//! Every kindness to input is here, and every check of a key's name, type or range. A value at
//! fault is reported and left out, so that one run finds every mistake.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::yaml::{Kind, Node, Scalar};
use crate::file::scalars;
use crate::problems::{
    Origin, Report, child_path, conceal, did_you_mean, excerpt, fold, not_one_of,
};
use crate::schema::Shape;

pub(super) struct Normaliser<'a> {
    origin: Origin,
    report: &'a mut Report,
    /// Whether an unknown key only warns, as in a file shared with another tool.
    pub allows_foreign_keys: bool,
}

impl<'a> Normaliser<'a> {
    pub fn new(origin: Origin, report: &'a mut Report) -> Self {
        Self {
            origin,
            report,
            allows_foreign_keys: false,
        }
    }

    /// `None` means that the key is unset: it was left empty, or its value was refused.
    pub fn value(&mut self, node: &Node, shape: Shape, path: &str) -> Option<Value> {
        let origin = self.origin.at(node.line);
        let (block, list) = (shape.as_type("object"), shape.as_type("array"));
        let result = match (&node.kind, block, list) {
            _ if shape.is_free() => Ok(self.free(node, path)),
            (Kind::Null, ..) => return None,
            (Kind::Map(entries), Some(block), _) => Ok(self.block(entries, block, path)),
            (Kind::List(items), _, Some(list)) => Ok(self.list(items, list.items(), path)),
            // Some tools write an empty block as an empty list, or the reverse.
            (Kind::List(items), Some(_), _) if items.is_empty() => Ok(Map::new().into()),
            (Kind::Map(entries), _, Some(_)) if entries.is_empty() => Ok(Value::Array(Vec::new())),
            (Kind::Scalar(scalar), _, Some(list)) if shape.as_type("string").is_none() => {
                bare_list(scalar, list.items())
            }
            (Kind::Scalar(written), ..) => scalar(written, shape),
            (Kind::List(_), ..) => Err(format!("expected {}, found a list", expectation(shape))),
            (Kind::Map(_), ..) => Err(format!(
                "expected {}, found a block of keys",
                expectation(shape)
            )),
        };
        if !path.is_empty() {
            self.report.place(path, origin.clone());
        }
        result
            .map_err(|message| self.report.error_at(origin, path, message))
            .ok()
    }

    fn block(&mut self, entries: &[(String, Node)], shape: Shape, path: &str) -> Value {
        let mut block = Map::new();
        let mut seen = HashSet::new();
        for (written, node) in entries {
            let Some((key, inner)) = shape
                .key(written)
                .or_else(|| Some((written, shape.entries()?)))
            else {
                self.unknown_key(written, node, shape, path);
                continue;
            };
            let path = child_path(path, key);
            if !seen.insert(key) {
                let message = format!("set twice, here as `{}`", excerpt(written));
                self.report
                    .error_at(self.origin.at(node.line), &path, message);
            }
            let value = match node.kind {
                // A name with nothing under it still declares that name.
                Kind::Null if shape.entries().is_some() && !inner.is_free() => {
                    self.report.place(&path, self.origin.at(node.line));
                    let empty = inner.as_type("object").map(|_| Map::new().into());
                    empty.or_else(|| inner.as_type("null").map(|_| Value::Null))
                }
                _ => self.value(node, inner, &path),
            };
            block.extend(value.map(|value| (key.to_owned(), value)));
        }
        block.into()
    }

    fn unknown_key(&mut self, key: &str, node: &Node, block: Shape, parent: &str) {
        // An editor's pointer to the schema, and Compose-style holders of YAML anchors.
        if parent.is_empty() && (key == "$schema" || key.starts_with("x-")) {
            return;
        }
        let hint = home_of(key, block, parent).or_else(|| did_you_mean(key, &block.keys()));
        // YAML makes a key with no value of `api_key:abc`, and of a secret that stands alone.
        let (shown, hint) = match key.split_once([':', '=']) {
            Some((name, _)) => (
                format!("{}:…", excerpt(name)),
                Some("; write `key: value`, with a space after the colon".to_owned()),
            ),
            None if matches!(node.kind, Kind::Null) && !is_misspelt(key, block, parent) => {
                (conceal::start_of(&excerpt(key)), hint)
            }
            None => (excerpt(key), hint),
        };
        let (origin, path) = (self.origin.at(node.line), child_path(parent, &shown));
        if self.allows_foreign_keys {
            self.report.warn_at(
                origin,
                &path,
                format!("unknown key, ignored{}", hint.unwrap_or_default()),
            );
        } else {
            let hint =
                hint.unwrap_or_else(|| format!("; the keys here are {}", block.keys().join(", ")));
            self.report
                .error_at(origin, &path, format!("unknown key{hint}"));
        }
    }

    fn list(&mut self, items: &[Node], shape: Shape, path: &str) -> Value {
        let mut list = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let path = format!("{path}[{index}]");
            // Skipping it could turn a list of client keys into no keys at all.
            if matches!(item.kind, Kind::Null) {
                self.report
                    .error_at(self.origin.at(item.line), &path, "this item is empty");
            }
            list.extend(self.value(item, shape, &path));
        }
        list.into()
    }

    /// JSON that is passed on to an upstream, where no schema says what a word means.
    fn free(&mut self, node: &Node, path: &str) -> Value {
        match &node.kind {
            Kind::Null => Value::Null,
            Kind::List(items) => items.iter().map(|item| self.free(item, path)).collect(),
            Kind::Map(entries) => entries
                .iter()
                .map(|(key, node)| (key, self.free(node, &child_path(path, key))))
                .collect(),
            Kind::Scalar(Scalar { value, text, bare }) => match text.to_lowercase().as_str() {
                word @ ("yes" | "no") if *bare => Value::Bool(word == "yes"),
                "on" | "off" if *bare => {
                    let message = format!(
                        "`{text}` is sent as text; quote it, or write true or false for a switch"
                    );
                    self.report
                        .warn_at(self.origin.at(node.line), path, message);
                    value.clone()
                }
                _ => value.clone(),
            },
        }
    }
}

/// Whether `key` is a known one but for a few letters, which leaves no room for a secret.
fn is_misspelt(key: &str, block: Shape, parent: &str) -> bool {
    let written = fold(&excerpt(key));
    let is_close = |known: &&str| strsim::levenshtein(&written, &fold(known)) <= 3;
    block.keys().iter().any(is_close) || home_of(key, block, parent).is_some()
}

/// A hint for a key that is right but for its indentation: one block too shallow, or too deep.
fn home_of(key: &str, block: Shape, parent: &str) -> Option<String> {
    let inside = block.keys().into_iter().filter_map(|name| {
        let (key, _) = block.key(name)?.1.as_type("object")?.key(key)?;
        Some(format!("`{}.{key}`", child_path(parent, name)))
    });
    let mut homes: Vec<String> = inside.collect();
    if homes.is_empty() {
        let mut outer: Vec<&str> = parent.split('.').collect();
        outer.pop();
        let (key, _) = Shape::at(&outer)?.as_type("object")?.key(key)?;
        homes.push(format!("`{}`", child_path(&outer.join("."), key)));
    }
    Some(format!("; did you mean {}?", homes.join(" or ")))
}

/// A list written without brackets. Commas separate its items, except in a `{a,b}` glob or a
/// `/regex/`.
fn bare_list(written: &Scalar, items: Shape) -> Result<Value, String> {
    let splits = !written.text.contains('{') && !written.text.starts_with('/');
    let mut list = Vec::new();
    for part in written.text.split(|c| splits && c == ',') {
        if part.trim().is_empty() {
            continue;
        }
        let item = Scalar {
            value: part.into(),
            text: part.to_owned(),
            bare: written.bare,
        };
        list.push(scalar(&item, items)?);
    }
    Ok(list.into())
}

fn scalar(written: &Scalar, shape: Shape) -> Result<Value, String> {
    let words = shape.words();
    let text = written.text.trim();
    if !words.is_empty() {
        // A YAML 1.1 tool that rewrites the file turns `off` into `false`.
        let word = if written.value == false {
            "off".to_owned()
        } else {
            fold(text)
        };
        match words.iter().find(|own| fold(own) == word) {
            Some(word) => Ok(Value::from(*word)),
            None => Err(not_one_of(text, &words)),
        }
    } else if let Some(form) = shape.as_type("string") {
        scalars::check(form.text("format").unwrap_or_default(), text)?;
        Ok(text.into())
    } else if shape.as_type("boolean").is_some() {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "1" => Ok(true.into()),
            "false" | "no" | "n" | "off" | "0" => Ok(false.into()),
            _ => Err(format!("expected true or false, found `{}`", excerpt(text))),
        }
    } else if let Some(form) = shape.as_type("integer") {
        number(written, form, "a whole number", |n| n.fract() == 0.0).map(|n| (n as u64).into())
    } else if let Some(form) = shape.as_type("number") {
        number(written, form, "a number", f64::is_finite).map(Value::from)
    } else if text.contains(':') && !text.contains("://") {
        Err(
            "expected a block of `key: value` entries; is the space after a colon missing?"
                .to_owned(),
        )
    } else {
        Err(format!(
            "expected {}, found a single value",
            expectation(shape)
        ))
    }
}

fn number(
    written: &Scalar,
    form: Shape,
    noun: &str,
    is_of_kind: fn(f64) -> bool,
) -> Result<f64, String> {
    let (least, most) = (form.number("minimum"), form.number("maximum"));
    let spelled = written.text.trim().parse().ok();
    if let Some(number) = written.value.as_f64().or(spelled)
        && is_of_kind(number)
        && (least.unwrap_or(f64::MIN)..=most.unwrap_or(f64::MAX)).contains(&number)
    {
        return Ok(number);
    }
    let range = match (least, most) {
        (Some(least), Some(most)) => format!(" from {least} to {most}"),
        (Some(least), None) => format!(" of at least {least}"),
        _ => String::new(),
    };
    let found = excerpt(&written.text);
    Err(format!("expected {noun}{range}, found `{found}`"))
}

fn expectation(shape: Shape) -> String {
    if let Some(block) = shape.as_type("object") {
        return match block.keys().as_slice() {
            [] => "a block of `name: value` entries".to_owned(),
            keys => format!("a block of `key: value` entries ({})", keys.join(", ")),
        };
    }
    let kinds = [
        ("array", "a list"),
        ("boolean", "true or false"),
        ("string", "a single value"),
    ];
    for (kind, noun) in kinds {
        if shape.as_type(kind).is_some() {
            return noun.to_owned();
        }
    }
    "a number".to_owned()
}
