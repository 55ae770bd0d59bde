//! JSON kept as the text that it arrived in.
//!
//! Nothing is decoded until it is asked for, and what is not edited is written back byte for byte:
//! key order, number text, escapes and duplicate keys all survive, which a round trip through a
//! value tree cannot promise.

pub(crate) mod members;
mod object;
mod scan;
mod shape;

use std::{borrow::Cow, fmt, ops::Range};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

pub use object::Object;
pub(crate) use scan::skip_space;
pub(crate) use scan::split_string;
pub use shape::Shape;

/// The text of one JSON value. Clones and children share its buffer.
#[derive(Clone, PartialEq, Eq)]
pub struct Json(Bytes);

impl Json {
    pub(crate) const NULL: Json = Json::literal("null");
    pub(crate) const EMPTY_STRING: Json = Json::literal(r#""""#);
    pub(crate) const EMPTY_OBJECT: Json = Json::literal("{}");

    /// Checks that `text` is one JSON value.
    pub fn parse(text: impl Into<Bytes>) -> Result<Json, serde_json::Error> {
        let text = text.into();
        let value: &RawValue = serde_json::from_slice(&text)?;
        Ok(Json(text.slice_ref(value.get().as_bytes())))
    }

    /// Wraps text that is only going to be read. Every accessor answers "absent" for text that is
    /// not JSON.
    pub(crate) fn unchecked(text: Bytes) -> Json {
        Json(text.slice_ref(text.trim_ascii()))
    }

    /// The value that `text` starts with.
    pub fn leading(text: &Bytes) -> Option<Json> {
        Some(Json(text.slice(..scan::value_end(text, 0)?)))
    }

    /// The valid value that `text` starts with.
    pub fn first_of(text: &Bytes) -> Option<Json> {
        Some(Json(text.slice(..object::valid_length(text)?)))
    }

    /// Wraps JSON text that is part of the program.
    pub const fn literal(text: &'static str) -> Json {
        Json(Bytes::from_static(text.as_bytes()))
    }

    /// Serialises a string, number or `serde_json::Value`.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Json {
        serde_json::to_vec(value).map_or(Json::NULL, |text| Json(text.into()))
    }

    /// An array of the given values.
    pub fn array<'a>(items: impl IntoIterator<Item = &'a Json>) -> Json {
        let items: Vec<&Json> = items.into_iter().collect();
        let mut text =
            Vec::with_capacity(items.iter().map(|item| item.0.len() + 1).sum::<usize>() + 2);
        text.push(b'[');
        for (position, item) in items.iter().enumerate() {
            if position > 0 {
                text.push(b',');
            }
            text.extend_from_slice(&item.0);
        }
        text.push(b']');
        Json(text.into())
    }

    /// An object of the given members.
    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
        let mut object = Object::default();
        for (key, value) in members {
            object.set(key, value);
        }
        object.to_json()
    }

    /// The text.
    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    /// Where it lies in `whole`. `None` if it is a copy, as the data of several lines is.
    pub(crate) fn place_in(&self, whole: &[u8]) -> Option<Range<usize>> {
        let start = self.0.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
        let end = start.checked_add(self.0.len())?;
        (end <= whole.len()).then_some(start..end)
    }

    /// The text, as a string.
    pub fn text(&self) -> Cow<'_, str> {
        std::str::from_utf8(&self.0)
            .map_or_else(|_| String::from_utf8_lossy(&self.0), Cow::Borrowed)
    }

    /// Where `inner`, which shares this value's buffer, stands in its text.
    pub(crate) fn span_of(&self, inner: &Json) -> Option<std::ops::Range<usize>> {
        let start = self.0.element_offset(inner.0.first()?)?;
        Some(start..start + inner.0.len())
    }

    /// A copy with the second of each pair in place of the first, which shares this value's buffer.
    /// The pairs are in the order in which they stand.
    pub(crate) fn spliced(&self, edits: &[(Json, Json)]) -> Option<Json> {
        let (text, mut copied) = (self.bytes(), 0);
        let mut edited = Vec::new();
        for (old, new) in edits {
            let span = self.span_of(old)?;
            edited.extend_from_slice(text.get(copied..span.start)?);
            edited.extend_from_slice(new.bytes());
            copied = span.end;
        }
        edited.extend_from_slice(text.get(copied..)?);
        edited.shrink_to_fit();
        Some(Json(edited.into()))
    }

    /// A copy that does not keep the buffer around it alive, for values that outlive their request.
    pub fn detached(&self) -> Json {
        Json(Bytes::copy_from_slice(&self.0))
    }

    /// The value of a string. A lone surrogate reads as U+FFFD.
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        decode_string(&self.0)
    }

    /// The value of a non-negative integer.
    pub fn as_u64(&self) -> Option<u64> {
        std::str::from_utf8(&self.0).ok()?.parse().ok()
    }

    /// Whether this is `true`.
    pub fn is_true(&self) -> bool {
        self.0 == "true"
    }

    pub(crate) fn is_string(&self) -> bool {
        self.0.first() == Some(&b'"')
    }

    /// Whether this is an object.
    pub fn is_object(&self) -> bool {
        self.0.first() == Some(&b'{')
    }

    /// Whether this is an array.
    pub fn is_array(&self) -> bool {
        self.0.first() == Some(&b'[')
    }

    /// The items of an array; none for any other value.
    pub fn items(&self) -> impl Iterator<Item = Json> + '_ {
        scan::items(&self.0).map(|span| Json(self.0.slice(span)))
    }

    /// A member of an object. `null` counts as absent, and of duplicate keys the last counts, as in
    /// most parsers.
    pub fn get(&self, key: &str) -> Option<Json> {
        let [value] = self.pick([key]);
        value
    }

    /// Several members in one pass.
    pub fn pick<const N: usize>(&self, keys: [&str; N]) -> [Option<Json>; N] {
        let mut found = [const { None }; N];
        for member in scan::members(&self.0) {
            let key = self.0.get(member.key).unwrap_or_default();
            if let Some((slot, _)) = found
                .iter_mut()
                .zip(keys)
                .find(|(_, wanted)| key_is(key, wanted))
            {
                let is_null = self.0.get(member.value.clone()) == Some(b"null");
                *slot = (!is_null).then(|| Json(self.0.slice(member.value)));
            }
        }
        found
    }

    /// A string member.
    pub fn string(&self, key: &str) -> Option<String> {
        Some(self.get(key)?.as_str()?.into_owned())
    }

    pub(crate) fn is(&self, string: &str) -> bool {
        key_is(&self.0, string)
    }

    /// Whether the `type` member is `kind`.
    pub fn has_type(&self, kind: &str) -> bool {
        self.get("type").is_some_and(|value| value.is(kind))
    }

    /// This object, ready to be edited. Any other value gives an empty object.
    pub fn edit(&self) -> Object {
        Object::read(&self.0)
    }

    /// This object with one member set.
    pub fn with(&self, key: &str, value: Json) -> Json {
        let mut object = self.edit();
        object.set(key, value);
        object.to_json()
    }

    /// This object less one member.
    pub fn without(&self, key: &str) -> Json {
        let mut object = self.edit();
        object.remove(key);
        object.to_json()
    }

    /// A string as it is, and any other value as a string of its text.
    pub(crate) fn as_string(&self) -> Json {
        if self.is_string() {
            self.clone()
        } else {
            Json::of(&self.text())
        }
    }

    /// Two strings joined without decoding either, so escapes stay as they were written.
    pub(crate) fn concat(&self, more: &Json) -> Json {
        match (self.0.strip_suffix(b"\""), more.0.strip_prefix(b"\"")) {
            (Some(head), Some(tail)) => Json([head, tail].concat().into()),
            _ => more.clone(),
        }
    }
}

