//! Reads a Messages request into a Chat one.

use std::sync::Arc;

use crate::{
    Json, Request,
    chat::request::Part,
    history::{
        markers::is_billing_line,
        opened::{Block, blocks},
    },
    json::members::{filled, items, present, text},
    translate::{calls, carried::Field, options::ChatRequest, untranslatable::Untranslatable},
};

/// The members that are translated, or that mean something only to Anthropic.
const OWN_MEMBERS: &str = "system stop_sequences thinking output_config output_format metadata \
    mcp_servers cache_control context_management compaction container service_tier speed \
    inference_geo diagnostics fallbacks fallback_credit_token billing_policy resumption \
    server_timeout_minutes betas anthropic_version anthropic_beta user_profile_id workspace_id";

pub(crate) fn read(request: &Request, chat: &mut ChatRequest) -> Result<(), Untranslatable> {
    if request.get("thread").is_some() {
        return Err(Untranslatable::Unsupported("thread"));
    }
    if !request.get("messages").is_some_and(Json::is_array) {
        return Err(Untranslatable::Invalid(
            "`messages` must be an array".to_owned(),
        ));
    }
    for block in blocks(&request.get("system").cloned()) {
        read_system(&block, chat);
    }
    let mut effort = None;
    for (position, entry) in request.history().entries().iter().enumerate() {
        let message = entry.item();
        let invalid = |why| Untranslatable::Invalid(format!("messages.{position}: {why}"));
        let content = message.content.as_ref();
        if !content.is_some_and(|it| it.is_string() || it.is_array()) {
            return Err(invalid("`content` must be a string or an array"));
        }
        let role = text(&message.role);
        let read_block = |block: &Block| match &*role {
            "user" => read_user(block, chat),
            "assistant" => read_assistant(block, chat),
            "system" => {
                read_system(block, chat);
                Ok(())
            }
            _ => Err("`role` must be user, assistant or system"),
        };
        entry.try_blocks(read_block).map_err(invalid)?;
        let config = message.output_config.as_ref();
        effort = config.and_then(|config| config.get("effort")).or(effort);
    }
    read_options(request, effort, chat)
}

fn read_system(block: &Block, chat: &mut ChatRequest) {
    match (&*text(&block.kind), &block.text) {
        (_, Some(own)) if is_billing_line(own) => {
            let own = own.as_str().unwrap_or_default();
            let (_, rest) = own.split_once('\n').unwrap_or_default();
            chat.turns.system(Json::of(rest.trim_start()));
        }
        (_, Some(own)) => chat.turns.system(own.clone()),
        ("tool_addition" | "tool_removal", _) => change_tools(&block.json, chat),
        (other, _) => chat.left_out.add(other),
    }
}

fn change_tools(change: &Json, chat: &mut ChatRequest) {
    let tool = change.get("tool").unwrap_or(Json::NULL);
    let [name, definition] = tool.pick(["name", "definition"]);
    if let Some(definition) = definition {
        let toolbox = Arc::make_mut(&mut chat.toolbox);
        toolbox.define([definition].into_iter(), &mut chat.left_out);
        return;
    }
    let flat_name = chat.toolbox.flat_name("", &text(&name));
    let is_removal = change.has_type("tool_removal");
    if chat.toolbox.offers(&flat_name) == is_removal {
        Arc::make_mut(&mut chat.toolbox).set_removed(&flat_name, is_removal);
    }
}

fn read_user(block: &Block, chat: &mut ChatRequest) -> Result<(), &'static str> {
    let mut parts = Vec::new();
    if text(&block.kind) != "tool_result" {
        read_part(block, chat, &mut parts);
        parts.into_iter().for_each(|part| chat.turns.user(part));
        return Ok(());
    }
    let [id, content, is_error] = &block.result;
    let id = filled(id.clone()).ok_or("a tool_result needs a `tool_use_id`")?;
    for block in blocks(content) {
        read_part(&block, chat, &mut parts);
    }
    let is_error = is_error.as_ref().is_some_and(Json::is_true);
    chat.turns.result(&id, is_error, parts);
    Ok(())
}

