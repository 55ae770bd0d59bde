//! `toolgate report`: the stored bill on one screen, and its short form for the end of a run.

mod money;
mod screen;
mod short;

use anyhow::{Context, bail};
use prometheus::IntCounter;
use serde_json::json;
use toolgate_config::Config;

use crate::{runtime, store::Store, terminal::print};
pub use money::requests;
pub use screen::By;
pub use short::closing_lines;

pub struct Report {
    pub days: u64,
    pub by: Option<By>,
    pub is_json: bool,
}

impl Report {
    pub async fn run(self, config: &Config) -> anyhow::Result<()> {
        if config.state.redis_url.is_none() && config.state.is_in_memory() {
            bail!(
                "state.path is `memory`, so no bill is stored; a running gateway has its own on its dashboard"
            );
        }
        let failures = IntCounter::new("failures", "Nothing reads this.")?;
        let store = Store::open(&config.state, failures)?;
        let statement = runtime::statement(&store.sums, config, self.days).await;
        let status = store.status();
        store.close().await;
        let location = status.location.context("the store has no location")?;
        if let Some(fault) = status.fault.filter(|_| status.is_unavailable) {
            bail!("cannot read the bill in {location}: {fault}");
        }
        if let Some(moved_to) = status.set_aside {
            bail!("{location} was damaged, so a new one was begun; the old one is {moved_to}");
        }
        if !self.is_json {
            return print(&screen::of(&statement, self.days, self.by, &location));
        }
        let mut report = json!(statement);
        report["days"] = self.days.into();
        print(&format!("{report:#}\n"))
    }
}
