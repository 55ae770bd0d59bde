//! Carries a plan out: sends it upstream, answers the model's calls to our own tools for as many
//! rounds as that takes, and makes one reply of it all. The same loop serves all three APIs,
//! streamed or whole.
//!
//! Rounds change no state. They write what happens into an [`Outcome`] as it happens, so that one
//! is there too when the client hangs up and they are dropped.

mod adapter;
mod billing;
mod judge;
mod outcome;
mod refusal;
mod remark;
mod stream;
mod trailer;
mod transcript;

use std::{sync::Arc, time::Instant};

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use bytes::Bytes;
use toolgate_bill::Prompt;
use toolgate_config::{Config, Provider};
use toolgate_triage::Triage;
use toolgate_wire::{Call, Ending, Hidden, Reply, Round};

use crate::{
    pipeline::{
        Plan, Replied, conversation,
        render::{self, Outgoing},
    },
    upstream::{self, Clients, Error, Received, Target},
};
use judge::Next;

pub use adapter::Adapter;
pub use billing::{Billing, Shadow};
pub use outcome::{CallCheck, Outcome, Retry};
pub use stream::Stream;
pub use transcript::{Side, Transcript};

/// Where the rounds go, and what they need on the way.
pub struct Route {
    pub config: Arc<Config>,
    pub clients: Arc<Clients>,
    pub triage: Arc<Triage>,
    pub provider: Arc<Provider>,
    pub target: Target,
}

/// The start of the client's reply.
pub enum Answer {
    Whole(Whole),
    Stream(Box<Stream>),
}

pub struct Whole {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// The upstream's answer to one round.
enum RoundAnswer {
    Whole(Whole),
    Events(Received),
}

struct Rounds {
    route: Route,
    adapter: Option<Adapter>,
    plan: Arc<Plan>,
    /// What the reply holds so far.
    replied: Replied,
    /// The rounds spent on searches and refused calls, and those spent on repairing text.
    searches: u32,
    repairs: u32,
    /// How many of the tools found have been defined for the provider.
    defined: usize,
    /// The prompt of the latest round.
    prompt: Prompt,
    first_sent: Instant,
}

/// Runs until the reply is whole or has begun to stream. Dropping the future cancels the request.
pub async fn run(
    plan: Plan,
    route: Route,
    adapter: Option<Adapter>,
    outcome: &mut Outcome,
) -> Result<Answer, Error> {
    let mut replied = Replied::default();
    if plan.is_text() {
        replied.hidden.push_demand(plan.request());
    }
    let Outgoing { body, prompt } = render::outgoing(&plan, &replied.hidden);
    let plan = outcome.follow(plan.detached());
    outcome.overhead = Some(outcome.received.elapsed());
    let first_sent = Instant::now();
    let mut rounds = Rounds {
        route,
        adapter,
        plan,
        replied,
        searches: 0,
        repairs: 0,
        defined: 0,
        prompt,
        first_sent,
    };
    Ok(match rounds.first_round(body, outcome).await? {
        RoundAnswer::Whole(first) => Answer::Whole(rounds.whole(first, outcome).await?),
        RoundAnswer::Events(first) => Answer::Stream(Box::new(Stream::new(rounds, first))),
    })
}

impl Rounds {
    async fn next_round(&mut self, outcome: &mut Outcome) -> Result<RoundAnswer, Error> {
        let body = self.next_body();
        self.send_round(body, outcome).await
    }

    fn next_body(&mut self) -> Bytes {
        let outgoing = render::outgoing(&self.plan, &self.replied.hidden);
        self.prompt = outgoing.prompt;
        outgoing.body
    }

