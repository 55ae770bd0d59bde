//! The task that hands changes and sums to the backend.

use std::{collections::HashSet, pin::pin, sync::Arc, time::Duration};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Keeper, Link};
use crate::{
    clock::time_after,
    store::{
        entry::Entry,
        exchange::{Fault, Write, Written},
        format,
        key::Key,
        name::Name,
        outbox::Unstored,
        sums::Sums,
    },
};

/// How long the changes that no reply waits for are gathered. A crash loses no more than these.
const TICK: Duration = Duration::from_millis(250);

/// Every so many ticks the backend is looked after, and tried again if it fails.
const TICKS_PER_CHECK: u64 = 4;

/// A transaction costs several times what one more change in it does. So while several replies
/// wait at once, the next ones are gathered for this long.
const GATHERING: Duration = Duration::from_millis(1);

/// How often an entry is merged with other gateways' writes before a reply stops waiting for it.
const MAX_ATTEMPTS: usize = 16;

impl Keeper {
    /// Runs until `stop`, and then stores all that is left.
    pub async fn run(self: Arc<Self>, link: Link, sums: Arc<Sums>, stop: CancellationToken) {
        for tick in (0_u64..).take_while(|_| !stop.is_cancelled()) {
            let is_check = tick % TICKS_PER_CHECK == 0;
            if is_check {
                self.check(&link).await;
            }
            if is_check || link.health.can_write() {
                self.flush(&link, &sums).await;
            }
            let mut next_tick = pin!(stop.run_until_cancelled(sleep(TICK)));
            loop {
                tokio::select! {
                    biased;
                    _ = &mut next_tick => break,
                    () = self.is_awaited.notified() => self.serve_replies(&link).await,
                }
            }
        }
        self.check(&link).await;
        self.flush(&link, &sums).await;
        link.backend.close().await;
    }

    async fn check(&self, link: &Link) {
        let checked = async {
            link.backend.maintain().await?;
            link.health.reached();
            self.read_watched(link).await
        };
        checked
            .await
            .unwrap_or_else(|fault| link.health.fail(fault));
    }

    async fn flush(&self, link: &Link, sums: &Sums) {
        if !link.health.can_read() {
            return;
        }
        let mut result = self.write_all(link, sums).await;
        // No reply has waited for the changes that came while that waited for the backend.
        if result.is_ok() && !link.health.can_write() {
            result = self.write_all(link, sums).await;
        }
        match result {
            Ok(()) => link.health.caught_up(),
            Err(fault) => {
                if link.health.can_write() {
                    link.health.count_failure();
                }
                link.health.fail(fault);
            }
        }
    }

    async fn write_all(&self, link: &Link, sums: &Sums) -> Result<(), Fault> {
        match self.write_entries(link).await {
            Err(fault @ Fault::Unavailable(_)) => Err(fault),
            // A full disk may still have room for sums.
            entries => entries.and(sums.flush(&link.backend).await),
        }
    }

    async fn serve_replies(&self, link: &Link) {
        if !link.health.can_write() {
            return;
        }
        match self.write_entries(link).await {
            Ok(replies) if replies > 1 && !link.backend.has_replicas() => sleep(GATHERING).await,
            Ok(_) => {}
            Err(fault) => link.health.fail(fault),
        }
    }

    /// Writes the changes so far. Returns how many replies were waiting.
    async fn write_entries(&self, link: &Link) -> Result<usize, Fault> {
        let (latest, has_overflowed) = self
            .memory
            .with_outbox(|it| (it.latest, std::mem::take(&mut it.has_overflowed)));
        if has_overflowed {
            link.health
                .complain("too many changes are waiting, so the oldest were dropped");
        }
        let mut attempts = 1;
        while self.write_once(link, latest).await? {
            attempts += 1;
            if attempts > MAX_ATTEMPTS {
                link.health
                    .complain("other gateways keep changing a record, so it is stored late");
                break;
            }
        }
        let replies = self.stored.receiver_count();
        self.stored.send_replace(latest);
        Ok(replies)
    }

