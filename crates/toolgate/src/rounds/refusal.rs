//! The first round, and the remedies for the refusals that our own changes can cause.

use std::sync::Arc;

use axum::http::StatusCode;
use bytes::Bytes;
use toolgate_wire::{Api, error_message, refuses_unlisted_call};

use super::{Outcome, Retry, RoundAnswer, Rounds, Whole};
use crate::{
    pipeline::{Plan, conversation, render},
    store::Quirk,
    upstream::Error,
};

const TOOL_WORDS: [&str; 9] = [
    "tool",
    "function",
    "schema",
    "parameters",
    "properties",
    "$ref",
    "$defs",
    "grammar",
    "defer_loading",
];

/// A prompt that is too long is often described with the share of its functions, and the
/// originals are longer still.
const LENGTH_WORDS: [&str; 5] = [
    "context length",
    "context_length",
    "context window",
    "context size",
    "too long",
];

/// A call and its result that do not pair up. The originals are worth a try, but no level causes
/// or cures it.
const PAIRING_WORDS: [&str; 5] = [
    "tool_call_id",
    "tool_use_id",
    "tool_result",
    "call_id",
    "role 'tool'",
];

const DESCRIPTION_WORDS: [&str; 4] = ["above_max_length", "too long", "1024", "1,024"];
const OPEN_OBJECT_WORDS: [&str; 2] = ["non-empty for object", "additionalproperties"];

impl Whole {
    fn says_any(&self, words: &[&str]) -> bool {
        let start = self.body.get(..8 << 10).unwrap_or(&self.body);
        let text = String::from_utf8_lossy(start).to_ascii_lowercase();
        words.iter().any(|word| text.contains(word))
    }

    /// Whether this is a 400, or the 422 that some servers give instead.
    fn is_bad_request(&self) -> bool {
        matches!(self.status.as_u16(), 400 | 422)
    }

    fn may_refuse_tools(&self) -> bool {
        self.is_bad_request()
            && self.says_any(&TOOL_WORDS)
            && (!self.says_any(&LENGTH_WORDS) || self.says_any(&["above_max_length"]))
    }

    /// The rule that our own tools may have broken.
    fn quirk(&self) -> Option<Quirk> {
        if refuses_unlisted_call(&self.body) {
            Some(Quirk::NoUnlistedCalls)
        } else if self.says_any(&["description"]) && self.says_any(&DESCRIPTION_WORDS) {
            Some(Quirk::ShortDescriptions)
        } else if self.says_any(&OPEN_OBJECT_WORDS) {
            Some(Quirk::NoOpenObjects)
        } else {
            None
        }
    }

    fn refuses_reasoning(&self) -> bool {
        let message = error_message(&self.body).to_ascii_lowercase();
        let names_binding = ["signature", "bound", "prefix"]
            .iter()
            .any(|it| message.contains(it));
        self.status == StatusCode::BAD_REQUEST && message.contains("thinking") && names_binding
    }
}

impl Rounds {
    /// Sends the first round, and again with a remedy if the upstream refuses what we changed.
    pub(super) async fn first_round(
        &mut self,
        body: Bytes,
        outcome: &mut Outcome,
    ) -> Result<RoundAnswer, Error> {
        let mut answer = self.send_round(body, outcome).await?;
        let mut suspicion = None;
        while let RoundAnswer::Whole(refusal) = &answer
            && let Some((retry, plan)) = self.remedy(refusal)
        {
            let (id, remedy) = (&outcome.id, retry.into_str());
            tracing::warn!(
                id,
                remedy,
                "the upstream refused the request; trying once more"
            );
            if retry == Retry::OriginalTools && !refusal.says_any(&PAIRING_WORDS) {
                suspicion = conversation::sample(&self.plan, true);
            }
            outcome.retries.push(retry);
            self.plan = outcome.follow(plan);
            answer = self.next_round(outcome).await?;
        }
        // A refusal's words prove nothing. It was our doing only if the originals get through.
        if !matches!(&answer, RoundAnswer::Whole(last) if !last.status.is_success()) {
            outcome.sample = suspicion;
        }
        Ok(answer)
    }

    /// Sends any round, and again if the upstream shows a quirk that our own tools can allow for.
    pub(super) async fn send_round(
        &mut self,
        body: Bytes,
        outcome: &mut Outcome,
    ) -> Result<RoundAnswer, Error> {
        let mut answer = self.send(body, outcome).await?;
        while let RoundAnswer::Whole(refusal) = &answer
            && self
                .quirk_in(refusal)
                .is_some_and(|it| self.allow_for(it, outcome))
        {
            let body = self.next_body();
            answer = self.send(body, outcome).await?;
        }
        Ok(answer)
    }

    /// Servers refuse late definitions, or the header for them, each in words of its own.
    fn quirk_in(&self, refusal: &Whole) -> Option<Quirk> {
        if !refusal.is_bad_request() {
            return None;
        }
        let may_be_why =
            self.plan.defines_tools(&self.replied.found) || refusal.says_any(&["beta"]);
        let is_explained = refusal.refuses_reasoning()
            || refusal.says_any(&PAIRING_WORDS)
            || refusal.says_any(&LENGTH_WORDS);
        let definitions = (may_be_why && !is_explained).then_some(Quirk::NoLateDefinitions);
        refusal.quirk().or(definitions)
    }

    /// Returns whether that changed the plan.
    pub(super) fn allow_for(&mut self, quirk: Quirk, outcome: &mut Outcome) -> bool {
        let Some(plan) = render::with_quirk(&self.plan, quirk) else {
            return false;
        };
        let id = &outcome.id;
        tracing::info!(
            id,
            ?quirk,
            "the upstream refused our own tools; adapting them"
        );
        outcome.retries.push(Retry::OwnTools);
        self.plan = outcome.plan.insert(Arc::new(plan)).clone();
        true
    }

    /// A plan that the upstream may accept, if there is one that has not been tried.
    fn remedy(&self, refusal: &Whole) -> Option<(Retry, Plan)> {
        let request = self.plan.request();
        if !refusal.status.is_client_error() || request.catalogue().is_none() {
            None
        } else if request.api() == Api::Messages && refusal.refuses_reasoning() {
            Some((Retry::UnboundReasoning, self.plan.with_unbound_reasoning()?))
        } else if refusal.may_refuse_tools() {
            Some((Retry::OriginalTools, self.plan.with_original_tools()?))
        } else {
            None
        }
    }

    /// The client's part of the request passed in the first round, so what a later one is refused
    /// for is ours.
    pub(super) fn note_later_refusal(&self, answer: &Whole, outcome: &mut Outcome) {
        if answer.may_refuse_tools() && !answer.says_any(&PAIRING_WORDS) {
            outcome.sample = conversation::sample(&self.plan, true);
        }
    }
}
