//! A reply's reasoning. Where it carries a signature, a provider may check that against the prompt
//! before it.

use std::sync::Arc;

use super::{Entry, History, Role};
use crate::{Api, Json, json::members::filled};

/// A message may not be empty.
const NOTHING_SAID: Json = Json::literal(r#"{"type":"text","text":"…"}"#);

impl Entry {
    /// Whether any of its reasoning is signed.
    pub fn has_signed_reasoning(&self) -> bool {
        *self.is_signed.get_or_init(|| {
            let blocks = match self.api {
                _ if self.role != Role::Assistant => None,
                Api::Chat => self.json.get("reasoning_details"),
                Api::Responses => None,
                Api::Messages => self.content.clone(),
            };
            blocks.is_some_and(|blocks| blocks.items().any(|block| is_signed(&block)))
        })
    }

    /// The entry less its reasoning; `None` if none of that is signed.
    pub fn without_signed_reasoning(&self) -> Option<Arc<Entry>> {
        if !self.has_signed_reasoning() {
            return None;
        }
        if self.api == Api::Chat {
            let json = self.json.without("reasoning_details").without("reasoning");
            return Some(Entry::read(self.api, json));
        }
        self.without_blocks(|block| block.has_type("thinking") || is_redacted(block))
    }

    /// The entry less the reasoning that is plain text; `None` if it has none.
    pub fn without_plain_reasoning(&self) -> Option<Arc<Entry>> {
        if self.role != Role::Assistant {
            return None;
        }
        let [kind, sealed, deepseek, vllm] = (self.json).pick([
            "type",
            "encrypted_content",
            "reasoning_content",
            "reasoning",
        ]);
        let json = if kind.is_some_and(|it| it.is("reasoning")) && filled(sealed).is_none() {
            let empty = Json::literal("[]");
            self.json.with("summary", empty).without("content")
        } else if filled(deepseek).is_some() {
            // DeepSeek wants the member beside each call, if only an empty one.
            let json = self.json.with("reasoning_content", Json::EMPTY_STRING);
            json.without("reasoning")
        } else if filled(vllm).is_some() {
            self.json.without("reasoning")
        } else {
            return self.without_blocks(|block| block.has_type("thinking") && !is_signed(block));
        };
        Some(Entry::read(self.api, json))
    }

    fn without_blocks(&self, goes: impl Fn(&Json) -> bool) -> Option<Arc<Entry>> {
        let (gone, mut kept): (Vec<Json>, _) = self.parts().into_iter().partition(goes);
        if kept.is_empty() {
            kept.push(NOTHING_SAID);
        }
        let edited = || Entry::read(self.api, self.json.with("content", Json::array(&kept)));
        (!gone.is_empty()).then(edited)
    }
}

/// Servers of open models leave the signature empty.
fn is_signed(block: &Json) -> bool {
    filled(block.get("signature")).is_some() || is_redacted(block)
}

fn is_redacted(block: &Json) -> bool {
    block.has_type("redacted_thinking")
}

impl History {
    /// Whether any reasoning in it is signed.
    pub fn has_signed_reasoning(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.has_signed_reasoning())
    }
}
