//! The members of a Chat request other than its messages and tools, and what to do when an upstream
//! refuses one. Chat servers differ in which they take, and a translated client cannot know.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    failure::{Failure, Untranslatable},
    names::LeftOut,
    toolbox::Toolbox,
};
use crate::{Json, Request, chat::request::Transcript, json::members::present};

/// Without these the reply would not be what the client asked for.
const ESSENTIAL: [&str; 9] = [
    "model",
    "messages",
    "tools",
    "tool_choice",
    "stream",
    "stop",
    "response_format",
    "chat_template_kwargs",
    "max_completion_tokens",
];

/// How servers say that they do not take a member.
const REFUSING: [&str; 8] = [
    "unsupported",
    "not support",
    "unknown",
    "unrecognized",
    "unexpected",
    "not permitted",
    "not allowed",
    "extra_forbidden",
];

/// The members with text in them that Chat servers define: those of OpenAI, vLLM, SGLang,
/// llama.cpp and Ollama, OpenRouter, and other hosts.
const CHAT_MEMBERS: &str = "
    logit_bias modalities prediction prompt_cache_key reasoning_effort response_format
        safety_identifier service_tier stop user verbosity web_search_options
    allowed_token_ids bad_words cache_salt chat_template chat_template_kwargs guided_choice
        guided_grammar guided_json guided_regex mm_processor_kwargs stop_token_ids
        structured_outputs vllm_xargs
    custom_params ebnf lora_path regex
    dry_sequence_breakers grammar json_schema keep_alive lora options reasoning_format samplers
        think
    models plugins provider reasoning route session_id transforms usage
    extra_body nvext search_parameters thinking venice_parameters";

const MAX_TOKENS: &str = "max_tokens";
const EFFORT: &str = "reasoning_effort";

/// A Chat request while it is being made.
pub(crate) struct Draft {
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) transcript: Transcript,
    pub(crate) left_out: LeftOut,
    /// The members other than `model`, `stream`, `messages` and `tools`.
    pub(crate) options: Vec<(String, Json)>,
}

impl Draft {
    pub(crate) fn set(&mut self, key: &str, value: Option<Json>) {
        self.options.extend(value.map(|it| (key.to_owned(), it)));
    }

    /// Passes on the members that belong in a Chat request, and reports the others but the API's
    /// `own`. A client adds members for its maker's servers alone, and those can hold anything.
    pub(crate) fn pass_on(&mut self, request: &Request, own: &str) -> Result<(), Untranslatable> {
        const MAX_MEMBERS: usize = 256;
        for (position, (key, value)) in request.members().enumerate() {
            if position == MAX_MEMBERS {
                let why = format!("a request may have at most {MAX_MEMBERS} members");
                return Err(Untranslatable::Invalid(why));
            }
            let is_own = ["model", "messages", "tools", "tool_choice", "stream", "n"]
                .into_iter()
                .chain(own.split_whitespace())
                .any(|known| known == key);
            if is_own || *value == Json::NULL {
                continue;
            }
            // A number or a switch tunes the server, and can say nothing of the user.
            let holds_text = value.is_string() || value.is_array() || value.is_object();
            if holds_text && !CHAT_MEMBERS.split_whitespace().any(|known| known == key) {
                self.left_out.add(&key);
            } else {
                self.options.push((key, value.clone()));
            }
        }
        Ok(())
    }

    pub(crate) fn require_a_call(&mut self) -> Result<(), Untranslatable> {
        if self.toolbox.functions().next().is_none() {
            return Err(Untranslatable::Choice("a tool".to_owned()));
        }
        self.set("tool_choice", Some(Json::of("required")));
        Ok(())
    }

    /// The Chat `tool_choice` that names a tool.
    pub(crate) fn naming(&self, namespace: &str, name: &str) -> Result<Json, Untranslatable> {
        let flat_name = self.toolbox.flat_name(namespace, name);
        if !self.toolbox.offers(&flat_name) {
            return Err(Untranslatable::Choice(format!("`{name:.64}`")));
        }
        let function = Json::object([("name", Json::of(&flat_name))]);
        Ok(Json::object([
            ("type", Json::of("function")),
            ("function", function),
        ]))
    }

