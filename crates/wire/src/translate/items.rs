//! Every kind of call and result that a Responses client handles, as a plain function's, and back.

use toolgate_mend::FREEFORM_INPUT;

use super::{
    builtin, calls,
    toolbox::{Kind, Toolbox},
};
use crate::{
    Json,
    json::members::{filled, present, text},
};

/// The flat name and the string of arguments of an input item; `None` unless it is a call that the
/// client was to run.
pub(crate) fn as_function(kind: &str, item: &Json, toolbox: &Toolbox) -> Option<(String, Json)> {
    let builtin = builtin::called_by(kind);
    let key = match kind {
        "function_call" => "arguments",
        "custom_tool_call" => "input",
        _ => builtin?.arguments,
    };
    let [namespace, name, mut arguments, execution] =
        item.pick(["namespace", "name", key, "execution"]);
    if text(&execution) == "server" {
        return None;
    }
    if kind == "custom_tool_call" {
        arguments = Some(present([(FREEFORM_INPUT, arguments)]));
    }
    let name = builtin.map_or(text(&name), |it| it.tool.into());
    Some((
        toolbox.flat_name(&text(&namespace), &name),
        calls::replayable(arguments),
    ))
}

/// Whether an input item of this type answers such a call with an `output`.
pub(crate) fn is_result(kind: &str) -> bool {
    kind.strip_suffix("_output").is_some_and(|call| {
        matches!(call, "function_call" | "custom_tool_call") || builtin::called_by(call).is_some()
    })
}

/// What the model is told of the tools that a client's search found.
pub(crate) fn search_result(flat_names: &[String], notes: &[Json]) -> Json {
    if flat_names.is_empty() {
        return Json::of("No tools were found.");
    }
    let mut result = format!("You can now call {}.", flat_names.join(", "));
    for note in notes.iter().filter_map(Json::as_str) {
        result += "\n\n";
        result += &note;
    }
    Json::of(&result)
}

/// A `function_call` item under a flat name, as the item that the client expects for that tool.
pub(crate) fn restored(item: &Json, toolbox: &Toolbox) -> Json {
    let [name, arguments] = item.pick(["name", "arguments"]);
    let Some(tool) = toolbox.called(&text(&name)) else {
        return item.clone();
    };
    let arguments = filled(arguments).unwrap_or(Json::of(""));
    let mut item = item.edit();
    item.set("name", Json::of(&tool.name));
    if !tool.namespace.is_empty() {
        item.set("namespace", Json::of(&tool.namespace));
    }
    match tool.kind {
        Kind::Function => {}
        Kind::Freeform => {
            item.remove("arguments");
            item.set("type", Json::of("custom_tool_call"));
            item.set("input", calls::freeform_input(tool, &arguments));
        }
        Kind::Builtin(builtin) => {
            item.remove("name");
            item.remove("arguments");
            item.set("type", Json::of(builtin.call));
            let mut arguments = calls::as_object(&arguments);
            match builtin.tool {
                "tool_search" => item.set("execution", Json::of("client")),
                "local_shell" => {
                    let env = arguments.get("env").unwrap_or(Json::literal("{}"));
                    arguments = arguments.with("type", Json::of("exec")).with("env", env);
                }
                _ => {}
            }
            item.set(builtin.arguments, arguments);
        }
    }
    item.to_json()
}
