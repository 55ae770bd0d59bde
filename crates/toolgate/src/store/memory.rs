//! The entries that this process has, which all requests are served from, and the changes to them
//! that wait for the backend.

use std::{ops::RangeInclusive, time::Duration};

use moka::sync::Cache;
use parking_lot::Mutex;

use super::{
    entry::Entry,
    key::Key,
    name::Name,
    outbox::{Known, Outbox, Unstored},
};
use crate::cache;

const RESPONSE_BYTES: usize = 128 << 20;

/// An entry this heavy makes room at once, and not with the cache's next batch.
const HEAVY: usize = 256 << 10;

/// The longest idle time that the cache accepts is far beyond this.
const FOREVER: Duration = Duration::from_hours(24 * 36_500);

/// When a change has to be in the backend.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    /// A later request needs it in order to repeat our bytes.
    BeforeTheReplyEnds,
    Soon,
}

pub(super) struct Memory {
    records: Cache<Name, Known>,
    responses: Cache<Name, Known>,
    others: Cache<Name, Known>,
    /// Held for every change, so that none is lost between threads.
    outbox: Mutex<Outbox>,
    has_backend: bool,
}

impl Memory {
    pub fn new(settings: &toolgate_config::State, has_backend: bool) -> Memory {
        let cache = |bytes| {
            let cache = cache::weighed(bytes, |known: &Known| known.weight);
            cache.time_to_idle(settings.ttl.min(FOREVER)).build()
        };
        let size = settings.max_size;
        Memory {
            records: cache(size - size / 8),
            responses: cache(RESPONSE_BYTES),
            others: cache(size / 8),
            outbox: Mutex::default(),
            has_backend,
        }
    }

    fn cache(&self, name: &Name) -> &Cache<Name, Known> {
        match name {
            Name::Record(_) => &self.records,
            Name::Response(_) | Name::Items(_) => &self.responses,
            _ => &self.others,
        }
    }

    pub fn get(&self, name: &Name) -> Option<Known> {
        let waiting = || Some(self.outbox.lock().get(name)?.known.clone());
        self.cache(name).get(name).or_else(waiting)
    }

    pub fn entry(&self, name: &Name) -> Option<Entry> {
        self.get(name).map(|known| known.entry)
    }

    pub fn records(&self) -> impl Iterator<Item = Entry> {
        self.records.iter().map(|(_, known)| known.entry)
    }

    /// Forgets entries about callers and groups, in this process only.
    pub fn forget(&self, is_unwanted: impl Fn(&Name) -> bool) {
        for (name, _) in self.others.iter().filter(|(name, _)| is_unwanted(name)) {
            self.others.invalidate(&*name);
        }
    }

    fn current(&self, outbox: &Outbox, name: &Name) -> Option<Known> {
        let waiting = outbox.get(name).map(|it| it.known.clone());
        waiting.or_else(|| self.cache(name).get(name))
    }

    fn keep(&self, name: &Name, known: Known) {
        let (cache, is_heavy) = (self.cache(name), known.weight >= HEAVY);
        cache.insert(name.clone(), known);
        if is_heavy {
            cache.run_pending_tasks();
        }
    }

    /// Replaces an entry by what `change` makes of it. `calls` are those that it adds to a usage.
    pub fn change(
        &self,
        name: Name,
        owner: Key,
        calls: Vec<String>,
        change: impl FnOnce(Option<Entry>) -> (Entry, Due),
    ) {
        let mut outbox = self.outbox.lock();
        let before = self.current(&outbox, &name);
        let revision = before.as_ref().map_or(0, |it| it.revision);
        let (entry, due) = change(before.map(|it| it.entry));
        let known = Known::new(entry, revision);
        self.keep(&name, known.clone());
        if self.has_backend {
            outbox.push(name, known, owner, calls, due == Due::BeforeTheReplyEnds);
        }
    }

    /// Queues an entry as it is, for a backend that has lost it.
    pub fn store_again(&self, name: &Name, owner: Key) {
        let mut outbox = self.outbox.lock();
        if let Some(known) = self
            .cache(name)
            .get(name)
            .filter(|_| outbox.get(name).is_none())
        {
            outbox.push(name.clone(), known, owner, Vec::new(), false);
        }
    }

    /// Merges in what a request has read, and returns the result. An entry that could not be read
    /// leaves only its revision, so that the next write replaces it.
    pub fn learn(&self, name: &Name, revision: u64, stored: Option<Entry>) -> Option<Entry> {
        let mut outbox = self.outbox.lock();
        let own = self.current(&outbox, name);
        // The calls that wait may be among the stored ones already. Only their writer can tell.
        let is_counting = outbox.get(name).is_some_and(|it| !it.calls.is_empty());
        match own {
            Some(own) if is_counting || own.revision >= revision => Some(own.entry),
            own => self.merge(&mut outbox, name, own, revision, stored),
        }
    }

    /// The same for what a write has met in place of its base.
    pub fn rebase(&self, name: &Name, revision: u64, mut stored: Option<Entry>) {
        let mut outbox = self.outbox.lock();
        if let (Some(Entry::Usage(usage)), Some(waiting)) = (&mut stored, outbox.get(name)) {
            usage.count(&waiting.calls);
        }
        let own = self.current(&outbox, name);
        self.merge(&mut outbox, name, own, revision, stored);
    }

    fn merge(
        &self,
        outbox: &mut Outbox,
        name: &Name,
        own: Option<Known>,
        revision: u64,
        stored: Option<Entry>,
    ) -> Option<Entry> {
        let entry = match (own.map(|it| it.entry), stored) {
            (Some(own), Some(stored)) if outbox.get(name).is_some() => stored.merged(own),
            (Some(own), Some(stored)) => own.merged(stored),
            (own, stored) => own.or(stored)?,
        };
        let known = Known::new(entry.clone(), revision);
        outbox.revise(name, known.clone());
        self.keep(name, known);
        Some(entry)
    }

    /// Notes that the backend has taken `sent` as `revision`.
    pub fn confirm(&self, sent: &Unstored, revision: u64) {
        let mut outbox = self.outbox.lock();
        let current = self.current(&outbox, &sent.name);
        // A request may have read a still later revision meanwhile.
        if let Some(known) = current.filter(|it| it.revision == sent.known.revision) {
            let known = Known { revision, ..known };
            outbox.revise(&sent.name, known.clone());
            self.cache(&sent.name).insert(sent.name.clone(), known);
        }
        outbox.finish(sent);
    }

    /// The next changes to write among those with these numbers.
    pub fn unstored(&self, numbers: RangeInclusive<u64>) -> Vec<Unstored> {
        self.outbox.lock().batch(numbers)
    }

    pub fn with_outbox<T>(&self, act: impl FnOnce(&mut Outbox) -> T) -> T {
        act(&mut self.outbox.lock())
    }
}
