//! The Redis or Valkey server that replicas share. Nothing here fails a request: what cannot be had is `None`.

mod format;
mod link;
mod outbox;

use std::{collections::HashMap, sync::Arc};

use prometheus::IntCounter;
use redis::Value;

use super::{Caller, Conversation, Key, Revised, Ruling, Snapshot, totals::Amounts};
use format::Format;
pub(super) use format::Write;
use link::Link;
use outbox::Outbox;

pub(super) struct Shared {
    link: Arc<Link>,
    format: Format,
    outbox: Outbox,
}

/// What the store has that is newer than memory.
pub(super) struct News {
    pub conversation: Option<Revised<Arc<Conversation>>>,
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

    /// Asks, in one round trip, for what is newer than a conversation's revision and a caller.
    pub async fn news(&self, conversation: (&Key, u64), caller: (&Key, &Caller)) -> Option<News> {
        let Some(replies) = self
            .link
            .ask(self.format.ask_for_news(conversation, caller))
            .await
        else {
            self.link.count_failure();
            return None;
        };
        let [conversation, usage, catalogs, levels] = <[Value; 4]>::try_from(replies).ok()?;
        let (usage, catalogs) = (
            self.readable(format::record(usage)),
            self.readable(format::record(catalogs)),
        );
        Some(News {
            conversation: self.readable(self.format.conversation(conversation)),
            caller: Caller::from_parts(usage.unwrap_or_default(), catalogs.unwrap_or_default()),
            levels: format::rulings(levels),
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
            let (writes, mut commands) = (self.outbox.take(), redis::pipe());
            for write in &writes {
                if let Err(unusable) = self.format.write(write, &mut commands) {
                    self.link.complain(&unusable.to_string());
                }
            }
            self.send(commands).await;
            self.outbox.finish(writes.len());
        }
    }

    /// Commands that got no reply may have been run, so they are not sent again.
    async fn send(&self, commands: redis::Pipeline) {
        if !commands.is_empty() && self.link.ask(commands).await.is_none() {
            self.link.count_failure();
        }
    }
}
