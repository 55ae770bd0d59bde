//! What tools returned, wherever an API puts it, and edits to its text.

use std::{collections::HashMap, ops::Range};

use super::{Entry, History, Role};
use crate::{Api, Call, Json};

/// The result of one call.
pub struct ToolResult<'h> {
    /// The entry that holds it.
    pub entry: usize,
    /// The id of its call.
    pub call_id: String,
    /// Its call, if that is in the history and is to a function.
    pub call: Option<&'h Call>,
    /// Whether the client flags it as a failure, as only Messages can.
    pub is_error: bool,
    content: Json,
    holder: &'h Json,
}

/// Where a JSON value stands in a history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    entry: usize,
    bytes: Range<usize>,
}

/// Another value for the one at `place`.
#[derive(Clone, Debug)]
pub struct ResultEdit {
    /// A place in the history as the client sent it.
    pub place: Span,
    /// What is sent there.
    pub text: Json,
}

impl ToolResult<'_> {
    /// Its texts, as JSON strings: the whole content, or each of its text parts.
    pub fn texts(&self) -> Vec<(Span, Json)> {
        let mut texts = vec![self.content.clone()];
        if self.content.is_array() {
            let parts = self.content.items();
            texts = parts.filter_map(|part| part.get("text")).collect();
        }
        texts.retain(Json::is_string);
        let placed = |text: Json| {
            let (entry, bytes) = (self.entry, self.holder.span_of(&text)?);
            Some((Span { entry, bytes }, text))
        };
        texts.into_iter().filter_map(placed).collect()
    }
}

impl History {
    /// Every tool result, in order.
    pub fn results(&self) -> Vec<ToolResult<'_>> {
        let keys = match self.api {
            Api::Chat => ["tool_call_id", "content", "is_error"],
            Api::Responses => ["call_id", "output", "is_error"],
            Api::Messages => ["tool_use_id", "content", "is_error"],
        };
        let mut calls: HashMap<&str, &Call> = HashMap::new();
        let mut results = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            calls.extend(entry.calls.iter().map(|call| (call.id.as_str(), call)));
            for candidate in self.may_be_results(entry) {
                let [Some(id), Some(content), is_error] = candidate.pick(keys) else {
                    continue;
                };
                let call_id = id.as_str().unwrap_or_default().into_owned();
                results.push(ToolResult {
                    entry: index,
                    call: calls.get(call_id.as_str()).copied(),
                    call_id,
                    is_error: is_error.is_some_and(|it| it.is_true()),
                    content,
                    holder: &entry.json,
                });
            }
        }
        results
    }

    fn may_be_results(&self, entry: &Entry) -> Vec<Json> {
        match (entry.role, &entry.content) {
            (Role::Other, _) => vec![entry.json.clone()],
            (Role::User, Some(blocks)) if self.api == Api::Messages => blocks.items().collect(),
            _ => Vec::new(),
        }
    }

    /// Makes `edits`, which are in the order of their places, before any other edit.
    pub fn edit_results(&mut self, edits: &[ResultEdit]) {
        for of_entry in edits.chunk_by(|one, next| one.place.entry == next.place.entry) {
            let index = of_entry[0].place.entry;
            let edited = self
                .entries
                .get(index)
                .and_then(|it| spliced(&it.json, of_entry));
            if let Some(edited) = edited {
                self.replace(index, edited);
            }
        }
    }
}

fn spliced(entry: &Json, edits: &[ResultEdit]) -> Option<Json> {
    let (old, mut copied) = (entry.bytes(), 0);
    let mut new = Vec::with_capacity(old.len());
    for ResultEdit { place, text } in edits {
        new.extend_from_slice(old.get(copied..place.bytes.start)?);
        new.extend_from_slice(text.bytes());
        copied = place.bytes.end;
    }
    new.extend_from_slice(old.get(copied..)?);
    Some(Json::unchecked(new.into()))
}
