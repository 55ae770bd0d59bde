//! The changes that wait for the backend: numbered, in order, and bounded in size. Changes to one
//! entry wait as one.

use std::{
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
};

use super::{caller::weight_of, entry::Entry, key::Key, name::Name};

const MAX_BYTES: usize = 96 << 20;

/// A batch must be small enough to be answered within `state.timeout`.
const BATCH_BYTES: usize = 512 << 10;

/// How many calls of one caller wait to be counted.
const MAX_CALLS: usize = 4096;

/// An entry as this process has it.
#[derive(Clone)]
pub(super) struct Known {
    pub entry: Entry,
    /// The stored revision that it includes, or 0.
    pub revision: u64,
    pub weight: usize,
}

#[derive(Clone)]
pub(super) struct Unstored {
    pub name: Name,
    pub known: Known,
    pub owner: Key,
    /// The calls in a usage that the backend lacks. They are counted again on another's version.
    pub calls: Vec<String>,
    /// Whether the backend has been given all that we have of what the entry needs.
    pub is_supplied: bool,
    /// The numbers of its first and its latest change.
    pub first: u64,
    latest: u64,
}

#[derive(Default)]
pub(super) struct Outbox {
    by_name: HashMap<Name, Unstored>,
    by_first: BTreeMap<u64, Name>,
    bytes: usize,
    /// The number of the latest change, and of the latest that a reply waits for.
    pub latest: u64,
    pub latest_awaited: u64,
    /// Whether changes have been dropped to make room.
    pub has_overflowed: bool,
}

impl Known {
    pub fn new(entry: Entry, revision: u64) -> Known {
        Known {
            weight: entry.weight(),
            entry,
            revision,
        }
    }
}

impl Outbox {
    pub fn get(&self, name: &Name) -> Option<&Unstored> {
        self.by_name.get(name)
    }

    pub fn push(
        &mut self,
        name: Name,
        known: Known,
        owner: Key,
        calls: Vec<String>,
        is_awaited: bool,
    ) {
        self.latest += 1;
        if is_awaited {
            self.latest_awaited = self.latest;
        }
        let (first, mut all_calls) = match self.remove(&name) {
            Some(earlier) => (earlier.first, earlier.calls),
            None => (self.latest, Vec::new()),
        };
        all_calls.extend(
            calls
                .into_iter()
                .take(MAX_CALLS.saturating_sub(all_calls.len())),
        );
        let new = Unstored {
            name,
            known,
            owner,
            calls: all_calls,
            is_supplied: false,
            first,
            latest: self.latest,
        };
        while self.bytes + new.weight() > MAX_BYTES
            && let Some(oldest) = self.by_first.values().next().cloned()
        {
            self.remove(&oldest);
            self.has_overflowed = true;
        }
        self.insert(new);
    }

    /// Replaces the value of an entry if it is waiting.
    pub fn revise(&mut self, name: &Name, known: Known) {
        if let Some(waiting) = self.remove(name) {
            self.insert(Unstored { known, ..waiting });
        }
    }

    /// Notes that nothing more can be given of what `sent` needs.
    pub fn note_supplied(&mut self, sent: &Unstored) {
        if let Some(waiting) = self.by_name.get_mut(&sent.name) {
            waiting.is_supplied = waiting.latest == sent.latest;
        }
    }

    /// Takes `sent` out. Changes that came after it go on waiting.
    pub fn finish(&mut self, sent: &Unstored) {
        if let Some(mut waiting) = self.remove(&sent.name).filter(|it| it.latest > sent.latest) {
            waiting
                .calls
                .drain(..sent.calls.len().min(waiting.calls.len()));
            waiting.first = waiting.latest;
            self.insert(waiting);
        }
    }

    pub fn batch(&self, numbers: RangeInclusive<u64>) -> Vec<Unstored> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        let from_start = self.by_first.range(numbers.start()..);
        for (_, name) in from_start.take_while(|(first, _)| numbers.contains(first)) {
            let Some(waiting) = self.by_name.get(name).filter(|_| bytes < BATCH_BYTES) else {
                break;
            };
            bytes += waiting.weight();
            batch.push(waiting.clone());
        }
        batch
    }

    fn insert(&mut self, waiting: Unstored) {
        self.bytes += waiting.weight();
        self.by_first.insert(waiting.first, waiting.name.clone());
        self.by_name.insert(waiting.name.clone(), waiting);
    }

    fn remove(&mut self, name: &Name) -> Option<Unstored> {
        let waiting = self.by_name.remove(name)?;
        self.by_first.remove(&waiting.first);
        self.bytes -= waiting.weight();
        Some(waiting)
    }
}

impl Unstored {
    fn weight(&self) -> usize {
        self.known.weight + weight_of(&self.calls)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::caller::Usage;

    fn push(outbox: &mut Outbox, number: u8, weight: usize, calls: &[&str]) {
        let known = Known {
            weight,
            ..Known::new(Entry::Usage(Usage::default()), 0)
        };
        let (name, calls) = (Name::Catalogues(Key([number; 32])), calls.iter());
        outbox.push(
            name,
            known,
            Key::default(),
            calls.map(|it| (*it).into()).collect(),
            true,
        );
    }

    #[test]
    fn a_full_outbox_drops_its_oldest_changes_and_still_empties() {
        let mut outbox = Outbox::default();
        (1..=20).for_each(|number| push(&mut outbox, number, MAX_BYTES / 15, &[]));
        assert!(outbox.has_overflowed);
        for expected in 6..=20 {
            let batch = outbox.batch(0..=20);
            assert!(matches!(&batch[..], [only] if only.first == expected));
            outbox.finish(&batch[0]);
        }
        assert!(outbox.batch(0..=20).is_empty() && outbox.bytes == 0);
    }

    #[test]
    fn a_change_during_a_write_waits_for_the_next_with_only_its_own_calls() {
        let mut outbox = Outbox::default();
        push(&mut outbox, 1, 10, &["a"]);
        push(&mut outbox, 1, 10, &["b"]);
        let sent = outbox.batch(0..=2).remove(0);
        assert_eq!(sent.calls, ["a", "b"]);
        push(&mut outbox, 1, 10, &["c"]);
        outbox.finish(&sent);
        assert!(outbox.batch(0..=2).is_empty());
        assert_eq!(outbox.batch(0..=3)[0].calls, ["c"]);
    }
}
