//! `cache_control` markers, and what a block is to a provider's cache apart from them.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Entry, History};
use crate::Json;

pub(super) const KEY: &str = "cache_control";
static QUOTED_KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"cache_control\""));

/// The members that hold further blocks. A call's arguments and a tool's schema hold none, whatever
/// names they use.
const HOLDERS: [&str; 5] = [KEY, "content", "tool_calls", "function", "tools"];
const MAX_DEPTH: usize = 6;

/// How long a marker asks for the prompt up to it to be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    /// The provider's own: five minutes at Anthropic.
    Usual,
    /// An hour.
    Hour,
}

/// What a provider's cache goes by in a block, a message or a list of tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// A hash of it without its markers, which clients move with every request.
    pub hash: u64,
    /// What the last of its markers asks for.
    pub marker: Option<Lifetime>,
    /// Whether one of them has `scope: "global"`, for a prefix that all accounts share.
    pub is_global: bool,
}

impl Lifetime {
    pub(super) fn of(marker: &Json) -> Lifetime {
        match marker.get("ttl") {
            Some(ttl) if ttl.is("1h") => Lifetime::Hour,
            _ => Lifetime::Usual,
        }
    }
}

impl Identity {
    /// That of any value in which blocks may be marked.
    pub fn of(value: &Json) -> Identity {
        let markers = markers_in(value);
        Identity::new(&without(value, &markers), 0, &markers)
    }

    /// A string and a lone text part are the same to a provider, and clients switch between the two
    /// when they move a marker.
    pub(super) fn of_entry(entry: &Entry) -> Identity {
        let (markers, role) = (markers_in(&entry.json), entry.role as u64);
        let content = entry.content.as_ref().filter(|_| entry.calls.is_empty());
        match content.and_then(lone_text) {
            Some(text) => Identity::new(text.bytes(), role, &markers),
            None => Identity::new(&without(&entry.json, &markers), role, &markers),
        }
    }

    fn new(unmarked: &[u8], seed: u64, markers: &[Json]) -> Identity {
        let is_global = |marker: &Json| marker.get("scope").is_some_and(|it| it.is("global"));
        Identity {
            hash: xxh3_64_with_seed(unmarked, seed),
            marker: markers.last().map(Lifetime::of),
            is_global: markers.iter().any(is_global),
        }
    }
}

fn lone_text(content: &Json) -> Option<Json> {
    if content.is_string() {
        return Some(content.clone());
    }
    // Tool results are most of a history, and are told by their start so as not to be scanned.
    let start = content.bytes().get(..32).unwrap_or(content.bytes());
    memchr::memmem::find(start, b"\"text\"")?;
    let mut parts = content.items();
    parts.next().filter(|_| parts.next().is_none())?.get("text")
}

/// The markers in `value`, in order. Each shares its buffer.
pub(super) fn markers_in(value: &Json) -> Vec<Json> {
    let mut markers = Vec::new();
    collect(value, 0, &mut markers);
    markers.sort_by_key(|marker| marker.bytes().as_ptr());
    markers
}

fn collect(value: &Json, depth: usize, markers: &mut Vec<Json>) {
    if depth > MAX_DEPTH || value.is_string() || QUOTED_KEY.find(value.bytes()).is_none() {
        return;
    }
    let [marker, holders @ ..] = value.pick(HOLDERS);
    markers.extend(marker.filter(Json::is_object));
    for inner in value.items().chain(holders.into_iter().flatten()) {
        collect(&inner, depth + 1, markers);
    }
}

/// The text of `value` as if it had never had these markers.
fn without<'v>(value: &'v Json, markers: &[Json]) -> Cow<'v, [u8]> {
    let text = &value.bytes()[..];
    if markers.is_empty() {
        return text.into();
    }
    let (mut kept, mut copied) = (Vec::with_capacity(text.len()), 0);
    for member in markers.iter().filter_map(|it| member_span(value, it)) {
        kept.extend_from_slice(text.get(copied..member.start).unwrap_or_default());
        copied = member.end;
    }
    kept.extend_from_slice(&text[copied..]);
    kept.into()
}

/// Where a marker's member stands in `value`, with the comma that parts it from its neighbour.
fn member_span(value: &Json, marker: &Json) -> Option<Range<usize>> {
    let (text, own) = (value.bytes(), value.span_of(marker)?);
    let start = memchr::memmem::rfind(&text[..own.start], QUOTED_KEY.needle())?;
    if let Some(before) = text[..start].trim_ascii_end().strip_suffix(b",") {
        return Some(before.len()..own.end);
    }
    let after = text[own.end..].trim_ascii_start();
    let after = after.strip_prefix(b",").unwrap_or(after);
    Some(start..text.len() - after.trim_ascii_start().len())
}

impl History {
    /// The texts of the `system` or `instructions` member, each with its identity.
    pub fn system_blocks(&self) -> impl Iterator<Item = (Json, Identity)> {
        let whole = self.system.iter().filter(|it| !it.is_array()).cloned();
        let blocks = self.system.iter().flat_map(Json::items).chain(whole);
        blocks.filter_map(|block| {
            let text = block.get("text").unwrap_or_else(|| block.clone());
            let identity = Identity::new(text.bytes(), 0, &markers_in(&block));
            (!is_billing_line(&text)).then_some((text, identity))
        })
    }
}

/// Claude Code's first system block changes with each request, and is no part of the prompt.
pub(crate) fn is_billing_line(text: &Json) -> bool {
    text.bytes().starts_with(b"\"x-anthropic-billing-header")
}
