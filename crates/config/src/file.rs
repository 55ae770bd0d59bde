//! The config as a user writes it. These types generate the JSON Schema, and their doc comments the
//! reference.

pub(crate) mod compression;
pub(crate) mod core_tools;
pub(crate) mod models;
pub(crate) mod named;
pub(crate) mod prices;
pub(crate) mod scalars;
pub(crate) mod service;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::decisions::{RoutingSettings, TriageSettings};
use compression::ToolCompression;
use models::{GroupBlock, ProviderBlock};
use named::Named;
use prices::Price;
use service::{Admin, Log, Metrics, Server, State, Trace};

/// Toolgate's configuration. Every key is optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "Toolgate configuration")]
pub(crate) struct File {
    /// The listener that clients use, and its limits.
    pub server: Server,
    /// The listener for metrics and the dashboard.
    pub admin: Admin,
    /// Upstream servers by name. The first is the default. With none, the gateway does a dry run.
    pub providers: Named<ProviderBlock>,
    /// Settings by model. The first group that matches wins; any other model is in the group
    /// `default`.
    pub model_groups: Named<GroupBlock>,
    /// What is done to tool definitions.
    pub tool_compression: ToolCompression,
    /// Which groups of tools a request is offered.
    pub tool_routing: RoutingSettings,
    /// How shell commands are judged.
    pub triage: TriageSettings,
    /// What models cost, by glob. The most specific glob wins, and any beats the built-in prices.
    pub prices: Named<Price>,
    /// Where conversations and counts are kept. A change needs a restart.
    pub state: State,
    /// The log, on standard error. A change needs a restart.
    pub log: Log,
    /// Files that record each exchange, for debugging.
    pub trace: Trace,
    /// Prometheus metrics.
    pub metrics: Metrics,
}
