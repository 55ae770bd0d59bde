//! Lowers a model group's level when its calls go wrong, and raises it again when they have long gone right.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Mutex, PoisonError},
};

use toolgate_config::{Feedback, Group, Level};

/// How many times the recovery window may double for a group that keeps falling back.
const MAX_BACKOFF: u32 = 5;

#[derive(Default)]
pub struct Loops(Mutex<HashMap<String, Loop>>);

#[derive(Default)]
struct Loop {
    ceiling: Option<Level>,
    /// The highest level that the config gave to a request of this group.
    configured: Option<Level>,
    window: VecDeque<bool>,
    errors: usize,
    calm_requests: usize,
    /// The requests since the level was last raised.
    since_raise: Option<usize>,
    backoff: u32,
}

/// A request whose calls were checked.
pub struct Sample {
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
    configured: Option<Level>,
}

impl Standing {
    /// The level that the group's new conversations get.
    pub fn level(self, group: &Group) -> Level {
        let configured = self.configured.filter(|_| self.ceiling.is_some()).unwrap_or_else(|| group.level(""));
        self.ceiling.map_or(configured, |ceiling| ceiling.min(configured))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adjustment {
    Down,
    Up,
}

fn step(level: Level, by: isize) -> Level {
    let position = Level::ALL.iter().position(|known| *known == level).and_then(|it| it.checked_add_signed(by));
    position.and_then(|position| Level::ALL.get(position).copied()).unwrap_or(level).max(Level::Low)
}

impl Loops {
    pub fn standing(&self, group: &Group) -> Standing {
        let loops = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = loops.get(&group.name).filter(|_| group.feedback.is_some());
        known
            .map(|known| Standing {
                ceiling: known.ceiling,
                error_rate: known.error_rate(),
                configured: known.configured,
            })
            .unwrap_or_default()
    }

    pub fn observe(&self, group: &Group, sample: &Sample) -> Option<Adjustment> {
        let settings = group.feedback.as_ref()?;
        let mut loops = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !loops.contains_key(&group.name) {
            loops.insert(group.name.clone(), Loop::default());
        }
        loops.get_mut(&group.name)?.observe(&group.name, settings, sample)
    }
}

impl Loop {
    fn error_rate(&self) -> f64 {
        self.errors as f64 / self.window.len().max(1) as f64
    }

    fn observe(&mut self, group: &str, settings: &Feedback, sample: &Sample) -> Option<Adjustment> {
        // A conversation that is still pinned above the ceiling says nothing about the level in force.
        if self.ceiling.is_some_and(|ceiling| sample.level > ceiling) {
            return None;
        }
        self.configured = self.configured.max(Some(sample.configured));
        self.window.push_back(sample.is_error);
        self.errors += usize::from(sample.is_error);
        while self.window.len() > settings.rolling_window {
            self.errors -= usize::from(self.window.pop_front() == Some(true));
        }
        let (rate, samples) = (self.error_rate(), self.window.len());
        let is_high = rate > settings.error_threshold;
        self.calm_requests = if is_high { 0 } else { self.calm_requests + 1 };
        self.since_raise = self.since_raise.map(|requests| requests + 1);
        let needed = settings.recovery_window.saturating_mul(1 << self.backoff);

        let level = self.ceiling.map_or(sample.configured, |ceiling| ceiling.min(sample.configured));
        if is_high && samples >= settings.min_samples && level > Level::Low {
            let is_flapping =
                self.since_raise.take().is_some_and(|requests| requests <= needed.max(settings.rolling_window));
            self.backoff = if is_flapping { (self.backoff + 1).min(MAX_BACKOFF) } else { 0 };
            let to = step(level, -1);
            let cause = format!("{} of the last {samples} requests had a bad tool call", self.errors);
            tracing::warn!(group, from = level.as_str(), to = to.as_str(), cause, "feedback lowered the level");
            self.start_over(Some(to));
            return Some(Adjustment::Down);
        }
        let from = self.ceiling.filter(|_| self.calm_requests >= needed)?;
        let (to, cause) = (step(from, 1), format!("{needed} requests in a row with few bad tool calls"));
        tracing::info!(group, from = from.as_str(), to = to.as_str(), cause, "feedback raised the level");
        self.start_over(Some(to).filter(|to| Some(*to) < self.configured));
        self.since_raise = Some(0);
        Some(Adjustment::Up)
    }

    fn start_over(&mut self, ceiling: Option<Level>) {
        self.window.clear();
        (self.ceiling, self.errors, self.calm_requests) = (ceiling, 0, 0);
    }
}
