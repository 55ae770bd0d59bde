//! Reads, replaces and removes entries, and keeps count of who needs and owns them.

use std::{collections::HashMap, time::Duration};

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::Error;
use crate::{
    clock::unix_time,
    store::{
        digest::short_hash,
        exchange::{Found, Wanted, Write, Written},
        name::Id,
    },
};

/// Roughly what an entry takes in the table and its indexes, beside its body and needs.
const ROW_BYTES: i64 = 128;

/// The columns that [`Header::of`] reads.
pub(super) const HEADER: &str = "id, owner, needers, revision, expires, needs, length(body)";

/// An entry without its body.
pub(super) struct Header {
    id: i64,
    pub owner: i64,
    needers: i64,
    pub revision: i64,
    pub expires: i64,
    needs: Vec<Id>,
    pub bytes: i64,
}

impl Header {
    pub fn of(row: &Row) -> rusqlite::Result<Header> {
        let needs: Vec<u8> = row.get(5)?;
        Ok(Header {
            id: row.get(0)?,
            owner: row.get(1)?,
            needers: row.get(2)?,
            revision: row.get(3)?,
            expires: row.get(4)?,
            bytes: ROW_BYTES + needs.len() as i64 + row.get::<_, i64>(6)?,
            needs: needs.as_chunks().0.to_vec(),
        })
    }
}

pub(super) fn now() -> i64 {
    unix_time().as_secs().cast_signed()
}

pub(super) fn read(connection: &Connection, wanted: &[Wanted]) -> Result<Vec<Found>, Error> {
    // One transaction takes the file's lock once.
    let transaction = connection.unchecked_transaction()?;
    wanted.iter().map(|it| find(&transaction, it)).collect()
}

fn find(connection: &Connection, wanted: &Wanted) -> Result<Found, Error> {
    let mut query = connection.prepare_cached(
        "SELECT revision, iif(revision > ?2 AND length(body) <= ?3, body, x'') FROM entries
         WHERE name = ?1 AND (expires > ?4 OR needers > 0)",
    )?;
    let (name, known) = (&wanted.name, wanted.revision.cast_signed());
    let found = query.query_row(
        params![name.id(), known, name.max_bytes() as i64, now()],
        |row| {
            Ok(Found {
                revision: row.get::<_, i64>(0)?.cast_unsigned(),
                body: row.get(1)?,
                migrated: None,
            })
        },
    );
    Ok(found.optional()?.unwrap_or_default())
}

pub(super) fn write(
    connection: &Connection,
    writes: &[Write],
    ttl: Duration,
) -> Result<Vec<Written>, Error> {
    let ttl = i64::try_from(ttl.as_secs()).unwrap_or(i64::MAX);
    let (mut changes, expires) = (
        Changes::new(connection),
        now().saturating_add(ttl).saturating_add(1),
    );
    let written = writes.iter().map(|write| changes.put(write, expires));
    let written = written.collect::<Result<_, _>>()?;
    changes.finish()?;
    Ok(written)
}

/// Changes within one transaction. Most need the same few entries and have the same owner, so those
/// are counted here and updated once.
pub(super) struct Changes<'c> {
    connection: &'c Connection,
    needers: HashMap<Id, i64>,
    bytes: HashMap<i64, i64>,
}

impl<'c> Changes<'c> {
    pub fn new(connection: &'c Connection) -> Changes<'c> {
        Changes {
            connection,
            needers: HashMap::new(),
            bytes: HashMap::new(),
        }
    }

    fn put(&mut self, write: &Write, expires: i64) -> Result<Written, Error> {
        let (name, is_constant) = (write.name.id(), write.name.is_constant());
        let old = self.header(&name)?;
        if let Some(old) = &old {
            let is_live = old.expires > now() || old.needers > 0;
            if is_live && is_constant {
                return Ok(Written::Stored);
            }
            if is_live && old.revision.cast_unsigned() != write.base {
                let (name, revision) = (write.name.clone(), 0);
                return find(self.connection, &Wanted { name, revision }).map(Written::Conflict);
            }
        }
        // What the old version needed is known to be there.
        for needed in old.iter().flat_map(|it| &it.needs) {
            self.needers.entry(*needed).or_default();
        }
        let (mut needs, mut lacking) = (Vec::new(), Vec::new());
        for needed in &write.needs {
            let id = needed.id();
            if self.needers.contains_key(&id) || self.header(&id)?.is_some() {
                needs.push(id);
            } else {
                lacking.push(needed.clone());
            }
        }
        if !lacking.is_empty() && !write.is_forced {
            return Ok(Written::Lacks(lacking));
        }
        // It gets a new row, so that the order of rows is that of their age.
        if let Some(old) = &old {
            self.remove(old)?;
        }
        let (owner, needed) = (
            short_hash(&write.owner.0).cast_signed(),
            needs.as_flattened(),
        );
        let (kind, revision) = (write.name.kind(), write.revision.cast_signed());
        self.connection
            .prepare_cached("INSERT INTO entries VALUES (NULL, ?1, ?2, ?3, 0, ?4, ?5, ?6, ?7)")?
            .execute(params![
                name, kind, owner, revision, expires, needed, write.body
            ])?;
        *self.bytes.entry(owner).or_default() +=
            ROW_BYTES + (needed.len() + write.body.len()) as i64;
        for id in needs {
            *self.needers.entry(id).or_default() += 1;
        }
        Ok(Written::Stored)
    }

    fn header(&self, name: &Id) -> Result<Option<Header>, Error> {
        let sql = format!("SELECT {HEADER} FROM entries WHERE name = ?1");
        let mut query = self.connection.prepare_cached(&sql)?;
        Ok(query.query_row([name], Header::of).optional()?)
    }

    pub fn remove(&mut self, entry: &Header) -> Result<(), Error> {
        let mut delete = self
            .connection
            .prepare_cached("DELETE FROM entries WHERE id = ?1")?;
        delete.execute([entry.id])?;
        *self.bytes.entry(entry.owner).or_default() -= entry.bytes;
        for needed in &entry.needs {
            *self.needers.entry(*needed).or_default() -= 1;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), Error> {
        for (name, change) in self.needers.into_iter().filter(|it| it.1 != 0) {
            self.connection
                .prepare_cached("UPDATE entries SET needers = needers + ?2 WHERE name = ?1")?
                .execute(params![name, change])?;
        }
        for (owner, change) in self.bytes.into_iter().filter(|it| it.1 != 0) {
            let sql =
                "INSERT INTO owners VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2";
            self.connection
                .prepare_cached(sql)?
                .execute([owner, change])?;
        }
        Ok(())
    }
}
