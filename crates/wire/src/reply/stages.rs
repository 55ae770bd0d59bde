//! What is done to events between the reader and the output. The stages know no API.

use std::collections::BTreeMap;

use super::{
    event::{Delta, Event, Kind},
    heard::Heard,
    holds::{Holds, Wanted},
    round::Round,
    seams::Seams,
    text_calls::{TextCallReader, TextCalls},
    verbatim::Standing,
};
use crate::{Api, Call, Json};

/// What to take out of a reply before the client sees it.
#[derive(Clone)]
pub struct Interception {
    /// Whether to hold a call to this tool. The calls after it are held too, so that their order is
    /// kept.
    pub holds: Wanted,
    /// Set when calls or reasoning may have to be taken out of the text.
    pub text_calls: Option<TextCalls>,
    /// Whether a round without a call is refused, so that none can be shown before its end.
    pub owes_call: bool,
    /// Whether calls that were held and need no change may go out in the server's own events.
    pub may_be_verbatim: bool,
    /// Members of the client's request that a Responses object echoes, to be shown in place of
    /// ours.
    pub echoed: Vec<(&'static str, Json)>,
    /// Whether the reply's `usage` is the sum of all rounds, in place of the last round's input.
    pub sums_usage: bool,
}

pub(super) struct Stages {
    text_calls: Option<TextCallReader>,
    holds: Holds,
    /// For Chat, which has all text in one string.
    seams: Option<Seams>,
    has_ended: bool,
    /// Whether the round cannot go to the client as it came, whatever follows.
    is_changed: bool,
}

impl Stages {
    pub fn new(api: Api, is_streamed: bool, interception: Option<Interception>) -> Stages {
        let (wanted, text_calls) = interception.map(|it| (it.holds, it.text_calls)).unzip();
        let reader = |reading| TextCallReader::new(api, is_streamed, reading);
        Stages {
            text_calls: text_calls.flatten().map(reader),
            holds: Holds::new(wanted),
            seams: (api == Api::Chat).then(Seams::default),
            has_ended: false,
            is_changed: false,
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
                    // A stream that ends on every chunk cannot wait for its last.
                    self.is_changed |=
                        self.has_ended && delta.choice == 0 && delta.prose().next().is_some();
                    self.has_ended |= delta.ends;
                    for piece in &mut delta.calls {
                        self.holds.mark(delta.choice, piece);
                        // A client would run calls together that are numbered otherwise.
                        self.is_changed |= piece.index != Some(piece.position as u64);
                    }
                }
            }
            Kind::Piece(piece) => self.holds.mark(0, piece),
            Kind::Done => self.has_ended = true,
            Kind::Error(_) => self.is_changed = true,
            _ => {}
        }
    }

    /// The last step, for an event that the client is certain to get.
    pub fn join(&mut self, event: &mut Event) {
        if let Some(seams) = &mut self.seams {
            event.deltas_mut().iter_mut().for_each(|it| seams.join(it));
        }
    }

    pub fn standing(&self) -> Standing {
        let text_calls = self.text_calls.as_ref();
        if self.is_changed || text_calls.is_some_and(TextCallReader::has_changed_text) {
            Standing::Changed
        } else if self.has_ended
            || self.holds.is_holding()
            || text_calls.is_some_and(TextCallReader::is_holding)
        {
            Standing::Open
        } else {
            Standing::Sound
        }
    }

    /// Sorts the calls into `round`, and returns the text that was held back to the end.
    pub fn end_round(&mut self, heard: &mut Heard, round: &mut Round) -> Option<Event> {
        self.holds.sort(&mut heard.parts, round);
        let (rest, is_changed) = self.text_calls.as_mut()?.end_round(heard, round);
        self.is_changed |= is_changed;
        Event::made(rest)
    }

    pub fn next_round(&mut self, is_shown: bool) {
        if let Some(seams) = &mut self.seams {
            seams.next_round(is_shown);
        }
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
            self.seams.iter().for_each(|it| it.set_off(&mut delta));
            delta
        };
        Event::made(texts.into_iter().map(delta).collect())
    }
}
