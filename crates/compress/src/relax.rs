//! Schemas for a server that cannot compile the client's own. Unlike the stages, these change what
//! is accepted, so a call has to be checked against the original.

use std::collections::{HashMap, HashSet};

use crate::json::{Json, Object};
use crate::{references, schema};

/// The keywords that servers turn into repetitions and regular expressions of a grammar.
const BOUNDS: [&str; 14] = [
    "pattern",
    "format",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];

/// References are written out until the copies come to this much.
const MAX_COPIED_BYTES: usize = 32 << 10;
const MAX_DEPTH: usize = 32;

/// `parameters` with each bound and pattern moved into its description; `None` if it has none.
pub fn without_bounds(parameters: &str) -> Option<String> {
    let Ok(Json::Object(mut root)) = Json::parse(parameters) else {
        return None;
    };
    let mut is_changed = false;
    schema::edit_all(&mut root, &mut |node| {
        let mut in_words = |keyword| Some(format!("{keyword} {}", node.remove(keyword)?));
        let bounds = Vec::from_iter(BOUNDS.into_iter().filter_map(&mut in_words));
        if !bounds.is_empty() {
            let own = node.text("description").unwrap_or_default();
            let description = format!("{own} ({})", bounds.join(", "));
            node.set("description", Json::string(description.trim().to_owned()));
            is_changed = true;
        }
    });
    is_changed.then(|| root.written(parameters.len()))
}

/// `parameters` with no references, and no keywords but `type`, `description`, `enum`, `items`,
/// `properties`, `required` and, below the root, `anyOf`. `None` if that is how it is.
pub fn plain(parameters: &str) -> Option<String> {
    let Ok(Json::Object(root)) = Json::parse(parameters) else {
        return None;
    };
    let mut writer = Plain {
        root: &root,
        open: vec!["#"],
        copied: 0,
    };
    let mut plain = writer.schema(&root, 0);
    // Arguments are one object, so the root has the properties of all its alternatives.
    for mut branch in plain.remove("anyOf").map_or(Vec::new(), objects) {
        branch.remove("required");
        merge(&mut plain, branch);
    }
    (!says_the_same(&plain, &root)).then(|| plain.written(parameters.len()))
}

fn objects(list: Json<'_>) -> Vec<Object<'_>> {
    let items = list.items().iter();
    items.filter_map(Json::as_object).cloned().collect()
}

/// Whether two objects differ only in the order of their members.
fn says_the_same(a: &Object, b: &Object) -> bool {
    let value = |it: &Object| serde_json::from_str::<serde_json::Value>(&it.written(0)).ok();
    value(a) == value(b)
}

struct Plain<'s, 'a> {
    root: &'s Object<'a>,
    /// The references that are being written out.
    open: Vec<&'s str>,
    copied: usize,
}

impl<'s, 'a> Plain<'s, 'a> {
    fn schema(&mut self, node: &'s Object<'a>, depth: usize) -> Object<'a> {
        let mut plain = Object::default();
        if depth > MAX_DEPTH {
            return plain;
        }
        let (mut parts, mut alternatives) = (Vec::new(), Vec::new());
        for (keyword, value) in node.iter() {
            match (keyword, value) {
                ("type", Json::Array(names)) => alternatives.extend(names.iter().map(of_type)),
                ("type" | "description" | "enum" | "required", _) => {
                    plain.set(keyword, value.clone());
                }
                ("const", _) => plain.set("enum", Json::Array(vec![value.clone()])),
                ("items", _) => plain.set(keyword, Json::Object(self.child(value, depth))),
                ("properties", Json::Object(named)) => {
                    let named = named.0.iter();
                    let named = named.map(|(name, it)| (name.clone(), self.child(it, depth)));
                    let named = named.map(|(name, it)| (name, Json::Object(it)));
                    plain.set(keyword, Json::Object(Object(named.collect())));
                }
                ("anyOf" | "oneOf", _) => {
                    alternatives.extend(value.items().iter().map(|it| self.child(it, depth)));
                }
                ("allOf", _) => parts.extend(value.items().iter().map(|it| self.child(it, depth))),
                ("$ref", Json::String(it)) => parts.extend(self.target(&it.value, depth)),
                _ => {}
            }
        }
        alternatives.retain(|it| it.text("type") != Some("null"));
        if alternatives.len() > 1 {
            let alternatives = alternatives.drain(..).map(Json::Object);
            plain.set("anyOf", Json::Array(alternatives.collect()));
        }
        for part in parts.into_iter().chain(alternatives) {
            merge(&mut plain, part);
        }
        if plain.text("type") == Some("array") && !plain.has("items") {
            plain.set("items", Json::Object(Object::default()));
        }
        plain
    }

    /// What is no object, such as `true` or a tuple, allows any value.
    fn child(&mut self, value: &'s Json<'a>, depth: usize) -> Object<'a> {
        let node = value.as_object();
        node.map(|it| self.schema(it, depth + 1))
            .unwrap_or_default()
    }

    fn target(&mut self, reference: &'s str, depth: usize) -> Option<Object<'a>> {
        let target = match &references::pointer(reference)?[..] {
            [] => self.root,
            path => references::resolve(self.root, path)?.as_object()?,
        };
        if self.open.contains(&reference) || self.copied > MAX_COPIED_BYTES {
            return target
                .get("type")
                .filter(|it| it.as_str().is_some())
                .map(of_type);
        }
        self.copied += target.written(0).len();
        self.open.push(reference);
        let plain = self.schema(target, depth + 1);
        self.open.pop();
        Some(plain)
    }
}

