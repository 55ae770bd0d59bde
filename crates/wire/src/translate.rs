//! Serves Messages and Responses clients from an upstream that has only Chat Completions.
//!
//! [`to_chat`] turns the client's request into a Chat request, which is then treated like any
//! other. With its [`Translation`], a [`Reply`](crate::Reply) answers in the client's API. The Chat
//! request is a function of the client's alone, and a longer history only adds to its end, so the
//! upstream's prompt cache holds. Strings are copied as they were written, never decoded.
//!
//! [`Flat`] does the part of this that a Responses upstream without namespaces needs.

mod builtin;
pub(crate) mod calls;
pub(crate) mod carried;
pub(crate) mod compaction;
mod flat;
pub(crate) mod items;
pub(crate) mod names;
pub(crate) mod options;
pub(crate) mod stored;
pub(crate) mod toolbox;
pub(crate) mod translation;
pub(crate) mod untranslatable;

use std::sync::Arc;

use crate::{Api, Json, Request, chat::request::Turns, messages, responses};
use options::ChatRequest;

pub use crate::messages::model_entry;
pub use compaction::compaction_request;
pub use flat::{Flat, has_namespaces};
pub use stored::{Named, Recall, Stored};
pub use toolbox::Toolbox;
pub use translation::Translation;
pub use untranslatable::Untranslatable;

/// Translates a Messages or Responses request. `toolbox` is that of its `tools`.
pub fn to_chat(
    request: &Request,
    toolbox: Arc<Toolbox>,
    recall: Recall,
) -> Result<(Request, Arc<Translation>), Untranslatable> {
    let mut draft = ChatRequest {
        turns: Turns::new(toolbox.notes(), request.history().size()),
        left_out: toolbox.left_out().clone(),
        toolbox,
        options: Vec::new(),
        compaction: None,
    };
    let is_responses = request.api() == Api::Responses;
    if is_responses {
        responses::request::read(request, recall, &mut draft)?;
    } else {
        messages::request::read(request, &mut draft)?;
    }
    if draft.toolbox.is_overfull() {
        let why = format!(
            "a translated request may have at most {} tools",
            toolbox::MAX_TOOLS
        );
        return Err(Untranslatable::Invalid(why));
    }
    draft.toolbox.check_runnable(request.get("tool_choice"))?;
    let (messages, call_ids) = draft.turns.finish();
    let model = request.get("model").map(Json::detached);

    let mut chat = Request::empty(Api::Chat);
    if let Some(model) = &model {
        chat.set("model", model.clone());
    }
    if request.is_streamed() {
        chat.set("stream", Json::literal("true"));
        chat.set("stream_options", Json::literal(r#"{"include_usage":true}"#));
    }
    chat.set("messages", messages);
    for (key, value) in draft.options {
        chat.set(&key, value.detached());
    }
    chat.set_tools(draft.toolbox.chat_tools());

    let translation = Translation {
        left_out: draft.left_out,
        call_ids,
        compaction: draft.compaction,
        to_store: Stored::begin(request),
        ..Translation::new(request, draft.toolbox)
    };
    Ok((chat, Arc::new(translation)))
}
