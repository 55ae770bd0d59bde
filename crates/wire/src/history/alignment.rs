//! Puts a Chat history in the order that every template takes: each call has its result straight
//! after it, each result has its call, and no user's turn follows a result.
//!
//! Mistral's templates refuse such a turn, and Qwen's take it for a new task and drop the reasoning
//! before it. A stretch is changed by what it holds alone, so a longer history keeps the prefix.

use std::sync::Arc;

use lazy_regex::regex_is_match;

use super::{BEFORE_GREETING, Entry, Role, blocks_of, joined, message, text_of};
use crate::{
    Api, Call, Json, Request,
    json::members::{inside, put},
    translate::names::hash,
};

const NO_RESULT: &str = "No result: the call was interrupted, and may not have run.";

/// The assistant's turn between a result and what the user says next.
const PAUSE: &str = "(Paused.)";

/// More calls than any model makes at once. Pairing them out of order takes their square.
const MAX_CALLS: usize = 1024;

/// How much of a history is put in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alignment {
    /// Calls and results are paired.
    Pairs,
    /// Also, an agent's notes stay with the result that they follow, and the assistant has a turn
    /// before the user's own words.
    Notes,
    /// Also before attachments, where a model would learn to pause after each result, and the user
    /// never has two turns in a row.
    Strict,
}

impl Request {
    /// Aligns the `messages` of a Chat request.
    pub fn align_history(&mut self, alignment: Alignment) {
        if self.api() != Api::Chat {
            return;
        }
        let history = self.history();
        let entries = history.entries();
        let opening = entries.iter().take_while(|it| it.role == Role::System);
        let mut writer = Writer {
            entries,
            alignment,
            out: Vec::new(),
            written: 0,
        };
        let mut at = opening.count();
        let lacks_user = |first: &Arc<Entry>| match alignment {
            Alignment::Strict => first.role == Role::Assistant,
            _ => !first.calls.is_empty(),
        };
        if entries.get(at).is_some_and(lacks_user) {
            writer.copy_up_to(at);
            writer.write(&message("user", Json::of(BEFORE_GREETING)));
        }
        let rest = entries.get(at..).unwrap_or_default();
        for stretch in rest.chunk_by(|_, next| next.role != Role::Assistant) {
            let (calls, after) = match stretch {
                [reply, after @ ..] if reply.role == Role::Assistant => (&reply.calls[..], after),
                _ => (&[][..], stretch),
            };
            at += stretch.len();
            if calls.len() <= MAX_CALLS && !is_aligned(calls, after, alignment) {
                writer.copy_up_to(at - after.len());
                writer.write_aligned(calls, after);
                writer.written = at;
            }
        }
        if let Some(messages) = writer.finish() {
            self.set("messages", messages);
        }
    }

    /// Gives each call of a Chat history an id of nine letters and digits, the only kind that
    /// Mistral's templates take.
    pub fn shorten_call_ids(&mut self) {
        let mut history = self.history();
        let entries = history.entries().to_vec();
        for (index, entry) in entries
            .iter()
            .enumerate()
            .filter(|_| self.api() == Api::Chat)
        {
            let calls = entry.calls.iter().filter_map(|call| call.raw.get("id"));
            let ids = calls.chain(entry.answers.clone());
            let edits = Vec::from_iter(ids.filter_map(|id| Some((id.clone(), short_id(&id)?))));
            if let Some(json) = entry.json.spliced(&edits).filter(|_| !edits.is_empty()) {
                history.replace(index, json);
            }
        }
        self.set_history(&history);
    }
}

fn short_id(id: &Json) -> Option<Json> {
    let is_short = inside(id).len() == 9 && inside(id).iter().all(u8::is_ascii_alphanumeric);
    (!is_short).then(|| Json::of(&format!("{:09x}", hash(inside(id)) >> 28)))
}

fn answers(entry: &Entry, call: &Call) -> bool {
    entry.answers.as_ref().is_some_and(|id| id.is(&call.id))
}

/// Whether the entries `after` a reply with `calls` need no change.
fn is_aligned(calls: &[Call], after: &[Arc<Entry>], alignment: Alignment) -> bool {
    let Some((results, others)) = after.split_at_checked(calls.len()) else {
        return false;
    };
    let is_answered = |(at, call): (usize, &Call)| {
        let in_its_place = results.get(at).is_some_and(|it| answers(it, call));
        in_its_place || results.iter().any(|it| answers(it, call))
    };
    let may_follow = match (others, alignment) {
        ([], _) | (_, Alignment::Pairs) => true,
        (_, Alignment::Notes) => calls.is_empty(),
        ([only], Alignment::Strict) => calls.is_empty() && only.role == Role::User,
        (_, Alignment::Strict) => false,
    };
    may_follow
        && calls.iter().enumerate().all(is_answered)
        && results.iter().all(|it| it.answers.is_some())
        && others.iter().all(|it| it.answers.is_none())
}

