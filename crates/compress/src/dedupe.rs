//! The dedupe stage: states once what one tool's schema repeats, and writes in place what it refers
//! to only once.

use std::collections::{HashMap, HashSet};

use crate::json::{Json, Object};
use crate::references::{self, Freedom, Pointer};
use crate::schema::{self, DEFINITIONS};

/// About what `{"$ref":"#/$defs/name"}` costs, in bytes of ordinary schema: its punctuation takes
/// many tokens.
const REFERENCE_COST: usize = 48;
const MAX_NEW_DEFINITIONS: usize = 64;
/// Each round writes out one more level of definitions that refer to others.
const INLINE_ROUNDS: usize = 3;

fn has_definitions(root: &Object) -> bool {
    DEFINITIONS.iter().any(|section| root.has(section))
}

/// Whether the stage has anything to work with.
pub fn applies(root: &Object, supports_ref: bool) -> bool {
    (supports_ref || has_definitions(root)) && references::freedom(root) == Freedom::Full
}

/// Edits a schema to which the stage [`applies`].
pub fn dedupe(root: &mut Object, strict: bool, supports_ref: bool) {
    if supports_ref {
        factor_repeats(root);
    }
    // Strict mode limits nesting, which writing a definition in place would deepen.
    if !strict {
        for _ in 0..INLINE_ROUNDS {
            if !has_definitions(root) || !inline_single_uses(root) {
                break;
            }
        }
    }
}

fn factor_repeats(root: &mut Object) {
    let mut factoring = Factoring::default();
    match root.get("$defs") {
        Some(Json::Object(existing)) => {
            factoring.taken = existing.keys().map(str::to_owned).collect()
        }
        Some(_) => return,
        None => {}
    }
    factoring.count(root);
    factoring.replace(root, "item");
    if factoring.definitions.0.is_empty() {
        return;
    }
    match root.get_mut("$defs") {
        Some(Json::Object(existing)) => existing.0.extend(factoring.definitions.0),
        _ => root.set("$defs", Json::Object(factoring.definitions)),
    }
}

#[derive(Default)]
struct Factoring<'a> {
    uses: HashMap<blake3::Hash, usize>,
    names: HashMap<blake3::Hash, String>,
    taken: HashSet<String>,
    definitions: Object<'a>,
}

impl<'a> Factoring<'a> {
    fn count(&mut self, node: &Object) {
        schema::children(node, |step, child| {
            let uses = self
                .uses
                .entry(blake3::hash(child.written(0).as_bytes()))
                .or_default();
            *uses += usize::from(!DEFINITIONS.contains(&step.keyword));
            // The inside of a repeat is written only once, however often the repeat is used.
            if *uses <= 1 {
                self.count(child);
            }
        });
    }

    fn replace(&mut self, node: &mut Object<'a>, hint: &str) {
        schema::children_mut(node, |step, child| {
            let hint = step.name.unwrap_or(hint);
            let text = child.written(0);
            let hash = blake3::hash(text.as_bytes());
            let uses = self.uses.get(&hash).copied().unwrap_or(0);
            let pays = text.len() * uses.saturating_sub(1) > REFERENCE_COST * (uses + 1);
            let has_room = self.names.len() < MAX_NEW_DEFINITIONS || self.names.contains_key(&hash);
            if !pays || !has_room || DEFINITIONS.contains(&step.keyword) {
                return self.replace(child, hint);
            }
            let body = std::mem::take(child);
            let name = self
                .names
                .get(&hash)
                .cloned()
                .unwrap_or_else(|| self.define(hash, hint, body));
            child.set("$ref", Json::string(format!("#/$defs/{name}")));
        });
    }

    fn define(&mut self, hash: blake3::Hash, hint: &str, mut body: Object<'a>) -> String {
        let stem: String = hint
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '_')
            .take(24)
            .collect();
        let mut name = stem.clone();
        let mut suffix = 1;
        while name.is_empty() || self.taken.contains(&name) {
            suffix += 1;
            name = format!("{stem}{suffix}");
        }
        self.taken.insert(name.clone());
        self.names.insert(hash, name.clone());
        self.replace(&mut body, hint);
        self.definitions.set(&name, Json::Object(body));
        name
    }
}

/// Writes in place each definition that is used once and refers to no other. Returns whether there
/// was one.
fn inline_single_uses(root: &mut Object) -> bool {
    let mut uses: HashMap<Pointer, usize> = HashMap::new();
    for path in references::all(root)
        .into_iter()
        .filter_map(references::pointer)
    {
        *uses.entry(path).or_default() += 1;
    }
    let mut bodies = HashMap::new();
    for section in DEFINITIONS {
        for (name, body) in root.object(section).into_iter().flat_map(Object::iter) {
            let path = vec![section.to_owned(), name.to_owned()];
            if let (Some(1), Json::Object(body)) = (uses.get(&path), body)
                && references::all(body).is_empty()
            {
                bodies.insert(path, body.clone());
            }
        }
    }
    let mut inlined = false;
    schema::edit_all(root, &mut |node| {
        if let Some(body) = node
            .text("$ref")
            .and_then(references::pointer)
            .and_then(|path| bodies.remove(&path))
            && schema::can_absorb(node, "$ref", &body)
        {
            schema::absorb(node, "$ref", body);
            inlined = true;
        }
    });
    if inlined {
        references::remove_unused(root);
    }
    inlined
}
