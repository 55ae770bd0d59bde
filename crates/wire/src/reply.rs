//! Makes one reply for the client out of one or more rounds with the upstream.
//!
//! ```text
//! Frame ──▶ Reader ──Event──▶ Stages ──Event──▶ Output ──▶ bytes
//!             └──Heard──▶ Round
//! ```
//!
//! The upstream's API has the [`Reader`], and the client's the [`Output`]: a relay if the two are
//! the same, and otherwise a translator with that API's writer. An [`Event`] keeps the bytes that
//! it came as, and a relay sends those unless one of the [`Stages`] has touched it.
//!
//! Text is passed on as it arrives. Calls that the gateway wants to see first are held, and with
//! them the events that end the reply; the gateway then either starts another round or says which
//! calls to deliver. [`Attempts`] keeps a round that it refuses from the client, and [`Verbatim`] gives
//! the client a reply that needed nothing as the bytes that came.

mod attempts;
pub(crate) mod earlier;
pub(crate) mod event;
mod follow_up;
pub(crate) mod heard;
mod holds;
mod listed;
pub(crate) mod output;
pub(crate) mod prose_parts;
pub(crate) mod replay;
pub(crate) mod round;
mod run;
pub(crate) mod seams;
mod stages;
pub(crate) mod stop;
mod text_calls;
mod translated;
mod verbatim;

use std::sync::Arc;

use bytes::Bytes;

use crate::{
    Api, Call, Expected, Failure, Frame, Json, Refusal, Usage, chat, messages, responses, sse,
    translate::{Stored, Translation},
};
use attempts::Attempts;
use earlier::Earlier;
use event::{Event, Kind, Prose};
use heard::{Heard, Reader};
use output::Output;
use round::{Ending, Round};
use run::Run;
use stages::Stages;
use verbatim::{Standing, Verbatim};

pub use stages::Interception;
pub use text_calls::TextCalls;

/// The client's reply, while it is being made. Methods append what can be sent now to `out`.
pub struct Reply {
    api: Api,
    intercepts: bool,
    is_translated: bool,
    is_streamed: bool,
    reader: Box<dyn Reader>,
    /// The events that came last, which the reader has yet to see.
    run: Option<Run>,
    stages: Stages,
    attempts: Attempts,
    output: Box<dyn Output>,
    /// Set for as long as the client may get the upstream's own bytes, although they are read.
    verbatim: Option<Verbatim>,
    earlier: Earlier,
    /// The error that this round has brought.
    failure: Option<Failure>,
    /// An error that another round may avoid, and what followed it.
    withheld: Vec<Event>,
    /// The round that ended last.
    heard: Heard,
    /// Its text.
    said: String,
}

impl Reply {
    /// A reply in the upstream's own API. With no `interception` it is only watched, and stays byte
    /// for byte.
    pub fn new(api: Api, is_streamed: bool, interception: Option<Interception>) -> Reply {
        let intercepts = interception.is_some();
        let echoed = interception.as_ref().map(|it| it.echoed.clone());
        let text_calls = interception.as_ref().and_then(|it| it.text_calls.as_ref());
        let reads_text = text_calls.is_some();
        // The relays of the other APIs number what they write, and Responses echoes our tools.
        let may_be_verbatim = interception.as_ref().is_some_and(|it| it.may_be_verbatim)
            && text_calls.is_some_and(|it| it.settings.calls != Expected::InText)
            && (api == Api::Chat || (api == Api::Messages && !is_streamed));
        let output: Box<dyn Output> = match (api, is_streamed) {
            (Api::Chat, true) => Box::new(chat::relay::Relay::new(reads_text)),
            (Api::Messages, true) => Box::new(messages::relay::Relay::new(intercepts, reads_text)),
            (Api::Responses, true) => Box::new(responses::relay::Relay::new(echoed, reads_text)),
            (Api::Chat, false) => Box::<chat::whole::Whole>::default(),
            (_, false) => Box::new(listed::Whole::new(api, echoed)),
        };
        Reply {
            verbatim: may_be_verbatim.then(Verbatim::default),
            ..Reply::with_output(api, output, (false, is_streamed), interception)
        }
    }

    /// A reply to a translated request, from Chat rounds that are streamed or not. `id` is unique
    /// and has no underscore; `created` is in seconds.
    pub fn translated(
        translation: Arc<Translation>,
        (id, created): (&str, u64),
        is_streamed: bool,
        interception: Option<Interception>,
    ) -> Reply {
        let output = translated::Translator::new(translation, id, created, is_streamed);
        Reply::with_output(
            Api::Chat,
            Box::new(output),
            (true, is_streamed),
            interception,
        )
    }

