//! One config, with the parts that are built from it. A request keeps the engine that it started with.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use anyhow::anyhow;
use toolgate_config::{Config, Embeddings, Group, Profile};
use toolgate_decide::{Invalid, Router, Routing, Triage};
use toolgate_embed::{Embedder, Source as Model};

use crate::{
    catalog::{Catalogs, Compiled, Digest, Source, digest},
    descriptions::Writer,
    upstream::Clients,
};

pub struct Engine {
    pub config: Config,
    pub router: Option<Arc<Router>>,
    pub triage: Arc<Triage>,
    pub catalogs: Arc<Catalogs>,
    pub clients: Arc<Clients>,
    writer: Arc<Writer>,
    groups: HashMap<String, GroupParts>,
}

struct GroupParts {
    /// Started when it is first needed, and shared by the groups that use the same model.
    embedder: Option<(Model, Arc<OnceLock<Option<Embedder>>>)>,
    /// Stands for what a compiled catalogue depends on besides its profile.
    setting: Digest,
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

impl Engine {
    /// Builds an engine, taking over the caches, connections and loaded models of the `previous` one.
    pub fn new(config: Config, previous: Option<&Engine>) -> anyhow::Result<Engine> {
        let clients = previous
            .map(|previous| previous.clients.clone())
            .unwrap_or_default();
        let http = clients.general().map_err(|error| anyhow!(error))?;
        let invalid = |block: &str, it: Invalid| anyhow!("{block}.{}: {}", it.key, it.message);
        let router = match previous.filter(|previous| previous.config.routing == config.routing) {
            Some(previous) => previous.router.clone(),
            None => Router::new(&config.routing, || http.clone())
                .map_err(|it| invalid("tool_routing", it))?
                .map(Arc::new),
        };
        let triage = match previous.filter(|previous| previous.config.triage == config.triage) {
            Some(previous) => previous.triage.clone(),
            None => Arc::new(
                Triage::new(&config.triage, || http.clone()).map_err(|it| invalid("triage", it))?,
            ),
        };
        let earlier = previous
            .iter()
            .flat_map(|previous| previous.groups.values());
        let mut embedders: HashMap<_, _> =
            earlier.filter_map(|parts| parts.embedder.clone()).collect();
        let routing = serde_json::to_vec(&config.routing)?;
        let parts = |group: &Arc<Group>| {
            let model = group.embeddings().map(model_of);
            let setting = digest([&routing, format!("{model:?}").as_bytes()]);
            let embedder =
                model.map(|model| (model.clone(), embedders.entry(model).or_default().clone()));
            (group.name.clone(), GroupParts { embedder, setting })
        };
        Ok(Engine {
            groups: config.groups.iter().map(parts).collect(),
            catalogs: previous.map_or_else(
                || Arc::new(Catalogs::new()),
                |previous| previous.catalogs.clone(),
            ),
            writer: previous
                .map(|previous| previous.writer.clone())
                .unwrap_or_default(),
            config,
            router,
            triage,
            clients,
        })
    }

    /// Starts loading models and warming deciders, in the background.
    pub fn warm(&self) {
        self.running_embedders().for_each(drop);
        if self
            .config
            .groups
            .iter()
            .any(|group| group.description_writer().is_some())
        {
            self.writer.warm();
        }
        let (router, triage) = (self.router.clone(), self.triage.clone());
        tokio::spawn(async move {
            if let Some(router) = router {
                router.warm().await;
            }
            triage.warm().await;
        });
    }

    /// Waits until the embedding models that the config uses have loaded or failed, for a command that is about to rank.
    pub async fn settle(&self) {
        for embedder in self.running_embedders() {
            drop(embedder.settled().await);
        }
    }

    /// The routing that an `x-toolgate-groups` header asks for.
    pub fn pick_groups(&self, header: &str) -> Result<Option<Routing>, String> {
        match &self.router {
            Some(router) => router
                .choose(header)
                .map(Some)
                .map_err(|error| error.to_string()),
            None if header.eq_ignore_ascii_case("all") || header.eq_ignore_ascii_case("none") => {
                Ok(None)
            }
            None => Err(
                "there are no known groups, since the config has no tool_routing.groups".to_owned(),
            ),
        }
    }

    /// The embedders that a configured level uses.
    pub fn running_embedders(&self) -> impl Iterator<Item = &Embedder> {
        self.config
            .groups
            .iter()
            .filter(|group| group.retrieves())
            .filter_map(|group| self.embedder_of(group))
    }

    /// The embedder that ranks under `profile`, if it ranks by meaning.
    pub fn embedder(&self, group: &Group, profile: &Profile) -> Option<&Embedder> {
        profile
            .retrieve
            .as_ref()
            .filter(|retrieve| retrieve.semantic)
            .and_then(|_| self.embedder_of(group))
    }

    fn embedder_of(&self, group: &Group) -> Option<&Embedder> {
        let (model, started) = self.groups.get(&group.name)?.embedder.as_ref()?;
        started
            .get_or_init(|| Some(Embedder::start(model.clone(), self.clients.general().ok()?)))
            .as_ref()
    }

    pub async fn compile(
        &self,
        group: &Group,
        source: Source,
        profile: &Arc<Profile>,
    ) -> Option<Arc<Compiled>> {
        self.catalogs
            .compile(
                source,
                profile,
                self.router.as_ref(),
                &self.groups.get(&group.name)?.setting,
            )
            .await
    }

    /// The profile of `compiled` with model-written descriptions, once they have all been written.
    pub fn written_profile(&self, group: &Group, compiled: &Arc<Compiled>) -> Arc<Profile> {
        let written = group
            .description_writer()
            .and_then(|model| self.writer.profile(model, compiled, &self.clients));
        written.unwrap_or_else(|| compiled.profile.clone())
    }
}
