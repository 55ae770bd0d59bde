//! Estimates the tokens of a block from a sample of its text, once: a history comes again with
//! every request, so sizes are remembered by hash.

use std::sync::{
    LazyLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use toolgate_compress::compact;
use toolgate_tokens::count_tokens;
use toolgate_wire::Json;

/// A text is sampled in windows of this many bytes, which together are a sixteenth of it.
const WINDOW: usize = 128;
const SAMPLED_PART: usize = 16;
const WINDOWS: std::ops::RangeInclusive<usize> = 2..=64;

/// Past this much sampling in one request, a text's tokens are taken from its length.
const MAX_SAMPLED_BYTES: usize = 32 << 10;
const BYTES_TO_A_TOKEN: usize = 4;

/// Tools are what a saving is made of, so up to this much of them is counted exactly.
const MAX_EXACT_TOOL_BYTES: usize = 512 << 10;

/// What a chat template adds to a message, and the allowance for an image or a file.
const ENTRY_TOKENS: usize = 3;
const MEDIA_TOKENS: usize = 1000;
const MAX_DEPTH: usize = 6;

/// Each slot has the top of a hash, then a bit for `is_opaque`, then the tokens.
static KNOWN: LazyLock<Box<[AtomicU64]>> =
    LazyLock::new(|| (0..1 << 18).map(|_| AtomicU64::new(0)).collect());
const OPAQUE: u64 = 1 << 24;
const TOKENS: u64 = OPAQUE - 1;

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub tokens: u32,
    pub is_opaque: bool,
}

/// Sizes the blocks of one request.
#[derive(Default)]
pub(super) struct Sizer {
    sampled_bytes: usize,
    tool_bytes: usize,
    met_opaque: bool,
}

impl Sizer {
    pub fn of_entry(&mut self, hash: u64, entry: &Json) -> Size {
        self.remembered(hash, |sizer| ENTRY_TOKENS + sizer.value(entry, 0))
    }

    pub fn of_tools(&mut self, hash: u64, tools: &Json) -> Size {
        self.remembered(hash, |sizer| sizer.tools(tools))
    }

    fn remembered(&mut self, hash: u64, count: impl FnOnce(&mut Sizer) -> usize) -> Size {
        let (slot, tag) = (
            &KNOWN[hash as usize % KNOWN.len()],
            hash & !(OPAQUE | TOKENS),
        );
        let mut known = slot.load(Relaxed);
        if known & !(OPAQUE | TOKENS) != tag {
            self.met_opaque = false;
            let tokens = (count(self) as u64).min(TOKENS);
            known = tag | if self.met_opaque { OPAQUE } else { 0 } | tokens;
            slot.store(known, Relaxed);
        }
        Size {
            tokens: (known & TOKENS) as u32,
            is_opaque: known & OPAQUE != 0,
        }
    }

    /// The tokens of what a model reads in a value: its texts, without the JSON around them.
    fn value(&mut self, json: &Json, depth: usize) -> usize {
        if let Some(text) = json.as_str() {
            return self.text(&text);
        }
        if depth > MAX_DEPTH || self.sampled_bytes > MAX_SAMPLED_BYTES && json.bytes().len() < 4096
        {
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
                    self.met_opaque = true;
                    MEDIA_TOKENS
                }
                "signature" | "encrypted_content" | "data" => {
                    self.met_opaque = true;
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
        let written = tools.text();
        let text = compact(&written);
        self.tool_bytes += text.len();
        let tokens = if self.tool_bytes <= MAX_EXACT_TOOL_BYTES {
            count_tokens(&text)
        } else {
            self.text(&text)
        };
        (tokens as f64 * share_not_deferred(tools)) as usize
    }

    fn text(&mut self, text: &str) -> usize {
        if self.sampled_bytes > MAX_SAMPLED_BYTES {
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
