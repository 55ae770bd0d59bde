//! Named sums for the dashboard: over all time, and for each five minutes of the last day.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use tokio::sync::Notify;

use super::Shared;

const STEP_SECONDS: u64 = 300;
const STEPS: usize = 24 * 3600 / STEP_SECONDS as usize;

/// The least time between two additions to the shared totals.
const SHARING_PAUSE: Duration = Duration::from_millis(100);

/// Amounts by the start of their step.
pub(super) type Amounts = BTreeMap<u64, BTreeMap<&'static str, i64>>;

pub struct Totals {
    /// What the shared store has not been given. With no such store, everything.
    fresh: Mutex<Amounts>,
    has_fresh: Notify,
    /// The shared totals as last seen. Locked while amounts move there, so that a reader counts each once.
    stored: tokio::sync::Mutex<Snapshot>,
    shared: Option<Arc<Shared>>,
}

/// The totals at one moment. A name that nothing was added to is absent.
#[derive(Default)]
pub struct Snapshot {
    pub all: BTreeMap<String, i64>,
    /// Every step of the last 24 hours, oldest first, by its start in Unix seconds. The last is still filling.
    pub buckets: Vec<(u64, BTreeMap<String, i64>)>,
}

fn last_day() -> RangeInclusive<u64> {
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs();
    let start = now - now % STEP_SECONDS;
    start.saturating_sub((STEPS as u64 - 1) * STEP_SECONDS)..=start
}

fn starts(day: RangeInclusive<u64>) -> impl Iterator<Item = u64> {
    day.step_by(STEP_SECONDS as usize)
}

fn raise<K: Ord>(sums: &mut BTreeMap<K, i64>, name: K, amount: i64) {
    let sum = sums.entry(name).or_default();
    *sum = sum.saturating_add(amount);
}

impl Snapshot {
    fn plus(&self, amounts: &Amounts, day: RangeInclusive<u64>) -> Snapshot {
        let mut all = self.all.clone();
        let mut buckets: BTreeMap<_, _> = starts(day.clone())
            .map(|start| (start, BTreeMap::new()))
            .collect();
        buckets.extend(
            self.buckets
                .iter()
                .filter(|(start, _)| day.contains(start))
                .cloned(),
        );
        for (start, amounts) in amounts {
            for sums in [Some(&mut all), buckets.get_mut(start)]
                .into_iter()
                .flatten()
            {
                amounts
                    .iter()
                    .for_each(|(name, amount)| raise(sums, (*name).to_owned(), *amount));
            }
        }
        Snapshot {
            all,
            buckets: buckets.into_iter().collect(),
        }
    }
}

impl Totals {
    pub(super) fn start(shared: Option<Arc<Shared>>) -> Arc<Totals> {
        let (fresh, has_fresh, stored) = Default::default();
        let totals = Arc::new(Totals {
            fresh,
            has_fresh,
            stored,
            shared: shared.clone(),
        });
        if let Some(shared) = shared {
            tokio::spawn(totals.clone().share(shared));
        }
        totals
    }

    pub fn add(&self, amounts: &[(&'static str, i64)]) {
        self.add_at(*last_day().end(), amounts);
    }

    fn add_at(&self, start: u64, amounts: &[(&'static str, i64)]) {
        let mut fresh = self.fresh();
        if fresh.is_empty() {
            self.has_fresh.notify_one();
        }
        // With so many steps the two oldest are both over a day old, and count only toward the sum of all time.
        if fresh.len() > STEPS + 1
            && let Some(((_, oldest), mut next)) = fresh.pop_first().zip(fresh.first_entry())
        {
            oldest
                .into_iter()
                .for_each(|(name, amount)| raise(next.get_mut(), name, amount));
        }
        let sums = fresh.entry(start).or_default();
        amounts
            .iter()
            .filter(|(_, amount)| *amount != 0)
            .for_each(|(name, amount)| raise(sums, name, *amount));
    }

    /// The totals of all replicas. While the shared store is down: its last figures, and this gateway's since.
    pub async fn read(&self) -> Snapshot {
        let (mut stored, day) = (self.stored.lock().await, last_day());
        if let Some(shared) = &self.shared
            && let Some(current) = shared.totals(starts(day.clone()).collect()).await
        {
            *stored = current;
        }
        stored.plus(&self.fresh(), day)
    }

    fn fresh(&self) -> MutexGuard<'_, Amounts> {
        self.fresh.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn share(self: Arc<Self>, shared: Arc<Shared>) {
        loop {
            self.has_fresh.notified().await;
            shared.connected().await;
            let mut stored = self.stored.lock().await;
            let amounts = std::mem::take(&mut *self.fresh());
            shared.add_totals(&amounts).await;
            *stored = stored.plus(&amounts, last_day());
            drop(stored);
            tokio::time::sleep(SHARING_PAUSE).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn old_steps_leave_the_chart_and_stay_in_the_sum() {
        let (totals, now) = (Totals::start(None), *last_day().end());
        for age in (0..1000).rev() {
            totals.add_at(
                now - age * STEP_SECONDS,
                &[("saved", 3), ("saved", -1), ("unused", 0)],
            );
        }
        assert!(totals.fresh().len() <= STEPS + 2);
        let snapshot = Snapshot::default().plus(&totals.fresh(), now - 287 * STEP_SECONDS..=now);
        assert_eq!(snapshot.buckets.len(), 288);
        assert!(snapshot.buckets.iter().all(|(_, sums)| sums["saved"] == 2));
        assert_eq!(
            totals.read().await.all,
            BTreeMap::from([("saved".to_owned(), 2000)])
        );
    }
}
