//! Makes the client's reply out of a Chat reply.
//!
//! Text and reasoning are passed on as they arrive. Calls wait for the end: Chat may interleave
//! them, and only a whole call shows whether its arguments are JSON, or what a freeform text is.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    Failure, Stored, Translation,
    calls::{ChatCall, Ids},
    carried::{Carried, Field},
    reading::{Gathered, Pattern, Prose, Said, Target},
};
use crate::{
    Api, Event, Framer, Json,
    json::{
        Growing,
        members::{filled, put},
    },
    messages::writer::MessagesWriter,
    responses::writer::ResponsesWriter,
};

/// What each block of text counts for against the limit, beside the text itself.
const BLOCK_BYTES: usize = 256;

/// One API's way of writing a reply. Each method appends its events to `out`.
pub(crate) trait Writer: Send {
    fn start(&mut self, out: &mut Vec<u8>);
    fn open(&mut self, prose: Prose, out: &mut Vec<u8>);
    fn add(&mut self, prose: Prose, string: &Json, out: &mut Vec<u8>);
    /// `cut` says that the model was stopped within it.
    fn close(&mut self, prose: Prose, whole: Json, cut: bool, out: &mut Vec<u8>);
    fn carry(&mut self, sealed: Json, out: &mut Vec<u8>);
    fn call(&mut self, call: ChatCall, cut: bool, out: &mut Vec<u8>);
    fn end(&mut self, ending: &Ending, out: &mut Vec<u8>);
    /// The reply as one body, in place of [`Writer::end`].
    fn whole(&self, ending: &Ending, out: &mut Vec<u8>);
    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>);
    fn keep_alive(&mut self, out: &mut Vec<u8>);
    /// The finished blocks or items.
    fn output(&self) -> &[Json];
}

/// Why the model stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Finished,
    Calls,
    Sequence(Json),
    Length,
    Filtered,
}

pub(crate) struct Ending {
    pub stop: Stop,
    pub has_refused: bool,
    pub tokens: Tokens,
}

#[derive(Default)]
pub(crate) struct Tokens {
    /// All input, cached or not.
    pub input: u64,
    pub cached: u64,
    pub cache_written: u64,
    pub output: u64,
    pub reasoning: u64,
    /// What hidden rounds came to.
    pub billed: Option<Json>,
}

/// The client's reply, while it is being made.
pub struct TranslatedReply {
    translation: Arc<Translation>,
    id: String,
    writer: Box<dyn Writer>,
    framer: Framer,
    pattern: Option<Pattern>,
    gathered: Gathered,
    open: Option<(Prose, Growing)>,
    unshown: (Field, Growing),
    has_refused: bool,
    /// How many more bytes it may keep.
    room: usize,
    outcome: Option<Result<(), Failure>>,
}

impl TranslatedReply {
    /// `id` is unique, of letters and digits; `created` is in seconds; `limit` bounds what is kept.
    pub fn new(
        translation: Arc<Translation>,
        id: &str,
        created: u64,
        limit: usize,
    ) -> TranslatedReply {
        let writer: Box<dyn Writer> = match translation.api {
            Api::Responses => Box::new(ResponsesWriter::new(translation.clone(), id, created)),
            _ => Box::new(MessagesWriter::new(translation.clone(), id)),
        };
        TranslatedReply {
            translation,
            id: id.to_owned(),
            writer,
            framer: Framer::new(limit),
            pattern: None,
            gathered: Gathered::default(),
            open: None,
            unshown: Default::default(),
            has_refused: false,
            room: limit,
            outcome: None,
        }
    }

    /// The client's API.
    pub fn api(&self) -> Api {
        self.translation.api
    }

    /// Why the reply ended early, if it did.
    pub fn failure(&self) -> Option<&Failure> {
        self.outcome.as_ref()?.as_ref().err()
    }

    /// Whether the client asked for a stream.
    pub fn is_streamed(&self) -> bool {
        self.translation.is_streamed
    }

    /// Opens a stream, which [`push`](Self::push) continues and [`finish`](Self::finish) ends.
    pub fn start(&mut self, out: &mut Vec<u8>) {
        self.writer.start(out);
    }

    /// Reads the next bytes of the Chat stream.
    pub fn push(&mut self, chunk: &Bytes, out: &mut Vec<u8>) {
        let mut framer = std::mem::replace(&mut self.framer, Framer::new(0));
        let framed = framer.push(chunk, |event| self.event(&event, out));
        self.framer = framer;
        if let Err(error) = framed {
            self.fail(Failure::bad_reply(&error.to_string()), out);
        }
    }

