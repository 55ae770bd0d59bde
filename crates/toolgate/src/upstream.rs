//! Sends requests to providers and reads their replies, within each provider's time limits.

mod body;
mod clients;
pub mod direct;
mod encoding;
mod error;
mod headers;
mod key_uses;
mod lent_keys;
mod proxies;
mod room;

use std::{pin::Pin, time::Duration};

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use bytes::Bytes;
use tokio::time::{Instant, Sleep};
use toolgate_config::Provider;

use lent_keys::Mask;

pub use clients::{Clients, install_crypto};
pub use encoding::Decoder;
pub use error::{Error, root_cause};
pub use headers::{
    Credentials, KEY_HEADERS, for_chat_server, for_client, for_provider, presented_keys,
};
pub use key_uses::KeyUses;
pub use lent_keys::{MIN_KEY_LENGTH, is_secret_name, is_unguessable, keys_of};
pub use room::Room;

const TIMER_STEP: Duration = Duration::from_millis(1);

/// Some servers send white space while a reply is made. That much of it is no event stream.
const MAX_LEADING_SPACE: usize = 1024;

/// What one piece of an encoded reply may inflate to.
const MAX_DECODED_PIECE: usize = 16 << 20;

/// A reply whose headers have arrived.
pub struct Received {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub room: Room,
    body: body::Body,
    /// Set if we lent a key, until the body has ended.
    masking: Option<Box<(Decoder, Mask)>>,
    /// The start of the body, if it was read to see what it is.
    peeked: Option<Bytes>,
    /// Some servers send headers at once and then take minutes over the first token.
    patience: (&'static str, Duration),
    idle_timeout: Duration,
    /// Putting off one timer is far cheaper than making one for each piece.
    timer: Pin<Box<Sleep>>,
}

/// Where a request goes, and with what.
#[derive(Clone)]
pub struct Target {
    pub method: Method,
    pub url: String,
    pub headers: HeaderMap,
    /// Where its reply is counted.
    pub room: Room,
}

/// Sends a request. Dropping the future, or the reply, cancels it.
pub async fn send(
    clients: &Clients,
    provider: &Provider,
    target: &Target,
    body: Bytes,
) -> Result<Received, Error> {
    let unreachable = |cause: String| {
        let origin: Vec<&str> = provider.base_url().splitn(4, ['/', '?']).take(3).collect();
        Error::Unreachable {
            provider: provider.name.clone(),
            address: origin.join("/"),
            cause,
        }
    };
    let mut headers = target.headers.clone();
    if keys_of(provider).next().is_some() {
        // The reply has to be searched for the key.
        let identity = HeaderValue::from_static("identity");
        headers.insert(header::ACCEPT_ENCODING, identity);
    }
    // Some servers refuse these with no length, and hyper states none for an empty body.
    if body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&target.method) {
        headers.insert(header::CONTENT_LENGTH, HeaderValue::from(0));
    }
    let url = reqwest::Url::parse(&target.url).map_err(|error| unreachable(error.to_string()))?;
    let client = clients.for_provider(provider, &url).map_err(unreachable)?;
    let request = client.request(target.method.clone(), url);
    let sending = request.headers(headers).body(body).send();
    let (key, after) = ("first_token_timeout", provider.first_token_timeout);
    let sent = tokio::time::timeout(after, sending)
        .await
        .map_err(|_| Error::Timeout { key, after })?;
    let cause = |error| unreachable(error::why_unanswered(&error, provider.connect_timeout));
    let mut response = sent.map_err(cause)?;
    clients.note_habits(provider, &response);
    let (status, mut headers) = (response.status(), std::mem::take(response.headers_mut()));
    Ok(Received {
        masking: masking(provider, status, &mut headers)?,
        status,
        headers,
        room: target.room.clone(),
        body: body::Body::new(response, client),
        peeked: None,
        patience: (key, after),
        idle_timeout: provider.idle_timeout,
        timer: Box::pin(tokio::time::sleep(after)),
    })
}

/// Masks the headers, and returns what masks the body. A body that is encoded although we asked
/// for no encoding is decoded first.
fn masking(
    provider: &Provider,
    status: StatusCode,
    headers: &mut HeaderMap,
) -> Result<Option<Box<(Decoder, Mask)>>, Error> {
    let Some(mask) = Mask::new(provider, !status.is_success()) else {
        return Ok(None);
    };
    mask.headers(headers);
    let decoder = match Decoder::new(headers, MAX_DECODED_PIECE) {
        Ok(decoder) => decoder,
        Err(_) if status.is_success() => Decoder::Identity,
        Err(encoding) => {
            return Err(Error::BadReply(format!(
                "the upstream answered {status} in the encoding {encoding:?}, \
                 which cannot be searched for its key"
            )));
        }
    };
    if !decoder.is_identity() {
        headers.remove(header::CONTENT_ENCODING);
        headers.remove(header::CONTENT_LENGTH);
    }
    Ok(Some(Box::new((decoder, mask))))
}

