//! What a history's tokens are: results by tool, calls' arguments, and reasoning.
//!
//! The sums are remembered by the hash of the prompt so far, so a next turn reads only what is new.

use std::{
    num::NonZeroUsize,
    sync::{Arc, LazyLock},
};

use lru::LruCache;
use parking_lot::Mutex;
use toolgate_wire::{Entry, History, Json, Role};

const MAX_TOOLS: usize = 32;
const MAX_NAME_BYTES: usize = 96;

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(8192).unwrap();
static KNOWN: LazyLock<Mutex<LruCache<u64, Arc<Contents>>>> =
    LazyLock::new(|| Mutex::new(LruCache::sparse(REMEMBERED)));

/// In `o200k_base` tokens. The rest of a history is messages.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Contents {
    pub results: f64,
    pub arguments: f64,
    pub reasoning: f64,
    /// Parts of `results`, in the order of each tool's first call.
    pub by_tool: Vec<(Arc<str>, f64)>,
}

/// A place between a history's entries.
#[derive(Clone, Copy, Default)]
pub(super) struct Cut {
    pub entries: usize,
    /// The hash of the prompt up to it.
    pub prefix: u64,
}

impl Contents {
    /// Those of the entries before the last of `cuts`. The others are where it may be known from.
    pub(super) fn before(
        cuts: &[Cut],
        history: &History,
        tokens_of: &mut impl FnMut(&Entry) -> u32,
    ) -> Arc<Contents> {
        let end = cuts.last().copied().unwrap_or_default();
        let remembered = |cut: &Cut| Some((cut.entries, KNOWN.lock().get(&cut.prefix)?.clone()));
        let (start, mut contents) = cuts.iter().rev().find_map(remembered).unwrap_or_default();
        if start < end.entries {
            let entries = history.entries().iter().enumerate();
            for (index, entry) in entries.take(end.entries).skip(start) {
                if entry.role == Role::Assistant {
                    Arc::make_mut(&mut contents).add_reply(entry, tokens_of(entry).into());
                } else if entry.may_hold_results() {
                    Arc::make_mut(&mut contents).add_results(
                        history,
                        index,
                        tokens_of(entry).into(),
                    );
                }
            }
            KNOWN.lock().put(end.prefix, contents.clone());
        }
        contents
    }

    /// An entry's tokens are known only as a whole, and are shared out by bytes.
    fn add_reply(&mut self, entry: &Entry, tokens: f64) {
        let json = entry.json();
        if json.has_type("reasoning") {
            self.reasoning += tokens;
            return;
        }
        let calls = entry.past_calls();
        let arguments = calls
            .iter()
            .map(|it| it.name.len() + it.arguments.bytes().len());
        let arguments = arguments.sum::<usize>() as f64;
        let beside = json.pick(["reasoning_content", "reasoning", "reasoning_details"]);
        let reasoning = bytes_of(beside.into_iter().flatten()) + bytes_under(entry, "thinking");
        let all = (arguments + reasoning + bytes_under(entry, "text")).max(1.0);
        self.arguments += tokens * arguments / all;
        self.reasoning += tokens * reasoning / all;
    }

    fn add_results(&mut self, history: &History, index: usize, tokens: f64) {
        let entry = &history.entries()[index];
        let results = entry.results();
        // A result with no text, such as an image, still has its share.
        let sizes = Vec::from_iter(results.iter().map(|it| bytes_of(it.texts()) + 1.0));
        let beside = match entry.role {
            Role::User => bytes_under(entry, "text"),
            _ => 0.0,
        };
        let all = beside + sizes.iter().sum::<f64>();
        for (result, size) in results.iter().zip(sizes) {
            self.results += tokens * size / all;
            if let Some(call) = history.call_before(index, &result.call_id) {
                self.add_to_tool(&call.name, tokens * size / all);
            }
        }
    }

    fn add_to_tool(&mut self, name: &str, tokens: f64) {
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        if let Some((_, sum)) = self.by_tool.iter_mut().find(|(known, _)| **known == *name) {
            *sum += tokens;
        } else if self.by_tool.len() < MAX_TOOLS {
            self.by_tool.push((name.into(), tokens));
        }
    }
}

fn bytes_of(values: impl IntoIterator<Item = Json>) -> f64 {
    values.into_iter().map(|it| it.bytes().len()).sum::<usize>() as f64
}

/// The bytes that the parts of an entry's content have under `key`.
fn bytes_under(entry: &Entry, key: &str) -> f64 {
    bytes_of(entry.parts().iter().filter_map(|part| part.get(key)))
}
