//! Sends a round, and again with a remedy for as long as the upstream's refusals allow one.
//!
//! A refusal's words prove nothing, so a remedy is remembered only once it has got a request
//! through.

use axum::http::header;
use bytes::Bytes;
use toolgate_config::{Provider, UpstreamApi};
use toolgate_wire::{
    Api, Frame, Json, Refusal, Remedy, STREAM_OPTIONS, Sent,
    translate::{Flat, has_namespaces},
};

use super::{Outcome, RoundAnswer, Rounds, outcome::RemedyKind};
use crate::{
    pipeline::{Plan, conversation, render},
    store::Sample,
    upstream::Error,
};

/// Each costs a request, and no server needs this many.
const MAX_REMEDIES: usize = 16;

/// The remedies of one request. Those that change what is planned are in the plan too.
pub(super) struct Remedies {
    /// Those that were known, and then those that were tried.
    taken: Vec<Remedy>,
    /// How many of them are known to work.
    proven: usize,
    /// Whether the provider is configured to get flat names.
    is_flat: bool,
    /// The way back from the last round, if its names were made flat.
    flat: Option<Flat>,
    /// What the feedback loop learns if the client's own tools get through.
    suspicion: Option<Sample>,
    /// Whether the upstream has taken a round, and with it the client's part of the request.
    has_begun: bool,
}

impl Remedies {
    pub fn new(plan: &Plan, provider: &Provider) -> Remedies {
        let taken = plan.client().remedies.clone();
        Remedies {
            proven: taken.len(),
            taken,
            is_flat: provider.api == UpstreamApi::Flat && plan.request().api() == Api::Responses,
            flat: None,
            suspicion: None,
            has_begun: false,
        }
    }

