//! Tools that a Messages client takes away in mid-conversation, with `tool_removal` blocks.

use std::collections::HashMap;

use crate::{Api, History, Json, Request, Role};

/// A `tool_addition` or `tool_removal` block: its tool, and whether it removes it.
fn change(block: &Json) -> Option<(String, bool)> {
    let [kind, tool] = block.pick(["type", "tool"]);
    let (kind, tool) = (kind?, tool?);
    let name = tool.get("definition").unwrap_or(tool).string("name")?;
    (kind.is("tool_removal") || kind.is("tool_addition")).then(|| (name, kind.is("tool_removal")))
}

impl History {
    /// The tools that have been removed and not added again, each with the entry that removed it.
    pub fn withdrawn_tools(&self) -> HashMap<String, usize> {
        let mut withdrawn = HashMap::new();
        for (index, entry) in self.entries().iter().enumerate() {
            let blocks = match (entry.role, &entry.content) {
                (Role::System, Some(content)) => Some(content.clone()),
                // A compaction opens its message, and carries the changes of what it replaces.
                (Role::Assistant, Some(content)) => {
                    content.items().next().and_then(|it| it.get("tool_changes"))
                }
                _ => None,
            };
            for block in blocks.iter().flat_map(Json::items) {
                match change(&block) {
                    Some((name, true)) => drop(withdrawn.entry(name).or_insert(index)),
                    Some((name, false)) => drop(withdrawn.remove(&name)),
                    None => {}
                }
            }
        }
        withdrawn
    }
}

impl Request {
    /// Says in words each change that refers to a tool for which `is_hidden`. The provider refuses
    /// a reference to a tool that it was not given, and giving it now would break the prefix.
    pub fn spell_out_tool_changes(&mut self, is_hidden: impl Fn(&str) -> bool) {
        let has_changes = |messages: &&Json| {
            self.api() == Api::Messages
                && memchr::memmem::find(messages.bytes(), b"\"tool_reference\"").is_some()
        };
        let Some(messages) = self.get("messages").filter(has_changes) else {
            return;
        };
        let mut messages: Vec<Json> = messages.items().collect();
        let mut is_changed = false;
        for message in &mut messages {
            let content = message.get("content").unwrap_or(Json::NULL);
            let (mut blocks, mut is_edited) = (Vec::new(), false);
            for block in content.items() {
                let edited = spelled_out(&block, &is_hidden);
                is_edited |= edited.is_some();
                blocks.push(edited.unwrap_or(block));
            }
            if is_edited {
                *message = message.with("content", Json::array(&blocks));
                is_changed = true;
            }
        }
        if is_changed {
            self.set("messages", Json::array(&messages));
        }
    }
}

fn spelled_out(block: &Json, is_hidden: &impl Fn(&str) -> bool) -> Option<Json> {
    let hidden_change = |block: &Json| {
        let is_reference = block.get("tool")?.has_type("tool_reference");
        change(block).filter(|(name, _)| is_reference && is_hidden(name))
    };
    if let Some(changes) = block.get("tool_changes") {
        let (hidden, kept): (Vec<Json>, Vec<Json>) =
            changes.items().partition(|it| hidden_change(it).is_some());
        return (!hidden.is_empty()).then(|| block.with("tool_changes", Json::array(&kept)));
    }
    let text = match hidden_change(block)? {
        (name, true) => format!("The tool {name} is no longer available."),
        (name, false) => format!("The tool {name} is available."),
    };
    // The block's cache marker stays.
    let block = block.without("tool").with("type", Json::of("text"));
    Some(block.with("text", Json::of(&text)))
}
