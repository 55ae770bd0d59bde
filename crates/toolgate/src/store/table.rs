//! The tables of sums. Each has a page for each step of time, and a page has named rows of named
//! sums.

use std::{collections::BTreeMap, ops::RangeInclusive};

use crate::clock::unix_time;

/// How many days can be asked for, today included.
pub const DAYS_KEPT: u64 = 92;
/// How many are shown unless a number is asked for.
pub const USUAL_DAYS: u64 = 30;
const DAY_SECONDS: u64 = 24 * 3600;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumIter,
)]
#[strum(serialize_all = "snake_case")]
pub enum Table {
    /// The dashboard's sums of all time: its counts in a row with no name, and the bill by model.
    Totals,
    /// The same for each five minutes.
    Chart,
    /// By caller and model.
    Bill,
    /// What results cost, by tool and model.
    Results,
    Shadow,
    Holdout,
    Calls,
    /// How often the trials of `Shadow` and `Holdout` have been reset.
    Resets,
}

pub type Row = BTreeMap<String, i64>;
pub type Rows = BTreeMap<String, Row>;

/// Rows by their table and their step, which counts from 1970 (UTC).
pub(super) type Pages = BTreeMap<(Table, u64), Rows>;

/// What a gateway adds to the stored sums at one time.
pub(super) struct Addition {
    /// Higher than that of the gateway's earlier ones.
    pub number: u64,
    pub pages: Pages,
}

impl Table {
    pub(super) fn name(self) -> &'static str {
        self.into()
    }

    pub(super) fn step_seconds(self) -> u64 {
        match self {
            Table::Totals | Table::Resets => u64::MAX,
            Table::Chart => 300,
            Table::Bill | Table::Results | Table::Shadow | Table::Holdout | Table::Calls => {
                DAY_SECONDS
            }
        }
    }

    /// How many whole steps are kept beside the current one.
    pub(super) fn steps_kept(self) -> u64 {
        match self {
            Table::Totals | Table::Resets => 0,
            Table::Chart => DAY_SECONDS / self.step_seconds(),
            Table::Bill | Table::Results | Table::Shadow | Table::Holdout | Table::Calls => {
                DAYS_KEPT
            }
        }
    }

    /// Clients name models and tools, so a gateway starts only so many rows of a page.
    pub(super) fn max_rows(self) -> usize {
        match self {
            // Each model takes a row for each bucket of each side.
            Table::Holdout => 8192,
            _ => 512,
        }
    }

    pub fn current_step(self) -> u64 {
        unix_time().as_secs() / self.step_seconds()
    }

    pub(super) fn oldest_step(self) -> u64 {
        self.current_step().saturating_sub(self.steps_kept())
    }

    /// The current step, and those before it up to `count` in all.
    pub(super) fn last_steps(self, count: u64) -> RangeInclusive<u64> {
        let (current, earlier) = (self.current_step(), count.saturating_sub(1));
        current.saturating_sub(earlier.min(self.steps_kept()))..=current
    }
}
