//! Enough of a catalogue to tell later which of its tools changed.

use serde::{Deserialize, Serialize};

use super::digest::{digest, short_hash};

/// It does not depend on the order of the tools.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolHashes {
    /// A hash of the names alone.
    pub family: u64,
    /// A hash of the definitions.
    pub version: u64,
    /// A hash of each tool's name and one of its definition, sorted.
    tools: Vec<(u32, u32)>,
}

impl ToolHashes {
    pub fn new(mut tools: Vec<(u32, u32)>) -> ToolHashes {
        tools.sort_unstable();
        let (mut names, mut definitions) = (Vec::new(), Vec::new());
        for (name, definition) in &tools {
            names.extend(name.to_le_bytes());
            definitions.extend(definition.to_le_bytes());
        }
        ToolHashes {
            family: short_hash(&digest([&names[..]])),
            version: short_hash(&digest([&definitions[..]])),
            tools,
        }
    }

    pub fn has_name(&self, name: u32) -> bool {
        let found = self.tools.binary_search_by_key(&name, |tool| tool.0);
        found.is_ok()
    }

    pub fn has(&self, tool: (u32, u32)) -> bool {
        self.tools.binary_search(&tool).is_ok()
    }

    pub(super) fn weight(&self) -> usize {
        size_of_val(self.tools.as_slice())
    }
}
