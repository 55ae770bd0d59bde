//! Lines added up, with the gateway and without it.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::IntoStaticStr;

use super::line::Line;
use crate::{Figures, Item};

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

/// What lines can be added up in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Dollars, which leaves out the models with no price.
    Dollars,
    /// The uncached input tokens of this model, which leaves out all others.
    Tokens(String),
}

/// The bill with output included.
#[derive(Clone, Debug, Serialize)]
pub struct Whole {
    /// With the gateway.
    pub actual: f64,
    /// Without it.
    pub baseline: f64,
    /// The first over the second, if that is not 0.
    pub ratio: Option<f64>,
    /// What they are in.
    pub unit: Unit,
    /// The model whose tokens they are, unless they are dollars.
    pub model: Option<String>,
    /// How many requests they leave out.
    pub left_out: i64,
}

/// The whole bill of some lines, and beside it the bill without the replies' output.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The first figure.
    pub whole: Whole,
    /// The input and hidden rounds of all models, with the gateway.
    pub actual: f64,
    /// Their input without it.
    pub baseline: f64,
    /// The first over the second, if that is not 0.
    pub ratio: Option<f64>,
    /// Dollars only if every model has a price.
    pub unit: Unit,
    /// The part of `actual` that is the gateway's own calls to models.
    pub own_calls: f64,
    /// How many requests.
    pub requests: i64,
    /// How many of those had no usage from the upstream.
    pub unreported: i64,
    /// Where only some models have a price, their part of `actual` and `baseline` in dollars.
    priced: Option<Priced>,
}

#[derive(Clone, Debug, Serialize)]
struct Priced {
    actual: f64,
    baseline: f64,
    ratio: Option<f64>,
}

fn ratio(actual: f64, baseline: f64) -> Option<f64> {
    (baseline > 0.0).then(|| actual / baseline)
}

impl Unit {
    /// The input bill of `lines` with the gateway and without it. In tokens it is that of all models.
    pub fn input_bills(self, lines: &[Line]) -> [f64; 2] {
        let cost = |line: &Line, item| match self {
            Unit::Usd => line.dollars[item],
            Unit::InputTokens => line.tokens[item],
        };
        [Item::Actual, Item::Baseline]
            .map(|item| self.round(lines.iter().map(|it| cost(it, item)).sum()))
    }

    /// An amount less the noise that adding fractions leaves.
    fn round(self, amount: f64) -> f64 {
        let parts = if self == Unit::Usd { 1e9 } else { 1e3 };
        (amount * parts).round() / parts + 0.0
    }
}

impl Basis {
    /// Dollars, if any client's request cost some. Otherwise the model with the most requests, and
    /// so too if a rare request to another cost next to nothing.
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a Line>) -> Basis {
        const RARE: i64 = 10;
        const CENT: f64 = 0.01;
        let mut requests: BTreeMap<&str, i64> = BTreeMap::new();
        let (mut has_own_dollars, mut paid, mut paid_requests) = (false, 0.0, 0);
        for line in lines {
            let cost = line.dollars[Item::Actual] - line.dollars[Item::OwnCalls];
            has_own_dollars |= line.dollars[Item::OwnCalls] > 0.0;
            if line.requests > 0 && cost > 0.0 {
                (paid, paid_requests) = (paid + cost, paid_requests + line.requests);
            } else {
                *requests.entry(&line.model).or_default() += line.requests;
            }
        }
        let is_rare = requests.values().any(|count| count / RARE >= paid_requests);
        if paid > 0.0 && (paid >= CENT || !is_rare) {
            return Basis::Dollars;
        }
        match requests.into_iter().max_by_key(|(_, count)| *count) {
            Some((model, count)) if count > 0 || !has_own_dollars => {
                Basis::Tokens(model.to_owned())
            }
            _ => Basis::Dollars,
        }
    }

    /// The unit of its figures.
    pub fn unit(&self) -> Unit {
        match self {
            Basis::Dollars => Unit::Usd,
            Basis::Tokens(_) => Unit::InputTokens,
        }
    }

    /// Whether all of `line` counts.
    pub fn covers(&self, line: &Line) -> bool {
        self.left_out_of(line).is_none()
    }

    fn left_out_of(&self, line: &Line) -> Option<i64> {
        match self {
            Basis::Dollars => line.unpriced,
            Basis::Tokens(model) => (line.model != *model).then_some(line.requests),
        }
    }

    /// The costs of as much of `lines` as it covers.
    pub fn costs<'a>(&self, lines: impl IntoIterator<Item = &'a Line>) -> Figures<f64> {
        let mut costs = Figures::default();
        for line in lines {
            match self {
                Basis::Dollars => costs += &line.dollars,
                Basis::Tokens(_) if self.covers(line) => costs += &line.tokens,
                Basis::Tokens(_) => {}
            }
        }
        costs
    }
}

impl Summary {
    /// On the basis that suits the lines.
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a Line> + Clone) -> Summary {
        Summary::on(&Basis::of(lines.clone()), lines)
    }

    /// With `whole` on this basis.
    pub fn on<'a>(basis: &Basis, lines: impl IntoIterator<Item = &'a Line> + Clone) -> Summary {
        let (mut requests, mut unreported, mut left_out) = (0_i64, 0_i64, 0_i64);
        let (mut tokens, mut is_all_priced) = (Figures::<f64>::default(), true);
        for line in lines.clone() {
            requests = requests.saturating_add(line.requests);
            unreported = unreported.saturating_add(line.unreported);
            left_out = left_out.saturating_add(basis.left_out_of(line).unwrap_or(0));
            is_all_priced &= line.unpriced.is_none();
            tokens += &line.tokens;
        }
        let dollars = Basis::Dollars
            .costs(lines.clone())
            .map(|it| Unit::Usd.round(it));
        let (unit, input) = match is_all_priced && tokens[Item::Actual] > 0.0 {
            true => (Unit::Usd, dollars.clone()),
            false => (
                Unit::InputTokens,
                tokens.map(|it| Unit::InputTokens.round(it)),
            ),
        };
        let priced = Priced {
            actual: dollars[Item::Actual],
            baseline: dollars[Item::Baseline],
            ratio: ratio(dollars[Item::Actual], dollars[Item::Baseline]),
        };
        let costs = basis.costs(lines);
        let [actual, baseline] = [Item::Actual, Item::Baseline]
            .map(|it| basis.unit().round(costs[it] + costs[Item::Replies]));
        Summary {
            whole: Whole {
                actual,
                baseline,
                ratio: ratio(actual, baseline),
                unit: basis.unit(),
                model: match basis {
                    Basis::Dollars => None,
                    Basis::Tokens(model) => Some(model.clone()),
                },
                left_out,
            },
            actual: input[Item::Actual],
            baseline: input[Item::Baseline],
            ratio: ratio(input[Item::Actual], input[Item::Baseline]),
            unit,
            own_calls: input[Item::OwnCalls],
            requests,
            unreported,
            priced: (unit != Unit::Usd && priced.actual > 0.0).then_some(priced),
        }
    }
}
