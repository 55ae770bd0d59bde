//! Compares the conversations that a holdout left uncompressed with the others.
//!
//! A conversation's requests are not independent, and may go through several replicas. So each
//! conversation falls into one of a few buckets by its hash, the store adds up each bucket, and the
//! spread between buckets gives the intervals (the method of random groups).

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Dates, Run, Start};
use crate::{
    Bill, Item,
    statement::{Basis, Line, Prices, Unit},
    sums::{Amounts, Days, REQUESTS, Sums, amounts_of, sum},
};

const BUCKETS: u64 = 20;

/// With fewer conversations than this on either side, no interval is given.
const MIN_CONVERSATIONS: i64 = 30;

/// Student's t for 95% and the 19 degrees of freedom that the buckets leave.
const T_95: f64 = 2.093;

const CONVERSATIONS: &str = "conversations";
const BAD_CALLS: &str = "bad_calls";

/// A conversation's place in a holdout.
#[derive(Clone, Copy)]
pub struct Holdout {
    /// The same for every request of the conversation, and evenly spread.
    pub conversation: u64,
    /// Whether it goes uncompressed.
    pub is_held_out: bool,
    /// Whether this is its first request.
    pub is_first: bool,
    /// When it began.
    pub start: Start,
}

/// A request in a group that has a holdout.
pub struct Sample<'a> {
    /// The model group.
    pub group: &'a str,
    /// The model.
    pub model: &'a str,
    /// Its conversation's place.
    pub place: Holdout,
    /// The calls in its reply that did not fit their tools.
    pub bad_calls: usize,
}

/// How the two sides of one holdout compare.
#[derive(Serialize)]
pub struct Report {
    group: String,
    level: String,
    share: f64,
    #[serde(flatten)]
    dates: Dates,
    compressed_conversations: i64,
    held_out_conversations: i64,
    needed_conversations: i64,
    has_enough_data: bool,
    unit: Unit,
    /// The requests that the cost leaves out, since their models' tokens cannot be added to it.
    left_out: i64,
    /// Each is for one conversation. The cost is that of all input and output.
    cost: Measure,
    requests: Measure,
    bad_calls: Measure,
}

#[derive(Debug, Serialize)]
struct Measure {
    compressed: Option<f64>,
    held_out: Option<f64>,
    /// The 95% interval of `compressed` less `held_out`.
    difference: Option<[f64; 2]>,
}

/// One row of one day.
struct Part<'a> {
    day: u64,
    is_held_out: bool,
    bucket: usize,
    line: Line,
    sums: &'a Sums,
}

/// An amount in each bucket of one side.
type Buckets = [f64; BUCKETS as usize];

impl Sample<'_> {
    /// The row that it is added to.
    pub fn row(&self) -> String {
        let Sample { group, place, .. } = self;
        let Start { share, level, .. } = place.start;
        let (side, bucket) = (u8::from(place.is_held_out), place.conversation % BUCKETS);
        let rest = format!("{side}\t{bucket}\t{share}\t{level}\t{group}");
        place.start.run.row(self.model, &rest)
    }

    /// What it adds there.
    pub fn amounts(&self, bill: &Bill) -> Amounts {
        let mut amounts = vec![
            (CONVERSATIONS, self.place.is_first.into()),
            (REQUESTS, 1),
            (BAD_CALLS, self.bad_calls as i64),
        ];
        let tokens = &bill.account.tokens;
        amounts.extend(amounts_of(
            Item::Actual,
            tokens[Item::Actual] + tokens[Item::Replies],
        ));
        amounts
    }
}

/// One report for each group, level and share of each run since the last reset.
pub fn reports(days: &Days, current: Run, prices: Prices) -> Vec<Report> {
    let mut trials: BTreeMap<_, Vec<Part>> = BTreeMap::new();
    for (&day, rows) in days {
        for (row, sums) in rows {
            if let Some((run, model, rest)) = current.read(row)
                && let [side, bucket, share, level, group] =
                    Vec::from_iter(rest.splitn(5, '\t'))[..]
                && let Ok(bucket @ 0..BUCKETS) = bucket.parse()
            {
                trials
                    .entry((run, [group, level, share]))
                    .or_default()
                    .push(Part {
                        day,
                        is_held_out: side == "1",
                        bucket: bucket as usize,
                        line: Line::of(model, sums, prices),
                        sums,
                    });
            }
        }
    }
    let mut reports = Vec::from_iter(trials.into_iter().map(|((run, names), parts)| {
        report(
            names,
            Dates::of(run, current, parts.iter().map(|it| it.day)),
            &parts,
        )
    }));
    reports.sort_by_key(|it| it.dates.rank());
    reports
}