/// Whether an entry is the agent's remark, and neither the user's words nor an attachment.
fn is_note(entry: &Entry) -> bool {
    let is_text = |content: &Json| content.items().all(|part| part.get("text").is_some());
    match entry.role {
        _ if !entry.content.as_ref().is_none_or(is_text) => false,
        Role::User => !has_users_words(entry),
        _ => entry.role == Role::System || entry.answers.is_some(),
    }
}

/// An agent puts what it says itself between tags, and the user's words at most in tags that say so.
fn has_users_words(entry: &Entry) -> bool {
    entry.query().is_some_and(|query| {
        !regex_is_match!(r"(?s)^<[\w-]+[^<>]*>.*</[\w-]+>$", query)
            || regex_is_match!("(?i)<(user|task|feedback|answer|query|command|bash)", query)
    })
}

/// What an entry says, as the content of a user's message or of a result.
fn content_of(entry: &Entry) -> Json {
    let content = entry.content.clone().unwrap_or(Json::EMPTY_STRING);
    let around =
        |before: &str, after: &str| Json::of(&format!("{before}{}{after}", text_of(&content)));
    match &entry.answers {
        Some(id) => around(
            &format!("Result of the earlier call {}:\n", text_of(id)),
            "",
        ),
        None if entry.role == Role::System => around("<system-reminder>\n", "\n</system-reminder>"),
        None => content,
    }
}

struct Writer<'h> {
    entries: &'h [Arc<Entry>],
    alignment: Alignment,
    /// The messages so far, each after a comma. Empty until one has had to change.
    out: Vec<u8>,
    /// How many entries they stand for.
    written: usize,
}

impl Writer<'_> {
    fn write(&mut self, message: &Json) {
        put(&mut self.out, [b",", message.bytes()]);
    }

    fn copy_up_to(&mut self, end: usize) {
        if self.out.is_empty() {
            let sizes = self.entries.iter().map(|it| it.json.bytes().len() + 1);
            self.out.reserve(sizes.sum::<usize>() + 1024);
        }
        for entry in self.entries.get(self.written..end).unwrap_or_default() {
            self.write(&entry.json);
        }
        self.written = end;
    }

    fn write_aligned(&mut self, calls: &[Call], after: &[Arc<Entry>]) {
        let (mut open, mut results, mut others) = (Vec::from_iter(calls), Vec::new(), Vec::new());
        for entry in after {
            match open.iter().position(|call| answers(entry, call)) {
                Some(call) => {
                    open.remove(call);
                    results.push(entry.clone());
                }
                None => others.push(&**entry),
            }
        }
        results.extend(
            open.iter()
                .map(|it| Entry::read(Api::Chat, it.result(NO_RESULT))),
        );

        let keeps_notes = self.alignment >= Alignment::Notes && !calls.is_empty();
        let notes = others.iter().take_while(|it| keeps_notes && is_note(it));
        let (notes, turn) = others.split_at(notes.count());
        if let Some((last, earlier)) = results.split_last() {
            earlier.iter().for_each(|result| self.write(&result.json));
            self.write_with_notes(last, notes);
        }
        let is_strict = self.alignment == Alignment::Strict && !turn.is_empty();
        if keeps_notes && (is_strict || turn.iter().any(|it| has_users_words(it))) {
            self.write(&message("assistant", Json::of(PAUSE)));
        }
        let as_user = |entry: &&Entry| match entry.role {
            Role::User => entry.json.clone(),
            _ => message("user", content_of(entry)),
        };
        if let Some(turn) =
            joined(&Vec::from_iter(turn.iter().map(as_user))).filter(|_| !turn.is_empty())
        {
            self.write(&turn);
        }
    }

    /// Results are most of a history, so one that is a string is copied only once.
    fn write_with_notes(&mut self, result: &Entry, notes: &[&Entry]) {
        let notes = Vec::from_iter(notes.iter().map(|note| match content_of(note) {
            text if text.is_string() => text,
            parts => Json::of(&text_of(&parts)),
        }));
        let content = result.content.clone().unwrap_or(Json::NULL);
        let span = result
            .json
            .span_of(&content)
            .filter(|_| content.is_string());
        if let Some((head, tail)) = span.map(|it| result.json.bytes().split_at(it.end - 1)) {
            put(&mut self.out, [b",", head]);
            notes
                .iter()
                .for_each(|it| put(&mut self.out, [br"\n\n", inside(it)]));
            self.out.extend_from_slice(tail);
        } else if notes.is_empty() {
            self.write(&result.json);
        } else {
            let parts = Vec::from_iter([content].iter().chain(&notes).flat_map(blocks_of));
            self.write(&result.json.with("content", Json::array(&parts)));
        }
    }

    fn finish(mut self) -> Option<Json> {
        if self.out.is_empty() {
            return None;
        }
        self.copy_up_to(self.entries.len());
        *self.out.first_mut()? = b'[';
        self.out.push(b']');
        Some(Json::unchecked(self.out.into()))
    }
}
