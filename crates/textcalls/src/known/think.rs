//! Reasoning between marks: `<think>…</think>` and its like.

use crate::{
    head::{Dialect, Head, Miss, require},
    opening::{Opening, Thought},
    syntax::THINK_CLOSE,
};

pub(super) static DIALECT: Dialect = Dialect {
    openers: &[],
    separators: &[],
    closers: &[],
    head,
};

/// Special tokens: most models', then those of Mistral, Gemma 4, Kimi, Seed, MiniMax, Command and
/// OpenThinker.
const TOKENS: [(&str, &str); 8] = [
    ("<think>", THINK_CLOSE),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
];

/// Plain words, which a prompt may also ask for as a part of the answer.
const TAGS: [(&str, &str); 4] = [
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<reason>", "</reason>"),
];

fn head(head: &mut Head) -> Result<Opening, Miss> {
    let is_set_apart = head.place.starts_answer && head.place.sets_reasoning_apart;
    let thought = |closer| {
        Ok(Opening::Thought(Thought {
            closer,
            stays_in_text: !is_set_apart,
        }))
    };
    for (opener, closer) in TOKENS {
        if head.skip(opener)? {
            return thought(closer);
        }
        if head.skip(closer)? {
            return Ok(Opening::EndOfThought);
        }
    }
    require(is_set_apart)?;
    for (opener, closer) in TAGS {
        if head.skip(opener)? {
            require(!head.is_asked_for(opener))?;
            return thought(closer);
        }
    }
    Err(Miss::NoCall)
}
