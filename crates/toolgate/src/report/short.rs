//! A statement in three or four lines.

use toolgate_bill::statement::{Amount, Statement};

use super::money::{Money, estimate, name, requests, verdict};

const MAX_ITEMS: usize = 4;

pub fn closing_lines(statement: &Statement) -> Vec<String> {
    let (total, bill) = (&statement.total, &statement.total.whole);
    if total.requests <= 0 {
        return vec![
            "no model answered a request through the gateway, so there is no bill".to_owned(),
        ];
    }
    let money = Money::of(bill);
    let mut first = format!(
        "the bill for {} was {} with Toolgate and an estimated {} without: {}",
        requests((total.requests - bill.left_out).unsigned_abs()),
        money.cost(bill.actual),
        money.cost(bill.baseline),
        verdict(bill),
    );
    if total.unreported > 0 {
        let unreported = requests(total.unreported.unsigned_abs());
        first += &format!("; both are estimates for {unreported} with no reported usage");
    }
    let mut lines = vec![first];
    if let Some(model) = statement.left_out().find(|it| it.bill.requests > 0) {
        let (count, model) = (
            requests(bill.left_out.unsigned_abs()),
            name(&model.name, "other models"),
        );
        lines.push(format!(
            "that leaves out {count} to other models, such as {model}"
        ));
    }

    let share = |it: &Amount| {
        format!(
            "{} {:.0}%",
            it.label.to_lowercase().replace(',', ""),
            100.0 * it.amount / bill.actual
        )
    };
    let uses = statement
        .spent_on
        .iter()
        .filter(|it| it.amount >= 0.005 * bill.actual);
    let uses = Vec::from_iter(uses.take(MAX_ITEMS).map(share));
    if !uses.is_empty() {
        lines.push(format!("it went on {}", uses.join(", ")));
    }
    lines.extend(statement.advice.first().map(|it| {
        format!(
            "to save more: {}: {}",
            lower_first(&it.label),
            estimate(it, bill)
        )
    }));
    lines
}

fn lower_first(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_lowercase() + rest
}
