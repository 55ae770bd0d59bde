//! Reasoning between marks: `<think>…</think>` and its like.

use crate::{
    head::{Dialect, Head, Miss},
    opening::{Opening, Thought},
    syntax::THINK_CLOSE,
};

pub(super) static DIALECT: Dialect = Dialect {
    openers: &[],
    separators: &[],
    closers: &[],
    head,
};

/// Most models' marks, then Mistral's and Gemma 4's.
const MARKS: [(&str, &str); 3] = [
    ("<think>", THINK_CLOSE),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
];

fn head(head: &mut Head) -> Result<Opening, Miss> {
    for (opener, closer) in MARKS {
        if head.skip(opener)? {
            return Ok(Opening::Thought(Thought {
                closer,
                stays_in_text: true,
            }));
        }
        if head.skip(closer)? {
            return Ok(Opening::EndOfThought);
        }
    }
    Err(Miss::NoCall)
}