/// A string that grows by JSON fragments. They are joined undecoded, so a surrogate pair cut in two
/// comes out whole.
#[derive(Debug, Default, Clone)]
pub(crate) struct Growing {
    /// A long text is kept in parts, since one buffer that doubles takes several times its size.
    full: Vec<Vec<u8>>,
    last: Vec<u8>,
}

const PART_BYTES: usize = 256 << 10;

impl Growing {
    pub(crate) fn push(&mut self, fragment: &Json) {
        let inner = fragment
            .0
            .strip_prefix(b"\"")
            .and_then(|rest| rest.strip_suffix(b"\""));
        self.last.extend_from_slice(inner.unwrap_or_default());
        if self.last.len() >= PART_BYTES {
            self.last.shrink_to_fit();
            self.full.push(std::mem::take(&mut self.last));
        }
    }

    fn parts(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.full.iter().chain([&self.last]).map(Vec::as_slice)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.full.is_empty() && self.last.is_empty()
    }

    pub(crate) fn ends_with(&self, end: &[u8]) -> bool {
        let backwards = self.parts().flatten().rev();
        backwards.take(end.len()).eq(end.iter().rev())
    }

    pub(crate) fn to_json(&self) -> Json {
        let quote = [b"\"".as_slice()];
        let quoted = Vec::from_iter(quote.into_iter().chain(self.parts()).chain(quote));
        Json(quoted.concat().into())
    }

    pub(crate) fn decoded(&self) -> String {
        self.to_json().as_str().unwrap_or_default().into_owned()
    }
}

/// Whether the quoted string `written` means `wanted`.
fn key_is(written: &[u8], wanted: &str) -> bool {
    match written.len().checked_sub(wanted.len() + 2) {
        None => false,
        Some(0) => {
            written.first() == Some(&b'"')
                && written.get(1..=wanted.len()) == Some(wanted.as_bytes())
        }
        Some(_) => {
            written.contains(&b'\\') && decode_string(written).is_some_and(|key| key == wanted)
        }
    }
}

fn decode_string(text: &[u8]) -> Option<Cow<'_, str>> {
    /// serde_json refuses lone surrogates in strings but lets them through as bytes.
    struct Lossy;

    impl de::Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(std::str::from_utf8(bytes).map_or_else(
                |_| String::from_utf8_lossy(bytes).into_owned(),
                str::to_owned,
            ))
        }
    }

    let inner = text.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    if memchr::memchr(b'\\', inner).is_none() {
        return std::str::from_utf8(inner).ok().map(Cow::Borrowed);
    }
    serde_json::Deserializer::from_slice(text)
        .deserialize_bytes(Lossy)
        .ok()
        .map(Cow::Owned)
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text())
    }
}

/// Stored as a string, which any format keeps byte for byte.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text())
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Json, D::Error> {
        Json::parse(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests;
