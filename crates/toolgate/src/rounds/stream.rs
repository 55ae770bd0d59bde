//! A streamed reply. The client's connection paces it: no more than two batches are read ahead of
//! what the client has taken.

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use bytes::Bytes;
use tokio::sync::mpsc;
use toolgate_wire::{Ending, Failure, Reply, Round, Sent};

use super::{
    Outcome, RoundAnswer, Rounds, Side, batcher::Batcher, frames::Frames, judge::Next,
    streamed_unasked,
};
use crate::upstream::{Error, Received};

/// A reply whose first round has begun to stream.
pub struct Stream {
    pub status: StatusCode,
    pub headers: HeaderMap,
    rounds: Rounds,
    first: Received,
}

/// The reply being made, on its way to the client.
struct Output<'a> {
    reply: Reply,
    batcher: Batcher<'a>,
    /// The rest of the last round's stream, if a closing line may come in it.
    trailer: Option<Frames>,
}

/// Why a stream ends early.
enum Break {
    Error(Error),
    /// The upstream refused a later round.
    Refused(Failure),
}

impl From<Error> for Break {
    fn from(error: Error) -> Break {
        Break::Error(error)
    }
}

impl Stream {
    pub(super) fn new(rounds: Rounds, first: Received) -> Result<Stream, Error> {
        let mut headers = first.headers.clone();
        headers.remove(header::CONTENT_ENCODING);
        if let Some(translation) = rounds.plan.translation() {
            if !translation.is_streamed() {
                return Err(streamed_unasked());
            }
            let kind = HeaderValue::from_static("text/event-stream");
            headers.insert(header::CONTENT_TYPE, kind);
        }
        Ok(Stream {
            status: first.status,
            headers,
            rounds,
            first,
        })
    }

    /// Sends the reply to `client` in batches of whole events, but for the last, which it returns:
    /// the client's next request may follow that at once. A closing line may come after even that.
    pub async fn relay(
        mut self,
        client: &mpsc::Sender<Bytes>,
        outcome: &mut Outcome,
    ) -> (Bytes, Option<Frames>) {
        let reply = self.rounds.reply(true);
        let interval = self.rounds.route.config.server.keep_alive_interval;
        let mut output = Output {
            batcher: Batcher::new(client, (!reply.is_only_watched()).then_some(interval)),
            reply,
            trailer: None,
        };
        let result = self.rounds.stream(self.first, &mut output, outcome).await;
        outcome.upstream_time = Some(self.rounds.first_sent.elapsed());
        let failure = match result {
            Ok(status) => {
                outcome.status = status;
                None
            }
            Err(Break::Error(error)) => {
                let (status, code) = error.classify();
                outcome.fail((status, code), error.to_string());
                Some(Failure::new(status.as_u16(), code, &error.to_string()))
            }
            Err(Break::Refused(failure)) => Some(failure),
        };
        if let Some(failure) = failure {
            outcome.status = failure.status();
            output.reply.fail(&failure, &mut output.batcher.ready);
        }
        output.batcher.trace(&mut outcome.transcript);
        (output.batcher.ready.into(), output.trailer)
    }
}

impl Rounds {
    /// Returns the status that stands for how the reply ended.
    async fn stream(
        &mut self,
        mut received: Received,
        output: &mut Output<'_>,
        outcome: &mut Outcome,
    ) -> Result<u16, Break> {
        loop {
            let round = self.read_round(received, output, outcome).await?;
            let Output { reply, batcher, .. } = output;
            batcher.trace(&mut outcome.transcript);
            let refusal = round.refusal.as_ref().filter(|_| round.relayed.is_empty());
            let is_remedied = refusal.is_some_and(|it| self.remedy(it, &Sent::default(), outcome));
            // These are boxed, since most streams have one round and would keep room for them.
            let next = match is_remedied {
                true => Next::Round,
                false => {
                    batcher
                        .during(reply, Box::pin(self.judge(&round, outcome)))
                        .await
                }
            };
            let calls = match next {
                Next::Finish(calls) => calls,
                Next::Round => {
                    reply.next_round(&mut batcher.ready);
                    received = self.next_events(output, outcome).await?;
                    continue;
                }
                Next::Attempt(retry) => match self.next_events(output, outcome).await {
                    Err(_) if retry.is_of_use() => self.keep_attempt(retry, outcome),
                    next => {
                        self.leave_attempt(retry, &mut output.reply, &mut output.batcher.ready);
                        received = next?;
                        continue;
                    }
                },
            };
            output.reply.finish(&calls, &mut output.batcher.ready);
            self.finish(&output.reply, &round, calls, outcome);
            let has_failed = round.ending == Ending::Failed;
            return Ok(if has_failed { 502 } else { 200 });
        }
    }

    async fn next_events(
        &mut self,
        output: &mut Output<'_>,
        outcome: &mut Outcome,
    ) -> Result<Received, Break> {
        if let Some(trailer) = output.trailer.take() {
            trailer.received.release();
        }
        let sending = Box::pin(self.next_round(outcome));
        match output.batcher.during(&mut output.reply, sending).await? {
            RoundAnswer::Events(received) => Ok(received),
            RoundAnswer::Whole(whole) if whole.status.is_success() => {
                let cause = "the upstream did not stream a later round";
                Err(Error::BadReply(cause.into()).into())
            }
            RoundAnswer::Whole(error) => {
                let failure = Failure::read(error.status.as_u16(), &error.body);
                Err(Break::Refused(failure))
            }
        }
    }

    async fn read_round(
        &mut self,
        received: Received,
        output: &mut Output<'_>,
        outcome: &mut Outcome,
    ) -> Result<Round, Error> {
        let mut frames = Frames::new(received, &self.route.config)?;
        let Output { reply, batcher, .. } = output;
        let broke_off = loop {
            let piece = match batcher.during(reply, frames.received.piece()).await {
                Ok(Some(piece)) => piece,
                end => {
                    if let Some(frame) = frames.finish() {
                        reply.event(&self.remedies.restored(frame), &mut batcher.ready);
                    }
                    break end.err();
                }
            };
            self.read_piece(piece, &mut frames, reply, &mut batcher.ready, outcome)?;
            if reply.is_round_over() {
                match reply.may_get_done() {
                    true => output.trailer = Some(frames),
                    false => frames.received.release(),
                }
                break None;
            }
            batcher.write_if_due(&mut outcome.transcript).await;
        };
        if broke_off.is_some() {
            reply.note_break();
        }
        let round = self.end_round(reply, &mut batcher.ready, outcome);
        if round.ending == Ending::Cut {
            let cause = "the upstream's stream ended before its reply did";
            return Err(broke_off.unwrap_or(Error::BadReply(cause.into())));
        }
        Ok(round)
    }

    /// Gives the events in `piece` to `reply`, within the limits on memory.
    fn read_piece(
        &mut self,
        piece: Bytes,
        frames: &mut Frames,
        reply: &mut Reply,
        out: &mut Vec<u8>,
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        (outcome.first_token).get_or_insert_with(|| self.first_sent.elapsed());
        let piece = frames.push(piece, |frame| {
            reply.event(&self.remedies.restored(frame), out)
        })?;
        outcome.transcript.body(Side::UpstreamIn, &piece);
        let (retained, limit) = (reply.retained(), self.route.config.server.max_body_size);
        if retained > limit {
            return Err(Error::TooLarge(limit));
        }
        let held = retained + frames.pending() + outcome.transcript.size() / 3;
        frames.received.room.fit(held.max(out.len()))
    }
}
