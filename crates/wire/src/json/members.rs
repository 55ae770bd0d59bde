//! Shorthands for reading members that may be absent, and for writing JSON piece by piece.

use super::Json;

/// The value of a string; empty for anything else.
pub(crate) fn text(json: &Option<Json>) -> std::borrow::Cow<'_, str> {
    json.as_ref().and_then(Json::as_str).unwrap_or_default()
}

/// The items of a member that may be absent.
pub(crate) fn items(json: &Option<Json>) -> impl Iterator<Item = Json> + '_ {
    json.iter().flat_map(Json::items)
}

/// A string that has something in it.
pub(crate) fn filled(json: Option<Json>) -> Option<Json> {
    json.filter(|json| json.is_string() && json.bytes().len() > 2)
}

/// What stands between the quotes of a string.
pub(crate) fn inside(string: &Json) -> &[u8] {
    let rest = string.bytes().strip_prefix(b"\"");
    rest.and_then(|rest| rest.strip_suffix(b"\""))
        .unwrap_or_default()
}

/// An object of those members that have a value.
pub(crate) fn present<const N: usize>(members: [(&str, Option<Json>); N]) -> Json {
    Json::object(
        members
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?))),
    )
}

pub(crate) fn put<const N: usize>(out: &mut Vec<u8>, pieces: [&[u8]; N]) {
    for piece in pieces {
        out.extend_from_slice(piece);
    }
}

/// The first of `items`, if there is no second.
pub(crate) fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