    /// An upstream's event, with the client's names.
    pub fn restored(&mut self, frame: Frame) -> Frame {
        match &mut self.flat {
            Some(flat) => flat.event(frame),
            None => frame,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    fn flattens(&self) -> bool {
        self.is_flat || self.taken.contains(&Remedy::FlatNames)
    }
}

impl Rounds {
    pub(super) async fn send(
        &mut self,
        mut body: Bytes,
        outcome: &mut Outcome,
    ) -> Result<RoundAnswer, Error> {
        loop {
            if let Some(refusal) = self.too_long() {
                return Ok(RoundAnswer::Whole(refusal));
            }
            let sent = self.adapted(&body, outcome);
            let mut answer = self.send_once(sent.clone(), outcome).await?;
            if matches!(&answer, RoundAnswer::Whole(it) if !it.status.is_success()) {
                self.find_window(outcome).await;
            }
            match self.refusal_in(&answer, &sent) {
                Some((refusal, sent)) if self.answer_refusal(&refusal, &sent, outcome).await => {
                    body = self.next_body();
                    continue;
                }
                // The client's part of the request passed in the first round, so this is ours.
                Some((refusal, _)) if self.remedies.has_begun && refusal.may_blame_tools() => {
                    outcome.sample = conversation::sample(&self.plan, true);
                }
                Some((refusal, _)) => {
                    if let RoundAnswer::Whole(whole) = &mut answer {
                        self.reword(&refusal, whole);
                    }
                }
                None => self.note_acceptance(outcome),
            }
            if let (RoundAnswer::Whole(whole), Some(flat)) = (&mut answer, &self.remedies.flat) {
                whole.body = flat.body(whole.body.clone());
            }
            return Ok(answer);
        }
    }

    /// Changes the request so that it may get past `refusal`. Returns whether anything could be.
    async fn answer_refusal(
        &mut self,
        refusal: &Refusal,
        sent: &Sent,
        outcome: &mut Outcome,
    ) -> bool {
        // A cut loses more than a remedy does, so on a mere suspicion it comes last.
        if matches!(refusal, Refusal::FullContext { .. }) {
            self.cut_deeper(refusal, outcome).await || self.remedy(refusal, sent, outcome)
        } else {
            self.remedy(refusal, sent, outcome) || self.cut_deeper(refusal, outcome).await
        }
    }

    /// Takes the first remedy for `refusal` that changes the request. Returns whether one does.
    pub(super) fn remedy(&mut self, refusal: &Refusal, sent: &Sent, outcome: &mut Outcome) -> bool {
        if self.remedies.taken.len() >= MAX_REMEDIES {
            return false;
        }
        let mut candidates = Remedy::candidates(refusal, sent);
        match refusal {
            _ if !self.plan.asks_for_usage() => {}
            Refusal::Member(_) => candidates = vec![Remedy::NoUnaskedUsage],
            // A server may refuse what we added to the request without naming it.
            Refusal::Unplaced => candidates.push(Remedy::NoUnaskedUsage),
            _ => {}
        }
        let mut candidates = candidates.into_iter();
        let Some(remedy) = candidates.find(|remedy| self.take(remedy, refusal, outcome)) else {
            return false;
        };
        let kind = RemedyKind::from(&remedy);
        let (id, name) = (&outcome.id, kind.into_str());
        tracing::warn!(
            id,
            remedy = name,
            "the upstream refused the request; trying once more"
        );
        outcome.retries.push(kind);
        self.remedies.taken.push(remedy);
        true
    }

    fn take(&mut self, remedy: &Remedy, refusal: &Refusal, outcome: &mut Outcome) -> bool {
        let can_start_over = !self.remedies.has_begun && self.plan.request().catalogue().is_some();
        let plan = match remedy {
            Remedy::OriginalTools | Remedy::DropUnboundReasoning if !can_start_over => None,
            Remedy::OriginalTools => self.plan.with_original_tools(),
            Remedy::DropUnboundReasoning if self.plan.request().api() != Api::Messages => None,
            Remedy::DropUnboundReasoning => self.plan.with_unbound_reasoning(),
            Remedy::OriginalMarkers => self.plan.with_original_markers(),
            Remedy::NoUnaskedUsage => Some(self.plan.without_usage()),
            _ if remedy.is_of_own_tools() => render::with_remedy(&self.plan, remedy),
            _ => return !self.remedies.taken.contains(remedy),
        };
        let Some(plan) = plan else {
            return false;
        };
        if *remedy == Remedy::OriginalTools {
            let remedies = &mut self.remedies;
            if refusal.may_blame_tools() {
                remedies.suspicion = conversation::sample(&self.plan, true);
            }
            // What was done to our own tools did not help.
            let tried = remedies.taken.split_off(remedies.proven);
            (remedies.taken).extend(tried.into_iter().filter(|it| !it.is_of_own_tools()));
        }
        self.follow(plan, outcome);
        true
    }

    /// `body` with the remedies that are no part of the plan.
    fn adapted(&mut self, body: &Bytes, outcome: &mut Outcome) -> Bytes {
        if self.plan.request().api() == Api::Chat {
            let (body, dropped) = Remedy::apply_to_members(&self.remedies.taken, body);
            outcome.note_left_out(&dropped);
            return body;
        }
        if !self.remedies.flattens() {
            return body.clone();
        }
        let (body, flat) = Flat::request(body);
        outcome.note_left_out(flat.left_out());
        self.remedies.flat = Some(flat);
        body
    }

    /// Why the upstream did not take `body`, if it did not.
    fn refusal_in(&self, answer: &RoundAnswer, body: &Bytes) -> Option<(Refusal, Sent)> {
        let may_have_namespaces = self.plan.request().api() == Api::Responses;
        let has_namespaces =
            || may_have_namespaces && !self.remedies.flattens() && has_namespaces(body);
        let error = match answer {
            RoundAnswer::Whole(whole) if !whole.status.is_success() => whole,
            // Newer llama.cpp skips namespaces and answers as if all were well.
            _ if is_llama_cpp(answer) && has_namespaces() => {
                return Some((Refusal::Namespaces, Sent::default()));
            }
            _ => return None,
        };
        let sent = Sent {
            optional: self.optional_members(body),
            tokens: self.plan.estimate(&self.prompt).into(),
            window: self.plan.window().map(|it| it.tokens.into()),
            has_namespaces: has_namespaces(),
            may_define_tools: self.plan.defining_tools().is_some(),
            has_our_markers: self.plan.marking.lifetime.is_some(),
            defines_tools: self.plan.defines_tools(&self.replied.found),
        };
        let refusal = Refusal::read(error.status.as_u16(), &error.body, &sent);
        Some((refusal, sent))
    }

    /// A Chat client knows its server, but perhaps not how much of the window its prompt leaves.
    fn optional_members(&self, body: &Bytes) -> Vec<(String, Json)> {
        let plan = &self.plan;
        if plan.translation().is_some() {
            return Remedy::optional_members(body);
        }
        let may_lose_limit = plan.request().api() == Api::Chat && plan.fits() && !plan.is_hosted();
        let limit = plan.request().get("max_tokens").filter(|_| may_lose_limit);
        let sent = limit.and_then(|_| Json::parse(body.clone()).ok()?.get("max_tokens"));
        let options = plan
            .asks_for_usage()
            .then_some((STREAM_OPTIONS, Json::literal("{}")));
        let members = sent
            .map(|limit| ("max_tokens", limit))
            .into_iter()
            .chain(options);
        members
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    fn note_acceptance(&mut self, outcome: &mut Outcome) {
        outcome.window = self.unproven_window.take().or(outcome.window);
        let remedies = &mut self.remedies;
        remedies.has_begun = true;
        if let Some(suspicion) = remedies.suspicion.take() {
            outcome.sample = Some(suspicion);
        }
        if remedies
            .taken
            .iter()
            .skip(remedies.proven)
            .any(Remedy::is_lasting)
        {
            outcome.proven_remedies = Some(remedies.taken.clone());
        }
        remedies.proven = remedies.taken.len();
    }
}

fn is_llama_cpp(answer: &RoundAnswer) -> bool {
    let headers = match answer {
        RoundAnswer::Whole(whole) => &whole.headers,
        RoundAnswer::Events(received) => &received.headers,
    };
    headers
        .get(header::SERVER)
        .is_some_and(|it| it == "llama.cpp")
}
