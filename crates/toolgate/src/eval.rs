//! Measures the gateway on a user's files: reads `data`, runs the gateway's own planner over it
//! (`replay`), and prints a `report`.

mod billing;
mod calls;
mod catalogue_file;
mod commands;
mod data;
mod replay;
mod report;
mod rows;
mod savings;
mod selection;
mod traces;

use std::{path::PathBuf, sync::Arc};

use anyhow::ensure;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use toolgate_config::{Config, Level, Sources};
use toolgate_wire::Api;

use crate::{
    runtime::Gateway,
    terminal::{note, print},
};
use data::Data;
use replay::Player;

#[derive(clap::Args)]
#[group(id = "measures")]
pub struct Options {
    /// Catalogues, and JSON Lines of selection, call or command rows; `-` for stdin
    #[arg(required_unless_present = "traces", value_name = "FILE_OR_FOLDER")]
    paths: Vec<PathBuf>,
    /// Replay a folder of wire traces at each level, and recommend one
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["paths", "level", "model", "endpoint"])]
    traces: Option<PathBuf>,
    /// The model, which picks the model group and the tier, and is the one asked at --endpoint
    #[arg(long, short)]
    model: Option<String>,
    /// Where the catalogues that rows name are [default: `catalogs` beside the rows or their folder]
    #[arg(long, value_name = "FOLDER")]
    catalogs: Option<PathBuf>,
    /// Convert catalogues to this API's shape before measuring their savings: chat, responses or messages
    #[arg(long, value_parser = api)]
    api: Option<Api>,
    /// Use only this many rows of each file, taken from each category in turn
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Print JSON, which also lists the rows that failed
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub calls: calls::Options,
}

fn api(name: &str) -> Result<Api, &'static str> {
    Api::ALL
        .into_iter()
        .find(|api| api.as_str().eq_ignore_ascii_case(name))
        .ok_or("expected chat, responses or messages")
}

/// A gateway that listens nowhere, and shares no state with a running one.
pub fn private_gateway(sources: Sources, mut config: Config) -> anyhow::Result<Arc<Gateway>> {
    config.server.api_keys.clear();
    Ok(Arc::new(Gateway::new(sources, config)?))
}

impl Options {
    /// `level` is the one that the command line asks for.
    pub async fn run(self, gateway: &Arc<Gateway>, level: Option<Level>) -> anyhow::Result<()> {
        if let Some(folder) = &self.traces {
            return self.print(&traces::measure(gateway, folder).await?);
        }
        let limit = self.limit.map(|limit| limit as usize);
        let data = Data::read(&self.paths, self.catalogs.as_deref(), limit)?;
        let (engine, model) = (
            gateway.engine.load_full(),
            self.model.as_deref().unwrap_or_default(),
        );
        let group = engine.config.group(model);
        let configured = Player {
            engine: &engine,
            model,
            level: level.unwrap_or(group.level(model)),
        };
        // Selection rows say nothing of a setting that hides no tool.
        let selects = level.is_some() || group.retrieves() || engine.planner.router.is_some();
        let selecting = Player {
            level: if selects {
                configured.level
            } else {
                Level::High
            },
            ..configured
        };
        let endpoint = calls::Endpoint::open(&self.calls, gateway, model)?;

        let mut tables = vec![
            savings::measure(configured, &data.catalogues, self.api).await?,
            selection::measure(selecting, &data.selections).await?,
            billing::measure(selecting, &data.selections).await?,
            commands::measure(&engine.triage, &data.commands).await,
        ];
        if let Some(mut endpoint) = endpoint {
            tables.push(endpoint.measure(&data, configured, selecting).await?);
        } else if !data.calls.is_empty() {
            let advice = "call rows need a model to ask: give --endpoint URL and --model NAME";
            ensure!(tables.iter().any(|table| !table.rows.is_empty()), advice);
            note(&format!("warning: {advice}\n"));
        }
        tables.retain(|table| !table.rows.is_empty());
        self.print(&tables)
    }

    fn print(&self, tables: &[report::Table]) -> anyhow::Result<()> {
        print(&if self.json {
            report::json(tables)
        } else {
            report::text(tables)
        })
    }
}

/// A bar on stderr if that is a terminal, which goes when it is dropped.
fn progress(what: &str, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let bar = bar
        .with_message(what.to_owned())
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar
}
