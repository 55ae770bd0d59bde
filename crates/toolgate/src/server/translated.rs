//! The client's side of a request that was translated to Chat: the finished Chat reply, in the
//! client's own API.

use std::{sync::Arc, time::Duration};

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use tokio::{sync::mpsc, time::Instant};
use toolgate_config::Config;
use toolgate_wire::translate::{TranslatedReply, Translation};

use super::{OpenRequest, events, paced, upstream_response};
use crate::{
    clock::unix_time,
    rounds::{Answer, Side, Stream, Transcript, Whole},
    runtime::Admission,
    store::Key,
};

const EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream");
const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub(super) struct Translator {
    reply: TranslatedReply,
    /// Whose the response is, if it is stored.
    caller: Key,
    keep_alive_interval: Duration,
}

impl Translator {
    pub fn new(translation: Arc<Translation>, caller: Key, config: &Config) -> Translator {
        let id = format!("{:032x}", fastrand::u128(..));
        let now = unix_time();
        Translator {
            reply: TranslatedReply::new(
                translation,
                &id,
                now.as_secs(),
                config.server.max_body_size,
            ),
            caller,
            keep_alive_interval: config.server.keep_alive_interval,
        }
    }

    pub async fn respond(
        self,
        answer: Answer,
        open: OpenRequest,
        admission: Admission,
    ) -> Response {
        match answer {
            Answer::Whole(whole) => self.whole(whole, open, admission).await,
            Answer::Stream(stream) if self.reply.is_streamed() => {
                self.stream(stream, open, admission)
            }
            Answer::Stream(_) => {
                let cause = "the upstream streamed a reply that was asked for whole";
                let error = crate::upstream::Error::BadReply(cause.into());
                open.answer(self.reply.api(), Err(error.into()))
            }
        }
    }

    async fn whole(
        mut self,
        whole: Whole,
        mut open: OpenRequest,
        admission: Admission,
    ) -> Response {
        let (status, body) = self.reply.whole(whole.status.as_u16(), &whole.body);
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        let mut response = upstream_response(status, &whole.headers);
        let is_stream = self.reply.is_streamed() && status.is_success();
        let headers = response.headers_mut();
        headers.insert(
            header::CONTENT_TYPE,
            if is_stream { EVENT_STREAM } else { JSON },
        );
        headers.remove(header::CONTENT_ENCODING);
        open.add_headers(&mut response);
        open.outcome.status = whole.status.as_u16();
        open.outcome.transcript.body(Side::ClientOut, &body);
        self.close(open).await;
        response.map(|_| paced::whole(body.into(), admission))
    }

    fn stream(
        mut self,
        stream: Box<Stream>,
        mut open: OpenRequest,
        admission: Admission,
    ) -> Response {
        let mut response = upstream_response(stream.status, &stream.headers);
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, EVENT_STREAM);
        open.add_headers(&mut response);
        let (client, events) = mpsc::channel(1);
        let room = admission.room.clone();
        let producer = async move {
            // The rounds trace the Chat events that they make, but the client gets ours.
            let mut trace = open.outcome.transcript.clone();
            let (chat, batches) = mpsc::channel(1);
            let outcome = &mut open.outcome;
            let rounds = async move { stream.relay(&chat, outcome).await.0 };
            let (ending, mut out) = tokio::join!(rounds, self.relay(batches, &client, &mut trace));
            self.reply.push(&ending, &mut out);
            self.reply.finish(&mut out);
            trace.body(Side::ClientOut, &out);
            open.outcome.transcript.take_side(Side::ClientOut, trace);
            self.close(open).await;
            drop(admission);
            drop(client.send(out.into()).await);
        };
        response.map(|_| events::produced(producer, events, None, room))
    }

    /// Translates each batch of Chat events as it comes. Returns what is still to be sent, since
    /// the end of a reply waits for the commit.
    async fn relay(
        &mut self,
        mut batches: mpsc::Receiver<Bytes>,
        client: &mpsc::Sender<Bytes>,
        trace: &mut Transcript,
    ) -> Vec<u8> {
        let mut out = Vec::new();
        let mut last_sent = Instant::now();
        self.reply.start(&mut out);
        loop {
            let has_finished = self.reply.is_over() && self.reply.failure().is_none();
            if !out.is_empty() && !has_finished {
                trace.body(Side::ClientOut, &out);
                drop(client.send(std::mem::take(&mut out).into()).await);
                last_sent = Instant::now();
            }
            // Batches say nothing while a call is gathered, so it is our own silence that counts.
            if last_sent.elapsed() >= self.keep_alive_interval {
                self.reply.keep_alive(&mut out);
                last_sent = Instant::now();
                continue;
            }
            let deadline = last_sent + self.keep_alive_interval;
            match tokio::time::timeout_at(deadline, batches.recv()).await {
                Ok(Some(batch)) => self.reply.push(&batch, &mut out),
                Ok(None) => return out,
                Err(_) => {}
            }
        }
    }

    async fn close(&mut self, mut open: OpenRequest) {
        if let Some((id, response)) = self.reply.stored() {
            open.gateway
                .store
                .responses
                .keep(self.caller, &id, response);
        }
        if let Some(failure) = self.reply.failure().filter(|_| open.outcome.status < 400) {
            open.outcome.status = failure.status();
        }
        open.close().await;
    }
}
