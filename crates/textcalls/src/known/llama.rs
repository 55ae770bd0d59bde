//! Llama 3: `<|python_tag|>{"name": "ls", "parameters": {…}}`, with `;` between calls.

use crate::{head::Dialect, known::hermes};

pub(super) static DIALECT: Dialect = Dialect {
    openers: &["<|python_tag|>"],
    separators: &[";"],
    closers: &["<|eom_id|>", "<|eot_id|>"],
    head: hermes::head,
};
