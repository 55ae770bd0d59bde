//! Named sums by step of time, such as the bill of each day by model and caller. They are added up
//! in memory and handed to the backend a few times a second.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use toolgate_bill::{
    Account, Item, Use,
    sums::{self as named, amounts_of, split_row},
};

use super::{
    backend::Backend,
    exchange::Fault,
    health::Health,
    table::{Addition, Pages, Row, Rows, Table},
};

const MAX_OPEN_ACCOUNTS: usize = 256;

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
    /// Requests' accounts by their row, until they are filed under the names of their sums. That
    /// takes far longer than adding one to another.
    accounts: BTreeMap<String, Account>,
    /// The step of the chart that they are all from.
    accounts_step: u64,
    /// This process's rows of the bill and of results, each in one page.
    own: Pages,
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
    pub all: Rows,
    /// Every step of the last 24 hours by its start in Unix seconds, oldest first.
    pub buckets: Vec<(u64, Rows)>,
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

/// Once a page is full, a new row loses what stands before its model's name, which keeps its price.
/// At twice the size it loses that name too.
fn add_to_page(pages: &mut Pages, page: (Table, u64), row: &str, amounts: &[(&str, i64)]) {
    let (rows, limit) = (pages.entry(page).or_default(), page.0.max_rows());
    let of_model = row.find('\t').map_or("", |tab| &row[tab..]);
    let fits = |row: &str, limit| rows.len() < limit || rows.contains_key(row);
    let names = [(row, limit), (of_model, 2 * limit)];
    let row = names
        .into_iter()
        .find(|it| fits(it.0, it.1))
        .map_or("", |it| it.0);
    change(rows, row, |row| raise(row, amounts.iter().copied()));
}

impl Fresh {
    fn add(&mut self, page: (Table, u64), row: &str, amounts: &[(&str, i64)]) {
        if !self.pages.contains_key(&page) {
            forget_old_steps(&mut self.pages);
        }
        add_to_page(&mut self.pages, page, row, amounts);
    }

    fn file_accounts(&mut self) {
        let time = self.accounts_step * Table::Chart.step_seconds();
        let page = |table: Table| (table, time / table.step_seconds());
        for (row, account) in std::mem::take(&mut self.accounts) {
            let (model, totals) = (split_row(&row).1, account.amounts(Item::TOTALS));
            for table in [Table::Totals, Table::Chart] {
                self.add(page(table), &named::row("", model), &totals);
            }
            let results = account.results.iter().map(|(tool, tokens)| {
                let amounts = amounts_of(Item::Spent(Use::Results), *tokens).collect();
                (Table::Results, named::row(tool, model), amounts)
            });
            for (table, row, amounts) in
                results.chain([(Table::Bill, row.clone(), account.amounts(Item::all()))])
            {
                self.add(page(table), &row, &amounts);
                add_to_page(&mut self.own, (table, 0), &row, &amounts);
            }
        }
    }

    /// Takes the sums and leaves the current rows, which count toward the limit.
    fn take(&mut self) -> Pages {
        self.file_accounts();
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

    /// Adds to a row of the current step.
    pub fn add(&self, table: Table, row: &str, amounts: &[(&str, i64)]) {
        self.add_at((table, table.current_step()), row, amounts);
    }

    /// Adds to a row of a table's step.
    pub fn add_at(&self, page: (Table, u64), row: &str, amounts: &[(&str, i64)]) {
        self.fresh.lock().add(page, row, amounts);
    }

    /// Adds to the counts of all time and of the chart.
    pub fn add_totals(&self, amounts: &[(&str, i64)]) {
        let mut fresh = self.fresh.lock();
        for table in [Table::Totals, Table::Chart] {
            fresh.add((table, table.current_step()), "", amounts);
        }
    }

    /// Adds to the bill: that of the day, of the chart, of all time and of this process.
    pub fn add_account(&self, caller: &str, model: &str, account: &Account) {
        let (row, step) = (named::row(caller, model), Table::Chart.current_step());
        let mut fresh = self.fresh.lock();
        if fresh.accounts_step != step || fresh.accounts.len() >= MAX_OPEN_ACCOUNTS {
            fresh.file_accounts();
            fresh.accounts_step = step;
        }
        fresh.accounts.entry(row).or_default().add(account);
    }

    /// What this process alone has added to the bill or to the results, as if all on one day.
    pub fn own(&self, table: Table) -> BTreeMap<u64, Rows> {
        let mut fresh = self.fresh.lock();
        fresh.file_accounts();
        let rows = fresh.own.get(&(table, 0)).cloned();
        [(Table::Bill.current_step(), rows.unwrap_or_default())].into()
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
        let mut sum = BTreeMap::new();
        let mut add = |pages: &Pages| {
            for ((_, step), rows) in pages.range(wanted.clone()) {
                add_rows(sum.entry(*step).or_default(), rows);
            }
        };
        stored.offered.iter().for_each(|it| add(&it.pages));
        add(&stored.pages);
        // Requests wait for this lock, so it is taken last.
        let mut fresh = self.fresh.lock();
        fresh.file_accounts();
        add(&fresh.pages);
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
        let (table, count) = (Table::Chart, Table::Chart.steps_kept());
        let mut pages = self.read(table, count).await;
        let bucket = |step: u64| {
            let rows = pages.remove(&step).unwrap_or_default();
            (step * table.step_seconds(), rows)
        };
        Snapshot {
            buckets: table.last_steps(count).map(bucket).collect(),
            all: self.total(Table::Totals, 1).await,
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
        assert!(rows.len() <= 2 * Table::Bill.max_rows() + 1);
        assert_eq!(rows.values().map(|sums| sums["cost"]).sum::<i64>(), 4000);
    }

    #[tokio::test]
    async fn callers_past_the_limit_keep_their_model_and_so_their_price() {
        let sums = Sums::new(None);
        for caller in 0..2000 {
            sums.add_account(&caller.to_string(), "m", &Account::of_own_calls(1.0, 0.0));
        }
        let rows = sums.total(Table::Bill, 2).await;
        assert!(rows.len() < 2000 && rows.keys().all(|row| split_row(row).1 == "m"));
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
        assert!(
            snapshot
                .buckets
                .iter()
                .all(|(_, rows)| rows[""]["saved"] == 2)
        );
        assert_eq!(snapshot.all[""], Row::from([("saved".to_owned(), 2000)]));
    }
}
