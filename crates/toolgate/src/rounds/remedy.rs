//! Sends a round, and again with a remedy for as long as the upstream's refusals allow one.
//!
//! A refusal's words prove nothing, so a remedy is remembered only once it has got a request
//! through.

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use bytes::Bytes;
use toolgate_config::{Provider, UpstreamApi};
use toolgate_mend::Repair;
use toolgate_wire::{
    Api, Complaint, Frame, General, Json, Refusal, Remedy, STREAM_OPTIONS, Sent, Topic,
    translate::{Flat, has_namespaces},
};

use super::{Outcome, RoundAnswer, Rounds, Whole, outcome::RemedyKind, trials::Trials};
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
    trials: Trials,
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
        let (taken, mends) = (plan.client().remedies.clone(), plan.group().mends());
        Remedies {
            proven: taken.len(),
            trials: Trials::new(plan.request().api(), if mends { &taken } else { &[] }),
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

/// A round that the upstream did not take.
struct Refused<'a> {
    refusal: Refusal,
    sent: Sent,
    /// Its body, before the remedies that are no part of the plan.
    body: Bytes,
    error: Option<&'a Whole>,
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
            let (sent, general) = self.remedies.trials.applied(&body);
            let sent = self.adapted(&sent, outcome);
            if let Some(refusal) = self.lacks_runnable_tool() {
                return Ok(RoundAnswer::Whole(refusal));
            }
            let mut answer = self.send_once(sent.clone(), outcome).await?;
            if matches!(&answer, RoundAnswer::Whole(it) if !it.status.is_success()) {
                self.find_window(outcome).await;
            }
            if let Some((refusal, sent)) = self.refusal_in(&answer, &sent) {
                let refused = Refused {
                    refusal,
                    sent,
                    body,
                    error: match &answer {
                        RoundAnswer::Whole(it) if !it.status.is_success() => Some(it),
                        _ => None,
                    },
                };
                if self.answer_refusal(&refused, outcome).await {
                    body = self.next_body();
                    continue;
                }
                let refusal = refused.refusal;
                self.pass_on(&refusal, &mut answer, outcome);
            } else {
                self.note_acceptance(&general, outcome);
            }
            if let (RoundAnswer::Whole(whole), Some(flat)) = (&mut answer, &self.remedies.flat) {
                whole.body = flat.body(whole.body.clone());
            }
            return Ok(answer);
        }
    }

    /// Changes the request so that it may get past `refusal`. Returns whether anything could be.
    async fn answer_refusal(&mut self, refused: &Refused<'_>, outcome: &mut Outcome) -> bool {
        let (mut refusal, sent) = (refused.refusal.clone(), &refused.sent);
        if self.try_general(refused, &mut refusal, outcome) {
            return true;
        }
        // A cut loses more than a remedy does, so on a mere suspicion it comes last.
        let is_full = matches!(refusal, Refusal::FullContext { .. });
        (is_full && self.cut_deeper(&refusal, refused.error, outcome).await)
            || self.remedy(&refusal, sent, outcome)
            || (!is_full && self.cut_deeper(&refusal, refused.error, outcome).await)
    }

    /// Tries what may help with an open model's server before the client's own tools or a cut are
    /// fallen back on, since those are not taken back. If nothing is left to try, `standing` is the
    /// refusal that the trials have left.
    fn try_general(
        &mut self,
        refused: &Refused,
        standing: &mut Refusal,
        outcome: &mut Outcome,
    ) -> bool {
        let Refused { refusal, sent, .. } = refused;
        let error = refused.error.filter(|_| self.plan.group().mends());
        let Some((error, complaint)) = error.zip(error.and_then(complaint_in)) else {
            return false;
        };
        let is_full = matches!(refusal, Refusal::FullContext { .. });
        // The server has gone on to something that it names.
        if is_full && complaint.likely().is_empty() {
            self.remedies.trials.keep();
            return false;
        }
        if !is_full && !refusal.is_vague() && self.light_remedy(refusal, sent, outcome) {
            self.remedies.trials.keep();
            return true;
        }
        *standing = self.remedies.trials.review(error, refusal, complaint);
        let may_guess = !matches!(standing, Refusal::FullContext { .. });
        let is_tried = self.trial(&refused.body, Complaint::likely, outcome)
            || (*standing == Refusal::Unplaced && self.light_remedy(standing, sent, outcome))
            || (may_guess && self.trial(&refused.body, Complaint::possible, outcome));
        if !is_tried {
            self.remedies.trials.give_up();
        }
        is_tried
    }

    fn trial(
        &mut self,
        body: &Bytes,
        trials: fn(&Complaint) -> Vec<Vec<General>>,
        outcome: &mut Outcome,
    ) -> bool {
        let Some(remedies) = self.remedies.trials.begin(body, trials) else {
            return false;
        };
        note_retry(RemedyKind::GeneralRemedy, &format!("{remedies:?}"), outcome);
        true
    }

    /// Leaves in `answer` the error that the client is to get.
    fn pass_on(&mut self, refusal: &Refusal, answer: &mut RoundAnswer, outcome: &mut Outcome) {
        // The client's part of the request passed in the first round, so this is ours.
        let is_ours = self.remedies.has_begun && refusal.may_blame_tools();
        if is_ours {
            outcome.sample = conversation::sample(&self.plan, true);
        }
        let RoundAnswer::Whole(last) = answer else {
            return;
        };
        // A later error is about a request that the client never sent. But it can act on a full
        // context, and wait out a limit.
        if matches!(refusal, Refusal::FullContext { .. }) && !is_ours {
            self.reword(refusal, last);
        } else if let Some(first) = self.remedies.trials.first_error()
            && complaint_in(last).is_some()
        {
            *last = first;
        }
    }

    /// Our own refusal of a flat request whose tools have all been left out.
    fn lacks_runnable_tool(&self) -> Option<Whole> {
        let (flat, request) = (self.remedies.flat.as_ref()?, self.plan.request());
        let why = flat.check_runnable(request.get("tool_choice")).err()?;
        let kind = HeaderValue::from_static("application/json");
        Some(Whole {
            status: StatusCode::BAD_REQUEST,
            headers: HeaderMap::from_iter([(header::CONTENT_TYPE, kind)]),
            body: why.body(request.api()).bytes().clone(),
        })
    }

    /// Takes the first remedy for `refusal` that changes the request. Returns whether one does.
    pub(super) fn remedy(&mut self, refusal: &Refusal, sent: &Sent, outcome: &mut Outcome) -> bool {
        self.take_first(self.candidates(refusal, sent), refusal, outcome)
    }

    /// The same, short of giving up what was done to the tools.
    fn light_remedy(&mut self, refusal: &Refusal, sent: &Sent, outcome: &mut Outcome) -> bool {
        let mut candidates = self.candidates(refusal, sent);
        candidates.retain(|it| *it != Remedy::OriginalTools);
        self.take_first(candidates, refusal, outcome)
    }

    fn candidates(&self, refusal: &Refusal, sent: &Sent) -> Vec<Remedy> {
        let mut candidates = Remedy::candidates(refusal, sent);
        match refusal {
            _ if !self.plan.asks_for_usage() => {}
            Refusal::Member(_) => candidates = vec![Remedy::NoUnaskedUsage],
            // A server may refuse what we added to the request without naming it.
            Refusal::Unplaced => candidates.push(Remedy::NoUnaskedUsage),
            _ => {}
        }
        candidates
    }

    fn take_first(&mut self, all: Vec<Remedy>, refusal: &Refusal, outcome: &mut Outcome) -> bool {
        if self.remedies.taken.len() >= MAX_REMEDIES {
            return false;
        }
        let mut candidates = all.into_iter();
        let Some(remedy) = candidates.find(|remedy| self.take(remedy, refusal, outcome)) else {
            return false;
        };
        let kind = RemedyKind::from(&remedy);
        note_retry(kind, kind.into_str(), outcome);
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

    /// `general` are the general remedies that have changed the request.
    fn note_acceptance(&mut self, general: &[General], outcome: &mut Outcome) {
        for remedy in general {
            outcome.note_left_out(remedy.leaves_out().map(str::to_owned).as_slice());
            let repair = (repair_of(remedy.topic()), String::new());
            if !outcome.repairs.contains(&repair) {
                outcome.repairs.push(repair);
            }
        }
        outcome.window = self.unproven_window.take().or(outcome.window);
        let remedies = &mut self.remedies;
        remedies.has_begun = true;
        let learnt = remedies.trials.accept().into_iter();
        remedies.taken.extend(learnt.map(Remedy::General));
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

fn complaint_in(error: &Whole) -> Option<Complaint> {
    Complaint::read(error.status.as_u16(), &error.body)
}

fn note_retry(kind: RemedyKind, remedy: &str, outcome: &mut Outcome) {
    let id = &outcome.id;
    tracing::warn!(
        id,
        remedy,
        "the upstream refused the request; trying once more"
    );
    outcome.retries.push(kind);
}

fn repair_of(topic: Topic) -> Repair {
    match topic {
        Topic::Attachments => Repair::Attachments,
        Topic::Schemas => Repair::Schemas,
        Topic::Reasoning => Repair::PastReasoning,
        Topic::Turns => Repair::Turns,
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