    fn with_output(
        api: Api,
        output: Box<dyn Output>,
        (is_translated, is_streamed): (bool, bool),
        interception: Option<Interception>,
    ) -> Reply {
        let intercepts = interception.is_some();
        Reply {
            api,
            intercepts,
            is_translated,
            is_streamed,
            reader: reader(api, intercepts || is_translated),
            run: None,
            earlier: Earlier::new(api, interception.as_ref().is_some_and(|it| it.sums_usage)),
            attempts: Attempts::new(
                is_streamed && interception.as_ref().is_some_and(|it| it.owes_call),
            ),
            stages: Stages::new(api, is_streamed, interception),
            output,
            verbatim: None,
            said: String::new(),
            failure: None,
            withheld: Vec::new(),
            heard: Heard::default(),
        }
    }

    /// Keeps the chunk that [`Request::ask_for_usage`](crate::Request::ask_for_usage) brings from the client.
    pub fn hide_usage(&mut self) {
        self.output.hide_usage();
        self.verbatim.iter_mut().for_each(Verbatim::hide_usage);
    }

    /// Reads the next event of a streamed round.
    pub fn event(&mut self, frame: &Frame, out: &mut Vec<u8>) {
        let start = out.len();
        self.read(frame, out);
        if self.verbatim.is_some() {
            let standing = match self.stages.standing() {
                _ if !self.withheld.is_empty() => Standing::Changed,
                Standing::Sound if self.attempts.is_waiting() => Standing::Open,
                standing => standing,
            };
            self.settle(&frame.raw, standing, start, out);
        }
    }

    fn settle(&mut self, raw: &[u8], standing: Standing, start: usize, out: &mut Vec<u8>) {
        self.verbatim
            .take_if(|it| !it.settle(raw, standing, start, out));
    }

    fn read(&mut self, frame: &Frame, out: &mut Vec<u8>) {
        match self.run.as_mut().map(|run| run.extend(frame, out)) {
            Some(run::Step::Relayed) => return,
            Some(run::Step::Read(event)) => return self.pass_in_run(event, out),
            Some(run::Step::Ends) | None => {}
        }
        let data = frame.data().map(Json::unchecked);
        let Some(data) = data.filter(|data| !data.bytes().is_empty()) else {
            return self.pass(&mut Event::new(&frame.raw, Json::NULL, Kind::Other), out);
        };
        self.end_run();
        let kind = self
            .bad_json(&data)
            .unwrap_or_else(|| self.reader.event(&data));
        let mut event = Event::new(&frame.raw, data, kind);
        if self.withholds(&event) {
            return self.withheld.push(event);
        }

        let text = self.reader.added_text(&event.data);
        let is_prose_part = matches!(&event.kind, Kind::Piece(piece) if piece.is_prose);
        let is_prose_part = is_prose_part && self.stages.read_prose();
        if is_prose_part {
            event.kind = Kind::of_prose(self.reader.prose(&event.data));
        }
        let sees_prose = self.is_translated || self.stages.read_prose();
        if is_prose_part || (sees_prose && event.has_prose()) {
            self.run = text.and_then(|text| Run::reading(&event, &text));
            return self.pass(&mut event, out);
        }
        let start = out.len();
        self.pass(&mut event, out);
        let text = text.filter(|_| self.output.would_repeat(&event, &self.earlier));
        let added_text = |data: &Json| self.reader.added_text(data);
        self.run = text.and_then(|text| Run::relaying(&event, &text, &out[start..], added_text));
    }

    /// Reads the body of a round that is not streamed.
    pub fn body(&mut self, body: &Bytes) {
        let text = Json::unchecked(body.clone());
        // What can be read of half a body must not be written back as a whole one.
        let data = Json::leading(text.bytes()).unwrap_or(Json::NULL);
        let kind = self
            .bad_json(&text)
            .unwrap_or_else(|| self.reader.body(&data));
        self.pass(&mut Event::new(body, data, kind), &mut Vec::new());
        if let Some(verbatim) = &mut self.verbatim {
            verbatim.keep(body);
        }
    }

    /// A translation copies strings as they were written, so they have to be valid.
    fn bad_json(&self, data: &Json) -> Option<Kind> {
        if !self.is_translated || data.bytes() == sse::DONE {
            return None;
        }
        let error = Json::parse(data.bytes().clone()).err()?;
        let why = format!("the upstream sent bad JSON: {error}");
        Some(Kind::Error(Failure::bad_reply(&why)))
    }

    fn withholds(&mut self, event: &Event) -> bool {
        match &event.kind {
            Kind::Error(failure)
                if self.intercepts && *failure.refusal() == Refusal::UnlistedCall =>
            {
                self.failure = Some(failure.clone());
                true
            }
            _ => !self.withheld.is_empty(),
        }
    }

