//! A streamed reply. The client's connection paces it: no more than two batches are read ahead of what the client has
//! taken, and hanging up drops it all.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    body::Body,
    http::{StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use http_body::Frame;
use tokio::{
    sync::mpsc,
    task::JoinError,
    time::{Instant, Sleep},
};
use tokio_util::task::AbortOnDropHandle;
use toolgate_wire::{Framer, Outcome, Reply, Round, error_message};

use super::{Answer, Exchange, Next};
use crate::{encoding::Decoder, error::Error, telemetry::Side, upstream::Received};

/// Events that follow each other faster than this are written together, up to [`MAX_BATCH`] bytes. A write costs far
/// more than an event, and no reader can tell.
const MIN_WRITE_GAP: Duration = Duration::from_millis(1);
const MAX_BATCH: usize = 32 << 10;

/// The reply being made, and the events that are ready for the client.
struct Outlet {
    reply: Reply,
    ready: Vec<u8>,
    client: mpsc::Sender<Bytes>,
}

/// Why a stream ends early.
enum Failure {
    Ours(Error),
    /// The upstream refused a later round, with this status and body.
    Refused(StatusCode, Bytes),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Ours(error)
    }
}

impl Exchange {
    pub(super) fn stream(mut self, received: Received) -> Response {
        let (api, interception) = (self.plan.request.api(), self.interception());
        // A reply that is only watched stays byte for byte, so it gets no keep-alives of ours.
        let interval = interception
            .as_ref()
            .map(|_| self.engine.config.server.keep_alive_interval);
        let keep_alive = interval.map(|every| KeepAlive {
            every,
            event: api.keep_alive(),
            timer: Box::pin(tokio::time::sleep(every)),
        });
        let mut headers = received.headers.clone();
        headers.remove(header::CONTENT_ENCODING);
        let mut response = self.respond(received.status, &headers);
        let (client, events) = mpsc::channel(1);
        let outlet = Outlet {
            reply: Reply::new(api, true, interception),
            ready: Vec::new(),
            client,
        };
        // In a task of its own, a piece from the upstream does not wake the client's connection until it is due.
        let producer = Some(AbortOnDropHandle::new(tokio::spawn(
            self.produce(received, outlet),
        )));
        *response.body_mut() = Body::new(Events {
            producer,
            events,
            keep_alive,
        });
        response
    }

    async fn produce(mut self, received: Received, mut outlet: Outlet) {
        let api = self.plan.request.api();
        let result = self.rounds(received, &mut outlet).await;
        self.record.upstream_time = Some(self.first_sent.elapsed());
        match result {
            Ok(Outcome::Failed) => self.record.status = StatusCode::BAD_GATEWAY.as_u16(),
            Ok(_) => self.record.status = StatusCode::OK.as_u16(),
            Err(Failure::Ours(error)) => {
                self.record.fail(&error);
                outlet.reply.fail(&error.body(api), &mut outlet.ready);
            }
            Err(Failure::Refused(status, body)) => {
                self.record.status = status.as_u16();
                self.conclude_refused(status, &body);
                let message: String = error_message(&body).chars().take(4000).collect();
                outlet.reply.fail(
                    &api.error_body(status.as_u16(), "upstream_error", &message),
                    &mut outlet.ready,
                );
            }
        }
        // The request is reported first, so that a client which has its reply finds it in the metrics.
        self.record.trace_body(Side::ClientOut, &outlet.ready);
        drop(self);
        drop(outlet.client.send(outlet.ready.into()).await);
    }

    async fn rounds(
        &mut self,
        mut received: Received,
        outlet: &mut Outlet,
    ) -> Result<Outcome, Failure> {
        loop {
            let round = self.read_round(received, outlet).await?;
            if !round.held.is_empty() {
                self.flush(outlet).await;
            }
            if let Next::Finish(calls) = self.judge(&round).await {
                outlet.reply.finish(&calls, &mut outlet.ready);
                self.conclude(outlet.reply.id(), &round, &calls).await;
                return Ok(round.outcome);
            }
            outlet.reply.next_round(&round);
            self.flush(outlet).await;
            received = match self.next_round().await? {
                Answer::Events(received) => received,
                Answer::Whole(status, _, body) if !status.is_success() => {
                    return Err(Failure::Refused(status, body));
                }
                Answer::Whole(..) => {
                    return Err(Error::BadReply(
                        "the upstream did not stream a later round".into(),
                    )
                    .into());
                }
            };
        }
    }

