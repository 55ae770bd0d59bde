//! The settings of every stage for one request, with the level applied. This is what a conversation
//! pins.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_compress::Recipe;

use crate::file::scalars::{optional_duration, optional_wait_schema};
use crate::globs::Globs;
use crate::level::Level;
use crate::namespaces::NamespaceMappings;

/// How each stage runs. It holds no secret, so it may be stored. The default is level `off`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// The level that these settings belong to.
    pub level: Level,
    /// The stages that shrink each tool.
    pub recipe: Recipe,
    /// Tools whose text is not shortened.
    pub preserve: Globs,
    /// Whether core tools keep their native form, their fenced blocks and, under lossy settings,
    /// their whole text. False only for an explicit `preserve: []`.
    pub protects_core_tools: bool,
    /// Tools that are never hidden.
    pub core_tools: Globs,
    /// Whether `core_tools` is the built-in list.
    pub(crate) core_is_built_in: bool,
    /// Whether tools are put in a stable order.
    pub cache_order: bool,
    /// Whether a conversation keeps what it was offered. False only for an explicit
    /// `cache_placement: false`.
    pub sticky: bool,
    /// Retrieval, if it runs.
    pub retrieve: Option<Retrieve>,
    /// Pruning, if it runs.
    pub prune: Option<Prune>,
    /// Grouping, if it runs.
    pub grouping: Option<Grouping>,
    /// The namespaces that the user assigned.
    pub namespace_mappings: NamespaceMappings,
    /// Whether the model can find hidden tools.
    pub disclosure: Disclosure,
    /// How a tool joins a conversation that has begun.
    pub late_tools: LateTools,
    /// Where a conversation's first picks go.
    pub first_picks: FirstPicks,
    /// Whether tool results that are JSON lose their whitespace.
    pub minifies_results: bool,
    /// Whether results get shorter forms that lose nothing.
    pub encodes_results: bool,
    /// Whether line numbers are thinned, and old results cleared when the cache is cold.
    pub clears_results: bool,
    /// Whether a request that would not fit the model's window is cut.
    pub fits: bool,
    /// Whether these are an agent's settings for a small window.
    pub is_lean: bool,
    /// Whether cache markers are added and lengthened.
    pub places_markers: bool,
    /// Whether a reply's `usage` is the sum of its rounds.
    pub sums_usage: bool,
    /// Whether it leaves out what could be cleared to fit the window.
    pub shows_kept_usage: bool,
    /// Whether tools become typed signatures.
    pub rewrite: bool,
    /// Whether descriptions written by a model are used.
    pub written_descriptions: bool,
    /// What the provider supports.
    pub provider: Capabilities,
    #[serde(skip)]
    pub(crate) fingerprint: Memo,
}

impl Profile {
    /// A hash of the settings, computed on first use. To change a field after that, change it in a
    /// clone.
    pub fn fingerprint(&self) -> [u8; 32] {
        *self
            .fingerprint
            .0
            .get_or_init(|| blake3::hash(&serde_json::to_vec(self).unwrap_or_default()).into())
    }

    /// These settings with no stage on definitions.
    #[must_use]
    pub fn leaving_tools_alone(&self) -> Self {
        Self {
            level: self.level,
            core_tools: self.core_tools.clone(),
            core_is_built_in: self.core_is_built_in,
            minifies_results: self.minifies_results,
            encodes_results: self.encodes_results,
            sums_usage: self.sums_usage,
            provider: self.provider.clone(),
            ..Self::default()
        }
    }

    /// These settings with descriptions that a model wrote. Those given in the config win.
    #[must_use]
    pub fn with_descriptions(&self, mut written: BTreeMap<String, String>) -> Self {
        let mut profile = self.clone();
        written.append(&mut profile.recipe.descriptions);
        profile.recipe.descriptions = written;
        profile
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            level: Level::Off,
            recipe: Recipe::default(),
            preserve: Globs::default(),
            protects_core_tools: false,
            core_tools: Globs::default(),
            core_is_built_in: false,
            cache_order: false,
            sticky: true,
            retrieve: None,
            prune: None,
            grouping: None,
            namespace_mappings: NamespaceMappings::default(),
            disclosure: Disclosure::Off,
            late_tools: LateTools::Append,
            first_picks: FirstPicks::Auto,
            minifies_results: false,
            encodes_results: false,
            clears_results: false,
            fits: false,
            is_lean: false,
            places_markers: false,
            sums_usage: false,
            shows_kept_usage: false,
            rewrite: false,
            written_descriptions: false,
            provider: Capabilities::default(),
            fingerprint: Memo::default(),
        }
    }
}

