//! One config, with the parts that are built from it. A request keeps the one that it started with.

use std::sync::Arc;

use anyhow::anyhow;
use toolgate_config::Config;
use toolgate_decide::Router;
use toolgate_triage::Triage;
use xxhash_rust::xxh3::xxh3_64;

use super::descriptions::Writer;
use crate::{
    pipeline::{Plan, Planner},
    upstream::{Clients, KeyUses},
};

pub struct Engine {
    pub config: Arc<Config>,
    pub planner: Planner,
    pub triage: Arc<Triage>,
    pub clients: Arc<Clients>,
    pub key_uses: KeyUses,
    pub(super) writer: Arc<Writer>,
    /// A hash of the settings that a trial compares, which is never 0.
    pub(super) settings: u32,
}

impl Engine {
    /// Takes over the caches, connections and loaded models of the `previous` one.
    pub fn new(config: Config, previous: Option<&Engine>) -> anyhow::Result<Engine> {
        let config = Arc::new(config);
        let clients = previous.map(|it| it.clients.clone()).unwrap_or_default();
        let http = clients.general().map_err(anyhow::Error::msg)?;
        let router = match previous {
            Some(previous) if previous.config.routing == config.routing => {
                previous.planner.router.clone()
            }
            _ => Router::new(&config.routing, || http.clone())
                .map_err(|invalid| anyhow!("tool_routing.{invalid}"))?
                .map(Arc::new),
        };
        let triage = match previous {
            Some(previous) if previous.config.triage == config.triage => previous.triage.clone(),
            _ => Triage::new(&config.triage, || http.clone())
                .map_err(|invalid| anyhow!("triage.{invalid}"))?
                .into(),
        };
        let downloads = clients.for_downloads().map_err(anyhow::Error::msg)?;
        let planner = Planner::new(
            config.clone(),
            router,
            http,
            downloads,
            previous.map(|it| &it.planner),
        );
        let writer = match previous {
            Some(previous) => previous.writer.clone(),
            None => Arc::new(Writer::new(planner.descriptions.clone(), clients.clone())),
        };
        if config
            .groups
            .iter()
            .any(|group| group.description_writer().is_some())
        {
            writer.load_saved();
        }
        let compared = serde_json::to_vec(&(config.tool_compression(), &config.routing))?;
        Ok(Engine {
            settings: xxh3_64(&compared) as u32 | 1,
            config,
            planner,
            triage,
            clients,
            key_uses: previous.map(|it| it.key_uses.clone()).unwrap_or_default(),
            writer,
        })
    }

    /// Starts loading models and warming deciders, in the background.
    pub fn warm(&self) {
        self.planner.running_embedders().for_each(drop);
        let (router, triage) = (self.planner.router.clone(), self.triage.clone());
        tokio::spawn(async move {
            if let Some(router) = router {
                router.warm().await;
            }
            triage.warm().await;
        });
    }

    /// Waits until the config's embedding models have loaded or failed, for a command that ranks.
    pub async fn settle(&self) {
        for embedder in self.planner.running_embedders() {
            drop(embedder.settled().await);
        }
    }

    /// Starts on the descriptions that a plan had to do without.
    pub(super) fn write_descriptions(&self, plan: &Plan) {
        if let (Some(model), Some(tools)) = (plan.group().description_writer(), &plan.tools)
            && tools.compiled.profile.written_descriptions
        {
            self.writer.start(model, &tools.compiled);
        }
    }
}
