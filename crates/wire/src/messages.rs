//! Anthropic's Messages API.

pub(crate) mod reader;
pub(crate) mod relay;
pub(crate) mod request;
pub(crate) mod writer;

use crate::{Json, json::members::present};

/// An entry of a Chat server's list of models, with the members that Messages clients read.
/// `created_at` is the entry's `created` as an RFC 3339 time.
pub fn model_entry(model: &Json, created_at: &str) -> Json {
    let [id, name, vllm, openrouter, meta] =
        model.pick(["id", "name", "max_model_len", "context_length", "meta"]);
    let context = vllm.or(openrouter).or_else(|| meta?.get("n_ctx"));
    present([
        ("type", Some(Json::of("model"))),
        ("id", id.clone()),
        ("display_name", name.or(id)),
        ("created_at", Some(Json::of(created_at))),
        ("lifecycle", Some(Json::of("active"))),
        ("max_input_tokens", context),
    ])
}
