//! Reads requests and plans them, under one config.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use toolgate_config::{
    Config, Destinations, Embeddings, Group, Level, Profile, ToolFormat, UpstreamApi,
};
use toolgate_decide::{Router, Routing};
use toolgate_embed::{Embedder, Source as Model};
use toolgate_wire::{
    Api, BadRequest, Request,
    translate::{Recall, Untranslatable, to_chat},
};

use super::{
    CacheBreak, ClientRequest, Compiled, Component, Descriptions, Notation, Plan, Tools,
    catalogue::{Catalogues, Source},
    commit,
    filing::Filing,
    in_history::{self, HistoryTools},
    layout,
    outline::Outline,
    resume,
    stages::Draft,
    toolboxes::Toolboxes,
    weight,
};
use crate::store::{Digest, Identity, Past, Quirk, Recalled, digest};

/// Why a body cannot be planned.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    BadJson(#[from] BadRequest),
    #[error(transparent)]
    Untranslatable(#[from] Untranslatable),
    #[error("the request has more than {limit} {what}, which is the most that the gateway reads")]
    TooMany { what: &'static str, limit: usize },
}

pub struct Planner {
    config: Arc<Config>,
    pub router: Option<Arc<Router>>,
    pub descriptions: Arc<Descriptions>,
    catalogues: Arc<Catalogues>,
    toolboxes: Toolboxes,
    /// Each is started when it is first needed, and shared by the groups that use its model.
    embedders: HashMap<Embeddings, Arc<OnceLock<Embedder>>>,
    http: reqwest::Client,
    /// Stands for the routing settings, on which a compiled catalogue depends.
    routing: Digest,
}

impl Planner {
    /// Takes over the caches and loaded models of the `previous` one.
    pub fn new(
        config: Arc<Config>,
        router: Option<Arc<Router>>,
        http: reqwest::Client,
        previous: Option<&Planner>,
    ) -> Planner {
        let mut embedders = HashMap::new();
        for model in config.groups.iter().filter_map(|group| group.embeddings()) {
            let started = previous.and_then(|previous| previous.embedders.get(model));
            embedders.insert(model.clone(), started.cloned().unwrap_or_default());
        }
        let routing = serde_json::to_vec(&config.routing).unwrap_or_default();
        let cache_size = config.server.catalogue_cache_size;
        Planner {
            routing: digest([&routing[..]]),
            descriptions: previous
                .map(|it| it.descriptions.clone())
                .unwrap_or_default(),
            catalogues: match previous {
                Some(it) if it.config.server.catalogue_cache_size == cache_size => {
                    it.catalogues.clone()
                }
                _ => Arc::new(Catalogues::new(cache_size)),
            },
            toolboxes: Toolboxes::default(),
            config,
            router,
            embedders,
            http,
        }
    }

    /// Reads a request that continues no response of ours.
    pub fn read(
        &self,
        api: Api,
        body: Bytes,
        identity: Identity,
    ) -> Result<ClientRequest, Unreadable> {
        let destinations = self.config.destinations(None, api == Api::Messages);
        self.read_after(api, body, identity, destinations, &mut |_| None)
    }

    /// Parses a body, less any tools that are already known. If its model takes only Chat, all
    /// that follows is of the Chat request that it translates to.
    pub fn read_after(
        &self,
        api: Api,
        body: Bytes,
        identity: Identity,
        destinations: &Destinations,
        stored: Recall,
    ) -> Result<ClientRequest, Unreadable> {
        let (mut known, mut toolbox) = (None, None);
        let mut request = Request::parse(api, body, |text| {
            known = self.catalogues.recognise(api, text);
            toolbox = self.toolboxes.recognise(api, text);
            let length = known.as_ref().map(|known| known.raw.bytes().len());
            length.or(toolbox.as_ref().map(|(_, length)| *length))
        })?;
        weight::check_members(&request)?;
        let group = destinations.group(&request.model()).clone();
        let mut translation = None;
        if api != Api::Chat && takes_only_chat(&group) {
            let toolbox = toolbox.map_or_else(|| self.toolboxes.read(&request), |(known, _)| known);
            let (chat, way_back) = to_chat(&request, toolbox, stored)?;
            (request, translation) = (chat, Some(way_back));
            known = request
                .tools()
                .and_then(|it| self.catalogues.recognise(Api::Chat, it.bytes()));
        }
        if let Some(tools) = request
            .catalogue()
            .filter(|_| request.catalogue_entry().is_some())
        {
            known = self.catalogues.recognise(api, tools.bytes());
        }
        let history = request.history();
        let outline = Outline::of(&history, &Past::default(), Vec::new());
        Ok(ClientRequest {
            group,
            translation,
            level: None,
            picked_groups: None,
            filing: Filing::new(identity, &request, &history, &outline),
            catalogue: request
                .catalogue()
                .map(|tools| Source::new(request.api(), tools, known)),
            tool_lists: in_history::lists(&request, &history, self.config.server.max_tools),
            request,
            history,
            outline,
        })
    }

    /// The routing that an `x-toolgate-groups` header asks for.
    pub fn pick_groups(&self, header: &str) -> Result<Option<Routing>, String> {
        match &self.router {
            Some(router) => router
                .choose(header)
                .map(Some)
                .map_err(|error| error.to_string()),
            None if ["all", "none"]
                .iter()
                .any(|word| header.eq_ignore_ascii_case(word)) =>
            {
                Ok(None)
            }
            None => {
                Err("there are no known groups, since the config has no tool_routing.groups".into())
            }
        }
    }

    pub async fn plan(&self, mut client: ClientRequest, recalled: &Recalled) -> Plan {
        // 1. Take up the conversation, and the settings that it has or now gets.
        let mut conversation = resume::conversation(&mut client, recalled);
        let idle = idle_since(&mut conversation.last_request);
        let mut plan = Plan {
            level: Level::Off,
            tools: None,
            tally: None,
            routing: None,
            routed_now: false,
            failed_open: Vec::new(),
            cache_breaks: Vec::new(),
            client,
            conversation,
            hidden: Vec::new(),
            stored_home: recalled.bookmark.as_ref().map(|bookmark| bookmark.home),
            new_catalogue: None,
        };
        let pinned = plan.pinned_profile(recalled.ceiling);
        let profile = pinned
            .clone()
            .unwrap_or_else(|| plan.new_profile(recalled.ceiling));
        plan.level = profile.level;

        // 2. Compile the catalogue, which the cache has usually done.
        let Some(source) = plan.client.catalogue.clone() else {
            return plan;
        };
        let compiled = self
            .compile(plan.group(), source, &profile, pinned.is_none())
            .await;
        if compiled.as_ref().is_none_or(|it| it.has_problems()) {
            plan.failed_open.push(Component::Stage);
        }
        let Some(compiled) = compiled else {
            return plan;
        };
        plan.new_catalogue = commit::new_catalogue(&recalled.caller, &compiled.catalogue);
        let caller = (!plan.client.is_signed()).then_some(&*recalled.caller);
        if pinned.is_none() {
            plan.pin(&compiled);
            plan.conversation.usage = caller.map(|it| it.usage.clone()).unwrap_or_default();
        }
        let (quirks, refusal) = (&mut plan.conversation.quirks, Quirk::NoLateDefinitions);
        if recalled.refuses_late_definitions && !quirks.contains(&refusal) {
            quirks.push(refusal);
        }
        plan.hidden = resume::hidden_rounds(&plan.client, &mut plan.conversation);

        // 3. Run the stages.
        let in_history = self.compile_history(&plan.client, &compiled.profile).await;
        let mut tools = Tools::whole(compiled, Notation::of(plan.group().tool_format));
        tools.in_history = in_history;
        if profile.retrieve.as_ref().is_some_and(|it| it.semantic) {
            tools.embedder = self.embedder(plan.group()).cloned();
        }
        Draft::new(plan, tools, self.router.as_deref(), caller, idle)
            .run()
            .await
    }

    async fn compile_history(
        &self,
        client: &ClientRequest,
        profile: &Arc<Profile>,
    ) -> Vec<HistoryTools> {
        let mut all = Vec::new();
        for (entry, source) in client.tool_lists.iter().cloned() {
            if let Some(compiled) = self.compile(&client.group, source, profile, false).await {
                all.push(HistoryTools { entry, compiled });
            }
        }
        all
    }

    /// `None` means that the tools are to be forwarded as they came.
    async fn compile(
        &self,
        group: &Group,
        source: Source,
        profile: &Arc<Profile>,
        is_new: bool,
    ) -> Option<Arc<Compiled>> {
        let limit = self.config.server.max_tools;
        if source.memory(limit).is_none() {
            tracing::warn!(
                "the tools are forwarded as they came: \
                 they are over 16 MiB or server.max_tools ({limit})"
            );
            return None;
        }
        // Its embeddings are kept with a compiled catalogue.
        let model = group
            .embeddings()
            .map(|it| format!("{:?}", model_of(it)))
            .unwrap_or_default();
        let setting = digest([&self.routing[..], model.as_bytes()]);
        let router = self.router.as_ref();
        let plain = self
            .catalogues
            .compile(source, profile, router, &setting)
            .await?;
        let writer = group
            .description_writer()
            .filter(|_| is_new && profile.written_descriptions);
        let Some(written) = writer.and_then(|model| self.descriptions.profile(model, &plain))
        else {
            return Some(plain);
        };
        let source = Source::Known(plain.catalogue.clone());
        self.catalogues
            .compile(source, &written, router, &setting)
            .await
    }

    /// The embedders that a configured level uses.
    pub fn running_embedders(&self) -> impl Iterator<Item = &Embedder> {
        let groups = self.config.groups.iter().filter(|group| group.retrieves());
        groups.filter_map(|group| self.embedder(group))
    }

    fn embedder(&self, group: &Group) -> Option<&Embedder> {
        let (model, started) = self.embedders.get_key_value(group.embeddings()?)?;
        Some(started.get_or_init(|| Embedder::start(model_of(model), self.http.clone())))
    }
}

/// Text formats are written only into Chat requests.
fn takes_only_chat(group: &Group) -> bool {
    let api = group.provider.as_ref().map(|provider| provider.api);
    api == Some(UpstreamApi::Chat) || group.tool_format != ToolFormat::Native
}

fn model_of(embeddings: &Embeddings) -> Model {
    match embeddings.clone() {
        Embeddings::MiniLm { folder } => Model::MiniLm { folder },
        Embeddings::Endpoint {
            base_url,
            model,
            api_key,
        } => Model::Endpoint {
            base_url,
            model,
            api_key,
        },
    }
}

/// How long ago the last request was, if there was one. It is now this one.
fn idle_since(last_request: &mut u64) -> Option<Duration> {
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as u64;
    let before = std::mem::replace(last_request, now);
    (before > 0).then_some(Duration::from_millis(now.saturating_sub(before)))
}

impl Plan {
    /// The settings that the conversation has, unless the config, a header or feedback ends them.
    fn pinned_profile(&self, ceiling: Option<Level>) -> Option<Arc<Profile>> {
        if !self.group().enabled {
            return Some(self.new_profile(None));
        }
        let pinned = self.conversation.profile.as_ref()?;
        let holds = match self.client.level {
            Some(level) => level == pinned.level || pinned.level == Level::Off,
            None => {
                let is_lowered = ceiling.is_some_and(|ceiling| ceiling < pinned.level);
                let is_failing = self.conversation.made_bad_call && is_lowered;
                !self.conversation.is_level_requested && !is_failing
            }
        };
        holds.then(|| pinned.clone())
    }

    fn new_profile(&self, ceiling: Option<Level>) -> Arc<Profile> {
        let (group, model) = (self.group(), self.request().model());
        match (self.client.level, ceiling) {
            (Some(level), _) => group.profile(&model, level, false),
            (None, Some(ceiling)) if ceiling < group.level(&model) => {
                group.profile(&model, ceiling, true)
            }
            (None, _) => group.profile(&model, group.level(&model), false),
        }
    }

    /// Starts the conversation's selection afresh under the profile of `compiled`.
    fn pin(&mut self, compiled: &Compiled) {
        let conversation = &mut self.conversation;
        conversation.knows_own_tools = conversation.may_know_own_tools();
        if conversation.profile.is_some() {
            self.cache_breaks.push(CacheBreak::Level);
            // What the provider has stored cannot be taken back or added to.
            conversation.hides_nothing |= conversation.past.is_some();
            conversation.hidden.clear();
        }
        conversation.profile = Some(compiled.profile.clone());
        conversation.is_level_requested = self.client.level.is_some();
        (conversation.delivery, conversation.pruning) = (None, None);
        conversation.opening = layout::opening(&self.client, compiled);
        conversation.turns.clear();
    }
}
