//! The Redis or Valkey server that replicas share. Nothing here fails a request: what cannot be had is `None`.

mod format;
mod link;
mod outbox;

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use prometheus::IntCounter;
use redis::Value;

use super::{
    Caller, Key, Record, RecordKey, Revised, Ruling, Snapshot,
    daily::{Pages, Table},
    revision_after,
    totals::Amounts,
};
use format::Format;
pub(super) use format::Write;
use link::Link;
use outbox::Outbox;

/// How often a record is written before other replicas' writes to it are left to stand.
const MAX_ATTEMPTS: usize = 4;

pub(super) struct Shared {
    link: Arc<Link>,
    format: Format,
    outbox: Outbox,
}

/// What the store has that is newer than memory.
pub(super) struct News {
    pub records: Vec<(RecordKey, Revised<Record>)>,
    /// A part that has no news is empty, at revision 0.
    pub caller: Caller,
    pub levels: Option<HashMap<String, Ruling>>,
}

impl Shared {
    pub fn start(
        url: &str,
        settings: &toolgate_config::State,
        failures: IntCounter,
    ) -> anyhow::Result<Arc<Shared>> {
        let link = Link::start(url, settings.timeout, failures)?;
        let shared = Arc::new(Shared {
            link,
            format: Format::new(settings),
            outbox: Outbox::default(),
        });
        tokio::spawn(shared.clone().deliver());
        Ok(shared)
    }

    pub async fn connected(&self) {
        self.link.connected().await;
    }

    /// Asks, in one round trip, for what is newer than these revisions of records and a caller.
    pub async fn news(&self, known: &[(RecordKey, u64)], caller: (&Key, &Caller)) -> Option<News> {
        let Some(replies) = self.link.ask(self.format.ask_for_news(known, caller)).await else {
            self.link.count_failure();
            return None;
        };
        let mut replies = replies.into_iter();
        let usage = self.readable(format::value(replies.next()?));
        let catalogues = self.readable(format::value(replies.next()?));
        let levels = format::rulings(replies.next()?);
        let mut records = Vec::new();
        for ((key, _), reply) in known.iter().zip(replies) {
            if let Some(newer) = self.readable(self.format.record(reply)) {
                records.push((*key, newer));
            }
        }
        Some(News {
            records,
            caller: Caller::from_parts(usage.unwrap_or_default(), catalogues.unwrap_or_default()),
            levels,
        })
    }

    fn readable<T>(&self, record: Result<Option<T>, format::Unusable>) -> Option<T> {
        record
            .inspect_err(|unusable| self.link.complain(&unusable.to_string()))
            .ok()
            .flatten()
    }

    pub async fn rulings(&self) -> Option<HashMap<String, Ruling>> {
        format::rulings(self.link.ask(self.format.ask_for_rulings()).await?.pop()?)
    }

    /// The totals of all time, and of the steps that begin at `starts`.
    pub async fn totals(&self, starts: Vec<u64>) -> Option<Snapshot> {
        let mut sums = self
            .link
            .ask(self.format.ask_for_totals(&starts))
            .await?
            .into_iter()
            .map(format::sums);
        Some(Snapshot {
            all: sums.next()?,
            buckets: starts.into_iter().zip(sums).collect(),
        })
    }

    pub async fn add_totals(&self, amounts: &Amounts) {
        self.send(self.format.add_totals(amounts)).await;
    }

    pub async fn daily(&self, table: Table, days: RangeInclusive<u64>) -> Option<Pages> {
        let replies = self
            .link
            .ask(self.format.ask_for_days(table, days.clone()))
            .await?;
        let pages = days.map(|day| (table, day));
        Some(pages.zip(replies.into_iter().map(format::rows)).collect())
    }

    pub async fn add_daily(&self, pages: &Pages) {
        self.send(self.format.add_daily(pages)).await;
    }

    pub fn is_up(&self) -> bool {
        self.link.is_up()
    }

    pub fn queue(&self, write: Write) {
        if !self.outbox.push(write) {
            self.link
                .complain("too many changes are waiting, so the oldest were dropped");
        }
    }

    pub async fn settle(&self) {
        if self.link.is_up()
            && tokio::time::timeout(self.link.timeout, self.outbox.emptied())
                .await
                .is_err()
        {
            self.link
                .complain("a change was not stored within state.timeout");
        }
    }

    /// Sends the queued changes in order. They wait while the store is down.
    async fn deliver(self: Arc<Self>) {
        loop {
            self.outbox.filled().await;
            self.link.connected().await;
            let mut writes = self.outbox.take();
            let count = writes.len();
            for _ in 0..MAX_ATTEMPTS {
                writes = self.write(writes).await;
            }
            self.outbox.finish(count);
        }
    }

    /// Returns the writes that met another replica's, merged with those.
    async fn write(&self, writes: Vec<Write>) -> Vec<Write> {
        let mut commands = redis::pipe();
        let mut sent = Vec::new();
        for write in writes {
            match self.format.write(&write, &mut commands) {
                Ok(()) => sent.push(write),
                Err(unusable) => self.link.complain(&unusable.to_string()),
            }
        }
        let replies = self.send(commands).await;
        let results = sent.into_iter().zip(replies);
        results
            .filter_map(|(write, reply)| self.rebased(write, reply))
            .collect()
    }

    fn rebased(&self, write: Write, reply: Value) -> Option<Write> {
        let Write::Record {
            key, merged: own, ..
        } = write
        else {
            return None;
        };
        let base = format::revision(&reply)?;
        let mut record = self
            .readable(self.format.record(reply))
            .unwrap_or_default()
            .value;
        if record.holds_all_of(&own.value) {
            return None;
        }
        record.merge(Arc::unwrap_or_clone(own.value));
        let merged = Revised {
            revision: revision_after(base.max(own.revision)),
            value: Arc::new(record),
        };
        Some(Write::Record { key, base, merged })
    }

    /// Commands that got no reply may have been run, so they are not sent again.
    async fn send(&self, commands: redis::Pipeline) -> Vec<Value> {
        if commands.is_empty() {
            return Vec::new();
        }
        let replies = self.link.ask(commands).await;
        if replies.is_none() {
            self.link.count_failure();
        }
        replies.unwrap_or_default()
    }
}
