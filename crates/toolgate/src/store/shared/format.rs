//! How state is laid out in the shared store. Replicas of different versions run side by side, so a change that an
//! older gateway would misread needs a new [`VERSION`].
//!
//! A record is a hash of a `revision` and a JSON `body`. A conversation's pinned settings are in a field of their own,
//! `profile`, so that equal settings are recognised without being parsed.

mod body;

use std::{
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
    sync::Arc,
    time::Duration,
};

use moka::sync::Cache;
use redis::{Pipeline, Value, from_redis_value};
use serde::{Serialize, de::DeserializeOwned};
use toolgate_config::Profile;

use crate::store::{
    Caller, Digest, Key, Record, RecordKey, Revised, Ruling, SeenCatalogue,
    caller::{MAX_COUNTED_TOOLS, Usage, weight_of},
    daily::{DAY_SECONDS, DAYS_KEPT, Pages, Rows, Table},
    digest,
    totals::Amounts,
};
use body::Body;

const VERSION: &str = "v1";
const MAX_RECORD_BYTES: usize = 4 << 20;
const MAX_PROFILE_BYTES: usize = 8 << 20;
const TOTALS_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);
const STEP_LIFETIME: Duration = Duration::from_secs(25 * 3600);

const READ: &str = include_str!("read.lua");
const WRITE: &str = include_str!("write.lua");
const SWAP: &str = include_str!("swap.lua");
const COUNT: &str = include_str!("count.lua");

/// A change to the shared state.
pub(in crate::store) enum Write {
    /// A record, and the revision that it had before the change.
    Record {
        key: RecordKey,
        base: u64,
        merged: Revised<Arc<Record>>,
    },
    Catalogues(Key, Revised<Vec<SeenCatalogue>>),
    /// New calls, and the caller's usage with them as this gateway knows it.
    Calls {
        caller: Key,
        calls: Vec<String>,
        sum: Revised<Usage>,
    },
    Ruling(String, Ruling),
}

impl Write {
    pub(super) fn weight(&self) -> usize {
        1024 + match self {
            Write::Record { merged, .. } => merged.value.weight(),
            Write::Catalogues(_, catalogues) => {
                catalogues.value.iter().map(SeenCatalogue::weight).sum()
            }
            Write::Calls { calls, sum, .. } => weight_of(calls.iter().chain(sum.value.keys())),
            Write::Ruling(group, _) => group.len(),
        }
    }
}

/// The parser's own message is left out, since it may quote a conversation.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("a record is unreadable or too large, and was ignored")]
    Unreadable,
    #[error("a record is larger than {MAX_RECORD_BYTES} bytes, and stays in this gateway's memory")]
    Oversized,
}

pub(super) struct Format {
    prefix: String,
    lifetime_ms: u64,
    /// Profiles by the hash of their text, with its length. Each holds its compiled globs and its fingerprint.
    profiles: Cache<Digest, (Arc<Profile>, usize)>,
}

impl Format {
    pub fn new(settings: &toolgate_config::State) -> Format {
        Format {
            prefix: format!("{}:{VERSION}", settings.key_prefix),
            lifetime_ms: (settings.ttl.as_millis() as u64).max(1),
            profiles: crate::cache::weighed(MAX_PROFILE_BYTES, |it: &(_, usize)| it.1).build(),
        }
    }

    fn key(&self, kind: &str, key: &Key) -> String {
        format!("{}:{kind}:{}", self.prefix, blake3::Hash::from_bytes(key.0))
    }

    fn record_key(&self, key: &RecordKey) -> String {
        match key {
            RecordKey::Opening(key) => self.key("opening", key),
            RecordKey::Conversation(key) => self.key("conversation", key),
        }
    }

    fn rulings_key(&self) -> String {
        format!("{}:feedback", self.prefix)
    }

    fn totals_key(&self, start: Option<u64>) -> String {
        format!(
            "{}:totals{}",
            self.prefix,
            start.map(|start| format!(":{start}")).unwrap_or_default()
        )
    }

