//! What is remembered of one conversation.
//!
//! Turns and exchanges are found by an anchor, a hash of the history up to their place. An edited or branched history
//! has other anchors from the edit on, so it finds what it shares with the original and nothing else.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use toolgate_config::Profile;
use toolgate_decide::Routing;
use toolgate_wire::Hidden;

use crate::catalog::Roster;

const MAX_TURNS: usize = 2048;
const MAX_RIVALS: usize = 4;
const MAX_EXCHANGE_BYTES: usize = 2 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    /// The settings that it began with.
    pub profile: Option<Arc<Profile>>,
    /// Whether a request's header chose them, in which case they last only while requests go on choosing them.
    pub is_level_requested: bool,
    /// The caller's usage when it began. Its own calls are left out, so that a restart does not change its ranking.
    pub usage: Arc<BTreeMap<String, u32>>,
    /// The catalogue of its last request.
    pub roster: Option<Arc<Roster>>,
    /// The tools that go last because they changed or joined, in that order.
    pub sent_last: Vec<String>,
    pub turns: Vec<Arc<Turn>>,
    pub exchanges: Vec<Arc<Exchange>>,
    pub pruning: Option<Arc<Pruning>>,
    /// What tells it from other conversations that opened with the same words, and so are filed with it.
    pub first_reply: Option<Mark>,
    /// The latest of those others, oldest first. They share its settings and its exchanges.
    pub rivals: Vec<Arc<Conversation>>,
    /// Set when the provider stores the history, and requests carry only what is new.
    pub past: Option<Arc<Past>>,
    /// The provider has history that we never saw, so no tool may be hidden.
    pub hides_nothing: bool,
    /// The provider refused its signed reasoning once, and would again.
    pub drops_reasoning: bool,
    /// Its last reply had a bad call.
    pub made_bad_call: bool,
    /// When its last request came, in milliseconds of Unix time.
    pub last_request: u64,
}

/// What was decided for one user turn.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub anchor: u64,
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

/// The hidden part of one reply.
#[derive(Serialize, Deserialize)]
pub struct Exchange {
    pub anchor: u64,
    #[serde(flatten)]
    pub mark: Mark,
    pub hidden: Hidden,
    /// The tools whose definitions it holds.
    pub found: Vec<String>,
}

/// What tells a reply from others to the same history.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    /// The id of its first call.
    pub first_call: Option<String>,
    pub last_words: String,
}

/// How well a reply in a client's history fits a [`Mark`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// Both have calls, and some clients give calls ids of their own.
    Possible,
    Certain,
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
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Past {
    /// Each turn's anchor, with the start of its query if it is among the latest.
    pub turns: Vec<(u64, String)>,
    /// Each tool that was called, with the first turn that called it.
    pub called: Vec<(usize, String)>,
    pub replies: usize,
    pub anchor: u64,
    /// The upstream's id of the last round, if the client knows the response by another.
    pub upstream_id: Option<String>,
    /// Our answers to calls that the last response still holds open.
    pub open_answers: Hidden,
}

impl Conversation {
    pub fn turn(&self, anchor: u64) -> Option<&Arc<Turn>> {
        self.turns.iter().rfind(|turn| turn.anchor == anchor)
    }

    pub fn set_turn(&mut self, turn: Arc<Turn>) {
        self.turns.retain(|known| known.anchor != turn.anchor);
        if self.turns.len() >= MAX_TURNS {
            // The first turn fixes `tools`, so it is the one to keep.
            self.turns.remove(1);
        }
        self.turns.push(turn);
    }

    /// The hidden part of the reply that follows `anchor`: the latest of those that fit it best.
    pub fn exchange(
        &self,
        anchor: u64,
        fit: impl Fn(&Mark) -> Option<Fit>,
    ) -> Option<&Arc<Exchange>> {
        let here = self
            .exchanges
            .iter()
            .filter(|exchange| exchange.anchor == anchor);
        here.filter_map(|exchange| Some((fit(&exchange.mark)?, exchange)))
            .max_by_key(|it| it.0)
            .map(|it| it.1)
    }

    /// A new conversation that opens as this one did. This one may be under way, so it is kept as a rival.
    pub fn succeeded(&self) -> Conversation {
        Conversation {
            exchanges: self.exchanges.clone(),
            rivals: self.rivals_with_self(None),
            ..Conversation::default()
        }
    }

