//! From a body to a [`ClientRequest`].

use bytes::Bytes;
use toolgate_bill::Prompt;
use toolgate_config::{Destinations, Group, ToolFormat, UpstreamApi};
use toolgate_wire::{
    Api, History, Request,
    translate::{Recall, to_chat},
};

use super::{ClientRequest, KnownEntries, Unreadable, client::is_routed_to_claude, memory};
use crate::{
    pipeline::{
        catalogue::{Catalogues, Source, Toolboxes},
        conversation::{ConversationKey, Outline},
    },
    store::{Identity, StoredHistory},
};

/// Lists of tools in a history past this many, or past this much memory in all, are forwarded unread.
const MAX_LISTS: usize = 256;
const MAX_LIST_MEMORY: usize = 64 << 20;

/// What is known before a request is read.
pub struct Reader<'a> {
    pub catalogues: &'a Catalogues,
    pub toolboxes: &'a Toolboxes,
    pub entries: &'a KnownEntries,
    pub max_tools: usize,
}

impl Reader<'_> {
    /// Parses a body, less any tools that are already known. If its model takes only Chat, all
    /// that follows is of the Chat request that it translates to.
    pub fn read(
        &self,
        api: Api,
        body: Bytes,
        identity: Identity,
        destinations: &Destinations,
        stored: Recall,
    ) -> Result<ClientRequest, Unreadable> {
        let (mut known, mut toolbox) = (None, None);
        let size = body.len();
        let known_tools = |text: &[u8]| {
            known = self.catalogues.recognise(api, text);
            toolbox = self.toolboxes.recognise(api, text);
            let length = known.as_ref().map(|known| known.raw.bytes().len());
            length.or(toolbox.as_ref().map(|(_, length)| *length))
        };
        let read_entry = &mut self.entries.reader(api, size);
        let mut request = Request::parse_with(api, body, known_tools, read_entry)?;
        memory::check_members(&request)?;
        let (group, upstream_model) = destinations.route(&request.model());
        let group = group.clone();
        let (mut translation, mut translated_marker) = (None, None);
        if api != Api::Chat && takes_only_chat(&group) {
            let toolbox = toolbox.map_or_else(|| self.toolboxes.read(&request), |(known, _)| known);
            if is_routed_to_claude(upstream_model.unwrap_or(&request.model())) {
                translated_marker = Prompt::read(&request, None).longest_marker();
            }
            let (chat, way_back) = to_chat(&request, toolbox, stored)?;
            (request, translation) = (chat, Some(way_back));
            request.read_history_with(&mut self.entries.reader(Api::Chat, size));
            known = request
                .tools()
                .and_then(|it| self.catalogues.recognise(Api::Chat, it.bytes()));
        }
        // Prices, levels and windows go by this name. A translated reply has the client's.
        if let Some(name) = upstream_model {
            request.set_model(name);
        }
        if let Some(tools) = request
            .catalogue()
            .filter(|_| request.catalogue_entry().is_some())
        {
            known = self.catalogues.recognise(api, tools.bytes());
        }
        let history = request.history();
        let outline = Outline::of(&history, &StoredHistory::default(), Vec::new());
        Ok(ClientRequest {
            group,
            translation: translation.clone(),
            translated_marker,
            level: None,
            picked_groups: None,
            remedies: Vec::new(),
            known_window: None,
            key: ConversationKey::new(identity, &request, &history, &outline),
            catalogue: request
                .catalogue()
                .map(|tools| Source::new(request.api(), tools, known, translation)),
            tool_lists: self.tool_lists(&request, &history),
            request,
            history,
            outline,
        })
    }

    /// The tools that the client defines in its history, as search results and later additions,
    /// each list with its entry.
    fn tool_lists(&self, request: &Request, history: &History) -> Vec<(usize, Source)> {
        let mut lists = history.tool_lists();
        lists.retain(|(entry, _)| Some(*entry) != request.catalogue_entry());
        let (mut sources, mut memory) = (Vec::new(), 0);
        for (entry, tools) in lists.into_iter().take(MAX_LISTS) {
            let source = Source::loaded(request.api(), tools);
            memory += source.memory(self.max_tools).unwrap_or(0);
            if memory > MAX_LIST_MEMORY {
                break;
            }
            sources.push((entry, source));
        }
        sources
    }
}

/// Text formats are written only into Chat requests.
pub fn takes_only_chat(group: &Group) -> bool {
    let api = group.provider.as_ref().map(|provider| provider.api);
    api == Some(UpstreamApi::Chat) || group.tool_format != ToolFormat::Native
}
