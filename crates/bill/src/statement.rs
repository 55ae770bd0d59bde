//! The stored bill at today's prices: its first figure, its items, and what could save more.
//!
//! Different models' tokens are worth different amounts, so they are added up only as dollars. A
//! [`Basis`] says what a figure is in, and so which lines it covers.

mod line;
mod summary;

use std::collections::BTreeMap;

use serde::Serialize;
use strum::VariantArray;

use crate::{
    Change, Figures, Item, Lever, Use,
    sums::{Days, split_row},
};
pub use line::{Line, Prices, date};
pub use summary::{Basis, Summary, Unit, Whole};

const MAX_TOOLS: usize = 8;
const MAX_ADVICE: usize = 2;

/// A change that would save less of the bill than this is not worth a user's time.
const MIN_ADVISED_SHARE: f64 = 0.02;

/// The bill of a period. Every amount is in the unit of `total.whole`, but those of `by_model`.
#[derive(Serialize)]
pub struct Statement {
    /// All of it.
    pub total: Summary,
    /// The same, under the name that it has in the overview.
    pub bill: Summary,
    /// What each lever saved, or lost. They add up to the difference between the two bills.
    pub levers: Vec<Amount>,
    /// What the money went on, the most first. They add up to the bill.
    pub spent_on: Vec<Amount>,
    /// The tools whose results cost most.
    pub results_by_tool: Vec<Amount>,
    /// The changes that would have saved most, each by itself.
    pub advice: Vec<Amount>,
    /// Oldest first.
    pub by_day: Vec<Subtotal>,
    /// Each in its own unit.
    pub by_model: Vec<Subtotal>,
    /// By the names in `server.callers`.
    pub by_caller: Vec<Subtotal>,
}

/// One item of a statement.
#[derive(Serialize)]
pub struct Amount {
    /// Its name for a program.
    pub name: String,
    /// Its name for a reader.
    pub label: String,
    /// In the statement's unit.
    pub amount: f64,
}

/// The bill of one day, model or caller.
#[derive(Serialize)]
pub struct Subtotal {
    /// Which.
    pub name: String,
    /// Its bill.
    #[serde(flatten)]
    pub bill: Summary,
}

impl Statement {
    /// From the table by caller and model, and the one by tool and model.
    pub fn of(bill: &Days, results: &Days, prices: Prices) -> Statement {
        let lines = Line::of_days(bill, prices);
        let basis = Basis::of(&lines);
        let costs = basis.costs(&lines);
        let total = Summary::on(&basis, &lines);
        let levers = Lever::VARIANTS
            .iter()
            .map(|&it| (it.name(), it.label(), costs[Item::Saved(it)]));
        let uses = Use::VARIANTS
            .iter()
            .map(|&it| (it.name(), it.label(), costs[Item::Spent(it)]));
        let on_basis = |lines: &[&Line]| Summary::on(&basis, lines.iter().copied());
        Statement {
            levers: ranked(levers, &total),
            spent_on: ranked(uses, &total),
            results_by_tool: results_by_tool(results, prices, &basis, &total),
            advice: advice(&lines, &basis, &total),
            by_day: subtotals(&lines, |line| &line.day, on_basis),
            by_model: subtotals(
                &lines,
                |line| &line.model,
                |lines| Summary::of(lines.iter().copied()),
            ),
            by_caller: subtotals(&lines, |line| &line.caller, on_basis),
            bill: total.clone(),
            total,
        }
    }

    /// The models that the first figure leaves out, since their tokens cannot be added to it.
    pub fn left_out(&self) -> impl Iterator<Item = &Subtotal> {
        let whole = &self.total.whole;
        self.by_model.iter().filter(move |it| match &whole.model {
            Some(model) => it.name != *model,
            None => it.bill.unit != Unit::Usd,
        })
    }
}

/// The largest first, less those that are only the rounding of sums.
fn ranked<'a>(
    amounts: impl Iterator<Item = (&'a str, &'a str, f64)>,
    total: &Summary,
) -> Vec<Amount> {
    let amounts = amounts.filter(|it| it.2.abs() > 1e-5 * total.whole.actual);
    let mut amounts = Vec::from_iter(amounts.map(|(name, label, amount)| Amount {
        name: name.to_owned(),
        label: label.to_owned(),
        amount,
    }));
    amounts.sort_by(|a, b| b.amount.total_cmp(&a.amount));
    amounts
}

fn subtotals(
    lines: &[Line],
    name: fn(&Line) -> &str,
    summary: impl Fn(&[&Line]) -> Summary,
) -> Vec<Subtotal> {
    let mut by_name: BTreeMap<&str, Vec<&Line>> = BTreeMap::new();
    for line in lines {
        by_name.entry(name(line)).or_default().push(line);
    }
    let subtotal = |(name, lines): (&str, Vec<&Line>)| Subtotal {
        name: name.to_owned(),
        bill: summary(&lines),
    };
    by_name.into_iter().map(subtotal).collect()
}

fn results_by_tool(results: &Days, prices: Prices, basis: &Basis, total: &Summary) -> Vec<Amount> {
    let mut by_tool: BTreeMap<&str, f64> = BTreeMap::new();
    for (row, sums) in results.values().flatten() {
        let (tool, model) = split_row(row);
        let costs = basis.costs([&Line::of(model, sums, prices)]);
        *by_tool.entry(tool).or_default() += costs[Item::Spent(Use::Results)];
    }
    // The tools past a day's limit on rows have no name.
    by_tool.remove("");
    let mut tools = ranked(
        by_tool.into_iter().map(|(tool, cost)| (tool, tool, cost)),
        total,
    );
    tools.truncate(MAX_TOOLS);
    tools
}

fn advice(lines: &[Line], basis: &Basis, total: &Summary) -> Vec<Amount> {
    let savings = |costs: Figures<f64>| {
        let mut savings = costs.clone();
        savings[Item::Possible(Change::LowerLevel)] = costs[Item::Actual] - costs[Item::Baseline];
        savings
    };
    // What the last day's requests have no need of, the user has already done.
    let last_day = lines
        .iter()
        .rfind(|it| it.requests > 0 && basis.covers(it))
        .map(|it| &it.day);
    let lately = savings(basis.costs(lines.iter().filter(|it| Some(&it.day) == last_day)));
    let all = savings(basis.costs(lines));
    let least = MIN_ADVISED_SHARE * total.whole.actual;
    let is_worthwhile = |change: Change| {
        // `max` does all that `high` does, and risks more.
        let without = match change {
            Change::Max => all[Item::Possible(Change::High)].max(0.0),
            _ => 0.0,
        };
        all[Item::Possible(change)] - without >= least && lately[Item::Possible(change)] > 0.0
    };
    let changes = Change::VARIANTS.iter().filter(|it| is_worthwhile(**it));
    let mut advice = ranked(
        changes.map(|&it| (it.name(), it.label(), all[Item::Possible(it)])),
        total,
    );
    advice.truncate(MAX_ADVICE);
    advice
}
