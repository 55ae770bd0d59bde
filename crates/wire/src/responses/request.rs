//! Reads a Responses request into a Chat one.

use std::sync::Arc;

use crate::{
    Json, Request,
    chat::request::Part,
    history::opened::Item,
    json::members::{filled, items, present, text},
    translate::{
        carried::Field,
        compaction::{self, Compaction},
        items as shapes,
        options::ChatRequest,
        stored::{self, Recall},
        toolbox::Defined,
        untranslatable::Untranslatable,
    },
};

/// The members that are translated, or that mean something only to a Responses server.
const OWN_MEMBERS: &str = "input instructions max_output_tokens reasoning text \
    previous_response_id store include metadata client_metadata truncation stream_options \
    max_tool_calls top_logprobs context_management background background_options moderation \
    prompt_cache_options prompt_cache_retention access_programs storage_routing image";

pub(crate) fn read(
    request: &Request,
    recall: Recall,
    chat: &mut ChatRequest,
) -> Result<(), Untranslatable> {
    for key in ["conversation", "prompt", "background"] {
        if request
            .get(key)
            .is_some_and(|value| value.bytes() != "false")
        {
            return Err(Untranslatable::Unsupported(key));
        }
    }
    if let Some(instructions) = request.get("instructions") {
        chat.turns.system(instructions.clone());
    }
    if request
        .get("input")
        .is_some_and(|it| !it.is_string() && !it.is_array())
    {
        return Err(invalid("`input` must be a string or an array"));
    }
    for list in stored::earlier(request, recall)? {
        for (position, json) in list.items().enumerate() {
            read_at(position, &Item::open(json), request, recall, chat)?;
        }
    }
    for (position, entry) in request.history().entries().iter().enumerate() {
        read_at(position, &entry.item(), request, recall, chat)?;
    }
    read_options(request, chat)
}

/// Reads the item at `position` of its list, or the one that it refers to.
fn read_at(
    position: usize,
    item: &Item,
    request: &Request,
    recall: Recall,
    chat: &mut ChatRequest,
) -> Result<(), Untranslatable> {
    let result = if stored::is_reference(item.kind.as_ref(), item.role.as_ref(), &item.json) {
        let referred = stored::referred(&text(&item.json.get("id")), recall)?;
        read_item(&Item::open(referred), request, chat)
    } else {
        read_item(item, request, chat)
    };
    result.map_err(|error| match error {
        Untranslatable::Invalid(why) => invalid(&format!("input[{position}]: {why}")),
        other => other,
    })
}

fn invalid(why: &str) -> Untranslatable {
    Untranslatable::Invalid(why.to_owned())
}

fn read_item(item: &Item, request: &Request, chat: &mut ChatRequest) -> Result<(), Untranslatable> {
    let kind = text(&item.kind);
    if let Some((name, arguments)) = shapes::as_function(&kind, &item.json, &chat.toolbox) {
        let id = item
            .call_id
            .as_ref()
            .ok_or_else(|| invalid("a call needs a `call_id`"))?;
        chat.turns.call(id, &name, arguments);
        return Ok(());
    }
    match &*kind {
        "message" | "" => return read_message(item, chat),
        "reasoning" => read_reasoning(item, chat),
        "additional_tools" => {
            for note in define(item, chat).notes {
                chat.turns.note(note);
            }
        }
        "tool_search_output" => {
            let Defined { flat_names, notes } = define(item, chat);
            let result = Part::Text(shapes::search_result(&flat_names, &notes));
            let is_clients = text(&item.json.get("execution")) != "server";
            if let Some(id) = item.call_id.as_ref().filter(|_| is_clients) {
                chat.turns.result(id, false, vec![result]);
            }
        }
        result if shapes::is_result(result) => read_result(item, chat),
        "compaction" => {
            let summary = compaction::open(&item.json);
            let summary = summary.ok_or(Untranslatable::Unsupported("compaction"))?;
            chat.turns.user(Part::Text(summary));
        }
        "compaction_trigger" => {
            chat.turns
                .user(Part::Text(Json::of(compaction::INSTRUCTION)));
            chat.compaction = Some(Compaction::read(&item.json, request.get("input")));
        }
        // Codex has more kinds of message, such as those between agents.
        _ if item.content.is_some() => {
            for part in parts(&item.content, chat) {
                chat.turns.user(part);
            }
        }
        other => chat.left_out.add(other),
    }
    Ok(())
}

fn define(item: &Item, chat: &mut ChatRequest) -> Defined {
    let tools = item.json.get("tools");
    Arc::make_mut(&mut chat.toolbox).define(items(&tools), &mut chat.left_out)
}

fn read_message(item: &Item, chat: &mut ChatRequest) -> Result<(), Untranslatable> {
    let role = text(&item.role);
    if !matches!(&*role, "user" | "assistant" | "system" | "developer") {
        return Err(invalid(
            "`role` must be user, assistant, system or developer",
        ));
    }
    if item
        .content
        .as_ref()
        .is_some_and(|it| !it.is_string() && !it.is_array())
    {
        return Err(invalid("`content` must be a string or an array"));
    }
    for part in parts(&item.content, chat) {
        match (&*role, part) {
            ("assistant", Part::Text(own)) => chat.turns.assistant_text(Some(own)),
            ("system" | "developer", Part::Text(own)) => chat.turns.system(own),
            (_, part) => chat.turns.user(part),
        }
    }
    Ok(())
}

