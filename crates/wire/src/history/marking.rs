//! Adds `cache_control` markers to a request, and lengthens those that it has.

use super::{
    Entry, Lifetime, blocks_of,
    markers::{KEY, is_billing_line, markers_in},
};
use crate::{Api, Json, Request};

/// Where a marker can stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    /// After all the tools.
    Tools,
    /// After this one of the [`system_blocks`](super::History::system_blocks).
    System(usize),
    /// After this entry of the history.
    Entry(usize),
}

impl Request {
    /// A marker on the request itself, which stands for one on its last block.
    pub fn own_marker(&self) -> Option<Lifetime> {
        self.get(KEY).map(Lifetime::of)
    }

    /// Sets that, which only Messages has. The history keeps its bytes.
    pub fn mark_end(&mut self, lifetime: Lifetime) {
        self.set(KEY, marker_for(lifetime));
    }

    /// Puts a marker at each of `spots` that can take one.
    pub fn mark(&mut self, spots: &[Spot], lifetime: Lifetime) {
        let marker = marker_for(lifetime);
        for spot in spots {
            let (key, marked) = match *spot {
                Spot::Tools if self.api() == Api::Messages => ("tools", self.marked_tools(&marker)),
                Spot::System(place) => ("system", self.marked_system(place, &marker)),
                Spot::Tools | Spot::Entry(_) => continue,
            };
            if let Some(marked) = marked {
                self.set(key, marked);
            }
        }
        let mut history = self.history();
        for spot in spots {
            if let Spot::Entry(index) = *spot
                && let Some(marked) = history
                    .entries
                    .get(index)
                    .and_then(|it| marked_entry(it, &marker))
            {
                history.replace(index, marked);
            }
        }
        self.set_history(&history);
    }

    /// Makes every marker ask for an hour.
    pub fn lengthen_markers(&mut self) {
        if let Some(marker) = self.get(KEY).filter(|marker| marker.is_object()) {
            self.set(KEY, for_an_hour(marker));
        }
        for key in ["tools", "system"] {
            if let Some(longer) = self.get(key).and_then(lengthened) {
                self.set(key, longer);
            }
        }
        let mut history = self.history();
        for index in 0..history.entries.len() {
            let entry = &history.entries[index];
            let is_marked = entry.identity().marker == Some(Lifetime::Usual);
            if let Some(longer) = is_marked.then(|| lengthened(&entry.json)).flatten() {
                history.replace(index, longer);
            }
        }
        self.set_history(&history);
    }

    fn marked_tools(&self, marker: &Json) -> Option<Json> {
        let is_loaded = |tool: &Json| !tool.get("defer_loading").is_some_and(|it| it.is_true());
        with_last_marked(self.tools()?.items().collect(), marker, is_loaded)
    }

    fn marked_system(&self, place: usize, marker: &Json) -> Option<Json> {
        let mut blocks = blocks_of(self.get("system")?);
        let is_prompt =
            |block: &&mut Json| !block.get("text").is_some_and(|it| is_billing_line(&it));
        let block = blocks.iter_mut().filter(is_prompt).nth(place)?;
        *block = takes_marker(block).then(|| block.with(KEY, marker.clone()))?;
        Some(Json::array(&blocks))
    }
}

impl Entry {
    /// Whether any of its blocks can take a cache marker.
    pub fn takes_marker(&self) -> bool {
        self.parts()
            .iter()
            .any(|it| it.is_object() && takes_marker(it))
    }
}

fn marker_for(lifetime: Lifetime) -> Json {
    Json::literal(match lifetime {
        Lifetime::Usual => r#"{"type":"ephemeral"}"#,
        Lifetime::Hour => r#"{"type":"ephemeral","ttl":"1h"}"#,
    })
}

fn marked_entry(entry: &Entry, marker: &Json) -> Option<Json> {
    let marked = with_last_marked(entry.parts(), marker, takes_marker)?;
    Some(entry.json.with("content", marked))
}

fn with_last_marked(
    mut items: Vec<Json>,
    marker: &Json,
    can: impl Fn(&Json) -> bool,
) -> Option<Json> {
    let last = items
        .iter_mut()
        .rfind(|item| item.is_object() && can(item))?;
    *last = last.with(KEY, marker.clone());
    Some(Json::array(&items))
}

/// Providers refuse one on reasoning, and on an empty text.
fn takes_marker(block: &Json) -> bool {
    let [kind, text] = block.pick(["type", "text"]);
    let is_reasoning = kind.is_some_and(|it| it.is("thinking") || it.is("redacted_thinking"));
    !is_reasoning && text.is_none_or(|text| text.bytes() != "\"\"")
}

fn for_an_hour(marker: &Json) -> Json {
    marker.with("ttl", Json::literal(r#""1h""#))
}

/// `None` if it has no marker for less than an hour.
fn lengthened(value: &Json) -> Option<Json> {
    let mut markers = markers_in(value);
    markers.retain(|marker| Lifetime::of(marker) == Lifetime::Usual);
    let edits: Vec<(Json, Json)> = markers
        .iter()
        .map(|it| (it.clone(), for_an_hour(it)))
        .collect();
    (!edits.is_empty()).then(|| value.spliced(&edits))?
}
