//! The body of a streamed reply.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use axum::body::Body;
use bytes::Bytes;
use http_body::Frame;
use tokio::{sync::mpsc, task::JoinError};
use tokio_util::task::AbortOnDropHandle;

use super::{OpenRequest, paced};
use crate::{rounds::Stream, runtime::Admission};

/// Dropping it cancels the upstream request. The stream has a task of its own, so that a piece from
/// the upstream does not wake the connection until it is due.
pub(super) fn body(stream: Box<Stream>, mut open: OpenRequest, admission: Admission) -> Body {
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
    let body = Body::new(Events {
        producer: Some(AbortOnDropHandle::new(tokio::spawn(producer))),
        events,
    });
    paced::holding(body, room)
}

struct Events {
    producer: Option<AbortOnDropHandle<()>>,
    events: mpsc::Receiver<Bytes>,
}

impl http_body::Body for Events {
    type Data = Bytes;
    type Error = JoinError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, JoinError>>> {
        let next = ready!(self.events.poll_recv(context));
        if let (None, Some(producer)) = (&next, &mut self.producer) {
            // A reply that a panic cut short must not look whole.
            let ending = ready!(Pin::new(producer).poll(context));
            self.producer = None;
            return Poll::Ready(ending.err().map(Err));
        }
        Poll::Ready(next.map(Frame::data).map(Ok))
    }
}
