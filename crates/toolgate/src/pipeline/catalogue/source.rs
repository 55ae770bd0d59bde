//! A request's `tools` before they are compiled, and what compiling them will take.

use std::sync::Arc;

use toolgate_wire::{Api, Definition, Json, translate::Translation};

use super::Catalogue;
use crate::store::{Digest, digest};

const MAX_BYTES: usize = 16 << 20;

/// Where a catalogue comes from: recognised by its bytes, or still to be read.
#[derive(Clone)]
pub enum Source {
    Known(Arc<Catalogue>),
    Unread {
        api: Api,
        tools: Json,
        id: Digest,
        is_loaded: bool,
        translation: Option<Arc<Translation>>,
    },
}

impl Source {
    pub fn new(
        api: Api,
        tools: &Json,
        known: Option<Arc<Catalogue>>,
        translation: Option<Arc<Translation>>,
    ) -> Source {
        match known {
            // A body with two `tools` members may have been recognised by the one that does not count.
            Some(known) if known.raw.bytes().len() == tools.bytes().len() => Source::Known(known),
            _ => Source::Unread {
                api,
                tools: tools.clone(),
                id: digest([api.as_str().as_bytes(), tools.bytes()]),
                is_loaded: false,
                translation,
            },
        }
    }

    /// Tools that a history defines, and that the model therefore has, even those marked deferred.
    pub fn loaded(api: Api, tools: Json) -> Source {
        let id = digest([api.as_str().as_bytes(), tools.bytes(), b"loaded"]);
        Source::Unread {
            api,
            tools,
            id,
            is_loaded: true,
            translation: None,
        }
    }

    pub fn id(&self) -> Digest {
        match self {
            Source::Known(catalogue) => catalogue.id,
            Source::Unread { id, .. } => *id,
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Source::Known(catalogue) => catalogue.raw.bytes().len(),
            Source::Unread { tools, .. } => tools.bytes().len(),
        }
    }

    /// About how much memory it takes once compiled; `None` if it is too large to be.
    pub fn memory(&self, max_tools: usize) -> Option<usize> {
        let size = Some(self.size()).filter(|size| *size <= MAX_BYTES)?;
        let count = match self {
            Source::Known(catalogue) => catalogue.tools.len(),
            Source::Unread { api, tools, .. } => Definition::count(*api, tools, max_tools + 1),
        };
        (count <= max_tools).then(|| memory(size, count))
    }
}

/// The memory of a compiled catalogue, with its index and what is derived from it later.
pub(super) fn memory(size: usize, tools: usize) -> usize {
    4096 + 9 * size + 2048 * tools
}
