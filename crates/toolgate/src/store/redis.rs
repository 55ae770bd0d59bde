//! The Redis or Valkey server that replicas share.
//!
//! An entry is a hash of its `revision`, its `body` and the keys that it `needs`. A page of sums is
//! a hash of numbers. Sums have not changed since the first release, so they keep its keys.
//!
//! | Key, after `state.key_prefix` | Holds |
//! |---|---|
//! | `v2:opening:HASH`, `v2:conversation:HASH` | A conversation after its first request, and after later ones; or a stored response's place in one |
//! | `v2:settings:HASH`, `v2:tools:HASH`, `v2:rounds:HASH` | The settings, catalogue hashes and hidden rounds that conversations share |
//! | `v2:response:HASH`, `v2:items:HASH` | Responses that a client asked us to store, and their input |
//! | `v2:usage:HASH`, `v2:catalogs:HASH` | A caller's calls by tool, and its recent catalogues |
//! | `v2:remedies:HASH`, `v2:window:HASH` | What its upstream has refused, and its model's window |
//! | `v2:feedback:HASH` | A group's latest level change |
//! | `v1:daily:TABLE:DAY` | A day's page of a [`Table`]; on day 0, the resets of trials |
//! | `v1:totals`, `v1:totals:TIME` | The dashboard's sums of all time, and of each five minutes |
//! | `v2:gateway:ID` | For a day, the number of a gateway's last addition, so that none counts twice |
//!
//! A request makes one round trip before it is forwarded, and more only to follow a
//! `previous_response_id` or to fetch hidden rounds that this replica has not seen. An unreadable
//! entry is ignored and replaced. One over [`Name::max_bytes`] stays in its gateway's memory.

mod link;
mod migrate;

use std::{collections::BTreeMap, fmt::Write as _, ops::RangeInclusive, time::Duration};

use redis::{FromRedisValue, Value, from_redis_value};

use super::{
    exchange::{Fault, Found, Wanted, Write, Written},
    name::Name,
    table::{Addition, Pages, Rows, Table},
};
use crate::clock::unix_time;
use link::Link;

const VERSION: &str = "v2";
const SUMS_VERSION: &str = "v1";

const READ: &str = include_str!("redis/read.lua");
const WRITE: &str = include_str!("redis/write.lua");
const ADD: &str = include_str!("redis/add.lua");

/// How long the server remembers a gateway's last addition, in case it is sent again.
const ADDITION_SECONDS: u64 = 24 * 3600;

/// A large write gets as much more time as it would take at this speed.
const BYTES_PER_MILLISECOND: usize = 10 << 10;

pub(super) struct Redis {
    link: Link,
    prefix: String,
    ttl_ms: u64,
    pub timeout: Duration,
    /// Tells this gateway's additions from those of others.
    id: u64,
}

impl Redis {
    /// Does not wait for the server.
    pub fn new(url: &str, settings: &toolgate_config::State) -> anyhow::Result<Redis> {
        Ok(Redis {
            link: Link::new(url)?,
            prefix: settings.key_prefix.clone(),
            ttl_ms: settings.ttl.as_millis().clamp(1, 1 << 48) as u64,
            timeout: settings.timeout,
            id: fastrand::u64(..),
        })
    }

    pub fn address(&self) -> String {
        self.link.address()
    }

    pub async fn ping(&self) -> Result<(), Fault> {
        self.link.ping(self.timeout).await
    }

    fn key(&self, name: &Name) -> String {
        let mut key = format!("{}:{VERSION}:{}:", self.prefix, name.kind());
        _ = write!(key, "{:032x}", u128::from_be_bytes(name.id()));
        key
    }

    pub async fn read(&self, wanted: &[Wanted], patience: Duration) -> Result<Vec<Found>, Fault> {
        let mut commands = redis::pipe();
        commands.cmd("EVAL").arg((READ, wanted.len()));
        for it in wanted {
            commands.arg(self.key(&it.name));
        }
        for it in wanted {
            commands.arg((it.revision, it.name.max_bytes()));
        }
        let mut formerly = Vec::new();
        for (place, it) in wanted.iter().enumerate().filter(|(_, it)| it.revision == 0) {
            if let Some(command) = migrate::command(&self.prefix, &it.name) {
                commands.add_command(command);
                formerly.push(place);
            }
        }
        let mut replies = self.link.ask(commands, patience).await?.into_iter();
        let entries: Vec<Value> = self.link.parse(replies.next()).map_err(unavailable)?;
        let mut found = Vec::new();
        for entry in entries {
            let (revision, body) = self.link.parse(Some(entry))?;
            found.push(Found {
                revision,
                body,
                migrated: None,
            });
        }
        for (place, reply) in formerly.into_iter().zip(replies) {
            if let Some(found) = found.get_mut(place).filter(|it| it.revision == 0) {
                found.migrated = migrate::entry(&wanted[place].name, reply);
            }
        }
        Ok(found)
    }

