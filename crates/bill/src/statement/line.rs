//! One row of sums, priced.

use std::time::{Duration, SystemTime};

use crate::{
    Account, Bill, Figures, Item, Rates, Tokens,
    sums::{Days, Rows, StoredCosts, Sums, split_row},
};

/// Gives a model's prices by its name.
pub type Prices<'a> = &'a dyn Fn(&str) -> Rates;

/// The requests of one model, of one day and caller where a table tells those apart.
#[derive(Default)]
pub struct Line {
    /// As `2027-01-31`, in UTC.
    pub day: String,
    /// Empty for the models past a limit on rows.
    pub model: String,
    /// Empty for a caller with no name, and for the gateway's own calls.
    pub caller: String,
    /// How many requests.
    pub requests: i64,
    /// How many of them had no usage from the upstream.
    pub unreported: i64,
    /// The tokens that were paid for, output included.
    pub used: Tokens,
    /// The costs in uncached input tokens.
    pub(crate) tokens: Figures<f64>,
    /// The costs of what has a price.
    pub(crate) dollars: Figures<f64>,
    /// How many of the requests have none, if anything has none.
    pub(crate) unpriced: Option<i64>,
}

/// A day, counted from 1970, as `2027-01-31`.
pub fn date(day: u64) -> String {
    let start = SystemTime::UNIX_EPOCH + Duration::from_hours(24 * day);
    let mut date = humantime::format_rfc3339(start).to_string();
    date.truncate("2000-01-01".len());
    date
}

impl Line {
    /// In the order of days, then of callers and models.
    pub fn of_days(days: &Days, prices: Prices) -> Vec<Line> {
        let of_day = |(day, rows): (&u64, &Rows)| {
            let day = date(*day);
            Line::of_rows(rows, prices)
                .into_iter()
                .map(move |line| Line {
                    day: day.clone(),
                    ..line
                })
        };
        days.iter().flat_map(of_day).collect()
    }

    /// One for each row that has a cost.
    pub fn of_rows(rows: &Rows, prices: Prices) -> Vec<Line> {
        let lines = rows.iter().map(|(row, sums)| {
            let (caller, model) = split_row(row);
            Line {
                caller: caller.to_owned(),
                ..Line::of(model, sums, prices)
            }
        });
        lines
            .filter(|line| line.requests > 0 || line.tokens[Item::Actual] > 0.0)
            .collect()
    }

    pub(crate) fn of(model: &str, sums: &Sums, prices: Prices) -> Line {
        let (account, stored, rates) =
            (Account::read(sums), StoredCosts::read(sums), prices(model));
        let mut line = Line::priced(model, &account, &rates);
        let has_tokens = line.tokens[Item::Actual] > 0.0;
        line.tokens += &stored.tokens;
        match rates.dollars {
            Some(price) if stored.unpriced > 0 => {
                line.dollars += &stored.tokens.map(|it| it * price)
            }
            _ => line.dollars += &stored.dollars,
        }
        if rates.dollars.is_none() && !has_tokens {
            line.unpriced = (stored.unpriced > 0).then_some(stored.unpriced.min(line.requests));
        }
        line
    }

    /// One request, at the prices of its time.
    pub fn of_bill(model: &str, bill: &Bill) -> Line {
        Line::priced(model, &bill.account, &bill.rates)
    }

    fn priced(model: &str, account: &Account, rates: &Rates) -> Line {
        let tokens = account.tokens.map(|it| it.cost(rates));
        Line {
            model: model.to_owned(),
            requests: account.requests,
            unreported: account.unreported,
            used: account.tokens[Item::Actual] + account.tokens[Item::Replies],
            dollars: tokens.map(|it| it * rates.dollars.unwrap_or(0.0)),
            unpriced: rates.dollars.is_none().then_some(account.requests),
            tokens,
            ..Line::default()
        }
    }
}
