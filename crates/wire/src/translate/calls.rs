//! A model's call as the client needs it: under an id of its own, with arguments of the right kind.

use std::collections::HashSet;

use toolgate_mend::free_text;

use super::{names::hash, toolbox::Tool};
use crate::{
    Call, Json,
    call::NOTE,
    json::members::{filled, inside},
};

/// Stands between an upstream's id and what makes it unique.
const REPEAT_MARK: &str = "_tg_";

/// The argument under which a client gets text that is not a JSON object. Its check of the
/// arguments then fails, and the model is told; guessing at them could run half a command.
const INVALID_JSON: &str = "INVALID_JSON";

/// A call from a Chat reply.
#[derive(Debug)]
pub(crate) struct ChatCall {
    pub id: Json,
    pub name: String,
    /// A string.
    pub arguments: Json,
    /// A triage verdict.
    pub note: Option<Json>,
}

impl ChatCall {
    pub(crate) fn new(call: &Call, ids: &mut Ids) -> ChatCall {
        let [id, function, note] = call.raw.pick(["id", "function", NOTE]);
        let arguments = function.and_then(|function| function.get("arguments"));
        ChatCall {
            id: ids.for_client(filled(id)),
            name: call.name.clone(),
            arguments: filled(arguments.map(|it| it.as_string())).unwrap_or(Json::of("{}")),
            note,
        }
    }
}

/// Gives out call ids. Some servers have none, and some count from 0 in every reply; clients
/// take two calls with one id for the same call.
pub(crate) struct Ids<'a> {
    reply_id: &'a str,
    taken: HashSet<u64>,
}

impl<'a> Ids<'a> {
    pub(crate) fn new(reply_id: &'a str, in_history: &[u64]) -> Ids<'a> {
        let taken = in_history.iter().copied().collect();
        Ids { reply_id, taken }
    }

    pub(crate) fn for_client(&mut self, upstream: Option<Json>) -> Json {
        // Nine letters and digits meet every provider's rule for ids.
        let fresh = hash(format!("{}{}", self.taken.len(), self.reply_id).as_bytes());
        let fresh = format!("{:09x}", fresh >> 28);
        let id = match upstream {
            Some(id) if !self.taken.contains(&hash(inside(&id))) => id,
            Some(id) => id.concat(&Json::of(&format!("{REPEAT_MARK}{fresh}"))),
            None => Json::of(&fresh),
        };
        self.taken.insert(hash(inside(&id)));
        id
    }
}

/// The id that the upstream gave to the call that the client knows by `id`.
pub(crate) fn upstream_id(id: &Json) -> Json {
    let written = inside(id);
    let mark_at = written.len().saturating_sub(REPEAT_MARK.len() + 9);
    match written.split_at_checked(mark_at) {
        Some((own, added)) if mark_at > 0 && added.starts_with(REPEAT_MARK.as_bytes()) => {
            Json::unchecked([b"\"", own, b"\""].concat().into())
        }
        _ => id.clone(),
    }
}

/// The object that a string of arguments holds.
pub(crate) fn as_object(arguments: &Json) -> Json {
    let written = arguments.as_str().unwrap_or_default();
    if matches!(written.trim(), "" | "null") {
        return Json::literal("{}");
    }
    let parsed = Json::parse(written.into_owned()).ok();
    // Some models encode their arguments twice.
    let decoded = parsed.as_ref().and_then(Json::as_str);
    let twice = decoded.and_then(|inner| Json::parse(inner.into_owned()).ok());
    twice
        .or(parsed)
        .filter(Json::is_object)
        .unwrap_or_else(|| Json::object([(INVALID_JSON, arguments.clone())]))
}

/// A string of arguments that can stand in a history, where servers parse it.
pub(crate) fn replayable(arguments: Option<Json>) -> Json {
    match arguments {
        Some(string) if string.is_string() => Json::of(&as_object(&string).text()),
        Some(object) => Json::of(&object.text()),
        None => Json::of("{}"),
    }
}

/// The text of a call to a freeform tool.
pub(crate) fn freeform_input(tool: &Tool, arguments: &Json) -> Json {
    let written = arguments.as_str().unwrap_or_default();
    let text = free_text(&tool.name, &tool.parameters().text(), &written);
    text.map_or_else(|| arguments.clone(), |text| Json::of(&text))
}
