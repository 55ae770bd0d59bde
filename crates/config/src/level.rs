//! The five levels of compression, and their names.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problems::not_one_of;

/// How much is done to a request's tools. Each level adds to the one before it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    /// No compression.
    Off,
    /// Minify and dedupe.
    Low,
    /// Adds truncate and cache-order. No tool is hidden.
    #[default]
    Medium,
    /// Adds retrieve, prune, group and progressive disclosure.
    High,
    /// Adds the canonical rewrite for allowed models, and truncates harder.
    Max,
}

impl Level {
    /// Every level, lowest first.
    pub const ALL: [Self; 5] = [Self::Off, Self::Low, Self::Medium, Self::High, Self::Max];

    /// The name used in configs and headers.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let found = Self::ALL
            .into_iter()
            .find(|level| level.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| not_one_of(text, &Self::ALL.map(Self::as_str)))
    }
}
