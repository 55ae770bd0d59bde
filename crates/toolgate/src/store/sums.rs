//! Named sums by step of time, such as the bill of each day by model and caller. They are added up
//! in memory and handed to the backend a few times a second.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::{
    backend::Backend,
    exchange::Fault,
    health::Health,
    table::{Addition, Pages, Row, Rows, Table},
};

/// Clients name models and tools, so a gateway starts only so many rows of a page.
const MAX_ROWS: usize = 512;

pub struct Sums {
    fresh: Mutex<Fresh>,
    /// Locked while sums move to the backend, so that a reader counts each once.
    stored: tokio::sync::Mutex<Stored>,
    backend: Option<(Arc<Backend>, Arc<Health>)>,
}

#[derive(Default)]
struct Fresh {
    /// What the backend has not been offered. With no backend, everything.
    pages: Pages,
    own_totals: Row,
}

#[derive(Default)]
struct Stored {
    /// The backend's pages as last seen.
    pages: Pages,
    /// What it was last offered, until it has taken that.
    offered: Option<Arc<Addition>>,
    additions: u64,
}

/// The dashboard's totals at one moment. A name that nothing was added to is absent.
pub struct Snapshot {
    pub all: Row,
    /// Every step of the last 24 hours by its start in Unix seconds, oldest first.
    pub buckets: Vec<(u64, Row)>,
}

/// The value under `name`, with no copy of the name unless it is new.
fn change<T: Default>(map: &mut BTreeMap<String, T>, name: &str, change: impl FnOnce(&mut T)) {
    match map.get_mut(name) {
        Some(value) => change(value),
        None => change(map.entry(name.to_owned()).or_default()),
    }
}

fn raise<'a>(row: &mut Row, amounts: impl IntoIterator<Item = (&'a str, i64)>) {
    for (name, amount) in amounts.into_iter().filter(|(_, amount)| *amount != 0) {
        change(row, name, |sum| *sum = sum.saturating_add(amount));
    }
}

fn add_rows(rows: &mut Rows, more: &Rows) {
    for (name, row) in more.iter().filter(|(_, row)| !row.is_empty()) {
        let amounts = row.iter().map(|(name, amount)| (name.as_str(), *amount));
        change(rows, name, |row| raise(row, amounts));
    }
}

fn forget_old_steps(pages: &mut Pages) {
    pages.retain(|(table, step), _| *step >= table.oldest_step());
}

impl Fresh {
    fn add(&mut self, page: (Table, u64), row: &str, amounts: &[(&str, i64)]) {
        if !self.pages.contains_key(&page) {
            forget_old_steps(&mut self.pages);
        }
        let rows = self.pages.entry(page).or_default();
        let is_full = rows.len() >= MAX_ROWS && !rows.contains_key(row);
        let row = if is_full { "" } else { row };
        change(rows, row, |row| raise(row, amounts.iter().copied()));
    }

    /// Takes the sums and leaves the current rows, which count toward the limit.
    fn take(&mut self) -> Pages {
        let mut taken = Pages::new();
        for (page, rows) in &mut self.pages {
            for (name, row) in rows.iter_mut().filter(|(_, row)| !row.is_empty()) {
                let rows = taken.entry(*page).or_default();
                rows.insert(name.clone(), std::mem::take(row));
            }
        }
        self.pages
            .retain(|(table, step), _| *step == table.current_step());
        taken
    }
}

impl Sums {
    pub(super) fn new(backend: Option<(Arc<Backend>, Arc<Health>)>) -> Sums {
        Sums {
            fresh: Mutex::default(),
            stored: Default::default(),
            backend,
        }
    }

    /// Adds to a row of the current step. Once its page is full, a new row's amounts go to `""`.
    pub fn add(&self, table: Table, row: &str, amounts: &[(&str, i64)]) {
        self.fresh
            .lock()
            .add((table, table.current_step()), row, amounts);
    }

    /// Adds to the totals of all time, of the chart and of this process.
    pub fn add_totals(&self, amounts: &[(&str, i64)]) {
        let mut fresh = self.fresh.lock();
        raise(&mut fresh.own_totals, amounts.iter().copied());
        for table in [Table::Totals, Table::Chart] {
            fresh.add((table, table.current_step()), "", amounts);
        }
    }

