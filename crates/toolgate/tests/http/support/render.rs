//! Writes a scripted reply in one API's terms, whole or as a stream of small deltas.

use serde_json::{Value, json};

use super::reply::{Part, Step};
use super::{Api, Finish, Reply, Seen, Usage, merged, rules};

const DELTA_CHARS: usize = 5;
const CREATED: u64 = 1_700_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Reasoning,
    Text,
    Call,
}

/// A content block, an output item or a part of a Chat message.
struct Block {
    kind: Kind,
    id: String,
    name: String,
    /// For a call, its arguments.
    text: String,
}

/// A point in a stream. Numbers are indexes of blocks.
enum Moment {
    Start,
    Open(usize),
    Delta(usize, String),
    Close(usize),
    End,
    Error(String),
    Step(Step),
}

pub(super) struct Rendering<'a> {
    api: Api,
    request: &'a Seen,
    pub(super) id: String,
    blocks: Vec<Block>,
    moments: Vec<Moment>,
    finish: Finish,
    usage: Usage,
}

impl<'a> Rendering<'a> {
    /// `serial` makes the ids unique.
    pub(super) fn new(api: Api, request: &'a Seen, reply: &Reply, serial: u64) -> Self {
        let prefix = ["chatcmpl-", "resp_", "msg_"][api as usize];
        let calls = reply
            .parts
            .iter()
            .any(|part| matches!(part, Part::Call { .. }));
        let mut this = Self {
            api,
            request,
            id: format!("{prefix}{serial}"),
            blocks: Vec::new(),
            moments: vec![Moment::Start],
            finish: reply
                .finish
                .unwrap_or(if calls { Finish::Calls } else { Finish::Stop }),
            usage: reply.usage.unwrap_or(Usage {
                input: 100,
                output: 10,
                cached: 0,
            }),
        };
        for part in &reply.parts {
            match part {
                Part::Reasoning(text) => this.add(Kind::Reasoning, "", text, serial),
                Part::Text(text) => this.add(Kind::Text, "", text, serial),
                Part::Call { name, arguments } => this.add(Kind::Call, name, arguments, serial),
                Part::Error(message) => this.moments.push(Moment::Error(message.clone())),
                Part::Step(step) => this.moments.push(Moment::Step(step.clone())),
            }
        }
        this.close_block();
        this.moments.push(Moment::End);
        this
    }

    fn add(&mut self, kind: Kind, name: &str, text: &str, serial: u64) {
        if kind == Kind::Call || self.blocks.last().is_none_or(|last| last.kind != kind) {
            self.close_block();
            let prefix = if self.api == Api::Messages {
                "toolu"
            } else {
                "call"
            };
            let number = format!("{serial}_{}", self.blocks.len());
            let id = if kind == Kind::Call {
                format!("{prefix}_{number}")
            } else {
                number
            };
            self.moments.push(Moment::Open(self.blocks.len()));
            self.blocks.push(Block {
                kind,
                id,
                name: name.to_owned(),
                text: String::new(),
            });
        }
        let index = self.blocks.len() - 1;
        self.blocks[index].text.push_str(text);
        let chars: Vec<char> = text.chars().collect();
        self.moments.extend(
            chars
                .chunks(DELTA_CHARS)
                .map(|delta| Moment::Delta(index, String::from_iter(delta))),
        );
    }

    fn close_block(&mut self) {
        self.moments
            .extend(self.blocks.len().checked_sub(1).map(Moment::Close));
    }

