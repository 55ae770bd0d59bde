//! What whole and streamed Chat replies share: building a message from parts, and reading calls out
//! of its text.

use toolgate_textcalls::{CallParser, Piece};

use super::{
    ROUND_SEPARATOR, TextCalls,
    chat_content::{self, Content},
};
use crate::{Call, Json, Object, json::Growing};

/// An object that grows by deltas. Text is joined, list entries that continue each other are
/// merged, and any other member is replaced; so reasoning comes out as it came, whatever a provider
/// calls it.
#[derive(Default)]
pub(super) struct Merged {
    members: Vec<(String, Part)>,
}

enum Part {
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
    pub(super) fn absorb(&mut self, delta: &Json) {
        self.absorb_members(&delta.edit(), true);
    }

    pub(super) fn absorb_members(&mut self, delta: &Object, is_top: bool) {
        for (key, value) in delta
            .members()
            .filter(|(key, value)| key != "tool_calls" && **value != Json::NULL)
        {
            let fresh = match value {
                _ if is_top && key == "content" => Part::Content(Content::default()),
                text if text.is_string() && !LABELS.contains(&key.as_str()) => {
                    Part::Text(Growing::default())
                }
                list if is_top && list.is_array() && list.items().all(|item| item.is_object()) => {
                    Part::List(Vec::new())
                }
                _ => Part::Other(Json::NULL),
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
                Some((_, Part::Content(content))) => content.push(value),
                Some((_, Part::Text(text))) => text.push(value),
                Some((_, Part::List(list))) => {
                    value.items().for_each(|item| continue_list(list, &item))
                }
                Some((_, Part::Other(other))) => *other = value.detached(),
                None => {}
            }
        }
    }

    /// Absorbs a delta that has only this `content`.
    pub(super) fn absorb_content(&mut self, more: &Json) {
        let mut parts = self.members.iter_mut().map(|(_, part)| part);
        match parts.find(|part| matches!(part, Part::Content(_))) {
            Some(Part::Content(content)) => content.push(more),
            _ => self.absorb(&Json::object([("content", more.clone())])),
        }
    }

    fn label(&self, key: &str) -> Option<Json> {
        self.members.iter().find_map(|member| match member {
            (known, Part::Other(value)) if known == key => Some(value.clone()),
            _ => None,
        })
    }

    pub(super) fn to_json(&self) -> Json {
        Json::object(self.members.iter().filter_map(|(key, part)| {
            let value = match part {
                Part::Content(content) => content.to_json(),
                Part::Text(text) => text.to_json(),
                Part::List(list) if list.is_empty() => return None,
                Part::List(list) => {
                    Json::array(&list.iter().map(Merged::to_json).collect::<Vec<_>>())
                }
                Part::Other(other) => other.clone(),
            };
            Some((key.as_str(), value))
        }))
    }
}

/// Whether a delta's member does the same however often it comes.
pub(super) fn is_repeatable(key: &str, value: &Json) -> bool {
    LABELS.contains(&key) || matches!(&value.bytes()[..], b"null" | b"\"\"" | b"[]")
}

fn continue_list(list: &mut Vec<Merged>, item: &Json) {
    let [index, kind, data] = item.pick(["index", "type", "data"]);
    let can_continue = index.is_some() && data.is_none();
    if !list.last().is_some_and(|last| {
        can_continue && last.label("index") == index && last.label("type") == kind
    }) {
        list.push(Merged::default());
    }
    if let Some(last) = list.last_mut() {
        last.absorb_members(&item.edit(), false);
    }
}

/// Takes the calls out of one choice's text.
pub(super) struct TextReader {
    parser: CallParser,
    choice: u64,
    pub calls: Vec<Call>,
}

impl TextReader {
    pub(super) fn new(settings: &TextCalls, choice: u64) -> TextReader {
        let parser = CallParser::new(settings.schemas.clone(), settings.in_reasoning);
        TextReader {
            parser,
            choice,
            calls: Vec::new(),
        }
    }

    /// Reads a message or a delta, and leaves in it the text that the client can have now.
    pub(super) fn filter(&mut self, message: &mut Object, is_last: bool) {
        let content = message.get("content").cloned().unwrap_or(Json::NULL);
        let reasoning_key = match message.get("reasoning") {
            Some(_) if message.get("reasoning_content").is_none() => "reasoning",
            _ => "reasoning_content",
        };
        let reasoning = message.get(reasoning_key).and_then(Json::as_str);
        let reasoning = reasoning.unwrap_or_default().into_owned();
        self.parser.push_reasoning(&reasoning);
        self.parser
            .push_reasoning(&chat_content::thinking(&content));

        let text = chat_content::text(&content);
        let visible = self.read(&text, is_last);
        if visible != text {
            message.set("content", chat_content::with_text(&content, &visible));
        }
        let set_apart = self.parser.take_reasoning();
        if !set_apart.is_empty() {
            message.set(reasoning_key, Json::of(&(reasoning + &set_apart)));
        }
    }

    /// Reads more of the text. Returns what the client can have now, as text and as reasoning.
    pub(super) fn filter_text(&mut self, text: &str) -> (String, String) {
        (self.read(text, false), self.parser.take_reasoning())
    }

    fn read(&mut self, text: &str, is_last: bool) -> String {
        let mut pieces = Vec::new();
        self.parser.push(text, &mut pieces);
        if is_last {
            self.parser.finish(&mut pieces);
        }
        let mut visible = String::new();
        for piece in pieces {
            let call = match piece {
                Piece::Text(text) if visible.is_empty() => {
                    visible = text;
                    continue;
                }
                Piece::Text(text) => {
                    visible.push_str(&text);
                    continue;
                }
                Piece::Call { name, arguments } => Call::from_text(name, &arguments, None),
                Piece::Broken { name, text, why } => Call::from_text(name, &text, Some(why)),
            };
            self.calls.push(call.in_choice(self.choice));
        }
        if is_last {
            self.calls
                .drain(..self.parser.drafts().min(self.calls.len()));
        }
        visible
    }

    pub(super) fn saw_call_in_reasoning(&self) -> bool {
        self.parser.saw_call_in_reasoning()
    }
}

/// What to put between the text so far and `next`, which starts another round.
pub(super) fn separator(ends_mid_line: bool, next: &str) -> &'static str {
    if ends_mid_line && next.starts_with(|first: char| !first.is_whitespace()) {
        ROUND_SEPARATOR
    } else {
        ""
    }
}

pub(super) fn ends_mid_line(text: &str) -> bool {
    text.ends_with(|last: char| !last.is_whitespace())
}

/// The text of one choice's broken calls, and its other calls.
pub(super) fn split_broken(calls: &[Call], choice: u64) -> (String, Vec<&Call>) {
    let (broken, whole): (Vec<&Call>, _) = calls
        .iter()
        .filter(|call| call.choice == choice)
        .partition(|call| call.broken.is_some());
    (
        broken
            .iter()
            .map(|call| call.arguments())
            .collect::<Vec<_>>()
            .join("\n"),
        whole,
    )
}