    async fn send_once(
        &mut self,
        body: Bytes,
        outcome: &mut Outcome,
    ) -> Result<RoundAnswer, Error> {
        if self.plan.request().api() == toolgate_wire::Api::Messages
            && self.plan.defining_tools().is_some()
        {
            declare_beta(&mut self.route.target.headers, "inline-tools-2026-09-15");
        }
        if self.plan.drops_reasoning() {
            declare_beta(
                &mut self.route.target.headers,
                "thinking-binding-controls-2026-08-01",
            );
        }
        let Route {
            clients,
            provider,
            target,
            config,
            ..
        } = &self.route;
        outcome.transcript.request(target, &body);
        let mut received = upstream::send(clients, provider, target, body).await?;
        if received.status.is_success() {
            outcome.billing.begin_round(self.prompt.clone());
        }
        outcome
            .transcript
            .head(Side::UpstreamIn, received.status, &received.headers);
        let expects_events = self.plan.request().is_streamed();
        if received.status.is_success() && received.holds_events(expects_events).await? {
            return Ok(RoundAnswer::Events(received));
        }
        let body = received.whole_decoded(config.server.max_body_size).await?;
        outcome.first_token.get_or_insert(self.first_sent.elapsed());
        outcome.upstream_time = Some(self.first_sent.elapsed());
        outcome.transcript.body(Side::UpstreamIn, &body);
        Ok(RoundAnswer::Whole(Whole {
            status: received.status,
            headers: received.headers,
            body,
        }))
    }

    async fn whole(mut self, mut answer: Whole, outcome: &mut Outcome) -> Result<Whole, Error> {
        let mut reply = Reply::new(self.plan.request().api(), false, self.interception());
        let mut out = Vec::new();
        while answer.status.is_success() {
            reply.body(&answer.body);
            let round = reply.end_round(&mut out);
            outcome.billing.end_round(&round);
            outcome.round_ids.extend(round.id.clone());
            let said_before = self.replied.text.clone();
            match self.judge(&round, outcome).await {
                Next::Finish(calls) => {
                    reply.finish(&calls, &mut out);
                    self.finish(reply.id(), &round, calls, outcome);
                    return Ok(Whole {
                        body: out.into(),
                        ..answer
                    });
                }
                Next::Round => reply.next_round(&round),
                // The client has seen nothing yet, and need not see the same said twice.
                Next::Attempt => {
                    reply.repeat_round(&round);
                    self.hidden().mark_last_unshown();
                    self.replied.text = said_before;
                }
            }
            let RoundAnswer::Whole(next) = self.next_round(outcome).await? else {
                let cause = "the upstream streamed a reply that was asked for whole";
                return Err(Error::BadReply(cause.into()));
            };
            answer = next;
            self.note_later_refusal(&answer, outcome);
        }
        Ok(answer)
    }

    /// Records a reply that ends with the round `last` and these of its held calls.
    fn finish(
        &mut self,
        id: Option<String>,
        last: &Round,
        delivered: Vec<Call>,
        outcome: &mut Outcome,
    ) {
        if last.ending >= Ending::Failed {
            return;
        }
        let mut calls = [last.relayed.clone(), delivered].concat();
        calls.retain(|call| call.broken.is_none());
        let made_bad_call = outcome.bad_calls() > 0;
        if outcome.sample.is_none() {
            outcome.sample = conversation::sample(&self.plan, made_bad_call);
        }
        outcome.replied = Some(Replied {
            upstream_id: last.id.clone().filter(|last| Some(last) != id.as_ref()),
            id,
            calls,
            last_words: last.last_words(),
            made_bad_call,
            ..std::mem::take(&mut self.replied)
        });
    }

    fn hidden(&mut self) -> &mut Hidden {
        &mut self.replied.hidden
    }
}

/// Adds a feature to those that the client's `anthropic-beta` headers ask for.
fn declare_beta(headers: &mut HeaderMap, beta: &str) {
    const NAME: header::HeaderName = header::HeaderName::from_static("anthropic-beta");
    let mut betas = Vec::new();
    for list in headers.get_all(NAME) {
        betas.extend(list.to_str().unwrap_or_default().split(','));
    }
    betas.retain(|own| own.trim() != beta);
    betas.push(beta);
    if let Ok(value) = HeaderValue::try_from(betas.join(",")) {
        headers.insert(NAME, value);
    }
}
