//! What whole and streamed Chat replies share: building a message from parts, and reading calls out of its text.

use super::{ROUND_SEPARATOR, TextCalls};
use crate::{
    Call, Json,
    dialect::{CallParser, Piece},
    json::Growing,
};

/// An object that grows by deltas. Text is joined, list entries that continue each other are merged, and any other
/// member is replaced; so reasoning comes out as it came, whatever a provider calls it.
#[derive(Default)]
pub(super) struct Merged {
    members: Vec<(String, Part)>,
}

enum Part {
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
        self.absorb_at(delta, true);
    }

    fn absorb_at(&mut self, delta: &Json, is_top: bool) {
        for (key, value) in delta
            .edit()
            .members()
            .filter(|(key, value)| key != "tool_calls" && **value != Json::NULL)
        {
            let fresh = match value {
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
                Some((_, Part::Text(text))) => text.push(value),
                Some((_, Part::List(list))) => {
                    value.items().for_each(|item| continue_list(list, &item))
                }
                Some((_, Part::Other(other))) => *other = value.detached(),
                None => {}
            }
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

    /// The assistant message for the history.
    pub(super) fn spoken(&self, calls: &[Call]) -> Json {
        let mut message = Json::literal(r#"{"role":"assistant","content":null}"#).edit();
        for (key, value) in self
            .to_json()
            .edit()
            .members()
            .filter(|(key, value)| key != "content" || !value.is(""))
        {
            message.set(&key, value.clone());
        }
        if !calls.is_empty() {
            message.set(
                "tool_calls",
                Json::array(&calls.iter().map(Call::replayable).collect::<Vec<_>>()),
            );
        }
        message.to_json()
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
        last.absorb_at(item, false);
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

    /// Reads a message or a delta, and returns the text that the client can have now.
    pub(super) fn read(&mut self, message: &Json, is_last: bool) -> String {
        let [content, reasoning, other_reasoning] =
            message.pick(["content", "reasoning_content", "reasoning"]);
        if let Some(reasoning) = reasoning.or(other_reasoning) {
            self.parser
                .push_reasoning(&reasoning.as_str().unwrap_or_default());
        }
        let mut pieces = Vec::new();
        self.parser.push(
            &content
                .as_ref()
                .map(crate::history::text_of)
                .unwrap_or_default(),
            &mut pieces,
        );
        if is_last {
            self.parser.finish(&mut pieces);
        }
        let mut visible = String::new();
        for piece in pieces {
            let call = match piece {
                Piece::Text(text) => {
                    visible.push_str(&text);
                    continue;
                }
                Piece::Call { name, arguments } => Call::from_text(name, &arguments, None),
                Piece::Broken { name, text, why } => Call::from_text(name, &text, Some(why)),
            };
            self.calls.push(call.in_choice(self.choice));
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
