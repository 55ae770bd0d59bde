//! MiniMax M2: `<minimax:tool_call><invoke name="ls"><parameter name="dir">a</parameter></invoke>`.

use crate::{
    head::{Dialect, Head, Miss, require},
    opening::Opening,
    syntax::{CLOSE, OPEN},
    tagged::{Syntax, Tagged},
};

/// The model also takes up the tags that the prompt shows it.
pub(super) static DIALECT: Dialect = Dialect {
    openers: &["<minimax:tool_call>", "<function_calls>", OPEN],
    separators: &["</invoke>"],
    closers: &["</minimax:tool_call>", "</function_calls>", CLOSE],
    head: |head| invoke(head, "<invoke", &SYNTAX),
};

static SYNTAX: Syntax = Syntax {
    key: "<parameter name=",
    key_end: ">",
    value: "<parameter name=",
    value_end: "</parameter>",
    own_lines: false,
};

/// A tag that has the tool's name as an attribute.
pub(super) fn invoke(head: &mut Head, tag: &str, syntax: &'static Syntax) -> Result<Opening, Miss> {
    head.expect_mark(tag)?;
    head.expect_mark("name=")?;
    head.tool_name()?;
    head.expect_mark(">")?;
    require(head.is_in_block() || head.sees(&[syntax.key, "</"])?)?;
    Ok(Opening::Call(Tagged::body(syntax)))
}
