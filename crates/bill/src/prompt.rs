//! A request as a provider's prompt cache sees it: a row of blocks, in the order tools, system
//! text, messages. Only hashes, sizes and the names of called tools are kept.

mod contents;
mod size;

use std::sync::Arc;

use strum::IntoStaticStr;
use toolgate_wire::{Entry, History, Identity, Json, Lifetime, Request, Role, Spot, ToolChoice};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use contents::{Contents, Cut};
use size::Sizer;

/// Entries beyond this many are taken several to a block, which bounds a prompt's memory.
const MAX_SINGLE_ENTRIES: usize = 4096;
const ENTRIES_TO_A_BLOCK: usize = 256;

/// The part of a prompt that a block is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    /// The tools' definitions.
    Tools,
    /// The system text that the conversation opens with.
    System,
    /// All after that.
    History,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Block {
    /// A hash of the prompt from its start to the end of this block, less its markers.
    pub prefix: u64,
    /// The `o200k_base` tokens of the same.
    pub end: u32,
    /// The bytes of sealed reasoning in the same.
    pub sealed: u32,
    pub part: Part,
    pub marker: Option<Lifetime>,
}

/// The blocks of one request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub(crate) blocks: Vec<Block>,
    /// How many blocks come before the first message of the conversation.
    pub(crate) opening: usize,
    /// How many blocks come before the last reply: the previous request. 0 if there is no reply.
    pub(crate) earlier: usize,
    /// A hash of the last block of the previous request, and one of the last block of this one.
    pub(crate) previous_ending: u64,
    pub(crate) ending: u64,
    /// Whether the provider counts tokens that the text does not show: images, or a history that
    /// it stores.
    pub(crate) is_opaque: bool,
    /// A hash of its `tool_choice`, on which some caches depend.
    pub(crate) choice: u64,
    /// What the previous request's history holds, and what this one's does. `None` before a reply.
    contents: Option<[Arc<Contents>; 2]>,
    /// The first block of the system text, and that of the history's entries.
    first_system: usize,
    first_entry: usize,
}

/// What one stretch of a history holds, apart from messages.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stretch {
    pub results: f64,
    pub arguments: f64,
    pub reasoning: f64,
    /// In bytes, where the others are in `o200k_base` tokens.
    pub sealed: f64,
}

/// A list of tools whose hash and tokens are known, so that it need not be read again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ToolsBlock {
    identity: Identity,
    tokens: u32,
    bytes: usize,
}

impl ToolsBlock {
    /// `tokens` is the exact count of the array. Tools that the provider loads only when they are
    /// searched for are taken off it.
    pub fn new(tools: &Json, tokens: u32) -> ToolsBlock {
        ToolsBlock {
            identity: Identity::of(tools),
            tokens: (f64::from(tokens) * size::share_not_deferred(tools)) as u32,
            bytes: tools.bytes().len(),
        }
    }

    /// Whether it has a marker for a prefix that all accounts share.
    pub fn is_global(&self) -> bool {
        self.identity.is_global
    }
}

impl Prompt {
    /// `known` stands for the tools that `request` is expected to have. So as not to hold up a
    /// request, much text that is new at once is counted from samples.
    pub fn read(request: &Request, known: Option<ToolsBlock>) -> Prompt {
        Reader::new(Sizer::in_a_hurry()).read(request, known)
    }

    /// The same with all new text counted exactly, which takes a thread for a while.
    pub fn read_exactly(request: &Request) -> Prompt {
        Reader::new(Sizer::exact()).read(request, None)
    }

    /// Its `o200k_base` tokens, with an allowance for each message, image and file.
    pub fn tokens(&self) -> u32 {
        self.tokens_of(self.blocks.len())
    }

    /// The tokens of one part.
    pub fn tokens_in(&self, part: Part) -> u32 {
        let blocks = self.blocks.iter().enumerate();
        let of_part = blocks.filter(|(_, block)| block.part == part);
        of_part
            .map(|(at, block)| block.end - self.tokens_of(at))
            .sum()
    }

    /// The tokens of the last reply and of all after it.
    pub fn tokens_since_last_reply(&self) -> u32 {
        self.tokens() - self.tokens_of(self.earlier)
    }

    /// Whether the provider counts tokens that its text does not show.
    pub fn is_opaque(&self) -> bool {
        self.is_opaque || self.sealed_of(self.blocks.len()) > 0
    }

    /// The longest lifetime that any of its cache markers asks for.
    pub fn longest_marker(&self) -> Option<Lifetime> {
        self.blocks.iter().filter_map(|block| block.marker).max()
    }