    /// This conversation, or the rival that a first reply certainly belongs to.
    pub fn resumed(&self, fit: impl Fn(&Mark) -> Option<Fit>) -> Conversation {
        let fits = |it: &Conversation| it.first_reply.as_ref().and_then(&fit) == Some(Fit::Certain);
        match self
            .rivals
            .iter()
            .rposition(|rival| fits(rival))
            .filter(|_| !fits(self))
        {
            Some(position) => Conversation {
                profile: self.profile.clone(),
                exchanges: self.exchanges.clone(),
                rivals: self.rivals_with_self(Some(position)),
                ..self
                    .rivals
                    .get(position)
                    .map(|rival| Conversation::clone(rival))
                    .unwrap_or_default()
            },
            None => self.clone(),
        }
    }

    fn rivals_with_self(&self, except: Option<usize>) -> Vec<Arc<Conversation>> {
        let others = (0..)
            .zip(&self.rivals)
            .filter(|(position, _)| Some(*position) != except);
        let mut rivals: Vec<Arc<Conversation>> = others.map(|(_, rival)| rival.clone()).collect();
        if self.first_reply.is_some() {
            let own = Conversation {
                profile: None,
                exchanges: Vec::new(),
                rivals: Vec::new(),
                ..self.clone()
            };
            rivals.push(Arc::new(own));
        }
        rivals.split_off(rivals.len().saturating_sub(MAX_RIVALS))
    }

    /// Takes over the exchanges that another request of this conversation stored while this one was under way.
    pub(super) fn add_exchanges_of(&mut self, stored: &Conversation) {
        let fingerprint =
            |it: &Conversation| it.profile.as_ref().map(|profile| profile.fingerprint());
        if stored.exchanges.is_empty() || fingerprint(self) != fingerprint(stored) {
            return;
        }
        let identity = |it: &Arc<Exchange>| {
            (
                it.anchor,
                it.mark.first_call.clone(),
                it.mark.last_words.clone(),
            )
        };
        let known: HashSet<_> = self.exchanges.iter().map(identity).collect();
        self.exchanges.splice(
            ..0,
            stored
                .exchanges
                .iter()
                .filter(|it| !known.contains(&identity(it)))
                .cloned(),
        );
        self.trim_exchanges();
    }

    /// Records a reply. One with nothing hidden matters only if an earlier reply to the same history had something.
    pub fn add_exchange(&mut self, exchange: Exchange) -> bool {
        if exchange.hidden.is_empty()
            && self
                .exchanges
                .iter()
                .all(|known| known.anchor != exchange.anchor)
        {
            return false;
        }
        self.exchanges.push(Arc::new(exchange));
        self.trim_exchanges();
        true
    }

    fn trim_exchanges(&mut self) {
        let mut size: usize = self
            .exchanges
            .iter()
            .map(|exchange| exchange.weight())
            .sum();
        while size > MAX_EXCHANGE_BYTES {
            size -= self.exchanges.remove(0).weight();
        }
    }

    pub(super) fn weight(&self) -> usize {
        let names = |names: &[String]| names.iter().map(|name| name.len() + 32).sum::<usize>();
        let turns = self.turns.iter().map(|turn| {
            let groups = turn
                .routing
                .as_ref()
                .map_or(0, |routing| routing.verdicts().len());
            192 + 96 * (turn.picks.len() + turn.appended.len() + groups)
        });
        let past = self.past.as_ref().map_or(0, |past| {
            let turns = past
                .turns
                .iter()
                .map(|(_, query)| query.len() + 32)
                .sum::<usize>();
            turns + 96 * past.called.len() + past.open_answers.size()
        });
        let exchanges = self.exchanges.iter().map(|exchange| exchange.weight());
        let pruning = self
            .pruning
            .as_ref()
            .map_or(0, |pruning| names(&pruning.survivors));
        // A roster and usage counts are mostly shared with other conversations, but need not be.
        let shared =
            self.roster.as_ref().map_or(0, |roster| roster.weight()) + 64 * self.usage.len();
        768 + shared
            + names(&self.sent_last)
            + past
            + pruning
            + turns
                .chain(exchanges)
                .chain(self.rivals.iter().map(|rival| rival.weight()))
                .sum::<usize>()
    }
}

impl Exchange {
    fn weight(&self) -> usize {
        256 + self.hidden.size() + 64 * self.found.len()
    }
}
