//! An upstream's stream, decoded and cut into events.

use std::time::Duration;

use bytes::Bytes;
use toolgate_config::Config;
use toolgate_wire::{DONE_EVENT, Frame, Framer};

use crate::upstream::{Decoder, Error, Received};

/// The reply is complete by then, so a server that keeps its stream open is not waited for long.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Frames {
    pub(super) received: Received,
    decoder: Decoder,
    framer: Framer,
}

impl Frames {
    pub(super) fn new(received: Received, config: &Config) -> Result<Frames, Error> {
        let decoder = Decoder::new(&received.headers, config.server.max_body_size);
        Ok(Frames {
            decoder: decoder.map_err(undecodable)?,
            framer: Framer::new(config.server.max_event_size),
            received,
        })
    }

    /// Passes each event that `piece` completes to `found`, and returns the piece decoded.
    pub(super) fn push(&mut self, piece: Bytes, found: impl FnMut(Frame)) -> Result<Bytes, Error> {
        let piece = self.decoder.decode(piece, false).map_err(undecodable)?;
        let too_large = |error| Error::BadReply(format!("{error} (server.max_event_size)"));
        self.framer.push(&piece, found).map_err(too_large)?;
        Ok(piece)
    }

    /// The last event of a stream that has ended, if it lacked only its blank line.
    pub(super) fn finish(&mut self) -> Option<Frame> {
        self.framer.finish()
    }

    /// The bytes that it holds of an unfinished event.
    pub(super) fn pending(&self) -> usize {
        self.framer.pending()
    }

    /// The `[DONE]` with which some servers close a Responses stream, a moment after its last event.
    pub async fn done_line(mut self) -> Option<Bytes> {
        let has_done = tokio::time::timeout(PATIENCE, self.reaches_done())
            .await
            .ok()?;
        self.received.release();
        has_done.then_some(Bytes::from_static(DONE_EVENT))
    }

    async fn reaches_done(&mut self) -> bool {
        let mut is_done = false;
        while !is_done {
            let Ok(Some(piece)) = self.received.piece().await else {
                return self.finish().is_some_and(|frame| frame.is_done());
            };
            if self
                .push(piece, |frame| is_done |= frame.is_done())
                .is_err()
            {
                return false;
            }
        }
        true
    }
}

fn undecodable(cause: impl std::fmt::Display) -> Error {
    Error::BadReply(format!("the upstream's stream cannot be decoded: {cause}"))
}
