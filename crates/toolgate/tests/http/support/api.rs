//! The three APIs, and the terms in which tests speak of all of them at once.

use serde_json::{Value, json};

use super::{list, merged, of_type, string};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    Stop,
    Calls,
    Length,
    Filtered,
}

/// `input` includes `cached`, whichever way the API counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Call {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    /// Every API, whole and then streamed.
    pub fn modes() -> impl Iterator<Item = (Self, bool)> {
        Self::ALL
            .into_iter()
            .flat_map(|api| [(api, false), (api, true)])
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }

    /// A function tool in Chat's shape, put into this API's. Any other tool is left as it is.
    pub fn tool(self, tool: &Value) -> Value {
        let Some(function) = tool["function"].as_object().filter(|_| self != Self::Chat) else {
            return tool.clone();
        };
        let mut flat = if self == Self::Responses {
            json!({"type": "function"})
        } else {
            json!({})
        };
        let beside = tool
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key != "type" && *key != "function");
        for (key, value) in function.iter().chain(beside) {
            flat[if key == "parameters" {
                self.schema_key()
            } else {
                key
            }] = value.clone();
        }
        flat
    }

    pub(super) fn schema_key(self) -> &'static str {
        if self == Self::Messages {
            "input_schema"
        } else {
            "parameters"
        }
    }

    pub fn history_key(self) -> &'static str {
        if self == Self::Responses {
            "input"
        } else {
            "messages"
        }
    }

    pub(super) fn error(self, status: u16, message: &str) -> Value {
        let kind = if status < 500 {
            "invalid_request_error"
        } else {
            "api_error"
        };
        let error = json!({"type": kind, "message": message});
        match self {
            Self::Messages => json!({"type": "error", "error": error}),
            _ => json!({"error": merged(error, json!({"param": null, "code": null}))}),
        }
    }

    /// What this API calls a finish. Responses names only those that leave a response incomplete.
    pub(super) fn finish_name(self, finish: Finish) -> Option<&'static str> {
        let names = match self {
            Self::Chat => ["stop", "tool_calls", "length", "content_filter"],
            Self::Responses => ["", "", "max_output_tokens", "content_filter"],
            Self::Messages => ["end_turn", "tool_use", "max_tokens", "refusal"],
        };
        Some(names[finish as usize]).filter(|name| !name.is_empty())
    }

    /// The calls in one message, or in one Responses item.
    pub(super) fn calls(self, message: &Value) -> Vec<Call> {
        let call = |id: &Value, name: &Value, arguments: &str| Call {
            id: string(id).to_owned(),
            name: string(name).to_owned(),
            arguments: arguments.to_owned(),
        };
        let function =
            |id, function: &Value| call(id, &function["name"], string(&function["arguments"]));
        match self {
            Self::Chat => list(&message["tool_calls"])
                .iter()
                .map(|c| function(&c["id"], &c["function"]))
                .collect(),
            Self::Responses if message["type"] == "function_call" => {
                vec![function(&message["call_id"], message)]
            }
            Self::Responses if message["type"] == "custom_tool_call" => {
                vec![call(
                    &message["call_id"],
                    &message["name"],
                    string(&message["input"]),
                )]
            }
            Self::Responses => Vec::new(),
            Self::Messages => of_type(&message["content"], "tool_use")
                .map(|block| call(&block["id"], &block["name"], &block["input"].to_string()))
                .collect(),
        }
    }

    /// The call id and content of each result in one message, or in one Responses item.
    pub(super) fn results(self, message: &Value) -> Vec<(&str, &Value)> {
        match self {
            Self::Chat if message["role"] == "tool" => {
                vec![(string(&message["tool_call_id"]), &message["content"])]
            }
            Self::Responses
                if matches!(
                    string(&message["type"]),
                    "function_call_output" | "custom_tool_call_output"
                ) =>
            {
                vec![(string(&message["call_id"]), &message["output"])]
            }
            Self::Messages => of_type(&message["content"], "tool_result")
                .map(|block| (string(&block["tool_use_id"]), &block["content"]))
                .collect(),
            _ => Vec::new(),
        }
    }
}
