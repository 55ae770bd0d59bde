//! Counts the tokens of a block, once: a history comes again with every request, so sizes are
//! remembered by hash.

use std::{num::NonZeroUsize, sync::LazyLock};

use lru::LruCache;
use parking_lot::Mutex;
use toolgate_compress::compact;
use toolgate_tokens::count_tokens;
use toolgate_wire::Json;

/// How much new text one prompt counts exactly, and how much more it reads as samples. Past that,
/// a text's tokens are taken from its length.
const EXACT_BYTES: usize = 256 << 10;
const SAMPLED_BYTES: usize = 32 << 10;
const BYTES_TO_A_TOKEN: usize = 4;

/// A text is sampled in windows of this many bytes, which together are a sixteenth of it.
const WINDOW: usize = 128;
const SAMPLED_PART: usize = 16;
const WINDOWS: std::ops::RangeInclusive<usize> = 2..=64;

/// What a chat template adds to a message.
const ENTRY_TOKENS: usize = 3;
/// An image or a file costs by its pixels or pages, not by its bytes. This is about a screenshot.
const MEDIA_TOKENS: usize = 1500;
const MAX_DEPTH: usize = 6;

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
static KNOWN: LazyLock<Mutex<LruCache<u64, Size>>> =
    LazyLock::new(|| Mutex::new(LruCache::sparse(REMEMBERED)));

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub tokens: u32,
    /// The bytes of its signatures and encrypted reasoning, which are not in `tokens`.
    pub sealed: u32,
    pub has_media: bool,
}

/// Sizes the blocks of one request.
pub(super) struct Sizer {
    exact_bytes_left: usize,
    sampled_bytes: usize,
    met_media: bool,
    met_sealed: usize,
}

impl Sizer {
    pub fn in_a_hurry() -> Sizer {
        Sizer {
            exact_bytes_left: EXACT_BYTES,
            ..Sizer::exact()
        }
    }

    pub fn exact() -> Sizer {
        Sizer {
            exact_bytes_left: usize::MAX,
            sampled_bytes: 0,
            met_media: false,
            met_sealed: 0,
        }
    }

    pub fn of_entry(&mut self, hash: u64, entry: &Json) -> Size {
        self.remembered(hash, |sizer| ENTRY_TOKENS + sizer.value(entry, 0))
    }

    pub fn of_tools(&mut self, hash: u64, tools: &Json) -> Size {
        self.remembered(hash, |sizer| sizer.tools(tools))
    }

    fn remembered(&mut self, hash: u64, count: impl FnOnce(&mut Sizer) -> usize) -> Size {
        if let Some(known) = KNOWN.lock().get(&hash) {
            return *known;
        }
        (self.met_media, self.met_sealed) = (false, 0);
        let size = Size {
            tokens: u32::try_from(count(self)).unwrap_or(u32::MAX),
            sealed: u32::try_from(self.met_sealed).unwrap_or(u32::MAX),
            has_media: self.met_media,
        };
        KNOWN.lock().put(hash, size);
        size
    }

    /// The tokens of what a model reads in a value: its texts, without the JSON around them.
    fn value(&mut self, json: &Json, depth: usize) -> usize {
        if let Some(text) = json.as_str() {
            return self.text(&text);
        }
        if depth > MAX_DEPTH || self.sampled_bytes > SAMPLED_BYTES && json.bytes().len() < 4096 {
            return json.bytes().len() / BYTES_TO_A_TOKEN;
        }
        let mut tokens = 0;
        for item in json.items() {
            tokens += self.value(&item, depth + 1);
        }
        for (key, member) in json.edit().members() {
            tokens += match key.as_str() {
                "type" | "role" | "status" | "cache_control" | "tool_use_id" | "tool_call_id" => 0,
                "source" | "image_url" | "input_audio" | "file" | "file_data" | "file_id" => {
                    self.met_media = true;
                    MEDIA_TOKENS
                }
                "signature" | "encrypted_content" | "data" => {
                    self.met_sealed += member.bytes().len();
                    0
                }
                "tools" => self.tools(member),
                "input" | "definition" => self.text(&compact(&member.text())),
                _ => self.value(member, depth + 1),
            };
        }
        tokens
    }

    fn tools(&mut self, tools: &Json) -> usize {
        let tokens = self.text(&compact(&tools.text()));
        (tokens as f64 * share_not_deferred(tools)) as usize
    }

    fn text(&mut self, text: &str) -> usize {
        if let Some(left) = self.exact_bytes_left.checked_sub(text.len()) {
            self.exact_bytes_left = left;
            return count_tokens(text);
        }
        if self.sampled_bytes > SAMPLED_BYTES {
            return text.len() / BYTES_TO_A_TOKEN;
        }
        let windows = (text.len() / SAMPLED_PART / WINDOW).clamp(*WINDOWS.start(), *WINDOWS.end());
        self.sampled_bytes += text.len().min(windows * WINDOW);
        if text.len() <= windows * WINDOW {
            return count_tokens(text);
        }
        let (stride, mut tokens, mut bytes) = (text.len() / windows, 0, 0);
        for window in 0..windows {
            let start = window * stride + (stride - WINDOW) / 2;
            let sample = &text[word_start(text, start)..word_start(text, start + WINDOW)];
            tokens += count_tokens(sample);
            bytes += sample.len();
        }
        text.len() * tokens / bytes.max(1)
    }
}

/// The nearest end of a word from `at` on, so that a sample does not cut a token in two.
fn word_start(text: &str, at: usize) -> usize {
    let ahead = text.as_bytes().get(at..).unwrap_or_default();
    let is_end = |pair: &[u8]| pair[0].is_ascii_alphabetic() && !pair[1].is_ascii_alphabetic();
    let offset = ahead.windows(2).take(24).position(is_end);
    text.floor_char_boundary(at + offset.map_or(0, |offset| offset + 1))
}

/// The share of a `tools` array that a provider puts in the prompt before any search.
pub(super) fn share_not_deferred(tools: &Json) -> f64 {
    if memchr::memmem::find(tools.bytes(), b"\"defer_loading\"").is_none() {
        return 1.0;
    }
    let is_deferred = |tool: &Json| tool.get("defer_loading").is_some_and(|it| it.is_true());
    let mut deferred = 0;
    for tool in tools.items() {
        if is_deferred(&tool) {
            deferred += tool.bytes().len();
        } else if let Some(members) = tool.get("tools") {
            for member in members.items().filter(is_deferred) {
                deferred += member.bytes().len();
            }
        }
    }
    1.0 - deferred as f64 / tools.bytes().len() as f64
}
