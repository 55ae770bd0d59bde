//! The feedback loop's latest word on a model group, which all gateways in front of its upstream
//! follow.

use serde::{Deserialize, Serialize};
use toolgate_config::Level;

/// A change of a group's level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ruling {
    /// When it was made, which tells it from every other.
    pub revision: u64,
    /// The highest level that the group may use; none once it has recovered.
    pub ceiling: Option<Level>,
    /// The level of a model in no tier at the time, by which a change of config is noticed.
    pub base: Level,
    /// The highest level that the config gave to the group's requests.
    pub top: Level,
    /// How many times the recovery window has doubled.
    pub backoff: u32,
    pub is_raise: bool,
    /// How far recovery has come. A run of `wrap` may be too short to get there alone.
    #[serde(default)]
    pub calm_requests: usize,
    /// Why the level was lowered, for the gateways that did not see it happen.
    #[serde(default)]
    pub grounds: Option<Grounds>,
}

/// The requests on which a level was lowered.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Grounds {
    pub from: Level,
    pub requests: usize,
    /// How many of them had a bad call, and how many the upstream refused over their tools.
    pub bad_calls: usize,
    pub refusals: usize,
}

impl Grounds {
    pub fn in_words(self) -> String {
        let Grounds {
            requests,
            bad_calls,
            refusals,
            ..
        } = self;
        let refused = "were refused by the upstream over their tools";
        let bad = format!("{bad_calls} of the last {requests} requests had a bad tool call");
        match (bad_calls, refusals) {
            (_, 0) => bad,
            (0, _) => format!("{refusals} of the last {requests} requests {refused}"),
            _ => format!("{bad}, and {refusals} {refused}"),
        }
    }
}
