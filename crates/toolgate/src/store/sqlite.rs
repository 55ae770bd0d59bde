//! The SQLite file that all of a user's gateways share.
//!
//! It is in WAL mode, so a reader never waits for a writer, and a commit that has returned outlasts
//! the process without waiting for the disk. A power cut may undo the last commits, and damages
//! nothing.

mod entries;
mod file;
mod room;
mod schema;
mod sums;

use std::{
    ops::RangeInclusive,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use prometheus::IntCounter;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use toolgate_config::State;

use super::{
    exchange::{Fault, Found, Wanted, Write, Written},
    health::Health,
    table::{Pages, Table},
};
use room::Room;

/// How long another process's lock is waited for.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("there is no home folder to keep it in; set state.path")]
    NoHome,
    #[error("it has format {0}, of a newer version of Toolgate, and is left untouched")]
    Newer(usize),
    #[error("it is another program's database, and is left untouched")]
    Foreign,
    #[error("another process holds its lock")]
    Locked,
    #[error("it is not open")]
    Closed,
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

impl Error {
    fn is_damage(&self) -> bool {
        let Error::Sqlite(error) = self else {
            return false;
        };
        matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
    }
}

pub(super) struct Sqlite {
    place: file::Place,
    limit: u64,
    ttl: Duration,
    health: Arc<Health>,
    /// Taken before `reader` by whatever needs both.
    writer: Mutex<Option<Writer>>,
    reader: Mutex<Option<Connection>>,
    is_damaged: AtomicBool,
}

struct Writer {
    connection: Connection,
    identity: file::Identity,
    room: Room,
}

impl Sqlite {
    /// If it cannot be opened, its health says so, and [`Sqlite::maintain`] tries again.
    pub fn open(settings: &State, failures: IntCounter) -> (Sqlite, Arc<Health>) {
        file::survive_size_limits();
        let place = file::Place::of(settings.path.as_deref());
        let health = Arc::new(Health::new(place.path.display().to_string(), failures));
        let file = Sqlite {
            place,
            limit: settings.max_file_size as u64,
            ttl: settings.ttl,
            health: health.clone(),
            writer: Mutex::default(),
            reader: Mutex::default(),
            is_damaged: AtomicBool::new(false),
        };
        if let Err(error) = file.reopen(&mut file.writer.lock()) {
            health.fail(Fault::Unavailable(error.to_string()));
        }
        (file, health)
    }

    /// It takes microseconds, less than handing it to another thread would, so it runs on the
    /// request's own.
    pub fn read(&self, wanted: &[Wanted]) -> Result<Vec<Found>, Fault> {
        let read = || {
            let reader = self.reader.try_lock_for(PATIENCE).ok_or(Error::Locked)?;
            entries::read(reader.as_ref().ok_or(Error::Closed)?, wanted)
        };
        read().map_err(|error| self.unavailable(&error))
    }

    pub fn write(&self, writes: &[Write]) -> Result<Vec<Written>, Fault> {
        self.change(|transaction, room| {
            let written = entries::write(transaction, writes, self.ttl)?;
            room.note_growth(transaction, writes.iter().map(|it| it.body.len()).sum())?;
            Ok(written)
        })
    }

    pub fn add(&self, pages: &Pages) -> Result<(), Fault> {
        self.change(|transaction, _| sums::add(transaction, pages))
    }

    pub fn sums(&self, table: Table, steps: RangeInclusive<u64>) -> Result<Pages, Fault> {
        // It may be long, so it must not hold up the reader.
        let writer = self.writer.lock();
        let read = |it: &Writer| sums::read(&it.connection, table, steps);
        let pages = writer.as_ref().ok_or(Error::Closed).and_then(read);
        pages.map_err(|error| self.unavailable(&error))
    }

    pub fn maintain(&self) -> Result<(), Fault> {
        let mut writer = self.writer.lock();
        // The user may have deleted it, or another process set it aside.
        let is_in_place = |it: &Writer| self.place.identity().is_ok_and(|now| now == it.identity);
        if !writer.as_ref().is_some_and(is_in_place) || !self.health.can_read() {
            self.reopen(&mut writer)
                .map_err(|error| self.unavailable(&error))?;
        }
        let is_due = writer
            .as_mut()
            .map(|it| it.room.is_sweep_due(&it.connection));
        drop(writer);
        if is_due
            .transpose()
            .map_err(|error| self.unavailable(&error))?
            != Some(true)
        {
            return Ok(());
        }
        // A sweep that meets a lock or a full disk has lost nothing.
        match self.change(|transaction, room| room.sweep(transaction)) {
            Err(Fault::Refusing(_)) => Ok(()),
            result => result,
        }
    }

    /// The last process to close it folds the log into the file.
    pub fn close(&self) -> Result<(), Fault> {
        let mut writer = self.writer.lock();
        *self.reader.lock() = None;
        *writer = None;
        Ok(())
    }

    fn reopen(&self, writer: &mut Option<Writer>) -> Result<(), Error> {
        let damaged = writer.as_ref().filter(|_| self.is_damaged.load(Relaxed));
        let damaged = damaged.map(|it| it.identity);
        let _lock = self.place.prepare()?;
        *self.reader.lock() = None;
        writer
            .take()
            .map(|it| schema::abandon(it.connection))
            .transpose()?;
        self.is_damaged.store(false, Relaxed);
        if damaged.is_some() && damaged == self.place.identity().ok() {
            self.set_aside()?;
        }
        let connection = match schema::open_writer(&self.place, self.limit) {
            Err(error) if error.is_damage() => {
                self.set_aside()?;
                schema::open_writer(&self.place, self.limit)?
            }
            opened => opened?,
        };
        *self.reader.lock() = Some(schema::open_reader(&self.place)?);
        *writer = Some(Writer {
            connection,
            identity: self.place.identity()?,
            room: Room::new(self.limit),
        });
        Ok(())
    }

    fn set_aside(&self) -> Result<(), Error> {
        let moved_to = self.place.set_aside()?;
        self.health.note_set_aside(moved_to.display().to_string());
        Ok(())
    }

    /// Runs `work` in a transaction of its own.
    fn change<T>(
        &self,
        work: impl FnOnce(&Transaction, &mut Room) -> Result<T, Error>,
    ) -> Result<T, Fault> {
        let attempt = || {
            let mut writer = self.writer.lock();
            let Writer {
                connection, room, ..
            } = writer.as_mut().ok_or(Error::Closed)?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // A newer gateway may have migrated it since it was opened.
            schema::check_version(&transaction)?;
            let result = work(&transaction, room)?;
            transaction.commit()?;
            Ok(result)
        };
        attempt().map_err(|error: Error| match error {
            Error::Sqlite(_) if !error.is_damage() => Fault::Refusing(error.to_string()),
            _ => self.unavailable(&error),
        })
    }

    fn unavailable(&self, error: &Error) -> Fault {
        self.is_damaged.fetch_or(error.is_damage(), Relaxed);
        Fault::Unavailable(error.to_string())
    }
}
