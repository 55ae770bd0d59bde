//! Where schemas stand inside a schema. A node's role comes from its position, never from its keys,
//! so a property named `title` and the data in `default`, `const` and `enum` are never taken for
//! keywords.

use crate::json::{Json, Object};

/// The keywords that hold named definitions.
pub const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// The keywords that hold a list of schemas for the same value.
pub const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// The way from a schema to one directly inside it.
#[derive(Clone, Copy)]
pub struct Step<'s> {
    pub keyword: &'s str,
    /// The name of the property or definition, under a keyword that holds names.
    pub name: Option<&'s str>,
}

fn holds_names(keyword: &str) -> bool {
    matches!(
        keyword,
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies"
    ) || DEFINITIONS.contains(&keyword)
}

fn holds_schemas(keyword: &str) -> bool {
    UNIONS.contains(&keyword)
        || matches!(keyword, "not" | "if" | "then" | "else")
        || matches!(
            keyword,
            "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains"
        )
        || matches!(
            keyword,
            "additionalProperties" | "unevaluatedProperties" | "propertyNames"
        )
}

/// A name is compared with every text under it, so only its start is used.
pub fn clipped(name: &str) -> &str {
    &name[..name.floor_char_boundary(128)]
}

/// The names of the properties that `schema` requires.
pub fn required<'s>(schema: &'s Object) -> impl Iterator<Item = &'s str> {
    let names = schema.get("required").map_or(&[][..], Json::items);
    names.iter().filter_map(Json::as_str)
}

/// Whether a keyword only describes, and has no say in what is accepted.
pub fn is_annotation(keyword: &str) -> bool {
    matches!(
        keyword,
        "description" | "title" | "default" | "examples" | "example" | "deprecated" | "$comment"
    ) || keyword.starts_with("x-")
}

/// Whether `inner` can take the place of `keyword` in `outer` with nothing lost and nothing newly
/// interacting.
pub fn can_absorb(outer: &Object, keyword: &str, inner: &Object) -> bool {
    const MAX_SIBLINGS: usize = 16;
    // Strict modes refuse keywords beside `$ref`, and old drafts ignore them.
    let beside_ref = inner.has("$ref") && outer.0.len() > 1;
    !beside_ref
        && outer.0.len() <= MAX_SIBLINGS
        && outer
            .keys()
            .all(|key| key == keyword || (is_annotation(key) && !inner.has(key)))
}

/// Puts the keywords of `inner` where `keyword` stood.
pub fn absorb<'a>(outer: &mut Object<'a>, keyword: &str, inner: Object<'a>) {
    let position = outer.keys().position(|key| key == keyword);
    if let Some(index) = position {
        outer.0.splice(index..=index, inner.0);
    }
}

/// Visits the schemas directly inside `schema`. Boolean schemas are skipped.
pub fn children<'s, 'a>(schema: &'s Object<'a>, mut visit: impl FnMut(Step<'s>, &'s Object<'a>)) {
    for (keyword, value) in schema.iter() {
        let mut offer = |name, child: &'s Json<'a>| {
            if let Json::Object(child) = child {
                visit(Step { keyword, name }, child);
            }
        };
        match value {
            Json::Object(map) if holds_names(keyword) => map
                .iter()
                .for_each(|(name, child)| offer(Some(name), child)),
            Json::Array(list) if holds_schemas(keyword) => {
                list.iter().for_each(|child| offer(None, child))
            }
            Json::Object(_) if holds_schemas(keyword) => offer(None, value),
            _ => {}
        }
    }
}

/// As [`children`], for editing.
pub fn children_mut<'a>(schema: &mut Object<'a>, mut visit: impl FnMut(Step<'_>, &mut Object<'a>)) {
    for (key, value) in &mut schema.0 {
        let keyword = &*key.value;
        match value {
            Json::Object(map) if holds_names(keyword) => {
                for (name, child) in &mut map.0 {
                    if let Json::Object(child) = child {
                        visit(
                            Step {
                                keyword,
                                name: Some(&name.value),
                            },
                            child,
                        );
                    }
                }
            }
            Json::Array(list) if holds_schemas(keyword) => {
                for child in list.iter_mut().filter_map(Json::as_object_mut) {
                    visit(
                        Step {
                            keyword,
                            name: None,
                        },
                        child,
                    );
                }
            }
            Json::Object(child) if holds_schemas(keyword) => visit(
                Step {
                    keyword,
                    name: None,
                },
                child,
            ),
            _ => {}
        }
    }
}

/// Whether `test` holds for `schema` or any schema inside it.
pub fn any(schema: &Object, test: &impl Fn(&Object) -> bool) -> bool {
    let mut found = test(schema);
    children(schema, |_, child| found = found || any(child, test));
    found
}

/// Edits every schema inside `schema`, innermost first, and then `schema` itself.
pub fn edit_all<'a>(schema: &mut Object<'a>, edit: &mut impl FnMut(&mut Object<'a>)) {
    children_mut(schema, |_, child| edit_all(child, edit));
    edit(schema);
}

/// Whether a pointer's segments lead from schema to schema, and never into data or an unknown
/// keyword.
pub fn is_schema_path(mut path: &[String]) -> bool {
    loop {
        path = match path {
            [] => return true,
            [keyword, _, rest @ ..] if holds_names(keyword) => rest,
            [keyword, index, rest @ ..]
                if holds_schemas(keyword) && index.parse::<usize>().is_ok() =>
            {
                rest
            }
            [keyword, rest @ ..] if holds_schemas(keyword) => rest,
            _ => return false,
        };
    }
}

/// Whether a `propertyNames` rule only asks for strings, which names always are.
pub fn accepts_every_name(rule: &Json) -> bool {
    rule.as_object()
        .is_some_and(|rule| rule.0.len() == 1 && rule.text("type") == Some("string"))
}
