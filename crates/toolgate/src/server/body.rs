//! Reads and decodes a client's body, within the limits on size and time.

use std::time::Duration;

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

/// How much is set aside on a client's word alone.
const MAX_RESERVED: usize = 1 << 20;

const DISCARD_TIME: Duration = Duration::from_secs(5);

fn too_large(limit: usize) -> Error {
    OverLimit::TooLarge {
        key: "server.max_body_size",
        limit,
    }
    .into()
}

pub(super) async fn read(
    mut body: Body,
    headers: &HeaderMap,
    settings: &Server,
    admission: &mut Admission,
) -> Result<Bytes, Error> {
    let (limit, announced) = (
        settings.max_body_size,
        usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX),
    );
    let reading = async {
        if announced > limit {
            return Err(too_large(limit));
        }
        let mut bytes = Vec::with_capacity(announced.min(MAX_RESERVED));
        while let Some(frame) = body.frame().await {
            let broke_off = |error| {
                Error::BadRequest(format!(
                    "the request body broke off: {}",
                    root_cause(&error)
                ))
            };
            let data = frame.map_err(broke_off)?.into_data().unwrap_or_default();
            if bytes.len() + data.len() > limit {
                return Err(too_large(limit));
            }
            admission.add_bytes(data.len())?;
            bytes.extend_from_slice(&data);
        }
        Ok(bytes.into())
    };
    match tokio::time::timeout(settings.read_timeout, reading)
        .await
        .map_err(|_| Error::SlowClient)?
    {
        Err(error) => Err(discard(body, headers, error).await),
        read => read,
    }
}

/// Lets a client finish sending before it is refused. Most read no answer until then, and would see
/// only a reset.
pub(super) async fn discard(mut body: Body, headers: &HeaderMap, error: Error) -> Error {
    if !headers.contains_key(header::EXPECT) {
        drop(
            tokio::time::timeout(DISCARD_TIME, async {
                while let Some(Ok(_)) = body.frame().await {}
            })
            .await,
        );
    }
    error
}

/// Takes the body, less its `Content-Encoding`.
pub(super) async fn decode(arrival: &mut Arrival) -> Result<Bytes, Error> {
    let (body, headers) = (std::mem::take(&mut arrival.body), &arrival.parts.headers);
    let limit = arrival.engine.config.server.max_body_size;
    let mut decoder = Decoder::new(headers, limit).map_err(Error::UnknownEncoding)?;
    if decoder.is_identity() {
        return Ok(body);
    }
    // Only a few inflate at once, since their size is not known, and so not counted, until they are
    // done.
    static INFLATING: Semaphore = Semaphore::const_new(4);
    let turn = INFLATING.acquire().await;
    let decoding = tokio::task::spawn_blocking(move || (decoder.decode(body, true), turn).0);
    let decoded = decoding
        .await
        .map_err(std::io::Error::other)
        .flatten()
        .map_err(|error| match error.kind() {
            std::io::ErrorKind::FileTooLarge => too_large(limit),
            _ => Error::BadRequest(format!(
                "the request body does not match its content-encoding: {error}"
            )),
        })?;
    arrival.admission.add_bytes(decoded.len())?;
    Ok(decoded)
}
