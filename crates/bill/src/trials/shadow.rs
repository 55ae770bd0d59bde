//! What shadow mode projects for each level.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Dates, Run};
use crate::{
    Bill, Item,
    statement::{Line, Prices, Summary},
    sums::{Amounts, Days, Sums, sum},
};

const CALLS: &str = "calls";
const HIDDEN_CALLS: &str = "hidden_calls";

/// What a level would have done to the requests that were forwarded untouched.
#[derive(Serialize)]
pub struct Projection {
    /// The level that was planned.
    pub level: String,
    /// Its run.
    #[serde(flatten)]
    pub dates: Dates,
    /// `actual` is the bill at the level, and `baseline` the real one.
    #[serde(flatten)]
    pub bill: Summary,
    /// The calls that the model made.
    pub calls: i64,
    /// The calls to a tool that the model would have had to search for first.
    pub hidden_calls: i64,
}

/// The row that a request is added to.
pub fn row(run: Run, model: &str, level: &str) -> String {
    run.row(model, level)
}

/// What it adds there. `real` is the item that the projection is set beside.
pub fn amounts(bill: &Bill, real: Item) -> Amounts {
    let Some(shadow) = bill.shadow else {
        return Vec::new();
    };
    let mut projected = bill.account.clone();
    projected.tokens[Item::Baseline] = projected.tokens[real];
    projected.tokens[Item::Actual] = shadow.tokens;
    let mut amounts = projected.amounts(Item::TOTALS);
    amounts.push((CALLS, shadow.calls as i64));
    amounts.push((HIDDEN_CALLS, shadow.hidden_calls as i64));
    amounts
}

/// One for each level of each run since the last reset.
pub fn projections(days: &Days, current: Run, prices: Prices) -> Vec<Projection> {
    let mut trials: BTreeMap<_, Vec<(u64, Line, &Sums)>> = BTreeMap::new();
    for (day, rows) in days {
        for (row, sums) in rows {
            if let Some((run, model, level)) = current.read(row) {
                let part = (*day, Line::of(model, sums, prices), sums);
                trials.entry((run, level)).or_default().push(part);
            }
        }
    }
    let mut projections = Vec::from_iter(trials.into_iter().map(|((run, level), parts)| {
        let total = |name| {
            parts
                .iter()
                .map(|it| sum(it.2, name))
                .fold(0, i64::saturating_add)
        };
        Projection {
            level: level.to_owned(),
            dates: Dates::of(run, current, parts.iter().map(|it| it.0)),
            bill: Summary::of(parts.iter().map(|it| &it.1)),
            calls: total(CALLS),
            hidden_calls: total(HIDDEN_CALLS),
        }
    }));
    projections.sort_by_key(|it| it.dates.rank());
    projections
}
