//! What a caller asks of compression: which stages run, and how hard.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The stages to run and their settings. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// Removes what tells a model nothing.
    pub minify: Option<Minify>,
    /// Shortens descriptions.
    pub truncate: Option<Truncate>,
    /// Descriptions by tool name. They win over every other setting, and over `Tool::preserve`.
    pub descriptions: BTreeMap<String, String>,
    /// Describes a tool by the sentences that best tell it from the others.
    pub tfidf: bool,
    /// States once what a tool's schema repeats.
    pub dedupe: bool,
    /// Whether the provider resolves `$ref`, so that repeats may move to `$defs`.
    pub supports_ref: bool,
    /// Whether the provider takes `"type": ["string", "null"]`.
    pub supports_nullable: bool,
    /// Compares each compressed schema with its original, and keeps the original when they disagree.
    pub debug_validation: bool,
}

impl Recipe {
    /// Whether it drops text for where that stands, whatever it says.
    pub fn is_lossy(&self) -> bool {
        let is_lossy = |it: &Truncate| {
            matches!(it.tool_level, ToolLevel::FirstSentence | ToolLevel::Remove)
                || it.parameter_level == ParameterLevel::Remove
        };
        self.tfidf || self.truncate.as_ref().is_some_and(is_lossy)
    }
}

/// The optional parts of the minify stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Minify {
    /// Removes `title` keywords, except one that is a parameter's only documentation.
    pub remove_titles: bool,
    /// Replaces an `anyOf`, `oneOf` or `allOf` of one schema by that schema.
    pub collapse_single_unions: bool,
    /// Removes `additionalProperties: false` where that only loosens the schema, and never from a strict tool.
    pub remove_additional_properties: bool,
    /// Removes blank descriptions from schemas.
    pub remove_empty_descriptions: bool,
}

/// The settings of the truncate stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Truncate {
    /// What stays of a tool's description.
    pub tool_level: ToolLevel,
    /// What stays of the descriptions in its schema.
    pub parameter_level: ParameterLevel,
    /// Removes `examples` keywords, and examples in text. Under `Essential` and `Explicit`, a sentence
    /// keeps those that may be keywords or show a format.
    pub remove_examples: bool,
    /// A text of at most this many characters is neither shortened nor removed.
    pub min_preserve_length: usize,
}

/// What stays of a tool's description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolLevel {
    /// All of it.
    None,
    /// Every sentence that is not said elsewhere.
    Essential,
    /// The first sentence.
    FirstSentence,
    /// Only the words of the tool's name, since some providers refuse an empty description.
    Remove,
}

/// What stays of a parameter's description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ParameterLevel {
    /// All of it.
    None,
    /// Every sentence that the name and the schema do not say.
    Essential,
    /// Only sentences with a sign of a format, a unit, a value, a default, a rule or an effect. This
    /// can lose a fact. An `essential` description is held to the same test.
    Explicit,
    /// Nothing.
    Remove,
}
