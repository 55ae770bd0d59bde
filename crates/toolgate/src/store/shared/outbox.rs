//! The changes that wait for the shared store, in order and bounded in size.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{Notify, watch};

use super::Write;

const MAX_BYTES: usize = 16 << 20;

/// A batch must be small enough to be answered within `state.timeout`.
const BATCH_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Outbox {
    queue: Mutex<Queue>,
    has_writes: Notify,
    /// How many changes have been sent or given up.
    finished: watch::Sender<u64>,
}

#[derive(Default)]
struct Queue {
    writes: VecDeque<(Write, usize)>,
    bytes: usize,
    pushed: u64,
}

impl Queue {
    fn pop(&mut self) -> Option<Write> {
        let (write, bytes) = self.writes.pop_front()?;
        self.bytes -= bytes;
        Some(write)
    }
}

impl Outbox {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false if older changes had to make room.
    pub fn push(&self, write: Write) -> bool {
        let (bytes, mut dropped) = (write.weight(), 0);
        let mut queue = self.queue();
        while queue.bytes + bytes > MAX_BYTES && queue.pop().is_some() {
            dropped += 1;
        }
        queue.writes.push_back((write, bytes));
        queue.bytes += bytes;
        queue.pushed += 1;
        drop(queue);
        self.has_writes.notify_one();
        if dropped > 0 {
            self.finish(dropped);
        }
        dropped == 0
    }

    pub async fn filled(&self) {
        while self.queue().writes.is_empty() {
            self.has_writes.notified().await;
        }
    }

    /// The next batch, to be reported with [`Outbox::finish`].
    pub fn take(&self) -> Vec<Write> {
        let mut queue = self.queue();
        let before = queue.bytes;
        std::iter::from_fn(|| {
            if before - queue.bytes < BATCH_BYTES {
                queue.pop()
            } else {
                None
            }
        })
        .collect()
    }

    pub fn finish(&self, count: usize) {
        self.finished
            .send_modify(|finished| *finished += count as u64);
    }

    /// Waits for the changes that were pushed before now.
    pub async fn emptied(&self) {
        let pushed = self.queue().pushed;
        drop(
            self.finished
                .subscribe()
                .wait_for(|finished| *finished >= pushed)
                .await,
        );
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::store::{Key, Revised};

    #[test]
    fn a_full_outbox_drops_its_oldest_changes_and_still_empties() {
        let outbox = Outbox::default();
        let write = |revision| Write::Calls {
            caller: Key([0; 32]),
            calls: vec!["x".repeat(1 << 20)],
            sum: Revised {
                revision,
                ..Revised::default()
            },
        };
        assert_eq!(
            (0..20)
                .filter(|&revision| outbox.push(write(revision)))
                .count(),
            15
        );
        for expected in 5..20 {
            assert!(outbox.emptied().now_or_never().is_none());
            assert!(
                matches!(&outbox.take()[..], [Write::Calls { sum, .. }] if sum.revision == expected)
            );
            outbox.finish(1);
        }
        assert!(outbox.emptied().now_or_never().is_some());
    }
}
