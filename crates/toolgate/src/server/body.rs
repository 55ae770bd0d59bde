//! Reads and decodes a client's body, within the limits on size and time.

use std::{io, time::Duration};

use axum::{
    body::Body,
    http::{HeaderMap, header},
};
use bytes::Bytes;
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use toolgate_config::Server;

use super::{Arrival, Error};
use crate::{
    runtime::{Admission, OverLimit},
    upstream::{Decoder, root_cause},
};

const DISCARD_TIME: Duration = Duration::from_secs(5);

/// A body so far, each byte of which is counted before it is kept.
struct Buffer<'a> {
    bytes: Vec<u8>,
    /// The size that the client announced, if it did.
    expected: Option<usize>,
    limit: usize,
    admission: &'a mut Admission,
}

impl Buffer<'_> {
    fn new<'a>(settings: &Server, admission: &'a mut Admission) -> Buffer<'a> {
        Buffer {
            bytes: Vec::new(),
            expected: None,
            limit: settings.max_body_size,
            admission,
        }
    }

    fn check(&self, size: usize) -> Result<(), OverLimit> {
        let (key, limit) = ("server.max_body_size", self.limit);
        (size <= limit)
            .then_some(())
            .ok_or(OverLimit::TooLarge { key, limit })
    }

    fn expect(&mut self, size: u64) -> Result<(), OverLimit> {
        let size = usize::try_from(size).unwrap_or(usize::MAX);
        self.expected = Some(size);
        self.check(size)?;
        self.admission.could_add_bytes(size)
    }

    fn push(&mut self, more: &[u8]) -> Result<(), OverLimit> {
        let size = self.bytes.len() + more.len();
        self.check(size)?;
        self.admission.add_bytes(more.len())?;
        if size > self.bytes.capacity() {
            // Nothing is set aside on a client's word alone, since it may stall.
            let capacity = match self.expected {
                Some(expected) => expected.min(3 * size),
                None => self.limit.min(2 * size),
            };
            self.bytes
                .reserve_exact(capacity.saturating_sub(self.bytes.len()));
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}

impl io::Write for Buffer<'_> {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.push(more).map_err(io::Error::other)?;
        Ok(more.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) async fn read(
    body: &mut Body,
    settings: &Server,
    admission: &mut Admission,
) -> Result<Bytes, Error> {
    let reading = async {
        let mut buffer = Buffer::new(settings, admission);
        if let Some(size) = body.size_hint().exact() {
            buffer.expect(size)?;
        }
        while let Some(frame) = body.frame().await {
            let broke_off = |error| {
                Error::BadRequest(format!(
                    "the request body broke off: {}",
                    root_cause(&error)
                ))
            };
            buffer.push(&frame.map_err(broke_off)?.into_data().unwrap_or_default())?;
        }
        Ok(buffer.bytes.into())
    };
    tokio::time::timeout(settings.read_timeout, reading)
        .await
        .map_err(|_| Error::SlowClient)?
}

/// Lets a client finish sending before it is refused. Most read no answer until then, and would see
/// only a reset.
pub(super) async fn discard(mut body: Body, headers: &HeaderMap, error: Error) -> Error {
    if !headers.contains_key(header::EXPECT) && !matches!(error, Error::SlowClient) {
        drop(
            tokio::time::timeout(DISCARD_TIME, async {
                while let Some(Ok(_)) = body.frame().await {}
            })
            .await,
        );
    }
    error
}

/// Undoes the body's `Content-Encoding`.
pub(super) async fn decoded(mut arrival: Arrival) -> Result<Arrival, Error> {
    if !arrival.parts.headers.contains_key(header::CONTENT_ENCODING) {
        return Ok(arrival);
    }
    // Only a few inflate at once, since each has a window that is not counted.
    static INFLATING: Semaphore = Semaphore::const_new(4);
    let turn = INFLATING.acquire().await;
    let inflating = move || (inflate(&mut arrival).map(|()| arrival), turn).0;
    let inflated = tokio::task::spawn_blocking(inflating).await;
    inflated.map_err(|_| Error::Panicked)?
}

fn inflate(arrival: &mut Arrival) -> Result<(), Error> {
    let buffer = Buffer::new(&arrival.engine.config.server, &mut arrival.admission);
    let mut decoder =
        Decoder::writing_to(buffer, &arrival.parts.headers).map_err(Error::UnknownEncoding)?;
    let refusal = |error: io::Error| match error.downcast() {
        Ok(over_limit) => Error::OverLimit(over_limit),
        Err(error) => Error::BadRequest(format!(
            "the request body does not match its content-encoding: {error}"
        )),
    };
    if let Some(buffer) = decoder.write(&arrival.body, true).map_err(refusal)? {
        buffer.admission.remove_bytes(arrival.body.len());
        arrival.body = std::mem::take(&mut buffer.bytes).into();
    }
    Ok(())
}