fn of_type<'a>(name: &Json<'a>) -> Object<'a> {
    let mut schema = Object::default();
    schema.set("type", name.clone());
    schema
}

/// Adds to `schema` what `part` says and it does not.
fn merge<'a>(schema: &mut Object<'a>, part: Object<'a>) {
    for (keyword, value) in part.0 {
        match (schema.get_mut(&keyword.value), value) {
            (None, value) => schema.0.push((keyword, value)),
            (Some(Json::Object(own)), Json::Object(more)) if keyword.value == "properties" => {
                add_properties(own, more);
            }
            (Some(Json::Array(own)), Json::Array(more)) if keyword.value == "required" => {
                let known: HashSet<_> = own.iter().map(Json::to_string).collect();
                own.extend(
                    more.into_iter()
                        .filter(|it| !known.contains(&it.to_string())),
                );
            }
            _ => {}
        }
    }
}

/// A property that both have may be either, as the tag of a union is.
fn add_properties<'a>(own: &mut Object<'a>, more: Object<'a>) {
    let places: HashMap<_, _> = own.keys().map(str::to_owned).zip(0..).collect();
    for (name, schema) in more.0 {
        let place: Option<&usize> = places.get(&*name.value);
        match place.and_then(|at| own.0.get_mut(*at)) {
            Some((_, known)) if *known == schema => {}
            Some((_, Json::Object(known))) => match known.get_mut("anyOf") {
                Some(Json::Array(alternatives)) => alternatives.push(schema),
                _ => {
                    let first = Json::Object(std::mem::take(known));
                    known.set("anyOf", Json::Array(vec![first, schema]));
                }
            },
            _ => own.0.push((name, schema)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_move_into_descriptions_and_properties_of_their_names_stay() {
        let schema = r#"{"properties":{"pattern":{"type":"string","description":"A job.","maxLength":65536,"pattern":"^a"},"ids":{"items":{"minimum":1}}}}"#;
        let relaxed = r#"{"properties":{"pattern":{"type":"string","description":"A job. (pattern \"^a\", maxLength 65536)"},"ids":{"items":{"description":"(minimum 1)"}}}}"#;
        assert_eq!(without_bounds(schema).as_deref(), Some(relaxed));
        assert_eq!(without_bounds(relaxed), None);
    }

    #[test]
    fn a_plain_schema_has_every_property_and_no_reference() {
        for (schema, expected) in [
            (
                r##"{"$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}},"properties":{"a":{"$ref":"#/$defs/n"}}}"##,
                r#"{"properties":{"a":{"type":"object","properties":{"next":{"type":"object"}}}}}"#,
            ),
            (
                r#"{"properties":{"a":{"type":["string","null"],"not":{}},"b":true,"c":{"type":"array"}},"additionalProperties":false}"#,
                r#"{"properties":{"a":{"type":"string"},"b":{},"c":{"type":"array","items":{}}}}"#,
            ),
            (
                r#"{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["a"]},{"properties":{"k":{"const":2},"b":{}}}]}"#,
                r#"{"properties":{"k":{"anyOf":[{"enum":[1]},{"enum":[2]}]},"a":{},"b":{}}}"#,
            ),
        ] {
            assert_eq!(plain(schema).as_deref(), Some(expected));
            assert_eq!(plain(expected), None);
        }
    }

    #[test]
    fn references_that_double_at_each_step_are_not_all_written_out() {
        let step = |n: usize| {
            let next = format!(r##"{{"$ref":"#/$defs/d{}"}}"##, n + 1);
            format!(r#""d{n}":{{"properties":{{"a":{next},"b":{next}}}}}"#)
        };
        let steps = Vec::from_iter((0..40).map(step)).join(",");
        let schema = format!(r##"{{"$ref":"#/$defs/d0","$defs":{{{steps}}}}}"##);
        assert!(plain(&schema).unwrap().len() < 2 * MAX_COPIED_BYTES);
    }
}