    pub async fn write(&self, writes: &[Write]) -> Result<Vec<Written>, Fault> {
        // What others need is renewed only once in each period, so it lasts a period longer.
        let (now, period) = (unix_time().as_millis() as u64, self.ttl_ms.div_ceil(16));
        let needed_until = (now + 1).next_multiple_of(period) + self.ttl_ms;
        let (mut commands, mut bytes) = (redis::pipe(), 0);
        for write in writes {
            commands
                .cmd("EVAL")
                .arg((WRITE, 1 + write.needs.len(), self.key(&write.name)));
            for name in &write.needs {
                commands.arg(self.key(name));
            }
            commands.arg((write.base, write.revision)).arg(&write.body);
            commands.arg((
                write.name.is_constant(),
                write.is_forced,
                write.name.max_bytes(),
            ));
            commands.arg((self.ttl_ms, needed_until, needed_until - now));
            bytes += write.body.len();
        }
        let patience = self.timeout + Duration::from_millis((bytes / BYTES_PER_MILLISECOND) as u64);
        let mut answers = Vec::new();
        for (write, reply) in writes.iter().zip(self.link.ask(commands, patience).await?) {
            let (revision, body, lacking): (u64, Vec<u8>, Vec<usize>) =
                self.link.parse(Some(reply))?;
            let lacking = Vec::from_iter(
                lacking
                    .iter()
                    .filter_map(|&it| write.needs.get(it).cloned()),
            );
            answers.push(match revision {
                0 if lacking.is_empty() => Written::Stored,
                0 => Written::Lacks(lacking),
                _ => Written::Conflict(Found {
                    revision,
                    body,
                    migrated: None,
                }),
            });
        }
        Ok(answers)
    }

    fn page_key(&self, table: Table, step: u64) -> String {
        let start = format!("{}:{SUMS_VERSION}", self.prefix);
        match table {
            Table::Totals => format!("{start}:totals"),
            Table::Chart => format!("{start}:totals:{}", step * table.step_seconds()),
            _ => format!("{start}:daily:{}:{step}", table.name()),
        }
    }

    pub async fn add(&self, addition: &Addition) -> Result<(), Fault> {
        let mut commands = redis::pipe();
        let gateway = format!("{}:{VERSION}:gateway:{:016x}", self.prefix, self.id);
        commands
            .cmd("EVAL")
            .arg((ADD, 1 + addition.pages.len(), gateway));
        for (table, step) in addition.pages.keys() {
            commands.arg(self.page_key(*table, *step));
        }
        commands.arg((addition.number, ADDITION_SECONDS));
        for ((table, _), rows) in &addition.pages {
            // The totals of all time last as long as the bill does after the last request.
            let lasting = if table.steps_kept() == 0 {
                Table::Bill
            } else {
                *table
            };
            commands.arg((lasting.steps_kept() + 1) * lasting.step_seconds());
            commands.arg(rows.values().map(BTreeMap::len).sum::<usize>());
            for (row, sums) in rows {
                for (name, amount) in sums {
                    commands.arg((field(*table, name, row), amount));
                }
            }
        }
        let reply = self.link.ask(commands, self.timeout).await?.pop();
        self.link.parse(reply)
    }

    pub async fn sums(&self, table: Table, steps: RangeInclusive<u64>) -> Result<Pages, Fault> {
        let mut commands = redis::pipe();
        for step in steps.clone() {
            commands.cmd("HGETALL").arg(self.page_key(table, step));
        }
        let replies = self.link.ask(commands, self.timeout).await?;
        let pages = steps
            .zip(replies)
            .map(|(step, reply)| ((table, step), rows(reply)));
        Ok(pages.filter(|(_, rows)| !rows.is_empty()).collect())
    }
}

/// A server that will not even be read is of no use.
fn unavailable(fault: Fault) -> Fault {
    let (Fault::Unavailable(cause) | Fault::Refusing(cause)) = fault;
    Fault::Unavailable(cause)
}

/// The name of a sum and, unless that is the dashboard's own row, a tab and the name of its row.
fn field(table: Table, name: &str, row: &str) -> String {
    match table {
        Table::Totals | Table::Chart if row.is_empty() => name.to_owned(),
        _ => format!("{name}\t{row}"),
    }
}

fn rows(reply: Value) -> Rows {
    let mut rows = Rows::new();
    for (field, amount) in lenient::<BTreeMap<String, String>>(reply).unwrap_or_default() {
        let (name, row) = field.split_once('\t').unwrap_or((&field, ""));
        if let Ok(amount) = amount.parse() {
            rows.entry(row.to_owned())
                .or_default()
                .insert(name.to_owned(), amount);
        }
    }
    rows
}

fn lenient<T: FromRedisValue>(reply: Value) -> Option<T> {
    from_redis_value(reply).ok()
}