    fn pass(&mut self, event: &mut Event, out: &mut Vec<u8>) {
        self.inspect(event);
        self.send(event, out);
    }

    /// All else that such a chunk says, the run's first has said. So one whose text is held back is
    /// not rewritten only to be dropped, as every chunk of a call in text would be.
    fn pass_in_run(&mut self, mut event: Event, out: &mut Vec<u8>) {
        self.inspect(&mut event);
        let is_emptied = !event.has_prose() && event.deltas().iter().any(|it| it.is_touched());
        if !is_emptied || self.api != Api::Chat {
            self.send(&mut event, out);
        }
    }

    fn inspect(&mut self, event: &mut Event) {
        if let Kind::Error(failure) = &event.kind {
            self.failure.get_or_insert_with(|| failure.clone());
        }
        if let Some(verbatim) = self.verbatim.as_mut().filter(|_| self.is_streamed) {
            verbatim.see(event);
        }
        self.stages.pass(event);
    }

    fn send(&mut self, event: &mut Event, out: &mut Vec<u8>) {
        if !self.attempts.keeps(event) {
            self.stages.join(event);
            self.output.event(event, &self.earlier, out);
        }
    }

    fn end_run(&mut self) {
        let Some(run) = self.run.take() else {
            return;
        };
        if let Some((raw, data)) = run.joined() {
            let kind = self.reader.event(&data);
            if run.has_relayed() {
                self.pass(&mut Event::new(&raw, data, kind), &mut Vec::new());
            }
        }
        if let Some(sequence) = run.next_sequence() {
            self.output.number_from(sequence);
        }
    }

    /// Whether nothing that may follow in this round is of use.
    pub fn is_round_over(&self) -> bool {
        let has_failed = self.is_translated && self.failure.is_some();
        self.reader.is_over() || has_failed || !self.withheld.is_empty()
    }

    /// Whether the upstream may yet close its stream with `[DONE]`, as some Responses servers do.
    pub fn may_get_done(&self) -> bool {
        self.reader.may_get_done()
    }

    /// Roughly how many bytes of the upstream's streams are being kept.
    pub fn retained(&self) -> usize {
        let in_run = self.run.as_ref().map_or(0, Run::retained);
        let waiting =
            self.attempts.retained() + self.verbatim.as_ref().map_or(0, Verbatim::retained);
        self.earlier.retained + self.reader.retained() + in_run + waiting + self.output.retained()
    }

    /// Notes that the upstream's connection broke in this round.
    pub fn note_break(&mut self) {
        self.reader.note_break();
    }

    /// Closes the round.
    pub fn end_round(&mut self, out: &mut Vec<u8>) -> Round {
        self.end_run();
        let start = out.len();
        let mut heard = self.reader.end();
        let withheld = self.failure.as_ref().filter(|_| !self.withheld.is_empty());
        let mut round = Round {
            refusal: withheld.map(|failure| failure.refusal().clone()),
            usage: heard.usage.as_ref().map(|it| Usage::read(self.api, it)),
            id: heard.id.clone(),
            awaits_client: heard.awaits_client,
            container: heard.container.clone(),
            ..Round::default()
        };
        let rest = self.stages.end_round(&mut heard, &mut round);

        heard.stop.settle(&round, self.is_translated);
        // A translated client does not see the upstream's word for why it stopped.
        let untold = heard.stop.as_failure().filter(|_| self.is_translated);
        heard.failure = self.failure.take().or(untold);
        round.ending = match heard.failure {
            Some(_) => Ending::Failed,
            None => heard.stop.ending(),
        };

        if let Some(mut rest) = rest.filter(|_| heard.failure.is_none()) {
            self.send(&mut rest, out);
        }
        if self.intercepts {
            round.spoken = replay::spoken(self.api, &heard, &round.held);
            round.is_silent = round.held.is_empty() && prose_parts::is_silent(&heard);
        }
        self.said = round.text().unwrap_or_default();
        if !self.attempts.is_waiting() {
            self.output.end_round(&heard, &self.earlier, out);
        }
        self.heard = heard;
        if self.is_streamed {
            self.settle(b"", Standing::Open, start, out);
        }
        round
    }

    /// Holds back the usage of a Chat or Responses reply, so that [`correct_input`](Self::correct_input) can
    /// change it. A translated reply's always is.
    pub fn hold_usage(&mut self) {
        self.earlier.may_correct_input = self.api != Api::Messages && self.intercepts;
    }

    /// Sets the input tokens that the client is told of, where they are not to be the upstream's.
    pub fn correct_input(&mut self, tokens: Option<u64>) {
        let is_held = self.is_translated || self.earlier.may_correct_input;
        self.earlier.corrected_input = tokens.filter(|_| is_held);
    }

