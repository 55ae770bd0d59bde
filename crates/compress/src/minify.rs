//! The minify stage: removes what tells a model nothing.
//!
//! The schema accepts the same arguments afterwards, except that removing `additionalProperties:
//! false` accepts more.
//!
//! That keyword stays on strict tools, and under `oneOf`, `not`, `if` and a counted `contains`, where
//! removing it could refuse arguments that were valid. Rules that every value meets go:
//! `minLength: 0`, `minItems: 0`, `propertyNames: {"type": "string"}` and, except on a strict tool,
//! `required: []`. So does `$schema`, unless the schema would mean something else without it.

use crate::cuts::Cuts;
use crate::json::{Json, Object};
use crate::references::{self, Freedom};
use crate::schema::{self, DEFINITIONS, UNIONS};
use crate::text::whitespace;
use crate::{Minify, Tool, titles};

pub fn minify(
    root: &mut Object,
    tool: &Tool,
    settings: &Minify,
    supports_nullable: bool,
    cuts: &mut Cuts,
) {
    let mut freedom = references::freedom(root);
    if freedom == Freedom::None {
        return;
    }
    if DEFINITIONS.iter().any(|section| root.has(section)) {
        references::remove_unused(root);
        freedom = references::freedom(root);
    }
    if !references::needs_its_draft(root) {
        root.remove("$schema");
    }
    if settings.remove_titles {
        titles::remove_idle(root, cuts);
    }
    schema::edit_all(root, &mut |node| strip(node, tool, settings));
    if freedom == Freedom::Full {
        // Providers restrict the root's form, so only what is inside it is reshaped.
        schema::children_mut(root, |_, child| {
            schema::edit_all(child, &mut |node| {
                if settings.collapse_single_unions {
                    collapse_single_union(node);
                }
                if node
                    .get("propertyNames")
                    .is_some_and(schema::accepts_every_name)
                {
                    node.remove("propertyNames");
                }
                if supports_nullable {
                    shorten_nullable(node);
                }
            });
        });
    }
    if settings.remove_additional_properties && !tool.strict {
        open_objects(root);
    }
}

fn strip(node: &mut Object, tool: &Tool, settings: &Minify) {
    node.0
        .retain_mut(|(key, value)| match (&*key.value, &*value) {
            ("$comment", Json::String(_)) => false,
            ("minLength" | "minItems", Json::Literal("0")) => false,
            ("required", Json::Array(names)) => tool.strict || !names.is_empty(),
            ("description", Json::String(text)) if text.value.trim().is_empty() => {
                !settings.remove_empty_descriptions
            }
            ("description", Json::String(text)) if !tool.preserve => {
                if let Some(tidied) = whitespace::tidy(&text.value) {
                    *value = Json::string(tidied);
                }
                true
            }
            _ => true,
        });
}

fn collapse_single_union(node: &mut Object) {
    for keyword in UNIONS {
        if let Some([Json::Object(only)]) = node.get(keyword).map(Json::items)
            && schema::can_absorb(node, keyword, only)
        {
            let only = only.clone();
            return schema::absorb(node, keyword, only);
        }
    }
}

/// Turns `anyOf: [{type: X}, {type: null}]` into `type: [X, null]`.
fn shorten_nullable(node: &mut Object) {
    let is_null = |branch: &Object| branch.0.len() == 1 && branch.text("type") == Some("null");
    let Some([Json::Object(first), Json::Object(second)]) = node.get("anyOf").map(Json::items)
    else {
        return;
    };
    let (value, null) = if is_null(first) {
        (second, first)
    } else {
        (first, second)
    };
    let Some(kind) = value.text("type").filter(|&kind| kind != "null") else {
        return;
    };
    if is_null(null) && value.keys().all(ignores_null) && schema::can_absorb(node, "anyOf", value) {
        let mut merged = value.clone();
        merged.set(
            "type",
            Json::Array(vec![Json::string(kind.to_owned()), Json::string("null")]),
        );
        schema::absorb(node, "anyOf", merged);
    }
}

fn ignores_null(keyword: &str) -> bool {
    schema::is_annotation(keyword)
        || ["min", "max", "exclusiveM"]
            .iter()
            .any(|bound| keyword.starts_with(bound))
        || matches!(
            keyword,
            "type" | "format" | "pattern" | "items" | "uniqueItems" | "multipleOf"
        )
        || matches!(keyword, "properties" | "required" | "additionalProperties")
}

/// Whether a schema under `keyword` that accepts more can make `parent` accept less.
fn can_invert(parent_counts_matches: bool, keyword: &str) -> bool {
    matches!(keyword, "oneOf" | "not" | "if") || (keyword == "contains" && parent_counts_matches)
}

/// Removes `additionalProperties: false` wherever that can only loosen the whole schema.
fn open_objects(root: &mut Object) {
    let mut only_definitions = true;
    for reference in references::all(root) {
        let path = references::pointer(reference).unwrap_or_default();
        if path.iter().any(|segment| segment == "additionalProperties") {
            return;
        }
        only_definitions &= path
            .first()
            .is_some_and(|section| DEFINITIONS.contains(&section.as_str()));
    }
    let inverted_targets = schema::any(root, &|node| {
        let (counts, mut found) = (node.has("maxContains"), false);
        schema::children(node, |step, child| {
            found =
                found || (can_invert(counts, step.keyword) && !references::all(child).is_empty());
        });
        found
    });
    if !inverted_targets || only_definitions {
        open(root, inverted_targets);
    }
}

fn open(node: &mut Object, spare_definitions: bool) {
    if node.get("additionalProperties") == Some(&Json::FALSE) {
        node.remove("additionalProperties");
    }
    let counts = node.has("maxContains");
    schema::children_mut(node, |step, child| {
        if !(can_invert(counts, step.keyword)
            || (spare_definitions && DEFINITIONS.contains(&step.keyword)))
        {
            open(child, spare_definitions);
        }
    });
}
