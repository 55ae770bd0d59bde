//! Keeps a reply counted against the limits until the client has taken it.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use axum::body::Body;
use bytes::Bytes;
use http_body::{Frame, SizeHint};

use crate::runtime::Admission;

/// A connection asks for no more while it has this much to write.
const PIECE: usize = 64 << 10;

/// The body of a reply that is whole.
pub(super) fn whole(reply: Bytes, admission: Admission) -> Body {
    if reply.len() <= PIECE {
        return reply.into();
    }
    holding(reply.into(), admission)
}

/// `body`, which keeps `held` until its last piece goes to the connection.
pub(super) fn holding(body: Body, held: impl Send + Unpin + 'static) -> Body {
    Body::new(Paced {
        body,
        rest: Bytes::new(),
        _held: held,
    })
}

struct Paced<H> {
    body: Body,
    /// What is left of a large frame. The connection would take it whole, and then drop the body.
    rest: Bytes,
    _held: H,
}

impl<H: Unpin> http_body::Body for Paced<H> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let mut rest = std::mem::take(&mut self.rest);
        if rest.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(Ok(frame)) if frame.data_ref().is_some_and(|it| it.len() > PIECE) => {
                    rest = frame.into_data().unwrap_or_default();
                }
                other => return Poll::Ready(other),
            }
        }
        if rest.len() > PIECE {
            self.rest = rest.split_off(PIECE);
        }
        // A slice would keep all of the frame alive.
        let piece = Bytes::copy_from_slice(&rest);
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let size = self.body.size_hint().exact();
        size.map_or_else(SizeHint::new, |size| {
            SizeHint::with_exact(size + self.rest.len() as u64)
        })
    }
}
