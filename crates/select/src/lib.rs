//! Ranks a catalogue's tools for a request, and writes the directory that tells the model about the
//! rest.
//!
//! Each tool's text becomes [`Terms`]; a catalogue's terms and [`Namespaces`] become an [`Index`];
//! a conversation's user turns become a [`Query`]. [`Index::select`] then picks the tools for a
//! turn. Everything is synchronous and free of I/O: embeddings, where there are any, come from the
//! caller as [`Vectors`].
//!
//! A tool is its position in the catalogue. No result depends on the order of the catalogue: ties
//! go by name.
//!
//! ```
//! use std::sync::Arc;
//! use toolgate_select::{Index, Namespaces, Terms};
//!
//! let tools = [("send_email", "Sends a message."), ("get_weather", "The forecast for a city.")];
//! let terms = tools.map(|(name, description)| Arc::new(Terms::of(name, description, "")));
//! let index = Index::new(&terms, &Namespaces::find(&tools.map(|(name, _)| name), |_| None));
//! assert_eq!(index.search("forecasts for Oslo", None, 1)[0].tool, 1);
//! ```

mod bm25;
mod directory;
mod family;
mod glossary;
mod hints;
mod identifier;
mod index;
mod namespaces;
mod prerequisites;
mod query;
mod relevance;
mod selection;
mod terms;
mod words;

pub use directory::{Listed, default_directory_budget, directory};
pub use index::Index;
pub use namespaces::Namespaces;
pub use prerequisites::Habit;
pub use query::{Query, is_courtesy};
pub use relevance::Vectors;
pub use selection::{Limit, Pick, Scored, Selection, default_budget};
pub use terms::Terms;