    /// The lifetime that its last cache marker asks for.
    pub fn last_marker(&self) -> Option<Lifetime> {
        self.blocks.iter().rev().find_map(|block| block.marker)
    }

    /// Where its tools and system text end.
    pub fn end_of_opening(&self) -> Option<Spot> {
        self.spot_after(self.opening)
    }

    pub(crate) fn spot_after(&self, count: usize) -> Option<Spot> {
        let last = count.checked_sub(1)?;
        Some(if last < self.first_system {
            Spot::Tools
        } else if last < self.first_entry {
            Spot::System(last - self.first_system)
        } else {
            Spot::Entry(last - self.first_entry)
        })
    }

    /// The tokens of the first `count` blocks.
    pub(crate) fn tokens_of(&self, count: usize) -> u32 {
        let last = count.checked_sub(1).and_then(|at| self.blocks.get(at));
        last.map_or(0, |block| block.end)
    }

    /// The bytes of sealed reasoning in the first `count` blocks.
    pub(crate) fn sealed_of(&self, count: usize) -> u32 {
        let last = count.checked_sub(1).and_then(|at| self.blocks.get(at));
        last.map_or(0, |block| block.sealed)
    }

    /// The hash of the first `count` blocks.
    pub(crate) fn prefix_of(&self, count: usize) -> Option<u64> {
        Some(self.blocks.get(count.checked_sub(1)?)?.prefix)
    }

    /// The tokens of the tools in its opening.
    pub(crate) fn opening_tools(&self) -> u32 {
        let blocks = self.blocks.iter().take(self.opening).enumerate();
        let tools = blocks.filter(|(_, block)| block.part == Part::Tools);
        tools
            .map(|(at, block)| block.end - self.tokens_of(at))
            .sum()
    }

    /// The history that the previous request had, and what is new.
    pub(crate) fn stretches(&self) -> [Stretch; 2] {
        let Some([old, all]) = &self.contents else {
            return Default::default();
        };
        let [old_sealed, all_sealed] =
            [self.earlier, self.blocks.len()].map(|it| f64::from(self.sealed_of(it)));
        let between = |from: &Contents, to: &Contents, sealed| Stretch {
            results: to.results - from.results,
            arguments: to.arguments - from.arguments,
            reasoning: to.reasoning - from.reasoning,
            sealed,
        };
        [
            between(&Contents::default(), old, old_sealed),
            between(old, all, all_sealed - old_sealed),
        ]
    }

    /// Each tool's results in the two [`Prompt::stretches`].
    pub(crate) fn results_by_tool(&self) -> impl Iterator<Item = (&Arc<str>, [f64; 2])> {
        self.contents.iter().flat_map(|[old, all]| {
            all.by_tool.iter().enumerate().map(|(at, (tool, tokens))| {
                let before = old.by_tool.get(at).map_or(0.0, |it| it.1);
                (tool, [before, tokens - before])
            })
        })
    }
}

/// Counts single entries as a prompt does, and with the same limits on its work.
pub struct Counter(Sizer);

impl Default for Counter {
    fn default() -> Counter {
        Counter(Sizer::in_a_hurry())
    }
}

impl Counter {
    /// The tokens of `entry`.
    pub fn tokens(&mut self, entry: &Entry) -> u32 {
        self.0.of_entry(entry.identity().hash, entry.json()).tokens
    }
}

struct Reader {
    prompt: Prompt,
    sizer: Sizer,
    is_past_opening: bool,
    is_in_reply: bool,
    /// Where the last two replies start.
    replies: [Option<Cut>; 2],
}

impl Reader {
    fn new(sizer: Sizer) -> Reader {
        Reader {
            prompt: Prompt::default(),
            sizer,
            is_past_opening: false,
            is_in_reply: false,
            replies: [None; 2],
        }
    }

    fn read(mut self, request: &Request, known: Option<ToolsBlock>) -> Prompt {
        let in_template = || request.get("chat_template_kwargs")?.get("xml_tools");
        if let Some(tools) = request.tools().cloned().or_else(in_template) {
            self.add_tools(&tools, known);
        }
        self.prompt.first_system = self.prompt.blocks.len();
        let history = request.history();
        for (text, identity) in history.system_blocks().take(MAX_SINGLE_ENTRIES) {
            let size = self.sizer.of_entry(identity.hash, &text);
            self.push(Part::System, identity, size.tokens);
        }
        self.prompt.first_entry = self.prompt.blocks.len();
        self.prompt.opening = self.prompt.first_entry;
        for (index, entry) in history.entries().iter().enumerate() {
            self.add_entry(index, entry);
        }

        self.prompt.contents = self.contents(&history);
        let mut prompt = self.prompt;
        let choice = request
            .get("tool_choice")
            .filter(|_| request.tool_choice() != ToolChoice::Auto);
        prompt.choice = choice.map_or(0, |choice| xxh3_64_with_seed(choice.bytes(), 0));
        prompt.is_opaque |= request.has_stored_history();
        if let Some((marker, last)) = request.own_marker().zip(prompt.blocks.last_mut()) {
            last.marker = Some(marker);
        }
        prompt
    }

