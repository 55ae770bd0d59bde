//! A client's side of a conversation, in any of the three APIs.

use serde_json::{Value, json};

use super::{Answer, Api, Call, Live, list, merged};

#[derive(Clone, Debug)]
pub struct Conversation {
    pub api: Api,
    /// In Chat's shape or already in the API's. With none, the request has no `tools`.
    pub tools: Vec<Value>,
    /// The messages or input items, in the API's shape.
    pub messages: Vec<Value>,
    fields: Value,
    headers: Vec<(String, String)>,
    chained: bool,
    unanswered: Vec<Call>,
}

impl Conversation {
    pub fn new(api: Api, tools: impl IntoIterator<Item = Value>) -> Self {
        let this = Self {
            api,
            tools: tools.into_iter().collect(),
            messages: Vec::new(),
            fields: json!({"model": "test-model"}),
            headers: Vec::new(),
            chained: false,
            unanswered: Vec::new(),
        };
        match api {
            Api::Messages => this
                .with("max_tokens", 1024)
                .header("anthropic-version", "2023-06-01"),
            _ => this,
        }
    }

    /// A Chat stream also asks for usage.
    pub fn streamed(self, streamed: bool) -> Self {
        let options = (streamed && self.api == Api::Chat).then(|| json!({"include_usage": true}));
        self.with("stream", streamed.then_some(true))
            .with("stream_options", options)
    }

    pub fn model(self, model: &str) -> Self {
        self.with("model", model)
    }

    pub fn system(mut self, text: &str) -> Self {
        match self.api {
            Api::Chat => self
                .messages
                .insert(0, json!({"role": "system", "content": text})),
            Api::Responses => self.set("instructions", text),
            Api::Messages => self.set("system", text),
        }
        self
    }

    /// `auto`, `none`, `required` or a tool's name.
    pub fn tool_choice(self, choice: &str) -> Self {
        let choice = match (self.api, choice) {
            (Api::Messages, "required") => json!({"type": "any"}),
            (Api::Messages, "auto" | "none") => json!({"type": choice}),
            (_, "auto" | "none" | "required") => json!(choice),
            (Api::Chat, name) => json!({"type": "function", "function": {"name": name}}),
            (Api::Responses, name) => json!({"type": "function", "name": name}),
            (Api::Messages, name) => json!({"type": "tool", "name": name}),
        };
        self.with("tool_choice", choice)
    }

    /// Responses only: names the previous response in place of sending the history.
    pub fn chained(self) -> Self {
        Self {
            chained: self.api == Api::Responses,
            ..self
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(other, _)| other != name);
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    /// Sets a top-level field of the request, or removes it if `value` is null.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        match value.into() {
            Value::Null => drop(self.fields.as_object_mut().unwrap().shift_remove(key)),
            value => self.fields[key] = value,
        }
    }

    /// [`user`](Self::user), for a chain of builder calls.
    pub fn asking(mut self, text: &str) -> Self {
        self.user(text);
        self
    }

    pub fn user(&mut self, text: &str) {
        self.messages.push(json!({"role": "user", "content": text}));
    }

    pub fn assistant(&mut self, text: &str) {
        self.messages
            .push(json!({"role": "assistant", "content": text}));
    }

    /// Appends an answer as a client sends it back, reasoning included.
    #[track_caller]
    pub fn record(&mut self, answer: &Answer) {
        let json = &answer.ok().json;
        self.unanswered.clone_from(&answer.calls);
        match self.api {
            Api::Chat => self.messages.push(json["choices"][0]["message"].clone()),
            Api::Responses if self.chained => {
                self.messages.clear();
                self.set("previous_response_id", answer.id.as_str());
            }
            Api::Responses => self.messages.extend_from_slice(list(&json["output"])),
            Api::Messages => self
                .messages
                .push(json!({"role": "assistant", "content": json["content"]})),
        }
    }

    /// Gives this result to every call of the answer that was recorded last.
    #[track_caller]
    pub fn answer_calls(&mut self, result: &str) {
        assert!(!self.unanswered.is_empty(), "there is no call to answer");
        let results = self
            .unanswered
            .drain(..)
            .map(|Call { id, .. }| match self.api {
                Api::Chat => json!({"role": "tool", "tool_call_id": id, "content": result}),
                Api::Responses => {
                    json!({"type": "function_call_output", "call_id": id, "output": result})
                }
                Api::Messages => {
                    json!({"type": "tool_result", "tool_use_id": id, "content": result})
                }
            });
        match self.api {
            Api::Messages => self
                .messages
                .push(json!({"role": "user", "content": results.collect::<Value>()})),
            _ => self.messages.extend(results),
        }
    }

    pub fn body(&self) -> Value {
        let mut body = json!({"model": null, self.api.history_key(): self.messages});
        if !self.tools.is_empty() {
            body["tools"] = self.tools.iter().map(|tool| self.api.tool(tool)).collect();
        }
        merged(body, self.fields.clone())
    }

    pub(super) async fn open(&self, client: &reqwest::Client, origin: &str) -> Live {
        let request = client
            .post(format!("{origin}{}", self.api.path()))
            .json(&self.body());
        let request = self.headers.iter().fold(request, |request, (name, value)| {
            request.header(name, value)
        });
        Live::new(self.api, request.send().await.expect("response headers"))
    }
}