    /// Passes on the round, if it has waited to be accepted.
    fn accept_round(&mut self, out: &mut Vec<u8>) {
        if !self.attempts.is_waiting() {
            return;
        }
        for mut event in self.attempts.accept(&self.said) {
            self.stages.join(&mut event);
            self.output.event(&event, &self.earlier, out);
        }
        self.output.end_round(&self.heard, &self.earlier, out);
    }

    /// Drops the held calls and the ending of the round, and expects another.
    pub fn next_round(&mut self, out: &mut Vec<u8>) {
        self.settle(b"", Standing::Changed, out.len(), out);
        self.accept_round(out);
        self.go_on(true);
    }

    /// Like [`next_round`](Self::next_round), for a failed attempt that the next round repeats. The
    /// reply leaves it out, unless it has been streamed. Says whether it has.
    pub fn repeat_round(&mut self, out: &mut Vec<u8>) -> bool {
        self.settle(b"", Standing::Changed, out.len(), out);
        let is_shown = self.is_streamed && self.attempts.refuse(&self.said);
        self.go_on(is_shown);
        is_shown
    }

    /// Whether the words that were streamed of a failed attempt turned out to be those with which
    /// the last round began, and so stand for them.
    pub fn has_merged_attempts(&self) -> bool {
        self.attempts.has_merged
    }

    fn go_on(&mut self, is_shown: bool) {
        let heard = std::mem::take(&mut self.heard);
        self.earlier.add(&heard, self.reader.retained());
        self.reader = reader(self.api, self.intercepts || self.is_translated);
        self.withheld.clear();
        self.stages.next_round(is_shown);
        self.output.next_round(&heard, is_shown);
    }

    /// Ends the reply, with `calls` in place of the held ones. A broken call is delivered as the
    /// text that it was.
    pub fn finish(&mut self, calls: &[Call], out: &mut Vec<u8>) {
        let start = out.len();
        self.accept_round(out);
        for event in std::mem::take(&mut self.withheld) {
            self.output.event(&event, &self.earlier, out);
        }
        let (broken, whole): (Vec<Call>, _) =
            calls.iter().cloned().partition(|it| it.broken.is_some());
        if let Some(text) = self.stages.as_text(&broken) {
            self.output.event(&text, &self.earlier, out);
            self.add_text_part(&text);
        }
        self.output.finish(&self.heard, &whole, &self.earlier, out);

        let held = self.heard.parts.iter().filter(|part| part.is_held);
        let is_sound = self.stages.standing() != Standing::Changed
            && self.earlier.corrected_input.is_none()
            && held
                .map(|part| &part.json)
                .eq(calls.iter().map(|call| &call.raw));
        let standing = if is_sound {
            Standing::Sound
        } else {
            Standing::Changed
        };
        self.settle(b"", standing, start, out);
    }

    fn add_text_part(&mut self, made: &Event) {
        let texts = made.deltas().iter().filter_map(|delta| delta.text.clone());
        let parts = texts.map(|text| prose_parts::made(self.api, Prose::Text, text));
        self.heard
            .parts
            .extend(parts.filter(|_| self.api != Api::Chat));
    }

    /// Ends a stream, or any translated reply, with an error.
    pub fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        self.end_run();
        self.settle(b"", Standing::Changed, out.len(), out);
        self.output.fail(failure, out);
    }

    /// The error that the last round brought or came to.
    pub fn failure(&self) -> Option<&Failure> {
        self.heard.failure.as_ref()
    }

    /// Writes something that says nothing, for a client that would give up on a silent stream.
    pub fn keep_alive(&mut self, out: &mut Vec<u8>) {
        self.output.keep_alive(out);
    }

    /// Whether the client gets the upstream's bytes and no others.
    pub fn is_only_watched(&self) -> bool {
        !self.intercepts && !self.is_translated
    }

    /// The upstream's id that the client knows the reply by.
    pub fn id(&self) -> Option<String> {
        self.output.id()?.as_str().map(String::from)
    }

    /// The id of a finished translated response that the client may continue, and what to keep
    /// under it.
    pub fn stored(&self) -> Option<(String, Stored)> {
        self.output.stored()
    }
}

/// With `keeps_prose`, it keeps all that the model says, and otherwise only its calls.
fn reader(api: Api, keeps_prose: bool) -> Box<dyn Reader> {
    match api {
        Api::Chat => Box::new(chat::reader::ChatReader::new(keeps_prose)),
        Api::Messages => Box::new(messages::reader::MessagesReader::new(keeps_prose)),
        Api::Responses => Box::new(responses::reader::ResponsesReader::new(keeps_prose)),
    }
}
