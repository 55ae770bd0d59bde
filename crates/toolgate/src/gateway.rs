//! Everything that a running gateway holds.

use std::sync::Arc;

use arc_swap::ArcSwap;
use toolgate_config::{Config, Sources};

use crate::{
    engine::Engine,
    feedback,
    server::Limits,
    state::Store,
    telemetry::{Component, Telemetry},
};

pub struct Gateway {
    /// Where the config comes from, to load it again.
    pub sources: Sources,
    pub engine: ArcSwap<Engine>,
    pub store: Store,
    pub feedback: feedback::Loops,
    pub limits: Arc<Limits>,
    pub telemetry: Telemetry,
    /// Held while the config is loaded and swapped, so that an older load cannot overtake a newer one.
    pub reloading: std::sync::Mutex<()>,
}

impl Gateway {
    pub fn new(sources: Sources, config: Config) -> anyhow::Result<Gateway> {
        let telemetry = Telemetry::new(&config)?;
        let store = Store::new(
            &config.state,
            telemetry.metrics.failures_of(Component::State),
        )?;
        let engine = Engine::new(config, None)?;
        engine.warm();
        Ok(Gateway {
            sources,
            engine: ArcSwap::from_pointee(engine),
            feedback: feedback::Loops::new(store.levels.clone()),
            store,
            limits: Arc::default(),
            telemetry,
            reloading: std::sync::Mutex::default(),
        })
    }
}
