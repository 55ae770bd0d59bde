//! Ranks a catalogue's tools for a request, and writes the directory that tells the model about the
//! rest.
//!
//! Each tool's text becomes [`Terms`]; a catalogue's terms and [`Namespaces`] become an [`Index`];
//! a conversation's user turns become a [`Query`]. [`Index::select`] then picks the tools for a
//! turn: it judges whether the turn asks for anything, gives each tool a likelihood from its words,
//! its meaning and a prior, and spends a budget on the likeliest. Everything is synchronous and free
//! of I/O. Meaning comes from a built-in word table, and a model's embeddings, where there are any,
//! from the caller as [`Vectors`].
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

mod asking;
mod bm25;
mod budget;
mod directory;
mod effect;
mod family;
mod glossary;
mod hints;
mod identifier;
mod index;
mod lexicon;
mod likelihood;
mod namespaces;
mod naming;
mod prerequisites;
mod prior;
mod query;
mod relevance;
mod selection;
mod terms;
mod words;

pub use asking::is_courtesy;
pub use budget::{Detail, later_budget, short_budget, whole_budget};
pub use directory::{Listed, default_directory_budget, directory};
pub use effect::only_reads;
pub use index::Index;
pub use namespaces::Namespaces;
pub use prerequisites::Habit;
pub use query::Query;
pub use relevance::Vectors;
pub use selection::{Limit, Pick, Scored, Selection, Spending};
pub use terms::Terms;
