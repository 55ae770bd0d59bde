//! Costs in words. A loss is always named as one.

use toolgate_bill::statement::{Amount, Unit, Whole};

/// The most characters of a name that a client chose.
const MAX_NAME: usize = 28;

/// Writes the costs of one bill alike.
#[derive(Clone, Copy)]
pub struct Money {
    unit: Unit,
    decimals: usize,
}

impl Money {
    pub fn of(bill: &Whole) -> Money {
        let decimals = match bill.unit {
            Unit::InputTokens => 0,
            Unit::Usd if bill.baseline.max(bill.actual) < 1.0 => 4,
            Unit::Usd => 2,
        };
        Money {
            unit: bill.unit,
            decimals,
        }
    }

    /// Without the name of its unit, unless that is dollars.
    pub fn figure(self, amount: f64) -> String {
        let digits = format!("{:.*}", self.decimals, amount.abs());
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        let sign = if amount < 0.0 && self.is_visible(amount) {
            "-"
        } else {
            ""
        };
        let symbol = if self.unit == Unit::Usd { "$" } else { "" };
        format!("{sign}{symbol}{}{fraction}", grouped(whole))
    }

    pub fn cost(self, amount: f64) -> String {
        match self.unit {
            Unit::Usd => self.figure(amount),
            Unit::InputTokens => format!("{} tokens", self.figure(amount)),
        }
    }

    /// Whether it does not round to nothing.
    pub fn is_visible(self, amount: f64) -> bool {
        amount.abs() * 10_f64.powi(self.decimals as i32) >= 0.5
    }
}

fn grouped(digits: &str) -> String {
    let mut text = String::new();
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

pub fn percent(part: f64, whole: f64) -> String {
    match whole > 0.0 {
        true => format!("{:.1}%", 100.0 * part / whole),
        false => "-".to_owned(),
    }
}

pub fn requests(count: u64) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} request{ending}", grouped(&count.to_string()))
}

/// Such as "a saving of $1.20 (8.0%)".
pub fn verdict(bill: &Whole) -> String {
    let (money, saved) = (Money::of(bill), bill.baseline - bill.actual);
    if !money.is_visible(saved) {
        return "no difference".to_owned();
    }
    let kind = if saved > 0.0 { "saving" } else { "loss" };
    let share = bill
        .ratio
        .map(|_| format!(" ({})", percent(saved.abs(), bill.baseline)));
    format!(
        "a {kind} of {}{}",
        money.cost(saved.abs()),
        share.unwrap_or_default()
    )
}

/// Such as "about $1.20 (8%) less".
pub fn estimate(advice: &Amount, bill: &Whole) -> String {
    let (cost, share) = (
        Money::of(bill).cost(advice.amount),
        100.0 * advice.amount / bill.actual,
    );
    format!("about {cost} ({share:.0}%) less")
}

/// A name that a client chose, which must neither drive the terminal nor fill it.
pub fn name(text: &str, unnamed: &str) -> String {
    let shown = Vec::from_iter(text.chars().flat_map(|it| match it {
        '"' | '\'' | '\\' => vec![it],
        _ => it.escape_debug().collect(),
    }));
    match shown.len() {
        0 => unnamed.to_owned(),
        1..=MAX_NAME => String::from_iter(shown),
        // Names of one family differ at their ends.
        length => format!("...{}", String::from_iter(&shown[length + 3 - MAX_NAME..])),
    }
}
