//! Reading descriptions, and finding what in them is redundant.
//!
//! A text is split into [`sentences`], which an [`outline`] arranges in sections and lists. A
//! [`reading`] marks each word with its cues from the [`lexicon`]. [`essential`] then judges each
//! sentence by its [`topics`] and by what is [`known`] without it, and [`clauses`] trims those that
//! stay.

pub mod arguments;
pub mod articles;
pub mod clauses;
pub mod essential;
pub mod examples;
mod joints;
pub mod known;
pub mod language;
pub mod layout;
pub mod lexicon;
pub mod markup;
mod openings;
pub mod outline;
pub mod padding;
pub mod reading;
pub mod samples;
pub mod sections;
pub mod sentences;
pub mod topics;
pub mod whitespace;
pub mod words;
