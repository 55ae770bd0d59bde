//! What is remembered of one conversation.
//!
//! Each fact is tied to the history that it followed. A turn is decided from the user's words and
//! the tools that were called, so its `turn_hash` is a running hash of those. Hidden rounds may quote
//! anything that the model read, so they also carry a running hash of the whole history.

mod census;
mod record;
mod reply_id;
mod served;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use toolgate_bill::{Pauses, trials::Start};
use toolgate_config::{Disclosure, Profile};
use toolgate_decide::Routing;
use toolgate_wire::{Hidden, Lifetime, Remedy};

use super::{
    caller::weight_of,
    digest::{Digest, digest},
    tool_hashes::ToolHashes,
};
pub use census::Census;
pub use record::{Bookmark, Record};
pub use reply_id::ReplyId;
pub use served::{DeliveredCall, Served};

const MAX_TURNS: usize = 2048;
const MAX_FOUND: usize = 48;
const MAX_HIDDEN_BYTES: usize = 2 << 20;

/// How exactly the time of its last request must outlast a crash, to tell whether a cache is cold.
const TIME_GRAIN_MS: u64 = 30_000;

/// The fields that serde skips are stored apart, where branches and records can share them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    /// A hash of how it opened.
    pub id: u64,
    pub position: Position,
    /// The settings that it began with.
    #[serde(skip)]
    pub profile: Option<Arc<Profile>>,
    /// Whether a request's header chose them. They then last only while requests go on doing so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_level_requested: bool,
    pub delivery: Option<Delivery>,
    pub opening: Opening,
    /// The caller's usage when it began. Its own calls would change its ranking after a restart.
    pub usage: Arc<BTreeMap<String, u32>>,
    /// The catalogue of its last request.
    #[serde(skip)]
    pub tools: Option<Arc<ToolHashes>>,
    /// The tools that go last because they changed or joined, in that order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sent_last: Vec<String>,
    #[serde(skip)]
    pub turns: Vec<Arc<Turn>>,
    #[serde(skip)]
    pub hidden: Vec<Arc<HiddenRounds>>,
    /// The tools that its searches found, the latest last. They outlast the turns that found them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub found: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pruning: Option<Arc<Pruning>>,
    /// The times at which old results were cleared, the latest last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub boundaries: Vec<Boundary>,
    /// The server's tokens for each one of ours, in its last request that showed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<f32>,
    /// Set where its cache markers are ours to choose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markers: Option<Markers>,
    /// What tells it from other conversations that are filed under the same opening.
    pub first_reply: Option<ReplyId>,
    /// Set when the provider stores the history, so that a request may carry only what is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_history: Option<Arc<StoredHistory>>,
    /// No tool may be hidden: the provider has history that we never saw, or refused our tools.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hides_nothing: bool,
    /// The model may have been shown our own tools under other settings than `profile`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub knows_own_tools: bool,
    /// The provider refused its signed reasoning once, and would again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drops_reasoning: bool,
    /// How our own tools are changed for its provider.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<Remedy>,
    /// Its last reply had a bad call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub made_bad_call: bool,
    /// When it joined a holdout, or shadow mode began to plan it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<Start>,
    /// When its last request came, in milliseconds of Unix time.
    pub last_request: u64,
}

/// How far a conversation had come at its last request.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// A running hash of the queries and replies, after each reply that the request held.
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

/// What was cleared from one request on.
#[derive(Clone, Copy, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct Boundary {
    /// How many replies that request held, and the hash after the last.
    pub replies: usize,
    pub reply_hash: u64,
    /// How many replies, from the first, lose their calls' results and long arguments.
    pub cleared: usize,
    /// How many lose their signed reasoning.
    pub unreasoned: usize,
    /// Whether the window was full. All that can go of the cleared replies then does.
    #[serde(default)]
    pub is_fit: bool,
    /// The most bytes that are shown of a result or an argument of that request's other replies.
    #[serde(default)]
    pub most_bytes: Option<usize>,
}

