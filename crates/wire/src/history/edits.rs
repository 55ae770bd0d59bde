//! Edits to what a user said and what tools returned.

use std::collections::HashMap;

use super::{History, Role, query::without_injected_blocks};
use crate::{Api, Call, Json};

impl History {
    /// Puts a paragraph before the user's last words in a message. What stands before those, such
    /// as an agent's reminders or a document, may be shared with other conversations.
    pub fn prepend_text(&mut self, index: usize, text: &str) {
        let Some(entry) = self.entries.get(index) else {
            return;
        };
        let paragraph = Json::of(&format!("{text}\n\n"));
        if let Some(own) = entry.content.as_ref().filter(|own| own.is_string()) {
            return self.replace(index, entry.json.with("content", paragraph.concat(own)));
        }
        let mut parts = entry.parts();
        for part in parts.iter_mut().rev() {
            let Some(own) = part.get("text").filter(Json::is_string) else {
                continue;
            };
            if !without_injected_blocks(&own.as_str().unwrap_or_default()).is_empty() {
                *part = part.with("text", paragraph.concat(&own));
                return self.replace(index, entry.json.with("content", Json::array(&parts)));
            }
        }
    }

    /// Replaces each text of a tool result for which `change`, shown the call, returns another.
    pub fn rewrite_results(&mut self, change: impl Fn(&Call, &str) -> Option<String>) {
        let (id_key, content_key) = match self.api {
            Api::Chat => ("tool_call_id", "content"),
            Api::Responses => ("call_id", "output"),
            Api::Messages => ("tool_use_id", "content"),
        };
        let mut calls: HashMap<String, Call> = HashMap::new();
        for index in 0..self.entries.len() {
            let entry = &self.entries[index];
            calls.extend(
                entry
                    .calls
                    .iter()
                    .map(|call| (call.id.clone(), call.clone())),
            );
            let result = |result: &Json| {
                let call = calls.get(&result.string(id_key)?)?;
                let content = rewritten(&result.get(content_key)?, &|text| change(call, text))?;
                Some(result.with(content_key, content))
            };
            let changed = match (entry.role, &entry.content) {
                (Role::Other, _) => result(&entry.json),
                (Role::User, Some(blocks)) if self.api == Api::Messages => {
                    with_items(blocks, result).map(|blocks| entry.json.with("content", blocks))
                }
                _ => None,
            };
            if let Some(changed) = changed {
                self.replace(index, changed);
            }
        }
    }
}

/// A result's content, be it a string or parts; `None` if no text changes.
fn rewritten(content: &Json, change: &dyn Fn(&str) -> Option<String>) -> Option<Json> {
    if let Some(text) = content.as_str() {
        return Some(Json::of(&change(&text)?));
    }
    with_items(content, |part| {
        Some(part.with("text", Json::of(&change(&part.string("text")?)?)))
    })
}

fn with_items(list: &Json, change: impl Fn(&Json) -> Option<Json>) -> Option<Json> {
    let (mut items, mut is_changed) = (Vec::new(), false);
    for item in list.items() {
        let changed = change(&item);
        is_changed |= changed.is_some();
        items.push(changed.unwrap_or(item));
    }
    is_changed.then(|| Json::array(&items))
}
