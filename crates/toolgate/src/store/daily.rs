//! Tables of named sums for each day (UTC), such as the bill by model and caller.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use tokio::sync::Notify;

use super::Shared;

pub const DAYS_KEPT: u64 = 92;
pub(super) const DAY_SECONDS: u64 = 24 * 3600;

/// Clients name models and tools, so a gateway starts only so many rows of a table in a day.
const MAX_ROWS: usize = 512;

/// The least time between two additions to the shared tables.
const SHARING_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Bill,
    Shadow,
    Holdout,
    Calls,
}

pub(super) type Sums = BTreeMap<String, i64>;
pub(super) type Rows = BTreeMap<String, Sums>;

/// Rows by their table and their day, which counts from 1970.
pub(super) type Pages = BTreeMap<(Table, u64), Rows>;

pub struct Daily {
    /// What the shared store has not been given. With no such store, everything.
    fresh: Mutex<Pages>,
    has_fresh: Notify,
    /// The shared tables as last seen. Locked while sums move there, so that each counts once.
    stored: tokio::sync::Mutex<Pages>,
    shared: Option<Arc<Shared>>,
}

impl Table {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Table::Bill => "bill",
            Table::Shadow => "shadow",
            Table::Holdout => "holdout",
            Table::Calls => "calls",
        }
    }
}

fn today() -> u64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.as_secs() / DAY_SECONDS
}

fn last_days(count: u64) -> RangeInclusive<u64> {
    let today = today();
    (today + 1).saturating_sub(count.clamp(1, DAYS_KEPT))..=today
}

fn forget_old_days(pages: &mut Pages) {
    let first = *last_days(DAYS_KEPT).start();
    pages.retain(|(_, day), _| *day >= first);
}

fn raise(sums: &mut Sums, name: &str, amount: i64) {
    match sums.get_mut(name) {
        Some(sum) => *sum = sum.saturating_add(amount),
        None => drop(sums.insert(name.to_owned(), amount)),
    }
}

fn add_rows(rows: &mut Rows, more: &Rows) {
    for (row, amounts) in more {
        let sums = rows.entry(row.clone()).or_default();
        for (name, amount) in amounts {
            raise(sums, name, *amount);
        }
    }
}

impl Daily {
    pub(super) fn start(shared: Option<Arc<Shared>>) -> Arc<Daily> {
        let daily = Arc::new(Daily {
            fresh: Mutex::default(),
            has_fresh: Notify::new(),
            stored: Default::default(),
            shared: shared.clone(),
        });
        if let Some(shared) = shared {
            tokio::spawn(daily.clone().share(shared));
        }
        daily
    }

    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    /// Whether there is a shared store that cannot be reached.
    pub fn is_cut_off(&self) -> bool {
        self.shared.as_ref().is_some_and(|shared| !shared.is_up())
    }

    /// Adds to a row of today. Once the table is full, a new row's amounts go to the row `""`.
    pub fn add(&self, table: Table, row: &str, amounts: &[(&'static str, i64)]) {
        let (mut fresh, page) = (self.fresh(), (table, today()));
        if !fresh.contains_key(&page) {
            forget_old_days(&mut fresh);
        }
        let rows = fresh.entry(page).or_default();
        let is_full = rows.len() >= MAX_ROWS && !rows.contains_key(row);
        let row = if is_full { "" } else { row };
        if !rows.contains_key(row) {
            rows.insert(row.to_owned(), Sums::new());
        }
        let Some(sums) = rows.get_mut(row) else {
            return;
        };
        if sums.is_empty() && self.is_shared() {
            self.has_fresh.notify_one();
        }
        for (name, amount) in amounts.iter().filter(|(_, amount)| *amount != 0) {
            raise(sums, name, *amount);
        }
    }

    /// A table of all replicas, for today and the days before it. While the shared store is down,
    /// its last figures stand in.
    pub async fn read(&self, table: Table, days: u64) -> BTreeMap<u64, Rows> {
        let (mut stored, days) = (self.stored.lock().await, last_days(days));
        if let Some(shared) = &self.shared
            && let Some(current) = shared.daily(table, days.clone()).await
        {
            stored.extend(current);
        }
        let wanted = (table, *days.start())..=(table, *days.end());
        let (fresh, mut sum) = (self.fresh(), BTreeMap::new());
        for ((_, day), rows) in stored.range(wanted.clone()).chain(fresh.range(wanted)) {
            add_rows(sum.entry(*day).or_default(), rows);
        }
        sum
    }

    /// The same, with the days added up.
    pub async fn total(&self, table: Table, days: u64) -> Rows {
        let mut total = Rows::new();
        for rows in self.read(table, days).await.values() {
            add_rows(&mut total, rows);
        }
        total
    }

    fn fresh(&self) -> MutexGuard<'_, Pages> {
        self.fresh.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the sums and leaves their rows, which count toward the day's limit.
    fn take_fresh(&self) -> Pages {
        let mut taken = Pages::new();
        let (mut fresh, today) = (self.fresh(), today());
        for (page, rows) in fresh.iter_mut() {
            for (row, sums) in rows.iter_mut().filter(|(_, sums)| !sums.is_empty()) {
                let rows = taken.entry(*page).or_default();
                rows.insert(row.clone(), std::mem::take(sums));
            }
        }
        fresh.retain(|(_, day), _| *day == today);
        taken
    }

    async fn share(self: Arc<Self>, shared: Arc<Shared>) {
        loop {
            self.has_fresh.notified().await;
            shared.connected().await;
            let mut stored = self.stored.lock().await;
            let taken = self.take_fresh();
            shared.add_daily(&taken).await;
            for (page, rows) in &taken {
                add_rows(stored.entry(*page).or_default(), rows);
            }
            forget_old_days(&mut stored);
            drop(stored);
            tokio::time::sleep(SHARING_PAUSE).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn ever_new_rows_take_bounded_memory_and_lose_no_amount() {
        let daily = Daily::start(None);
        for row in 0..2000 {
            daily.add(Table::Bill, &row.to_string(), &[("cost", 2)]);
        }
        let rows = daily.total(Table::Bill, 2).await;
        assert!(rows.len() <= 2 * MAX_ROWS + 1);
        assert_eq!(rows.values().map(|sums| sums["cost"]).sum::<i64>(), 4000);
    }
}