fn read_part(block: &Block, chat: &mut ChatRequest, parts: &mut Vec<Part>) {
    let kind = text(&block.kind);
    if let Some(own) = &block.text {
        return parts.push(Part::Text(own.clone()));
    }
    let [source, title, context, tool] =
        block.json.pick(["source", "title", "context", "tool_name"]);
    let source = source.unwrap_or(Json::NULL);
    let [form, media_type, data, url, content] =
        source.pick(["type", "media_type", "data", "url", "content"]);
    let data = data.filter(Json::is_string);
    let data_url = |data| Json::of(&format!("data:{};base64,", text(&media_type))).concat(data);
    let image = |url| Part::media("image_url", Json::object([("url", url)]));
    parts.extend(
        [filled(title.clone()), filled(context)]
            .into_iter()
            .flatten()
            .map(Part::Text),
    );
    match (&*kind, &*text(&form), &data, url) {
        ("image", "base64", Some(data), _) => parts.push(image(data_url(data))),
        ("image", "url", _, Some(url)) => parts.push(image(url)),
        ("document", "text", Some(data), _) => parts.push(Part::Text(data.clone())),
        ("document", "base64", Some(data), _) => {
            let name = title.or(Some(Json::of("document.pdf")));
            let file = present([("filename", name), ("file_data", Some(data_url(data)))]);
            parts.push(Part::media("file", file));
        }
        ("document", "content", ..) | ("search_result", ..) => {
            parts.extend(filled(Some(source)).map(Part::Text));
            let [_, own_content, _] = &block.result;
            for inner in blocks(&content.or(own_content.clone())) {
                // These hold only text and images, which also bounds the recursion.
                if matches!(&*text(&inner.kind), "text" | "image") {
                    read_part(&inner, chat, parts);
                }
            }
        }
        ("tool_reference", ..) => {
            let name = chat.toolbox.flat_name("", &text(&tool));
            parts.push(Part::Text(Json::of(&format!("You can now call {name}."))));
        }
        _ => {
            chat.left_out.add(&kind);
            parts.push(Part::left_out(&kind));
        }
    }
}

fn read_assistant(block: &Block, chat: &mut ChatRequest) -> Result<(), &'static str> {
    let turns = &mut chat.turns;
    match &*text(&block.kind) {
        "text" => turns.assistant_text(block.text.clone()),
        "thinking" => {
            let [thinking, signature] = block.json.pick(["thinking", "signature"]);
            turns.reasoning(Field::of_signature(&text(&signature)), thinking);
        }
        "redacted_thinking" => turns.carried(&text(&block.json.get("data"))),
        "tool_use" => {
            let [id, name, input] = block.json.pick(["id", "name", "input"]);
            let (Some(id), Some(_)) = (filled(id), filled(name.clone())) else {
                return Err("a tool_use needs an `id` and a `name`");
            };
            let name = chat.toolbox.flat_name("", &text(&name));
            turns.call(&id, &name, calls::replayable(input));
        }
        "compaction" => {
            let [summary, changes] = block.json.pick(["content", "tool_changes"]);
            if let Some(summary) = filled(summary) {
                turns.forget_turns();
                turns.user(Part::Text(summary));
            }
            items(&changes).for_each(|change| change_tools(&change, chat));
        }
        other => chat.left_out.add(other),
    }
    Ok(())
}

fn read_options(
    request: &Request,
    effort: Option<Json>,
    chat: &mut ChatRequest,
) -> Result<(), Untranslatable> {
    let member = |key| request.get(key).cloned();
    chat.pass_on(request, OWN_MEMBERS)?;
    chat.set(
        "stop",
        member("stop_sequences").filter(|it| it.items().next().is_some()),
    );
    if items(&member("mcp_servers")).next().is_some() {
        chat.left_out.add("mcp_servers");
    }

    let config = member("output_config").unwrap_or(Json::NULL);
    let [format, default_effort] = config.pick(["format", "effort"]);
    chat.set_format(format.or(member("output_format")));
    let effort = reasoning_effort(member("thinking"), effort.or(default_effort));
    chat.set("reasoning_effort", effort.map(Json::of));

    let choice = member("tool_choice").unwrap_or(Json::NULL);
    let [kind, name, is_single] = choice.pick(["type", "name", "disable_parallel_tool_use"]);
    match &*text(&kind) {
        "any" => chat.require_a_call()?,
        "none" => chat.set("tool_choice", kind.clone()),
        "tool" => chat.set("tool_choice", Some(chat.naming("", &text(&name))?)),
        _ => {}
    }
    chat.set(
        "parallel_tool_calls",
        is_single.map(|it| Json::of(&!it.is_true())),
    );
    Ok(())
}

/// One of the values that most Chat servers know.
fn reasoning_effort(thinking: Option<Json>, effort: Option<Json>) -> Option<&'static str> {
    let [kind, budget] = thinking
        .unwrap_or(Json::NULL)
        .pick(["type", "budget_tokens"]);
    let budget = budget.and_then(|budget| budget.as_u64());
    match (&*text(&kind), &*text(&effort), budget) {
        ("disabled", ..) => Some("none"),
        (_, "", None) => None,
        (_, "low", _) | (_, "", Some(..4096)) => Some("low"),
        (_, "medium", _) | (_, "", Some(..16384)) => Some("medium"),
        _ => Some("high"),
    }
}
