//! A client's `tools`, read and compiled once, and shared by every request that sends the same bytes.
//!
//! A [`Source`] is read into a [`Catalogue`] of [`Tool`]s. [`Compiled`] is that catalogue under one
//! profile, after the stages that depend on nothing else: minify, truncate, dedupe and group.

mod cache;
mod compiled;
mod count;
mod descriptions;
mod in_use;
mod index;
mod list;
mod listings;
mod notes;
mod shrunk;
mod source;
mod tool;
mod toolboxes;
mod way_out;

pub use cache::Catalogues;
pub use compiled::Compiled;
pub use count::{tokens, tokens_in_list};
pub use descriptions::{Descriptions, Unwritten};
pub use index::Finder;
pub use list::Catalogue;
pub use listings::{AddedTool, Contents, Form, Listing, Notation};
pub use notes::Notes;
pub use shrunk::Shrunk;
pub use source::Source;
pub use tool::Tool;
pub use toolboxes::Toolboxes;
