//! A client's request, read and ready to be planned.

use std::sync::Arc;

use toolgate_config::{Group, Level};
use toolgate_decide::Routing;
use toolgate_wire::{
    BadRequest, History, Request,
    translate::{Translation, Untranslatable},
};

use crate::pipeline::{
    catalogue::Source,
    conversation::{ConversationKey, Outline},
};
use crate::store::{Key, Lookup, digest};

/// Why a body cannot be planned.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    BadJson(#[from] BadRequest),
    #[error(transparent)]
    Untranslatable(#[from] Untranslatable),
    #[error("the request has more than {limit} {what}, which is the most that the gateway reads")]
    TooMany { what: &'static str, limit: usize },
}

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
    pub history: History,
    pub outline: Outline,
    pub key: ConversationKey,
    pub catalogue: Option<Source>,
    /// The other lists of tools that are to be compiled, each with its entry of the history.
    pub tool_lists: Vec<(usize, Source)>,
}

impl ClientRequest {
    /// Signed reasoning must meet the same prompt after a restart, so what was learnt from other
    /// requests goes unused.
    pub fn is_signed(&self) -> bool {
        self.request.asks_for_signed_reasoning() || self.history.has_signed_reasoning()
    }

    /// Where the store is to look for its conversation.
    pub fn lookup(&self) -> Lookup {
        let model = self.model_key();
        self.key.lookup(&self.request, &self.outline, model)
    }

    /// Stands for its model at its provider.
    pub fn model_key(&self) -> Key {
        let model = self.request.model();
        Key(digest([self.group.name.as_bytes(), model.as_bytes()]))
    }
}