    fn contents(&mut self, history: &History) -> Option<[Arc<Contents>; 2]> {
        let [before_last, last] = self.replies;
        let (last, end) = (last?, self.cut(history.entries().len()));
        let mut tokens_of = |entry: &Entry| {
            self.sizer
                .of_entry(entry.identity().hash, entry.json())
                .tokens
        };
        let cuts = [[before_last.unwrap_or(last), last], [last, end]];
        Some(cuts.map(|cuts| Contents::before(&cuts, history, &mut tokens_of)))
    }

    fn cut(&self, entries: usize) -> Cut {
        let prefix = self.prompt.blocks.last().map_or(0, |last| last.prefix);
        Cut { entries, prefix }
    }

    fn add_tools(&mut self, tools: &Json, known: Option<ToolsBlock>) {
        if let Some(known) = known.filter(|known| known.bytes == tools.bytes().len()) {
            return self.push(Part::Tools, known.identity, known.tokens);
        }
        let identity = Identity::of(tools);
        let size = self.sizer.of_tools(identity.hash, tools);
        self.push(Part::Tools, identity, size.tokens);
    }

    fn add_entry(&mut self, index: usize, entry: &Entry) {
        self.is_past_opening |= entry.role != Role::System;
        // Of the entries that can open a history, only `additional_tools` has no content.
        let part = match entry.content() {
            _ if self.is_past_opening => Part::History,
            None => Part::Tools,
            Some(_) => Part::System,
        };
        if entry.role == Role::Assistant && !self.is_in_reply {
            self.prompt.earlier = self.prompt.blocks.len();
            self.prompt.previous_ending = self.prompt.ending;
            self.replies = [self.replies[1], Some(self.cut(index))];
        }
        self.is_in_reply = entry.role == Role::Assistant;
        let size = self.sizer.of_entry(entry.identity().hash, entry.json());
        self.prompt.is_opaque |= size.has_media;
        self.push(part, entry.identity(), size.tokens);
        let blocks = &mut self.prompt.blocks;
        if let Some(block) = blocks.last_mut() {
            block.sealed = block.sealed.saturating_add(size.sealed);
        }
        if index > MAX_SINGLE_ENTRIES && !index.is_multiple_of(ENTRIES_TO_A_BLOCK) {
            blocks.swap_remove(blocks.len() - 2);
        }
        if !self.is_past_opening {
            self.prompt.opening = blocks.len();
        }
    }

    fn push(&mut self, part: Part, identity: Identity, tokens: u32) {
        let last = self.prompt.blocks.last();
        let (prefix, end, sealed) = last.map_or((0, 0, 0), |it| (it.prefix, it.end, it.sealed));
        self.prompt.ending = identity.hash;
        self.prompt.blocks.push(Block {
            prefix: xxh3_64_with_seed(&identity.hash.to_le_bytes(), prefix),
            end: end.saturating_add(tokens),
            sealed,
            part,
            marker: identity.marker,
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use toolgate_wire::Api;

    use super::*;

    fn read(body: &Value) -> Prompt {
        let request = Request::parse(Api::Messages, body.to_string().into(), |_| None).unwrap();
        Prompt::read(&request, None)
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
    fn an_argument_named_like_a_marker_is_none() {
        let input = json!({"cache_control": {"type": "ephemeral"}});
        let call = json!({"type": "tool_use", "id": "a", "name": "set", "input": input});
        let prompt = read(&json!({"messages": [{"role": "assistant", "content": [call]}]}));
        assert_eq!(prompt.last_marker(), None);
    }

    #[test]
    fn an_image_is_not_counted_by_its_bytes() {
        let image = json!({"type": "image", "source": {"data": "QUJD".repeat(100_000)}});
        let prompt = read(&json!({"messages": [{"role": "user", "content": [image]}]}));
        assert!(prompt.is_opaque && (1000..2000).contains(&prompt.tokens()));
    }

    #[test]
    fn very_many_messages_take_few_blocks() {
        let messages = vec![json!({"role": "user", "content": "Hi"}); 20_000];
        let prompt = read(&json!({"messages": messages}));
        assert!(prompt.blocks.len() < 4200 && prompt.tokens() >= 20_000);
    }
}
