//! A JSON tree that writes back what it read: key order, number text and the escapes of untouched
//! strings.
//!
//! What it could not edit faithfully (duplicate keys, lone surrogates) it refuses to read.

mod reader;

use std::borrow::Cow;
use std::fmt::{self, Display};

use crate::Problem;

/// The largest schema or description that is read.
pub const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Json<'a> {
    /// A number, `true`, `false` or `null`, as written.
    Literal(&'a str),
    String(Text<'a>),
    Array(Vec<Json<'a>>),
    Object(Object<'a>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Text<'a> {
    /// The quoted form, when the string came from a document.
    written: Option<&'a str>,
    pub value: Cow<'a, str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object<'a>(pub Vec<(Text<'a>, Json<'a>)>);

impl<'a> Json<'a> {
    pub const TRUE: Self = Self::Literal("true");
    pub const FALSE: Self = Self::Literal("false");

    pub fn parse(text: &'a str) -> Result<Self, Problem> {
        if text.len() > MAX_BYTES {
            return Err(Problem::TooLarge);
        }
        reader::read(text)
    }

    pub fn string(value: impl Into<Cow<'a, str>>) -> Self {
        Self::String(Text {
            written: None,
            value: value.into(),
        })
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self {
            Some(&text.value)
        } else {
            None
        }
    }

    pub fn as_object(&self) -> Option<&Object<'a>> {
        if let Self::Object(object) = self {
            Some(object)
        } else {
            None
        }
    }

    pub fn as_object_mut(&mut self) -> Option<&mut Object<'a>> {
        if let Self::Object(object) = self {
            Some(object)
        } else {
            None
        }
    }

    /// The items of an array; none for any other value.
    pub fn items(&self) -> &[Json<'a>] {
        if let Self::Array(items) = self {
            items
        } else {
            &[]
        }
    }
}

impl<'a> Object<'a> {
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.iter()
            .find_map(|(name, value)| (name == key).then_some(value))
    }

    #[inline]
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        self.0
            .iter_mut()
            .find_map(|(name, value)| (name.value == key).then_some(value))
    }

    #[inline]
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    #[inline]
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn object(&self, key: &str) -> Option<&Object<'a>> {
        self.get(key)?.as_object()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json<'a>)> {
        self.0.iter().map(|(key, value)| (&*key.value, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    #[inline]
    pub fn remove(&mut self, key: &str) -> Option<Json<'a>> {
        let index = self.keys().position(|name| name == key)?;
        Some(self.0.remove(index).1)
    }

    /// Replaces the value of `key` where it stands, or appends it.
    pub fn set(&mut self, key: &str, value: Json<'a>) {
        match self.get_mut(key) {
            Some(slot) => *slot = value,
            None => self.0.push((
                Text {
                    written: None,
                    value: key.to_owned().into(),
                },
                value,
            )),
        }
    }
}

impl Text<'_> {
    fn write(&self, out: &mut String) {
        match self.written {
            Some(written) => out.push_str(written),
            None if reader::plain_length(self.value.as_bytes()) == self.value.len() => {
                out.extend(["\"", &self.value, "\""])
            }
            None => out.extend(serde_json::to_string(&self.value)),
        }
    }
}

impl Object<'_> {
    /// The object as compact JSON, which is expected to take about `bytes`.
    pub fn written(&self, bytes: usize) -> String {
        let mut out = String::with_capacity(bytes);
        self.write(&mut out);
        out
    }

    fn write(&self, out: &mut String) {
        out.push('{');
        for (index, (key, value)) in self.0.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            key.write(out);
            out.push(':');
            value.write(out);
        }
        out.push('}');
    }
}

impl Json<'_> {
    fn write(&self, out: &mut String) {
        match self {
            Self::Literal(text) => out.push_str(text),
            Self::String(text) => text.write(out),
            Self::Object(object) => object.write(out),
            Self::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    item.write(out);
                }
                out.push(']');
            }
        }
    }
}

impl Display for Json<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        out.write_str(&text)
    }
}

/// Returns `json` less its insignificant whitespace, and otherwise byte for byte.
pub fn compact(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let (mut out, mut copied, mut at) = (String::new(), 0, 0);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at += reader::measure_string(&bytes[at..]).0,
            b' ' | b'\t' | b'\r' | b'\n' => {
                out.push_str(&json[copied..at]);
                at += 1;
                copied = at;
            }
            _ => at += 1,
        }
    }
    if copied == 0 {
        Cow::Borrowed(json)
    } else {
        Cow::Owned(out + &json[copied..])
    }
}
