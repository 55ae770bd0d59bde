//! Carries a plan out: sends it upstream, answers the model's calls to our own tools for as many rounds as that
//! takes, and makes one reply of it all. The same loop serves all three APIs, streamed or whole.

mod conclude;
mod judge;
mod refusal;
mod stream;

use std::{sync::Arc, time::Instant};

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use toolgate_config::Provider;
use toolgate_wire::{Hidden, Reply};

use crate::{
    encoding::Decoder,
    engine::Engine,
    error::Error,
    plan::Plan,
    server::{Admission, report},
    state::{Identity, Key},
    telemetry::{Recording, Side},
    upstream::{self, Received, Target},
};
use judge::Next;

/// One client request, from its plan to the end of its reply.
pub struct Exchange {
    engine: Arc<Engine>,
    plan: Plan,
    route: Route,
    record: Recording,
    /// What has been said so far without the client.
    hidden: Hidden,
    /// The tools whose definitions are in `hidden`.
    found: Vec<usize>,
    progress: judge::Progress,
    /// Whether the conversation has changed since it was stored.
    is_unsaved: bool,
    first_sent: Instant,
    _admission: Admission,
}

/// Where a request goes, and whose it is.
pub struct Route {
    pub provider: Arc<Provider>,
    pub target: Target,
    pub identity: Identity,
    pub conversation: Key,
    /// Whether the client chose the level, which keeps the request out of the feedback loop.
    pub is_level_requested: bool,
    /// When the client's request had arrived in full.
    pub received: Instant,
}

/// The upstream's answer to one round.
enum Answer {
    Events(Received),
    Whole(StatusCode, HeaderMap, Bytes),
}

impl Exchange {
    pub fn new(
        engine: Arc<Engine>,
        plan: Plan,
        route: Route,
        record: Recording,
        admission: Admission,
    ) -> Exchange {
        let mut hidden = Hidden::default();
        if plan.is_text() {
            hidden.push_demand(&plan.request);
        }
        Exchange {
            engine,
            plan,
            route,
            record,
            hidden,
            found: Vec::new(),
            progress: judge::Progress::default(),
            is_unsaved: true,
            first_sent: Instant::now(),
            _admission: admission,
        }
    }

    /// The client's response. Dropping the future, or the response's body, cancels the upstream request.
    pub async fn run(mut self) -> Response {
        let api = self.plan.request.api();
        let whole = match self.first_round().await {
            Ok(Answer::Events(received)) => return self.stream(received),
            Ok(Answer::Whole(status, headers, body)) => self.whole(status, headers, body).await,
            Err(error) => Err(error),
        };
        let (status, headers, body) = whole.unwrap_or_else(|error| {
            self.record.fail(&error);
            let (parts, _) = error.response(api).into_parts();
            (parts.status, parts.headers, error.body(api).bytes().clone())
        });
        self.record.status = status.as_u16();
        let mut response = self.respond(status, &headers);
        self.record.trace_body(Side::ClientOut, &body);
        *response.body_mut() = body.into();
        response
    }

    /// Sends the first round, and again with a remedy if the upstream refuses what we changed.
    async fn first_round(&mut self) -> Result<Answer, Error> {
        loop {
            let outgoing = self.plan.outgoing(&self.hidden);
            self.plan.release_body();
            report::note_plan(&mut self.record, &self.plan, outgoing.tally);
            if self.record.overhead.is_none() {
                self.first_sent = Instant::now();
                self.record.overhead = Some(self.first_sent - self.route.received);
                self.remember();
            }
            let answer = self.send(outgoing.body).await?;
            match &answer {
                Answer::Whole(status, _, body) if self.find_remedy(*status, body) => {}
                _ => return Ok(answer),
            }
        }
    }

    async fn next_round(&mut self) -> Result<Answer, Error> {
        self.send(self.plan.outgoing(&self.hidden).body).await
    }

    async fn send(&mut self, body: Bytes) -> Result<Answer, Error> {
        self.declare_betas();
        let target = &self.route.target;
        self.record.trace_head(
            Side::UpstreamOut,
            || format!("POST {}", target.url),
            &target.headers,
        );
        self.record.trace_body(Side::UpstreamOut, &body);
        self.progress.last_request_bytes = body.len();
        let mut received =
            upstream::send(&self.engine.clients, &self.route.provider, target, body).await?;
        self.record.trace_head(
            Side::UpstreamIn,
            || received.status.to_string(),
            &received.headers,
        );
        if received.status.is_success() && received.is_event_stream() {
            return Ok(Answer::Events(received));
        }
        let limit = self.engine.config.server.max_body_size;
        let mut body = received.whole(limit).await?;
        self.record
            .first_token
            .get_or_insert(self.first_sent.elapsed());
        self.record.upstream_time = Some(self.first_sent.elapsed());
        // We ask for no encoding. A body that has one anyway is decoded, or else passed on with its label.
        if let Some(decoded) = Decoder::new(&received.headers, limit)
            .ok()
            .and_then(|mut it| it.decode(body.clone(), true).ok())
        {
            received.headers.remove(header::CONTENT_ENCODING);
            body = decoded;
        }
        self.record.trace_body(Side::UpstreamIn, &body);
        Ok(Answer::Whole(received.status, received.headers, body))
    }

    async fn whole(
        &mut self,
        mut status: StatusCode,
        mut headers: HeaderMap,
        mut body: Bytes,
    ) -> Result<(StatusCode, HeaderMap, Bytes), Error> {
        let (mut reply, mut out) = (
            Reply::new(self.plan.request.api(), false, self.interception()),
            Vec::new(),
        );
        while status.is_success() {
            reply.body(&body);
            let round = reply.end_round(&mut out);
            if let Next::Finish(calls) = self.judge(&round).await {
                reply.finish(&calls, &mut out);
                self.conclude(reply.id(), &round, &calls).await;
                return Ok((status, headers, out.into()));
            }
            reply.next_round(&round);
            (status, headers, body) = match self.next_round().await? {
                Answer::Whole(status, headers, body) => (status, headers, body),
                Answer::Events(_) => {
                    return Err(Error::BadReply(
                        "the upstream streamed a reply that was asked for whole".into(),
                    ));
                }
            };
        }
        self.conclude_refused(status, &body);
        Ok((status, headers, body))
    }

    /// A response with the upstream's headers and our own, and no body yet.
    fn respond(&mut self, status: StatusCode, upstream: &HeaderMap) -> Response {
        let mut response = Response::new(Body::empty());
        (*response.status_mut(), *response.headers_mut()) =
            (status, upstream::for_client(upstream));
        report::add_headers(
            &mut self.record,
            response.headers_mut(),
            self.route.target.headers.contains_key("x-request-id"),
        );
        self.record
            .trace_head(Side::ClientOut, || status.to_string(), response.headers());
        response
    }

    fn declare_betas(&mut self) {
        const BINDING_CONTROLS: &str = "thinking-binding-controls-2026-08-01";
        let headers = &mut self.route.target.headers;
        if self.plan.conversation.drops_reasoning {
            let own = headers
                .get_all("anthropic-beta")
                .iter()
                .filter_map(|value| value.to_str().ok());
            let betas: Vec<&str> = own
                .flat_map(|list| list.split(','))
                .filter(|beta| beta.trim() != BINDING_CONTROLS)
                .collect();
            if let Ok(value) =
                HeaderValue::try_from([betas, vec![BINDING_CONTROLS]].concat().join(","))
            {
                headers.insert("anthropic-beta", value);
            }
        }
    }
}