    /// Writes an event that says nothing, for a client that would give up on a silent stream.
    pub fn keep_alive(&mut self, out: &mut Vec<u8>) {
        if !self.is_over() {
            self.writer.keep_alive(out);
        }
    }

    /// Ends the stream, as the Chat stream has ended.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        if let Some(event) = self.framer.finish() {
            self.event(&event, out);
        }
        if self.gathered.finish_reason.is_none() {
            self.fail(Failure::bad_reply("the upstream's reply ended early"), out);
        }
        self.end(out);
    }

    /// Whether the stream's last event has been written.
    pub fn is_over(&self) -> bool {
        self.outcome.is_some()
    }

    /// The status and the body for a Chat reply that was not a stream. The body is a stream if the
    /// client asked for one and the status is 200.
    pub fn whole(&mut self, status: u16, body: &Bytes) -> (u16, Vec<u8>) {
        let mut out = Vec::new();
        if self.is_streamed() {
            self.start(&mut out);
        }
        if !(200..300).contains(&status) {
            self.fail(Failure::read(status, body), &mut out);
        } else if let Err(failure) = self.read(body.clone(), &mut out) {
            self.fail(failure, &mut out);
        }
        self.finish(&mut out);
        let Some(failure) = self.failure() else {
            return (200, out);
        };
        // OpenAI tells a stream of a full context within the stream, and Codex looks only there.
        let api = self.translation.api;
        if api == Api::Responses && self.is_streamed() && failure.is_overflow() {
            return (200, out);
        }
        (failure.status(), failure.body(api).bytes().to_vec())
    }

    /// The id of a finished response that the client may continue, and what to keep under it.
    pub fn stored(&self) -> Option<(String, Stored)> {
        let begun = self.translation.to_store.as_ref()?;
        let is_finished = matches!(self.outcome, Some(Ok(())));
        is_finished.then(|| begun.finished(&self.id, self.writer.output()))
    }

    fn event(&mut self, event: &Event, out: &mut Vec<u8>) {
        if self.is_over() {
            return;
        }
        let known = self.pattern.as_ref();
        let known = known.and_then(|it| Some((it.target, it.string_in(&event.raw)?)));
        let result = if let Some((target, string)) = known {
            self.add(target, string, out)
        } else {
            match event.data() {
                Some(data) if data.trim_ascii() == b"[DONE]" => return self.end(out),
                Some(data) if !data.trim_ascii().is_empty() => self
                    .read(data, out)
                    .map(|said| self.pattern = Pattern::of(&event.raw, &said)),
                _ => Ok(()),
            }
        };
        if let Err(failure) = result {
            self.fail(failure, out);
        }
    }

    fn read(&mut self, data: Bytes, out: &mut Vec<u8>) -> Result<Said, Failure> {
        let not_json = |error| Failure::bad_reply(&format!("the upstream sent bad JSON: {error}"));
        let data = Json::parse(data).map_err(not_json)?;
        let said = self.gathered.read(&data)?;
        self.spend(said.kept)?;
        for (target, string) in &said.strings {
            self.add(*target, string.clone(), out)?;
        }
        Ok(said)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Failure> {
        let why = "the upstream's reply is larger than server.max_body_size";
        self.room = self
            .room
            .checked_sub(bytes)
            .ok_or_else(|| Failure::bad_reply(why))?;
        Ok(())
    }

    fn add(&mut self, target: Target, string: Json, out: &mut Vec<u8>) -> Result<(), Failure> {
        let Some(string) = filled(Some(string)) else {
            return Ok(());
        };
        self.spend(string.bytes().len())?;
        match target {
            Target::Arguments(position) => {
                if let Some(call) = self.gathered.calls.get_mut(position) {
                    call.arguments.push(&string);
                }
            }
            Target::Prose(Prose::Reasoning(field)) if !self.translation.shows_reasoning => {
                self.unshown.0 = field;
                self.unshown.1.push(&string);
            }
            Target::Prose(prose) => {
                if self.open.as_ref().is_none_or(|(open, _)| *open != prose) {
                    self.spend(BLOCK_BYTES)?;
                    self.close(false, out);
                    self.writer.open(prose, out);
                    self.has_refused |= prose == Prose::Refusal;
                }
                let (_, whole) = self.open.get_or_insert((prose, Growing::default()));
                whole.push(&string);
                self.writer.add(prose, &string, out);
            }
        }
        Ok(())
    }

    fn close(&mut self, cut: bool, out: &mut Vec<u8>) {
        if let Some((prose, whole)) = self.open.take() {
            self.writer.close(prose, whole.to_json(), cut, out);
        }
    }

    fn end(&mut self, out: &mut Vec<u8>) {
        if self.is_over() {
            return;
        }
        self.gathered.calls.retain(|call| !call.name.is_empty());
        let has_calls = !self.gathered.calls.is_empty();
        let stop = match (self.gathered.finish_reason.as_deref(), has_calls) {
            (Some("length" | "model_length"), _) => Stop::Length,
            (Some("content_filter"), _) => Stop::Filtered,
            // Many servers end calls with `stop`.
            (_, true) => Stop::Calls,
            _ => self
                .gathered
                .stop_sequence
                .take()
                .map_or(Stop::Finished, Stop::Sequence),
        };
        let cut = matches!(stop, Stop::Length | Stop::Filtered);
        self.close(cut && !has_calls, out);
        if has_calls {
            self.write_calls(cut, out);
        }
        let ending = Ending {
            stop,
            has_refused: self.has_refused,
            tokens: Tokens::read(self.gathered.usage.as_ref().unwrap_or(&Json::NULL)),
        };
        if self.is_streamed() {
            self.writer.end(&ending, out);
        } else {
            out.clear();
            self.writer.whole(&ending, out);
        }
        self.outcome = Some(Ok(()));
    }

    fn write_calls(&mut self, cut: bool, out: &mut Vec<u8>) {
        let calls = std::mem::take(&mut self.gathered.calls);
        let carried = Carried {
            field: self.unshown.0,
            reasoning: filled(Some(self.unshown.1.to_json())),
            details: self.gathered.details(),
            extras: calls
                .iter()
                .map(|it| it.extra.clone().unwrap_or(Json::NULL))
                .collect(),
        };
        if let Some(sealed) = carried.seal() {
            self.writer.carry(sealed, out);
        }
        let (mut ids, count) = (Ids::new(&self.id, &self.translation.call_ids), calls.len());
        for (position, call) in calls.into_iter().enumerate() {
            let call = ChatCall {
                id: ids.for_client(call.id),
                name: call.name,
                arguments: filled(Some(call.arguments.to_json())).unwrap_or(Json::of("{}")),
                note: call.note,
            };
            self.writer.call(call, cut && position + 1 == count, out);
        }
    }

    /// Calls that were under way are dropped: the client must not run half of one.
    fn fail(&mut self, failure: Failure, out: &mut Vec<u8>) {
        if !self.is_over() {
            self.writer.fail(&failure, out);
            self.outcome = Some(Err(failure));
        }
    }
}

