//! Tool results and the calls that they answer, wherever an API puts them.

use std::{borrow::Cow, sync::Arc};

use super::{Entry, History, Role};
use crate::{Api, Json};

/// How many entries may stand between a call and its result.
const MAX_DISTANCE: usize = 512;

/// The result of one call.
pub struct ToolResult {
    /// The id of its call.
    pub call_id: String,
    /// Whether the client flags it as a failure, as only Messages can.
    pub is_error: bool,
    content: Json,
}

/// A call in a history: to a function, or to a tool that takes free text.
pub struct PastCall {
    /// What its result refers to.
    pub id: String,
    /// The tool.
    pub name: String,
    /// An object, a string that holds one, or the free text.
    pub arguments: Json,
}

impl ToolResult {
    /// Its texts, as JSON strings: the whole content, or each of its text parts.
    pub fn texts(&self) -> Vec<Json> {
        let parts = self.content.items().filter_map(|part| part.get("text"));
        let texts = parts.chain([self.content.clone()]);
        texts.filter(Json::is_string).collect()
    }
}

impl PastCall {
    /// Its arguments as the model wrote them.
    pub fn text(&self) -> Cow<'_, str> {
        self.arguments
            .as_str()
            .unwrap_or_else(|| self.arguments.text())
    }

    fn read(call: &Json) -> Option<PastCall> {
        let [id, call_id, function, custom] = call.pick(["id", "call_id", "function", "custom"]);
        let holder = function.or(custom).unwrap_or_else(|| call.clone());
        let [name, arguments, input] = holder.pick(["name", "arguments", "input"]);
        Some(PastCall {
            id: call_id.or(id)?.as_str()?.into_owned(),
            name: name?.as_str()?.into_owned(),
            arguments: arguments.or(input)?,
        })
    }
}

impl Entry {
    /// Whether [`Entry::results`] could find any, which takes no reading.
    pub fn may_hold_results(&self) -> bool {
        match self.role {
            Role::Other => true,
            Role::User => {
                self.api == Api::Messages && self.content.as_ref().is_some_and(Json::is_array)
            }
            Role::System | Role::Assistant => false,
        }
    }

    /// The tool results in it.
    pub fn results(&self) -> Vec<ToolResult> {
        let keys = match self.api {
            Api::Chat => ["tool_call_id", "content", "is_error"],
            Api::Responses => ["call_id", "output", "is_error"],
            Api::Messages => ["tool_use_id", "content", "is_error"],
        };
        let read = |candidate: &Json| {
            let [id, content, is_error] = candidate.pick(keys);
            Some(ToolResult {
                call_id: id?.as_str()?.into_owned(),
                is_error: is_error.is_some_and(|it| it.is_true()),
                content: content?,
            })
        };
        match &self.content {
            _ if !self.may_hold_results() => Vec::new(),
            Some(blocks) if self.role == Role::User => {
                blocks.items().filter_map(|it| read(&it)).collect()
            }
            _ => Vec::from_iter(read(&self.json)),
        }
    }

    /// The calls in it that the client is to answer.
    pub fn past_calls(&self) -> Vec<PastCall> {
        if self.may_be_freeform_call() && self.json.has_type("custom_tool_call") {
            return Vec::from_iter(PastCall::read(&self.json));
        }
        self.calls
            .iter()
            .filter_map(|call| PastCall::read(&call.raw))
            .collect()
    }

    fn may_be_freeform_call(&self) -> bool {
        (self.api, self.role) == (Api::Responses, Role::Assistant) && self.calls.is_empty()
    }

    fn call(&self, id: &str) -> Option<PastCall> {
        let may_have_it =
            self.may_be_freeform_call() || self.calls.iter().any(|call| call.id == id);
        let calls = may_have_it.then(|| self.past_calls())?;
        calls.into_iter().find(|call| call.id == id)
    }

    /// The entry with the second of each pair in place of the first, which was read from it.
    /// The pairs are in the order in which they stand.
    pub fn with_values(&self, edits: &[(Json, Json)]) -> Option<Arc<Entry>> {
        Some(Entry::read(self.api, self.json.spliced(edits)?))
    }
}

impl History {
    /// The call that a result in the entry at `index` answers.
    pub fn call_before(&self, index: usize, id: &str) -> Option<PastCall> {
        let earlier = self.entries.get(..index)?.iter().rev();
        earlier.take(MAX_DISTANCE).find_map(|entry| entry.call(id))
    }

    /// Whether the reply at or before the entry at `index` has several calls with this id.
    pub fn shares_id_in_reply(&self, index: usize, id: &str) -> bool {
        let earlier = self.entries.iter().take(index + 1).rev().take(MAX_DISTANCE);
        let earlier = earlier.skip_while(|entry| entry.role != Role::Assistant);
        let reply = earlier.take_while(|entry| entry.role == Role::Assistant);
        let mut calls = reply
            .flat_map(|entry| &entry.calls)
            .filter(|call| call.id == id);
        calls.nth(1).is_some()
    }

    /// The call that has this id after `skipped` others have, and its result if there is one yet.
    pub fn call_and_result(
        &self,
        id: &str,
        skipped: usize,
    ) -> Option<(PastCall, Option<ToolResult>)> {
        let (mut entries, mut uses) = (self.entries.iter(), 0);
        let call = entries.find_map(|entry| {
            let call = entry.call(id)?;
            uses += entry.calls.iter().filter(|it| it.id == id).count().max(1);
            (uses > skipped).then_some(call)
        })?;
        let mut results = entries.take(MAX_DISTANCE).flat_map(|entry| entry.results());
        Some((call, results.find(|result| result.call_id == id)))
    }

    /// Puts an edited form of the entry at `index` in its place.
    pub fn put(&mut self, index: usize, edited: Arc<Entry>) {
        if let Some(entry) = self.entries.get_mut(index) {
            *entry = edited;
            self.edited = true;
        }
    }
}
