//! What a schema's `$ref`s point at, and so which of its parts may move or go.

use std::collections::{HashMap, HashSet};

use crate::json::{Json, Object};
use crate::schema::{self, DEFINITIONS};

/// The segments of a local JSON pointer.
pub type Pointer = Vec<String>;

/// How freely a schema may be restructured.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Freedom {
    /// Anchors, base URIs, remote references or pointers into data: any node may be a target.
    None,
    /// Pointers reach into the schema, or it depends on an old draft: nodes stay where they are.
    InPlace,
    /// Only the root and whole definitions are referred to.
    Full,
}

/// Reads a local reference such as `#/$defs/a~1b`.
pub fn pointer(reference: &str) -> Option<Pointer> {
    let path = percent_decoded(reference.strip_prefix('#')?)?;
    if path.is_empty() {
        return Some(Vec::new());
    }
    Some(
        path.strip_prefix('/')?
            .split('/')
            .map(|part| part.replace("~1", "/").replace("~0", "~"))
            .collect(),
    )
}

fn percent_decoded(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (hex, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

/// The value that `pointer` names. The root itself is not a `Json`, so the empty pointer gives
/// none.
pub fn resolve<'s, 'a>(root: &'s Object<'a>, pointer: &[String]) -> Option<&'s Json<'a>> {
    let (first, rest) = pointer.split_first()?;
    rest.iter()
        .try_fold(root.get(first)?, |node, segment| match node {
            Json::Object(object) => object.get(segment),
            _ => node.items().get(segment.parse::<usize>().ok()?),
        })
}

/// Every `$ref` under `object`. Data and unknown keywords are searched too: a false find only keeps
/// more.
pub fn all<'s>(object: &'s Object) -> Vec<&'s str> {
    let mut found = Vec::new();
    object
        .iter()
        .for_each(|(key, value)| collect(key, value, &mut found));
    found
}

fn collect<'s>(key: &str, value: &'s Json, found: &mut Vec<&'s str>) {
    match value {
        Json::String(text) if key == "$ref" => found.push(&text.value),
        Json::Array(items) => items.iter().for_each(|item| collect("", item, found)),
        Json::Object(object) => object
            .iter()
            .for_each(|(key, value)| collect(key, value, found)),
        _ => {}
    }
}

pub fn freedom(root: &Object) -> Freedom {
    let has_identity = |node: &Object| {
        node.iter().any(|(key, value)| match key {
            "$anchor" | "$dynamicAnchor" | "$dynamicRef" | "$recursiveAnchor" | "$recursiveRef" => {
                true
            }
            "$id" | "id" | "$schema" => value.as_str().is_some() && !std::ptr::eq(node, root),
            _ => false,
        })
    };
    if schema::any(root, &has_identity) {
        return Freedom::None;
    }
    let mut freedom = if needs_its_draft(root) {
        Freedom::InPlace
    } else {
        Freedom::Full
    };
    for reference in all(root) {
        match pointer(reference).as_deref() {
            Some([]) => {}
            Some([section, _]) if DEFINITIONS.contains(&section.as_str()) => {}
            Some(path) if schema::is_schema_path(path) => freedom = Freedom::InPlace,
            _ => return Freedom::None,
        }
    }
    freedom
}

/// Whether the schema would mean something else without its `$schema`.
pub fn needs_its_draft(root: &Object) -> bool {
    let Some(draft) = root.text("$schema") else {
        return false;
    };
    let differs_between_drafts = |node: &Object| {
        node.iter().any(|(key, value)| match key {
            "items" => matches!(value, Json::Array(_)),
            "$ref" => node
                .keys()
                .any(|key| key != "$ref" && !schema::is_annotation(key)),
            "additionalItems" | "prefixItems" | "minContains" | "maxContains" | "$id" => true,
            _ => key.starts_with("dependen") || key.starts_with("unevaluated"),
        })
    };
    let is_recent = draft.contains("draft-07") || draft.contains("2019-09");
    !draft.contains("2020-12") && (!is_recent || schema::any(root, &differs_between_drafts))
}

/// Removes the definitions that no chain of references reaches.
pub fn remove_unused(root: &mut Object) {
    let mut pending = Vec::new();
    let mut unreached = HashMap::new();
    for (key, value) in root.iter() {
        match value {
            Json::Object(map) if DEFINITIONS.contains(&key) => {
                unreached.extend(
                    map.iter()
                        .map(|(name, body)| (vec![key.to_owned(), name.to_owned()], body)),
                );
            }
            _ => collect(key, value, &mut pending),
        }
    }
    while let Some(reference) = pending.pop() {
        if let Some(body) = pointer(reference).and_then(|path| unreached.remove(path.get(..2)?)) {
            collect("", body, &mut pending);
        }
    }
    let unused: HashSet<Pointer> = unreached.into_keys().collect();
    for section in DEFINITIONS {
        if let Some(Json::Object(map)) = root.get_mut(section) {
            map.0.retain(|(name, _)| {
                !unused.contains(&[section.to_owned(), name.value.to_string()][..])
            });
            if map.0.is_empty() {
                root.remove(section);
            }
        }
    }
}

/// Whether the schema stays of a workable size and depth with its references written out.
pub fn expands_within_limits(root: &Object) -> bool {
    Expansion {
        root,
        sizes: HashMap::new(),
    }
    .size(root, 0)
    .is_some()
}

struct Expansion<'s, 'a> {
    root: &'s Object<'a>,
    sizes: HashMap<&'s str, usize>,
}

impl<'s, 'a> Expansion<'s, 'a> {
    const MAX_NODES: usize = 200_000;
    const MAX_DEPTH: usize = 128;
    const MAX_TARGETS: usize = 2_000;

    fn size(&mut self, node: &'s Object<'a>, depth: usize) -> Option<usize> {
        if depth > Self::MAX_DEPTH || self.sizes.len() > Self::MAX_TARGETS {
            return None;
        }
        let mut total = node
            .text("$ref")
            .map_or(Some(1), |reference| self.target_size(reference, depth));
        schema::children(node, |step, child| {
            if !DEFINITIONS.contains(&step.keyword) {
                total = total.and_then(|sum| Some(sum + self.size(child, depth + 1)?));
            }
        });
        total.filter(|&nodes| nodes <= Self::MAX_NODES)
    }

    fn target_size(&mut self, reference: &'s str, depth: usize) -> Option<usize> {
        if let Some(&size) = self.sizes.get(reference) {
            return Some(size);
        }
        // A reference met again inside its own target counts as one node.
        self.sizes.insert(reference, 1);
        let target = pointer(reference).and_then(|path| resolve(self.root, &path)?.as_object());
        let size = target.map_or(Some(1), |target| self.size(target, depth + 1))?;
        self.sizes.insert(reference, size);
        Some(size)
    }
}
