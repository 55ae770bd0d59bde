//! Accounts as the named whole numbers that the store adds up, and back.
//!
//! A sum is named by its item and class, such as `actual.read`, and counts thousandths of a token.
//! A row holds one model, whose name ends the row's. Earlier releases stored costs instead of
//! tokens, under other names; those sums stay where they are, and are read beside the new ones.

use std::{collections::BTreeMap, sync::LazyLock};

use crate::{Account, Figures, Item, Lever, Tokens, Use};

const PARTS_OF_A_TOKEN: f64 = 1e3;
const PARTS_OF_A_DOLLAR: f64 = 1e9;

pub(crate) const REQUESTS: &str = "bill_requests";
const UNREPORTED: &str = "bill_unreported";

/// By item and class.
static NAMES: LazyLock<Vec<[String; 5]>> = LazyLock::new(|| {
    let names = |item: Item| Tokens::CLASSES.map(|class| format!("{}.{class}", item.name()));
    Item::all().map(names).collect()
});

/// What is added to some sums.
pub type Amounts = Vec<(&'static str, i64)>;
/// Sums by name.
pub type Sums = BTreeMap<String, i64>;
/// The sums of each row of a table.
pub type Rows = BTreeMap<String, Sums>;
/// A table's rows by day, counted from 1970.
pub type Days = BTreeMap<u64, Rows>;

/// The row of a model and something within it: a caller, a tool, or nothing.
pub fn row(within: &str, model: &str) -> String {
    [&within.replace('\t', " "), "\t", model].concat()
}

/// The two names that [`row`] joined.
pub fn split_row(row: &str) -> (&str, &str) {
    row.split_once('\t').unwrap_or_default()
}

pub(crate) fn sum(sums: &Sums, name: &str) -> i64 {
    sums.get(name).copied().unwrap_or(0)
}

/// Adds `amounts` to `sums`, name by name.
pub fn add(sums: &mut Sums, amounts: &[(&str, i64)]) {
    for (name, amount) in amounts {
        sums.insert((*name).to_owned(), sum(sums, name).saturating_add(*amount));
    }
}

/// What `tokens` add as `item`.
pub fn amounts_of(item: Item, tokens: Tokens) -> impl Iterator<Item = (&'static str, i64)> {
    let names = NAMES[item.position()].iter().map(String::as_str);
    let parts = tokens
        .to_array()
        .map(|count| (count * PARTS_OF_A_TOKEN).round() as i64);
    names.zip(parts).filter(|(_, parts)| *parts != 0)
}

pub(crate) fn tokens_in(sums: &Sums, item: Item) -> Tokens {
    Tokens::from_fn(|class| sum(sums, &NAMES[item.position()][class]) as f64 / PARTS_OF_A_TOKEN)
}

impl Account {
    /// Its counts, and these of its items.
    pub fn amounts(&self, items: impl IntoIterator<Item = Item>) -> Amounts {
        let mut amounts = vec![(REQUESTS, self.requests), (UNREPORTED, self.unreported)];
        for item in items {
            amounts.extend(amounts_of(item, self.tokens[item]));
        }
        amounts
    }

    pub(crate) fn read(sums: &Sums) -> Account {
        let mut account = Account {
            requests: sum(sums, REQUESTS),
            unreported: sum(sums, UNREPORTED),
            ..Account::default()
        };
        for item in Item::all() {
            account.tokens[item] = tokens_in(sums, item);
        }
        account
    }
}

/// The costs that an earlier release has stored in a row. They have no output and no items.
#[derive(Default)]
pub(crate) struct StoredCosts {
    /// In uncached input tokens.
    pub tokens: Figures<f64>,
    /// Of what had a price at the time.
    pub dollars: Figures<f64>,
    /// The requests and own calls that had none.
    pub unpriced: i64,
}

impl StoredCosts {
    pub fn read(sums: &Sums) -> StoredCosts {
        let costs = |names: [&str; 3], parts: f64| {
            let [actual, baseline, own] = names.map(|name| sum(sums, name) as f64 / parts);
            let mut costs = Figures::default();
            (
                costs[Item::Actual],
                costs[Item::Baseline],
                costs[Item::OwnCalls],
            ) = (actual, baseline, own);
            costs[Item::Saved(Lever::Unitemised)] = baseline - actual;
            costs[Item::Spent(Use::Unitemised)] = actual;
            costs
        };
        StoredCosts {
            tokens: costs(
                ["bill_actual", "bill_baseline", "bill_own"],
                PARTS_OF_A_TOKEN,
            ),
            dollars: costs(
                ["bill_actual_usd", "bill_baseline_usd", "bill_own_usd"],
                PARTS_OF_A_DOLLAR,
            ),
            unpriced: sum(sums, "bill_unpriced"),
        }
    }
}
