//! Named sums for the dashboard: over all time, and for each five minutes of the last day.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

const STEP_SECONDS: u64 = 300;
const STEPS: u64 = 24 * 3600 / STEP_SECONDS;

type Sums = BTreeMap<&'static str, i64>;

#[derive(Default)]
pub struct Totals(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    all: Sums,
    steps: BTreeMap<u64, Sums>,
}

/// The totals at one moment. A name that nothing was added to is absent.
pub struct Snapshot {
    pub all: BTreeMap<String, i64>,
    /// Every step of the last 24 hours, oldest first, by its start in Unix seconds. The last is still filling.
    pub buckets: Vec<(u64, BTreeMap<String, i64>)>,
}

fn current_step() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / STEP_SECONDS
}

impl Totals {
    pub fn add(&self, amounts: &[(&'static str, i64)]) {
        let step = current_step();
        let Ledger { all, steps } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if steps.len() as u64 > STEPS {
            steps.pop_first();
        }
        for sums in [all, steps.entry(step).or_default()] {
            for &(name, amount) in amounts.iter().filter(|(_, amount)| *amount != 0) {
                let sum = sums.entry(name).or_default();
                *sum = sum.saturating_add(amount);
            }
        }
    }

    pub async fn read(&self) -> Snapshot {
        let (ledger, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), current_step());
        let owned = |sums: &Sums| sums.iter().map(|(name, sum)| ((*name).to_owned(), *sum)).collect();
        let bucket = |step| (step * STEP_SECONDS, ledger.steps.get(&step).map(owned).unwrap_or_default());
        Snapshot { all: owned(&ledger.all), buckets: (now.saturating_sub(STEPS - 1)..=now).map(bucket).collect() }
    }
}
