//! A Chat reply that comes in one body.

use super::{
    Ending, Reader, Round, State, Usage, chat_content,
    chat_message::{Merged, TextReader, ends_mid_line, separator, split_broken},
    corrected_reason, outcome_of, replay,
};
use crate::{Api, Call, Json};

#[derive(Default)]
pub(super) struct ChatWhole {
    body: Option<Json>,
    raw: Vec<u8>,
    /// Each choice's message, less the calls that were written in its text.
    messages: Vec<Json>,
    relayed: Vec<Call>,
    is_changed: bool,
    /// The text and reasoning of earlier rounds.
    shown: Merged,
}

impl ChatWhole {
    /// Adds `message` to what the client will see.
    fn show(&mut self, message: &Json) {
        let text =
            |message: &Json| chat_content::text(&message.get("content").unwrap_or(Json::NULL));
        let gap = separator(ends_mid_line(&text(&self.shown.to_json())), &text(message));
        match message.get("content").filter(|_| !gap.is_empty()) {
            Some(content) => {
                let content = chat_content::with_gap(&content, gap);
                self.shown.absorb(&message.with("content", content));
            }
            None => self.shown.absorb(message),
        }
    }

    fn final_choice(
        &mut self,
        state: &State,
        choice: &Json,
        index: u64,
        message: &Json,
        calls: &[Call],
    ) -> Json {
        let (broken, delivered) = split_broken(calls, index);
        let mut edited = message.edit();
        if state.is_later_round() || !broken.is_empty() {
            self.show(message);
            self.show(&Json::object([("content", Json::of(&broken))]));
            let shown = std::mem::take(&mut self.shown).to_json().edit();
            shown
                .members()
                .for_each(|(key, value)| edited.set(&key, value.clone()));
        }
        let relayed = self.relayed.iter().filter(|call| call.choice == index);
        let calls: Vec<&Json> = relayed.chain(delivered).map(|call| &call.raw).collect();
        let has_calls = !calls.is_empty();
        if has_calls {
            edited.set("tool_calls", Json::array(calls));
            if edited.get("content").is_some_and(|text| text.is("")) {
                edited.set("content", Json::NULL);
            }
        } else {
            edited.remove("tool_calls");
        }
        let reason = choice
            .get("finish_reason")
            .map_or(Json::NULL, |it| corrected_reason(Api::Chat, &it, has_calls));
        choice
            .with("message", edited.to_json())
            .with("finish_reason", reason)
    }
}

impl Reader for ChatWhole {
    fn read(&mut self, _: &mut State, data: Json, raw: &[u8], _: &mut Vec<u8>) {
        (self.body, self.raw) = (Some(data), raw.to_vec());
    }

    fn is_over(&self) -> bool {
        self.body.is_some()
    }

    fn end_round(&mut self, state: &State, _: &mut Vec<u8>) -> Round {
        let [id, choices, usage] = self
            .body
            .as_ref()
            .unwrap_or(&Json::NULL)
            .pick(["id", "choices", "usage"]);
        let mut round = Round {
            id: id.and_then(|id| id.as_str().map(String::from)),
            usage: usage.as_ref().map(|usage| Usage::read(Api::Chat, usage)),
            written_usage: usage,
            ending: Ending::Failed,
            ..Round::default()
        };
        let mut is_filtered = false;
        for (index, choice) in (0..).zip(choices.unwrap_or(Json::NULL).items()) {
            let [message, reason] = choice.pick(["message", "finish_reason"]);
            let mut message = message.unwrap_or(Json::NULL);
            round.ending = outcome_of(&reason.as_ref().and_then(Json::as_str).unwrap_or_default());
            let native = message.get("tool_calls").unwrap_or(Json::NULL);
            for call in native
                .items()
                .filter_map(|call| Call::read(Api::Chat, &call))
            {
                round.sort(call.in_choice(index), state);
            }
            if let Some(mut reader) = state
                .text_calls()
                .map(|settings| TextReader::new(settings, index))
            {
                let mut filtered = message.edit();
                reader.filter(&mut filtered, true);
                round.call_in_reasoning |= reader.saw_call_in_reasoning();
                round.held.append(&mut reader.calls);
                let filtered = filtered.to_json();
                is_filtered |= message.is_object() && filtered != message;
                message = filtered;
            }
            self.messages.push(message);
        }
        if let Some(message) = self.messages.first().filter(|_| state.intercepts()) {
            let mut merged = Merged::default();
            merged.absorb(message);
            let spoken = replay::chat_message(&merged.to_json(), &round.held);
            round.spoken.push(spoken);
        }
        self.relayed.clone_from(&round.relayed);
        self.is_changed = round.ending != Ending::Failed
            && (state.is_later_round() || is_filtered || !round.held.is_empty());
        round
    }

    fn withdraw(&mut self) {
        self.messages.clear();
    }

    fn next_round(&mut self) {
        if let Some(message) = std::mem::take(&mut self.messages).first() {
            self.show(message);
        }
        self.body = None;
    }

    fn finish(&mut self, state: &mut State, calls: &[Call], out: &mut Vec<u8>) {
        let Some(body) = self.body.take().filter(|_| self.is_changed) else {
            return out.append(&mut self.raw);
        };
        let (choices, messages) = (
            body.get("choices").unwrap_or(Json::NULL),
            std::mem::take(&mut self.messages),
        );
        let choices: Vec<Json> = (0..)
            .zip(choices.items().zip(messages))
            .map(|(index, (choice, message))| {
                self.final_choice(state, &choice, index, &message, calls)
            })
            .collect();
        out.extend_from_slice(
            state
                .ledger
                .settle(&body.with("choices", Json::array(&choices)))
                .bytes(),
        );
    }
}
