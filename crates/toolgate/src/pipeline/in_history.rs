//! The tools that a client defines in its history: search results and later additions. The client
//! has chosen them, so none is hidden; they are compressed where they stand.

use std::sync::Arc;

use toolgate_wire::{History, Json};

use super::{Compiled, Notation, Plan, Tools, listing::Form};
use crate::store::Layout;

/// Lists past this many are forwarded unread.
pub(super) const MAX_LISTS: usize = 256;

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
