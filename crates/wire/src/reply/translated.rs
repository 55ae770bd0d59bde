//! Feeds what the Chat reader reads to the writer of the client's API.
//!
//! Text and reasoning are passed on as they arrive. Calls wait for the end: Chat may interleave
//! them, and only a whole call shows whether its arguments are JSON, or what a freeform text is.

use std::sync::Arc;

use super::{
    earlier::Earlier,
    event::{Event, Prose},
    heard::Heard,
    output::{Conclusion, Output, Writer},
    stop::Stop,
};
use crate::{
    Api, Call, Failure, Json,
    json::{Growing, members::filled},
    messages::writer::MessagesWriter,
    responses::writer::ResponsesWriter,
    translate::{
        calls::{ChatCall, Ids},
        carried::{Carried, Field},
        stored::Stored,
        translation::Translation,
    },
};

/// What each block of text takes in memory, beside the text itself.
const BLOCK_BYTES: usize = 256;

pub(super) struct Translator {
    translation: Arc<Translation>,
    id: String,
    writer: Box<dyn Writer>,
    state: State,
    /// Set if the rounds come whole, so that nothing is written before the last.
    waiting: Option<Waiting>,
    open: Option<(Prose, Growing)>,
    /// The reasoning that the client asked not to see.
    unshown: (Field, Growing),
    has_refused: bool,
    /// The model's text, if that is a summary for a compaction.
    summary: Option<Growing>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    New,
    Started,
    Finished,
    Failed,
}

#[derive(Default)]
struct Waiting {
    strings: Vec<(Prose, Json)>,
    /// How many of them are of earlier rounds.
    earlier: usize,
}

impl Translator {
    pub fn new(translation: Arc<Translation>, id: &str, created: u64, is_streamed: bool) -> Self {
        let writer: Box<dyn Writer> = match translation.api {
            Api::Responses => Box::new(ResponsesWriter::new(translation.clone(), id, created)),
            _ => Box::new(MessagesWriter::new(translation.clone(), id)),
        };
        Translator {
            summary: translation.compaction.as_ref().map(|_| Growing::default()),
            translation,
            id: id.to_owned(),
            writer,
            state: State::New,
            waiting: (!is_streamed).then(Waiting::default),
            open: None,
            unshown: Default::default(),
            has_refused: false,
        }
    }

    fn start(&mut self, out: &mut Vec<u8>) {
        if self.state == State::New {
            self.state = State::Started;
            if self.translation.is_streamed {
                self.writer.start(out);
            }
        }
    }

    fn add(&mut self, prose: Prose, string: &Json, out: &mut Vec<u8>) {
        if let Some(summary) = &mut self.summary {
            if prose == Prose::Text {
                summary.push(string);
            }
            return;
        }
        if let (Prose::Reasoning(field), false) = (prose, self.translation.shows_reasoning) {
            self.unshown.0 = field;
            return self.unshown.1.push(string);
        }
        if self.open.as_ref().is_none_or(|(open, _)| *open != prose) {
            self.close(false, out);
            self.writer.open(prose, out);
            self.has_refused |= prose == Prose::Refusal;
        }
        let (_, whole) = self.open.get_or_insert((prose, Growing::default()));
        whole.push(string);
        self.writer.add(prose, string, out);
    }

    /// Writes the strings of whole rounds, as one block of each kind.
    fn add_waiting(&mut self, out: &mut Vec<u8>) {
        let mut strings = self.waiting.take().unwrap_or_default().strings;
        strings.sort_by_key(|(prose, _)| match prose {
            Prose::Reasoning(_) => 0,
            Prose::Text => 1,
            Prose::Refusal => 2,
        });
        for (prose, string) in strings {
            self.add(prose, &string, out);
        }
    }

    fn close(&mut self, cut: bool, out: &mut Vec<u8>) {
        if let Some((prose, whole)) = self.open.take() {
            self.writer.close(prose, whole.to_json(), cut, out);
        }
    }

