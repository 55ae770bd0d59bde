//! Fits each round to an upstream that takes less than we would send: a translated request loses
//! the optional members that it refuses, and a Responses request its namespaces.

use std::sync::Arc;

use axum::http::header;
use bytes::Bytes;
use toolgate_config::{Provider, UpstreamApi};
use toolgate_wire::{
    Api, Event,
    translate::{Concession, Flat, has_namespaces, refuses_namespaces},
};

use super::{Outcome, Retry, RoundAnswer, Rounds, Whole};
use crate::{
    pipeline::Plan,
    store::Digest,
    upstream::{Adaptations, Error, Learnt},
};

/// Each costs a request, and no server refuses this many members.
const MAX_CONCESSIONS: usize = 12;

pub struct Adapter {
    known: Arc<Learnt>,
    key: Digest,
    adaptations: Adaptations,
    is_translated: bool,
    /// The way back from the last round, if its names were made flat.
    flat: Option<Flat>,
}

impl Adapter {
    /// `None` for a request that no upstream needs adapted. `key` makes the key of its adaptations.
    pub fn new(
        plan: &Plan,
        provider: &Provider,
        known: &Arc<Learnt>,
        key: impl FnOnce() -> Digest,
    ) -> Option<Adapter> {
        let is_translated = plan.translation().is_some();
        let is_responses = plan.request().api() == Api::Responses;
        if !is_translated && !is_responses {
            return None;
        }
        let key = key();
        let mut adaptations = known.get(&key);
        adaptations.needs_flat_names |= provider.api == UpstreamApi::Flat;
        Some(Adapter {
            known: known.clone(),
            key,
            adaptations,
            is_translated,
            flat: None,
        })
    }

    fn adapted(&mut self, body: &Bytes, outcome: &mut Outcome) -> Bytes {
        if self.is_translated {
            let (body, dropped) = Concession::apply_all(&self.adaptations.concessions, body);
            outcome.note_left_out(&dropped);
            return body;
        }
        if !self.adaptations.needs_flat_names {
            return body.clone();
        }
        let (body, flat) = Flat::request(body);
        outcome.note_left_out(flat.left_out());
        self.flat = Some(flat);
        body
    }

    /// Takes up what the answer to `sent` asks for, if that is new.
    fn learn(&mut self, answer: &RoundAnswer, sent: &Bytes) -> Option<Retry> {
        let adaptations = &mut self.adaptations;
        if !self.is_translated {
            let is_new = !adaptations.needs_flat_names && lacks_namespaces(answer, sent);
            adaptations.needs_flat_names |= is_new;
            return is_new.then_some(Retry::FlatNames);
        }
        let refusal = answer.refusal()?;
        let concession = Concession::asked_by(refusal.status.as_u16(), &refusal.body, sent)?;
        if adaptations.concessions.len() == MAX_CONCESSIONS {
            return None;
        }
        adaptations.concessions.push(concession);
        Some(Retry::RefusedMember)
    }

    /// An upstream's event, with the client's names.
    pub(super) fn restored(adapter: &mut Option<Adapter>, event: Event) -> Event {
        match adapter.as_mut().and_then(|adapter| adapter.flat.as_mut()) {
            Some(flat) => flat.event(event),
            None => event,
        }
    }
}

impl RoundAnswer {
    fn refusal(&self) -> Option<&Whole> {
        match self {
            RoundAnswer::Whole(whole) if !whole.status.is_success() => Some(whole),
            _ => None,
        }
    }
}

/// Newer llama.cpp skips namespaces and answers as if all were well, so only its name tells.
fn lacks_namespaces(answer: &RoundAnswer, sent: &Bytes) -> bool {
    if let Some(refusal) = answer.refusal() {
        return refuses_namespaces(refusal.status.as_u16(), &refusal.body, sent);
    }
    let headers = match answer {
        RoundAnswer::Whole(whole) => &whole.headers,
        RoundAnswer::Events(received) => &received.headers,
    };
    headers
        .get(header::SERVER)
        .is_some_and(|it| it == "llama.cpp")
        && has_namespaces(sent)
}

impl Rounds {
    /// Sends a round, and again while the upstream refuses something that can be done without.
    pub(super) async fn send(
        &mut self,
        body: Bytes,
        outcome: &mut Outcome,
    ) -> Result<RoundAnswer, Error> {
        let Some(mut adapter) = self.adapter.take() else {
            return self.send_once(body, outcome).await;
        };
        let mut has_learnt = false;
        let mut answer = loop {
            let sent = adapter.adapted(&body, outcome);
            let answer = self.send_once(sent.clone(), outcome).await?;
            let Some(retry) = adapter.learn(&answer, &sent) else {
                break answer;
            };
            let (id, remedy) = (&outcome.id, retry.into_str());
            tracing::info!(
                id,
                remedy,
                "the upstream cannot take the request as it is; adapting it"
            );
            outcome.retries.push(retry);
            has_learnt = true;
        };
        // A refusal's words prove nothing until the change gets a request through.
        if has_learnt && answer.refusal().is_none() {
            adapter.known.keep(adapter.key, adapter.adaptations.clone());
        }
        if let (RoundAnswer::Whole(whole), Some(flat)) = (&mut answer, &adapter.flat) {
            whole.body = flat.body(whole.body.clone());
        }
        self.adapter = Some(adapter);
        Ok(answer)
    }
}
