//! The `providers` and `model_groups` blocks.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::scalars::{read_duration, timeout_schema, write_duration};
use crate::globs::Globs;

/// An upstream server.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ProviderBlock {
    /// The server's URL, with or without `/v1`. Every provider needs one.
    #[schemars(extend("format" = "base-url"))]
    pub base_url: Option<String>,
    /// What the server speaks: `native` is each client's own API, `chat` has Messages and
    /// Responses translated to Chat Completions, and `flat` has Responses tools made plain
    /// functions.
    pub api: UpstreamApi,
    /// Whether its models are open ones, whose replies, histories and refusals are mended. Unset,
    /// they are with `api: chat` or a text format.
    pub mend: Option<bool>,
    /// Sends Anthropic's clients here in place of the first provider, and no others. A model group
    /// that names a provider keeps it.
    pub for_anthropic_clients: bool,
    /// An environment variable that holds the provider's key. With no key, the client's own is
    /// passed on.
    pub api_key_env: Option<String>,
    /// The key itself, where a variable will not do.
    pub api_key: Option<String>,
    /// How long a connection may take to open.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "timeout_schema")]
    pub connect_timeout: Duration,
    /// How long the first byte of a reply may take. A local model can need minutes.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "timeout_schema")]
    pub first_token_timeout: Duration,
    /// How long a reply may fall silent once it has begun.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "timeout_schema")]
    pub idle_timeout: Duration,
}

impl Default for ProviderBlock {
    fn default() -> Self {
        Self {
            base_url: None,
            api: UpstreamApi::Native,
            mend: None,
            for_anthropic_clients: false,
            api_key_env: None,
            api_key: None,
            connect_timeout: Duration::from_secs(10),
            first_token_timeout: Duration::from_secs(600),
            idle_timeout: Duration::from_secs(300),
        }
    }
}

/// What an upstream speaks.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum UpstreamApi {
    /// The API of each client.
    Native,
    /// Only Chat Completions.
    Chat,
    /// The API of each client, but Responses only with plain functions.
    Flat,
}

/// Models that are treated alike.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct GroupBlock {
    /// The names of the models in this group. One that starts with `!` leaves models out.
    pub models: Globs,
    /// The provider that serves them. Unset, the first.
    pub provider: Option<String>,
    /// The model's name at the provider, if not the client's. A group that sets nothing else is an
    /// alias: its requests get the settings of that model's own group.
    pub upstream_model: Option<String>,
    /// The tokens that a prompt and its reply must fit in. Unset, it is learnt from the server. On
    /// a hosted model it is a budget.
    #[schemars(range(min = 1024, max = 100_000_000))]
    pub context_window: Option<u32>,
    /// How tools are given to the model.
    pub tool_format: ToolFormat,
    /// Fields merged into every request. The client's own values win.
    pub sampling: Map<String, Value>,
    /// Wraps tool results in `<tool_response>` under a text format.
    pub wrap_tool_results: bool,
    /// Switches the mender on or off for these models. Unset, their provider's `mend` decides.
    pub mend: Option<bool>,
    /// How often in one reply the model is asked again, for a bad or missing call or an empty turn.
    #[schemars(range(max = 10))]
    pub broken_call_retries: u32,
    /// Recovers a call that appears only inside the model's reasoning.
    pub calls_in_reasoning: bool,
}

impl Default for GroupBlock {
    fn default() -> Self {
        Self {
            models: Globs::default(),
            provider: None,
            upstream_model: None,
            context_window: None,
            tool_format: ToolFormat::Native,
            sampling: Map::new(),
            wrap_tool_results: true,
            mend: None,
            broken_call_retries: 2,
            calls_in_reasoning: false,
        }
    }
}

/// How tools are given to a model.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ToolFormat {
    /// In the request's `tools` field.
    Native,
    /// In `chat_template_kwargs.xml_tools`, with calls read from the reply's text.
    XmlTools,
    /// In the system message, with calls read from the reply's text.
    Prompt,
}

impl ToolFormat {
    /// The name used in configs.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