    /// The replies are usage, catalogues, rulings, and then the records.
    pub fn ask_for_news(
        &self,
        records: &[(RecordKey, u64)],
        (key, caller): (&Key, &Caller),
    ) -> Pipeline {
        let read = |key: String, revision: u64| {
            let mut command = redis::cmd("EVAL");
            command.arg((READ, 1, key, revision, MAX_RECORD_BYTES));
            command
        };
        let mut commands = redis::pipe();
        commands.add_command(read(self.key("usage", key), caller.counted().revision));
        commands.add_command(read(self.key("catalogs", key), caller.catalogues.revision));
        commands.cmd("HGETALL").arg(self.rulings_key());
        for (key, revision) in records {
            commands.add_command(read(self.record_key(key), *revision));
        }
        commands
    }

    pub fn ask_for_rulings(&self) -> Pipeline {
        let mut commands = redis::pipe();
        commands.cmd("HGETALL").arg(self.rulings_key());
        commands
    }

    /// The replies are the sums of all time, then those of each step.
    pub fn ask_for_totals(&self, starts: &[u64]) -> Pipeline {
        let mut commands = redis::pipe();
        for start in [None].into_iter().chain(starts.iter().copied().map(Some)) {
            commands.cmd("HGETALL").arg(self.totals_key(start));
        }
        commands
    }

    /// A hash whose fields are the name of a sum, a tab, and the name of its row.
    fn day_key(&self, table: Table, day: u64) -> String {
        format!("{}:daily:{}:{day}", self.prefix, table.as_str())
    }

    pub fn ask_for_days(&self, table: Table, days: RangeInclusive<u64>) -> Pipeline {
        let mut commands = redis::pipe();
        for day in days {
            commands.cmd("HGETALL").arg(self.day_key(table, day));
        }
        commands
    }

    pub fn add_daily(&self, pages: &Pages) -> Pipeline {
        let mut commands = redis::pipe();
        for ((table, day), rows) in pages {
            let key = self.day_key(*table, *day);
            for (row, sums) in rows {
                for (name, amount) in sums {
                    let field = format!("{name}\t{row}");
                    commands.cmd("HINCRBY").arg((&key, field, amount));
                }
            }
            commands.cmd("EXPIRE").arg((&key, DAYS_KEPT * DAY_SECONDS));
        }
        commands
    }

    pub fn add_totals(&self, amounts: &Amounts) -> Pipeline {
        let mut commands = redis::pipe();
        for (start, amounts) in amounts {
            for (start, lifetime) in [(None, TOTALS_LIFETIME), (Some(*start), STEP_LIFETIME)] {
                let key = self.totals_key(start);
                for (name, amount) in amounts {
                    commands.cmd("HINCRBY").arg((&key, name, amount));
                }
                commands.cmd("EXPIRE").arg((&key, lifetime.as_secs()));
            }
        }
        commands
    }

    /// Adds what has one reply. For a record, that is the stored one if it was not replaced.
    pub fn write(&self, write: &Write, commands: &mut Pipeline) -> Result<(), Unusable> {
        let lifetime = self.lifetime_ms;
        match write {
            Write::Record { key, base, merged } => {
                let (body, profile) = record_fields(&merged.value)?;
                commands
                    .cmd("EVAL")
                    .arg((SWAP, 1, self.record_key(key), lifetime));
                commands.arg((merged.revision, body, profile, base, MAX_RECORD_BYTES));
            }
            Write::Catalogues(key, Revised { revision, value }) => {
                let (key, body) = (self.key("catalogs", key), json(value)?);
                commands
                    .cmd("EVAL")
                    .arg((WRITE, 1, key, lifetime, revision, body, ""));
            }
            Write::Calls { caller, calls, sum } => {
                let own = (sum.revision, json(&sum.value)?);
                commands
                    .cmd("EVAL")
                    .arg((COUNT, 1, self.key("usage", caller), lifetime));
                commands.arg(own).arg(MAX_COUNTED_TOOLS).arg(calls);
            }
            Write::Ruling(group, ruling) => {
                let (key, ruling) = (self.rulings_key(), json(ruling)?);
                commands.cmd("HSET").arg((&key, group, ruling)).ignore();
                commands.cmd("PEXPIRE").arg((&key, lifetime));
            }
        }
        Ok(())
    }

