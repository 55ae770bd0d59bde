//! Mistral: `[TOOL_CALLS]ls[ARGS]{"dir": "a"}`, or before tokenizer 11 `[TOOL_CALLS]` and a list.

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::{JsonArguments, JsonCalls},
    known::hermes,
    opening::Opening,
};

pub(super) static DIALECT: Dialect = Dialect {
    openers: &["[TOOL_CALLS]"],
    separators: &[],
    closers: &["</s>"],
    head,
};

fn head(head: &mut Head) -> Result<Opening, Miss> {
    if head.is_announced && hermes::starts_json_calls(head)? {
        return Ok(Opening::Call(Box::<JsonCalls>::default()));
    }
    head.leading_tool_name()?;
    if head.skip("[CALL_ID]")? {
        head.word()?;
    }
    // Servers that skip special tokens keep only the first.
    require(head.skip("[ARGS]")? || (head.is_announced && head.sees(&["{"])?))?;
    Ok(Opening::Call(Box::<JsonArguments>::default()))
}
