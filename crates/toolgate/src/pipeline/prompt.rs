//! A request as a provider's prompt cache sees it: a row of blocks, in the order tools, system
//! text, messages. Only hashes and sizes are kept, so a prompt holds no text.

mod identity;
mod planned;
mod sent;
mod size;

use toolgate_wire::{Api, Entry, History, Json, Request, Role};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use identity::{find_marker, identify, identify_entry, lifetime};
use size::Sizer;

/// Entries beyond this many are taken several to a block, which bounds a prompt's memory.
const MAX_SINGLE_ENTRIES: usize = 4096;
const ENTRIES_TO_A_BLOCK: usize = 256;

/// The part of a prompt that a block is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Tools,
    System,
    History,
}

impl Part {
    pub fn as_str(self) -> &'static str {
        match self {
            Part::Tools => "tools",
            Part::System => "system",
            Part::History => "history",
        }
    }
}

/// How long a `cache_control` marker asks for the prompt up to it to be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Usual,
    Hour,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    hash: u64,
    /// A hash of the prompt from its start to the end of this block, less its markers.
    pub prefix: u64,
    /// The estimated `o200k_base` tokens of the same.
    pub end: u32,
    pub part: Part,
    pub marker: Option<Lifetime>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub blocks: Vec<Block>,
    /// How many blocks come before the first message of the conversation.
    pub opening: usize,
    /// How many blocks come before the last reply: the previous request. 0 if there is no reply.
    pub earlier: usize,
    /// A hash of the last block of the previous request, and one of the last block of this one.
    pub previous_ending: u64,
    pub ending: u64,
    /// Whether the provider counts tokens that the text does not show: images, encrypted
    /// reasoning, or a history that it stores.
    pub is_opaque: bool,
    /// The block of the first entry of the history.
    first_entry: usize,
}

/// A `tools` array whose hash and tokens are known, so that it need not be read.
#[derive(Clone, Copy, Debug, PartialEq)]
struct KnownTools {
    hash: u64,
    tokens: u32,
    marker: Option<Lifetime>,
}

impl KnownTools {
    /// `tokens` is the exact count of the array. Tools that the provider loads only when they are
    /// searched for are taken off it.
    fn new(tools: &Json, tokens: u32) -> KnownTools {
        let (hash, marker) = identify(tools.bytes(), 0);
        let tokens = (f64::from(tokens) * size::share_not_deferred(tools)) as u32;
        KnownTools {
            hash,
            tokens,
            marker,
        }
    }
}

impl Prompt {
    /// `history` is that of `request`, and `known` stands for its `tools`.
    fn read(request: &Request, history: &History, known: Option<KnownTools>) -> Prompt {
        let mut reader = Reader::default();
        let tools = request.tools();
        let tools = tools.map(|tools| known.unwrap_or_else(|| reader.size_up(tools)));
        reader.open(tools, request.get(system_key(request.api())));
        for entry in history.entries() {
            let piece = reader.read_entry(entry);
            reader.add_entry(entry.role, piece);
        }
        reader.finish(request)
    }

    pub fn tokens(&self) -> u32 {
        self.tokens_of(self.blocks.len())
    }

    /// The tokens of the first `count` blocks.
    pub fn tokens_of(&self, count: usize) -> u32 {
        let last = count.checked_sub(1).and_then(|at| self.blocks.get(at));
        last.map_or(0, |block| block.end)
    }
}

/// A block before it has its place in a prompt.
#[derive(Clone, Copy)]
struct Piece {
    hash: u64,
    tokens: u32,
    marker: Option<Lifetime>,
    holds_tools: bool,
}

#[derive(Default)]
struct Reader {
    prompt: Prompt,
    sizer: Sizer,
    entries: usize,
    is_past_opening: bool,
    is_in_reply: bool,
}

fn system_key(api: Api) -> &'static str {
    match api {
        Api::Responses => "instructions",
        Api::Chat | Api::Messages => "system",
    }
}

impl Reader {
    fn size_up(&mut self, tools: &Json) -> KnownTools {
        let (hash, marker) = identify(tools.bytes(), 0);
        KnownTools {
            hash,
            tokens: self.sizer.of_tools(hash, tools).tokens,
            marker,
        }
    }

