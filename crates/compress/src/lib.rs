//! Shrinks tool definitions without changing what they accept.

mod recipe;

pub use recipe::{Minify, ParameterLevel, Recipe, ToolLevel, Truncate};
