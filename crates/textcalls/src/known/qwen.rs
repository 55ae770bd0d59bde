//! Qwen3-Coder and Qwen 3.5: `<tool_call><function=ls><parameter=dir>a</parameter></function>`.
//! Seed-OSS has its own outer tag, and Llama 3.1 has the inner one around JSON:
//! `<function=ls>{"dir": "a"}</function>`.

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::JsonArguments,
    opening::Opening,
    syntax::{CLOSE, OPEN},
    tagged::{Syntax, Tagged},
};

const END: &str = "</function>";

pub(super) static DIALECT: Dialect = Dialect {
    openers: &[OPEN, "<seed:tool_call>"],
    separators: &[END],
    closers: &[CLOSE, "</seed:tool_call>"],
    head,
};

static SYNTAX: Syntax = Syntax {
    key: "<parameter=",
    key_end: ">",
    value: "<parameter=",
    value_end: "</parameter>",
    own_lines: true,
};

fn head(head: &mut Head) -> Result<Opening, Miss> {
    head.expect_mark("<function=")?;
    head.tool_name()?;
    head.skip(">")?;
    if head.sees(&["{"])? {
        return Ok(Opening::Call(Box::<JsonArguments>::default()));
    }
    require(head.is_in_block() || head.sees(&[SYNTAX.key, END, CLOSE])?)?;
    Ok(Opening::Call(Tagged::body(&SYNTAX)))
}