fn read_reasoning(item: &Item, chat: &mut ChatRequest) {
    let [summary, sealed] = item.json.pick(["summary", "encrypted_content"]);
    let sealed = text(&sealed);
    let has_content = items(&item.content).next().is_some();
    for part in items(if has_content { &item.content } else { &summary }) {
        chat.turns
            .reasoning(Field::of_signature(&sealed), part.get("text"));
    }
    chat.turns.carried(&sealed);
}

fn read_result(item: &Item, chat: &mut ChatRequest) {
    let parts = parts(&item.output, chat);
    let is_patch = text(&item.kind) == "apply_patch_call_output";
    let is_error = is_patch && text(&item.json.get("status")) == "failed";
    match item.call_id.clone().or_else(|| filled(item.json.get("id"))) {
        Some(id) => chat.turns.result(&id, is_error, parts),
        None => parts.into_iter().for_each(|part| chat.turns.user(part)),
    }
}

/// The content of a message, or the output of a call.
fn parts(content: &Option<Json>, chat: &mut ChatRequest) -> Vec<Part> {
    match content {
        Some(own) if own.is_string() => vec![Part::Text(own.clone())],
        Some(own) if own.is_array() => own.items().map(|it| part(&it, chat)).collect(),
        Some(other) => vec![Part::Text(Json::of(&other.text()))],
        None => Vec::new(),
    }
}

fn part(part: &Json, chat: &mut ChatRequest) -> Part {
    let [kind, own, refusal, url, detail, name, file, audio] = part.pick([
        "type",
        "text",
        "refusal",
        "image_url",
        "detail",
        "filename",
        "file_data",
        "input_audio",
    ]);
    if let Some(own) = own.or(refusal).filter(Json::is_string) {
        Part::Text(own)
    } else if url.is_some() {
        let detail = detail.filter(|it| it.is("low") || it.is("high"));
        Part::media("image_url", present([("url", url), ("detail", detail)]))
    } else if file.is_some() {
        Part::media("file", present([("filename", name), ("file_data", file)]))
    } else if let Some(audio) = audio {
        Part::media("input_audio", audio)
    } else if kind.is_none() {
        // A shell's output is a list of plain objects.
        Part::Text(Json::of(&part.text()))
    } else {
        chat.left_out.add(&text(&kind));
        Part::left_out(&text(&kind))
    }
}

fn read_options(request: &Request, chat: &mut ChatRequest) -> Result<(), Untranslatable> {
    let member = |key| request.get(key).cloned();
    chat.pass_on(request, OWN_MEMBERS)?;
    chat.set("max_tokens", member("max_output_tokens"));
    chat.set(
        "reasoning_effort",
        member("reasoning").and_then(|it| it.get("effort")),
    );
    let [format, verbosity] = member("text")
        .unwrap_or(Json::NULL)
        .pick(["format", "verbosity"]);
    chat.set("verbosity", verbosity);
    // The tools stay, since they open the prompt that the server has cached.
    if chat.compaction.is_some() {
        chat.set("tool_choice", Some(Json::of("none")));
        return Ok(());
    }
    chat.set_format(format);

    let Some(choice) = member("tool_choice") else {
        return Ok(());
    };
    match choice.as_str().as_deref() {
        Some("required") => chat.require_a_call()?,
        Some("none") => chat.set("tool_choice", Some(choice.clone())),
        Some(_) => {}
        None if choice.has_type("allowed_tools") => allow_only(&choice, chat)?,
        None => chat.set("tool_choice", Some(naming(&choice, chat)?)),
    }
    Ok(())
}

/// A built-in tool is named by its type.
fn naming(tool: &Json, chat: &ChatRequest) -> Result<Json, Untranslatable> {
    let [namespace, name, kind] = tool.pick(["namespace", "name", "type"]);
    chat.naming(&text(&namespace), &text(&name.or(kind)))
}

fn allow_only(choice: &Json, chat: &mut ChatRequest) -> Result<(), Untranslatable> {
    let [mode, tools] = choice.pick(["mode", "tools"]);
    let allowed: Vec<Json> = items(&tools)
        .filter_map(|it| naming(&it, chat).ok())
        .collect();
    let choice = if !allowed.is_empty() {
        let allowed = present([("mode", mode), ("tools", Some(Json::array(&allowed)))]);
        Json::object([
            ("type", Json::of("allowed_tools")),
            ("allowed_tools", allowed),
        ])
    } else if text(&mode) == "required" {
        return Err(Untranslatable::Choice("one of `allowed_tools`".to_owned()));
    } else {
        Json::of("none")
    };
    chat.set("tool_choice", Some(choice));
    Ok(())
}
