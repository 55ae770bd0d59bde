//! Reads a history with the help of a caller that knows most of its entries from earlier requests.

use std::sync::Arc;

use bytes::Bytes;

use super::Entry;
use crate::json::skip_space;

/// Given the text from where an entry begins, gives that entry, or `None` if it is not valid JSON.
pub type ReadEntry<'a> = &'a mut dyn FnMut(&Bytes) -> Option<Arc<Entry>>;

/// The entries of the array that `text` starts with, and its length; `None` if it is no valid array.
pub(crate) fn read_entries(text: &Bytes, read: ReadEntry) -> Option<(Vec<Arc<Entry>>, usize)> {
    let mut rest = after_space(text.strip_prefix(b"[")?);
    let mut entries = Vec::new();
    while !entries.is_empty() || !rest.starts_with(b"]") {
        let entry = read(&text.slice_ref(rest))?;
        rest = after_space(rest.get(entry.json.bytes().len()..)?);
        entries.push(entry);
        match rest.strip_prefix(b",") {
            Some(next) => rest = after_space(next),
            None => break,
        }
    }
    Some((entries, text.len() - rest.strip_prefix(b"]")?.len()))
}

fn after_space(text: &[u8]) -> &[u8] {
    &text[skip_space(text, 0)..]
}
