//! A Chat message: put together from its deltas, and rewritten as the stages have left it.

use super::content::{self, Content};
use crate::{Json, Object, json::Growing, reply::event::Delta};

/// An object that grows by deltas. Text is joined, list entries that continue each other are
/// merged, and any other member is replaced; so reasoning comes out as it came, whatever a provider
/// calls it.
#[derive(Default)]
pub(super) struct Merged {
    members: Vec<(String, Member)>,
}

enum Member {
    Content(Content),
    Text(Growing),
    List(Vec<Merged>),
    Other(Json),
}

/// Members that are repeated, not continued.
const LABELS: [&str; 6] = ["role", "type", "id", "format", "channel", "name"];

/// More distinct members than any provider sends.
const MAX_MEMBERS: usize = 64;

impl Merged {
    /// The entries of a list continue each other only if `is_delta`.
    pub(super) fn absorb(&mut self, said: &Json, is_delta: bool) {
        self.absorb_members(&said.edit(), true, is_delta);
    }

    fn absorb_members(&mut self, delta: &Object, is_top: bool, is_delta: bool) {
        for (key, value) in delta
            .members()
            .filter(|(key, value)| key != "tool_calls" && **value != Json::NULL)
        {
            let fresh = match value {
                _ if is_top && key == "content" => Member::Content(Content::default()),
                text if text.is_string() && !LABELS.contains(&key.as_str()) => {
                    Member::Text(Growing::default())
                }
                list if is_top && list.is_array() && list.items().all(|item| item.is_object()) => {
                    Member::List(Vec::new())
                }
                _ => Member::Other(Json::NULL),
            };
            let position = self
                .members
                .iter()
                .position(|(known, _)| *known == key)
                .unwrap_or(self.members.len());
            if position == self.members.len() && position < MAX_MEMBERS {
                self.members.push((key, fresh));
            }
            match self.members.get_mut(position) {
                Some((_, Member::Content(content))) => content.push(value),
                Some((_, Member::Text(text))) => text.push(value),
                Some((key, Member::List(list))) => {
                    for item in value.items() {
                        add_entry(list, &item, is_delta && continues(key, list, &item));
                    }
                }
                Some((_, Member::Other(other))) => *other = value.detached(),
                None => {}
            }
        }
    }

    fn label(&self, key: &str) -> Option<Json> {
        self.members.iter().find_map(|member| match member {
            (known, Member::Other(value)) if known == key => Some(value.clone()),
            _ => None,
        })
    }

    pub(super) fn to_json(&self) -> Json {
        Json::object(self.members.iter().filter_map(|(key, part)| {
            let value = match part {
                Member::Content(content) => content.to_json(),
                Member::Text(text) => text.to_json(),
                Member::List(list) if list.is_empty() => return None,
                Member::List(list) => {
                    Json::array(&list.iter().map(Merged::to_json).collect::<Vec<_>>())
                }
                Member::Other(other) => other.clone(),
            };
            Some((key.as_str(), value))
        }))
    }
}

/// Whether a delta's member does the same however often it comes.
pub(super) fn is_repeatable(key: &str, value: &Json) -> bool {
    LABELS.contains(&key) || matches!(&value.bytes()[..], b"null" | b"\"\"" | b"[]")
}

/// Whether `item` goes on with the last entry of the list `key`. Only reasoning comes in pieces
/// without an index.
fn continues(key: &str, list: &[Merged], item: &Json) -> bool {
    let [index, kind, data] = item.pick(["index", "type", "data"]);
    let may_be_piece = data.is_none() && (index.is_some() || key == "reasoning_details");
    let is_alike = |last: &Merged| last.label("index") == index && last.label("type") == kind;
    may_be_piece && list.last().is_some_and(is_alike)
}

fn add_entry(list: &mut Vec<Merged>, item: &Json, continues_last: bool) {
    if !continues_last {
        list.push(Merged::default());
    }
    if let Some(last) = list.last_mut() {
        last.absorb_members(&item.edit(), false, true);
    }
}

/// The text of one message, gathered from its deltas as the stages have left them.
#[derive(Default)]
pub(crate) struct Rewrite {
    text: Growing,
    set_apart: Growing,
    is_touched: bool,
}

impl Rewrite {
    pub fn add(&mut self, delta: &Delta) {
        delta.text.iter().for_each(|it| self.text.push(it));
        delta
            .set_apart
            .iter()
            .for_each(|it| self.set_apart.push(it));
        self.is_touched |= delta.replaced.is_some() || delta.set_apart.is_some();
    }

    /// The reasoning that was set apart, and the text.
    pub fn strings(&self) -> [Json; 2] {
        [self.set_apart.to_json(), self.text.to_json()]
    }

    pub fn is_touched(&self) -> bool {
        self.is_touched
    }

    pub fn applied(&self, message: &Json) -> Json {
        if !self.is_touched {
            return message.clone();
        }
        let set_apart = (!self.set_apart.is_empty()).then(|| self.set_apart.to_json());
        rewritten(message, &Some(self.text.to_json()), &set_apart)
    }
}

/// A message or a delta with `text` in place of its own, and `set_apart` after its reasoning.
pub(super) fn rewritten(message: &Json, text: &Option<Json>, set_apart: &Option<Json>) -> Json {
    let mut message = message.edit();
    let old = message.get("content").cloned().unwrap_or(Json::NULL);
    let new = content::with_text(&old, text.as_ref().unwrap_or(&Json::EMPTY_STRING));
    if new != old {
        message.set("content", new);
    }
    if let Some(set_apart) = set_apart {
        let key = match message.get("reasoning") {
            Some(_) if message.get("reasoning_content").is_none() => "reasoning",
            _ => "reasoning_content",
        };
        let reasoning = message.get(key).unwrap_or(&Json::NULL).concat(set_apart);
        message.set(key, reasoning);
    }
    message.to_json()
}
