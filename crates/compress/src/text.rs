//! Reading descriptions, and taking from them.
//!
//! A description is split into [`sentences`], which an [`outline`] arranges in sections and lists.
//! Passes then cut sentences from a [`draft`], which [`layout`] joins again.
//!
//! | Pass | Cuts | Runs |
//! |---|---|---|
//! | [`arguments`] | A docstring's entries, which move to their parameters | by default |
//! | [`redundancy`] | What is [`known`] from names and the schema, or said by another sentence | by default |
//! | [`markup`] | Decoration | by default |
//! | [`examples`] | Examples | where a setting asks |
//! | [`cues`] | What has no sign of a fact | where a setting asks |
//!
//! The default passes have to prove their case, and never take a word from a sentence that stays.
//! A word that they do not know keeps its sentence, so they are safe in any language.

pub mod arguments;
pub mod cues;
pub mod draft;
pub mod examples;
pub mod known;
mod layout;
pub mod markup;
pub mod outline;
pub mod redundancy;
pub mod sentences;
pub mod whitespace;
pub mod words;
