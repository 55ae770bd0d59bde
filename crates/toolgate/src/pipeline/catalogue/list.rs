//! A request's list of tools, as the client sent it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use toolgate_bill::ToolsBlock;
use toolgate_compress::compact;
use toolgate_wire::{Api, Definition, Json, Marker, translate::Translation};

use super::{Tool, tokens_in_list};
use crate::store::{Caller, Digest, ToolHashes, digest};

/// The tools of a request, as the client sent them. A tool is known by its position here.
pub struct Catalogue {
    pub api: Api,
    pub raw: Json,
    pub tools: Vec<Arc<Tool>>,
    /// The cache markers, each with the position of its tool, in order.
    pub markers: Vec<(usize, Marker)>,
    pub tokens: u32,
    pub hashes: Arc<ToolHashes>,
    pub id: Digest,
    /// Whether it is from a history, where no tool is still deferred.
    pub(super) is_loaded: bool,
    /// For each tool that the client has in a namespace, that and its name there.
    pub(super) members: Vec<Option<(String, String)>>,
    by_name: HashMap<String, usize>,
    block: OnceLock<ToolsBlock>,
}

impl Catalogue {
    pub(super) fn new(
        api: Api,
        raw: Json,
        id: Digest,
        is_loaded: bool,
        translation: Option<&Translation>,
        tool: impl Fn(Definition, Digest) -> Arc<Tool>,
    ) -> Catalogue {
        let (mut tools, mut markers, mut by_name) = (Vec::new(), Vec::new(), HashMap::new());
        let mut shell = (None, Digest::default());
        for (position, mut definition) in Definition::read_all(api, &raw).into_iter().enumerate() {
            markers.extend(definition.marker.take().map(|marker| (position, marker)));
            by_name.entry(definition.name.clone()).or_insert(position);
            // Members of one namespace come together and share its shell, which is hashed once.
            let bytes = definition
                .namespace
                .as_ref()
                .map(|namespace| &namespace.shell.bytes()[..]);
            if bytes.map(<[u8]>::as_ptr)
                != shell.0.as_ref().map(|known: &Json| known.bytes().as_ptr())
            {
                shell = (
                    definition.namespace.as_ref().map(|it| it.shell.clone()),
                    bytes.map(|it| digest([it])).unwrap_or_default(),
                );
            }
            let digest = digest([api.as_str().as_bytes(), &shell.1, definition.raw.bytes()]);
            tools.push(tool(definition, digest));
        }
        let hashes = Arc::new(ToolHashes::new(
            tools.iter().map(|tool| tool.hashes()).collect(),
        ));
        let mut catalogue = Catalogue {
            api,
            raw,
            members: tools.iter().map(|it| member(it, translation)).collect(),
            block: OnceLock::new(),
            tools,
            markers,
            tokens: 0,
            hashes,
            id,
            is_loaded,
            by_name,
        };
        let own = catalogue
            .tools
            .iter()
            .fold(0_u32, |sum, tool| sum.saturating_add(tool.tokens));
        catalogue.tokens = own.saturating_add(catalogue.framing_tokens(0..catalogue.tools.len()));
        catalogue
    }

    /// As a block of a prompt. Hashing a large catalogue would take a twentieth of a warm request.
    pub fn block(&self) -> ToolsBlock {
        *self
            .block
            .get_or_init(|| ToolsBlock::new(&self.raw, self.tokens))
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied().filter(|_| !name.is_empty())
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(self.position(name)?).map(Arc::as_ref)
    }

    /// The tokens that a list of these tools takes beyond the tools themselves: its bracket and
    /// namespaces.
    pub fn framing_tokens(&self, listed: impl Iterator<Item = usize>) -> u32 {
        let mut seen = HashSet::new();
        let namespaces =
            listed.filter_map(|tool| self.tools.get(tool)?.definition.namespace.as_ref());
        let shells = namespaces.filter(|namespace| seen.insert(&namespace.name));
        shells
            .map(|namespace| tokens_in_list(&compact(&namespace.shell.text())))
            .fold(1, u32::saturating_add)
    }

    /// The tools that `earlier` lacks, and those that it has in another form.
    pub fn changes_since(&self, earlier: &ToolHashes) -> (Vec<usize>, Vec<usize>) {
        let (mut joined, mut changed) = (Vec::new(), Vec::new());
        if earlier.version == self.hashes.version {
            return (joined, changed);
        }
        for (position, tool) in self.tools.iter().enumerate() {
            let hashes = tool.hashes();
            if !earlier.has_name(hashes.0) {
                joined.push(position);
            } else if !earlier.has(hashes) {
                changed.push(position);
            }
        }
        (joined, changed)
    }

    /// The tools that `caller` changes from request to request, in the order of their names.
    pub fn volatile_tools(&self, caller: &Caller) -> Vec<String> {
        let Some(last) = caller.last_sent(&self.hashes) else {
            return Vec::new();
        };
        let mut names = last.volatile.clone();
        for tool in self.changes_since(&last.tools).1 {
            names.push(self.tools[tool].name().to_owned());
        }
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// A translated tool has a flat name, and only the translation knows where it came from.
fn member(tool: &Tool, translation: Option<&Translation>) -> Option<(String, String)> {
    let definition = &tool.definition;
    let (namespace, name) = match &definition.namespace {
        // The full name is the namespace's, a separator, and the member's.
        Some(namespace) => {
            let name = tool
                .name()
                .strip_prefix(&namespace.name)
                .unwrap_or_default();
            (namespace.name.as_str(), name.trim_start_matches('_'))
        }
        None => translation?.member_named(tool.name())?,
    };
    Some((namespace.to_owned(), name.to_owned()))
}
