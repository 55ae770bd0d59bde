//! Tool calls that a model writes as text, in the dialects of the open model families.
//!
//! [`CallParser`] reads one character at a time, so the way a reply is cut into chunks cannot
//! change the result, and its time is linear. It holds back up to 512 bytes that may start a block,
//! up to 1 KiB of white space that may turn out to surround one, and an open block of up to 4 MiB;
//! a longer block is released as text. After a call that may be an example, it holds back up to
//! 1 KiB of text, to see how the reply ends.

mod block;
mod head;
mod json_call;
mod known;
mod markdown;
mod nesting;
mod opening;
mod parser;
mod piece;
mod python;
mod reasoning;
mod scanner;
mod shown;
mod syntax;
mod tagged;
#[cfg(test)]
mod tests;
mod writing;

pub use parser::CallParser;
pub use piece::{Expected, Piece, Schemas, Settings};
pub use writing::{is_block, write_call};
