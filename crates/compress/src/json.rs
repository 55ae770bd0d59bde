//! A JSON tree that writes back what it read: key order, number text and the escapes of untouched
//! strings.
//!
//! What it could not edit faithfully (duplicate keys, lone surrogates) it refuses to read.

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::de::IgnoredAny;

use crate::Problem;

const MAX_DEPTH: usize = 100;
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
        // With the syntax checked here, the reader only has to find where values end.
        serde_json::from_str::<IgnoredAny>(text).map_err(unreadable)?;
        Reader { rest: text }.value(0)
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
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.iter()
            .find_map(|(name, value)| (name == key).then_some(value))
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        self.0
            .iter_mut()
            .find_map(|(name, value)| (name.value == key).then_some(value))
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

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

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.written {
            Some(written) => out.write_str(written),
            None => out.write_str(&serde_json::to_string(&self.value).map_err(|_| fmt::Error)?),
        }
    }
}

impl Display for Object<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("{")?;
        for (index, (key, value)) in self.0.iter().enumerate() {
            if index > 0 {
                out.write_str(",")?;
            }
            key.fmt(out)?;
            out.write_str(":")?;
            value.fmt(out)?;
        }
        out.write_str("}")
    }
}

impl Display for Json<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(text) => out.write_str(text),
            Self::String(text) => text.fmt(out),
            Self::Object(object) => object.fmt(out),
            Self::Array(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    out.write_str(if index > 0 { "," } else { "" })?;
                    item.fmt(out)?;
                }
                out.write_str("]")
            }
        }
    }
}

fn unreadable(cause: impl Display) -> Problem {
    Problem::Unreadable(cause.to_string())
}

/// Reads text that is known to be valid JSON.
struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a str, Problem> {
        let (taken, rest) = self
            .rest
            .split_at_checked(length)
            .ok_or_else(|| unreadable("it ends early"))?;
        self.rest = rest;
        Ok(taken)
    }

    /// Skips separators, then consumes `mark` if it is next.
    fn eat(&mut self, mark: char) -> bool {
        self.rest = self
            .rest
            .trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        self.rest
            .strip_prefix(mark)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn value(&mut self, depth: usize) -> Result<Json<'a>, Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        if self.eat('{') {
            self.object(depth).map(Json::Object)
        } else if self.eat('[') {
            let mut items = Vec::new();
            while !self.eat(']') {
                items.push(self.value(depth + 1)?);
            }
            Ok(Json::Array(items))
        } else if self.rest.starts_with('"') {
            self.text().map(Json::String)
        } else {
            let length = self
                .rest
                .bytes()
                .take_while(|b| b.is_ascii_alphanumeric() || b"+-.".contains(b))
                .count();
            self.take(length.max(1)).map(Json::Literal)
        }
    }

    fn object(&mut self, depth: usize) -> Result<Object<'a>, Problem> {
        let mut object = Object::default();
        while !self.eat('}') {
            object.0.push((self.text()?, self.value(depth + 1)?));
        }
        let mut keys: Vec<_> = object.keys().collect();
        keys.sort_unstable();
        if keys.array_windows().any(|[left, right]| left == right) {
            return Err(unreadable("an object has the same key twice"));
        }
        Ok(object)
    }

    fn text(&mut self) -> Result<Text<'a>, Problem> {
        let written = self.take(string_length(self.rest.as_bytes()))?;
        let value = if written.contains('\\') {
            Cow::Owned(
                serde_json::from_str(written)
                    .map_err(|_| unreadable("a string holds a lone surrogate"))?,
            )
        } else {
            Cow::Borrowed(written.trim_matches('"'))
        };
        Ok(Text {
            written: Some(written),
            value,
        })
    }
}

/// The length, with its quotes, of the string that opens `bytes`.
fn string_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// Returns `json` less its insignificant whitespace, and otherwise byte for byte.
pub fn compact(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let (mut out, mut copied, mut at) = (String::new(), 0, 0);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at += string_length(&bytes[at..]),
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