/// A remembered hash. A clone starts without it, since a clone is made to be changed.
#[derive(Debug, Default)]
pub(crate) struct Memo(OnceLock<[u8; 32]>);

impl Clone for Memo {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Memo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The settings of retrieval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retrieve {
    /// Whether embeddings join the lexical ranking.
    pub semantic: bool,
    /// The most tools retrieved.
    pub top_k: Option<usize>,
    /// The tokens that retrieved tools may take, where the user set them.
    pub token_budget: Option<u32>,
    /// Whether picks may be short signatures.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub short_picks: bool,
    /// The lowest score of a retrieved tool, where the user set it.
    pub similarity_threshold: Option<f32>,
    /// The share of a score that comes from usage.
    pub frequency_weight: f32,
    /// Tools that are always offered.
    pub always_include: Globs,
    /// How long a request waits for a new catalogue's embeddings.
    pub embedding_wait: Duration,
}

impl Retrieve {
    /// Whether the user has limited the picks, and so may be short of context rather than of money.
    pub fn has_own_limit(&self) -> bool {
        self.top_k.is_some() || self.token_budget.is_some()
    }
}

/// The settings of pruning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prune {
    /// The requests in a conversation before any tool is pruned.
    pub min_requests: u32,
    /// Tools that are never pruned.
    pub always_include: Globs,
}

/// The settings of grouping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grouping {
    /// The number of tools above which they are grouped.
    pub min_tools: usize,
    /// The tokens that the index may take, where the user set them.
    pub index_token_budget: Option<usize>,
}

/// Whether the model can find hidden tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disclosure {
    /// A hidden tool is absent.
    Off,
    /// A hidden tool can be found and called.
    On,
    /// Every unprotected tool is hidden behind the index: disclosure was asked for, and retrieval
    /// does not run.
    IndexOnly,
}

/// How a tool joins a conversation that has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LateTools {
    /// It is described in the messages and called through `call_tool`, which keeps the prompt
    /// cache.
    Message,
    /// It is added to the end of `tools`.
    Append,
    /// It is defined in the messages by the provider's own mechanism. On Chat, as `message`.
    Native,
}

/// Where the tools that are picked for a conversation's first turn go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FirstPicks {
    /// Into `tools` if that loses no cached text, and otherwise into the message.
    #[default]
    Auto,
    /// Into `tools`, for a model that calls listed tools better.
    Tools,
    /// Into the user's message, so that `tools` is the same in every conversation.
    Message,
}

/// What a provider supports, and what its prompt cache costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Capabilities {
    /// Whether the provider caches prompt prefixes.
    pub supports_prompt_caching: bool,
    /// Whether tools are hidden through the provider's own `defer_loading` and tool search.
    pub supports_tool_search: bool,
    /// The most tools that the provider takes in a request.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_tools: Option<usize>,
    /// The price of a token read from the cache, where an uncached token costs 1, for a model that
    /// has no price.
    #[schemars(range(min = 0, max = 100))]
    pub cache_read_price: f64,
    /// The same of a token written to the cache.
    #[schemars(range(min = 0, max = 100))]
    pub cache_write_price: f64,
    /// How long the provider keeps an unused prefix, where a request does not say. Unset, 30 minutes
    /// for OpenAI's models, an hour for DeepSeek's and otherwise 5 minutes.
    #[serde(with = "optional_duration")]
    #[schemars(schema_with = "optional_wait_schema")]
    pub cache_ttl: Option<Duration>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            supports_prompt_caching: true,
            supports_tool_search: false,
            max_tools: None,
            cache_read_price: 0.1,
            cache_write_price: 1.25,
            cache_ttl: None,
        }
    }
}
