//! One tool after the stages that shorten it.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use toolgate_compress::{Compressed, Problem, Short, Stage, compact, short_signature, signature};
use toolgate_wire::Json;

use super::{Tool, tokens, tokens_in_list};
use crate::store::Digest;

/// A tool's place in a compiled catalogue.
pub struct Entry {
    pub shrunk: Arc<Shrunk>,
    /// Stands for everything that decides `shrunk`.
    pub(super) key: Digest,
    /// It cannot be hidden: it is not a function, is already deferred, shares its name with
    /// another, or may be called from code.
    pub is_fixed: bool,
    pub is_core: bool,
    /// Retrieval always offers it.
    pub is_always_offered: bool,
    /// How many cache markers precede it, which is also the first marker that covers it.
    pub segment: usize,
}

/// One tool after minify, truncate and dedupe.
pub struct Shrunk {
    pub json: Json,
    pub tokens: u32,
    /// The tokens that minify, truncate and dedupe each saved.
    pub saved: [u32; 3],
    /// A protected core tool is marked `preserve` here, since no later step may touch its text.
    pub parts: toolgate_compress::Tool,
    is_protected: bool,
    pub(super) problem: Option<Problem>,
    /// The sentence that says what it does.
    pub(super) summary: String,
    signature: OnceLock<(String, u32)>,
    short: OnceLock<(Short, u32)>,
}

impl Shrunk {
    pub(super) fn new(
        tool: &Tool,
        original: &toolgate_compress::Tool,
        compressed: Compressed,
        minifies: bool,
        is_protected: bool,
    ) -> Shrunk {
        let raw = &tool.definition.raw;
        let is_left_alone =
            !minifies || tool.definition.function.is_none() || compressed.problem.is_some();
        let mut shrunk = Shrunk {
            json: if is_left_alone {
                raw.clone()
            } else {
                compacted(raw)
            },
            tokens: tool.tokens,
            saved: [0; 3],
            parts: original.clone(),
            is_protected: is_protected && !original.preserve,
            problem: compressed.problem,
            summary: String::new(),
            short: OnceLock::new(),
            signature: OnceLock::new(),
        };
        for (stage, parts) in compressed.steps {
            let Some(json) = written(tool, &parts) else {
                break;
            };
            let tokens = tokens_in_list(&json.text());
            let [minify, truncate, dedupe] = &mut shrunk.saved;
            *match stage {
                Stage::Minify => minify,
                Stage::Truncate => truncate,
                Stage::Dedupe => dedupe,
            } += shrunk.tokens.saturating_sub(tokens);
            (shrunk.json, shrunk.tokens, shrunk.parts) = (json, tokens, parts);
        }
        shrunk.parts.preserve |= is_protected;
        shrunk
    }

    /// The parts, marked `preserve` only if the text may not even be shared.
    pub(super) fn editable(&self) -> Cow<'_, toolgate_compress::Tool> {
        let mut parts = Cow::Borrowed(&self.parts);
        if self.is_protected {
            parts.to_mut().preserve = false;
        }
        parts
    }

    /// The same tool with other texts.
    pub(super) fn with_parts(
        &self,
        tool: &Tool,
        mut parts: toolgate_compress::Tool,
    ) -> Option<Shrunk> {
        let json = written(tool, &parts)?;
        parts.preserve = self.parts.preserve;
        Some(Shrunk {
            tokens: tokens_in_list(&json.text()),
            json,
            parts,
            problem: None,
            summary: self.summary.clone(),
            short: OnceLock::new(),
            signature: OnceLock::new(),
            ..*self
        })
    }

    /// The tool as a signature line, and that line's tokens.
    pub fn signature(&self) -> &(String, u32) {
        self.signature.get_or_init(|| {
            let line = signature(&self.parts);
            let tokens = tokens(&line).saturating_add(1);
            (line, tokens)
        })
    }

    /// The tool in short, and that line's tokens. A text that is to be preserved has no short form.
    pub fn short(&self) -> &(Short, u32) {
        self.short.get_or_init(|| {
            let mut short = short_signature(&self.parts, &self.summary);
            if self.parts.preserve {
                (short.line, short.omits_rules) = (self.signature().0.clone(), false);
            }
            let tokens = tokens(&short.line).saturating_add(1);
            (short, tokens)
        })
    }

    pub(super) fn weight(&self) -> usize {
        512 + 3 * self.json.bytes().len()
    }
}

/// The definition of `tool` with the description and the schema of `parts`.
fn written(tool: &Tool, parts: &toolgate_compress::Tool) -> Option<Json> {
    let parameters = parts.parameters.clone().map(Json::parse).transpose().ok()?;
    let description = parts.description.as_deref();
    Some(compacted(
        &tool.definition.rewritten(description, parameters.as_ref()),
    ))
}

fn compacted(json: &Json) -> Json {
    match compact(&json.text()) {
        Cow::Borrowed(_) => json.clone(),
        Cow::Owned(text) => Json::parse(text).unwrap_or_else(|_| json.clone()),
    }
}
