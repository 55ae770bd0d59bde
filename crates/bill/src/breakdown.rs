//! The bill by day, model and caller, and what shadow mode projects for each level.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use serde::Serialize;

use crate::{
    Bill,
    sums::{Amounts, Comparison, Rows, Sums, add_sums, sum},
};

const SHADOW_CALLS: &str = "calls";
const SHADOW_HIDDEN_CALLS: &str = "hidden_calls";

/// One day of one model and one caller.
pub struct Line {
    /// As `2027-01-31`, in UTC.
    pub day: String,
    /// Empty for the models past a day's limit on rows.
    pub model: String,
    /// Empty for a caller with no name, and for the gateway's own calls.
    pub caller: String,
    /// Its costs and counts.
    pub sums: Sums,
}

/// The bill of one day, model or caller.
#[derive(Serialize)]
pub struct Subtotal {
    name: String,
    #[serde(flatten)]
    bill: Comparison,
}

/// What a level would have done to the requests that were forwarded untouched.
#[derive(Serialize)]
pub struct Projection {
    /// The level that was planned.
    pub level: String,
    /// `actual` is the bill at the level, and `baseline` the real one.
    #[serde(flatten)]
    pub bill: Comparison,
    /// The calls that the model made.
    pub calls: i64,
    /// The calls to a tool that the model would have had to search for first.
    pub hidden_calls: i64,
}

/// The row of a caller and a model. A caller's name has no tab, and a model's may.
pub fn row(caller: &str, model: &str) -> String {
    format!("{caller}\t{model}")
}

/// In the order of days, then of callers and models.
pub fn lines(days: BTreeMap<u64, Rows>) -> Vec<Line> {
    let mut lines = Vec::new();
    for (day, rows) in days {
        let start = SystemTime::UNIX_EPOCH + Duration::from_hours(24 * day);
        let mut date = humantime::format_rfc3339(start).to_string();
        date.truncate("2000-01-01".len());
        for (row, sums) in rows {
            let (caller, model) = row.split_once('\t').unwrap_or_default();
            lines.push(Line {
                day: date.clone(),
                model: model.to_owned(),
                caller: caller.to_owned(),
                sums,
            });
        }
    }
    lines
}

/// The lines added up by one of their names, in the order of the names.
pub fn subtotals(lines: &[Line], name: fn(&Line) -> &str) -> Vec<Subtotal> {
    let mut by_name: BTreeMap<&str, Sums> = BTreeMap::new();
    for line in lines {
        add_sums(by_name.entry(name(line)).or_default(), &line.sums);
    }
    let subtotal = |(name, sums): (&str, Sums)| Subtotal {
        name: name.to_owned(),
        bill: Comparison::of(&sums),
    };
    by_name.into_iter().map(subtotal).collect()
}

/// What a request in shadow mode adds to its level's row.
pub fn shadow_amounts(bill: &Bill) -> Amounts {
    let Some(shadow) = bill.shadow else {
        return Vec::new();
    };
    let projected = Bill {
        actual: shadow.cost,
        baseline: bill.actual,
        ..*bill
    };
    let mut amounts = projected.amounts();
    amounts.push((SHADOW_CALLS, shadow.calls as i64));
    amounts.push((SHADOW_HIDDEN_CALLS, shadow.hidden_calls as i64));
    amounts
}

impl Projection {
    /// From the sums of a level's row.
    pub fn of(level: &str, sums: &Sums) -> Projection {
        Projection {
            level: level.to_owned(),
            bill: Comparison::of(sums),
            calls: sum(sums, SHADOW_CALLS),
            hidden_calls: sum(sums, SHADOW_HIDDEN_CALLS),
        }
    }
}

/// One for each row of the table of shadow mode.
pub fn projections(rows: Rows) -> Vec<Projection> {
    let projections = rows.iter().map(|(level, sums)| Projection::of(level, sums));
    projections.collect()
}
