//! Makes one reply for the client out of one or more rounds with the upstream.
//!
//! Text is passed on as it arrives. Calls that the gateway wants to see first are held, and with
//! them the events that end the reply; the gateway then either starts another round or says which
//! calls to deliver. A reply in which nothing was held reaches the client as the bytes that came.

pub(crate) mod chat_content;
mod chat_envelope;
mod chat_fragments;
mod chat_message;
mod chat_stream;
mod chat_whole;
mod follow_up;
mod ledger;
mod listed_whole;
mod messages_stream;
mod replay;
mod responses_items;
mod responses_stream;
mod run;

use std::sync::Arc;

use bytes::Bytes;

use crate::{Api, Call, Event, Json, Schemas, Usage, sse};
use ledger::Ledger;
use run::Run;

/// Put between the texts of two rounds that would otherwise run together.
pub(crate) const ROUND_SEPARATOR: &str = "\n\n";

/// What to take out of a reply before the client sees it.
#[derive(Clone)]
pub struct Interception {
    /// Whether to hold a call to this tool. The calls after it are held too, so that their order is
    /// kept.
    pub holds: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    /// Set when the model writes its calls as text.
    pub text_calls: Option<TextCalls>,
    /// Members of the client's request that a Responses object echoes, to be shown in place of
    /// ours.
    pub echoed: Vec<(&'static str, Json)>,
    /// Whether the reply's `usage` is the sum of all rounds, in place of the last round's input.
    pub sums_usage: bool,
}

/// How to read calls out of text.
#[derive(Clone)]
pub struct TextCalls {
    /// The schemas that give values their types.
    pub schemas: Arc<dyn Schemas>,
    /// Whether a call that appears only in the reasoning is recovered.
    pub in_reasoning: bool,
}

/// How a round ended, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// The model finished.
    Finished,
    /// The model ran into a token limit or a filter.
    Truncated,
    /// The upstream reported an error, which was passed on.
    Failed,
    /// The stream stopped without an ending.
    #[default]
    Cut,
}

/// What the model did in one round.
#[derive(Debug, Default)]
pub struct Round {
    /// The calls that the client gets as they are.
    pub relayed: Vec<Call>,
    /// The calls that wait for the gateway's word.
    pub held: Vec<Call>,
    /// Whether the client got something other than a function call that it must answer.
    pub awaits_client: bool,
    /// Whether a call was written inside the reasoning.
    pub call_in_reasoning: bool,
    /// How it ended.
    pub ending: Ending,
    /// The tokens that the upstream reported.
    pub usage: Option<Usage>,
    /// The upstream's id for it.
    pub id: Option<String>,
    /// What the model said, as history entries.
    pub(crate) spoken: Vec<Json>,
    /// The Messages container that its code ran in.
    pub(crate) container: Option<Json>,
    refused_unlisted_call: bool,
    /// `usage` as the upstream wrote it.
    written_usage: Option<Json>,
}

impl Round {
    /// The last few characters that the model said, by which its reply can be told from another.
    /// Empty for a reply that was only watched.
    pub fn last_words(&self) -> String {
        let mut texts = self
            .spoken
            .iter()
            .filter(|it| !it.has_type("reasoning"))
            .filter_map(|it| it.get("content"));
        let text = texts
            .next_back()
            .map(|content| crate::history::text_of(&content))
            .unwrap_or_default();
        let text = text
            .trim_end()
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .trim_start();
        text.get(text.floor_char_boundary(text.len().saturating_sub(32))..)
            .unwrap_or_default()
            .to_owned()
    }

    /// Files a finished call under `relayed` or `held`.
    fn sort(&mut self, call: Call, state: &State) {
        let after_held = self.held.iter().any(|held| held.choice == call.choice);
        if after_held || state.holds_call(&call) {
            self.held.push(call.identified());
        } else {
            self.relayed.push(call);
        }
    }

    /// Whether the upstream ended the stream with an error because the model called a tool that is
    /// not in `tools`. The client gets that error only if the reply is finished now.
    pub fn refused_unlisted_call(&self) -> bool {
        self.refused_unlisted_call
    }
}

