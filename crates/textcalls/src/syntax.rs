//! The marks, names and limits that the dialects share.

pub(crate) const OPEN: &str = "<tool_call>";
pub(crate) const CLOSE: &str = "</tool_call>";
pub(crate) const THINK_CLOSE: &str = "</think>";
/// The most text held for one block, and the most kept of the calls seen in reasoning.
pub(crate) const MAX_BLOCK_BYTES: usize = 4 << 20;
/// The most that is read ahead to tell what starts a block, or what follows a complete call.
pub(crate) const MAX_LOOKAHEAD_BYTES: usize = 512;
pub(crate) const MAX_NAME_BYTES: usize = 128;
pub(crate) const CUT: &str = "the call was cut off before its end";
pub(crate) const REPEATED: &str = "an argument is given twice";

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ':' | '/')
}

pub(crate) fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.chars().all(is_name_char)
        && text.chars().any(char::is_alphanumeric)
}
