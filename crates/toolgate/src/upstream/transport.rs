//! HTTP/1.1 to providers, over pooled connections.
//!
//! The usual clients read a connection in a task of its own, and pass each HTTP chunk through a
//! channel. A model sends a chunk for every token, so that was half the cost of a stream. Here the
//! task that wants the body reads the socket, and gets all that has arrived as one piece.

mod connector;
mod framing;
mod head;
mod link;
mod pool;

use std::{io, sync::Arc, time::Duration};

use axum::http::{HeaderMap, StatusCode, Uri};
use bytes::Bytes;

use super::{Target, root_cause};
use connector::Connector;
use framing::Framing;
use link::Link;
use pool::{Origin, Pool};

/// It outlives reloads, and so do its connections.
#[derive(Default)]
pub struct Transport {
    connector: Connector,
    pool: Arc<Pool>,
}

/// The body of a reply. Dropping it before its end closes the connection.
pub struct Body {
    /// `None` once the body has ended.
    link: Option<Box<Link>>,
    framing: Framing,
    /// Where the connection goes back to, if the upstream keeps it open.
    home: Option<(Arc<Pool>, Origin)>,
}

impl Transport {
    /// Sends a request, and waits for the head of its reply. The error is the cause.
    pub async fn send(
        &self,
        target: &Target,
        headers: &HeaderMap,
        body: Bytes,
        connect_timeout: Duration,
    ) -> Result<(StatusCode, HeaderMap, Body), String> {
        let url = Uri::try_from(target.url.as_str()).map_err(|error| error.to_string())?;
        let origin = Origin::of(&url).ok_or("its URL names no host")?;
        let connection = match self.pool.take(&origin) {
            Some(idle) => idle,
            // Boxed, since most requests find a connection and would keep room for this.
            None => Box::pin(self.connector.connect(&url, connect_timeout)).await?,
        };
        let proxy = connection.forwarder.as_ref();
        let request = head::write(&target.method, &url, headers, body.len(), proxy);
        let mut link = Box::new(Link::new(connection, request, body));
        let head = head::read(&mut link, &target.method).await;
        let head = head.map_err(|error| root_cause(&error))?;
        let mut body = Body {
            link: Some(link),
            framing: head.framing,
            home: head.stays_open.then(|| (self.pool.clone(), origin)),
        };
        body.release_if_ended();
        Ok((head.status, head.headers, body))
    }
}

impl Body {
    /// All that has arrived since the last piece. Nothing is lost if the future is dropped.
    pub async fn piece(&mut self) -> io::Result<Option<Bytes>> {
        while let Some(link) = &mut self.link {
            let piece = self.framing.take(&mut link.input)?;
            if piece.is_empty() && !self.framing.has_ended() && !link.receive().await? {
                self.framing.close()?;
            }
            self.release_if_ended();
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }

    /// How much is still to come, if that is known.
    pub fn bytes_left(&self) -> Option<u64> {
        self.framing.bytes_left()
    }

    fn release_if_ended(&mut self) {
        let ended = self.link.take_if(|_| self.framing.has_ended());
        let idle = ended.and_then(|link| link.idle());
        if let (Some(connection), Some((pool, origin))) = (idle, &self.home) {
            pool.put(origin.clone(), connection);
        }
    }
}
