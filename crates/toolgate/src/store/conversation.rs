//! What is remembered of one conversation.
//!
//! Each fact is tied to the history that it followed. A turn is decided from the user's words and
//! the tools that were called, so its `turn_hash` is a running hash of those. Hidden rounds may quote
//! anything that the model read, so they also carry a running hash of the whole history.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use toolgate_config::{Disclosure, Profile};
use toolgate_decide::Routing;
use toolgate_wire::{Hidden, Remedy};

use super::{ToolHashes, caller::weight_of};

const MAX_TURNS: usize = 2048;
const MAX_HIDDEN_BYTES: usize = 2 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    /// A hash of how it opened.
    pub id: u64,
    pub position: Position,
    /// The settings that it began with.
    pub profile: Option<Arc<Profile>>,
    /// Whether a request's header chose them. They then last only while requests go on doing so.
    pub is_level_requested: bool,
    pub delivery: Option<Delivery>,
    pub opening: Opening,
    /// The caller's usage when it began. Its own calls would change its ranking after a restart.
    pub usage: Arc<BTreeMap<String, u32>>,
    /// The catalogue of its last request.
    #[serde(rename = "roster")]
    pub tools: Option<Arc<ToolHashes>>,
    /// The tools that go last because they changed or joined, in that order.
    pub sent_last: Vec<String>,
    pub turns: Vec<Arc<Turn>>,
    #[serde(rename = "exchanges")]
    pub hidden: Vec<Arc<HiddenRounds>>,
    pub pruning: Option<Arc<Pruning>>,
    /// What tells it from other conversations that are filed under the same opening.
    pub first_reply: Option<ReplyId>,
    /// Set when the provider stores the history, so that a request may carry only what is new.
    #[serde(rename = "past")]
    pub stored_history: Option<Arc<StoredHistory>>,
    /// No tool may be hidden: the provider has history that we never saw, or refused our tools.
    pub hides_nothing: bool,
    /// The model may have been shown our own tools under other settings than `profile`.
    pub knows_own_tools: bool,
    /// The provider refused its signed reasoning once, and would again.
    pub drops_reasoning: bool,
    /// How our own tools are changed for its provider.
    #[serde(rename = "quirks", skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<Remedy>,
    /// Its last reply had a bad call.
    pub made_bad_call: bool,
    /// When its last request came, in milliseconds of Unix time.
    pub last_request: u64,
}

/// How far a conversation had come at its last request.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// A running hash of the queries and replies, after each reply that the request held.
    #[serde(rename = "trail")]
    pub reply_hashes: Vec<u64>,
    /// The same after the reply that it got, if that is known.
    pub next: Option<u64>,
    /// A hash of the request's whole history, if the reply could have hidden rounds.
    pub history: Option<u64>,
    /// A hash of the request's tools.
    pub catalogue: u64,
    /// What tells this state from every other, and the same of the one that it went on from.
    pub serial: u64,
    pub parent: Option<u64>,
}

/// What a conversation's first request settled about the start of its prompt.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Opening {
    pub layout: Layout,
    /// Roughly the size of its system text.
    pub system_tokens: u32,
    /// Whether the provider caches its prompt.
    pub is_cached: bool,
    /// What a token read from the cache, one written to it and one of output cost then. Whether
    /// tools are hidden must not change when the prices are edited.
    pub prices: Option<[f64; 3]>,
}

/// Where a conversation's picks stand.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// All before the user's text, so that `tools` is that of every other conversation.
    Shared,
    /// The first turn's in `tools`, and later ones before the user's text.
    #[default]
    #[serde(alias = "released")]
    Listed,
}

/// How a tool that is not in the opening list reaches the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// It joins the list when a turn needs it. The model cannot search.
    Listed,
    /// It joins the list when a turn needs it or the model finds it.
    Appended,
    /// It is described in the messages, and the list stays as it is.
    Described,
    /// It is defined in the messages by the provider's own mechanism, and the list stays as it is.
    Defined,
    /// It is left to the provider's own tool search.
    Deferred,
}

