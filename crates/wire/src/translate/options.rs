//! The members of a Chat request other than its messages and tools.

use std::sync::Arc;

use super::{
    compaction::Compaction, names::LeftOut, toolbox::Toolbox, untranslatable::Untranslatable,
};
use crate::{Json, Request, chat::request::Turns, json::members::present};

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

/// A Chat request while it is being made.
pub(crate) struct ChatRequest {
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) turns: Turns,
    pub(crate) left_out: LeftOut,
    /// The members other than `model`, `stream`, `messages` and `tools`.
    pub(crate) options: Vec<(String, Json)>,
    pub(crate) compaction: Option<Compaction>,
}

impl ChatRequest {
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