    pub fn record(&self, reply: Value) -> Result<Option<Revised<Record>>, Unusable> {
        let Some((revision, body, profile)) = fields(reply)? else {
            return Ok(None);
        };
        let profile = match profile.filter(|text| !text.is_empty()) {
            Some(text) => Some(self.profile(&text)?),
            None => None,
        };
        let value = parse::<Body>(&body)?.into_record(profile);
        Ok(Some(Revised { revision, value }))
    }

    fn profile(&self, text: &[u8]) -> Result<Arc<Profile>, Unusable> {
        let key = digest([text]);
        if let Some((profile, _)) = self.profiles.get(&key) {
            return Ok(profile);
        }
        let profile: Arc<Profile> = parse(text)?;
        let weight = text.len().max(32 << 10);
        self.profiles.insert(key, (profile.clone(), weight));
        Ok(profile)
    }
}

fn json(value: &impl Serialize) -> Result<Vec<u8>, Unusable> {
    serde_json::to_vec(value)
        .ok()
        .filter(|text| text.len() <= MAX_RECORD_BYTES)
        .ok_or(Unusable::Oversized)
}

fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, Unusable> {
    serde_json::from_slice(text).map_err(|_| Unusable::Unreadable)
}

/// The body and the profile.
fn record_fields(record: &Record) -> Result<(Vec<u8>, Vec<u8>), Unusable> {
    let (rest, profile) = Body::of(record);
    let profile = profile.as_ref().map(json).transpose()?.unwrap_or_default();
    let body = json(&rest)?;
    (body.len() + profile.len() <= MAX_RECORD_BYTES)
        .then_some((body, profile))
        .ok_or(Unusable::Oversized)
}

/// A record's revision, body and profile.
type Fields = (u64, Vec<u8>, Option<Vec<u8>>);

fn fields(reply: Value) -> Result<Option<Fields>, Unusable> {
    // The link has reported a refusal already.
    if matches!(reply, Value::Nil | Value::ServerError(_)) {
        return Ok(None);
    }
    from_redis_value(reply)
        .map(Some)
        .map_err(|_| Unusable::Unreadable)
}

/// The revision of the record in a reply, however unreadable the rest of it is.
pub(super) fn revision(reply: &Value) -> Option<u64> {
    from_redis_value(reply.as_sequence()?.first()?.clone()).ok()
}

pub(super) fn value<T: DeserializeOwned>(reply: Value) -> Result<Option<Revised<T>>, Unusable> {
    fields(reply)?
        .map(|(revision, body, _)| {
            Ok(Revised {
                revision,
                value: parse(&body)?,
            })
        })
        .transpose()
}

/// The fields of a hash that `read` understands.
fn entries<T>(
    reply: Value,
    read: impl Fn(&str) -> Option<T>,
) -> Option<impl Iterator<Item = (String, T)>> {
    let fields: BTreeMap<String, String> = from_redis_value(reply).ok()?;
    Some(
        fields
            .into_iter()
            .filter_map(move |(name, text)| Some((name, read(&text)?))),
    )
}

pub(super) fn rulings(reply: Value) -> Option<HashMap<String, Ruling>> {
    Some(entries(reply, |text| parse(text.as_bytes()).ok())?.collect())
}

pub(super) fn rows(reply: Value) -> Rows {
    let mut rows = Rows::new();
    for (field, amount) in sums(reply) {
        if let Some((name, row)) = field.split_once('\t') {
            let sums = rows.entry(row.to_owned()).or_default();
            sums.insert(name.to_owned(), amount);
        }
    }
    rows
}

pub(super) fn sums(reply: Value) -> BTreeMap<String, i64> {
    entries(reply, |text| text.parse().ok())
        .into_iter()
        .flatten()
        .collect()
}

#[cfg(test)]
mod tests;