/// What decides a conversation's cache markers.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Markers {
    pub pauses: Pauses,
    /// What those of its last request asked for.
    pub lifetime: Option<Lifetime>,
    /// It began as another conversation had, so a third may.
    pub shares_opening: bool,
}

/// What a conversation's first request settled about the start of its prompt.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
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
    /// Whether the model's window was known.
    pub has_window: bool,
}

/// Where a conversation's picks stand.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// All before the user's text, so that `tools` is that of every other conversation.
    Shared,
    /// The first turn's in `tools`, and later ones before the user's text.
    #[default]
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
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub turn_hash: u64,
    pub routing: Option<Routing>,
    pub picks: Vec<Pick>,
    /// Tools added to the end of `tools` during the turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub appended: Vec<Appended>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub tool: String,
    /// Retrieval's score; none for a tool that is offered because it was called or has just joined.
    pub score: Option<f32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_short: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Appended {
    pub tool: String,
    /// Whether its calls were already being wrapped in the history, and so must stay wrapped.
    pub stays_wrapped: bool,
}

/// The part of one reply that the client did not see.
#[derive(Clone, Serialize, Deserialize)]
pub struct HiddenRounds {
    pub turn_hash: u64,
    /// A hash of the whole history before it. The first release stored none.
    #[serde(default)]
    pub history: Option<u64>,
    pub reply_id: ReplyId,
    pub hidden: Hidden,
    /// The tools whose definitions it holds.
    pub found: Vec<String>,
    /// The size of the parts in which results were read, if they had to be smaller than usual.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_bytes: Option<usize>,
    /// A hash of all this, once it has been needed.
    #[serde(skip)]
    pub digest: OnceLock<Digest>,
}

/// The latest removal of unused tools.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Pruning {
    /// The hash of the last turn whose tools it covered.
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
    /// Each turn's hash, with the start of its query if it is among the latest.
    pub turns: Vec<(u64, String)>,
    /// Each tool that was called, with the first turn that called it.
    pub called: Vec<(usize, String)>,
    pub replies: usize,
    pub turn_hash: u64,
    /// The upstream's id of the last round, if the client knows the response by another.
    pub upstream_id: Option<String>,
    /// Our answers to calls that the last response still holds open.
    pub open_answers: Hidden,
}

impl Position {
    /// The reply hashes, with that of the last request's reply if it is known.
    pub fn steps(&self) -> Vec<u64> {
        self.reply_hashes.iter().copied().chain(self.next).collect()
    }
}

impl Conversation {
    /// Whether a history that the provider stores may show the model our own tools.
    pub fn may_know_own_tools(&self) -> bool {
        let offers_them = |profile: &Profile| {
            profile.disclosure != Disclosure::Off
                || profile.rewrite
                || profile.clears_results
                || profile.fits
        };
        self.knows_own_tools || self.profile.as_deref().is_some_and(offers_them)
    }

