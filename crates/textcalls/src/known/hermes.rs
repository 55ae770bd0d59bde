//! Hermes, Qwen 2.5 and 3, SmolLM3: `<tool_call>{"name": "ls", "arguments": {…}}</tool_call>`.
//! MiniMax M1 has the same between `<tool_calls>` tags.

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::JsonCalls,
    opening::Opening,
    syntax::{CLOSE, OPEN},
};

pub(super) static DIALECT: Dialect = Dialect {
    openers: &["<tool_calls>", OPEN],
    separators: &[],
    closers: &[CLOSE, "</tool_calls>"],
    head,
};

/// A call object, or a list of them.
pub(super) fn head(head: &mut Head) -> Result<Opening, Miss> {
    require(head.is_in_block())?;
    if head.is_announced {
        head.skip_fence()?;
    }
    require(starts_json_calls(head)?)?;
    Ok(Opening::Call(Box::<JsonCalls>::default()))
}

pub(super) fn starts_json_calls(head: &mut Head) -> Result<bool, Miss> {
    head.sees(&["["])?;
    let mut ahead = head.clone();
    ahead.skip("[")?;
    ahead.sees(&["{"])
}
