//! What a Responses provider would have kept, for `previous_response_id` and `item_reference`.
//! A response holds only its own items and names the one before it.

use std::sync::Arc;

use super::untranslatable::Untranslatable;
use crate::{Json, Request, history::message};

/// Looks up a stored response by its id.
pub type Recall<'a> = &'a mut dyn FnMut(&str) -> Option<Arc<Stored>>;

/// One response's part of a conversation.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The id of the response that it continues.
    pub previous: Option<String>,
    /// The array of its request's own items.
    pub input: Json,
    /// The array of the items that it answered with.
    pub output: Json,
}

/// The ids of the stored responses that a request needs, for a store that has to fetch them.
#[derive(Default)]
pub struct Named {
    /// The one that it continues.
    pub previous: Option<String>,
    /// Those whose items it refers to.
    pub referred: Vec<String>,
}

impl Named {
    /// Reads them from a request's body.
    pub fn in_body(body: &Json) -> Named {
        let mut named = Named {
            previous: body.string("previous_response_id"),
            referred: Vec::new(),
        };
        named.add_referred(&body.get("input").unwrap_or(Json::NULL));
        named
    }

    /// Adds those that an array of input items refers to.
    pub fn add_referred(&mut self, input: &Json) {
        for item in input.items() {
            let [kind, role] = item.pick(["type", "role"]);
            if is_reference(kind.as_ref(), role.as_ref(), &item) {
                let place = item.string("id").and_then(|id| place_of(&id));
                self.referred.extend(place.map(|(response, _)| response));
            }
        }
    }
}

impl Stored {
    /// Roughly the bytes that it holds.
    pub fn size(&self) -> usize {
        self.input.bytes().len() + self.output.bytes().len() + 256
    }

    /// `None` unless the request asks to be stored.
    pub(crate) fn begin(request: &Request) -> Option<Stored> {
        request.is_stored().then(|| Stored {
            previous: request.previous_response(),
            input: input_of(request).detached(),
            output: Json::NULL,
        })
    }

    pub(crate) fn finished(&self, id: &str, output: &[Json]) -> (String, Stored) {
        let output = Json::array(output);
        (
            response_id(id),
            Stored {
                output,
                ..self.clone()
            },
        )
    }
}

pub(crate) fn response_id(reply_id: &str) -> String {
    format!("resp_{reply_id}")
}

/// An item's id names its response, so items need no store of their own.
pub(crate) fn item_id(prefix: &str, reply_id: &str, index: usize) -> String {
    format!("{prefix}_{reply_id}_{index}")
}

/// The response that an item's id names, and the item's place in its output.
fn place_of(item_id: &str) -> Option<(String, usize)> {
    let (reply_id, index) = item_id.split_once('_')?.1.split_once('_')?;
    Some((response_id(reply_id), index.parse().ok()?))
}

/// Whether an input item with this `type` and `role` only names a stored one.
pub(crate) fn is_reference(kind: Option<&Json>, role: Option<&Json>, item: &Json) -> bool {
    match kind {
        Some(kind) => kind.is("item_reference"),
        None => role.is_none() && item.get("id").is_some(),
    }
}

/// The request's input as an array.
fn input_of(request: &Request) -> Json {
    match request.get("input") {
        Some(text) if text.is_string() => Json::array([&message("user", text.clone())]),
        Some(items) => items.clone(),
        None => Json::literal("[]"),
    }
}

/// The arrays of items that the request continues, oldest first.
pub(crate) fn earlier(request: &Request, recall: Recall) -> Result<Vec<Json>, Untranslatable> {
    let mut lists = Vec::new();
    let mut previous = request.previous_response();
    while let Some(id) = previous {
        let stored = recall(&id).ok_or(Untranslatable::NotFound(id))?;
        lists.extend([stored.output.clone(), stored.input.clone()]);
        previous = stored.previous.clone();
    }
    lists.reverse();
    Ok(lists)
}

/// The item that an `item_reference` stands for.
pub(crate) fn referred(id: &str, recall: Recall) -> Result<Json, Untranslatable> {
    let found =
        place_of(id).and_then(|(response, index)| recall(&response)?.output.items().nth(index));
    found.ok_or_else(|| Untranslatable::NotFound(id.to_owned()))
}
