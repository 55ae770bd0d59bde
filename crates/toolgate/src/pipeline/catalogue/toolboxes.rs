//! Keeps translated `tools` arrays, so that a warm translated request costs one more comparison.

use std::sync::Arc;

use toolgate_wire::{Api, Request, translate::Toolbox};

use crate::pipeline::by_bytes::ByBytes;

const MAX_BYTES: usize = 48 << 20;

pub struct Toolboxes(ByBytes<Arc<Toolbox>>);

impl Default for Toolboxes {
    fn default() -> Toolboxes {
        let weight = |list: &Arc<[Arc<Toolbox>]>| list.iter().map(|it| it.size()).sum();
        Toolboxes(ByBytes::new(
            crate::cache::weighed(MAX_BYTES, weight).build(),
        ))
    }
}

impl Toolboxes {
    /// The toolbox of the array that `text` starts with, and that array's length.
    pub fn recognise(&self, api: Api, text: &[u8]) -> Option<(Arc<Toolbox>, usize)> {
        self.0.find(api, text, |known| {
            Some((known.clone(), known.recognise(api, text)?))
        })
    }

    /// The toolbox of a request's tools, which is kept for the next.
    pub fn read(&self, request: &Request) -> Arc<Toolbox> {
        let toolbox = Arc::new(Toolbox::read(request.api(), request.tools()));
        if let Some(tools) = request.tools() {
            let mut size = toolbox.size();
            let fits = |earlier: &&Arc<Toolbox>| {
                size += earlier.size();
                size <= MAX_BYTES / 4
            };
            self.0
                .add(request.api(), tools.bytes(), toolbox.clone(), fits);
        }
        toolbox
    }
}
