//! A tool call and its result, in each API's shape.

use crate::{Api, Json, tools::qualified_name};

/// The member under which a triage verdict rides on a call.
pub(crate) const NOTE: &str = "toolgate_triage";
const TOOLSET: &str = "toolset_name";

/// A tool call from a reply or from the history. Members that we do not know stay on it.
#[derive(Clone, Debug)]
pub struct Call {
    /// What the result refers to.
    pub id: String,
    /// The tool, with its namespace if it has one.
    pub name: String,
    /// Why a call written as text could not be read. Its arguments are then the block as it was
    /// written.
    pub broken: Option<&'static str>,
    api: Api,
    /// Whether a history shows it as the text that it was, whatever its arguments.
    is_shown_as_text: bool,
    pub(crate) choice: u64,
    pub(crate) raw: Json,
}

impl Call {
    /// Reads a Chat `tool_calls` entry, a Responses item or a Messages block; `None` if it is not a
    /// call.
    pub(crate) fn read(api: Api, raw: &Json) -> Option<Call> {
        let text = |json: Option<Json>| {
            json.and_then(|json| json.as_str().map(String::from))
                .unwrap_or_default()
        };
        let (id, name) = match api {
            Api::Chat => {
                let [id, function, custom] = raw.pick(["id", "function", "custom"]);
                (text(id), text(function.or(custom)?.get("name")))
            }
            Api::Responses => {
                let [kind, id, name, namespace] =
                    raw.pick(["type", "call_id", "name", "namespace"]);
                kind.filter(|kind| kind.is("function_call"))?;
                (text(id), qualified_name(&text(namespace), &text(name)))
            }
            Api::Messages => {
                let [kind, id, name, toolset] = raw.pick(["type", "id", "name", TOOLSET]);
                kind.filter(|kind| kind.is("tool_use"))?;
                // No tool's name has a dot, so a member is never taken for the client's function.
                let toolset = toolset.map(|toolset| text(Some(toolset)) + ".");
                (text(id), toolset.unwrap_or_default() + &text(name))
            }
        };
        Some(Call {
            id,
            name,
            broken: None,
            api,
            is_shown_as_text: false,
            choice: 0,
            raw: raw.clone(),
        })
    }

    /// A call that was written as text. `arguments` are an object, unless it is `broken`.
    pub(crate) fn from_text(
        api: Api,
        name: String,
        arguments: &str,
        broken: Option<&'static str>,
    ) -> Call {
        let id = new_id();
        let (quoted_id, quoted_name) = (Json::of(&id), Json::of(&name));
        let raw = match api {
            Api::Chat => {
                let function = [("name", quoted_name), ("arguments", Json::of(arguments))];
                Json::object([
                    ("id", quoted_id),
                    ("type", Json::of("function")),
                    ("function", Json::object(function)),
                ])
            }
            Api::Responses => Json::object([
                ("id", Json::of(&format!("fc_{id}"))),
                ("type", Json::of("function_call")),
                ("status", Json::of("completed")),
                ("call_id", quoted_id),
                ("name", quoted_name),
                ("arguments", Json::of(arguments)),
            ]),
            Api::Messages => {
                let input = Json::parse(arguments.to_owned()).ok();
                let input = input.filter(|_| broken.is_none());
                Json::object([
                    ("type", Json::of("tool_use")),
                    ("id", quoted_id),
                    ("name", quoted_name),
                    ("input", input.unwrap_or_else(|| Json::of(arguments))),
                ])
            }
        };
        Call {
            id,
            name,
            broken,
            api,
            is_shown_as_text: false,
            choice: 0,
            raw,
        }
    }

    /// The same, from a model that reads its history's calls as text too.
    pub(crate) fn shown_as_text(self, is_shown_as_text: bool) -> Call {
        Call {
            is_shown_as_text,
            ..self
        }
    }

    /// Whether it names its namespace, as only a Responses call can.
    pub fn has_namespace(&self) -> bool {
        self.raw.get("namespace").is_some()
    }

    /// Whether it calls a member of one of the provider's toolsets, which no request lists by name.
    pub fn is_to_toolset(&self) -> bool {
        self.raw.get(TOOLSET).is_some()
    }

    /// The function that it calls; `None` for a member of a toolset.
    pub(crate) fn function(&self) -> Option<&str> {
        (!self.is_to_toolset()).then_some(&self.name)
    }