    fn calls(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| block.kind == Kind::Call)
    }

    pub(super) fn call_ids(&self) -> Vec<String> {
        self.calls().map(|call| call.id.clone()).collect()
    }

    pub(super) fn whole(&self) -> Value {
        let reason = self.api.finish_name(self.finish);
        let items: Vec<Value> = self
            .blocks
            .iter()
            .map(|block| self.item(block, true))
            .collect();
        let members = match self.api {
            Api::Chat => {
                json!({"choices": [{"index": 0, "message": self.chat_message(), "finish_reason": reason}]})
            }
            Api::Responses => json!({
                "status": if reason.is_some() { "incomplete" } else { "completed" },
                "incomplete_details": reason.map(|reason| json!({"reason": reason})),
                "output": items,
            }),
            Api::Messages => json!({"content": items, "stop_reason": reason}),
        };
        merged(
            merged(self.envelope(), members),
            json!({"usage": self.usage(self.usage.output)}),
        )
    }

    pub(super) fn stream(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut sequence = 0..;
        for moment in &self.moments {
            let events = match self.api {
                Api::Chat => self.chat_events(moment),
                Api::Responses => self.responses_events(moment),
                Api::Messages => self.messages_events(moment),
            };
            for mut event in events {
                if self.api == Api::Responses {
                    event["sequence_number"] = sequence.next().into();
                }
                let name = event["type"]
                    .as_str()
                    .map(|name| format!("event: {name}\n"))
                    .unwrap_or_default();
                steps.push(Step::Send(format!("{name}data: {event}\n\n").into()));
            }
            match moment {
                Moment::Step(step) => steps.push(step.clone()),
                Moment::Error(_) => break,
                Moment::End if self.api == Api::Chat => {
                    steps.push(Step::Send("data: [DONE]\n\n".into()))
                }
                _ => {}
            }
        }
        steps
    }

    /// The reply before it has any content.
    fn envelope(&self) -> Value {
        let members = match self.api {
            Api::Chat => json!({"object": "chat.completion", "created": CREATED}),
            Api::Responses => json!({
                "object": "response", "created_at": CREATED, "status": "in_progress", "error": null,
                "incomplete_details": null, "output": [], "usage": null,
                "instructions": self.request.json["instructions"],
                "previous_response_id": self.request.json["previous_response_id"],
                "tools": self.request.tools(),
                "tool_choice": self.request.json.get("tool_choice").unwrap_or(&json!("auto")),
                "parallel_tool_calls": self.request.json["parallel_tool_calls"] != false,
            }),
            Api::Messages => json!({
                "type": "message", "role": "assistant", "content": [], "stop_reason": null, "stop_sequence": null,
                "usage": self.usage(1),
            }),
        };
        merged(
            json!({"id": self.id, "model": self.request.json["model"]}),
            members,
        )
    }

    fn usage(&self, output: u64) -> Value {
        let Usage { input, cached, .. } = self.usage;
        match self.api {
            Api::Chat => json!({
                "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
                "prompt_tokens_details": {"cached_tokens": cached},
            }),
            Api::Responses => json!({
                "input_tokens": input, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output,
                "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": input + output,
            }),
            Api::Messages => json!({
                "input_tokens": input - cached, "cache_creation_input_tokens": 0, "cache_read_input_tokens": cached,
                "output_tokens": output,
            }),
        }
    }

    /// A block as it is when `done`, or else as it is announced.
    fn item(&self, block: &Block, done: bool) -> Value {
        let Block { kind, id, name, .. } = block;
        let text = if done { &block.text } else { "" };
        let status = if done { "completed" } else { "in_progress" };
        let parts = Vec::from_iter(done.then(|| part(*kind, text)));
        match (self.api, kind) {
            (Api::Chat, _) => {
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": text}})
            }
            (Api::Responses, Kind::Reasoning) => {
                json!({"id": format!("rs_{id}"), "type": "reasoning", "summary": parts})
            }
            (Api::Responses, Kind::Text) => json!({
                "id": format!("msg_{id}"), "type": "message", "status": status, "role": "assistant", "content": parts,
            }),
            (Api::Responses, Kind::Call) => json!({
                "id": format!("fc_{id}"), "type": "function_call", "status": status, "call_id": id, "name": name,
                "arguments": text,
            }),
            (Api::Messages, Kind::Reasoning) => {
                let signature = done.then(|| rules::signature(self.request, usize::MAX, text));
                json!({"type": "thinking", "thinking": text, "signature": signature.unwrap_or_default()})
            }
            (Api::Messages, Kind::Text) => json!({"type": "text", "text": text}),
            (Api::Messages, Kind::Call) => {
                let input = serde_json::from_str(text).unwrap_or_else(|_| json!({}));
                json!({"type": "tool_use", "id": id, "name": name, "input": input})
            }
        }
    }

    fn chat_message(&self) -> Value {
        let joined = |kind| {
            let texts = self
                .blocks
                .iter()
                .filter(|block| block.kind == kind)
                .map(|block| block.text.clone());
            texts.reduce(|a, b| a + &b)
        };
        let mut message = json!({"role": "assistant", "content": joined(Kind::Text)});
        if let Some(reasoning) = joined(Kind::Reasoning) {
            message["reasoning_content"] = reasoning.into();
        }
        if self.calls().next().is_some() {
            message["tool_calls"] = self.calls().map(|call| self.item(call, true)).collect();
        }
        message
    }

    fn chat_events(&self, moment: &Moment) -> Vec<Value> {
        let chunk = |members| {
            merged(
                merged(self.envelope(), json!({"object": "chat.completion.chunk"})),
                members,
            )
        };
        let choice = |delta, reason: Option<&str>| {
            chunk(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}))
        };
        let call = |at: usize, members| {
            let index = self.blocks[..at]
                .iter()
                .filter(|block| block.kind == Kind::Call)
                .count();
            json!({"tool_calls": [merged(json!({"index": index}), members)]})
        };
        let delta: Value = match moment {
            Moment::Start => json!({"role": "assistant", "content": ""}),
            Moment::Open(at) if self.blocks[*at].kind == Kind::Call => {
                call(*at, self.item(&self.blocks[*at], false))
            }
            Moment::Delta(at, text) => match self.blocks[*at].kind {
                Kind::Reasoning => json!({"reasoning_content": text}),
                Kind::Text => json!({"content": text}),
                Kind::Call => call(*at, json!({"function": {"arguments": text}})),
            },
            Moment::End => {
                let mut events = vec![choice(json!({}), self.api.finish_name(self.finish))];
                if self.request.json["stream_options"]["include_usage"] == true {
                    events.push(chunk(
                        json!({"choices": [], "usage": self.usage(self.usage.output)}),
                    ));
                }
                return events;
            }
            Moment::Error(message) => return vec![self.api.error(500, message)],
            _ => return Vec::new(),
        };
        vec![choice(delta, None)]
    }

    fn responses_events(&self, moment: &Moment) -> Vec<Value> {
        let response = |name: &str, response| json!({"type": format!("response.{name}"), "response": response});
        match moment {
            Moment::Start => vec![
                response("created", self.envelope()),
                response("in_progress", self.envelope()),
            ],
            Moment::Open(at) | Moment::Delta(at, _) | Moment::Close(at) => {
                self.item_events(*at, moment)
            }
            Moment::End => vec![response(
                super::string(&self.whole()["status"]),
                self.whole(),
            )],
            Moment::Error(message) => {
                vec![
                    json!({"type": "error", "code": "server_error", "message": message, "param": null}),
                ]
            }
            Moment::Step(_) => Vec::new(),
        }
    }

    fn item_events(&self, at: usize, moment: &Moment) -> Vec<Value> {
        let block = &self.blocks[at];
        let (stem, field, part_names) = match block.kind {
            Kind::Reasoning => (
                "reasoning_summary_text",
                "text",
                Some(("reasoning_summary_part", "summary_index")),
            ),
            Kind::Text => (
                "output_text",
                "text",
                Some(("content_part", "content_index")),
            ),
            Kind::Call => ("function_call_arguments", "arguments", None),
        };
        let event = |stem: &str, stage: &str, members| {
            merged(
                json!({"type": format!("response.{stem}.{stage}"), "output_index": at}),
                members,
            )
        };
        let mut place = json!({"item_id": self.item(block, false)["id"]});
        if let Some((_, index)) = part_names {
            place[index] = 0.into();
        }
        let inner = |stem, stage, members| event(stem, stage, merged(place.clone(), members));
        let item = |stage, done| {
            Some(event(
                "output_item",
                stage,
                json!({"item": self.item(block, done)}),
            ))
        };
        let part = |stage, text| {
            part_names.map(|(stem, _)| inner(stem, stage, json!({"part": part(block.kind, text)})))
        };
        let events = match moment {
            Moment::Open(_) => vec![item("added", false), part("added", "")],
            Moment::Delta(_, text) => vec![Some(inner(stem, "delta", json!({"delta": text})))],
            _ => vec![
                Some(inner(stem, "done", json!({field: block.text}))),
                part("done", &block.text),
                item("done", true),
            ],
        };
        events.into_iter().flatten().collect()
    }

    fn messages_events(&self, moment: &Moment) -> Vec<Value> {
        let delta = |at: usize, delta: Value| json!({"type": "content_block_delta", "index": at, "delta": delta});
        match moment {
            Moment::Start => {
                vec![
                    json!({"type": "message_start", "message": self.envelope()}),
                    json!({"type": "ping"}),
                ]
            }
            Moment::Open(at) => {
                let block = self.item(&self.blocks[*at], false);
                vec![json!({"type": "content_block_start", "index": at, "content_block": block})]
            }
            Moment::Delta(at, text) => vec![match self.blocks[*at].kind {
                Kind::Reasoning => delta(*at, json!({"type": "thinking_delta", "thinking": text})),
                Kind::Text => delta(*at, json!({"type": "text_delta", "text": text})),
                Kind::Call => delta(
                    *at,
                    json!({"type": "input_json_delta", "partial_json": text}),
                ),
            }],
            Moment::Close(at) => {
                let block = self.item(&self.blocks[*at], true);
                let signed = block
                    .get("signature")
                    .map(|s| delta(*at, json!({"type": "signature_delta", "signature": s})));
                signed
                    .into_iter()
                    .chain([json!({"type": "content_block_stop", "index": at})])
                    .collect()
            }
            Moment::End => {
                let delta = json!({"stop_reason": self.api.finish_name(self.finish), "stop_sequence": null});
                let usage = json!({"output_tokens": self.usage.output});
                vec![
                    json!({"type": "message_delta", "delta": delta, "usage": usage}),
                    json!({"type": "message_stop"}),
                ]
            }
            Moment::Error(message) => vec![self.api.error(500, message)],
            Moment::Step(_) => Vec::new(),
        }
    }
}

/// The one part of a Responses message or reasoning summary.
fn part(kind: Kind, text: &str) -> Value {
    match kind {
        Kind::Reasoning => json!({"type": "summary_text", "text": text}),
        _ => json!({"type": "output_text", "text": text, "annotations": []}),
    }
}
