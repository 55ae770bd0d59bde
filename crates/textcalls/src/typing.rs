//! Gives an argument that was written as raw text the type that its schema asks for.

use serde_json::Value;

use crate::{loose_json, piece::Schemas, syntax::quoted};

/// The most schemas visited for one argument. It bounds cycles of references, and the depth of
/// recursion.
const MAX_VISITS: usize = 256;

const EMPTY: &str = "a required argument has no value";

/// A set of JSON types.
type Types = u8;
const STRING: Types = 1;
const NUMBER: Types = 1 << 1;
const BOOLEAN: Types = 1 << 2;
const NULL: Types = 1 << 3;
const ARRAY: Types = 1 << 4;
const OBJECT: Types = 1 << 5;
/// The strings that an `enum` or `const` lists. `STRING` is all the others.
const LISTED: Types = 1 << 6;
const ANY: Types = Types::MAX;

/// The parameter schema of one tool.
pub(crate) struct Parameters(Value);

impl Parameters {
    pub(crate) fn of(tool: &str, schemas: &dyn Schemas) -> Self {
        Self(
            schemas
                .parameters(tool)
                .and_then(|schema| serde_json::from_str(schema).ok())
                .unwrap_or_default(),
        )
    }

    pub(crate) fn declares(&self, key: &str) -> bool {
        self.objects()
            .iter()
            .any(|object| object["properties"].get(key).is_some())
    }

    /// The JSON for the text of argument `key`, or `None` if the model meant to leave it out. Other
    /// text that fits no type of the schema stays a string.
    pub(crate) fn json(&self, key: &str, text: &str) -> Result<Option<String>, &'static str> {
        let types = self.types(key, text);
        let is_blank = ["", "none", "null"]
            .iter()
            .any(|blank| text.trim().eq_ignore_ascii_case(blank));
        if is_blank && types & STRING == 0 && types != 0 {
            return match (types & NULL != 0, self.requires(key)) {
                (true, _) => Ok(Some("null".to_owned())),
                (false, false) => Ok(None),
                (false, true) => Err(EMPTY),
            };
        }
        let types = match types {
            // With no type to go by, a scalar is not guessed at: `0042` and `1.10` would lose
            // digits.
            ANY => STRING | ARRAY | OBJECT,
            _ if types & LISTED != 0 => (types | STRING) & !LISTED,
            _ => types,
        };
        Ok(Some(convert(text, types).unwrap_or_else(|| quoted(text))))
    }

    pub(crate) fn is_better_left_out_than_null(&self, key: &str) -> bool {
        self.types(key, "null") & NULL == 0 && !self.requires(key)
    }

    fn requires(&self, key: &str) -> bool {
        let objects = self.objects();
        let lists = objects.iter().filter_map(|it| it["required"].as_array());
        lists.flatten().any(|required| required == key)
    }

    /// The types that argument `key` may have, given that it is written as `text`.
    fn types(&self, key: &str, text: &str) -> Types {
        let objects = self.objects();
        let mut schemas: Vec<_> = objects
            .iter()
            .filter_map(|object| object["properties"].get(key))
            .collect();
        if schemas.is_empty() {
            schemas.extend(
                objects
                    .iter()
                    .map(|object| &object["additionalProperties"])
                    .filter(|s| s.is_object()),
            );
        }
        let mut walk = Walk {
            parameters: self,
            text,
            visits: 0,
            is_listed_string: false,
        };
        let types = walk.union(schemas);
        if walk.is_listed_string { STRING } else { types }
    }

    /// The root, and the schemas that it is composed of.
    fn objects(&self) -> Vec<&Value> {
        let mut objects = vec![&self.0];
        let mut next = 0;
        while let Some(&object) = objects.get(next).filter(|_| objects.len() < MAX_VISITS) {
            let parts = ["allOf", "anyOf", "oneOf"]
                .into_iter()
                .filter_map(|key| object[key].as_array())
                .flatten();
            objects.extend(
                self.target(object)
                    .into_iter()
                    .chain(parts)
                    .take(MAX_VISITS),
            );
            next += 1;
        }
        objects
    }

    fn target(&self, schema: &Value) -> Option<&Value> {
        self.0.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
    }
}

struct Walk<'a> {
    parameters: &'a Parameters,
    text: &'a str,
    visits: usize,
    /// Whether an `enum` or `const` lists the text as a string.
    is_listed_string: bool,
}

impl<'a> Walk<'a> {
    fn union(&mut self, schemas: impl IntoIterator<Item = &'a Value>) -> Types {
        schemas
            .into_iter()
            .map(|schema| self.types(schema))
            .reduce(|a, b| a | b)
            .unwrap_or(ANY)
    }

    fn types(&mut self, schema: &'a Value) -> Types {
        self.visits += 1;
        if self.visits > MAX_VISITS {
            return 0;
        }
        let list = |key| schema[key].as_array().into_iter().flatten();
        let mut types = match &schema["type"] {
            Value::Array(names) => names.iter().fold(0, |types, name| types | named(name)),
            name => named(name),
        };
        let listed = list("enum").chain(schema.get("const"));
        self.is_listed_string |= listed.clone().any(|value| value == self.text);
        types &= listed.map(type_of).reduce(|a, b| a | b).unwrap_or(ANY);
        types &= self.union(list("anyOf")) & self.union(list("oneOf"));
        for part in list("allOf").chain(self.parameters.target(schema)) {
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
        Some("integer" | "number") => NUMBER,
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

/// `text` as JSON of one of `types`, if it is not to be taken as a string. Numbers are copied,
/// never parsed.
fn convert(text: &str, types: Types) -> Option<String> {
    let json = match types & STRING {
        0 => loose_json::strict(text)?,
        // Where a string would do as well, only exact JSON is something else: `None` may be a word.
        _ if types != STRING && loose_json::is_strict(text) => text.trim().into(),
        _ => return None,
    };
    let written = match json.chars().next()? {
        '"' => return None,
        't' | 'f' => BOOLEAN,
        'n' => NULL,
        '[' => ARRAY,
        '{' => OBJECT,
        _ => NUMBER,
    };
    (types & written != 0).then(|| json.into_owned())
}
