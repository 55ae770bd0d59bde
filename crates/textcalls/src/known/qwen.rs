//! Qwen3-Coder and Qwen 3.5: `<tool_call><function=ls><parameter=dir>a</parameter></function>`.
//! Llama 3.1 has the same tag around JSON: `<function=ls>{"dir": "a"}</function>`.

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::JsonArguments,
    opening::Opening,
    syntax::{CLOSE, OPEN},
    tagged::{Syntax, Tagged},
};

const END: &str = "</function>";

pub(super) static DIALECT: Dialect = Dialect {
    openers: &[OPEN],
    separators: &[END],
    closers: &[CLOSE],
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