/// Whether an error body is Groq's refusal of a call to a tool that is not in `tools`.
pub fn refuses_unlisted_call(error: &[u8]) -> bool {
    crate::error_message(error).contains("not in request.tools")
}

/// What the readers of all three APIs share across rounds.
struct State {
    interception: Option<Interception>,
    ledger: Ledger,
    /// The id that the client knows the reply by.
    id: Option<Json>,
    /// The Messages container of an earlier round.
    container: Option<Json>,
    retained: usize,
}

impl State {
    fn intercepts(&self) -> bool {
        self.interception.is_some()
    }

    fn holds(&self, tool: &str) -> bool {
        self.interception
            .as_ref()
            .is_some_and(|it| (it.holds)(tool))
    }

    fn holds_call(&self, call: &Call) -> bool {
        self.holds(&call.name) && !call.is_to_toolset()
    }

    /// `holder` with the container of an earlier round, unless it names one itself.
    fn with_container(&self, holder: Json) -> Json {
        match &self.container {
            Some(container) if holder.get("container").is_none() => {
                holder.with("container", container.clone())
            }
            _ => holder,
        }
    }

    fn text_calls(&self) -> Option<&TextCalls> {
        self.interception.as_ref()?.text_calls.as_ref()
    }

    fn is_later_round(&self) -> bool {
        self.ledger.earlier_rounds() > 0
    }

    /// A Responses object that shows the client's own tools instead of ours.
    fn with_echo(&self, response: &Json) -> Json {
        let mut response = response.edit();
        for (key, value) in self.interception.iter().flat_map(|it| &it.echoed) {
            if response.get(key).is_some() {
                response.set(key, value.clone());
            }
        }
        response.to_json()
    }
}

/// One API's way of reading a stream or a whole body.
trait Reader: Send {
    /// Reads an event's data or a whole body; `raw` is what to write to pass it on unchanged.
    fn read(&mut self, state: &mut State, data: Json, raw: &[u8], out: &mut Vec<u8>);

    /// Of an event that was just read, the string that it adds to the reply. Given only if more
    /// events with other strings there would be relayed or held as this one was, and would do the
    /// same as one event with their strings joined.
    fn added_text(&self, _state: &State, _data: &Json) -> Option<Json> {
        None
    }

    /// Goes on numbering events from `sequence`, after a run has numbered some.
    fn number_from(&mut self, _sequence: u64) {}

    /// Whether the upstream has said that nothing more follows.
    fn is_over(&self) -> bool;

    fn end_round(&mut self, state: &State, out: &mut Vec<u8>) -> Round;

    /// Forgets the round, keeping only what the client has seen or will see of it.
    fn next_round(&mut self);

    /// Forgets what the model said in this round, unless the client has seen it.
    fn withdraw(&mut self) {}

    /// Whether a `[DONE]` may yet follow the event that ended the round.
    fn may_get_done(&self) -> bool {
        false
    }

    fn finish(&mut self, state: &mut State, calls: &[Call], out: &mut Vec<u8>);

    /// Writes an error event.
    fn fail(&mut self, state: &mut State, error: &Json, out: &mut Vec<u8>) {
        let is_named = state.ledger.api() == Api::Messages;
        sse::write(out, is_named.then_some("error"), error);
    }
}

/// The client's reply, while it is being made. Methods append what can be sent now to `out`.
pub struct Reply {
    state: State,
    reader: Box<dyn Reader>,
    /// The events that were relayed last, which the reader has yet to see.
    run: Option<Run>,
}

impl Reply {
    /// With no `interception` the reply is only watched.
    pub fn new(api: Api, streamed: bool, interception: Option<Interception>) -> Reply {
        let reader: Box<dyn Reader> = match (api, streamed) {
            (Api::Chat, true) => Box::<chat_stream::ChatStream>::default(),
            (Api::Responses, true) => Box::<responses_stream::ResponsesStream>::default(),
            (Api::Messages, true) => Box::<messages_stream::MessagesStream>::default(),
            (Api::Chat, false) => Box::<chat_whole::ChatWhole>::default(),
            (_, false) => Box::<listed_whole::ListedWhole>::default(),
        };
        Reply {
            state: State {
                ledger: Ledger::new(api, interception.as_ref().is_some_and(|it| it.sums_usage)),
                interception,
                id: None,
                container: None,
                retained: 0,
            },
            reader,
            run: None,
        }
    }

