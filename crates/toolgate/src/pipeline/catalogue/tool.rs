//! One of a client's tools.

use std::sync::{Arc, OnceLock};

use toolgate_compress::{Validator, compact};
use toolgate_select::Terms;
use toolgate_wire::Definition;

use super::tokens_in_list;
use crate::store::{Digest, short_hash};

/// One tool as it came, with what is derived from it alone. Catalogues that have the tool in common
/// share it.
pub struct Tool {
    pub definition: Definition,
    pub tokens: u32,
    pub(super) digest: Digest,
    validator: OnceLock<Validator>,
    terms: OnceLock<Arc<Terms>>,
}

impl Tool {
    pub(super) fn new(mut definition: Definition, digest: Digest) -> Tool {
        definition.detach();
        let tokens = tokens_in_list(&compact(&definition.raw.text()));
        Tool {
            definition,
            tokens,
            digest,
            validator: OnceLock::new(),
            terms: OnceLock::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn description(&self) -> &str {
        self.definition
            .function
            .as_ref()
            .and_then(|function| function.description.as_deref())
            .unwrap_or_default()
    }

    /// The client's own schema.
    pub fn parameters(&self) -> Option<&str> {
        std::str::from_utf8(
            self.definition
                .function
                .as_ref()?
                .parameters
                .as_ref()?
                .bytes(),
        )
        .ok()
    }

    /// What its MCP server says of whether it only reads, if the client passed that on.
    pub fn read_only_hint(&self) -> Option<bool> {
        let raw = &self.definition.raw;
        let annotations = raw
            .get("annotations")
            .or_else(|| raw.get("function")?.get("annotations"))?;
        Some(annotations.get("readOnlyHint")?.is_true())
    }

    /// Checks arguments against the client's own schema.
    pub fn validator(&self) -> &Validator {
        self.validator
            .get_or_init(|| Validator::new(self.parameters()))
    }

    pub(super) fn terms(&self) -> Arc<Terms> {
        let read = || {
            Arc::new(Terms::of(
                self.name(),
                self.description(),
                self.parameters().unwrap_or_default(),
            ))
        };
        self.terms.get_or_init(read).clone()
    }

    pub(super) fn hashes(&self) -> (u32, u32) {
        (
            short_hash(blake3::hash(self.name().as_bytes()).as_bytes()) as u32,
            short_hash(&self.digest) as u32,
        )
    }
}
