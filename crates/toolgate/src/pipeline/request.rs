//! A client's request, read and ready to be planned.

use std::sync::Arc;

use toolgate_config::{Group, Level};
use toolgate_decide::Routing;
use toolgate_wire::{History, Request, translate::Translation};

use super::{Plan, catalogue::Source, filing::Filing, outline::Outline};

#[derive(Clone)]
pub struct ClientRequest {
    pub request: Request,
    /// Set if `request` is the Chat form of what the client sent.
    pub translation: Option<Arc<Translation>>,
    pub group: Arc<Group>,
    /// The level that its header asks for.
    pub level: Option<Level>,
    /// The routing groups that its header picks.
    pub picked_groups: Option<Routing>,
    pub(super) history: History,
    pub(super) outline: Outline,
    pub(super) filing: Filing,
    pub(super) catalogue: Option<Source>,
    /// The other lists of tools that are to be compiled, each with its entry of the history.
    pub(super) tool_lists: Vec<(usize, Source)>,
}

impl ClientRequest {
    /// Signed reasoning must meet the same prompt after a restart, so what was learnt from other
    /// requests goes unused.
    pub(super) fn is_signed(&self) -> bool {
        self.request.asks_for_signed_reasoning() || self.history.has_signed_reasoning()
    }
}

impl Plan {
    pub fn translation(&self) -> Option<&Arc<Translation>> {
        self.client.translation.as_ref()
    }
}
