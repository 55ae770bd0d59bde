//! Removes the whitespace of a result that is wholly JSON. Numbers and escapes keep their text.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use toolgate_compress::compact;

pub(crate) fn minified(text: &str) -> Option<String> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    match compact(text) {
        Cow::Owned(minified) => Some(minified),
        Cow::Borrowed(_) => None,
    }
}
