//! Lowers a model group's level when its calls go wrong, and raises it again when they have long gone right.
//!
//! Each gateway judges by the requests that it serves. Its rulings go to the store, where the others
//! in front of the same upstream find them.
//!
//! Each change starts a new window. A fall within `rolling_window` samples of a rise, or within the
//! current wait if that is longer, doubles the wait for the next rise. A rise that holds resets it.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde::Serialize;
use toolgate_config::{Feedback, Group, Level};

use super::{
    entry::Entry,
    keeper::Keeper,
    key::Key,
    memory::Due,
    name::Name,
    ruling::{Grounds, Ruling},
};
use crate::clock::time_after;

/// How many times the recovery window may double for a group that keeps falling back.
const MAX_BACKOFF: u32 = 5;

const MAX_CHANGES: usize = 20;
const MAX_EVIDENCE: usize = 5;

/// A change of level.
#[derive(Clone, Serialize)]
pub struct Change {
    time: u64,
    group: String,
    from: Level,
    to: Level,
    is_raise: bool,
    cause: String,
    /// The latest of the requests that lowered it, if this gateway served them.
    evidence: Vec<Evidence>,
}

/// A request that counts against its level. It quotes no argument's value.
#[derive(Clone, Serialize)]
pub struct Evidence {
    pub time: u64,
    /// The request's id.
    pub id: String,
    /// `None` if it is the upstream that refused the tools.
    pub call: Option<BadCall>,
}

#[derive(Clone, Serialize)]
pub struct BadCall {
    pub name: String,
    pub check: &'static str,
    pub fault: Option<String>,
}

pub struct Loops {
    keeper: Arc<Keeper>,
    loops: Mutex<HashMap<Name, Loop>>,
    /// The latest first.
    changes: Mutex<VecDeque<Change>>,
}

/// What a group's requests have shown since its level last changed.
#[derive(Default)]
struct Loop {
    ruling: Option<Ruling>,
    /// The level of a model in no tier.
    base: Option<Level>,
    /// The highest level that the config has given to a request since `base` changed.
    top: Option<Level>,
    /// The latest requests, each with what went wrong.
    window: VecDeque<Option<Box<Evidence>>>,
    errors: usize,
    requests: usize,
    calm_requests: usize,
}

/// A request whose calls were checked.
pub struct Sample {
    pub group: Arc<Group>,
    pub configured: Level,
    pub level: Level,
    pub is_error: bool,
}

/// Where a group stands.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// The highest level that it may use, if it is lowered.
    pub ceiling: Option<Level>,
    pub error_rate: f64,
    top: Option<Level>,
}

impl Standing {
    /// The level that the group's new conversations get; the highest, if its models are in several tiers.
    pub fn level(self, group: &Group) -> Level {
        self.ceiling.or(self.top).unwrap_or_else(|| group.level(""))
    }
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Adjustment {
    Down,
    Up,
}

/// What a group's ruling is stored under.
pub(super) fn ruling_name(group: &Group) -> Name {
    Name::Ruling {
        group: group.name.as_str().into(),
        upstream: Key::of_upstream(group),
    }
}

fn step(level: Level, by: isize) -> Level {
    let position = Level::ALL
        .iter()
        .position(|known| *known == level)
        .and_then(|it| it.checked_add_signed(by));
    position
        .and_then(|position| Level::ALL.get(position).copied())
        .unwrap_or(level)
        .max(Level::Low)
}

impl Loops {
    pub(super) fn new(keeper: Arc<Keeper>) -> Loops {
        Loops {
            keeper,
            loops: Mutex::default(),
            changes: Mutex::default(),
        }
    }

    pub fn standing(&self, group: &Group) -> Standing {
        let standing = |known: &mut Loop, _: &Feedback| {
            Some(Standing {
                ceiling: known.ceiling(),
                error_rate: known.error_rate(),
                top: known.top,
            })
        };
        self.with_loop(group, standing).unwrap_or_default()
    }

    /// The latest first: this gateway's own, and the last lowering of each group by any other.
    pub fn changes(&self, groups: &[Arc<Group>]) -> Vec<Change> {
        let mut changes = Vec::from(self.changes.lock().clone());
        for group in groups {
            let stored = self.with_loop(group, |known, _| Change::of(&group.name, known.ruling?));
            let is_new = |new: &Change| {
                changes
                    .iter()
                    .all(|it| (it.time, &it.group) != (new.time, &new.group))
            };
            changes.extend(stored.filter(is_new));
        }
        changes.sort_by_key(|change| std::cmp::Reverse(change.time));
        changes
    }

    pub(super) fn observe(
        &self,
        sample: &Sample,
        evidence: Option<Evidence>,
    ) -> Option<Adjustment> {
        let group = &sample.group;
        self.with_loop(group, |known, settings| {
            let Some((ruling, change)) = known.observe(&group.name, settings, sample, evidence)
            else {
                // Only a group that is lowered has anything to recover from.
                let ruling = known.ruling.filter(|_| known.ceiling().is_some())?;
                let calm_requests = known.calm_requests;
                self.store(
                    group,
                    Ruling {
                        calm_requests,
                        ..ruling
                    },
                    Due::Soon,
                );
                return None;
            };
            let mut changes = self.changes.lock();
            changes.push_front(change);
            changes.truncate(MAX_CHANGES);
            self.store(group, ruling, Due::BeforeTheReplyEnds);
            Some(if ruling.is_raise {
                Adjustment::Up
            } else {
                Adjustment::Down
            })
        })
    }

    fn store(&self, group: &Group, ruling: Ruling, due: Due) {
        let ruling = Entry::Ruling(ruling);
        let change = |known: Option<Entry>| match known {
            Some(known) => (known.merged(ruling), due),
            None => (ruling, due),
        };
        self.keeper
            .change(ruling_name(group), Key::default(), change);
    }