    /// Adds to the tools that were found, and forgets the oldest past the limit.
    pub fn note_found<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            self.found.retain(|known| known != name);
            self.found.push(name.to_owned());
        }
        self.found
            .drain(..self.found.len().saturating_sub(MAX_FOUND));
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
    fn trim(&mut self) {
        if self.turns.len() > MAX_TURNS {
            // The first turn may fix `tools`, so it is the one to keep.
            self.turns.drain(1..=self.turns.len() - MAX_TURNS);
        }
        let mut size: usize = self.hidden.iter().map(|it| it.weight()).sum();
        while size > MAX_HIDDEN_BYTES {
            size -= self.hidden.remove(0).weight();
        }
    }

    /// Whether a later request would be planned the same from `earlier`. It can work out for itself
    /// how far the conversation has come.
    fn adds_nothing_to(&self, earlier: &Conversation) -> bool {
        // Each field is named, so that a new one cannot be overlooked.
        let Conversation {
            id,
            position: _,
            profile,
            is_level_requested,
            delivery,
            opening,
            usage,
            tools,
            sent_last,
            turns,
            hidden,
            found,
            pruning,
            boundaries,
            // It moves with each request, and the next reply shows it again.
            scale: _,
            markers,
            first_reply,
            stored_history,
            hides_nothing,
            knows_own_tools,
            drops_reasoning,
            remedies,
            made_bad_call,
            trial,
            last_request,
        } = self;
        let same_turn = |(a, b): (&Arc<Turn>, &Arc<Turn>)| Arc::ptr_eq(a, b) || a == b;
        let fingerprint = |it: &Option<Arc<Profile>>| it.as_ref().map(|it| it.fingerprint());
        let digests = |all: &[Arc<HiddenRounds>]| Vec::from_iter(all.iter().map(|it| it.digest()));
        // A short pause or two that a crash loses tip no choice.
        let choice = |it: &Markers| {
            (
                it.lifetime,
                it.shares_opening,
                it.pauses.medium,
                it.pauses.long,
            )
        };
        stored_history.is_none()
            && last_request / TIME_GRAIN_MS == earlier.last_request / TIME_GRAIN_MS
            && *id == earlier.id
            && fingerprint(profile) == fingerprint(&earlier.profile)
            && *is_level_requested == earlier.is_level_requested
            && *delivery == earlier.delivery
            && *opening == earlier.opening
            && *usage == earlier.usage
            && *tools == earlier.tools
            && *sent_last == earlier.sent_last
            && turns.len() == earlier.turns.len()
            && turns.iter().zip(&earlier.turns).all(same_turn)
            && digests(hidden) == digests(&earlier.hidden)
            && *found == earlier.found
            && *pruning == earlier.pruning
            && *boundaries == earlier.boundaries
            && markers.as_ref().map(choice) == earlier.markers.as_ref().map(choice)
            && *first_reply == earlier.first_reply
            && *hides_nothing == earlier.hides_nothing
            && *knows_own_tools == earlier.knows_own_tools
            && *drops_reasoning == earlier.drops_reasoning
            && *remedies == earlier.remedies
            && *made_bad_call == earlier.made_bad_call
            && *trial == earlier.trial
    }

    /// The weight of all but its tools, turns and hidden rounds, which forks share.
    fn own_weight(&self) -> usize {
        let shared = self.turns.len() + self.hidden.len();
        let mut weight = 768 + 24 * self.position.reply_hashes.len() + 8 * shared;
        weight += weight_of(&self.sent_last) + weight_of(&self.found) + 64 * self.usage.len();
        weight += size_of_val(&self.boundaries[..]);
        weight += self
            .stored_history
            .as_deref()
            .map_or(0, StoredHistory::weight);
        weight
            + self
                .pruning
                .as_ref()
                .map_or(0, |it| weight_of(&it.survivors))
    }
}

impl Turn {
    fn weight(&self) -> usize {
        let groups = self.routing.as_ref().map_or(0, |it| it.verdicts().len());
        192 + 96 * (self.picks.len() + self.appended.len() + groups)
    }
}

impl HiddenRounds {
    pub(super) fn digest(&self) -> Digest {
        let hash = || digest([&serde_json::to_vec(self).unwrap_or_default()[..]]);
        *self.digest.get_or_init(hash)
    }

    pub(super) fn weight(&self) -> usize {
        256 + self.hidden.size() + 64 * self.found.len()
    }
}

impl StoredHistory {
    pub(super) fn forget_queries(&mut self) {
        self.turns.iter_mut().for_each(|(_, query)| query.clear());
    }

    fn weight(&self) -> usize {
        let turns: usize = self.turns.iter().map(|(_, query)| query.len() + 32).sum();
        turns + 96 * self.called.len() + self.open_answers.size()
    }
}
