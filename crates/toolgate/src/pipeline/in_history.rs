//! The tools that a client defines in its history: search results and later additions. The client
//! has chosen them, so none is hidden; they are compressed where they stand.

use std::sync::Arc;

use toolgate_wire::{History, Json, Request};

use super::{Compiled, Notation, Plan, Tools, catalogue::Source, listing::Form};
use crate::store::Layout;

/// Lists past this many, or past this much memory in all, are forwarded unread.
const MAX_LISTS: usize = 256;
const MAX_MEMORY: usize = 64 << 20;

/// The lists to compile, each with its entry.
pub(super) fn lists(
    request: &Request,
    history: &History,
    max_tools: usize,
) -> Vec<(usize, Source)> {
    let mut lists = history.tool_lists();
    lists.retain(|(entry, _)| Some(*entry) != request.catalogue_entry());
    let (mut sources, mut memory) = (Vec::new(), 0);
    for (entry, tools) in lists.into_iter().take(MAX_LISTS) {
        let source = Source::loaded(request.api(), tools);
        memory += source.memory(max_tools).unwrap_or(0);
        if memory > MAX_MEMORY {
            break;
        }
        sources.push((entry, source));
    }
    sources
}

#[derive(Clone)]
pub(super) struct HistoryTools {
    pub entry: usize,
    pub compiled: Arc<Compiled>,
}

impl HistoryTools {
    fn compressed(&self) -> Option<Json> {
        let whole = Tools::whole(self.compiled.clone(), Notation::Native);
        match &whole.listing(&[]).form {
            Form::Native(tools) => tools.clone(),
            Form::Unchanged | Form::Text(_) => None,
        }
    }
}

impl Plan {
    pub(super) fn compress_tools_in(&self, history: &mut History) {
        if self.conversation.opening.layout == Layout::Released {
            return;
        }
        for list in self.tools.iter().flat_map(|tools| &tools.in_history) {
            if let Some(compressed) = list.compressed() {
                history.replace_tool_list(list.entry, &list.compiled.catalogue.raw, &compressed);
            }
        }
    }
}
