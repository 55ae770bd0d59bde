//! The JSON Schema of the config, and a view of it for code that is steered by it.

use std::sync::LazyLock;

use schemars::Schema;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value};

use crate::file::File;
use crate::problems::fold;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings =
        schemars::generate::SchemaSettings::default().with_transform(RecursiveTransform(close));
    settings
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value()
});

/// Spellings that other tools' files use, which an editor should not flag. Loading takes any
/// spelling.
const OTHER_SPELLINGS: [(&str, &str); 4] = [
    ("tool_routing", "toolRouting"),
    ("drop_below", "dropBelow"),
    ("tool_format", "toolFormat"),
    ("base_url", "baseUrl"),
];

/// The JSON Schema of a config file, for editors and forms.
pub fn schema() -> Value {
    let mut schema = SCHEMA.clone();
    add_spellings(&mut schema);
    if let Some(definitions) = schema.get_mut("$defs").and_then(Value::as_object_mut) {
        definitions.values_mut().for_each(add_spellings);
    }
    schema
}

fn add_spellings(block: &mut Value) {
    let Some(keys) = block.get_mut("properties").and_then(Value::as_object_mut) else {
        return;
    };
    for (key, spelling) in OTHER_SPELLINGS {
        if let Some(mut copy) = keys.get(key).and_then(Value::as_object).cloned() {
            copy.insert(
                "description".to_owned(),
                format!("Another spelling of `{key}`.").into(),
            );
            keys.insert(spelling.to_owned(), copy.into());
        }
    }
}

/// A block with known keys takes no others.
fn close(schema: &mut Schema) {
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
}

/// What may be written at one place in the config.
#[derive(Clone, Copy)]
pub(crate) struct Shape(&'static Value);

impl Shape {
    pub fn root() -> Self {
        Self(&SCHEMA)
    }

    /// The shape under a path of known keys from the root.
    pub fn at(keys: &[&str]) -> Option<Self> {
        keys.iter().try_fold(Self::root(), |shape, key| {
            Some(shape.as_type("object")?.key(key)?.1)
        })
    }

    /// The forms that a value may take, with references followed.
    fn forms(self) -> Vec<Self> {
        if let Some(target) = self
            .text("$ref")
            .and_then(|path| SCHEMA.pointer(path.trim_start_matches('#')))
        {
            return Self(target).forms();
        }
        match self
            .0
            .get("anyOf")
            .or(self.0.get("oneOf"))
            .and_then(Value::as_array)
        {
            Some(forms) => forms.iter().flat_map(|form| Self(form).forms()).collect(),
            None => vec![self],
        }
    }

    /// The form that has this JSON type, if one has.
    pub fn as_type(self, name: &str) -> Option<Self> {
        self.forms()
            .into_iter()
            .find(|form| match form.0.get("type") {
                Some(Value::Array(names)) => names.iter().any(|own| own == name),
                own => own.is_some_and(|own| own == name),
            })
    }

    /// Whether any JSON is welcome here.
    pub fn is_free(self) -> bool {
        self.forms().iter().all(|form| form.0.get("type").is_none())
    }

    /// The words of an enumeration; none for any other shape.
    pub fn words(self) -> Vec<&'static str> {
        let of_form = |form: Self| {
            let listed = form
                .0
                .get("enum")
                .and_then(Value::as_array)
                .into_iter()
                .flatten();
            listed.chain(form.0.get("const")).filter_map(Value::as_str)
        };
        self.forms().into_iter().flat_map(of_form).collect()
    }

    fn properties(self) -> impl Iterator<Item = (&'static String, &'static Value)> {
        self.0
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(Map::iter)
    }

    pub fn keys(self) -> Vec<&'static str> {
        self.properties().map(|(key, _)| key.as_str()).collect()
    }

    /// A known key in its own spelling, given any spelling.
    pub fn key(self, written: &str) -> Option<(&'static str, Self)> {
        let written = fold(written);
        self.properties()
            .find(|(key, _)| fold(key) == written)
            .map(|(key, shape)| (key.as_str(), Self(shape)))
    }

    /// The shape of each entry, in a block whose keys the user names.
    pub fn entries(self) -> Option<Self> {
        self.0
            .get("additionalProperties")
            .filter(|entries| **entries != false)
            .map(Self)
    }

    pub fn items(self) -> Self {
        Self(&self.0["items"])
    }

    pub fn text(self, keyword: &str) -> Option<&'static str> {
        self.0.get(keyword)?.as_str()
    }

    pub fn number(self, keyword: &str) -> Option<f64> {
        self.0.get(keyword)?.as_f64()
    }
}
