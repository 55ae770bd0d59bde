//! Compares the conversations that a holdout left uncompressed with the others.
//!
//! A conversation's requests are not independent, and may go through several replicas. So each
//! conversation falls into one of a few buckets by its hash, the store adds up each bucket, and the
//! spread between buckets gives the intervals (the method of random groups).

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    Bill,
    sums::{ACTUAL, Amounts, REQUESTS, Rows, Sums, UNPRICED, Unit, add_sums, sum},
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
}

/// A request in a group that has a holdout.
pub struct Sample<'a> {
    /// The model group.
    pub group: &'a str,
    /// The configured level. A change to it starts a new comparison.
    pub level: &'a str,
    /// The configured share, likewise.
    pub share: f64,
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
    compressed_conversations: i64,
    held_out_conversations: i64,
    needed_conversations: i64,
    has_enough_data: bool,
    unit: Unit,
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

/// The buckets of the compressed conversations, and of those held out.
type Sides = [Vec<Sums>; 2];

impl Sample<'_> {
    /// The row that it is added to.
    pub fn row(&self) -> String {
        let Sample {
            group,
            level,
            share,
            place,
            ..
        } = self;
        let (side, bucket) = (u8::from(place.is_held_out), place.conversation % BUCKETS);
        format!("{side}\t{bucket}\t{share}\t{level}\t{group}")
    }

    /// What it adds there.
    pub fn amounts(&self, bill: &Bill) -> Amounts {
        let mut amounts = vec![
            (CONVERSATIONS, self.place.is_first.into()),
            (REQUESTS, 1),
            (BAD_CALLS, self.bad_calls as i64),
            (UNPRICED, bill.dollars.is_none().into()),
        ];
        amounts.extend(ACTUAL.amounts(bill.actual + bill.output, bill.dollars));
        amounts
    }
}

/// One report for each group, level and share.
pub fn reports(rows: Rows) -> Vec<Report> {
    let mut trials: BTreeMap<[String; 3], Sides> = BTreeMap::new();
    for (row, sums) in rows {
        if let [side, _, share, level, group] = row.splitn(5, '\t').collect::<Vec<_>>()[..] {
            let sides = trials.entry([group, level, share].map(str::to_owned));
            sides.or_default()[usize::from(side == "1")].push(sums);
        }
    }
    let reports = trials.into_iter().map(|(name, sides)| report(name, &sides));
    reports.collect()
}

fn report([group, level, share]: [String; 3], sides: &Sides) -> Report {
    let mut whole = Sums::new();
    for bucket in sides.iter().flatten() {
        add_sums(&mut whole, bucket);
    }
    let unit = Unit::of(&whole);
    let [compressed, held_out] = sides.each_ref().map(|side| conversations(side));
    let has_enough_data = compressed.min(held_out) >= MIN_CONVERSATIONS;
    let measure = |amount: &dyn Fn(&Sums) -> f64| {
        let [ours, theirs] = sides.each_ref().map(|side| mean(side, amount));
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
    Report {
        group,
        level,
        share: share.parse().unwrap_or_default(),
        compressed_conversations: compressed,
        held_out_conversations: held_out,
        needed_conversations: MIN_CONVERSATIONS,
        has_enough_data,
        unit,
        cost: measure(&|sums| ACTUAL.read(sums, unit)),
        requests: measure(&|sums| sum(sums, REQUESTS) as f64),
        bad_calls: measure(&|sums| sum(sums, BAD_CALLS) as f64),
    }
}

fn conversations(buckets: &[Sums]) -> i64 {
    buckets.iter().map(|sums| sum(sums, CONVERSATIONS)).sum()
}

/// An amount for one conversation, and the variance of that estimate.
type Mean = (f64, f64);

fn mean(buckets: &[Sums], amount: &dyn Fn(&Sums) -> f64) -> Option<Mean> {
    let count = conversations(buckets) as f64;
    if count == 0.0 {
        return None;
    }
    let mean = buckets.iter().map(amount).sum::<f64>() / count;
    let mut squares = 0.0;
    for bucket in buckets {
        squares += (amount(bucket) - mean * sum(bucket, CONVERSATIONS) as f64).powi(2);
    }
    let correction = BUCKETS as f64 / (BUCKETS - 1) as f64;
    Some((mean, correction * squares / count.powi(2)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sums::to_sums;

    /// Conversations of 1 to 20 requests, each of which costs `saving` less when compressed.
    fn trial(random: &mut fastrand::Rng, conversations: usize, saving: f64) -> Report {
        let mut rows = Rows::new();
        for _ in 0..conversations {
            let (is_held_out, conversation) = (random.f64() < 0.2, random.u64(..));
            let bill = Bill {
                actual: if is_held_out { 100.0 } else { 100.0 - saving },
                ..Bill::default()
            };
            for request in 0..random.usize(1..=20) {
                let sample = Sample {
                    group: "default",
                    level: "high",
                    share: 0.2,
                    place: Holdout {
                        is_held_out,
                        conversation,
                        is_first: request == 0,
                    },
                    bad_calls: 0,
                };
                let sums = to_sums(sample.amounts(&bill));
                add_sums(rows.entry(sample.row()).or_default(), &sums);
            }
        }
        reports(rows).remove(0)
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
