//! A statement in 80 columns.

use toolgate_bill::{
    Use,
    statement::{Amount, Statement, Subtotal, Unit},
};

use super::money::{Money, estimate, name, percent, requests, verdict};

const BAR_WIDTH: f64 = 24.0;
const MAX_TOOLS: usize = 3;
const MAX_LEFT_OUT: usize = 3;

/// What a table of the bill has a row for.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum By {
    Model,
    Caller,
    Day,
}

/// `location` is where the bill is stored.
pub fn of(statement: &Statement, days: u64, by: Option<By>, location: &str) -> String {
    let period = if days == 1 {
        "Today (UTC)".to_owned()
    } else {
        format!("The last {days} days")
    };
    if statement.by_model.is_empty() {
        return format!(
            "{period}: no model answered a request, so there is no bill in {location}.\n\
             Run an agent with `toolgate wrap -- claude`, or give the --config of your gateway.\n"
        );
    }
    let mut sections = vec![headline(statement, &period)];
    match by {
        Some(by) => sections.extend(tables(statement, by)),
        None => sections.extend([levers(statement), spending(statement), advice(statement)]),
    }
    sections.push(notes(statement, by));
    sections.retain(|lines| !lines.is_empty());
    Vec::from_iter(sections.iter().map(|lines| lines.join("\n") + "\n")).join("\n")
}

fn headline(statement: &Statement, period: &str) -> Vec<String> {
    let (bill, money) = (&statement.total.whole, Money::of(&statement.total.whole));
    let count = requests((statement.total.requests - bill.left_out).unsigned_abs());
    let unit = bill
        .model
        .as_ref()
        .map(|it| format!(" to {}, in uncached input tokens", name(it, "a model")));
    let (actual, baseline) = (money.figure(bill.actual), money.figure(bill.baseline));
    let output = match statement.total.unreported {
        0 => ", output included",
        _ => ", output only where it was reported",
    };
    vec![
        format!("{period}: {count}{}", unit.unwrap_or(output.to_owned())),
        format!(
            "{actual} with Toolgate, about {baseline} without: {}",
            verdict(bill)
        ),
    ]
}

/// A label, its amount, its share of `whole` and a bar for that share.
fn row(label: &str, amount: f64, whole: f64, money: Money, mark: &str) -> String {
    let (figure, share) = (money.figure(amount), percent(amount, whole));
    let bar = mark.repeat((BAR_WIDTH * amount / whole).clamp(0.0, BAR_WIDTH).round() as usize);
    format!("  {label:<31}{figure:>13}{share:>8}  {bar}")
        .trim_end()
        .to_owned()
}

fn section(title: &str, rows: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines = Vec::from_iter(rows);
    if !lines.is_empty() {
        lines.insert(0, title.to_owned());
    }
    lines
}

/// Those that are a twentieth of a percent of `whole`, and so show.
fn visible(amounts: &[Amount], whole: f64) -> impl Iterator<Item = &Amount> {
    amounts
        .iter()
        .filter(move |it| it.amount.abs() >= 0.0005 * whole)
}

fn levers(statement: &Statement) -> Vec<String> {
    let (bill, money) = (&statement.total.whole, Money::of(&statement.total.whole));
    let rows = visible(&statement.levers, bill.baseline).map(|it| match it.amount < 0.0 {
        true => row(&it.label, it.amount, bill.baseline, money, "") + "  lost",
        false => row(&it.label, it.amount, bill.baseline, money, ""),
    });
    section("What each lever saved", rows)
}

fn spending(statement: &Statement) -> Vec<String> {
    let (bill, money) = (&statement.total.whole, Money::of(&statement.total.whole));
    let rows = visible(&statement.spent_on, bill.actual).flat_map(|used| {
        let count = if used.name == Use::Results.name() {
            MAX_TOOLS
        } else {
            0
        };
        let tools = visible(&statement.results_by_tool, bill.actual).take(count);
        let tools = tools.map(|it| {
            row(
                &format!("  {}", name(&it.name, "")),
                it.amount,
                bill.actual,
                money,
                "",
            )
        });
        [row(&used.label, used.amount, bill.actual, money, "#")]
            .into_iter()
            .chain(tools)
    });
    section("What the rest went on", rows)
}

fn advice(statement: &Statement) -> Vec<String> {
    if statement.advice.is_empty() {
        return vec!["No setting is likely to save much more.".to_owned()];
    }
    let bill = &statement.total.whole;
    let rows = statement
        .advice
        .iter()
        .map(|it| format!("  {}:\n    {}", it.label, estimate(it, bill)));
    section("To save more, going by these requests", rows)
}

/// One for each unit.
fn tables(statement: &Statement, by: By) -> [Vec<String>; 2] {
    let (title, unnamed, rows) = match by {
        By::Model => ("Model", "(others)", &statement.by_model),
        By::Caller => ("Caller", "(no name)", &statement.by_caller),
        By::Day => ("Day (UTC)", "", &statement.by_day),
    };
    let mut rows = Vec::from_iter(rows);
    if by != By::Day {
        rows.sort_by(|a, b| b.bill.whole.actual.total_cmp(&a.bill.whole.actual));
    }
    let line = |cells: [&str; 5]| {
        let [name, requests, with, without, saved] = cells;
        format!("{name:<29}{requests:>9}{with:>16}{without:>16}{saved:>9}")
    };
    [
        (Unit::Usd, "With", "Without"),
        (Unit::InputTokens, "Tokens with", "Tokens without"),
    ]
    .map(|(unit, with, without)| {
        let rows = Vec::from_iter(rows.iter().filter(|it| it.bill.whole.unit == unit));
        let largest = rows
            .iter()
            .map(|it| &it.bill.whole)
            .max_by(|a, b| a.actual.total_cmp(&b.actual));
        let money = Money::of(largest.unwrap_or(&statement.total.whole));
        let row = |it: &&&Subtotal| {
            let bill = &it.bill.whole;
            line([
                &name(&it.name, unnamed),
                &(it.bill.requests - bill.left_out).to_string(),
                &money.figure(bill.actual),
                &money.figure(bill.baseline),
                &percent(bill.baseline - bill.actual, bill.baseline),
            ])
        };
        section(
            &line([title, "Requests", with, without, "Saved"]),
            rows.iter().map(row),
        )
    })
}

fn notes(statement: &Statement, by: Option<By>) -> Vec<String> {
    let (total, mut notes) = (&statement.total, Vec::new());
    let left_out = Vec::from_iter(statement.left_out());
    if by != Some(By::Model) {
        for model in left_out.iter().take(MAX_LEFT_OUT) {
            let (name, verdict) = (
                name(&model.name, "other models"),
                verdict(&model.bill.whole),
            );
            notes.push(format!("Left out: {name}, with {verdict}"));
        }
        if left_out.len() > MAX_LEFT_OUT {
            notes.push(format!(
                "Left out: {} more models; see --by model",
                left_out.len() - MAX_LEFT_OUT
            ));
        }
    }
    if statement
        .by_model
        .iter()
        .any(|it| it.bill.unit != Unit::Usd)
    {
        notes.push(
            "For dollars, add each model's price under `prices`. It also applies to the past."
                .to_owned(),
        );
    }
    if total.unreported > 0 {
        let count = requests(total.unreported.unsigned_abs());
        notes.push(format!(
            "{count} had no usage: their input is estimated, their output left out."
        ));
    }
    notes
}
