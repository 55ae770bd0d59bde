//! The `tool_compression` block. A key that follows the level is an `Option`; every other has its
//! default here.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_compress::{ParameterLevel, ToolLevel};

use super::core_tools::core_tools;
use super::named::Named;
use super::scalars::{read_duration, wait_schema, write_duration};
use crate::globs::Globs;
use crate::level::Level;
use crate::namespaces::Mapping;
use crate::profile::{Capabilities, FirstPicks, LateTools};

/// What is done to tool definitions.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ToolCompression {
    #[serde(flatten)]
    pub global: Compression,
    /// Changes for one model group: any of the keys above, merged into them block by block.
    #[schemars(with = "Named<Compression>")]
    pub model_group_overrides: Named<Value>,
}

/// The settings that a model group may override.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Compression {
    /// `false` stops compression. Tool formats, sampling and routing still apply.
    pub enabled: bool,
    /// The level, unless a request header, a group's override or a model's tier sets another.
    pub level: Level,
    /// Forwards every request untouched, and reports the bill that the level would have given.
    pub shadow: bool,
    /// The share of conversations that go uncompressed, as a control for the others.
    #[schemars(range(min = 0, max = 1))]
    pub holdout: f64,
    /// Lets the model find hidden tools. Unset, from `high`. `true` without retrieval shows tools
    /// by index only.
    pub progressive_disclosure: Option<bool>,
    /// How a tool joins a conversation that has begun. Unset, `message`; without disclosure, always
    /// `append`.
    pub late_tools: Option<LateTools>,
    /// Where the first turn's picks go. In `tools` they end the prefix that conversations share.
    pub first_picks: FirstPicks,
    /// The last stage that runs on tool results, at any level but `off`.
    pub tool_results: ToolResults,
    /// Whether cache markers are added and their lifetime chosen, from `medium`.
    pub prompt_cache: PromptCache,
    /// What a reply's standard `usage` holds.
    pub usage: Usage,
    /// Keeps tools and their order stable for prompt caches. Unset, from `medium`. `false` selects
    /// afresh each turn.
    pub cache_placement: Option<bool>,
    /// Drops duplicate tools and states repeated schemas once. Unset, from `low`.
    pub deduplication: Option<bool>,
    /// Tools that are never hidden. A list replaces the built-in one, which names the shell, read,
    /// edit, search, plan, ask and spawn tools of coding agents, and applies only to an agent's
    /// set.
    pub core_tools: Globs,
    /// Checks each compressed schema against its original, and sends the original on a mismatch.
    pub debug_validation: bool,
    /// Removes what tells a model nothing.
    pub minification: Minification,
    /// Shortens descriptions, from `medium`.
    pub description_truncation: Truncation,
    /// Replaces the descriptions of tools.
    pub precomputed_descriptions: Precomputed,
    /// Offers only the tools that suit the conversation.
    pub semantic_retrieval: Retrieval,
    /// Removes tools that a conversation does not call.
    pub pruning: Pruning,
    /// Lists hidden tools by namespace.
    pub namespace_grouping: NamespaceGrouping,
    /// Writes tools as typed signatures in place of JSON Schema.
    pub canonical_rewriting: Rewriting,
    /// Lowers a group's level while its models make bad calls.
    pub feedback_loop: FeedbackLoop,
    /// Sets the level by model.
    pub auto_tuning: AutoTuning,
    /// What each provider supports, and what its prompt cache costs.
    pub provider_overrides: Named<ProviderOverride>,
}

