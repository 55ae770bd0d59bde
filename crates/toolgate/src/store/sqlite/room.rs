//! Keeps the file within its size limit, and clears out what has expired.
//!
//! An entry that another needs is never dropped, so a history loses no part from its middle. Of the
//! others, the oldest go first. But once only recent ones are left, the caller that holds the most
//! pays, so that one caller's growth cannot evict another's recent state.

use std::{
    collections::BinaryHeap,
    time::{Duration, Instant},
};

use rusqlite::{Connection, OptionalExtension, Params};

use super::{
    Error,
    entries::{Changes, HEADER, Header, now},
    sums,
};
use crate::clock::unix_time;

pub(super) const PAGE_BYTES: u64 = 4096;

/// How long after its last change an entry is safe from other callers' growth.
const RECENT: Duration = Duration::from_hours(7 * 24);

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// The most entries that one transaction drops and pages that it gives back, since others wait.
const MAX_DROPPED: usize = 2048;
const MAX_RELEASED_PAGES: i64 = 2048;

/// How many of the largest callers are considered at one time.
const MAX_OWNERS: i64 = 256;

/// How large the log grows before it is folded into the file. It counts toward the limit.
pub(super) fn log_bytes(limit: u64) -> u64 {
    (limit / 16).clamp(16 * PAGE_BYTES, 8 << 20)
}

pub(super) struct Room {
    /// The most that the tables may take.
    limit: u64,
    /// What may still be written before their size is looked at again.
    allowance: u64,
    next_sweep: Instant,
}

impl Room {
    pub fn new(limit: u64) -> Room {
        Room {
            // The rest is for the log, and for what is written between two looks.
            limit: limit.saturating_sub(2 * log_bytes(limit)),
            allowance: 0,
            next_sweep: Instant::now(),
        }
    }

    pub fn note_growth(&mut self, connection: &Connection, bytes: usize) -> Result<(), Error> {
        self.allowance = self.allowance.saturating_sub(bytes as u64);
        if self.allowance == 0 && self.make_room(connection)? {
            self.allowance = (self.limit / 128).min(128 << 10);
        }
        Ok(())
    }

    /// Only reads, so that an idle gateway takes no lock.
    pub fn is_sweep_due(&mut self, connection: &Connection) -> Result<bool, Error> {
        if Instant::now() < self.next_sweep {
            return Ok(false);
        }
        let has_work = next_to_expire(connection)?.is_some_and(|it| it.expires <= now())
            || pages(connection, "page_count")? * PAGE_BYTES > self.largest_file()
            || sums::has_expired(connection)?;
        if !has_work {
            self.next_sweep = Instant::now() + SWEEP_INTERVAL;
        }
        Ok(has_work)
    }

    /// Does a bounded part of the work. It is due again at once unless it found none.
    pub fn sweep(&mut self, connection: &Connection) -> Result<(), Error> {
        let before = (connection.total_changes(), pages(connection, "page_count")?);
        for _ in 0..MAX_DROPPED {
            match next_to_expire(connection)? {
                Some(entry) if entry.expires <= now() => drop_entry(connection, &entry)?,
                _ => break,
            }
        }
        sums::drop_expired(connection)?;
        connection.execute("DELETE FROM owners WHERE bytes <= 0", [])?;
        self.make_room(connection)?;
        if before.1 * PAGE_BYTES > self.largest_file() {
            connection.pragma(None, "incremental_vacuum", MAX_RELEASED_PAGES, |_| Ok(()))?;
        }
        if before == (connection.total_changes(), pages(connection, "page_count")?) {
            self.next_sweep = Instant::now() + SWEEP_INTERVAL;
        }
        Ok(())
    }

    /// Free pages are used again, so they are given back only past this, as under a lowered limit.
    fn largest_file(&self) -> u64 {
        self.limit + self.limit / 64
    }

    /// Returns false if there is more to drop.
    fn make_room(&self, connection: &Connection) -> Result<bool, Error> {
        let used =
            pages(connection, "page_count")?.saturating_sub(pages(connection, "freelist_count")?);
        let mut excess = (used * PAGE_BYTES).saturating_sub(self.limit).cast_signed();
        if excess == 0 {
            return Ok(true);
        }
        let recent = unix_time().saturating_sub(RECENT).as_micros() as i64;
        let mut owners = largest_owners(connection)?;
        for _ in 0..MAX_DROPPED {
            let entry = match next_to_expire(connection)? {
                Some(old) if old.revision < recent || old.expires <= now() => Some(old),
                _ => oldest_of_largest(connection, &mut owners)?,
            };
            let Some(entry) = entry else {
                return Ok(true);
            };
            drop_entry(connection, &entry)?;
            excess -= entry.bytes;
            if excess <= 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn pages(connection: &Connection, pragma: &str) -> Result<u64, Error> {
    let count: i64 = connection.pragma_query_value(None, pragma, |row| row.get(0))?;
    Ok(count.cast_unsigned())
}

/// What it needed may be the next to go, so that is counted at once.
fn drop_entry(connection: &Connection, entry: &Header) -> Result<(), Error> {
    let mut changes = Changes::new(connection);
    changes.remove(entry)?;
    changes.finish()
}

fn first_unneeded(
    connection: &Connection,
    rest: &str,
    values: impl Params,
) -> Result<Option<Header>, Error> {
    let sql = format!("SELECT {HEADER} FROM entries WHERE needers = 0 {rest} LIMIT 1");
    let mut query = connection.prepare_cached(&sql)?;
    Ok(query.query_row(values, Header::of).optional()?)
}

fn next_to_expire(connection: &Connection) -> Result<Option<Header>, Error> {
    first_unneeded(connection, "ORDER BY expires", [])
}

/// Each with the bytes that it holds first.
fn largest_owners(connection: &Connection) -> Result<BinaryHeap<(i64, i64)>, Error> {
    let mut query =
        connection.prepare_cached("SELECT bytes, id FROM owners ORDER BY bytes DESC LIMIT ?1")?;
    let owners = query.query_map([MAX_OWNERS], |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok(owners.collect::<Result<_, _>>()?)
}

fn oldest_of_largest(
    connection: &Connection,
    owners: &mut BinaryHeap<(i64, i64)>,
) -> Result<Option<Header>, Error> {
    while let Some((bytes, owner)) = owners.pop() {
        if let Some(entry) = first_unneeded(connection, "AND owner = ?1 ORDER BY id", [owner])? {
            owners.push((bytes - entry.bytes, owner));
            return Ok(Some(entry));
        }
    }
    // So many callers hold so little each that none of them is to blame.
    next_to_expire(connection)
}
