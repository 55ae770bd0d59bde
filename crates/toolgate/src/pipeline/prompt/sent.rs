//! Reads the prompt from the very bytes that go upstream. Most of them are the client's, whose
//! prompt has been read, so they are compared and stepped over instead of being parsed again.

use bytes::Bytes;
use toolgate_wire::{Api, Entry, History, Json, Request, Role};

use super::{KnownTools, MAX_SINGLE_ENTRIES, Part, Piece, Prompt, Reader, system_key};

/// How many of the client's entries in a row may have been changed before one is recognised again.
const LOOK_AHEAD: usize = 8;

/// The client's request, of which a body was made.
pub(super) struct Original<'a> {
    pub request: &'a Request,
    pub history: &'a History,
    pub prompt: &'a Prompt,
    /// The `tools` array that is expected in the body.
    pub tools: Option<(&'a Json, KnownTools)>,
    /// The tools that are expected as `xml_tools`, which the chat template puts in the prompt.
    pub xml_tools: Option<(&'a Json, KnownTools)>,
}

/// What is left of a JSON text that is known to be valid.
struct Cursor(Bytes);

impl Cursor {
    fn skip_punctuation(&mut self) {
        let is_between = |byte: &&u8| matches!(byte, b',' | b':') || byte.is_ascii_whitespace();
        let length = self.0.iter().take_while(is_between).count();
        self.0 = self.0.slice(length..);
    }

    /// Steps over `text` if that comes next.
    fn skip(&mut self, text: &[u8]) -> bool {
        let is_next = self.0.starts_with(text);
        if is_next {
            self.0 = self.0.slice(text.len()..);
            self.skip_punctuation();
        }
        is_next
    }

    /// Steps over `texts` if they all come next.
    fn skip_all(&mut self, texts: [&[u8]; 3]) -> bool {
        let mut ahead = Cursor(self.0.clone());
        let are_next = texts.iter().all(|text| ahead.skip(text));
        if are_next {
            *self = ahead;
        }
        are_next
    }

    /// `None` at the end of an object or an array.
    fn value(&mut self) -> Option<Json> {
        let value = Json::leading(&self.0)?;
        self.0 = self.0.slice(value.bytes().len()..);
        self.skip_punctuation();
        Some(value)
    }
}

impl Original<'_> {
    pub fn prompt_of(&self, body: &Bytes) -> Option<Prompt> {
        let (api, mut reader) = (self.request.api(), Reader::default());
        let history_key = if api == Api::Responses {
            "input"
        } else {
            "messages"
        };
        let own_system = self.request.get(system_key(api));
        let (mut tools, mut system, mut entries) = (None, None, Vec::new());
        let mut cursor = Cursor(body.slice(body.iter().position(|byte| *byte == b'{')?..));
        cursor.skip(b"{");
        while let Some(key) = cursor.value() {
            let key = key.as_str()?;
            if key == "tools" {
                let expected = self.tools.filter(|(it, _)| cursor.skip(it.bytes()));
                tools = match expected {
                    Some((_, known)) => Some(known),
                    None => Some(cursor.value()?)
                        .filter(|it| it.items().next().is_some())
                        .map(|it| reader.size_up(&it)),
                };
            } else if key == "chat_template_kwargs" {
                let is_ours = |(array, _): (&Json, _)| {
                    cursor.skip_all([b"{\"xml_tools\"", array.bytes(), b"}"])
                };
                if !self.xml_tools.is_some_and(is_ours) {
                    cursor.value()?;
                }
                tools = self.xml_tools.map(|(_, known)| known).or(tools);
            } else if key == system_key(api) {
                let same = own_system.filter(|it| cursor.skip(it.bytes())).cloned();
                system = same
                    .or_else(|| cursor.value())
                    .filter(|it| it.text() != "null");
            } else if key == history_key && cursor.skip(b"[") {
                entries = self.entries(&mut cursor, &mut reader);
            } else if key == history_key {
                let message =
                    Json::object([("role", Json::of("user")), ("content", cursor.value()?)]);
                let entry = Entry::of(api, message);
                entries = vec![(entry.role, reader.read_entry(&entry))];
            } else {
                cursor.value()?;
            }
        }
        reader.open(tools, system.as_ref());
        for (role, piece) in entries {
            reader.add_entry(role, piece);
        }
        reader.prompt.is_opaque |= self.prompt.is_opaque;
        Some(reader.finish(self.request))
    }

    fn entries(&self, cursor: &mut Cursor, reader: &mut Reader) -> Vec<(Role, Piece)> {
        let (own, mut next, mut entries) = (self.history.entries(), 0, Vec::new());
        while !cursor.skip(b"]") {
            let is_next =
                |entry: &Entry| entry.json().is_object() && cursor.skip(entry.json().bytes());
            if let Some(ahead) = own[next..].iter().take(LOOK_AHEAD).position(is_next) {
                let (index, entry) = (next + ahead, &own[next + ahead]);
                entries.push((
                    entry.role,
                    self.piece(index)
                        .unwrap_or_else(|| reader.read_entry(entry)),
                ));
                next = index + 1;
            } else if let Some(json) = cursor.value() {
                let entry = Entry::of(self.request.api(), json);
                entries.push((entry.role, reader.read_entry(&entry)));
            } else {
                break;
            }
        }
        entries
    }

    /// The client's entry at `index`, if it has a block to itself.
    fn piece(&self, index: usize) -> Option<Piece> {
        let at = self.prompt.first_entry + index;
        // The last block may have the marker of the whole request.
        let is_plain = index < MAX_SINGLE_ENTRIES && at + 1 < self.prompt.blocks.len();
        let block = self.prompt.blocks.get(at).filter(|_| is_plain)?;
        Some(Piece {
            hash: block.hash,
            tokens: block.end - self.prompt.tokens_of(at),
            marker: block.marker,
            holds_tools: block.part == Part::Tools,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn request(body: String) -> Request {
        Request::parse(Api::Messages, body.into(), |_| None).unwrap()
    }

    #[test]
    fn stepping_over_the_client_s_bytes_gives_the_prompt_that_parsing_does() {
        let mut random = fastrand::Rng::with_seed(16);
        let message = |random: &mut fastrand::Rng| {
            let role = ["system", "user", "assistant"][random.usize(..3)];
            json!({"role": role, "content": "a \"word\"] ".repeat(random.usize(..4))})
        };
        for _ in 0..300 {
            let messages: Vec<Value> = (0..random.usize(..30))
                .map(|_| message(&mut random))
                .collect();
            let mut body =
                json!({"n": 1, "messages": messages, "system": "Be brief.", "tools": [{}]});
            let client = request(body.to_string());
            for _ in 0..random.usize(..6) {
                let messages = body["messages"].as_array_mut().unwrap();
                let at = random.usize(..=messages.len());
                let end = (at + random.usize(..12)).min(messages.len());
                messages.splice(at..end, [message(&mut random)]);
            }
            let sent = request(if random.bool() {
                body.to_string()
            } else {
                format!("{body:#}")
            });
            let original = Original {
                request: &client,
                history: &client.history(),
                prompt: &Prompt::read(&client, &client.history(), None),
                tools: None,
                xml_tools: None,
            };
            let parsed = Prompt::read(&sent, &sent.history(), None);
            assert_eq!(original.prompt_of(&sent.to_bytes()), Some(parsed));
        }
    }
}
