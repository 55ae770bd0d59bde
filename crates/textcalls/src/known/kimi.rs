//! Kimi K2: `<|tool_call_begin|>functions.ls:0<|tool_call_argument_begin|>{…}<|tool_call_end|>`.

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::JsonArguments,
    opening::Opening,
};

const END: &str = "<|tool_call_end|>";

/// The section's marks come in two spellings.
pub(super) static DIALECT: Dialect = Dialect {
    openers: &[
        "<|tool_calls_section_begin|>",
        "<|tool_call_section_begin|>",
        "<|tool_call_begin|>",
    ],
    separators: &[END],
    closers: &["<|tool_calls_section_end|>", "<|tool_call_section_end|>"],
    head,
};

fn head(head: &mut Head) -> Result<Opening, Miss> {
    require(head.is_announced)?;
    head.tool_name()?;
    require(head.skip("<|tool_call_argument_begin|>")? || head.sees(&["{", END])?)?;
    Ok(Opening::Call(Box::<JsonArguments>::default()))
}
