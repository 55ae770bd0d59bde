//! The file's tables, their migrations, and how connections are set up.

use std::time::Duration;

use rusqlite::{Connection, OpenFlags, TransactionBehavior, config::DbConfig};

use super::{Error, PATIENCE, file::Place, room};

/// "TGAT", which marks the file as ours.
const APPLICATION_ID: i32 = 0x5447_4154;

/// The steps from an empty file to each format, whose number is the file's `user_version`. Add to
/// the end, and never change a step that has been released.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY,
        name BLOB NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        owner INTEGER NOT NULL,
        -- How many entries need this one, which stays for as long as any does.
        needers INTEGER NOT NULL,
        -- When it was written, in microseconds, and when it expires, in seconds.
        revision INTEGER NOT NULL,
        expires INTEGER NOT NULL,
        -- The names of the entries that it needs, one after another.
        needs BLOB NOT NULL,
        body BLOB NOT NULL
    ) STRICT;
    CREATE INDEX by_expiry ON entries (expires) WHERE needers = 0;
    CREATE INDEX by_owner ON entries (owner) WHERE needers = 0;
    CREATE TABLE owners (id INTEGER PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
    CREATE TABLE sums (
        kind TEXT NOT NULL,
        step INTEGER NOT NULL,
        row TEXT NOT NULL,
        name TEXT NOT NULL,
        amount INTEGER NOT NULL,
        PRIMARY KEY (kind, step, row, name)
    ) WITHOUT ROWID;
"];

fn connect(place: &Place) -> Result<Connection, Error> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(&place.path, flags)?;
    // Until the file is known to be ours to change, closing it must not write to it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

pub(super) fn open_reader(place: &Place) -> Result<Connection, Error> {
    let connection = connect(place)?;
    connection.busy_timeout(PATIENCE)?;
    connection.pragma_update(None, "query_only", true)?;
    Ok(connection)
}

/// A file that is up to date is only read, so its size and others' writes do not delay a start.
pub(super) fn open_writer(place: &Place, limit: u64) -> Result<Connection, Error> {
    place.create()?;
    let mut connection = connect(place)?;
    connection.busy_handler(Some(wait_for_lock))?;
    let version = check_version(&connection)?;
    let application: i32 =
        connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
    let has_tables = connection
        .prepare("SELECT 1 FROM sqlite_schema")?
        .exists([])?;
    if has_tables && application != APPLICATION_ID {
        return Err(Error::Foreign);
    }
    place.restrict()?;
    // What is dropped must leave no text behind, and a container may have no temporary folder.
    let log_bytes = room::log_bytes(limit);
    connection.execute_batch(&format!(
        "PRAGMA synchronous = NORMAL;
         PRAGMA secure_delete = ON;
         PRAGMA temp_store = MEMORY;
         PRAGMA journal_size_limit = {log_bytes};
         PRAGMA wal_autocheckpoint = {};",
        log_bytes / room::PAGE_BYTES
    ))?;
    if !has_tables {
        connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    migrate(&mut connection, &MIGRATIONS, version)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

/// Closes a connection without writing to a file that may be damaged, or another's by now.
pub(super) fn abandon(connection: Connection) -> Result<(), Error> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(())
}

/// SQLite's own pauses grow to 100 ms, in which a busy process would take the lock again.
fn wait_for_lock(attempts: i32) -> bool {
    const PAUSE: Duration = Duration::from_millis(1);
    std::thread::sleep(PAUSE);
    PAUSE * attempts.unsigned_abs() < PATIENCE
}

/// The file's format, unless that is later than ours.
pub(super) fn check_version(connection: &Connection) -> Result<usize, Error> {
    let mut query = connection.prepare_cached("PRAGMA user_version")?;
    let version = query
        .query_row([], |row| row.get::<_, i32>(0))?
        .cast_unsigned() as usize;
    if version > MIGRATIONS.len() {
        return Err(Error::Newer(version));
    }
    Ok(version)
}

/// Takes all the steps after `version`, or none of them.
fn migrate(connection: &mut Connection, steps: &[&str], version: usize) -> Result<(), Error> {
    if version >= steps.len() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for step in &steps[version..] {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", steps.len() as i64)?;
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_the_data_and_one_that_fails_changes_nothing() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, &MIGRATIONS, 0).unwrap();
        connection
            .execute("INSERT INTO owners VALUES (1, 7)", [])
            .unwrap();
        let (ours, later) = (
            MIGRATIONS.len(),
            "ALTER TABLE owners ADD calls INTEGER DEFAULT 2",
        );

        let broken = [&MIGRATIONS[..], &[later, "not SQL"]].concat();
        assert!(migrate(&mut connection, &broken, ours).is_err());
        assert_eq!(check_version(&connection).unwrap(), ours);

        migrate(&mut connection, &broken[..=ours], ours).unwrap();
        let sum = connection.query_row("SELECT bytes + calls FROM owners", [], |row| row.get(0));
        assert_eq!(sum, Ok(9));
        assert!(matches!(check_version(&connection), Err(Error::Newer(it)) if it == ours + 1));
    }
}
