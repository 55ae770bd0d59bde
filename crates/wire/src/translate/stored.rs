//! What a Responses provider would have kept, for `previous_response_id` and `item_reference`.
//! A response holds only its own items and names the one before it, so a conversation's size is
//! linear and each part of it can be evicted.

use std::sync::Arc;

use super::untranslatable::Untranslatable;
use crate::{Json, Request, history::message};

/// Looks up a stored response by its id. It may refuse, to bound what one request gathers.
pub type Recall<'a> = &'a mut dyn FnMut(&str) -> Option<Arc<Stored>>;

/// One response's part of a conversation.
#[derive(Clone, Debug)]
pub struct Stored {
    previous: Option<String>,
    input: Json,
    output: Json,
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

/// The request's input as an array.
fn input_of(request: &Request) -> Json {
    match request.get("input") {
        Some(text) if text.is_string() => Json::array([&message("user", text.clone())]),
        Some(items) => items.clone(),
        None => Json::literal("[]"),
    }
}

/// The arrays of items that make up the request's conversation, oldest first.
pub(crate) fn history(request: &Request, recall: Recall) -> Result<Vec<Json>, Untranslatable> {
    let own = input_of(request);
    if !own.is_array() {
        let why = "`input` must be a string or an array";
        return Err(Untranslatable::Invalid(why.to_owned()));
    }
    let mut lists = vec![own];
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
    let mut find = || {
        let (reply_id, index) = id.split_once('_')?.1.split_once('_')?;
        recall(&response_id(reply_id))?
            .output
            .items()
            .nth(index.parse().ok()?)
    };
    find().ok_or_else(|| Untranslatable::NotFound(id.to_owned()))
}
