//! Writes the `messages` of a Chat request in the one order that every template takes: a single
//! system message, then turns that alternate, with each result straight after its call.

use crate::{
    Json,
    json::members::{filled, inside, put},
    translate::{
        calls,
        carried::{Carried, Field},
        names::hash,
    },
};

/// Between texts that were apart, as JSON writes it.
const PARAGRAPH: &[u8] = br"\n\n";

/// A piece of a user message or of a result.
pub(crate) enum Part {
    /// A string.
    Text(Json),
    /// A Chat content part that is not text.
    Media(Json),
}

impl Part {
    /// What has no Chat form is never dropped without a trace.
    pub(crate) fn left_out(kind: &str) -> Part {
        Part::Text(Json::of(&format!("[{kind} left out]")))
    }

    pub(crate) fn media(kind: &str, value: Json) -> Part {
        Part::Media(Json::object([("type", Json::of(kind)), (kind, value)]))
    }
}

#[derive(Default)]
pub(crate) struct Turns {
    /// The finished messages, each after a comma.
    out: Vec<u8>,
    /// Where the turns begin in `out`, once the system text has ended.
    start: Option<usize>,
    system: Vec<Json>,
    /// What follows the client's own system text.
    notes: Vec<Json>,
    /// It waits for the next assistant turn, so that results can pass it.
    user: Vec<Part>,
    assistant: Option<Assistant>,
    /// DeepSeek wants `reasoning_content` on every call once it has reasoned, if only an empty one.
    has_reasoned: bool,
    call_ids: Vec<u64>,
}

#[derive(Default)]
struct Assistant {
    texts: Vec<Json>,
    field: Field,
    reasoning: Vec<Json>,
    /// The id, name and arguments of each call.
    calls: Vec<[Json; 3]>,
    carried: Option<Carried>,
}

impl Turns {
    /// For a history of about `size` bytes.
    pub(crate) fn new(notes: Vec<Json>, size: usize) -> Turns {
        Turns {
            out: Vec::with_capacity(size + size / 16),
            notes,
            ..Turns::default()
        }
    }

