//! A reply's reasoning. Where it carries a signature, a provider may check that against the prompt
//! before it.

use std::sync::Arc;

use super::{Entry, History, Role};
use crate::{Api, Json, Request, json::members::filled, translate::carried::is_ours};

/// A message may not be empty.
pub(super) const NOTHING_SAID: Json = Json::literal(r#"{"type":"text","text":"…"}"#);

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
        } else if let Some(answer) = self.after_think_tags() {
            self.json.with("content", answer)
        } else {
            return self.without_blocks(|block| block.has_type("thinking") && !is_signed(block));
        };
        Some(Entry::read(self.api, json))
    }

    /// The rest of a text that opens with its reasoning, as from a server that does not part the two.
    fn after_think_tags(&self) -> Option<Json> {
        let text = self.content.as_ref()?.as_str()?;
        let (_, answer) = text
            .trim_start()
            .strip_prefix("<think>")?
            .split_once("</think>")?;
        let answer = Some(answer.trim_start()).filter(|it| !it.is_empty());
        answer.map(Json::of).or(NOTHING_SAID.get("text"))
    }

    fn without_blocks(&self, goes: impl Fn(&Json) -> bool) -> Option<Arc<Entry>> {
        let (gone, mut kept): (Vec<Json>, _) = self.parts().into_iter().partition(goes);
        if kept.is_empty() {
            kept.push(NOTHING_SAID);
        }
        let edited = || Entry::read(self.api, self.json.with("content", Json::array(&kept)));
        (!gone.is_empty()).then(edited)
    }

    fn has_own_signature(&self) -> bool {
        let has_it = || match self.api {
            Api::Responses => self.calls.is_empty() && is_signed_by_us(&self.json),
            _ => self.has_signed_reasoning() && self.parts().iter().any(is_signed_by_us),
        };
        self.role == Role::Assistant && *self.has_own_signature.get_or_init(has_it)
    }
}

fn is_signed_by_us(part: &Json) -> bool {
    let seals = part.pick(["signature", "data", "encrypted_content"]);
    seals.iter().flatten().any(is_ours)
}

/// Servers of open models leave the signature empty.
fn is_signed(block: &Json) -> bool {
    filled(block.get("signature")).is_some() || is_redacted(block)
}

fn is_redacted(block: &Json) -> bool {
    block.has_type("redacted_thinking")
}

impl History {
    /// Leaves out the reasoning that the gateway has signed, which its API's own providers refuse.
    /// Later Responses entries move up.
    pub fn drop_own_signatures(&mut self) {
        if self.api == Api::Chat || !self.entries.iter().any(|it| it.has_own_signature()) {
            return;
        }
        if self.api == Api::Responses {
            self.entries.retain(|entry| !entry.has_own_signature());
        }
        for entry in self.entries.iter_mut().filter(|it| it.has_own_signature()) {
            if let Some(rest) = entry.without_blocks(is_signed_by_us) {
                *entry = rest;
            }
        }
        self.edited = true;
    }

    /// Whether any reasoning in it is signed.
    pub fn has_signed_reasoning(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.has_signed_reasoning())
    }
}

impl Request {
    /// Gives each of the assistant's Chat messages `reasoning_content`, as servers demand of a
    /// conversation with tools while the model thinks. Some take an empty one for none.
    pub fn add_reasoning(&mut self) {
        let mut history = self.history();
        let entries = history.entries().to_vec();
        let has_tools = self.tools().is_some() || entries.iter().any(|it| !it.calls.is_empty());
        if self.api() != Api::Chat || !has_tools {
            return;
        }
        for (index, entry) in entries.iter().enumerate() {
            let [own, other] = entry.json.pick(["reasoning_content", "reasoning"]);
            if entry.role == Role::Assistant && filled(own).is_none() {
                let reasoning = filled(other).unwrap_or(Json::of(" "));
                history.replace(index, entry.json.with("reasoning_content", reasoning));
            }
        }
        self.set_history(&history);
    }

    /// Takes all reasoning out of the history, in whatever form it has.
    pub fn leave_out_reasoning(&mut self) {
        let (api, mut history) = (self.api(), self.history());
        let before = std::mem::take(&mut history.entries);
        for entry in &before {
            if entry.role != Role::Assistant {
                history.entries.push(entry.clone());
            } else if !entry.json.has_type("reasoning") {
                let is_thinking = |it: &Json| it.has_type("thinking") || is_redacted(it);
                let rest = entry.without_blocks(is_thinking).unwrap_or(entry.clone());
                let mut rest = rest.json.edit();
                for key in ["reasoning_content", "reasoning", "reasoning_details"] {
                    rest.remove(key);
                }
                history.entries.push(Entry::read(api, rest.to_json()));
            }
        }
        let now = history.entries.iter().map(|it| &it.json);
        history.edited = !now.eq(before.iter().map(|it| &it.json));
        self.set_history(&history);
    }
}
