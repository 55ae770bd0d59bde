//! A streamed reply. The client's connection paces it: no more than two batches are read ahead of
//! what the client has taken.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use bytes::Bytes;
use tokio::{sync::mpsc, time::Instant};
use toolgate_wire::{Ending, Framer, Reply, Round, error_message};

use super::{Adapter, Next, Outcome, RoundAnswer, Rounds, Side, Whole, trailer::Trailer};
use crate::{
    store::Quirk,
    upstream::{Decoder, Error, Received},
};

/// Events that follow each other faster than this are written together, up to [`MAX_BATCH`] bytes.
/// A write costs far more than an event, and no reader can tell.
const MIN_WRITE_GAP: Duration = Duration::from_millis(1);
const MAX_BATCH: usize = 32 << 10;

/// A reply whose first round has begun to stream.
pub struct Stream {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// A reply that is only watched stays byte for byte.
    pub is_only_watched: bool,
    rounds: Rounds,
    first: Received,
    reply: Reply,
}

/// The reply being made, and the events that are ready for the client.
struct Output<'a> {
    reply: Reply,
    ready: Vec<u8>,
    client: &'a mpsc::Sender<Bytes>,
    trailer: Option<Trailer>,
}

/// Why a stream ends early.
enum Failure {
    Broke(Error),
    /// The upstream refused a later round.
    Refused(Whole),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Broke(error)
    }
}

impl Stream {
    pub(super) fn new(rounds: Rounds, first: Received) -> Stream {
        let mut headers = first.headers.clone();
        headers.remove(header::CONTENT_ENCODING);
        let interception = rounds.interception();
        Stream {
            status: first.status,
            headers,
            is_only_watched: interception.is_none(),
            reply: Reply::new(rounds.plan.request().api(), true, interception),
            rounds,
            first,
        }
    }

    /// Sends the reply to `client` in batches of whole events, but for the last, which it returns:
    /// the client's next request may follow that at once. A closing line may come after even that.
    pub async fn relay(
        mut self,
        client: &mpsc::Sender<Bytes>,
        outcome: &mut Outcome,
    ) -> (Bytes, Option<Trailer>) {
        let mut output = Output {
            reply: self.reply,
            ready: Vec::new(),
            client,
            trailer: None,
        };
        let result = self.rounds.stream(self.first, &mut output, outcome).await;
        outcome.upstream_time = Some(self.rounds.first_sent.elapsed());
        let (status, failure) = match result {
            Ok(Ending::Failed) => (StatusCode::BAD_GATEWAY, None),
            Ok(_) => (StatusCode::OK, None),
            Err(Failure::Broke(error)) => {
                let (status, code) = error.classify();
                outcome.fail((status, code), error.to_string());
                (status, Some((code, error.to_string())))
            }
            Err(Failure::Refused(refusal)) => {
                self.rounds.note_later_refusal(&refusal, outcome);
                let message = error_message(&refusal.body).chars().take(4000).collect();
                (refusal.status, Some(("upstream_error", message)))
            }
        };
        outcome.status = status.as_u16();
        if let Some((code, message)) = failure {
            let error = self
                .rounds
                .plan
                .request()
                .api()
                .error_body(outcome.status, code, &message);
            output.reply.fail(&error, &mut output.ready);
        }
        outcome.transcript.body(Side::ClientOut, &output.ready);
        (output.ready.into(), output.trailer)
    }
}