impl Received {
    /// Whether the body is an event stream. Where one `is_expected`, its first bytes count for more
    /// than a missing or wrong label, which is then put right.
    pub async fn holds_events(&mut self, is_expected: bool) -> Result<bool, Error> {
        if self.is_event_stream() || !is_expected {
            return Ok(self.is_event_stream());
        }
        let mut start = Vec::new();
        while start.trim_ascii().is_empty() && start.len() < MAX_LEADING_SPACE {
            let Some(piece) = self.piece().await? else {
                break;
            };
            start.extend_from_slice(&piece);
        }
        let text = start
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&start)
            .trim_ascii();
        let opens =
            |field: &str| text.starts_with(field.as_bytes()) || field.as_bytes().starts_with(text);
        let is_events = !text.is_empty()
            && ["data:", "event:", "id:", "retry:", ":"]
                .into_iter()
                .any(opens);
        if is_events {
            let label = HeaderValue::from_static("text/event-stream");
            self.headers.insert(header::CONTENT_TYPE, label);
        }
        self.peeked = Some(start.into());
        Ok(is_events)
    }

    fn is_event_stream(&self) -> bool {
        let kind = self
            .headers
            .get(header::CONTENT_TYPE)
            .and_then(|kind| kind.as_bytes().get(..17));
        kind.is_some_and(|kind| kind.eq_ignore_ascii_case(b"text/event-stream"))
    }

    /// The next piece of the body.
    pub async fn piece(&mut self) -> Result<Option<Bytes>, Error> {
        if let Some(peeked) = self.peeked.take() {
            return Ok(Some(peeked));
        }
        loop {
            let piece = self.piece_as_sent().await?;
            self.room.fit(piece.as_ref().map_or(0, Bytes::len))?;
            let is_last = piece.is_none() || self.bytes_left() == Some(0);
            let Some((decoder, mask)) = self.masking.as_deref_mut() else {
                return Ok(piece);
            };
            let decoded = decoder.decode(piece.unwrap_or_default(), is_last);
            let decoded = decoded.map_err(|error| {
                Error::BadReply(format!("the upstream's reply cannot be decoded: {error}"))
            })?;
            let masked = mask.piece(decoded, is_last);
            if is_last {
                self.masking = None;
                return Ok((!masked.is_empty()).then_some(masked));
            }
            if !masked.is_empty() {
                return Ok(Some(masked));
            }
        }
    }

    async fn piece_as_sent(&mut self) -> Result<Option<Bytes>, Error> {
        let (key, after) =
            std::mem::replace(&mut self.patience, ("idle_timeout", self.idle_timeout));
        let deadline = Instant::now() + after;
        // Timers count in milliseconds, and a burst has many pieces in each.
        if !(deadline..=deadline + TIMER_STEP).contains(&self.timer.deadline()) {
            self.timer.as_mut().reset(deadline + TIMER_STEP);
        }
        let piece = tokio::select! {
            biased;
            piece = self.body.piece() => piece,
            () = &mut self.timer => return Err(Error::Timeout { key, after }),
        };
        piece.map_err(|error| {
            Error::BadReply(format!(
                "the upstream's reply broke off: {}",
                root_cause(&error)
            ))
        })
    }

    /// The rest of the body, as it came.
    pub async fn whole(&mut self, limit: usize) -> Result<Bytes, Error> {
        // Most replies come in one piece, which is then not copied.
        let (mut only, mut joined) = (Bytes::new(), Vec::new());
        while let Some(piece) = self.piece().await? {
            let size = only.len() + joined.len() + piece.len();
            if size > limit {
                return Err(Error::TooLarge(limit));
            }
            self.room.fit(size)?;
            if size == piece.len() {
                only = piece;
            } else {
                let left = self.bytes_left().filter(|_| joined.is_empty());
                if let Some(all) = left.map(|left| size.saturating_add(left as usize).min(limit)) {
                    self.room.fit(all)?;
                    joined.reserve_exact(all);
                }
                joined.extend_from_slice(&std::mem::take(&mut only));
                joined.extend_from_slice(&piece);
            }
        }
        Ok(if joined.is_empty() {
            only
        } else {
            joined.into()
        })
    }

    /// The rest of the body. We ask for no encoding; a body that has one anyway is decoded, or else
    /// keeps its label.
    pub async fn whole_decoded(&mut self, limit: usize) -> Result<Bytes, Error> {
        let body = self.whole(limit).await?;
        if let Ok(mut decoder) = Decoder::new(&self.headers, limit)
            && let Ok(decoded) = decoder.decode(body.clone(), true)
        {
            self.headers.remove(header::CONTENT_ENCODING);
            self.room.fit(decoded.len())?;
            return Ok(decoded);
        }
        Ok(body)
    }

    /// How much of the body is still to come, if the upstream has said.
    pub fn bytes_left(&self) -> Option<u64> {
        self.body.bytes_left()
    }

    /// Reads on to the end of the body in the background, so that the connection can be used again.
    pub fn release(mut self) {
        if self.bytes_left() == Some(0) {
            return;
        }
        self.room = Room::default();
        tokio::spawn(tokio::time::timeout(Duration::from_secs(1), async move {
            self.whole(64 << 10).await
        }));
    }
}
