//! Takes the calls that a model writes as text out of that text.

use std::{collections::BTreeMap, sync::Arc};

use toolgate_textcalls::{CallParser, Piece, Schemas};

use super::{event::Delta, heard::Heard, round::Round};
use crate::{
    Call, Json,
    chat::message::Rewrite,
    json::members::{filled, text},
};

/// How to read calls out of text.
#[derive(Clone)]
pub struct TextCalls {
    /// The schemas that give values their types.
    pub schemas: Arc<dyn Schemas>,
    /// Whether a call that appears only in the reasoning is recovered.
    pub in_reasoning: bool,
}

pub(super) struct TextCallReader {
    settings: TextCalls,
    /// Boxed, since a map sets room for eleven aside for every open stream.
    choices: BTreeMap<u64, Box<Choice>>,
}

struct Choice {
    parser: CallParser,
    calls: Vec<Call>,
    /// What is left of the message.
    left: Rewrite,
}

impl TextCallReader {
    pub fn new(settings: TextCalls) -> TextCallReader {
        let choices = BTreeMap::new();
        TextCallReader { settings, choices }
    }

    /// Leaves in `delta` the text that the client can have now. A finish reason does not end the
    /// text, since some servers put one on every chunk.
    pub fn read(&mut self, delta: &mut Delta) {
        let choice = self.choices.entry(delta.choice).or_insert_with(|| {
            let (schemas, in_reasoning) = (&self.settings.schemas, self.settings.in_reasoning);
            Box::new(Choice {
                parser: CallParser::new(schemas.clone(), in_reasoning),
                calls: Vec::new(),
                left: Rewrite::default(),
            })
        });
        choice.read(delta, false);
    }

    /// Adds the calls to `round` and takes them out of its message. Returns the text that was held
    /// back.
    pub fn end_round(&mut self, heard: &mut Heard, round: &mut Round) -> Vec<Delta> {
        let mut rest = Vec::new();
        for (index, mut choice) in std::mem::take(&mut self.choices) {
            let mut delta = Delta::of(index);
            choice.read(&mut delta, true);
            if rest.is_empty() {
                heard.message = heard.message.as_ref().map(|it| choice.left.applied(it));
            }
            rest.push(delta);
            round.call_in_reasoning |= choice.parser.saw_call_in_reasoning();
            let drafts = choice.parser.drafts();
            round.held.extend(choice.calls.into_iter().skip(drafts));
        }
        rest
    }
}

impl Choice {
    fn read(&mut self, delta: &mut Delta, is_last: bool) {
        if let Some(reasoning) = delta.reasoning.as_ref().and_then(|it| it.1.as_str()) {
            self.parser.push_reasoning(&reasoning);
        }
        let (written, mut pieces) = (text(&delta.text), Vec::new());
        self.parser.push(&written, &mut pieces);
        if is_last {
            self.parser.finish(&mut pieces);
        }
        let mut visible = String::new();
        for piece in pieces {
            let call = match piece {
                Piece::Text(text) => {
                    visible.push_str(&text);
                    continue;
                }
                Piece::Call { name, arguments } => Call::from_text(name, &arguments, None),
                Piece::Broken { name, text, why } => Call::from_text(name, &text, Some(why)),
            };
            self.calls.push(call.in_choice(delta.choice));
        }
        if visible != written {
            delta.replace_text(Json::of(&visible));
        }
        let set_apart = self.parser.take_reasoning();
        if !set_apart.is_empty() {
            delta.set_apart = filled(Some(Json::of(&set_apart)));
        }
        self.left.add(delta);
    }
}