fn report([group, level, share]: [&str; 3], dates: Dates, parts: &[Part]) -> Report {
    let basis = Basis::of(parts.iter().map(|it| &it.line));
    let sides = |amount: &dyn Fn(&Part) -> f64| {
        let mut sides = [Buckets::default(); 2];
        for part in parts {
            sides[usize::from(part.is_held_out)][part.bucket] += amount(part);
        }
        sides
    };
    let conversations = sides(&|part| sum(part.sums, CONVERSATIONS) as f64);
    let [compressed, held_out] = conversations.map(|side| side.iter().sum::<f64>() as i64);
    let has_enough_data = compressed.min(held_out) >= MIN_CONVERSATIONS;
    let measure = |amount: &dyn Fn(&Part) -> f64| {
        let amounts = sides(amount);
        let [ours, theirs] = [0, 1].map(|side| mean(&amounts[side], &conversations[side]));
        let interval = |((ours, our_variance), (theirs, their_variance)): (Mean, Mean)| {
            let margin = T_95 * (our_variance + their_variance).sqrt();
            [ours - theirs - margin, ours - theirs + margin]
        };
        Measure {
            compressed: ours.map(|(mean, _)| mean),
            held_out: theirs.map(|(mean, _)| mean),
            difference: ours.zip(theirs).filter(|_| has_enough_data).map(interval),
        }
    };
    let left_out = parts.iter().filter(|it| !basis.covers(&it.line));
    Report {
        group: group.to_owned(),
        level: level.to_owned(),
        dates,
        share: share.parse().unwrap_or_default(),
        compressed_conversations: compressed,
        held_out_conversations: held_out,
        needed_conversations: MIN_CONVERSATIONS,
        has_enough_data,
        unit: basis.unit(),
        left_out: left_out
            .map(|it| it.line.requests)
            .fold(0, i64::saturating_add),
        cost: measure(&|part| basis.costs([&part.line])[Item::Actual]),
        requests: measure(&|part| part.line.requests as f64),
        bad_calls: measure(&|part| sum(part.sums, BAD_CALLS) as f64),
    }
}

/// An amount for one conversation, and the variance of that estimate.
type Mean = (f64, f64);

fn mean(amounts: &Buckets, conversations: &Buckets) -> Option<Mean> {
    let count: f64 = conversations.iter().sum();
    if count == 0.0 {
        return None;
    }
    let mean = amounts.iter().sum::<f64>() / count;
    let buckets = amounts.iter().zip(conversations);
    let squares: f64 = buckets
        .map(|(amount, count)| (amount - mean * count).powi(2))
        .sum();
    let correction = BUCKETS as f64 / (BUCKETS - 1) as f64;
    Some((mean, correction * squares / count.powi(2)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Account, Rates,
        sums::{Rows, add},
    };

    /// Conversations of 1 to 20 requests, each of which costs `saving` less when compressed.
    fn trial(random: &mut fastrand::Rng, conversations: usize, saving: f64) -> Report {
        let (mut rows, run) = (Rows::new(), Run::default());
        let rates = Rates::unpriced(&Default::default());
        for _ in 0..conversations {
            let (is_held_out, conversation) = (random.f64() < 0.2, random.u64(..));
            let mut account = Account::default();
            account.tokens[Item::Actual].plain = if is_held_out { 100.0 } else { 100.0 - saving };
            let bill = Bill {
                account,
                rates,
                shadow: None,
                cache_miss: None,
            };
            for request in 0..random.usize(1..=20) {
                let sample = Sample {
                    group: "default",
                    model: "m",
                    place: Holdout {
                        is_held_out,
                        conversation,
                        is_first: request == 0,
                        start: Start {
                            run,
                            day: 0,
                            level: toolgate_config::Level::High,
                            share: 0.2,
                        },
                    },
                    bad_calls: 0,
                };
                add(
                    rows.entry(sample.row()).or_default(),
                    &sample.amounts(&bill),
                );
            }
        }
        reports(&[(0, rows)].into(), run, &|_| rates).remove(0)
    }

    #[test]
    fn intervals_cover_the_true_difference_nineteen_times_in_twenty() {
        let (mut random, mut covered, mut shown) = (fastrand::Rng::with_seed(16), 0, 0);
        for _ in 0..100 {
            let [low, high] = trial(&mut random, 250, 40.0).cost.difference.unwrap();
            covered += usize::from((low..=high).contains(&(-40.0 * 10.5)));
            shown += usize::from(high < 0.0);
        }
        assert!(covered >= 90 && shown >= 90, "{covered}, {shown}");
    }

    #[test]
    fn few_conversations_give_no_interval() {
        let report = trial(&mut fastrand::Rng::with_seed(16), 60, 40.0);
        assert!(!report.has_enough_data && report.cost.difference.is_none());
    }
}
