//! A request as the upstream received it, and the prompt that a provider would cache for it.

use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use serde_json::{Value, json};

use super::{Api, Call, header, list, string, text_of};

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Null if the body is not JSON.
    pub json: Value,
    /// The provider rule that the request broke, for which it got a 400.
    pub refused: Option<String>,
    pub(super) api: Option<Api>,
}

impl Seen {
    pub(super) fn new(head: Parts, body: Bytes) -> Self {
        Self {
            api: Api::ALL
                .into_iter()
                .find(|api| head.method == Method::POST && head.uri.path().ends_with(api.path())),
            method: head.method,
            path: head.uri.to_string(),
            headers: head.headers,
            json: serde_json::from_slice(&body).unwrap_or_default(),
            body,
            refused: None,
        }
    }

    /// Requests to other paths are read as the API that they lie under, or else as Chat.
    pub fn api(&self) -> Api {
        Api::ALL
            .into_iter()
            .find(|api| self.path.contains(api.path()))
            .unwrap_or(Api::Chat)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).expect("a UTF-8 body")
    }

    pub fn tools(&self) -> &[Value] {
        list(&self.json["tools"])
    }

    /// For each tool that has a name, the object that holds it. Namespaces give their members.
    pub fn definitions(&self) -> Vec<&Value> {
        self.tools().iter().flat_map(definitions).collect()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.definitions()
            .into_iter()
            .map(|tool| string(&tool["name"]))
            .collect()
    }

    /// The object that holds a tool's name and description.
    #[track_caller]
    pub fn tool(&self, name: &str) -> &Value {
        let found = self
            .definitions()
            .into_iter()
            .find(|tool| tool["name"] == name);
        found.unwrap_or_else(|| panic!("no tool {name} among {:?}", self.tool_names()))
    }

    #[track_caller]
    pub fn schema(&self, name: &str) -> &Value {
        &self.tool(name)[self.api().schema_key()]
    }

    /// The messages, or the input items.
    pub fn messages(&self) -> Vec<Value> {
        match &self.json[self.api().history_key()] {
            Value::String(text) => vec![json!({"role": "user", "content": text})],
            messages => list(messages).to_vec(),
        }
    }

    /// All system text, wherever the API keeps it.
    pub fn system(&self) -> String {
        let fields = [
            text_of(&self.json["system"]),
            text_of(&self.json["instructions"]),
        ];
        [&fields[..], &self.texts("system"), &self.texts("developer")]
            .concat()
            .concat()
    }

    /// The text of each message of one role that has any.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let messages = self
            .messages()
            .into_iter()
            .filter(|message| message["role"] == role);
        messages
            .map(|message| text_of(&message["content"]))
            .filter(|text| !text.is_empty())
            .collect()
    }

    /// The calls in the history.
    pub fn calls(&self) -> Vec<Call> {
        self.messages()
            .iter()
            .flat_map(|message| self.api().calls(message))
            .collect()
    }

    /// The text of each tool result in the history.
    pub fn results(&self) -> Vec<String> {
        let messages = self.messages();
        messages
            .iter()
            .flat_map(|message| self.api().results(message))
            .map(|(_, content)| text_of(content))
            .collect()
    }

    /// The tools, the system text and then each message, as JSON text, so that key order counts.
    pub(super) fn prompt(&self) -> Vec<String> {
        let system = self
            .json
            .get("system")
            .unwrap_or(&self.json["instructions"]);
        let head = [json!({"tools": self.tools()}), json!({"content": system})];
        head.into_iter()
            .chain(self.messages())
            .map(|part| self.as_cached(part).to_string())
            .collect()
    }

    /// Leaves out cache markers. Messages also takes a string for one text block, which is how a
    /// client marks it.
    fn as_cached(&self, mut value: Value) -> Value {
        let Some(object) = value.as_object_mut() else {
            return value;
        };
        object.shift_remove("cache_control");
        for (key, member) in object
            .iter_mut()
            .filter(|(key, _)| *key == "content" || *key == "tools")
        {
            match member {
                Value::Array(parts) => parts
                    .iter_mut()
                    .for_each(|part| *part = self.as_cached(part.take())),
                Value::String(text) if key == "content" && self.api() == Api::Messages => {
                    *member = json!([{"type": "text", "text": text}]);
                }
                _ => {}
            }
        }
        value
    }
}

pub(super) fn definitions(tool: &Value) -> Vec<&Value> {
    match string(&tool["type"]) {
        "namespace" => list(&tool["tools"]).iter().collect(),
        kind => Some(tool.get(kind).unwrap_or(tool))
            .filter(|tool| tool.get("name").is_some())
            .into_iter()
            .collect(),
    }
}

/// Asserts that a provider's cache of `earlier` serves `later`: the same tools and system text, and
/// the earlier messages as a prefix, cache markers aside. A request that names a previous response
/// inherits its messages.
#[track_caller]
pub fn assert_extends(earlier: &Seen, later: &Seen) {
    let compared = if later.json["previous_response_id"].is_string() {
        2
    } else {
        usize::MAX
    };
    let later = later.prompt();
    for (at, part) in earlier.prompt().iter().enumerate().take(compared) {
        let what = match at {
            0 => "the tools".to_owned(),
            1 => "the system text".to_owned(),
            _ => format!("message {}", at - 2),
        };
        let now = later.get(at).map_or("", String::as_str);
        let same = part
            .chars()
            .zip(now.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let near = |text: &str| {
            text.chars()
                .skip(same.saturating_sub(80))
                .take(240)
                .collect::<String>()
        };
        assert!(
            part == now,
            "the prefix breaks in {what}:\nearlier: {}\n  later: {}",
            near(part),
            near(now)
        );
    }
}
