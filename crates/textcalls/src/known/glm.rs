//! GLM: `<tool_call>ls<arg_key>dir</arg_key><arg_value>a</arg_value></tool_call>`.

use crate::{
    head::{Dialect, Head, Miss, require},
    opening::Opening,
    syntax::{CLOSE, OPEN},
    tagged::{Syntax, Tagged},
};

pub(super) static DIALECT: Dialect = Dialect {
    openers: &[OPEN],
    separators: &[],
    closers: &[CLOSE],
    head,
};

static SYNTAX: Syntax = Syntax {
    key: "<arg_key>",
    key_end: "</arg_key>",
    value: "<arg_value>",
    value_end: "</arg_value>",
    own_lines: false,
};

fn head(head: &mut Head) -> Result<Opening, Miss> {
    head.leading_tool_name()?;
    // A tool with its arguments in some other form is a malformed call, and not a mention.
    let is_attempt = head.is_announced && head.name.is_some_and(|name| head.knows(name));
    require(head.sees(&[SYNTAX.key, CLOSE])? || (is_attempt && head.sees(&["{", "("])?))?;
    Ok(Opening::Call(Tagged::body(&SYNTAX)))
}
