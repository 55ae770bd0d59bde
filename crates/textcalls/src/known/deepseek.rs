//! DeepSeek. V3 and V3.1 write JSON arguments between special tokens; V3.2 and V4 write DSML tags.
//! The bars are U+FF5C.

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::JsonArguments,
    known::minimax,
    opening::Opening,
    tagged::Syntax,
};

pub(super) static JSON: Dialect = Dialect {
    openers: &["<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>"],
    separators: &["<｜tool▁call▁end｜>"],
    closers: &["<｜tool▁calls▁end｜>"],
    head,
};

pub(super) static DSML: Dialect = Dialect {
    openers: &["<｜DSML｜function_calls>", "<｜DSML｜tool_calls>"],
    separators: &["</｜DSML｜invoke>"],
    closers: &["</｜DSML｜function_calls>", "</｜DSML｜tool_calls>"],
    head: |head| minimax::invoke(head, "<｜DSML｜invoke", &SYNTAX),
};

static SYNTAX: Syntax = Syntax {
    key: "<｜DSML｜parameter name=",
    key_end: ">",
    value: "<｜DSML｜parameter name=",
    value_end: "</｜DSML｜parameter>",
    own_lines: false,
};

fn head(head: &mut Head) -> Result<Opening, Miss> {
    require(head.is_announced)?;
    // V3 has the tool's type where V3.1 has its name.
    let is_v3 = head.skip("function<｜tool▁sep｜>")?;
    head.tool_name()?;
    require(is_v3 || head.skip("<｜tool▁sep｜>")?)?;
    head.skip_fence()?;
    Ok(Opening::Call(Box::<JsonArguments>::default()))
}