    fn with_loop<T>(
        &self,
        group: &Group,
        act: impl FnOnce(&mut Loop, &Feedback) -> Option<T>,
    ) -> Option<T> {
        let (settings, base) = (group.feedback.as_ref()?, group.level(""));
        let (mut loops, name) = (self.loops.lock(), ruling_name(group));
        let stored = self.keeper.memory.entry(&name);
        let known = loops.entry(name).or_insert_with_key(|name| {
            self.keeper.watch(name.clone());
            Loop::default()
        });
        match stored {
            Some(Entry::Ruling(ruling)) => known.follow(Some(ruling), base),
            _ => known.follow(known.ruling, base),
        }
        act(known, settings)
    }
}

impl Loop {
    /// Starts a new window if the level has changed, by any replica's ruling or by the config.
    fn follow(&mut self, ruling: Option<Ruling>, base: Level) {
        let revision = |it: Option<Ruling>| it.map(|it| it.revision);
        if (revision(self.ruling), self.base) != (revision(ruling), Some(base)) {
            let seen = self.top.filter(|_| self.base == Some(base));
            let ruled = ruling
                .filter(|ruling| ruling.base == base)
                .map(|ruling| ruling.top);
            *self = Loop {
                ruling,
                base: Some(base),
                top: seen.max(ruled),
                calm_requests: ruling.map_or(0, |it| it.calm_requests),
                ..Loop::default()
            };
        }
    }

    fn ceiling(&self) -> Option<Level> {
        let ceiling = self.ruling?.ceiling?.max(Level::Low);
        (Some(ceiling) < self.top.or(self.base)).then_some(ceiling)
    }

    fn error_rate(&self) -> f64 {
        self.errors as f64 / self.window.len().max(1) as f64
    }

    fn observe(
        &mut self,
        group: &str,
        settings: &Feedback,
        sample: &Sample,
        evidence: Option<Evidence>,
    ) -> Option<(Ruling, Change)> {
        self.top = self.top.max(Some(sample.configured));
        let level = self
            .ceiling()
            .map_or(sample.configured, |ceiling| ceiling.min(sample.configured));
        // A conversation that is still pinned to a higher level says nothing about the level in force.
        if sample.level > level {
            return None;
        }
        self.errors += usize::from(evidence.is_some());
        self.window.push_back(evidence.map(Box::new));
        while self.window.len() > settings.rolling_window {
            self.errors -= usize::from(self.window.pop_front().flatten().is_some());
        }
        let is_high = self.error_rate() > settings.error_threshold;
        self.requests = self.requests.saturating_add(1);
        self.calm_requests = if is_high {
            0
        } else {
            self.calm_requests.saturating_add(1)
        };

        let backoff = self
            .ruling
            .map_or(0, |ruling| ruling.backoff.min(MAX_BACKOFF));
        let needed = settings.recovery_window.saturating_mul(1 << backoff);
        let is_on_probation = self.requests <= needed.max(settings.rolling_window);
        let ruling = Ruling {
            revision: time_after(self.ruling.map_or(0, |last| last.revision)),
            ceiling: None,
            base: self.base?,
            top: self.top?,
            backoff,
            is_raise: false,
            calm_requests: 0,
            grounds: None,
        };
        if is_high && self.window.len() >= settings.min_samples && level > Level::Low {
            let backoff = match self.ruling {
                Some(last) if last.is_raise && is_on_probation => (backoff + 1).min(MAX_BACKOFF),
                Some(last) if !last.is_raise => backoff,
                _ => 0,
            };
            let errors = || self.window.iter().rev().flatten();
            let bad_calls = errors().filter(|it| it.call.is_some()).count();
            let lowered = Ruling {
                ceiling: Some(step(level, -1)),
                backoff,
                grounds: Some(Grounds {
                    from: level,
                    requests: self.window.len(),
                    bad_calls,
                    refusals: self.errors - bad_calls,
                }),
                ..ruling
            };
            let change = Change {
                evidence: errors()
                    .take(MAX_EVIDENCE)
                    .map(|it| (**it).clone())
                    .collect(),
                ..Change::of(group, lowered)?
            };
            return Some((lowered, change.logged()));
        }
        let from = self.ceiling().filter(|_| self.calm_requests >= needed)?;
        let (to, cause) = (
            step(from, 1),
            format!("{needed} requests in a row with few bad tool calls"),
        );
        let raised = Ruling {
            ceiling: Some(to).filter(|to| *to < ruling.top),
            is_raise: true,
            ..ruling
        };
        let change = Change::new(group, &raised, [from, to], cause);
        Some((raised, change.logged()))
    }
}

impl Change {
    fn new(group: &str, ruling: &Ruling, [from, to]: [Level; 2], cause: String) -> Change {
        Change {
            time: Duration::from_micros(ruling.revision).as_secs(),
            group: group.to_owned(),
            from,
            to,
            is_raise: ruling.is_raise,
            cause,
            evidence: Vec::new(),
        }
    }

    /// The lowering that a ruling tells of.
    fn of(group: &str, ruling: Ruling) -> Option<Change> {
        let (grounds, to) = (ruling.grounds?, ruling.ceiling?);
        Some(Change::new(
            group,
            &ruling,
            [grounds.from, to],
            grounds.in_words(),
        ))
    }

    fn logged(self) -> Change {
        let Change { group, cause, .. } = &self;
        let (from, to) = (self.from.as_str(), self.to.as_str());
        if self.is_raise {
            tracing::info!(group, from, to, cause, "feedback raised the level");
        } else {
            tracing::warn!(group, from, to, cause, "feedback lowered the level");
        }
        self
    }
}
