//! An entry taken apart for translation. Finding its members means reading all of it, so a long
//! entry keeps them for the requests that follow.

use std::{borrow::Cow, sync::OnceLock};

use super::Entry;
use crate::{
    Json,
    json::members::{filled, items},
};

/// A piece is kept only for this many bytes of its entry, which bounds the memory that it adds.
const BYTES_A_PIECE: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(super) struct Opened {
    item: OnceLock<Box<Item>>,
    blocks: OnceLock<Option<Box<[Block]>>>,
}

/// The members of a Responses item or of a Messages message.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub json: Json,
    pub kind: Option<Json>,
    pub role: Option<Json>,
    pub content: Option<Json>,
    pub call_id: Option<Json>,
    pub output: Option<Json>,
    pub output_config: Option<Json>,
}

/// The members of a Messages content block. A string is a text block.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub json: Json,
    pub kind: Option<Json>,
    pub text: Option<Json>,
    /// The members of a result, which is most of a long history.
    pub result: [Option<Json>; 3],
}

impl Item {
    pub(crate) fn open(json: Json) -> Item {
        let [kind, role, content, call_id, output, output_config] = json.pick([
            "type",
            "role",
            "content",
            "call_id",
            "output",
            "output_config",
        ]);
        Item {
            json,
            kind,
            role,
            content,
            call_id: filled(call_id),
            output,
            output_config,
        }
    }
}

pub(crate) fn blocks(content: &Option<Json>) -> impl Iterator<Item = Block> + '_ {
    let string = content.clone().filter(Json::is_string).map(|string| Block {
        json: Json::NULL,
        kind: Some(Json::literal(r#""text""#)),
        text: Some(string),
        result: [None, None, None],
    });
    string.into_iter().chain(items(content).map(|json| {
        let [kind, text, result @ ..] =
            json.pick(["type", "text", "tool_use_id", "content", "is_error"]);
        let text = text.filter(Json::is_string);
        Block {
            json,
            kind,
            text,
            result,
        }
    }))
}

impl Entry {
    pub(crate) fn item(&self) -> Cow<'_, Item> {
        let open = || Item::open(self.json.clone());
        if self.json.bytes().len() < BYTES_A_PIECE {
            return Cow::Owned(open());
        }
        Cow::Borrowed(self.opened.item.get_or_init(|| Box::new(open())))
    }

    /// Gives `read` each block of its content, up to the first error.
    pub(crate) fn try_blocks<E>(
        &self,
        mut read: impl FnMut(&Block) -> Result<(), E>,
    ) -> Result<(), E> {
        let most = self.json.bytes().len() / BYTES_A_PIECE;
        let open = || {
            let all: Box<[Block]> = blocks(&self.content).take(most + 1).collect();
            (all.len() <= most).then_some(all)
        };
        match (most > 0).then(|| self.opened.blocks.get_or_init(open)) {
            Some(Some(kept)) => kept.iter().try_for_each(read),
            _ => blocks(&self.content).try_for_each(|block| read(&block)),
        }
    }
}