    /// Offers each change up to the number `latest` once. Returns whether any must be offered again.
    async fn write_once(&self, link: &Link, latest: u64) -> Result<bool, Fault> {
        let (mut next, mut has_more) = (0, false);
        loop {
            let batch = self.memory.unstored(next..=latest);
            let Some(last) = batch.last() else {
                return Ok(has_more);
            };
            next = last.first + 1;
            let (mut sent, mut writes) = (Vec::new(), Vec::new());
            for change in batch {
                let (known, name) = (&change.known, change.name.clone());
                let Some(write) = encode(link, name, &known.entry, change.owner) else {
                    self.memory.with_outbox(|it| it.finish(&change));
                    continue;
                };
                let revision = time_after(known.revision);
                let (base, is_forced) = (known.revision, change.is_supplied);
                writes.push(Write {
                    base,
                    revision,
                    is_forced,
                    ..write
                });
                sent.push((change, revision));
            }
            let answers = link.backend.write(writes).await?;
            has_more |= self.follow_up(link, sent.into_iter().zip(answers)).await?;
        }
    }

    async fn follow_up(
        &self,
        link: &Link,
        answers: impl Iterator<Item = ((Unstored, u64), Written)>,
    ) -> Result<bool, Fault> {
        // All that is stored is noted before anything else can fail, or it would be counted twice.
        let (mut conflicts, mut lacking) = (Vec::new(), Vec::new());
        for ((change, revision), written) in answers {
            match written {
                Written::Stored => self.memory.confirm(&change, revision),
                Written::Conflict(found) => conflicts.push((change, found)),
                Written::Lacks(names) => lacking.push((change, names)),
            }
        }
        for (change, found) in &conflicts {
            let stored = self.decode(link, &change.name, change.owner, found).await?;
            self.memory.rebase(&change.name, found.revision, stored);
        }
        let (mut supplies, mut seen) = (Vec::new(), HashSet::new());
        for (change, names) in &lacking {
            supplies.extend(self.supplies(link, change, names, &mut seen));
        }
        if !supplies.is_empty() {
            link.backend.write(supplies).await?;
        }
        for (change, _) in &lacking {
            self.memory.with_outbox(|it| it.note_supplied(change));
        }
        Ok(!conflicts.is_empty() || !lacking.is_empty())
    }

    /// What we have of the entries that a change lacks, each after those that it needs in turn.
    /// Most are stored already, so they are sent only when the backend asks.
    fn supplies(
        &self,
        link: &Link,
        change: &Unstored,
        names: &[Name],
        seen: &mut HashSet<Name>,
    ) -> Vec<Write> {
        let parts = change.known.entry.parts(change.owner);
        let mut stack = Vec::from_iter(names.iter().map(|name| (name.clone(), None)));
        let mut writes = Vec::new();
        while let Some((name, visited)) = stack.pop() {
            if let Some(entry) = visited {
                writes.extend(encode(link, name, &entry, change.owner));
            } else if seen.insert(name.clone())
                && let Some(entry) = parts
                    .get(&name)
                    .cloned()
                    .or_else(|| self.memory.entry(&name))
            {
                let earlier = entry.earlier();
                stack.push((name, Some(entry)));
                stack.extend(earlier.into_iter().map(|name| (name, None)));
            }
        }
        writes
    }
}

/// The write of an entry that replaces nothing, and waits for nothing that it needs.
fn encode(link: &Link, name: Name, entry: &Entry, owner: Key) -> Option<Write> {
    let encoded = format::encode(entry, owner, link.backend.queries());
    let Some((body, needs)) = encoded.filter(|(body, _)| body.len() <= name.max_bytes()) else {
        link.health
            .complain("a record is too large, and stays in this gateway's memory");
        return None;
    };
    Some(Write {
        name,
        owner,
        base: 0,
        revision: time_after(0),
        body,
        needs,
        is_forced: true,
    })
}
