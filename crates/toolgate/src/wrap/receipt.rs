//! The bill of a client's run, in words.

use toolgate_bill::sums::{Comparison, Unit};

use crate::runtime::Gateway;

pub fn of(gateway: &Gateway) -> String {
    words(&Comparison::of(&gateway.store.sums.own_totals()))
}

/// What went wrong with the state file. The log that has it too is not one that the user sees.
pub fn state_trouble(gateway: &Gateway) -> Option<String> {
    let status = gateway.store.status();
    let file = status.location?;
    if let Some(fault) = status.fault {
        return Some(format!(
            "this run's bill and conversations were not all saved in {file}: {fault}"
        ));
    }
    let moved_to = status.set_aside?;
    Some(format!(
        "{file} was damaged, so a new one was begun; the old one is {moved_to}"
    ))
}

pub fn requests(count: u64) -> String {
    format!("{count} request{}", if count == 1 { "" } else { "s" })
}

fn words(bill: &Comparison) -> String {
    if bill.requests <= 0 {
        return "no model answered a request through the gateway, so there is no bill".to_owned();
    }
    let decimals = if bill.baseline < 1.0 { 4 } else { 2 };
    let cost = |amount: f64| match bill.unit {
        Unit::Usd => format!("${amount:.decimals$}"),
        Unit::InputTokens => format!("{amount:.0} tokens"),
    };
    let difference = (bill.baseline - bill.actual).abs();
    let share = bill
        .ratio
        .map(|it| format!(" ({:.1}%)", (1.0 - it).abs() * 100.0));
    let change = cost(difference) + &share.unwrap_or_default();
    let verdict = match bill.actual > bill.baseline {
        _ if cost(difference) == cost(0.0) => "no difference".to_owned(),
        true => format!("a loss of {change}"),
        false => format!("a saving of {change}"),
    };
    let mut text = format!(
        "the input bill for {} was {} with Toolgate and an estimated {} without: {verdict}",
        requests(bill.requests.unsigned_abs()),
        cost(bill.actual),
        cost(bill.baseline),
    );
    if bill.unreported > 0 {
        let unreported = requests(bill.unreported.unsigned_abs());
        text += &format!("; both are estimates for {unreported} with no reported usage");
    }
    text
}
