//! Brings memory up to date from the backend.

use std::{collections::HashMap, time::Duration};

use super::{Keeper, Link};
use crate::store::{
    entry::Entry,
    exchange::{Fault, Found, Wanted},
    format::{self, Parsed},
    key::Key,
    name::Name,
};

const UNREADABLE: &str = "a record is unreadable or too large, and was ignored";

/// Lower than any that a backend gives, so that a write of the entry replaces nothing.
const MIGRATED_REVISION: u64 = 1;

impl Keeper {
    /// The entries under `names` of a request of `owner`, with what other gateways have added.
    pub async fn fetch(
        &self,
        names: Vec<Name>,
        owner: Key,
        patience: Duration,
    ) -> HashMap<Name, Entry> {
        let (mut entries, mut wanted) = (HashMap::new(), Vec::new());
        for name in names {
            let known = self.memory.get(&name);
            if known.is_none() || !name.is_constant() {
                let revision = known.as_ref().map_or(0, |it| it.revision);
                let name = name.clone();
                wanted.push(Wanted { name, revision });
            }
            entries.extend(known.map(|it| (name, it.entry)));
        }
        let Some(link) = &self.link else {
            return entries;
        };
        if !link.health.can_read() {
            link.health.count_failure();
        } else if let Err(fault) = self.read(link, wanted, owner, patience, &mut entries).await {
            link.health.fail(fault);
            link.health.count_failure();
        }
        entries
    }

    pub(super) async fn read_watched(&self, link: &Link) -> Result<(), Fault> {
        let wanted = |name: &Name| Wanted {
            name: name.clone(),
            revision: self.memory.get(name).map_or(0, |it| it.revision),
        };
        let names = self.watched.lock().clone();
        let (wanted, owner) = (names.iter().map(wanted).collect(), Key::default());
        self.read(link, wanted, owner, self.patience(), &mut HashMap::new())
            .await
    }

    async fn read(
        &self,
        link: &Link,
        wanted: Vec<Wanted>,
        owner: Key,
        patience: Duration,
        entries: &mut HashMap<Name, Entry>,
    ) -> Result<(), Fault> {
        if wanted.is_empty() {
            return Ok(());
        }
        let answers = link.backend.read(&wanted, patience).await?;
        for (Wanted { name, revision }, found) in wanted.into_iter().zip(answers) {
            // A ruling is no one caller's to lose.
            let owner = if matches!(name, Name::Ruling { .. }) {
                Key::default()
            } else {
                owner
            };
            let mut learnt = None;
            if found.revision > revision {
                let stored = self.decode(link, &name, owner, &found).await?;
                learnt = self.memory.learn(&name, found.revision, stored);
            } else if found.migrated.is_some() {
                learnt = self.memory.learn(&name, MIGRATED_REVISION, found.migrated);
                self.memory.store_again(&name, owner);
            } else if found.revision < revision {
                // It was emptied, or restored from an old snapshot.
                self.memory.store_again(&name, owner);
            }
            entries.extend(learnt.map(|entry| (name, entry)));
        }
        Ok(())
    }

    /// `None` if it is unreadable. A record whose parts we lack takes another round trip.
    pub(super) async fn decode(
        &self,
        link: &Link,
        name: &Name,
        owner: Key,
        found: &Found,
    ) -> Result<Option<Entry>, Fault> {
        let body = match format::parse(name, &found.body) {
            Some(Parsed::Record(body)) => body,
            Some(Parsed::Whole(entry)) => return Ok(Some(entry)),
            None => {
                link.health.complain(UNREADABLE);
                return Ok(None);
            }
        };
        let own = self.memory.entry(name);
        let (mut parts, mut wanted) = (
            own.map(|it| it.parts(owner)).unwrap_or_default(),
            Vec::new(),
        );
        for name in body.parts() {
            match parts
                .get(&name)
                .cloned()
                .or_else(|| self.memory.entry(&name))
            {
                Some(part) => drop(parts.insert(name, part)),
                None => wanted.push(Wanted { name, revision: 0 }),
            }
        }
        if !wanted.is_empty() {
            let answers = link.backend.read(&wanted, self.patience()).await?;
            for (Wanted { name, .. }, found) in wanted.into_iter().zip(answers) {
                let Some(Parsed::Whole(part)) = format::parse(&name, &found.body) else {
                    link.health
                        .complain("a part of a record is gone or unreadable");
                    continue;
                };
                // Many records have the same settings and tools. Rounds are weighed with their own.
                if !matches!(name, Name::Rounds(_)) {
                    self.memory.learn(&name, found.revision, Some(part.clone()));
                }
                parts.insert(name, part);
            }
        }
        Ok(Some(Entry::Record(body.with_parts(&parts).into())))
    }
}
