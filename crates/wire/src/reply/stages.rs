//! What is done to events between the reader and the output. The stages know no API.

use std::collections::BTreeMap;

use super::{
    event::{Delta, Event, Kind},
    heard::Heard,
    holds::{Holds, Wanted},
    round::Round,
    seams::Seams,
    text_calls::{TextCallReader, TextCalls},
};
use crate::{Call, Json};

/// What to take out of a reply before the client sees it.
#[derive(Clone)]
pub struct Interception {
    /// Whether to hold a call to this tool. The calls after it are held too, so that their order is
    /// kept.
    pub holds: Wanted,
    /// Set when the model writes its calls as text.
    pub text_calls: Option<TextCalls>,
    /// Members of the client's request that a Responses object echoes, to be shown in place of
    /// ours.
    pub echoed: Vec<(&'static str, Json)>,
    /// Whether the reply's `usage` is the sum of all rounds, in place of the last round's input.
    pub sums_usage: bool,
}

pub(super) struct Stages {
    text_calls: Option<TextCallReader>,
    /// After the calls are out of the text, since it goes by the text that the client sees.
    seams: Seams,
    holds: Holds,
}

impl Stages {
    pub fn new(interception: Option<Interception>) -> Stages {
        let (wanted, text_calls) = interception.map(|it| (it.holds, it.text_calls)).unzip();
        Stages {
            text_calls: text_calls.flatten().map(TextCallReader::new),
            seams: Seams::default(),
            holds: Holds::new(wanted),
        }
    }

    /// Whether a stage has to see each string before the client does.
    pub fn read_prose(&self) -> bool {
        self.text_calls.is_some()
    }

    pub fn pass(&mut self, event: &mut Event) {
        match &mut event.kind {
            Kind::Chunk(chunk) => {
                for delta in &mut chunk.deltas {
                    if let Some(text_calls) = &mut self.text_calls {
                        text_calls.read(delta);
                    }
                    self.seams.join(delta);
                    for piece in &mut delta.calls {
                        self.holds.mark(delta.choice, piece);
                    }
                }
            }
            Kind::Piece(piece) => self.holds.mark(0, piece),
            _ => {}
        }
    }

    /// Sorts the calls into `round`, and returns the text that was held back to the end.
    pub fn end_round(&mut self, heard: &mut Heard, round: &mut Round) -> Option<Event> {
        self.holds.sort(&mut heard.parts, round);
        let mut rest = self.text_calls.as_mut()?.end_round(heard, round);
        rest.iter_mut().for_each(|delta| self.seams.join(delta));
        Event::made(rest)
    }

    pub fn next_round(&mut self, is_shown: bool) {
        self.seams.next_round(is_shown);
        self.holds.next_round();
    }

    /// The event that gives broken calls back as the text that they were.
    pub fn as_text(&mut self, broken: &[Call]) -> Option<Event> {
        let mut texts: BTreeMap<u64, Vec<String>> = BTreeMap::new();
        for call in broken {
            texts.entry(call.choice).or_default().push(call.arguments());
        }
        let delta = |(choice, texts): (u64, Vec<String>)| {
            let mut delta = Delta::of(choice);
            delta.replace_text(Json::of(&texts.join("\n")));
            self.seams.set_off(&mut delta);
            delta
        };
        Event::made(texts.into_iter().map(delta).collect())
    }
}
