//! What a schema allows at one place of a call's arguments. Of alternatives it takes all, so a value
//! that any of them may mean is never changed.

use serde_json::Value;

/// The most schemas visited for one value. It bounds cycles of references, and the depth of
/// recursion.
const MAX_VISITS: usize = 256;

/// A set of JSON types.
pub(crate) type Types = u8;
pub(crate) const STRING: Types = 1;
pub(crate) const INTEGER: Types = 1 << 1;
pub(crate) const FRACTION: Types = 1 << 2;
pub(crate) const NUMBER: Types = INTEGER | FRACTION;
pub(crate) const BOOLEAN: Types = 1 << 3;
pub(crate) const NULL: Types = 1 << 4;
pub(crate) const ARRAY: Types = 1 << 5;
pub(crate) const OBJECT: Types = 1 << 6;
/// The strings that an `enum` or `const` lists. `STRING` is all the others.
pub(crate) const LISTED: Types = 1 << 7;
pub(crate) const ANY: Types = Types::MAX;

pub(crate) struct Slot<'a> {
    root: &'a Value,
    alternatives: Vec<&'a Value>,
    /// The alternatives, and the schemas that they are composed of.
    parts: Vec<&'a Value>,
}

impl<'a> Slot<'a> {
    pub fn root(root: &'a Value) -> Slot<'a> {
        Slot::new(root, vec![root])
    }

    fn new(root: &'a Value, alternatives: Vec<&'a Value>) -> Slot<'a> {
        let (mut parts, mut next) = (alternatives.clone(), 0);
        while let Some(&schema) = parts.get(next).filter(|_| parts.len() < MAX_VISITS) {
            let unions = ["allOf", "anyOf", "oneOf"].into_iter();
            let inner = unions.flat_map(|key| list(schema, key));
            parts.extend(
                target(root, schema)
                    .into_iter()
                    .chain(inner)
                    .take(MAX_VISITS),
            );
            next += 1;
        }
        Slot {
            root,
            alternatives,
            parts,
        }
    }

    /// Whether the schema says nothing of it.
    pub fn is_free(&self) -> bool {
        self.alternatives.is_empty()
    }

    pub fn member(&self, key: &str) -> Slot<'a> {
        let mut schemas = self.inner(|part| part["properties"].get(key));
        if schemas.is_empty() {
            let is_plain = |part: &Value| part.get("patternProperties").is_none();
            schemas =
                self.inner(|part| part.get("additionalProperties").filter(|_| is_plain(part)));
        }
        Slot::new(self.root, schemas)
    }

    pub fn item(&self, index: usize) -> Slot<'a> {
        let of_part = |part: &'a Value| {
            let own = part["prefixItems"].get(index);
            own.or(part["items"].get(index)).or(part.get("items"))
        };
        Slot::new(self.root, self.inner(of_part))
    }

    fn inner(&self, of_part: impl Fn(&'a Value) -> Option<&'a Value>) -> Vec<&'a Value> {
        let schemas = self.parts.iter().copied().filter_map(of_part);
        schemas.filter(|schema| schema.is_object()).collect()
    }

    /// The members that it declares.
    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        let parts = self.parts.iter().copied();
        let properties = parts.filter_map(|part| part["properties"].as_object());
        properties.flat_map(|it| it.keys().map(String::as_str))
    }

    pub fn declares(&self, key: &str) -> bool {
        let mut parts = self.parts.iter();
        parts.any(|part| part["properties"].get(key).is_some())
    }

    pub fn requires(&self, key: &str) -> bool {
        let mut required = self.parts.iter().flat_map(|part| list(part, "required"));
        required.any(|required| required == key)
    }

    /// The strings that an `enum` or `const` lists for it.
    pub fn listed(&self) -> impl Iterator<Item = &'a str> {
        let values = self.parts.iter().copied().flat_map(listed);
        values.filter_map(Value::as_str)
    }

    pub fn types(&self) -> Types {
        let mut walk = Walk {
            root: self.root,
            visits: 0,
        };
        walk.union(self.alternatives.iter().copied())
    }

    /// The types that it may have, given that it is written as `text`.
    pub fn types_of(&self, text: &str) -> Types {
        match self.listed().any(|listed| listed == text) {
            true => STRING,
            false => self.types(),
        }
    }
}

fn list<'a>(schema: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema[key].as_array().into_iter().flatten()
}

fn listed(schema: &Value) -> impl Iterator<Item = &Value> {
    list(schema, "enum").chain(schema.get("const"))
}

fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

struct Walk<'a> {
    root: &'a Value,
    visits: usize,
}

impl<'a> Walk<'a> {
    fn union(&mut self, schemas: impl Iterator<Item = &'a Value>) -> Types {
        let types = schemas.map(|schema| self.types(schema));
        types.reduce(|a, b| a | b).unwrap_or(ANY)
    }

    fn types(&mut self, schema: &'a Value) -> Types {
        self.visits += 1;
        if self.visits > MAX_VISITS {
            return 0;
        }
        let mut types = match &schema["type"] {
            Value::Array(names) => names.iter().fold(0, |types, name| types | named(name)),
            name => named(name),
        };
        let of_values = listed(schema).map(type_of).reduce(|a, b| a | b);
        types &= of_values.unwrap_or(ANY);
        types &= self.union(list(schema, "anyOf")) & self.union(list(schema, "oneOf"));
        for part in list(schema, "allOf").chain(target(self.root, schema)) {
            types &= self.types(part);
        }
        if schema["nullable"] == true {
            types | NULL
        } else {
            types
        }
    }
}

fn named(name: &Value) -> Types {
    match name.as_str().map(str::to_ascii_lowercase).as_deref() {
        Some("string") => STRING | LISTED,
        Some("integer") => INTEGER,
        Some("number") => NUMBER,
        Some("boolean") => BOOLEAN,
        Some("null") => NULL,
        Some("array") => ARRAY,
        Some("object") => OBJECT,
        _ => ANY,
    }
}

fn type_of(value: &Value) -> Types {
    match value {
        Value::String(_) => LISTED,
        Value::Number(_) => NUMBER,
        Value::Bool(_) => BOOLEAN,
        Value::Null => NULL,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

/// The type of the strict JSON value `json`.
pub(crate) fn written_type(json: &str) -> Types {
    match json.bytes().next() {
        Some(b'"') => STRING | LISTED,
        Some(b't' | b'f') => BOOLEAN,
        Some(b'n') => NULL,
        Some(b'[') => ARRAY,
        Some(b'{') => OBJECT,
        _ => NUMBER,
    }
}