    /// Asks for structured output, given as either API's `format`.
    pub(crate) fn set_format(&mut self, format: Option<Json>) {
        let format = format.unwrap_or(Json::NULL);
        let [name, description, schema, strict] =
            format.pick(["name", "description", "schema", "strict"]);
        if format.has_type("json_object") {
            self.set("response_format", Some(format));
        } else if format.has_type("json_schema") {
            let schema = present([
                ("name", name.or(Some(Json::of("response")))),
                ("description", description),
                ("schema", schema),
                ("strict", strict),
            ]);
            let format = [("type", Json::of("json_schema")), ("json_schema", schema)];
            self.set("response_format", Some(Json::object(format)));
        }
    }
}

/// A change to a translated request that gets it past an upstream's refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Concession {
    /// The upstream does not take this member.
    Drop(String),
    /// It does not take this `reasoning_effort`, but may take another.
    DropEffort(Json),
    /// It calls `max_tokens` `max_completion_tokens`.
    RenameMaxTokens,
    /// `max_tokens` is more than it can give, so its own limit is the lower one.
    DropMaxTokens,
}

impl Concession {
    /// What the error asks for, if the request has it to give.
    pub fn asked_by(status: u16, error: &[u8], request: &Bytes) -> Option<Concession> {
        if !matches!(status, 400 | 422) {
            return None;
        }
        let request = Json::unchecked(request.clone()).edit();
        let failure = Failure::read(status, error);
        let said = failure.message().to_ascii_lowercase();
        let names = |key: &str| {
            let mut words = said.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
            words.any(|word| word == key)
        };
        let is_refusal = REFUSING.iter().any(|words| said.contains(words));
        if request.get(MAX_TOKENS).is_some() {
            if is_refusal && names("max_completion_tokens") {
                return Some(Concession::RenameMaxTokens);
            }
            let limits = ["too large", "range", "less than", "at most", "exceed"];
            let is_too_large = names(MAX_TOKENS) && limits.iter().any(|it| said.contains(it));
            if failure.prompt_fits().unwrap_or(is_too_large) {
                return Some(Concession::DropMaxTokens);
            }
        }
        // Servers take different values of it, and Ollama speaks only of thinking.
        let is_about_effort = names(EFFORT) || said.contains("not support thinking");
        let effort = request.get(EFFORT).filter(|it| it.bytes().len() <= 64);
        if let Some(effort) = effort.filter(|_| is_about_effort) {
            return Some(Concession::DropEffort(effort.detached()));
        }
        let mut keys = request
            .members()
            .filter(|it| *it.1 != Json::NULL)
            .map(|it| it.0);
        keys.find(|key| {
            is_refusal && key != MAX_TOKENS && !ESSENTIAL.contains(&&**key) && names(key)
        })
        .map(Concession::Drop)
    }

    /// Whether it holds for the model's other requests too.
    pub fn is_lasting(&self) -> bool {
        *self != Concession::DropMaxTokens
    }

    /// The body of a Chat request with these changes, and the members that it lost.
    pub fn apply_all(concessions: &[Concession], body: &Bytes) -> (Bytes, Vec<String>) {
        if concessions.is_empty() {
            return (body.clone(), Vec::new());
        }
        let mut request = Json::unchecked(body.clone()).edit();
        let mut lost = LeftOut::default();
        for concession in concessions {
            let key = match concession {
                Concession::Drop(key) => key,
                Concession::DropEffort(own) if request.get(EFFORT) == Some(own) => EFFORT,
                Concession::DropEffort(_) => continue,
                Concession::RenameMaxTokens | Concession::DropMaxTokens => MAX_TOKENS,
            };
            match request.remove(key) {
                Some(limit) if *concession == Concession::RenameMaxTokens => {
                    request.set("max_completion_tokens", limit);
                }
                Some(_) => lost.add(key),
                None => {}
            }
        }
        (request.to_json().bytes().clone(), lost.0)
    }
}
