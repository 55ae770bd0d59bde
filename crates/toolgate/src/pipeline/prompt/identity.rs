//! Hashes a block without its `cache_control` markers, which clients move with every request.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use toolgate_wire::Entry;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Lifetime;

static MARKER_KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"cache_control\""));

/// A string and a lone text part are the same to a provider, and clients switch between the two
/// when they move a marker.
pub(super) fn identify_entry(entry: &Entry) -> (u64, Option<Lifetime>) {
    let (whole, role) = (entry.json().bytes(), entry.role as u64);
    let Some(content) = entry.content().filter(|_| entry.calls.is_empty()) else {
        return identify(whole, role);
    };
    if !content.is_array() {
        return identify(content.bytes(), role);
    }
    // Tool results are most of a history, and are told by their start so as not to be scanned.
    let start = content.bytes().get(..32).unwrap_or(content.bytes());
    if memchr::memmem::find(start, b"\"text\"").is_some() {
        let mut parts = content.items();
        if let (Some(only), None) = (parts.next(), parts.next())
            && let [Some(text), marker] = only.pick(["text", "cache_control"])
        {
            let hash = xxh3_64_with_seed(text.bytes(), role);
            return (hash, marker.map(|marker| lifetime(marker.bytes())));
        }
    }
    identify(whole, role)
}

/// The hash of JSON text without its markers, and the last of them.
pub(super) fn identify(text: &[u8], seed: u64) -> (u64, Option<Lifetime>) {
    let (mut rest, mut kept, mut last) = (text, Vec::new(), None);
    while let Some((span, marker)) = find_marker(rest) {
        kept.extend_from_slice(&rest[..span.start]);
        (rest, last) = (&rest[span.end..], Some(marker));
    }
    if last.is_none() {
        return (xxh3_64_with_seed(text, seed), None);
    }
    kept.extend_from_slice(rest);
    (xxh3_64_with_seed(&kept, seed), last)
}

/// The first `cache_control` member, with the comma that parts it from its neighbour.
pub(super) fn find_marker(text: &[u8]) -> Option<(std::ops::Range<usize>, Lifetime)> {
    for start in MARKER_KEY.find_iter(text) {
        let after_key = &text[start + MARKER_KEY.needle().len()..];
        let value = after_key.trim_ascii_start().strip_prefix(b":");
        let Some(value) = value.map(<[u8]>::trim_ascii_start) else {
            continue;
        };
        if !value.starts_with(b"{") {
            continue;
        }
        let length = memchr::memchr(b'}', value)? + 1;
        let end = text.len() - value.len() + length;
        let span = match text[..start].trim_ascii_end().strip_suffix(b",") {
            Some(before) => before.len()..end,
            None => {
                let after = text[end..].trim_ascii_start();
                let after = after.strip_prefix(b",").unwrap_or(after);
                start..text.len() - after.trim_ascii_start().len()
            }
        };
        return Some((span, lifetime(&value[..length])));
    }
    None
}

pub(super) fn lifetime(marker: &[u8]) -> Lifetime {
    match memchr::memmem::find(marker, b"\"1h\"") {
        Some(_) => Lifetime::Hour,
        None => Lifetime::Usual,
    }
}
