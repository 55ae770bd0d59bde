//! Relays Chat rounds that each come in one body, as one body.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::message::{Merged, Rewrite};
use crate::{
    Api, Call, Json,
    json::members::items,
    reply::{earlier::Earlier, event::Event, heard::Heard, output::Output, stop::corrected_reason},
};

#[derive(Default)]
pub(crate) struct Whole {
    raw: Bytes,
    body: Option<Json>,
    /// What the stages have left of each choice's text.
    rewrites: BTreeMap<u64, Rewrite>,
    /// The text and reasoning of earlier rounds.
    shown: Merged,
}

impl Whole {
    /// Each choice of the body, with its message as the stages have left it.
    fn choices(&self) -> Vec<(Json, Json)> {
        let choices = self.body.as_ref().and_then(|body| body.get("choices"));
        let with_message = |(index, choice): (u64, Json)| {
            let message = choice.get("message").unwrap_or(Json::NULL);
            match self.rewrites.get(&index) {
                Some(rewrite) => (choice, rewrite.applied(&message)),
                None => (choice, message),
            }
        };
        (0..).zip(items(&choices)).map(with_message).collect()
    }

    /// `message` with the text and reasoning of the earlier rounds before its own.
    fn after_earlier(&mut self, message: &Json) -> Json {
        self.shown.absorb(message, false);
        let mut joined = message.edit();
        for (key, value) in std::mem::take(&mut self.shown).to_json().edit().members() {
            joined.set(&key, value.clone());
        }
        joined.to_json()
    }
}

impl Output for Whole {
    fn event(&mut self, event: &Event, _: &Earlier, _: &mut Vec<u8>) {
        if !event.raw.is_empty() {
            (self.raw, self.body) = (event.raw.clone(), Some(event.data.clone()));
        }
        for delta in event.deltas() {
            self.rewrites.entry(delta.choice).or_default().add(delta);
        }
    }

    fn next_round(&mut self, _: &Heard, is_shown: bool) {
        if let Some((_, message)) = self.choices().first().filter(|_| is_shown) {
            self.shown.absorb(message, false);
        }
        (self.raw, self.body) = (Bytes::new(), None);
        self.rewrites.clear();
    }

    fn finish(&mut self, heard: &Heard, calls: &[Call], earlier: &Earlier, out: &mut Vec<u8>) {
        let has_other_calls = heard.has_held() || !calls.is_empty();
        let is_joined = earlier.may_change_usage() || has_other_calls;
        if !is_joined && !self.rewrites.values().any(Rewrite::is_touched) {
            return out.extend_from_slice(&self.raw);
        }
        let choices = self.choices();
        let is_rewritten = |(choice, message): &(Json, Json)| {
            choice.get("message").is_some_and(|own| own != *message)
        };
        if choices.is_empty() || !(is_joined || choices.iter().any(is_rewritten)) {
            return out.extend_from_slice(&self.raw);
        }
        let mut finished = Vec::new();
        for (index, (choice, mut message)) in (0..).zip(choices) {
            if earlier.has_rounds() {
                message = self.after_earlier(&message);
            }
            let own = heard.relayed_calls().chain(calls);
            let own = Vec::from_iter(own.filter(|it| it.choice == index).map(|it| &it.raw));
            let mut reason = choice.get("finish_reason").unwrap_or(Json::NULL);
            if heard.failure.is_none() {
                reason = corrected_reason(Api::Chat, &reason, !own.is_empty());
            }
            let choice = choice.with("message", with_calls(&message, own));
            finished.push(choice.with("finish_reason", reason));
        }
        let body = self.body.take().unwrap_or(Json::NULL);
        let body = earlier.with_usage(&body.with("choices", Json::array(&finished)));
        out.extend_from_slice(body.bytes());
    }
}

fn with_calls(message: &Json, calls: Vec<&Json>) -> Json {
    if calls.is_empty() {
        return message.without("tool_calls");
    }
    let mut message = message.edit();
    message.set("tool_calls", Json::array(calls));
    if message.get("content").is_some_and(|text| text.is("")) {
        message.set("content", Json::NULL);
    }
    message.to_json()
}
