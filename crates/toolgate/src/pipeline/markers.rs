//! Decides a request's cache markers: whether to add any, where, and for how long.
//!
//! A write costs more than an uncached token, so a prefix is marked only once there is reason to
//! think that it will be read: its conversation has gone on, or another request has just had it.

use std::time::Duration;

use toolgate_bill::{Cache, Estimator, Prompt, Rates, Rule};
use toolgate_config::Profile;
use toolgate_wire::{Lifetime, Spot};

use super::ClientRequest;
use crate::{
    clock::unix_time,
    store::{Caller, Conversation, Markers, Pace},
};

/// What is done to a request's markers.
#[derive(Clone, Copy, Default)]
pub struct Marking {
    /// What ours ask for, or the client's are lengthened to. `None` leaves the request as it is.
    pub lifetime: Option<Lifetime>,
    pub action: MarkerAction,
    /// What this request shows of its caller's conversations.
    pub pace: Option<Pace>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum MarkerAction {
    /// The client's own are lengthened.
    #[default]
    Lengthen,
    /// The prefix that another request had is marked.
    MarkShared(Spot),
    /// The request's end is marked, and so is that of the system text if others will read it.
    MarkTurn { opening: Option<Spot> },
}

impl Marking {
    pub const LABELS: &[&str] = &["added", "added_for_an_hour", "lengthened"];

    pub fn label(self) -> Option<&'static str> {
        Some(match (self.action, self.lifetime?) {
            (MarkerAction::Lengthen, _) => Self::LABELS[2],
            (_, Lifetime::Usual) => Self::LABELS[0],
            (_, Lifetime::Hour) => Self::LABELS[1],
        })
    }
}

/// What markers are decided from.
pub(super) struct Situation<'a> {
    pub client: &'a ClientRequest,
    pub prompt: &'a Prompt,
    pub cache: Cache,
    pub rates: Rates,
    /// How long ago the conversation's last request came.
    pub idle: Option<Duration>,
    pub caller: &'a Caller,
    /// Stands for the names of its tools.
    pub family: u64,
}

impl Situation<'_> {
    /// Whether the provider no longer has the conversation's prompt, or never has any.
    pub fn is_cold(&self, conversation: &Conversation) -> bool {
        let ours = conversation.markers.and_then(|markers| markers.lifetime);
        let lifetime = self
            .cache
            .lifetime_under(ours.max(self.prompt.last_marker()));
        self.cache.rule == Rule::Nothing || self.idle.is_some_and(|idle| idle > lifetime)
    }

    /// Notes this request's pause and lifetime in `conversation`.
    pub fn decide(
        &self,
        profile: &Profile,
        conversation: &mut Conversation,
        estimator: &Estimator,
    ) -> Marking {
        let own = self.prompt.last_marker();
        let is_ours_to_choose = profile.places_markers
            && self.cache.rule == Rule::Marked
            && self.client.can_take_markers()
            && own != Some(Lifetime::Hour)
            && self.prompt.tokens() >= self.cache.shortest;
        if !is_ours_to_choose {
            return Marking::default();
        }
        let (is_cold, goes_on) = (
            self.is_cold(conversation),
            conversation.position.parent.is_some(),
        );
        let mut pace = conversation.markers.is_none().then_some(Pace::Begun);
        let markers = conversation.markers.get_or_insert_default();
        if let Some(idle) = self.idle.filter(|_| goes_on) {
            let before = markers.pauses.medium;
            markers.pauses.note(idle, &self.cache);
            if (before, markers.pauses.medium) == (0, 1) {
                pace = Some(Pace::Paused);
            }
        }
        Marking {
            pace,
            ..self.mark(markers, is_cold, goes_on, estimator)
        }
    }

    fn mark(
        &self,
        markers: &mut Markers,
        is_cold: bool,
        goes_on: bool,
        estimator: &Estimator,
    ) -> Marking {
        let own = self.prompt.last_marker();
        // What a translated client asked for is lost in translation, and is ours to ask for again.
        let asked = own.or(self.client.translated_marker);
        let lifetime = self.lifetime(markers, asked, is_cold);
        markers.lifetime = lifetime;
        if own.is_some() {
            return Marking {
                lifetime: lifetime.filter(|it| *it == Lifetime::Hour),
                ..Marking::default()
            };
        }

        let sighting = estimator.sight(self.cache, self.prompt, unix_time().as_secs());
        let will_be_read = asked.is_some() || (goes_on && !sighting.rewrites_previous);
        if will_be_read && lifetime.is_some() {
            // Marking the tools means writing them all anew, for each request.
            let opening = self.prompt.end_of_opening().filter(|it| *it != Spot::Tools);
            let opening = opening.filter(|_| markers.shares_opening || asked.is_some());
            return Marking {
                lifetime,
                action: MarkerAction::MarkTurn { opening },
                pace: None,
            };
        }
        markers.lifetime = None;
        markers.shares_opening |= !goes_on && sighting.shared.is_some();
        let shared = |spot| Marking {
            lifetime: Some(Lifetime::Usual),
            action: MarkerAction::MarkShared(spot),
            pace: None,
        };
        sighting.shared.map(shared).unwrap_or_default()
    }

    /// An entry for five minutes cannot become one for an hour but by being written again, so the
    /// lifetime changes only while there is none.
    fn lifetime(
        &self,
        markers: &Markers,
        asked: Option<Lifetime>,
        is_cold: bool,
    ) -> Option<Lifetime> {
        match markers.lifetime {
            Some(kept) if !is_cold => asked.max(Some(kept)),
            _ => {
                let mut expected = markers.pauses;
                let will_pause = self.caller.tends_to_pause(self.family);
                expected.medium = expected.medium.max(will_pause.into());
                expected.cheapest(asked, &self.rates)
            }
        }
    }
}