impl Rounds {
    async fn stream(
        &mut self,
        mut received: Received,
        output: &mut Output<'_>,
        outcome: &mut Outcome,
    ) -> Result<Ending, Failure> {
        loop {
            let round = self.read_round(received, output, outcome).await?;
            outcome.round_ids.extend(round.id.clone());
            if !round.held.is_empty() {
                output.flush(outcome).await;
            }
            let is_asked_again = round.refused_unlisted_call()
                && round.relayed.is_empty()
                && self.allow_for(Quirk::NoUnlistedCalls, outcome);
            if !is_asked_again
                && let Next::Finish(calls) = Box::pin(self.judge(&round, outcome)).await
            {
                output.reply.finish(&calls, &mut output.ready);
                self.finish(output.reply.id(), &round, calls, outcome);
                return Ok(round.ending);
            }
            if let Some(trailer) = output.trailer.take() {
                trailer.received.release();
            }
            output.reply.next_round(&round);
            output.flush(outcome).await;
            // Boxed, since most streams have one round and would keep room for this.
            received = match Box::pin(self.next_round(outcome)).await? {
                RoundAnswer::Events(received) => received,
                RoundAnswer::Whole(whole) if whole.status.is_success() => {
                    let cause = "the upstream did not stream a later round";
                    return Err(Error::BadReply(cause.into()).into());
                }
                RoundAnswer::Whole(refusal) => return Err(Failure::Refused(refusal)),
            };
        }
    }

    async fn read_round(
        &mut self,
        mut received: Received,
        output: &mut Output<'_>,
        outcome: &mut Outcome,
    ) -> Result<Round, Error> {
        let limits = &self.route.config.server;
        let mut decoder =
            Decoder::new(&received.headers, limits.max_body_size).map_err(undecodable)?;
        let mut framer = Framer::new(limits.max_event_size);
        let mut broke_off = None;
        let mut next_write = Instant::now();
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let is_batching = !output.ready.is_empty();
            let piece = tokio::select! {
                biased;
                piece = received.piece() => piece,
                () = &mut timer, if is_batching => {
                    output.flush(outcome).await;
                    continue;
                }
            };
            let Ok(Some(piece)) = piece else {
                broke_off = piece.err();
                if let Some(event) = framer.finish() {
                    let event = Adapter::restored(&mut self.adapter, event);
                    output.reply.event(&event, &mut output.ready);
                }
                break;
            };
            let piece = decoder.decode(piece, false).map_err(undecodable)?;
            outcome
                .first_token
                .get_or_insert_with(|| self.first_sent.elapsed());
            outcome.transcript.body(Side::UpstreamIn, &piece);
            let framed = framer.push(&piece, |event| {
                let event = Adapter::restored(&mut self.adapter, event);
                output.reply.event(&event, &mut output.ready);
            });
            if let Err(error) = framed {
                return Err(Error::BadReply(format!("{error} (server.max_event_size)")));
            }
            if output.reply.retained() > limits.max_body_size {
                return Err(Error::TooLarge(limits.max_body_size));
            }
            let held = output.reply.retained() + framer.pending() + outcome.transcript.size() / 3;
            received.room.fit(held.max(output.ready.len()))?;
            if output.reply.is_round_over() {
                if output.reply.may_get_done() {
                    output.trailer = Some(Trailer {
                        received,
                        decoder,
                        framer,
                    });
                } else {
                    received.release();
                }
                break;
            }
            let is_full = output.ready.len() >= MAX_BATCH;
            if output.ready.is_empty() || (is_batching && !is_full) {
                continue;
            }
            let now = Instant::now();
            if now >= next_write || is_full {
                next_write = now + MIN_WRITE_GAP;
                output.flush(outcome).await;
            } else {
                timer.as_mut().reset(next_write);
            }
        }
        let round = output.reply.end_round(&mut output.ready);
        outcome.billing.end_round(&round);
        if round.ending == Ending::Cut {
            let cause = "the upstream's stream ended before its reply did";
            return Err(broke_off.unwrap_or(Error::BadReply(cause.into())));
        }
        Ok(round)
    }
}

fn undecodable(cause: impl std::fmt::Display) -> Error {
    Error::BadReply(format!("the upstream's stream cannot be decoded: {cause}"))
}

impl Output<'_> {
    async fn flush(&mut self, outcome: &mut Outcome) {
        if self.ready.is_empty() {
            return;
        }
        outcome.transcript.body(Side::ClientOut, &self.ready);
        // A full batch is usually followed by another, which is then not copied as it grows.
        let capacity = if self.ready.len() >= MAX_BATCH {
            MAX_BATCH + 1024
        } else {
            0
        };
        let batch = std::mem::replace(&mut self.ready, Vec::with_capacity(capacity));
        drop(self.client.send(batch.into()).await);
    }
}
