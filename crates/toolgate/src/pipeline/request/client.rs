//! A client's request, read and ready to be planned.

use std::sync::Arc;

use lazy_regex::regex_is_match;
use toolgate_config::{Group, Level, ToolFormat};
use toolgate_decide::Routing;
use toolgate_wire::{
    BadRequest, History, Identity, Lifetime, Remedy, Request,
    translate::{Translation, Untranslatable},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::pipeline::{
    catalogue::Source,
    conversation::{ConversationKey, Outline},
};
use crate::store::{Key, KnownWindow, Lookup, digest, short_hash};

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
    /// What the last cache marker of a translated request asked for, where Chat can ask the same.
    pub translated_marker: Option<Lifetime>,
    pub group: Arc<Group>,
    /// The level that its header asks for.
    pub level: Option<Level>,
    /// The routing groups that its header picks.
    pub picked_groups: Option<Routing>,
    /// What its upstream is known to need.
    pub remedies: Vec<Remedy>,
    /// What its upstream has shown of the model's window.
    pub known_window: Option<KnownWindow>,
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

    /// Whether Claude is to answer it. An agent that is put on an open model still names Claude, so
    /// a translated request has to name it as a router does.
    pub fn may_be_for_claude(&self) -> bool {
        self.translation.is_none() || is_routed_to_claude(&self.request.model())
    }

    /// Whether markers of ours may go in it.
    pub fn can_take_markers(&self) -> bool {
        self.group.tool_format == ToolFormat::Native
            && !self.remedies.contains(&Remedy::OriginalMarkers)
            && !self.request.is_in_thread()
            && self.may_be_for_claude()
            && !self.has_global_marker()
    }

    /// Whether it marks its tools, and perhaps more, as a prefix that all accounts share.
    pub fn has_global_marker(&self) -> bool {
        let in_tools = match &self.catalogue {
            Some(Source::Known(catalogue)) => catalogue.block().is_global(),
            Some(Source::Unread { tools, .. }) => Identity::of(tools).is_global,
            None => false,
        };
        in_tools
            || self
                .history
                .system_blocks()
                .any(|(_, block)| block.is_global)
            || self.shared_entries() > 0
    }

    /// How many entries of its history are in such a prefix.
    pub fn shared_entries(&self) -> usize {
        let entries = self.history.entries();
        let last = entries.iter().rposition(|entry| entry.identity().is_global);
        last.map_or(0, |last| last + 1)
    }

    /// Where the store is to look for its conversation.
    pub fn lookup(&self) -> Lookup {
        self.key.lookup(
            &self.request,
            &self.history,
            &self.outline,
            self.upstream_key(),
        )
    }

    /// Stands for the provider and the key that pays, whose requests share a prompt cache.
    pub fn account(&self) -> u64 {
        let Some(provider) = &self.group.provider else {
            return 0;
        };
        let key = match provider.api_key {
            Some(_) => 0,
            None => short_hash(&self.key.identity.caller.0),
        };
        xxh3_64_with_seed(provider.name.as_bytes(), key)
    }

    /// Stands for its caller's use of its model at its provider.
    pub fn upstream_key(&self) -> Key {
        let provider = self.group.provider.as_ref();
        Key(digest([
            &self.key.identity.caller.0[..],
            provider.map_or("", |it| it.base_url()).as_bytes(),
            self.request.api().as_str().as_bytes(),
            self.request.model().as_bytes(),
        ]))
    }
}

pub(super) fn is_routed_to_claude(model: &str) -> bool {
    regex_is_match!(r"(?i)[/.]claude", model)
}
