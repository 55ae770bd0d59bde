//! Reading descriptions: their whitespace, sentences and words, and which of those a caller needs.

pub mod clauses;
pub mod cues;
pub mod essential;
pub mod examples;
pub mod parameter;
pub mod sentences;
pub mod shapes;
pub mod whitespace;
pub mod words;
