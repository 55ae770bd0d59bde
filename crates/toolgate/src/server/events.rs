//! The body of a streamed reply.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::body::Body;
use bytes::Bytes;
use http_body::Frame;
use tokio::{
    sync::mpsc,
    task::JoinError,
    time::{Instant, Sleep},
};
use tokio_util::task::AbortOnDropHandle;
use toolgate_wire::Api;

use super::{OpenRequest, paced};
use crate::{rounds::Stream, runtime::Admission, upstream::Room};

/// Dropping it cancels the upstream request.
pub(super) fn body(
    stream: Box<Stream>,
    mut open: OpenRequest,
    admission: Admission,
    keep_alive: KeepAlive,
) -> Body {
    let keep_alive = (!stream.is_only_watched).then_some(keep_alive);
    let (client, events) = mpsc::channel(1);
    let room = admission.room.clone();
    let producer = async move {
        let (ending, trailer) = stream.relay(&client, &mut open.outcome).await;
        open.close().await;
        drop(admission);
        drop(client.send(ending).await);
        if let Some(trailer) = trailer
            && let Some(line) = trailer.done_line().await
        {
            drop(client.send(line).await);
        }
    };
    produced(producer, events, keep_alive, room)
}

/// The body of the `events` that `producer` sends. In a task of its own, a piece from the upstream
/// does not wake the connection until it is due.
pub(super) fn produced(
    producer: impl Future<Output = ()> + Send + 'static,
    events: mpsc::Receiver<Bytes>,
    keep_alive: Option<KeepAlive>,
    room: Room,
) -> Body {
    let body = Body::new(Events {
        producer: Some(AbortOnDropHandle::new(tokio::spawn(producer))),
        events,
        keep_alive,
    });
    paced::holding(body, room)
}

/// What the producer sends is whole events, so a keep-alive fits between any two.
struct Events {
    producer: Option<AbortOnDropHandle<()>>,
    events: mpsc::Receiver<Bytes>,
    keep_alive: Option<KeepAlive>,
}

pub(super) struct KeepAlive {
    every: Duration,
    event: &'static [u8],
    timer: Pin<Box<Sleep>>,
}

impl KeepAlive {
    pub fn new(api: Api, every: Duration) -> KeepAlive {
        KeepAlive {
            every,
            event: api.keep_alive(),
            timer: Box::pin(tokio::time::sleep(every)),
        }
    }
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
                    .reset(Instant::now() + keep_alive.every);
            }
        }
        next.map(|events| events.map(Frame::data).map(Ok))
    }
}