    /// Adds what comes before the history.
    fn open(&mut self, tools: Option<KnownTools>, system: Option<&Json>) {
        if let Some(KnownTools {
            hash,
            tokens,
            marker,
        }) = tools
        {
            self.push(Part::Tools, hash, tokens, marker);
        }
        let blocks = system
            .into_iter()
            .flat_map(Json::items)
            .take(MAX_SINGLE_ENTRIES);
        for block in blocks.chain(system.filter(|it| !it.is_array()).cloned()) {
            let text = block.get("text").unwrap_or_else(|| block.clone());
            // Claude Code's first block changes with each request, and is no part of the prompt.
            if !text.bytes().starts_with(b"\"x-anthropic-billing-header") {
                let hash = xxh3_64(text.bytes());
                let marker = find_marker(block.bytes()).map(|(_, marker)| marker);
                let size = self.sizer.of_entry(hash, &text);
                self.push(Part::System, hash, size.tokens, marker);
            }
        }
        self.prompt.opening = self.prompt.blocks.len();
        self.prompt.first_entry = self.prompt.blocks.len();
    }

    fn read_entry(&mut self, entry: &Entry) -> Piece {
        let (hash, marker) = identify_entry(entry);
        let size = self.sizer.of_entry(hash, entry.json());
        self.prompt.is_opaque |= size.is_opaque;
        Piece {
            hash,
            tokens: size.tokens,
            marker,
            // Of the entries that can open a history, only `additional_tools` has no content.
            holds_tools: entry.role == Role::System && entry.content().is_none(),
        }
    }

    fn add_entry(&mut self, role: Role, piece: Piece) {
        self.is_past_opening |= role != Role::System;
        let part = match piece.holds_tools {
            _ if self.is_past_opening => Part::History,
            true => Part::Tools,
            false => Part::System,
        };
        if role == Role::Assistant && !self.is_in_reply {
            self.prompt.earlier = self.prompt.blocks.len();
            self.prompt.previous_ending = self.prompt.ending;
        }
        self.is_in_reply = role == Role::Assistant;
        self.push(part, piece.hash, piece.tokens, piece.marker);
        let blocks = &mut self.prompt.blocks;
        if self.entries > MAX_SINGLE_ENTRIES && !self.entries.is_multiple_of(ENTRIES_TO_A_BLOCK) {
            blocks.swap_remove(blocks.len() - 2);
        }
        if !self.is_past_opening {
            self.prompt.opening = blocks.len();
        }
        self.entries += 1;
    }

    fn push(&mut self, part: Part, hash: u64, tokens: u32, marker: Option<Lifetime>) {
        let last = self.prompt.blocks.last();
        let (prefix, end) = last.map_or((0, 0), |last| (last.prefix, last.end));
        self.prompt.ending = hash;
        self.prompt.blocks.push(Block {
            hash,
            prefix: xxh3_64_with_seed(&hash.to_le_bytes(), prefix),
            end: end.saturating_add(tokens),
            part,
            marker,
        });
    }

    fn finish(self, request: &Request) -> Prompt {
        let mut prompt = self.prompt;
        prompt.is_opaque |= request.has_stored_history();
        // A marker on the request itself stands for one on its last block.
        if let Some((marker, last)) = request.get("cache_control").zip(prompt.blocks.last_mut()) {
            last.marker = Some(lifetime(marker.bytes()));
        }
        prompt
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(body: &Value) -> Prompt {
        let request = Request::parse(Api::Messages, body.to_string().into(), |_| None).unwrap();
        Prompt::read(&request, &request.history(), None)
    }

    #[test]
    fn moving_a_marker_changes_no_prefix() {
        let marker = json!({"type": "ephemeral", "ttl": "1h"});
        let marked = read(&json!({"messages": [
            {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": marker}]},
            {"role": "user", "content": [{"type": "tool_result", "cache_control": marker}]},
            {"role": "user", "content": [{"cache_control": marker, "type": "tool_result"}]},
        ]}));
        let plain = read(&json!({"messages": [
            {"role": "user", "content": "Hi"},
            {"role": "user", "content": [{"type": "tool_result"}]},
            {"role": "user", "content": [{"type": "tool_result"}]},
        ]}));
        for (marked, plain) in marked.blocks.iter().zip(&plain.blocks) {
            assert_eq!(marked.prefix, plain.prefix);
            assert_eq!((marked.marker, plain.marker), (Some(Lifetime::Hour), None));
        }
    }

    #[test]
    fn an_image_is_not_counted_by_its_bytes() {
        let image = json!({"type": "image", "source": {"data": "QUJD".repeat(100_000)}});
        let prompt = read(&json!({"messages": [{"role": "user", "content": [image]}]}));
        assert!(prompt.is_opaque && prompt.tokens() < 2000);
    }

    #[test]
    fn very_many_messages_take_few_blocks() {
        let messages = vec![json!({"role": "user", "content": "Hi"}); 20_000];
        let prompt = read(&json!({"messages": messages}));
        assert!(prompt.blocks.len() < 4200 && prompt.tokens() >= 20_000);
    }
}