    /// System text. Templates drop, move or refuse a later system message, so there it joins the
    /// user's turn, in the tag that agents use for the purpose.
    pub(crate) fn system(&mut self, text: Json) {
        let Some(text) = filled(Some(text)) else {
            return;
        };
        if self.start.is_none() {
            return self.system.push(text);
        }
        let (open, close) = (br#""<system-reminder>\n"#, br#"\n</system-reminder>""#);
        let tagged = [open, inside(&text), close].concat();
        self.user(Part::Text(Json::unchecked(tagged.into())));
    }

    /// System text of our own.
    pub(crate) fn note(&mut self, text: Json) {
        if self.start.is_some() {
            self.system(text);
        } else {
            self.notes.push(text);
        }
    }

    pub(crate) fn user(&mut self, part: Part) {
        self.begin();
        self.end_assistant();
        self.user.push(part);
    }

    pub(crate) fn assistant_text(&mut self, text: Option<Json>) {
        if let Some(text) = filled(text) {
            self.assistant().texts.push(text);
        }
    }

    pub(crate) fn reasoning(&mut self, field: Field, text: Option<Json>) {
        if let Some(text) = filled(text) {
            let assistant = self.assistant();
            assistant.field = field;
            assistant.reasoning.push(text);
        }
    }

    pub(crate) fn carried(&mut self, sealed: &str) {
        if let Some(carried) = Carried::open(sealed) {
            self.reasoning(carried.field, carried.reasoning.clone());
            self.assistant().carried = Some(carried);
        }
    }

    /// `id` and `arguments` are strings.
    pub(crate) fn call(&mut self, id: &Json, name: &str, arguments: Json) {
        self.call_ids.push(hash(inside(id)));
        let call = [calls::upstream_id(id), Json::of(name), arguments];
        self.assistant().calls.push(call);
    }

    /// A `tool` message holds only text, so anything else follows in the user's turn.
    pub(crate) fn result(&mut self, id: &Json, is_error: bool, parts: Vec<Part>) {
        self.begin();
        self.end_assistant();
        let id = calls::upstream_id(id);
        let (mut texts, mut media) = (Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::Text(text) => texts.push(text),
                other => media.push(other),
            }
        }
        if !media.is_empty() {
            texts.push(Json::of("[The result's attachments follow.]"));
            self.system(Json::of("Attached to the result of call ").concat(&id));
            self.user.extend(media);
        }
        let head = br#",{"role":"tool","tool_call_id":"#;
        let label: &[u8] = if is_error { b"Error: " } else { b"" };
        put(&mut self.out, [head, id.bytes(), br#","content":""#, label]);
        join(&mut self.out, &texts, PARAGRAPH);
        self.out.extend_from_slice(br#""}"#);
    }

    /// Forgets every turn so far, for a summary that stands in their place.
    pub(crate) fn forget_turns(&mut self) {
        self.out.truncate(self.start.unwrap_or(0));
        self.user.clear();
        self.assistant = None;
    }

    /// The `messages` array, and the hashes of the ids of its calls as the client has them.
    pub(crate) fn finish(mut self) -> (Json, Vec<u64>) {
        self.begin();
        self.end_assistant();
        self.end_user();
        match self.out.first_mut() {
            Some(comma) => *comma = b'[',
            None => self.out.push(b'['),
        }
        self.out.push(b']');
        (Json::unchecked(self.out.into()), self.call_ids)
    }

    /// Ends the system text.
    fn begin(&mut self) {
        if self.start.is_some() {
            return;
        }
        self.system.append(&mut self.notes);
        if !self.system.is_empty() {
            put(&mut self.out, [br#",{"role":"system","content":""#]);
            join(&mut self.out, &self.system, PARAGRAPH);
            put(&mut self.out, [br#""}"#]);
        }
        self.start = Some(self.out.len());
    }

    fn assistant(&mut self) -> &mut Assistant {
        self.begin();
        self.end_user();
        self.assistant.get_or_insert_default()
    }

    /// Text alone is written as a string: some templates show a list of parts as nothing, and
    /// clients switch between the two forms when they move a cache marker.
    fn end_user(&mut self) {
        if self.user.is_empty() {
            return;
        }
        let out = &mut self.out;
        out.extend_from_slice(br#",{"role":"user","content":"#);
        let is_text = self.user.iter().all(|part| matches!(part, Part::Text(_)));
        out.push(if is_text { b'"' } else { b'[' });
        for (position, part) in self.user.drain(..).enumerate() {
            if position > 0 {
                out.extend_from_slice(if is_text { PARAGRAPH } else { b"," });
            }
            match part {
                Part::Text(text) if is_text => out.extend_from_slice(inside(&text)),
                Part::Text(text) => put(out, [br#"{"type":"text","text":"#, text.bytes(), b"}"]),
                Part::Media(media) => out.extend_from_slice(media.bytes()),
            }
        }
        out.extend_from_slice(if is_text { br#""}"# } else { b"]}" });
    }

    fn end_assistant(&mut self) {
        let Some(turn) = self.assistant.take() else {
            return;
        };
        let out = &mut self.out;
        out.extend_from_slice(br#",{"role":"assistant","content":"#);
        turn.write_content(out);
        let has_reasoning = !turn.reasoning.is_empty();
        self.has_reasoned |= has_reasoning && turn.field == Field::ReasoningContent;
        let is_owed = self.has_reasoned && !turn.calls.is_empty();
        if turn.field != Field::Chunks && (has_reasoning || is_owed) {
            put(out, [br#",""#, turn.field.into_str().as_bytes(), br#"":""#]);
            join(out, &turn.reasoning, b"");
            out.push(b'"');
        }
        if let Some(details) = turn.carried.as_ref().and_then(|it| it.details.as_ref()) {
            put(out, [br#","reasoning_details":"#, details.bytes()]);
        }
        turn.write_calls(out);
        out.push(b'}');
    }
}

impl Assistant {
    fn write_content(&self, out: &mut Vec<u8>) {
        if self.field == Field::Chunks && !self.reasoning.is_empty() {
            out.extend_from_slice(br#"[{"type":"thinking","thinking":[{"type":"text","text":""#);
            join(out, &self.reasoning, b"");
            out.extend_from_slice(br#""}]},{"type":"text","text":""#);
            join(out, &self.texts, PARAGRAPH);
            out.extend_from_slice(br#""}]"#);
        } else if self.texts.is_empty() && !self.calls.is_empty() {
            out.extend_from_slice(b"null");
        } else {
            out.push(b'"');
            join(out, &self.texts, PARAGRAPH);
            out.push(b'"');
        }
    }

    fn write_calls(&self, out: &mut Vec<u8>) {
        if self.calls.is_empty() {
            return;
        }
        let mut extras = self.carried.iter().flat_map(|it| &it.extras);
        out.extend_from_slice(br#","tool_calls":["#);
        for (position, [id, name, arguments]) in self.calls.iter().enumerate() {
            let comma: &[u8] = if position > 0 { b"," } else { b"" };
            put(out, [comma, br#"{"id":"#, id.bytes()]);
            put(
                out,
                [br#","type":"function","function":{"name":"#, name.bytes()],
            );
            put(out, [br#","arguments":"#, arguments.bytes(), b"}"]);
            if let Some(extra) = extras.next().filter(|extra| extra.is_object()) {
                put(out, [br#","extra_content":"#, extra.bytes()]);
            }
            out.push(b'}');
        }
        out.push(b']');
    }
}

/// Writes strings as the inside of one.
fn join(out: &mut Vec<u8>, strings: &[Json], separator: &[u8]) {
    for (position, string) in strings.iter().enumerate() {
        if position > 0 {
            out.extend_from_slice(separator);
        }
        out.extend_from_slice(inside(string));
    }
}
