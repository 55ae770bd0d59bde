//! Reasoning that carries a signature, which a provider may check against the prompt before it.

use std::sync::Arc;

use super::{Entry, History, Role};
use crate::{Api, Json};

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
            let is_signed = |block: Json| block.get("signature").is_some() || is_redacted(&block);
            blocks.is_some_and(|blocks| blocks.items().any(is_signed))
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
        let mut blocks = self.parts();
        blocks.retain(|block| !block.has_type("thinking") && !is_redacted(block));
        if blocks.is_empty() {
            blocks.push(NOTHING_SAID);
        }
        Some(Entry::read(
            self.api,
            self.json.with("content", Json::array(&blocks)),
        ))
    }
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
