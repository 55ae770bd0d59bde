//! Takes the calls and the reasoning that a model writes in its text out of that text.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;
use toolgate_mend::Repair;
use toolgate_textcalls::{CallParser, Expected, Piece, Schemas, Settings};

use super::{
    event::{Delta, Prose},
    heard::{Heard, Part},
    prose_parts,
    round::Round,
};
use crate::{
    Api, Call, Json,
    chat::message::Rewrite,
    json::members::{filled, inside, text},
    translate::carried::Field,
};

/// How to read a reply's text.
#[derive(Clone)]
pub struct TextCalls {
    /// The request's tools, and what it asks for.
    pub schemas: Arc<dyn Schemas>,
    /// What to take out of the text.
    pub settings: Settings,
}

pub(super) struct TextCallReader {
    api: Api,
    is_streamed: bool,
    reading: TextCalls,
    /// Boxed, since a map sets room for eleven aside for every open stream.
    choices: BTreeMap<u64, Box<Choice>>,
}

struct Choice {
    parser: CallParser,
    found: Vec<Piece>,
    /// What is left of the message.
    left: Rewrite,
    has_read: bool,
    /// How many more bytes of text have come than were passed on.
    missing: usize,
}

impl TextCallReader {
    pub fn new(api: Api, is_streamed: bool, reading: TextCalls) -> TextCallReader {
        TextCallReader {
            api,
            is_streamed,
            reading,
            choices: BTreeMap::new(),
        }
    }

    fn choice(&mut self, index: u64) -> &mut Choice {
        self.choices.entry(index).or_insert_with(|| {
            Box::new(Choice {
                parser: CallParser::new(self.reading.schemas.clone(), self.reading.settings),
                found: Vec::new(),
                left: Rewrite::default(),
                has_read: false,
                missing: 0,
            })
        })
    }

    /// Leaves in `delta` the text that the client can have now. A finish reason does not end the
    /// text, since some servers put one on every chunk.
    pub fn read(&mut self, delta: &mut Delta) {
        let read = match self.is_streamed {
            true => CallParser::push,
            false => CallParser::push_whole,
        };
        let choice = self.choice(delta.choice);
        if let Some(reasoning) = delta.reasoning.as_ref().and_then(|it| it.1.as_str()) {
            choice.parser.push_reasoning(&reasoning);
        }
        let Some(written) = &delta.text else {
            return;
        };
        choice.has_read = true;
        if std::str::from_utf8(inside(written)).is_ok_and(|it| choice.parser.skim(it)) {
            return choice.left.add(delta);
        }
        choice.read(delta, read);
    }

    /// Whether some of the text so far is yet to be passed on.
    pub fn is_holding(&self) -> bool {
        self.choices.values().any(|it| it.parser.is_holding())
    }

    /// Whether some of it never will be.
    pub fn has_changed_text(&self) -> bool {
        self.choices.values().any(|it| it.has_changed_text())
    }

    /// Adds the calls to `round` and takes them out of what was heard. Returns the text that was
    /// held back, and whether any was changed.
    pub fn end_round(&mut self, heard: &mut Heard, round: &mut Round) -> (Vec<Delta>, bool) {
        let mut rest = Vec::from_iter((self.api != Api::Chat).then(|| self.read_parts(heard)));
        let mut is_changed = false;
        for (place, (index, mut choice)) in
            std::mem::take(&mut self.choices).into_iter().enumerate()
        {
            let mut delta = Delta::of(index);
            choice.read(&mut delta, |parser, _, pieces| parser.finish(pieces));
            rest.push(delta);
            is_changed |= choice.has_changed_text();
            if place == 0 {
                self.leave_text(&choice, heard);
            }
            self.add_calls(index, *choice, heard, round);
        }
        (rest, is_changed)
    }

    /// Reads what no event has given of the blocks or items.
    fn read_parts(&mut self, heard: &mut Heard) -> Delta {
        for part in &mut heard.parts {
            part.is_prose = prose_parts::is_text(&part.json);
        }
        let (choice, mut delta) = (self.choice(0), Delta::of(0));
        choice.parser.push_reasoning(&prose_parts::reasoning(heard));
        if !choice.has_read {
            delta.set(Prose::Text, Json::of(&prose_parts::text(heard)));
            choice.read(&mut delta, CallParser::push_whole);
        }
        delta
    }

    fn leave_text(&self, choice: &Choice, heard: &mut Heard) {
        if self.api == Api::Chat {
            heard.message = heard.message.as_ref().map(|it| choice.left.applied(it));
        } else if choice.has_changed_text() {
            let kinds = [Prose::Reasoning(Field::default()), Prose::Text];
            prose_parts::replace(
                self.api,
                heard,
                kinds.into_iter().zip(choice.left.strings()),
            );
        }
    }

    fn add_calls(&self, index: u64, choice: Choice, heard: &mut Heard, round: &mut Round) {
        let is_expected = self.reading.settings.calls == Expected::InText;
        let native = [&round.relayed[..], &round.held].concat();
        let mut is_repaired = choice.parser.took_shown_call();
        for piece in choice.found.into_iter().skip(choice.parser.drafts()) {
            let call = match piece {
                Piece::Text(_) => continue,
                Piece::Call { name, arguments } => {
                    Call::from_text(self.api, name, &arguments, None)
                }
                Piece::Broken { name, text, why } => {
                    Call::from_text(self.api, name, &text, Some(why))
                }
            };
            let call = call.in_choice(index).shown_as_text(is_expected);
            // Some servers read a call, and leave it in the text as well.
            if native.iter().any(|known| is_same(known, &call)) {
                continue;
            }
            is_repaired |= !is_expected && call.broken.is_none();
            if self.api != Api::Chat {
                heard.parts.push(Part {
                    is_held: true,
                    ..Part::new(heard.parts.len(), call.raw.clone(), Some(call.clone()))
                });
            }
            round.held.push(call);
        }
        let has_reasoning = choice.parser.has_set_reasoning_apart();
        round
            .repairs
            .extend(has_reasoning.then_some(Repair::ReasoningInText));
        round
            .repairs
            .extend(is_repaired.then_some(Repair::CallInText));
        round.call_in_reasoning |= choice.parser.saw_call_in_reasoning();
    }
}

fn is_same(a: &Call, b: &Call) -> bool {
    let arguments = |call: &Call| serde_json::from_str::<Value>(&call.arguments()).ok();
    (a.choice, &a.name) == (b.choice, &b.name) && arguments(a) == arguments(b)
}

impl Choice {
    fn has_changed_text(&self) -> bool {
        let is_short = self.missing > 0 && !self.parser.is_holding();
        is_short || !self.found.is_empty() || self.parser.has_set_reasoning_apart()
    }

    fn read(&mut self, delta: &mut Delta, read: fn(&mut CallParser, &str, &mut Vec<Piece>)) {
        let (written, mut pieces) = (text(&delta.text), Vec::new());
        read(&mut self.parser, &written, &mut pieces);
        let mut visible = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) if visible.is_empty() => visible = text,
                Piece::Text(text) => visible.push_str(&text),
                call => self.found.push(call),
            }
        }
        self.missing = (self.missing + written.len()).saturating_sub(visible.len());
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
