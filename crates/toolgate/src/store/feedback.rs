//! Lowers a model group's level when its calls go wrong, and raises it again when they have long gone right.
//!
//! Each gateway judges by the requests that it serves. Its rulings go to the store, where the others
//! in front of the same upstream find them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::Serialize;
use toolgate_config::{Feedback, Group, Level};

use super::{entry::Entry, keeper::Keeper, key::Key, memory::Due, name::Name, ruling::Ruling};
use crate::clock::{time_after, unix_time};

/// How many times the recovery window may double for a group that keeps falling back.
const MAX_BACKOFF: u32 = 5;

const MAX_CHANGES: usize = 20;

/// A change of level that this gateway made.
#[derive(Clone, Serialize)]
pub struct Change {
    time: u64,
    group: String,
    from: Level,
    to: Level,
    is_raise: bool,
    cause: String,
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
    window: VecDeque<bool>,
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

    pub fn changes(&self) -> VecDeque<Change> {
        self.changes.lock().clone()
    }

    pub(super) fn observe(&self, sample: &Sample) -> Option<Adjustment> {
        let group = &sample.group;
        self.with_loop(group, |known, settings| {
            let Some((ruling, change)) = known.observe(&group.name, settings, sample) else {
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
    ) -> Option<(Ruling, Change)> {
        self.top = self.top.max(Some(sample.configured));
        let level = self
            .ceiling()
            .map_or(sample.configured, |ceiling| ceiling.min(sample.configured));
        // A conversation that is still pinned to a higher level says nothing about the level in force.
        if sample.level > level {
            return None;
        }
        self.window.push_back(sample.is_error);
        self.errors += usize::from(sample.is_error);
        while self.window.len() > settings.rolling_window {
            self.errors -= usize::from(self.window.pop_front() == Some(true));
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
        };
        if is_high && self.window.len() >= settings.min_samples && level > Level::Low {
            let backoff = match self.ruling {
                Some(last) if last.is_raise && is_on_probation => (backoff + 1).min(MAX_BACKOFF),
                Some(last) if !last.is_raise => backoff,
                _ => 0,
            };
            let to = step(level, -1);
            let cause = format!(
                "{} of the last {} requests had a bad tool call",
                self.errors,
                self.window.len()
            );
            let lowered = Ruling {
                ceiling: Some(to),
                backoff,
                ..ruling
            };
            return Some((lowered, Change::logged(group, level, to, cause)));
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
        Some((raised, Change::logged(group, from, to, cause)))
    }
}

impl Change {
    fn logged(group: &str, from: Level, to: Level, cause: String) -> Change {
        let change = Change {
            time: unix_time().as_secs(),
            group: group.to_owned(),
            from,
            to,
            is_raise: to > from,
            cause,
        };
        let (from, to, cause) = (from.as_str(), to.as_str(), &change.cause);
        if change.is_raise {
            tracing::info!(group, from, to, cause, "feedback raised the level");
        } else {
            tracing::warn!(group, from, to, cause, "feedback lowered the level");
        }
        change
    }
}
