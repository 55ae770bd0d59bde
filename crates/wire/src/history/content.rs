//! What a history says, apart from the form in which a client happens to write it.

use super::{Entry, History, Role, query::without_injected_blocks, text_of};
use crate::{Json, Round};

impl Entry {
    /// The entry as it is written.
    pub fn json(&self) -> &Json {
        &self.json
    }

    /// Its `content` member.
    pub fn content(&self) -> Option<&Json> {
        self.content.as_ref()
    }

    /// The texts of the tool results and the attachments in it, less cache markers and the blocks that agents inject.
    pub fn given_texts(&self) -> Vec<String> {
        let mut results = Vec::new();
        match self.role {
            Role::User => {
                let parts = self.content.iter().flat_map(Json::items);
                for part in parts.filter(|part| part.get("text").is_none()) {
                    add_part(&part, &mut results);
                }
            }
            Role::Other => {
                let content = self.content.clone().or_else(|| self.json.get("output"));
                add_content(&content.unwrap_or(Json::NULL), &mut results);
            }
            Role::System | Role::Assistant => {}
        }
        results.retain(|text| !text.is_empty());
        results
    }
}

fn add_content(content: &Json, results: &mut Vec<String>) {
    match content.as_str() {
        Some(text) => results.push(without_injected_blocks(&text)),
        None => results.extend(content.items().map(|part| part_text(&part))),
    }
}

fn add_part(part: &Json, results: &mut Vec<String>) {
    if part.has_type("tool_result") {
        add_content(&part.get("content").unwrap_or(Json::NULL), results);
    } else {
        results.push(part_text(part));
    }
}

fn part_text(part: &Json) -> String {
    match part.string("text") {
        Some(text) => without_injected_blocks(&text),
        None => part.without("cache_control").text().into_owned(),
    }
}

impl History {
    /// The text of the reply that starts at entry `at`, less its reasoning.
    pub fn reply_text(&self, at: usize) -> String {
        let entries = self.entries.iter().skip(at);
        let reply = entries.take_while(|entry| entry.role == Role::Assistant);
        spoken_text(reply.map(|entry| &entry.json))
    }
}

impl Round {
    /// What the model said, less its reasoning; `None` for a reply that was only watched.
    pub fn text(&self) -> Option<String> {
        (!self.spoken.is_empty()).then(|| spoken_text(self.spoken.iter()))
    }
}

fn spoken_text<'a>(items: impl Iterator<Item = &'a Json>) -> String {
    let mut text = String::new();
    for item in items {
        let [kind, content] = item.pick(["type", "content"]);
        if let Some(content) = content.filter(|_| !kind.is_some_and(|it| it.is("reasoning"))) {
            text.push_str(&text_of(&content));
        }
    }
    text
}
