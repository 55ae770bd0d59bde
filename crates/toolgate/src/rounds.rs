//! Carries a plan out: sends it upstream, answers the model's calls to our own tools for as many
//! rounds as that takes, and makes one reply of it all. The same loop serves all three APIs,
//! streamed or whole.
//!
//! Rounds change no state. They write what happens into an [`Outcome`] as it happens, so that one
//! is there too when the client hangs up and they are dropped.

mod batcher;
mod billing;
mod checks;
mod frames;
mod judge;
mod mend;
mod outcome;
mod reading;
mod remedy;
mod reminder;
mod retry;
mod send;
mod stream;
mod transcript;
mod trials;
mod whole;
mod window;

use std::{sync::Arc, time::Instant};

use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use toolgate_bill::Prompt;
use toolgate_config::{Config, Provider};
use toolgate_mend::Repair;
use toolgate_triage::Triage;
use toolgate_wire::{Call, Ending, Hidden, Reply, Round};

use crate::{
    clock::unix_time,
    pipeline::{
        Plan, Replied, conversation,
        render::{self, Outgoing},
    },
    store::KnownWindow,
    upstream::{Clients, Error, Received, Target},
};
use remedy::Remedies;
use retry::Retry;

pub use billing::{Billing, Shadow};
pub use outcome::{CallCheck, Outcome, RemedyKind};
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

#[derive(Clone)]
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
    remedies: Remedies,
    plan: Arc<Plan>,
    /// What the reply holds so far.
    replied: Replied,
    /// The rounds spent on searches and refused calls, and those spent on asking again.
    searches: u32,
    repairs: u32,
    /// Those that only read results back, and count as none of these.
    reads: u32,
    /// The refused round whose words a stream has shown.
    shown_attempt: Option<Box<Retry>>,
    /// How many of the tools found have been defined for the provider.
    defined: usize,
    /// The prompt of the latest round.
    prompt: Prompt,
    /// What a refusal suggests of the model's window.
    unproven_window: Option<KnownWindow>,
    first_sent: Instant,
}

/// Runs until the reply is whole or has begun to stream. Dropping the future cancels the request.
pub async fn run(plan: Plan, route: Route, outcome: &mut Outcome) -> Result<Answer, Error> {
    let mut replied = Replied::default();
    if plan.is_text() {
        replied.hidden.push_demand(plan.request());
    }
    let Outgoing { body, prompt } = render::outgoing(&plan, &replied.hidden);
    let repeated = render::latest_loop(&plan);
    outcome
        .repairs
        .extend(repeated.map(|tool| (Repair::RepeatedCall, tool)));
    let plan = outcome.follow(plan.detached());
    outcome.overhead = Some(outcome.received.elapsed());
    let first_sent = Instant::now();
    let mut rounds = Rounds {
        remedies: Remedies::new(&plan, &route.provider),
        route,
        plan,
        replied,
        searches: 0,
        repairs: 0,
        reads: 0,
        shown_attempt: None,
        defined: 0,
        prompt,
        unproven_window: None,
        first_sent,
    };
    Ok(match rounds.send(body, outcome).await? {
        RoundAnswer::Whole(first) => Answer::Whole(rounds.whole(first, outcome).await?),
        RoundAnswer::Events(first) => Answer::Stream(Box::new(Stream::new(rounds, first)?)),
    })
}

impl Rounds {
    async fn next_round(&mut self, outcome: &mut Outcome) -> Result<RoundAnswer, Error> {
        self.fit(outcome).await;
        let body = self.next_body();
        self.send(body, outcome).await
    }

    /// Goes on under another plan.
    fn follow(&mut self, plan: Plan, outcome: &mut Outcome) {
        self.plan = match self.remedies.has_begun() {
            true => outcome.plan.insert(Arc::new(plan)).clone(),
            false => outcome.follow(plan),
        };
    }

    fn next_body(&mut self) -> Bytes {
        let outgoing = render::outgoing(&self.plan, &self.replied.hidden);
        self.prompt = outgoing.prompt;
        outgoing.body
    }

    /// The client's reply, to be made of rounds that are streamed or not.
    fn reply(&self, is_streamed: bool) -> Reply {
        let Some(translation) = self.plan.translation().cloned() else {
            let mut reply = Reply::new(self.plan.request().api(), is_streamed, self.interception());
            if self.plan.results.kept_tokens.is_some() {
                reply.hold_usage();
            }
            if self.plan.asks_for_usage() {
                reply.hide_usage();
            }
            return reply;
        };
        let (id, now) = (
            format!("{:032x}", fastrand::u128(..)),
            unix_time().as_secs(),
        );
        Reply::translated(translation, (&id, now), is_streamed, self.interception())
    }

    fn end_round(&mut self, reply: &mut Reply, out: &mut Vec<u8>, outcome: &mut Outcome) -> Round {
        let round = reply.end_round(out);
        self.note_count(&round, reply, outcome);
        outcome.billing.end_round(&round);
        outcome.round_ids.extend(round.id.clone());
        round
    }

    /// Records a reply that ends with the round `last` and these of its held calls.
    fn finish(&mut self, reply: &Reply, last: &Round, delivered: Vec<Call>, outcome: &mut Outcome) {
        if last.ending >= Ending::Failed {
            return;
        }
        if reply.has_merged_attempts() {
            self.merge_attempts(last);
        }
        outcome.to_store = reply.stored();
        let id = reply.id();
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

fn streamed_unasked() -> Error {
    Error::BadReply("the upstream streamed a reply that was asked for whole".into())
}
