//! Reads a Messages round.

use std::collections::BTreeMap;

use crate::{
    Api, Call, Failure, Json,
    json::{
        Growing,
        members::{items, text},
    },
    reply::{
        event::{Kind, Piece, Prose},
        heard::{Heard, Part, Reader},
        prose_parts,
        stop::Stop,
    },
};

/// More members than any provider sends.
const MAX_MEMBERS: usize = 64;

#[derive(Default)]
pub(crate) struct MessagesReader {
    keeps_prose: bool,
    blocks: Vec<Block>,
    /// The latest block at each index. Some servers use an index twice.
    positions: BTreeMap<u64, usize>,
    /// The blocks of a whole message.
    whole: Option<Json>,
    container: Option<Json>,
    /// The usage of `message_start`, updated by `message_delta`.
    usage: Option<Json>,
    id: Option<String>,
    stop: Stop,
    is_over: bool,
    retained: usize,
}

struct Block {
    start: Json,
    is_call: bool,
    is_prose: bool,
    /// The strings that deltas add to, each under the block's key for it.
    texts: Vec<(&'static str, Growing)>,
    citations: Vec<Json>,
    whole_members: usize,
}

impl Block {
    fn absorb(&mut self, delta: &Json) {
        for (key, value) in delta.edit().members() {
            match key.as_str() {
                _ if *value == Json::NULL => {}
                "type" => {}
                "text" => self.append("text", value),
                "thinking" => self.append("thinking", value),
                "signature" => self.append("signature", value),
                "partial_json" => self.append("input", value),
                "content" if value.is_string() => self.append("content", value),
                "citation" => self.citations.push(value.detached()),
                // What else a delta brings, such as a compaction's state, comes whole.
                _ if self.whole_members < MAX_MEMBERS => {
                    self.whole_members += 1;
                    self.start = self.start.with(&key, value.clone());
                }
                _ => {}
            }
        }
    }

    fn append(&mut self, key: &'static str, fragment: &Json) {
        if self.texts.iter().all(|(known, _)| *known != key) {
            self.texts.push((key, Growing::default()));
        }
        if let Some((_, text)) = self.texts.iter_mut().find(|(known, _)| *known == key) {
            text.push(fragment);
        }
    }

    fn to_json(&self) -> Json {
        let mut block = self.start.edit();
        // llama.cpp opens a call with no `input`.
        if self.is_call && block.get("input").is_none() {
            block.set("input", Json::literal("{}"));
        }
        for (key, text) in self.texts.iter().filter(|(_, text)| !text.is_empty()) {
            let value = match (*key, block.get(key)) {
                // Input that was cut short stays a string, so that it is never mistaken for whole.
                ("input", _) => Json::parse(text.decoded()).unwrap_or_else(|_| text.to_json()),
                ("signature", _) | (_, None) => text.to_json(),
                (_, Some(start)) => start.concat(&text.to_json()),
            };
            block.set(key, value);
        }
        if !self.citations.is_empty() {
            block.set("citations", Json::array(&self.citations));
        }
        block.to_json()
    }
}

impl MessagesReader {
    pub fn new(keeps_prose: bool) -> MessagesReader {
        MessagesReader {
            keeps_prose,
            ..MessagesReader::default()
        }
    }

    fn start_block(&mut self, index: Option<u64>, start: &Json) -> Piece {
        let (position, call) = (self.blocks.len(), Call::read(Api::Messages, start));
        let is_prose = prose_parts::is_text(start);
        self.retained += start.bytes().len() + size_of::<Block>();
        self.positions.insert(index.unwrap_or(0), position);
        self.blocks.push(Block {
            start: start.detached(),
            is_call: call.is_some(),
            is_prose,
            texts: Vec::new(),
            citations: Vec::new(),
            whole_members: 0,
        });
        Piece {
            position,
            index,
            is_call: call.is_some(),
            is_prose,
            function: call.and_then(|call| call.function().map(String::from)),
            is_held: false,
        }
    }

