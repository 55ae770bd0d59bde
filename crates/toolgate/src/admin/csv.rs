//! The bill for a spreadsheet: a line for each day, model and caller.
//!
//! A column can be added up, so all its costs have one unit. In a file of dollars, a model with no
//! price has its tokens and ratios, and no costs.

use toolgate_bill::{
    Item, Tokens,
    statement::{Basis, Line, Summary, Unit},
};

const COLUMNS: &str = "day,model,caller,requests,unreported,unit,actual,baseline,saved,own_calls,ratio,\
    whole_actual,whole_baseline,whole_saved,whole_ratio";

fn items() -> impl Iterator<Item = Item> {
    Item::all().filter(|item| matches!(item, Item::Saved(_) | Item::Spent(_)))
}

pub(super) fn of(lines: &[Line]) -> String {
    let mut columns = vec![COLUMNS.to_owned()];
    columns.extend(items().map(Item::name));
    columns.extend(Tokens::CLASSES.map(|class| format!("{class}_tokens")));
    // Without the byte order mark, Excel reads the file in the system's old code page.
    let mut text = format!("\u{feff}{}\r\n", columns.join(","));
    let unit = Basis::of(lines).unit();
    for line in lines {
        text.push_str(&cells(line, unit).join(","));
        text.push_str("\r\n");
    }
    text
}

fn cells(line: &Line, unit: Unit) -> Vec<String> {
    let (basis, decimals) = match unit {
        Unit::Usd => (Basis::Dollars, 6),
        Unit::InputTokens => (Basis::Tokens(line.model.clone()), 0),
    };
    let (costs, own, has_costs) = (basis.costs([line]), Summary::of([line]), basis.covers(line));
    let cost = |amount: f64| match has_costs {
        true => format!("{:.decimals$}", rounded(amount, decimals)),
        false => String::new(),
    };
    let ratio = |ratio: Option<f64>| ratio.map_or(String::new(), |it| format!("{it:.4}"));
    let (actual, baseline, replies) = (
        costs[Item::Actual],
        costs[Item::Baseline],
        costs[Item::Replies],
    );
    let mut cells = vec![
        line.day.clone(),
        text_cell(&line.model),
        text_cell(&line.caller),
        line.requests.to_string(),
        line.unreported.to_string(),
        <&str>::from(if has_costs { unit } else { Unit::InputTokens }).to_owned(),
    ];
    cells.extend([actual, baseline, baseline - actual, costs[Item::OwnCalls]].map(cost));
    cells.push(ratio(own.ratio));
    cells.extend([actual + replies, baseline + replies, baseline - actual].map(cost));
    cells.push(ratio(own.whole.ratio));
    cells.extend(items().map(|item| cost(costs[item])));
    cells.extend(line.used.to_array().map(|tokens| format!("{tokens:.0}")));
    cells
}

/// Adding zero takes the sign off what has been rounded away.
fn rounded(amount: f64, decimals: usize) -> f64 {
    let parts = 10_f64.powi(decimals as i32);
    (amount * parts).round() / parts + 0.0
}

/// A spreadsheet takes text for a formula, a number or a date by how it starts, quoted or not. An
/// apostrophe goes before any that does not start with a letter.
fn text_cell(text: &str) -> String {
    let is_plain = text.chars().next().is_none_or(char::is_alphabetic);
    let guard = if is_plain { "" } else { "'" };
    // Where the separator is a semicolon or a tab, the text after one would start a cell.
    let text = text.replace(char::is_control, " ").replace(';', ";'");
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
