//! The two places where state outlasts a process, behind one interface. `backend/tests.rs` holds
//! both to it.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use super::{
    exchange::{Fault, Found, Wanted, Write, Written},
    format::Queries,
    redis::Redis,
    sqlite::{self, Sqlite},
    table::{Addition, Pages, Table},
};

pub(super) enum Backend {
    File(Arc<Sqlite>),
    Redis(Box<Redis>),
}

impl Backend {
    /// One answer for each that is wanted, in one round trip of at most `patience`.
    pub async fn read(&self, wanted: &[Wanted], patience: Duration) -> Result<Vec<Found>, Fault> {
        match self {
            Backend::File(file) => file.read(wanted),
            Backend::Redis(redis) => redis.read(wanted, patience).await,
        }
    }

    /// One answer for each write. They are made in order, so one may need an earlier one.
    pub async fn write(&self, writes: Vec<Write>) -> Result<Vec<Written>, Fault> {
        match self {
            Backend::File(file) => blocking(file, move |file| file.write(&writes)).await,
            Backend::Redis(redis) => redis.write(&writes).await,
        }
    }

    /// Adds all of it or none. After a fault it can be tried again, and still counts once.
    pub async fn add(&self, addition: Arc<Addition>) -> Result<(), Fault> {
        match self {
            Backend::File(file) => blocking(file, move |file| file.add(&addition.pages)).await,
            Backend::Redis(redis) => redis.add(&addition).await,
        }
    }

    pub async fn sums(&self, table: Table, steps: RangeInclusive<u64>) -> Result<Pages, Fault> {
        match self {
            Backend::File(file) => blocking(file, move |file| file.sums(table, steps)).await,
            Backend::Redis(redis) => redis.sums(table, steps).await,
        }
    }

    /// Checks that it can be read, opens it again if need be, and clears out what has expired.
    pub async fn maintain(&self) -> Result<(), Fault> {
        match self {
            Backend::File(file) => blocking(file, Sqlite::maintain).await,
            Backend::Redis(redis) => redis.ping().await,
        }
    }

    pub async fn close(&self) {
        if let Backend::File(file) = self {
            drop(blocking(file, Sqlite::close).await);
        }
    }

    /// How long a request waits for it.
    pub fn patience(&self) -> Duration {
        match self {
            Backend::File(_) => sqlite::PATIENCE,
            Backend::Redis(redis) => redis.timeout,
        }
    }

    /// Whether it serves replicas, of which any may get a client's next request. Those see every
    /// change at once. For the file, that would cost a request more than all its other work.
    pub fn has_replicas(&self) -> bool {
        matches!(self, Backend::Redis(_))
    }

    /// Replicas need the queries to rank alike. The file is on by default, so it gets no user's words.
    pub fn queries(&self) -> Queries {
        match self {
            Backend::File(_) => Queries::LeftOut,
            Backend::Redis(_) => Queries::Kept,
        }
    }
}

async fn blocking<T: Send + 'static>(
    file: &Arc<Sqlite>,
    work: impl FnOnce(&Sqlite) -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    let file = file.clone();
    let result = tokio::task::spawn_blocking(move || work(&file)).await;
    result.map_err(|error| Fault::Unavailable(error.to_string()))?
}

#[cfg(test)]
mod tests;