    /// Reads any other event that names a block.
    fn continue_block(&mut self, index: Option<u64>, delta: Option<Json>) -> Option<Piece> {
        let position = *self.positions.get(&index?)?;
        let block = self.blocks.get_mut(position)?;
        if let Some(delta) = delta.filter(|_| block.is_call || self.keeps_prose) {
            self.retained += delta.bytes().len();
            block.absorb(&delta);
        }
        Some(Piece {
            position,
            index,
            is_call: block.is_call,
            is_prose: block.is_prose,
            function: None,
            is_held: false,
        })
    }

    /// Reads what a message, or a change to it, says of the round as a whole.
    fn note_message(&mut self, message: &Json) {
        let [id, container, reason, usage] =
            message.pick(["id", "container", "stop_reason", "usage"]);
        if let Some(id) = id.as_ref().and_then(Json::as_str) {
            self.id = Some(id.into_owned());
        }
        if let Some(container) = container {
            self.container = Some(container.detached());
        }
        if let Some(reason) = reason
            .as_ref()
            .and_then(Json::as_str)
            .filter(|it| !it.is_empty())
        {
            self.stop = Stop::of(&reason);
        }
        self.note_usage(usage);
    }

    fn note_usage(&mut self, update: Option<Json>) {
        let Some(update) = update else { return };
        self.retained += update.bytes().len();
        let mut usage = self.usage.as_ref().map(Json::edit).unwrap_or_default();
        let update = update.edit();
        let counts = update.members().filter(|(_, value)| **value != Json::NULL);
        for (key, value) in counts.take(MAX_MEMBERS) {
            usage.set(&key, value.clone());
        }
        self.usage = Some(usage.to_json());
    }

    fn close(&mut self, default: Stop) {
        self.is_over = true;
        if self.stop == Stop::Cut {
            self.stop = default;
        }
    }
}

impl Reader for MessagesReader {
    fn event(&mut self, event: &Json) -> Kind {
        let [kind, index, delta] = event.pick(["type", "index", "delta"]);
        let index = index.and_then(|index| index.as_u64());
        let member = |key| event.get(key).unwrap_or(Json::NULL);
        match &*text(&kind) {
            "message_start" => {
                self.note_message(&member("message"));
                self.stop = Stop::Cut;
                Kind::Opening
            }
            "content_block_start" => Kind::Piece(self.start_block(index, &member("content_block"))),
            "message_delta" => {
                self.note_message(&delta.unwrap_or(Json::NULL));
                self.note_usage(event.get("usage"));
                Kind::Ending
            }
            "message_stop" => {
                self.close(Stop::Unsaid);
                Kind::Done
            }
            "error" => Kind::Error(Failure::read(200, event.bytes())),
            kind => {
                let delta = delta.filter(|_| kind == "content_block_delta");
                self.continue_block(index, delta)
                    .map_or(Kind::Other, Kind::Piece)
            }
        }
    }

    fn body(&mut self, body: &Json) -> Kind {
        self.note_message(body);
        self.close(Stop::Finished);
        self.whole = body.get("content");
        if self.whole.is_none() {
            self.stop = Stop::no_reply();
        }
        Kind::Ending
    }

    fn added_text(&self, event: &Json) -> Option<Json> {
        let delta = event
            .get("delta")
            .filter(|_| event.has_type("content_block_delta"))?;
        match delta.pick(["text", "thinking", "partial_json", "signature", "citation"]) {
            [text, thinking, input, None, None] => text.or(thinking).or(input),
            _ => None,
        }
    }

    fn prose(&self, event: &Json) -> Option<(Prose, Json)> {
        let [delta, start] = event.pick(["delta", "content_block"]);
        Some((Prose::Text, delta.or(start)?.get("text")?))
    }

    fn is_over(&self) -> bool {
        self.is_over
    }

    fn retained(&self) -> usize {
        self.retained
    }

    fn end(&mut self) -> Heard {
        let blocks = self
            .blocks
            .iter()
            .map(Block::to_json)
            .chain(items(&self.whole));
        let part = |(position, block)| {
            let call = Call::read(Api::Messages, &block);
            Part::new(position, block, call)
        };
        Heard {
            id: self.id.clone(),
            usage: self.usage.clone(),
            stop: self.stop.clone(),
            parts: blocks.enumerate().map(part).collect(),
            container: self.container.clone(),
            is_stored: true,
            ..Heard::default()
        }
    }
}