    fn write_calls(&mut self, heard: &Heard, calls: &[&Call], cut: bool, out: &mut Vec<u8>) {
        let extra = |call: &&Call| call.raw.get("extra_content").unwrap_or(Json::NULL);
        let details = (heard.message.as_ref()).and_then(|it| it.get("reasoning_details"));
        let carried = Carried {
            field: self.unshown.0,
            reasoning: filled(Some(self.unshown.1.to_json())),
            details: details.filter(|it| it.items().next().is_some()),
            extras: calls.iter().map(extra).collect(),
        };
        if let Some(sealed) = carried.seal() {
            self.writer.carry(sealed, out);
        }
        let mut ids = Ids::new(&self.id, &self.translation.call_ids);
        for (position, call) in calls.iter().enumerate() {
            let is_last = position + 1 == calls.len();
            let call = ChatCall::new(call, &mut ids);
            self.writer.call(call, cut && is_last, out);
        }
    }
}

impl Output for Translator {
    fn event(&mut self, event: &Event, _: &Earlier, out: &mut Vec<u8>) {
        let deltas = event.deltas().iter().filter(|delta| delta.choice == 0);
        let strings = deltas.flat_map(|delta| delta.prose());
        if let Some(waiting) = &mut self.waiting {
            let strings = strings.map(|(prose, string)| (prose, string.clone()));
            return waiting.strings.extend(strings);
        }
        self.start(out);
        for (prose, string) in strings {
            self.add(prose, string, out);
        }
    }

    fn next_round(&mut self, _: &Heard, is_shown: bool) {
        if let Some(waiting) = &mut self.waiting {
            if is_shown {
                waiting.earlier = waiting.strings.len();
            }
            waiting.strings.truncate(waiting.earlier);
        }
    }

    fn finish(&mut self, heard: &Heard, calls: &[Call], earlier: &Earlier, out: &mut Vec<u8>) {
        if let Some(failure) = &heard.failure {
            return self.fail(failure, out);
        }
        if heard.stop == Stop::Cut {
            return self.fail(&Failure::cut(), out);
        }
        let (before, was_whole) = (out.len(), self.waiting.is_some());
        self.start(out);
        self.add_waiting(out);
        let is_deliverable = |call: &&Call| call.choice == 0 && !call.name.is_empty();
        let mut calls = Vec::from_iter(heard.relayed_calls().chain(calls).filter(is_deliverable));
        if let Some(summary) = self.summary.take().map(|it| it.to_json()) {
            // The client would give up its history for it.
            if summary.as_str().is_none_or(|text| text.trim().is_empty()) {
                out.truncate(before);
                self.waiting = was_whole.then(Waiting::default);
                return self.fail(&Failure::bad_reply("the model wrote no summary"), out);
            }
            self.writer.compaction(&summary, out);
            calls.clear();
        }
        let cut = matches!(heard.stop, Stop::Length | Stop::Filtered);
        self.close(cut && calls.is_empty(), out);
        if !calls.is_empty() {
            self.write_calls(heard, &calls, cut, out);
        }
        let (usage, billed) = earlier.usage(heard.usage.as_ref());
        let conclusion = Conclusion {
            stop: &heard.stop,
            has_calls: !calls.is_empty(),
            has_refused: self.has_refused,
            usage,
            billed,
        };
        if self.translation.is_streamed {
            self.writer.end(&conclusion, out);
        } else {
            out.truncate(before);
            self.writer.whole(&conclusion, out);
        }
        self.state = State::Finished;
    }

    /// Calls that were under way are dropped: the client must not run half of one.
    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        if self.waiting.is_none() || self.translation.tells_in_stream(failure) {
            self.start(out);
            self.writer.fail(failure, out);
        } else {
            out.extend_from_slice(failure.body(self.translation.api).bytes());
        }
        self.state = State::Failed;
    }

    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        self.start(out);
        self.writer.keep_alive(out);
    }

    fn retained(&self) -> usize {
        self.writer.output().len() * BLOCK_BYTES
    }

    fn stored(&self) -> Option<(String, Stored)> {
        let begun = self.translation.to_store.as_ref()?;
        let is_finished = self.state == State::Finished;
        is_finished.then(|| begun.finished(&self.id, self.writer.output()))
    }
}