    /// Reads the next event of a streamed round.
    pub fn event(&mut self, event: &Event, out: &mut Vec<u8>) {
        if self.run.as_mut().is_some_and(|run| run.extend(event, out)) {
            return;
        }
        let Some(data) = event.data().map(Json::unchecked) else {
            return out.extend_from_slice(&event.raw);
        };
        self.end_run();
        let start = out.len();
        self.reader
            .read(&mut self.state, data.clone(), &event.raw, out);
        let added_text = |data: &Json| self.reader.added_text(&self.state, data);
        self.run = Run::start(event, &data, &out[start..], added_text);
    }

    fn end_run(&mut self) {
        let Some(run) = self.run.take() else {
            return;
        };
        if let Some(data) = run.joined_data() {
            self.reader
                .read(&mut self.state, data, b"", &mut Vec::new());
        }
        if let Some(sequence) = run.next_sequence() {
            self.reader.number_from(sequence);
        }
    }

    /// Reads the body of a round that is not streamed.
    pub fn body(&mut self, body: &Bytes) {
        self.reader.read(
            &mut self.state,
            Json::unchecked(body.clone()),
            body,
            &mut Vec::new(),
        );
    }

    /// Whether the upstream has said that nothing more follows in this round.
    pub fn is_round_over(&self) -> bool {
        self.reader.is_over()
    }

    /// Roughly how many bytes of the stream are being kept.
    pub fn retained(&self) -> usize {
        self.state.retained + self.run.as_ref().map_or(0, Run::retained)
    }

    /// Closes the round.
    pub fn end_round(&mut self, out: &mut Vec<u8>) -> Round {
        self.end_run();
        self.reader.end_round(&self.state, out)
    }

    /// Drops the held calls and the ending of `round`, and expects another.
    pub fn next_round(&mut self, round: &Round) {
        self.state.ledger.add(round.written_usage.as_ref());
        self.state.container = round.container.clone().or(self.state.container.take());
        self.reader.next_round();
    }

    /// Like [`next_round`](Self::next_round), for a failed attempt that the next round repeats. A
    /// whole reply leaves its text out.
    pub fn repeat_round(&mut self, round: &Round) {
        self.reader.withdraw();
        self.next_round(round);
    }

    /// Whether the upstream may yet close its stream with `[DONE]`, as some Responses servers do.
    pub fn may_get_done(&self) -> bool {
        self.reader.may_get_done()
    }

    /// Ends the reply, with `calls` in place of the held ones. A broken call is delivered as the
    /// text that it was.
    pub fn finish(&mut self, calls: &[Call], out: &mut Vec<u8>) {
        self.reader.finish(&mut self.state, calls, out);
    }

    /// Ends a stream with an error, given as this API's error body.
    pub fn fail(&mut self, error: &Json, out: &mut Vec<u8>) {
        self.reader.fail(&mut self.state, error, out);
    }

    /// The id that the client knows the reply by.
    pub fn id(&self) -> Option<String> {
        self.state.id.as_ref()?.as_str().map(String::from)
    }
}

/// The outcome that a Chat finish reason, a Messages stop reason or a Responses status stands for.
fn outcome_of(reason: &str) -> Ending {
    match reason {
        "length"
        | "content_filter"
        | "max_tokens"
        | "model_context_window_exceeded"
        | "refusal"
        | "incomplete" => Ending::Truncated,
        "error" | "failed" => Ending::Failed,
        _ => Ending::Finished,
    }
}

/// The finish or stop reason of a reply whose calls were added or taken away. A truncation stays
/// one.
fn corrected_reason(api: Api, reason: &Json, has_calls: bool) -> Json {
    let (calls, text) = if api == Api::Messages {
        ("tool_use", "end_turn")
    } else {
        ("tool_calls", "stop")
    };
    if reason.is(calls) || reason.is(text) {
        Json::of(if has_calls { calls } else { text })
    } else {
        reason.clone()
    }
}
