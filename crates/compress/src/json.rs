//! A JSON tree that writes back what it read: key order, number text and the escapes of untouched
//! strings.
//!
//! What it could not edit faithfully (duplicate keys, lone surrogates) it refuses to read.

use std::borrow::Cow;
use std::fmt::{self, Display};

use jiter::{Jiter, JiterError, Peek};

use crate::tool::Problem;

/// The largest schema or description that is read.
pub const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 100;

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
        let mut reader = Reader {
            text,
            jiter: Jiter::new(text.as_bytes()),
        };
        let first = reader.jiter.peek().map_err(unreadable)?;
        let value = reader.value(first, 0)?;
        reader.jiter.finish().map_err(unreadable)?;
        Ok(value)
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

/// Builds the tree from slices of the text.
struct Reader<'a> {
    text: &'a str,
    jiter: Jiter<'a>,
}

fn unreadable(error: JiterError) -> Problem {
    Problem::Unreadable(error.to_string())
}

impl<'a> Reader<'a> {
    fn value(&mut self, first: Peek, depth: usize) -> Result<Json<'a>, Problem> {
        let start = self.jiter.current_index();
        match first {
            _ if depth > MAX_DEPTH => Err(Problem::TooDeep),
            Peek::Object => self.object(depth).map(Json::Object),
            Peek::Array => self.array(depth).map(Json::Array),
            Peek::String => {
                self.jiter.known_str().map_err(unreadable)?;
                self.string_since(start).map(Json::String)
            }
            _ => {
                self.jiter.known_skip(first).map_err(unreadable)?;
                Ok(Json::Literal(self.since(start)))
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<Object<'a>, Problem> {
        let (mut object, mut start) = (Object::default(), self.jiter.current_index());
        let mut has_key = self.jiter.known_object().map_err(unreadable)?.is_some();
        while has_key {
            let key = self.string_since(start)?;
            let first = self.jiter.peek().map_err(unreadable)?;
            object.0.push((key, self.value(first, depth + 1)?));
            start = self.jiter.current_index();
            has_key = self.jiter.next_key().map_err(unreadable)?.is_some();
        }
        let mut keys = Vec::from_iter(object.keys());
        keys.sort_unstable();
        if keys.array_windows().any(|[left, right]| left == right) {
            return Err(Problem::Unreadable(
                "an object has the same key twice".into(),
            ));
        }
        Ok(object)
    }

    fn array(&mut self, depth: usize) -> Result<Vec<Json<'a>>, Problem> {
        let mut items = Vec::new();
        let mut next = self.jiter.known_array().map_err(unreadable)?;
        while let Some(first) = next {
            items.push(self.value(first, depth + 1)?);
            next = self.jiter.array_step().map_err(unreadable)?;
        }
        Ok(items)
    }

    fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.jiter.current_index()]
    }

    /// The string that was just read, less the comma and the colon around a key.
    fn string_since(&self, start: usize) -> Result<Text<'a>, Problem> {
        let written = self.since(start).trim_matches(|c| c != '"');
        let value = if written.contains('\\') {
            let unescaped = serde_json::from_str(written);
            Cow::Owned(unescaped.map_err(|error| Problem::Unreadable(error.to_string()))?)
        } else {
            Cow::Borrowed(written.trim_matches('"'))
        };
        Ok(Text {
            written: Some(written),
            value,
        })
    }
}

impl Text<'_> {
    fn write(&self, out: &mut String) {
        match self.written {
            Some(written) => out.push_str(written),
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
            b'"' => at = end_of_string(bytes, at + 1),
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

/// The position after the quotation mark that closes the string in which `at` stands.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(skipped) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        at += skipped + 1;
        if bytes[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    #[test]
    fn reads_what_serde_reads_and_nothing_else() {
        let parts = [
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            " ",
            "\"",
            "\"a\"",
            "\"a long é text\"",
            "\\",
            "\\n",
            "\n",
            "1",
            "-",
            "0",
            ".5",
            "e",
            "true",
            "\"k\":",
        ];
        let (mut random, mut valid) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..200_000 {
            let text: String = (0..random.usize(..7))
                .filter_map(|_| random.choice(parts))
                .collect();
            let expected = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            let written = Json::parse(&text).map(|value| value.to_string());
            assert_eq!(
                written.ok().as_deref(),
                expected.then(|| compact(&text)).as_deref().map(str::trim),
                "{text:?}"
            );
            valid += usize::from(expected);
        }
        assert!(valid > 5_000, "{valid}");
    }

    #[test]
    fn escapes_and_numbers_stay_and_lone_surrogates_are_refused() {
        let text =
            r#"{"\u0061\"":["\ud83d\ude00\/",1e999,-0.10,123456789012345678901234567890],"":""}"#;
        assert_eq!(Json::parse(text).unwrap().to_string(), text);
        for lone in [r#""\ud83d""#, r#""\ude00""#, r#"{"\ud83dx":1}"#] {
            assert!(
                matches!(Json::parse(lone), Err(Problem::Unreadable(_))),
                "{lone}"
            );
        }
        assert_eq!(Json::parse(&"[".repeat(100_000)), Err(Problem::TooDeep));
    }
}
