//! What tells one trial from the next.

use serde::{Deserialize, Serialize};
use toolgate_config::Level;

use crate::statement::date;

/// The time for which trials go on under the same settings, and nobody resets them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Run {
    /// How many resets came before it.
    pub resets: i64,
    /// A hash of its settings. 0 for what earlier releases stored, whatever the settings were.
    pub settings: u32,
}

/// When a conversation joined a trial.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The run of that time.
    pub run: Run,
    /// Counted from 1970, in UTC.
    pub day: u64,
    /// The level that was on trial.
    pub level: Level,
    /// The share of conversations that were held out.
    pub share: f64,
}

/// What a card says of its run.
#[derive(Serialize)]
pub struct Dates {
    /// Whether its settings are the ones in force.
    pub is_current: bool,
    /// The first day on which a conversation began in it, and the last.
    from: String,
    to: String,
}

impl Run {
    /// The row for the fields of `rest`. Earlier releases' rows have only those, and no model.
    pub(super) fn row(self, model: &str, rest: &str) -> String {
        let model = model.replace('\t', " ");
        format!("@{}\t{}\t{model}\t{rest}", self.resets, self.settings)
    }

    /// The run, model and rest of a row, unless it has been reset since.
    pub(super) fn read(self, row: &str) -> Option<(Run, &str, &str)> {
        let Some(row) = row.strip_prefix('@') else {
            return (self.resets == 0).then_some((Run::default(), "", row));
        };
        let mut fields = row.splitn(4, '\t');
        let run = Run {
            resets: fields.next()?.parse().ok()?,
            settings: fields.next()?.parse().ok()?,
        };
        (run.resets >= self.resets).then_some((run, fields.next()?, fields.next()?))
    }
}

impl Dates {
    pub(super) fn of(run: Run, current: Run, days: impl Iterator<Item = u64> + Clone) -> Dates {
        Dates {
            is_current: run.settings == current.settings,
            from: date(days.clone().min().unwrap_or(0)),
            to: date(days.max().unwrap_or(0)),
        }
    }

    /// The current run sorts first, and then the latest.
    pub(super) fn rank(&self) -> std::cmp::Reverse<(bool, String)> {
        std::cmp::Reverse((self.is_current, self.to.clone()))
    }
}