    async fn read_round(
        &mut self,
        mut received: Received,
        outlet: &mut Outlet,
    ) -> Result<Round, Error> {
        let (event_limit, limit) = (
            self.engine.config.server.max_event_size,
            self.engine.config.server.max_body_size,
        );
        let undecodable = |cause: String| {
            Error::BadReply(format!("the upstream's stream cannot be decoded: {cause}"))
        };
        let mut decoder = Decoder::new(&received.headers, limit).map_err(undecodable)?;
        let (mut framer, mut broke_off) = (Framer::new(event_limit), None);
        let (mut next_write, mut timer) = (
            Instant::now(),
            std::pin::pin!(tokio::time::sleep(Duration::ZERO)),
        );
        loop {
            let is_batching = !outlet.ready.is_empty();
            let piece = tokio::select! {
                biased;
                piece = received.piece() => piece,
                () = &mut timer, if is_batching => {
                    self.flush(outlet).await;
                    continue;
                }
            };
            let piece = match piece {
                Ok(Some(piece)) => decoder
                    .decode(piece, false)
                    .map_err(|error| undecodable(error.to_string()))?,
                ending => {
                    broke_off = ending.err().or(broke_off);
                    framer
                        .finish()
                        .inspect(|event| outlet.reply.event(event, &mut outlet.ready));
                    break;
                }
            };
            self.record
                .first_token
                .get_or_insert_with(|| self.first_sent.elapsed());
            self.record.trace_body(Side::UpstreamIn, &piece);
            let framed = framer.push(&piece, |event| {
                outlet.reply.event(&event, &mut outlet.ready)
            });
            framed.map_err(|error| Error::BadReply(format!("{error} (server.max_event_size)")))?;
            if outlet.reply.retained() > limit {
                return Err(Error::BadReply(format!(
                    "the upstream's reply is larger than server.max_body_size ({limit} bytes)"
                )));
            }
            if outlet.reply.is_round_over() {
                received.release();
                break;
            }
            if outlet.ready.is_empty() || (is_batching && outlet.ready.len() < MAX_BATCH) {
                continue;
            }
            let now = Instant::now();
            if now >= next_write || outlet.ready.len() >= MAX_BATCH {
                next_write = now + MIN_WRITE_GAP;
                self.flush(outlet).await;
            } else {
                timer.as_mut().reset(next_write);
            }
        }
        let round = outlet.reply.end_round(&mut outlet.ready);
        if round.outcome == Outcome::Cut {
            return Err(broke_off.unwrap_or_else(|| {
                Error::BadReply("the upstream's stream ended before its reply did".into())
            }));
        }
        Ok(round)
    }

    async fn flush(&mut self, outlet: &mut Outlet) {
        if !outlet.ready.is_empty() {
            self.record.trace_body(Side::ClientOut, &outlet.ready);
            // A full batch is usually followed by another, which is then not copied as it grows.
            let next = Vec::with_capacity(if outlet.ready.len() >= MAX_BATCH {
                MAX_BATCH + 1024
            } else {
                0
            });
            drop(
                outlet
                    .client
                    .send(std::mem::replace(&mut outlet.ready, next).into())
                    .await,
            );
        }
    }
}

/// A body that owns its producer. What the producer sends is whole events, so a keep-alive fits between any two.
struct Events {
    producer: Option<AbortOnDropHandle<()>>,
    events: mpsc::Receiver<Bytes>,
    keep_alive: Option<KeepAlive>,
}

struct KeepAlive {
    every: Duration,
    event: &'static [u8],
    timer: Pin<Box<Sleep>>,
}

impl http_body::Body for Events {
    type Data = Bytes;
    type Error = JoinError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, JoinError>>> {
        let mut next = self.events.poll_recv(context);
        if let (Poll::Ready(None), Some(producer)) = (&next, &mut self.producer) {
            // A reply that a panic cut short must not look whole.
            let ending = ready!(Pin::new(producer).poll(context));
            self.producer = None;
            return Poll::Ready(ending.err().map(Err));
        }
        if let Some(keep_alive) = &mut self.keep_alive {
            if next.is_pending() && keep_alive.timer.as_mut().poll(context).is_ready() {
                next = Poll::Ready(Some(Bytes::from_static(keep_alive.event)));
            }
            if next.is_ready() {
                keep_alive
                    .timer
                    .as_mut()
                    .reset(tokio::time::Instant::now() + keep_alive.every);
            }
        }
        next.map(|events| events.map(|events| Ok(Frame::data(events))))
    }
}
