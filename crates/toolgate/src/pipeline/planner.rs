//! Plans requests under one config.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use toolgate_bill::{Estimator, Prompt, Rates};
use toolgate_config::{Config, Embeddings, Group, Level, Profile};
use toolgate_decide::{Router, Routing};
use toolgate_embed::{Embedder, Source as Model};
use toolgate_wire::{Api, Request};

use super::{
    ClientRequest, Compiled, Component, Descriptions, Plan, Tools, Unreadable,
    catalogue::{Catalogues, Notation, Source, Toolboxes},
    conversation,
    markers::Situation,
    request::{KnownEntries, Reader},
    results,
    tools::{self, Draft, HistoryTools},
};
use crate::store::{Digest, Identity, Recalled, digest};

pub struct Planner {
    config: Arc<Config>,
    pub router: Option<Arc<Router>>,
    pub descriptions: Arc<Descriptions>,
    /// The model of the providers' caches, which planning only reads.
    pub estimator: Arc<Estimator>,
    catalogues: Arc<Catalogues>,
    toolboxes: Toolboxes,
    entries: KnownEntries,
    edits: results::Memo,
    /// Each is started when it is first needed, and shared by the groups that use its model.
    embedders: HashMap<Embeddings, Arc<OnceLock<Embedder>>>,
    http: reqwest::Client,
    /// Follows redirects to other servers, so it is never given a key.
    downloads: reqwest::Client,
    /// Stands for the routing settings, on which a compiled catalogue depends.
    routing: Digest,
}

impl Planner {
    /// Takes over the caches and loaded models of the `previous` one.
    pub fn new(
        config: Arc<Config>,
        router: Option<Arc<Router>>,
        http: reqwest::Client,
        downloads: reqwest::Client,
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
            estimator: previous.map(|it| it.estimator.clone()).unwrap_or_default(),
            catalogues: match previous {
                Some(it) if it.config.server.catalogue_cache_size == cache_size => {
                    it.catalogues.clone()
                }
                _ => Arc::new(Catalogues::new(cache_size)),
            },
            toolboxes: Toolboxes::default(),
            entries: KnownEntries::default(),
            edits: previous.map(|it| it.edits.clone()).unwrap_or_default(),
            config,
            router,
            embedders,
            http,
            downloads,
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
        let reader = self.reader();
        reader.read(api, body, identity, destinations, &mut |_| None)
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader {
            catalogues: &self.catalogues,
            toolboxes: &self.toolboxes,
            entries: &self.entries,
            max_tools: self.config.server.max_tools,
        }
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
        client.known_window = client.known_window.or(recalled.window);
        let mut conversation = conversation::resume(&mut client, recalled);
        let idle = idle_since(&mut conversation.last_request);
        let provider = client.group.capabilities();
        let rates = Rates::of(&self.config, &client.request.model(), provider);
        let mut plan = Plan::untouched(client, conversation, rates);
        plan.bookmarked_record = recalled
            .bookmark
            .as_ref()
            .map(|bookmark| bookmark.record_key);
        let pinned = conversation::pinned_profile(&plan, recalled.ceiling);
        let is_new = pinned.is_none();
        let profile = pinned.unwrap_or_else(|| conversation::new_profile(&plan, recalled.ceiling));
        plan.level = profile.level;

        // 2. Compile the catalogue, which the cache has usually done, and count the prompt.
        let compiled = self.compile_catalogue(&mut plan, &profile, is_new).await;
        let known = compiled.as_ref().map(|it| it.catalogue.block());
        plan.client_prompt = Arc::new(Prompt::read(plan.request(), known));

        // 3. See what the provider's cache still holds, and how to keep it from now on.
        let situation = Situation {
            client: &plan.client,
            prompt: &plan.client_prompt,
            cache: plan.cache,
            rates,
            idle,
            caller: &recalled.caller,
            family: compiled.as_ref().map_or(0, |it| it.catalogue.hashes.family),
        };
        plan.is_cold = situation.is_cold(&plan.conversation);
        plan.marking = situation.decide(&profile, &mut plan.conversation, &self.estimator);

        // 4. The stages on definitions.
        if let Some(compiled) = compiled {
            if is_new {
                conversation::pin(&mut plan, &compiled, &recalled.caller);
            }
            plan = self.plan_tools(plan, compiled, recalled).await;
        }

        // 5. The stages on results, which need no catalogue.
        let profile = plan
            .tools
            .as_ref()
            .map_or(profile, |it| it.compiled.profile.clone());
        results::run(plan, &profile, &self.edits).await
    }

    /// Plans a request at level `off` and with no routing.
    pub async fn plan_untouched(&self, mut client: ClientRequest, recalled: &Recalled) -> Plan {
        client.level = Some(Level::Off);
        client.picked_groups = self.pick_groups("all").unwrap_or_default();
        let mut plan = self.plan(client, recalled).await;
        plan.routing = None;
        plan
    }

    /// Plans a request outside any conversation. `level` acts as the request header does.
    pub async fn preview(&self, request: &Request, level: Option<Level>) -> anyhow::Result<Plan> {
        let mut client = self.read(request.api(), request.to_bytes(), Identity::default())?;
        client.level = level;
        Ok(self.plan(client, &Recalled::default()).await)
    }

    /// `is_new` says that the conversation starts afresh under `profile`.
    async fn compile_catalogue(
        &self,
        plan: &mut Plan,
        profile: &Arc<Profile>,
        is_new: bool,
    ) -> Option<Arc<Compiled>> {
        let source = plan.client.catalogue.clone()?;
        let mut compiled = self.compile(plan.group(), source, profile, is_new).await;
        let window = plan.window().filter(|_| is_new && plan.can_continue());
        if let Some(usual) = compiled.as_ref().filter(|it| it.is_of_agent())
            && let Some(lean) = window.and_then(|it| profile.lean(it.tokens))
        {
            let source = Source::Known(usual.catalogue.clone());
            compiled = self
                .compile(plan.group(), source, &Arc::new(lean), true)
                .await;
        }
        if compiled.as_ref().is_none_or(|it| it.has_problems()) {
            plan.failed_open.push(Component::Stage);
        }
        compiled
    }

    async fn plan_tools(
        &self,
        mut plan: Plan,
        compiled: Arc<Compiled>,
        recalled: &Recalled,
    ) -> Plan {
        plan.new_catalogue = conversation::new_catalogue(&recalled.caller, &compiled.catalogue);
        let caller = (!plan.client.is_signed()).then_some(&recalled.caller);
        plan.hidden = conversation::hidden_rounds(&plan.client, &mut plan.conversation);

        let in_history = self.compile_history(&plan.client, &compiled.profile).await;
        let mut tools = Tools::whole(compiled, Notation::of(plan.group().tool_format));
        tools.in_history = in_history;
        let retrieve = tools.compiled.profile.retrieve.as_ref();
        if retrieve.is_some_and(|it| it.semantic) {
            tools.embedder = self.embedder(plan.group()).cloned();
        }
        tools::run(Draft::new(plan, tools, self.router.as_deref(), caller)).await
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
        let http = match model {
            Embeddings::MiniLm { .. } => &self.downloads,
            Embeddings::Endpoint { .. } => &self.http,
        };
        Some(started.get_or_init(|| Embedder::start(model_of(model), http.clone())))
    }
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
    let now = crate::clock::unix_time().as_millis() as u64;
    let before = std::mem::replace(last_request, now);
    (before > 0).then_some(Duration::from_millis(now.saturating_sub(before)))
}