impl Tokens {
    fn read(usage: &Json) -> Tokens {
        let [input, output, input_details, output_details, hit, billed] = usage.pick([
            "prompt_tokens",
            "completion_tokens",
            "prompt_tokens_details",
            "completion_tokens_details",
            "prompt_cache_hit_tokens",
            "toolgate",
        ]);
        let input_details = input_details.unwrap_or(Json::NULL);
        let [cached, written] = input_details.pick(["cached_tokens", "cache_write_tokens"]);
        let number = |json: Option<Json>| json.and_then(|it| it.as_u64()).unwrap_or(0);
        Tokens {
            input: number(input),
            cached: number(cached.or(hit)),
            cache_written: number(written),
            output: number(output),
            reasoning: number(output_details.and_then(|it| it.get("reasoning_tokens"))),
            billed,
        }
    }
}

/// Writes an event whose data is an object of `type`, and then `members`, each led by a comma.
pub(crate) fn event<const N: usize>(out: &mut Vec<u8>, kind: &str, members: [&[u8]; N]) {
    let kind = kind.as_bytes();
    put(
        out,
        [b"event: ", kind, b"\ndata: {\"type\":\"", kind, b"\""],
    );
    for piece in members {
        // A line break in JSON can only be space, and would end the event's data.
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', piece).chain([piece.len()]) {
            out.extend_from_slice(piece.get(start..end).unwrap_or_default());
            start = end + 1;
        }
    }
    out.extend_from_slice(b"}\n\n");
}
