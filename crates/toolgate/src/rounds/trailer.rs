//! The `[DONE]` with which some servers close a Responses stream, a moment after its last event.

use std::time::Duration;

use bytes::Bytes;
use toolgate_wire::Framer;

use crate::upstream::{Decoder, Received};

/// The reply is complete by then, so a server that keeps its stream open is not waited for long.
const PATIENCE: Duration = Duration::from_secs(2);

/// The rest of a stream whose round has ended.
pub struct Trailer {
    pub(super) received: Received,
    pub(super) decoder: Decoder,
    pub(super) framer: Framer,
}

impl Trailer {
    /// The closing line, if one comes.
    pub async fn done_line(mut self) -> Option<Bytes> {
        let line = tokio::time::timeout(PATIENCE, self.read()).await.ok()?;
        self.received.release();
        line
    }

    async fn read(&mut self) -> Option<Bytes> {
        let (mut events, mut is_open) = (Vec::new(), true);
        while is_open {
            if let Ok(Some(piece)) = self.received.piece().await {
                let piece = self.decoder.decode(piece, false).ok()?;
                self.framer.push(&piece, |event| events.push(event)).ok()?;
            } else {
                events.extend(self.framer.finish());
                is_open = false;
            }
            if events
                .drain(..)
                .any(|it| it.data().is_some_and(|data| data == "[DONE]"))
            {
                return Some(Bytes::from_static(b"data: [DONE]\n\n"));
            }
        }
        None
    }
}
