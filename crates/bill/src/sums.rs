//! Costs as the whole numbers that the store adds up, and as they are shown again.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::IntoStaticStr;

use crate::Bill;

const PARTS_OF_A_TOKEN: f64 = 1e3;
const PARTS_OF_A_DOLLAR: f64 = 1e9;

/// An upstream may report any usage, and a total must not overflow on its word.
const MAX_PARTS: f64 = 1e13;

/// The names of a cost's two sums: in input tokens, and in dollars where there is a price.
#[derive(Clone, Copy)]
pub struct Cost(&'static str, &'static str);

/// The input bill with the gateway.
pub const ACTUAL: Cost = Cost("bill_actual", "bill_actual_usd");
/// The input bill without it.
pub const BASELINE: Cost = Cost("bill_baseline", "bill_baseline_usd");
/// The part of `ACTUAL` that the gateway's own calls to other models cost.
const OWN_CALLS: Cost = Cost("bill_own", "bill_own_usd");
pub(crate) const REQUESTS: &str = "bill_requests";
const UNREPORTED: &str = "bill_unreported";
/// The requests and own calls with no price.
pub(crate) const UNPRICED: &str = "bill_unpriced";

/// What one request adds to some sums.
pub type Amounts = Vec<(&'static str, i64)>;
/// Sums by name.
pub type Sums = BTreeMap<String, i64>;
/// The sums of each row of a table.
pub type Rows = BTreeMap<String, Sums>;

/// What a cost is shown in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    /// Dollars.
    Usd,
    /// Uncached input tokens.
    InputTokens,
}

/// Costs with the gateway and without it, in dollars only if all of them have a price.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Comparison {
    /// With the gateway.
    pub actual: f64,
    /// Without it.
    pub baseline: f64,
    /// The first over the second, if that is not 0.
    pub ratio: Option<f64>,
    /// What the costs are in.
    pub unit: Unit,
    /// The part of `actual` that is the gateway's own calls to models.
    pub own_calls: f64,
    /// How many requests they are of.
    pub requests: i64,
    /// How many of those had no usage from the upstream.
    pub unreported: i64,
}

pub(crate) fn sum(sums: &Sums, name: &str) -> i64 {
    sums.get(name).copied().unwrap_or(0)
}

/// Adds `more` to `sums`, name by name.
pub fn add_sums(sums: &mut Sums, more: &Sums) {
    for (name, amount) in more {
        sums.insert(name.clone(), sum(sums, name).saturating_add(*amount));
    }
}

/// The sums of one request.
pub fn to_sums(amounts: Amounts) -> Sums {
    let owned = |(name, amount): (&str, i64)| (name.to_owned(), amount);
    amounts.into_iter().map(owned).collect()
}

impl Cost {
    pub(crate) fn amounts(self, tokens: f64, dollars: Option<f64>) -> [(&'static str, i64); 2] {
        let parts = |amount: f64| amount.clamp(0.0, MAX_PARTS).round() as i64;
        let dollars = tokens * dollars.unwrap_or(0.0);
        [
            (self.0, parts(tokens * PARTS_OF_A_TOKEN)),
            (self.1, parts(dollars * PARTS_OF_A_DOLLAR)),
        ]
    }

    /// This cost among `sums`.
    pub fn read(self, sums: &Sums, unit: Unit) -> f64 {
        match unit {
            Unit::InputTokens => sum(sums, self.0) as f64 / PARTS_OF_A_TOKEN,
            Unit::Usd => sum(sums, self.1) as f64 / PARTS_OF_A_DOLLAR,
        }
    }
}

impl Unit {
    /// Dollars, if all that was added up had a price.
    pub fn of(sums: &Sums) -> Unit {
        if sum(sums, UNPRICED) == 0 && sum(sums, ACTUAL.0) > 0 {
            Unit::Usd
        } else {
            Unit::InputTokens
        }
    }
}

impl Bill {
    /// What it adds to the bill.
    pub fn amounts(&self) -> Amounts {
        let mut amounts = vec![
            (REQUESTS, 1),
            (UNREPORTED, self.is_unreported.into()),
            (UNPRICED, self.dollars.is_none().into()),
        ];
        amounts.extend(ACTUAL.amounts(self.actual, self.dollars));
        amounts.extend(BASELINE.amounts(self.baseline, self.dollars));
        amounts
    }

    /// This request alone.
    pub fn comparison(&self) -> Comparison {
        let (unit, price, parts) = match self.dollars {
            Some(dollars) => (Unit::Usd, dollars, PARTS_OF_A_DOLLAR),
            None => (Unit::InputTokens, 1.0, 1.0),
        };
        Comparison {
            actual: (self.actual * price * parts).round() / parts,
            baseline: (self.baseline * price * parts).round() / parts,
            ratio: (self.baseline > 0.0).then(|| self.actual / self.baseline),
            unit,
            own_calls: 0.0,
            requests: 1,
            unreported: self.is_unreported.into(),
        }
    }
}

/// What the gateway's own calls to a model add.
pub fn own_call_amounts(tokens: f64, dollars: Option<f64>) -> Amounts {
    let mut amounts = vec![(UNPRICED, dollars.is_none().into())];
    amounts.extend(ACTUAL.amounts(tokens, dollars));
    amounts.extend(OWN_CALLS.amounts(tokens, dollars));
    amounts
}

impl Comparison {
    /// In the unit that the sums allow.
    pub fn of(sums: &Sums) -> Comparison {
        Comparison::in_unit(sums, Unit::of(sums))
    }

    /// In dollars, what has no price is left out.
    pub fn in_unit(sums: &Sums, unit: Unit) -> Comparison {
        let (actual, baseline) = (ACTUAL.read(sums, unit), BASELINE.read(sums, unit));
        Comparison {
            actual,
            baseline,
            ratio: (baseline > 0.0).then(|| actual / baseline),
            unit,
            own_calls: OWN_CALLS.read(sums, unit),
            requests: sum(sums, REQUESTS),
            unreported: sum(sums, UNREPORTED),
        }
    }
}