    /// The same Chat call, with the id and type that a result and a history need. Some servers give
    /// neither.
    pub(crate) fn identified(mut self) -> Call {
        if self.api == Api::Chat && self.id.is_empty() {
            self.id = new_id();
            self.raw = self.raw.with("id", Json::of(&self.id));
        }
        if self.api == Api::Chat && self.raw.pick(["type", "custom"]) == [None, None] {
            self.raw = self.raw.with("type", Json::of("function"));
        }
        self
    }

    /// Which of a Chat reply's choices it belongs to.
    pub fn choice(&self) -> u64 {
        self.choice
    }

    pub(crate) fn in_choice(self, choice: u64) -> Call {
        Call { choice, ..self }
    }

    /// The arguments as JSON text, which may be malformed.
    pub fn arguments(&self) -> String {
        let arguments = match self.api {
            Api::Chat => self
                .raw
                .get("function")
                .and_then(|function| function.get("arguments")),
            Api::Responses => self.raw.get("arguments"),
            Api::Messages => self.raw.get("input"),
        };
        arguments
            .map(|json| json.as_str().unwrap_or_else(|| json.text()).into_owned())
            .unwrap_or_default()
    }

    /// The same call, to another tool.
    pub fn redirected(&self, namespace: Option<&str>, name: &str, arguments: &Json) -> Call {
        let mut raw = self.raw.edit();
        match self.api {
            Api::Chat => {
                let function = raw.get("function").cloned().unwrap_or(Json::NULL);
                let function = function
                    .with("name", Json::of(name))
                    .with("arguments", Json::of(&arguments.text()));
                raw.set("function", function);
            }
            Api::Responses => {
                raw.set("name", Json::of(name));
                raw.set("arguments", Json::of(&arguments.text()));
                raw.remove("namespace");
                if let Some(namespace) = namespace {
                    raw.set("namespace", Json::of(namespace));
                }
            }
            Api::Messages => {
                raw.set("name", Json::of(name));
                raw.set("input", arguments.clone());
            }
        }
        Call {
            name: qualified_name(namespace.unwrap_or_default(), name),
            raw: raw.to_json(),
            ..self.clone()
        }
    }

    /// The same call, carrying a triage verdict for the client.
    pub fn annotated(&self, note: Json) -> Call {
        Call {
            raw: self.raw.with(NOTE, note),
            ..self.clone()
        }
    }

    /// The call less its triage verdict, which an upstream would refuse; `None` if it has none.
    pub fn without_annotation(&self) -> Option<Call> {
        self.raw.get(NOTE).map(|_| Call {
            raw: self.raw.without(NOTE),
            ..self.clone()
        })
    }

    /// The same call as the text that the model wrote, to be delivered as text.
    pub fn as_text(&self) -> Call {
        let text = toolgate_textcalls::write_call(&self.name, &self.arguments());
        let why = Some("it was not allowed");
        Call::from_text(self.api, self.name.clone(), &text, why).in_choice(self.choice)
    }

    /// The call as it can stand in a history, where some servers refuse arguments that are not an
    /// object.
    pub(crate) fn replayable(&self) -> Json {
        let is_fit = self.is_shown_as_text
            || self.raw.get("custom").is_some()
            || Json::parse(self.arguments()).is_ok_and(|arguments| arguments.is_object());
        let raw = if is_fit {
            self.raw.clone()
        } else {
            let namespace = self.raw.string("namespace");
            let name = self.raw.string("name").unwrap_or_else(|| self.name.clone());
            self.redirected(namespace.as_deref(), &name, &Json::literal("{}"))
                .raw
        };
        // Some servers number the calls of a whole reply too.
        match raw.get("index") {
            Some(_) => raw.without("index"),
            None => raw,
        }
    }

    /// The result of this call: a Chat message, a Responses item or a Messages block.
    pub(crate) fn result(&self, text: &str) -> Json {
        let (kind, id, content) = match self.api {
            Api::Chat => (("role", "tool"), "tool_call_id", "content"),
            Api::Responses => (("type", "function_call_output"), "call_id", "output"),
            Api::Messages => (("type", "tool_result"), "tool_use_id", "content"),
        };
        Json::object([
            (kind.0, Json::of(kind.1)),
            (id, Json::of(&self.id)),
            (content, Json::of(text)),
        ])
    }
}

/// Nine letters and digits meet every provider's rule for ids.
pub(crate) fn new_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(9)
        .collect()
}
