//! Passes a request to a provider, and its reply back, untouched.

use axum::{body::Body, http::header, response::Response};
use bytes::Bytes;
use toolgate_config::Provider;
use toolgate_wire::Api;

use super::{Arrival, Error, OpenRequest, upstream_response};
use crate::{
    rounds::Side,
    runtime::Admission,
    upstream::{self, Received, Target},
};

/// What a client is answered with.
pub(super) enum Answer {
    Ready(Response),
    /// A provider's reply, whose body is still to come.
    Relayed(Box<Received>, Admission),
}

pub(super) async fn forward(
    provider: &Provider,
    target: &Target,
    body: Bytes,
    arrival: Arrival,
) -> Result<Answer, Error> {
    let received = upstream::send(&arrival.engine.clients, provider, target, body).await?;
    Ok(Answer::Relayed(Box::new(received), arrival.admission))
}

/// The client's response. A relayed request is in flight, and is not reported, until its reply has
/// ended.
pub(super) fn respond(mut open: OpenRequest, api: Api, answer: Result<Answer, Error>) -> Response {
    let (received, admission) = match answer {
        Ok(Answer::Relayed(received, admission)) => (received, admission),
        Ok(Answer::Ready(response)) => return open.answer(api, Ok(response)),
        Err(error) => return open.answer(api, Err(error)),
    };
    let mut response = upstream_response(received.status, &received.headers);
    if let Some(length) = received.headers.get(header::CONTENT_LENGTH) {
        response
            .headers_mut()
            .insert(header::CONTENT_LENGTH, length.clone());
    }
    open.outcome
        .transcript
        .head(Side::UpstreamIn, received.status, &received.headers);
    if received.bytes_left() == Some(0) {
        return open.answer(api, Ok(response));
    }
    open.add_headers(&mut response);
    let relayed = RelayedReply {
        received,
        open,
        _admission: admission,
    };
    response.map(|_| {
        Body::from_stream(futures_util::stream::try_unfold(
            Some(relayed),
            RelayedReply::next,
        ))
    })
}

/// A reply on its way through. Dropped before its end, it is reported as a client that hung up.
struct RelayedReply {
    received: Box<Received>,
    open: OpenRequest,
    _admission: Admission,
}

impl RelayedReply {
    async fn next(
        relayed: Option<RelayedReply>,
    ) -> Result<Option<(Bytes, Option<RelayedReply>)>, Error> {
        let Some(mut relayed) = relayed else {
            return Ok(None);
        };
        let RelayedReply { received, open, .. } = &mut relayed;
        let piece = match received.piece().await {
            Ok(piece) => piece,
            Err(error) => {
                open.outcome.fail(error.classify(), error.to_string());
                // The connection writes what it has only while its body waits, and not after an error.
                tokio::task::yield_now().await;
                return Err(error.into());
            }
        };
        for side in [Side::UpstreamIn, Side::ClientOut] {
            open.outcome
                .transcript
                .body(side, piece.as_deref().unwrap_or_default());
        }
        // The server asks for nothing more once a stated length has been sent.
        let is_over = piece.is_none() || received.bytes_left() == Some(0);
        if is_over {
            open.outcome.status = received.status.as_u16();
        }
        Ok(piece.map(|piece| (piece, (!is_over).then_some(relayed))))
    }
}
