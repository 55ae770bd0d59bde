//! What is stored under one name, and how two versions of it are merged. Memory, the file and
//! Redis all go by these rules.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};
use toolgate_config::Profile;
use toolgate_wire::Json;

use super::{
    caller::{Catalogues, Usage},
    conversation::{HiddenRounds, Record},
    digest::digest,
    key::Key,
    name::Name,
    remedies::KnownRemedies,
    ruling::Ruling,
    tool_hashes::ToolHashes,
    window::KnownWindow,
};

/// What an entry takes in a cache beside its content.
const OVERHEAD: usize = 256;

/// A profile holds compiled globs.
const PROFILE_WEIGHT: usize = 32 << 10;

#[derive(Clone)]
pub(super) enum Entry {
    Record(Arc<Record>),
    Usage(Usage),
    Catalogues(Catalogues),
    Ruling(Ruling),
    Remedies(KnownRemedies),
    Window(KnownWindow),
    Response(Arc<Response>),
    Items(Arc<Items>),
    // The large parts of records, which are stored once however many records have them.
    Profile(Arc<Profile>),
    Tools(Arc<ToolHashes>),
    Rounds(Arc<HiddenRounds>),
}

/// A response that we store for a client.
#[derive(Serialize, Deserialize)]
pub(super) struct Response {
    /// The id of the response that it continues, and that one's key.
    pub previous: Option<(String, Key)>,
    pub input: Items,
    pub output: Json,
}

/// A list of input items, as the end of a longer list.
#[derive(Serialize, Deserialize)]
pub(super) struct Items {
    /// The key of the items before these.
    pub earlier: Option<Key>,
    pub items: Json,
}

impl Entry {
    pub fn into_record(self) -> Option<Arc<Record>> {
        match self {
            Entry::Record(record) => Some(record),
            _ => None,
        }
    }

    /// This with what a later version adds.
    pub fn merged(self, later: Entry) -> Entry {
        match (self, later) {
            (Entry::Record(mut record), Entry::Record(later)) => {
                Arc::make_mut(&mut record).merge(Arc::unwrap_or_clone(later));
                Entry::Record(record)
            }
            (Entry::Catalogues(catalogues), Entry::Catalogues(later)) => {
                Entry::Catalogues(catalogues.merged(&later))
            }
            (Entry::Usage(usage), Entry::Usage(later)) if usage.calls >= later.calls => {
                Entry::Usage(usage)
            }
            (Entry::Ruling(ruling), Entry::Ruling(later)) if ruling.revision > later.revision => {
                Entry::Ruling(ruling)
            }
            (Entry::Remedies(known), Entry::Remedies(later)) if known.learnt > later.learnt => {
                Entry::Remedies(known)
            }
            (Entry::Window(known), Entry::Window(later)) if known.learnt > later.learnt => {
                Entry::Window(known)
            }
            (_, later) => later,
        }
    }

    /// Roughly the memory that it takes.
    pub fn weight(&self) -> usize {
        OVERHEAD
            + match self {
                Entry::Record(record) => record.weight(),
                Entry::Usage(usage) => usage.weight(),
                Entry::Catalogues(catalogues) => catalogues.weight(),
                Entry::Ruling(_) | Entry::Window(_) => 0,
                Entry::Remedies(known) => known.weight(),
                Entry::Response(it) => it.input.items.bytes().len() + it.output.bytes().len(),
                Entry::Items(it) => it.items.bytes().len(),
                Entry::Profile(_) => PROFILE_WEIGHT,
                Entry::Tools(tools) => tools.weight(),
                Entry::Rounds(rounds) => rounds.weight(),
            }
    }

    /// The parts of a record of `owner`.
    pub fn parts(&self, owner: Key) -> HashMap<Name, Entry> {
        let mut parts = HashMap::new();
        let Entry::Record(record) = self else {
            return parts;
        };
        for branch in &record.branches {
            if let Some(it) = &branch.profile {
                parts.insert(Name::Profile(profile_key(it)), Entry::Profile(it.clone()));
            }
            if let Some(it) = &branch.tools {
                parts.insert(Name::Tools(tools_key(owner, it)), Entry::Tools(it.clone()));
            }
            for it in &branch.hidden {
                let name = Name::Rounds(rounds_key(owner, it));
                parts.insert(name, Entry::Rounds(it.clone()));
            }
        }
        parts
    }

    /// What a stored response's history goes back to from here.
    pub fn earlier(&self) -> Vec<Name> {
        let (previous, items) = match self {
            Entry::Response(it) => (it.previous.as_ref(), it.input.earlier),
            Entry::Items(it) => (None, it.earlier),
            _ => (None, None),
        };
        let previous = previous.map(|(_, key)| Name::Response(*key));
        previous.into_iter().chain(items.map(Name::Items)).collect()
    }
}

/// Settings come from the config, so all callers share them.
pub(super) fn profile_key(profile: &Profile) -> Key {
    Key(profile.fingerprint())
}

pub(super) fn tools_key(owner: Key, tools: &ToolHashes) -> Key {
    let hashes = [tools.family, tools.version].map(u64::to_le_bytes);
    Key(digest([&owner.0[..], hashes.as_flattened()]))
}

pub(super) fn rounds_key(owner: Key, rounds: &HiddenRounds) -> Key {
    Key(digest([&owner.0[..], &rounds.digest()]))
}