impl Default for Compression {
    fn default() -> Self {
        Self {
            enabled: true,
            level: Level::default(),
            shadow: false,
            holdout: 0.0,
            progressive_disclosure: None,
            late_tools: None,
            first_picks: FirstPicks::Auto,
            tool_results: ToolResults::Auto,
            prompt_cache: PromptCache::Auto,
            usage: Usage::Context,
            cache_placement: None,
            deduplication: None,
            core_tools: core_tools(),
            debug_validation: false,
            minification: Minification::default(),
            description_truncation: Truncation::default(),
            precomputed_descriptions: Precomputed::default(),
            semantic_retrieval: Retrieval::default(),
            pruning: Pruning::default(),
            namespace_grouping: NamespaceGrouping::default(),
            canonical_rewriting: Rewriting::default(),
            feedback_loop: FeedbackLoop::default(),
            auto_tuning: AutoTuning::default(),
            provider_overrides: Named::default(),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Minification {
    /// Removes `title` keywords.
    pub remove_titles: bool,
    /// Replaces a union of one schema by that schema.
    pub collapse_single_unions: bool,
    /// Removes `additionalProperties: false`, except from strict tools, so that a schema accepts
    /// more. Unset, only at `max`.
    pub remove_additional_properties: Option<bool>,
    /// Removes blank descriptions.
    pub remove_empty_descriptions: bool,
}

impl Default for Minification {
    fn default() -> Self {
        Self {
            remove_titles: true,
            collapse_single_unions: true,
            remove_additional_properties: None,
            remove_empty_descriptions: true,
        }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Truncation {
    /// What stays of a tool's description. Unset, `essential`.
    pub tool_level: Option<ToolLevel>,
    /// What stays of a parameter's description. Unset, `essential`, and `explicit` at `max`.
    pub parameter_level: Option<ParameterLevel>,
    /// Removes examples. Under `essential` and `explicit`, a sentence keeps those that may show a
    /// format or name keywords. Unset, only at `max`.
    pub remove_examples: Option<bool>,
    /// A text of at most this many characters is neither shortened nor removed, a parameter's too.
    pub min_preserve_length: usize,
    /// Tools whose text is never shortened. Core tools lose only what is redundant, unless this
    /// is `[]`, which treats them as any other tool.
    pub preserve: Option<Globs>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Precomputed {
    /// Runs from `medium` up.
    pub enabled: bool,
    /// Where a description comes from when `descriptions` has none.
    pub method: Method,
    /// Descriptions by tool name. They win under every method.
    pub descriptions: BTreeMap<String, String>,
    /// The model that writes descriptions. `method: model` needs it.
    pub model: Option<String>,
    /// The provider of that model. Unset, the group's own.
    pub provider: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Method {
    /// The sentences that best tell a tool from the others.
    #[default]
    Tfidf,
    /// Only the given descriptions.
    Manual,
    /// Written once by a model, in the background.
    Model,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Retrieval {
    /// Unset, from `high`. `true` runs it from `medium`.
    pub enabled: Option<bool>,
    /// `lexical` (also `tfidf` or `bm25`), `builtin-minilm`, or the name of a model on an
    /// embeddings endpoint.
    pub embedding_model: String,
    /// The most tools retrieved. Unset, a token budget is filled.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub top_k: Option<usize>,
    /// The tokens that retrieved tools may take. Unset, it grows with the catalogue.
    #[schemars(range(min = 1, max = 100_000_000))]
    pub token_budget: Option<u32>,
    /// Whether the less likely picks are given as short signatures, so that more fit the budget.
    pub short_picks: bool,
    /// The lowest score of a retrieved tool. Unset, a request fills its budget, and 0.3 holds beside
    /// an agent's core tools, with `top_k` and without disclosure.
    #[schemars(range(min = 0, max = 1))]
    pub similarity_threshold: Option<f64>,
    /// The share of a score that comes from how often the caller uses the tool.
    #[schemars(range(min = 0, max = 1))]
    pub frequency_weight: f64,
    /// Tools that retrieval always offers, besides the core tools.
    pub always_include: Globs,
    /// How long a new catalogue's first request waits for embeddings before it ranks lexically.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "wait_schema")]
    pub embedding_wait: Duration,
    /// A folder that holds MiniLM, so that nothing is downloaded.
    pub model_dir: Option<PathBuf>,
    /// The provider that serves embeddings. Unset, the first.
    pub embedding_provider: Option<String>,
    /// The base URL of an embeddings endpoint, in place of a provider. It gets no provider's key.
    #[schemars(extend("format" = "base-url"))]
    pub embedding_url: Option<String>,
    /// An environment variable that holds the key of the embeddings endpoint.
    pub embedding_api_key_env: Option<String>,
}

impl Retrieval {
    pub fn is_lexical(&self) -> bool {
        ["lexical", "tfidf", "bm25"]
            .iter()
            .any(|name| self.embedding_model.eq_ignore_ascii_case(name))
    }
}

impl Default for Retrieval {
    fn default() -> Self {
        Self {
            enabled: None,
            embedding_model: "lexical".to_owned(),
            top_k: None,
            token_budget: None,
            short_picks: true,
            similarity_threshold: None,
            frequency_weight: 0.3,
            always_include: Globs::default(),
            embedding_wait: Duration::from_secs(15),
            model_dir: None,
            embedding_provider: None,
            embedding_url: None,
            embedding_api_key_env: None,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Pruning {
    /// Unset, from `high`. `true` runs it from `medium`.
    pub enabled: Option<bool>,
    /// The requests in a conversation before any tool is pruned.
    #[schemars(range(max = 1_000_000))]
    pub min_requests: u32,
    /// Tools that are never pruned, besides the core tools.
    pub always_include: Globs,
}

impl Default for Pruning {
    fn default() -> Self {
        Self {
            enabled: None,
            min_requests: 5,
            always_include: Globs::default(),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct NamespaceGrouping {
    /// Unset, from `high`. `true` runs it from `medium`.
    pub enabled: Option<bool>,
    /// The number of tools above which they are grouped.
    pub min_tools_for_grouping: usize,
    /// The tokens that the index may take. Unset, it grows with the catalogue.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub index_token_budget: Option<usize>,
    /// Either `namespace: [globs]` or `prefix-or-glob: namespace`. The most specific pattern wins.
    pub namespace_mappings: Named<Mapping>,
}

impl Default for NamespaceGrouping {
    fn default() -> Self {
        Self {
            enabled: None,
            min_tools_for_grouping: 10,
            index_token_budget: None,
            namespace_mappings: Named::default(),
        }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Rewriting {
    /// Unset, at `max`. `true` runs it from `medium`.
    pub enabled: Option<bool>,
    /// The models that get signatures. An empty list means no model.
    pub allowed_models: Globs,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct FeedbackLoop {
    /// `false` keeps the level where it is configured.
    pub enabled: bool,
    /// The error rate above which the level drops by one.
    #[schemars(range(min = 0, max = 1))]
    pub error_threshold: f64,
    /// The low-error requests in a row after which the level rises by one.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub recovery_window: usize,
    /// The number of recent requests over which the error rate is taken.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub rolling_window: usize,
    /// The fewest samples on which the level is lowered. A value above `rolling_window` counts as
    /// that.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub min_samples: usize,
}

impl Default for FeedbackLoop {
    fn default() -> Self {
        Self {
            enabled: true,
            error_threshold: 0.1,
            recovery_window: 50,
            rolling_window: 100,
            min_samples: 10,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct AutoTuning {
    /// `false` ignores the tiers.
    pub enabled: bool,
    /// Tiers by model glob: 1 is `low`, 2 `medium` and 3 `max`. The most specific glob wins.
    pub model_tiers: Named<Tier>,
}

impl Default for AutoTuning {
    fn default() -> Self {
        Self {
            enabled: true,
            model_tiers: Named::default(),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tier(#[schemars(range(min = 1, max = 3))] u8);

impl Tier {
    pub fn level(&self) -> Level {
        match self.0 {
            1 => Level::Low,
            2 => Level::Medium,
            _ => Level::Max,
        }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ProviderOverride {
    /// Whether the provider resolves `$ref` within a tool.
    pub supports_ref: bool,
    /// Whether the provider takes a list of types that includes `null`.
    pub supports_nullable: bool,
    #[serde(flatten)]
    pub capabilities: Capabilities,
}

/// What is done to tool results.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToolResults {
    /// By the level: `encode` at `high`, `clear` at `max`, and otherwise `keep`.
    Auto,
    /// They are forwarded as they came.
    Keep,
    /// Those that are wholly JSON, and no file, lose their whitespace.
    Minify,
    /// Also, terminal codes go, searches are grouped by file, and repeats become references.
    Encode,
    /// Also, line numbers are thinned, and old results are cleared when the cache is cold.
    Clear,
}

/// What is done to `cache_control` markers.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PromptCache {
    /// They are added where there are none, and lengthened to an hour, where that pays.
    Auto,
    /// They are left as the client sent them.
    Keep,
}

/// What a reply's standard `usage` holds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Usage {
    /// The last round's input, which agents read as the size of the context, and all output.
    Context,
    /// The sum of all rounds, for a meter in front of the gateway.
    Billed,
    /// As `context`, less what could be cleared to fit the window. An agent then compacts only when
    /// the gateway has run out of room.
    Kept,
}