/// What was decided for one user turn.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    #[serde(rename = "anchor")]
    pub turn_hash: u64,
    pub routing: Option<Routing>,
    pub picks: Vec<Pick>,
    /// Tools added to the end of `tools` during the turn.
    pub appended: Vec<Appended>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pick {
    pub tool: String,
    /// Retrieval's score; none for a tool that is offered because it was called or has just joined.
    pub score: Option<f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Appended {
    pub tool: String,
    /// Whether its calls were already being wrapped in the history, and so must stay wrapped.
    pub stays_wrapped: bool,
}

/// The part of one reply that the client did not see.
#[derive(Serialize, Deserialize)]
pub struct HiddenRounds {
    #[serde(rename = "anchor")]
    pub turn_hash: u64,
    /// A hash of the whole history before it. The first release stored none.
    #[serde(default)]
    pub history: Option<u64>,
    #[serde(flatten)]
    pub reply_id: ReplyId,
    pub hidden: Hidden,
    /// The tools whose definitions it holds.
    pub found: Vec<String>,
}

/// What tells a reply from others to the same history.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplyId {
    /// The id of its first call.
    pub first_call: Option<String>,
    pub last_words: String,
}

/// The latest removal of unused tools.
#[derive(Serialize, Deserialize)]
pub struct Pruning {
    /// The anchor of the last turn whose tools it covered.
    pub turn: u64,
    /// How many replies the conversation had.
    pub replies: usize,
    /// The tools that had been called.
    pub survivors: Vec<String>,
}

/// An outline of the history that the provider stores.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredHistory {
    /// Each turn's anchor, with the start of its query if it is among the latest.
    pub turns: Vec<(u64, String)>,
    /// Each tool that was called, with the first turn that called it.
    pub called: Vec<(usize, String)>,
    pub replies: usize,
    #[serde(rename = "anchor")]
    pub turn_hash: u64,
    /// The upstream's id of the last round, if the client knows the response by another.
    pub upstream_id: Option<String>,
    /// Our answers to calls that the last response still holds open.
    pub open_answers: Hidden,
}

impl Position {
    /// The trail, to the end of the reply if that is known.
    pub fn steps(&self) -> Vec<u64> {
        self.reply_hashes.iter().copied().chain(self.next).collect()
    }
}

impl Conversation {
    /// Whether a history that the provider stores may show the model our own tools.
    pub fn may_know_own_tools(&self) -> bool {
        let offers_them =
            |profile: &Profile| profile.disclosure != Disclosure::Off || profile.rewrite;
        self.knows_own_tools || self.profile.as_deref().is_some_and(offers_them)
    }

    /// The record of the turn at `turn_hash`, to be changed.
    pub fn turn_mut(&mut self, turn_hash: u64) -> Option<&mut Turn> {
        if self
            .turns
            .last()
            .is_none_or(|last| last.turn_hash != turn_hash)
        {
            let new = Turn {
                turn_hash,
                ..Turn::default()
            };
            self.turns.push(Arc::new(new));
        }
        self.turns.last_mut().map(Arc::make_mut)
    }

    /// Forgets the oldest of what is past the limits.
    pub(super) fn trim(&mut self) {
        if self.turns.len() > MAX_TURNS {
            // The first turn may fix `tools`, so it is the one to keep.
            self.turns.drain(1..=self.turns.len() - MAX_TURNS);
        }
        let mut size: usize = self.hidden.iter().map(|it| it.weight()).sum();
        while size > MAX_HIDDEN_BYTES {
            size -= self.hidden.remove(0).weight();
        }
    }

    pub(super) fn weight(&self) -> usize {
        let mut weight = 768 + 24 * self.position.reply_hashes.len() + weight_of(&self.sent_last);
        // These two are mostly shared with other conversations, but need not be.
        weight += self.tools.as_deref().map_or(0, ToolHashes::weight) + 64 * self.usage.len();
        weight += self
            .stored_history
            .as_deref()
            .map_or(0, StoredHistory::weight);
        if let Some(pruning) = &self.pruning {
            weight += weight_of(&pruning.survivors);
        }
        for turn in &self.turns {
            let groups = turn.routing.as_ref().map_or(0, |it| it.verdicts().len());
            weight += 192 + 96 * (turn.picks.len() + turn.appended.len() + groups);
        }
        weight + self.hidden.iter().map(|it| it.weight()).sum::<usize>()
    }
}

impl HiddenRounds {
    fn weight(&self) -> usize {
        256 + self.hidden.size() + 64 * self.found.len()
    }
}

impl StoredHistory {
    pub(super) fn weight(&self) -> usize {
        let turns: usize = self.turns.iter().map(|(_, query)| query.len() + 32).sum();
        turns + 96 * self.called.len() + self.open_answers.size()
    }
}