    /// The totals of this process alone.
    pub fn own_totals(&self) -> Row {
        self.fresh.lock().own_totals.clone()
    }

    /// The last `steps` pages of a table, from all gateways. While the backend is away, its last
    /// figures stand in.
    pub async fn read(&self, table: Table, steps: u64) -> BTreeMap<u64, Rows> {
        let (mut stored, steps) = (self.stored.lock().await, table.last_steps(steps));
        let wanted = (table, *steps.start())..=(table, *steps.end());
        if let Some((backend, health)) = self.backend.as_ref().filter(|it| it.1.can_read()) {
            match backend.sums(table, steps).await {
                Ok(current) => {
                    stored.pages.retain(|page, _| !wanted.contains(page));
                    stored.pages.extend(current);
                }
                Err(fault) => health.fail(fault),
            }
        }
        let (fresh, mut sum) = (self.fresh.lock(), BTreeMap::new());
        let offered = stored.offered.iter().map(|it| &it.pages);
        for pages in offered.chain([&stored.pages, &fresh.pages]) {
            for ((_, step), rows) in pages.range(wanted.clone()) {
                add_rows(sum.entry(*step).or_default(), rows);
            }
        }
        sum
    }

    /// The same, with the pages added up.
    pub async fn total(&self, table: Table, steps: u64) -> Rows {
        let mut total = Rows::new();
        for rows in self.read(table, steps).await.values() {
            add_rows(&mut total, rows);
        }
        total
    }

    pub async fn snapshot(&self) -> Snapshot {
        let only_row = |mut rows: Rows| rows.remove("").unwrap_or_default();
        let (table, count) = (Table::Chart, Table::Chart.steps_kept());
        let mut pages = self.read(table, count).await;
        let bucket = |step: u64| {
            let rows = pages.remove(&step).unwrap_or_default();
            (step * table.step_seconds(), only_row(rows))
        };
        Snapshot {
            buckets: table.last_steps(count).map(bucket).collect(),
            all: only_row(self.total(Table::Totals, 1).await),
        }
    }

    /// Hands the backend all that has been added. What it does not take is offered again next time.
    pub(super) async fn flush(&self, backend: &Backend) -> Result<(), Fault> {
        let mut stored = self.stored.lock().await;
        stored.hand_over(backend).await?;
        let pages = self.fresh.lock().take();
        if !pages.is_empty() {
            stored.additions += 1;
            let number = stored.additions;
            stored.offered = Some(Arc::new(Addition { number, pages }));
        }
        stored.hand_over(backend).await
    }
}

impl Stored {
    async fn hand_over(&mut self, backend: &Backend) -> Result<(), Fault> {
        let Some(addition) = self.offered.clone() else {
            return Ok(());
        };
        backend.add(addition.clone()).await?;
        self.offered = None;
        for (page, rows) in &addition.pages {
            add_rows(self.pages.entry(*page).or_default(), rows);
        }
        forget_old_steps(&mut self.pages);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn ever_new_rows_take_bounded_memory_and_lose_no_amount() {
        let sums = Sums::new(None);
        for row in 0..2000 {
            sums.add(Table::Bill, &row.to_string(), &[("cost", 2)]);
        }
        let rows = sums.total(Table::Bill, 2).await;
        assert!(rows.len() <= 2 * MAX_ROWS + 1);
        assert_eq!(rows.values().map(|sums| sums["cost"]).sum::<i64>(), 4000);
    }

    #[tokio::test]
    async fn old_steps_leave_the_chart_and_stay_in_the_sum() {
        let (sums, now) = (Sums::new(None), Table::Chart.current_step());
        let amounts = [("saved", 3), ("saved", -1), ("unused", 0)];
        // One step lies ahead, in case the clock reaches it meanwhile.
        for step in now - 998..=now + 1 {
            let mut fresh = sums.fresh.lock();
            fresh.add((Table::Chart, step), "", &amounts);
            fresh.add((Table::Totals, 0), "", &amounts);
        }
        assert!(sums.fresh.lock().pages.len() <= 291);
        let snapshot = sums.snapshot().await;
        assert_eq!(snapshot.buckets.len(), 288);
        assert!(snapshot.buckets.iter().all(|(_, sums)| sums["saved"] == 2));
        assert_eq!(snapshot.all, Row::from([("saved".to_owned(), 2000)]));
    }
}
