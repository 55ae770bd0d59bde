//! `toolgate compress`.

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::Settings;
use crate::{
    input::read_text,
    pipeline::{EXAMPLE_TOOLS, read_request, report},
    runtime::Engine,
};

#[derive(clap::Args)]
pub(super) struct Compress {
    /// A tools array, a whole request or an MCP tools/list result; `-` for stdin [default: a built-in example]
    file: Option<PathBuf>,
    /// What the user asks, for routing and retrieval
    #[arg(long, short, value_name = "TEXT")]
    query: Option<String>,
    /// The model, which picks the model group and the tier
    #[arg(long, short)]
    model: Option<String>,
    /// Print the text that each tool lost, and why, in place of the tools
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    settings: Settings,
}

/// The JSON in the event with which an MCP server answers over HTTP. Any other text as it is.
fn unwrapped(text: &str) -> &str {
    let mut data = text.lines().filter_map(|line| line.strip_prefix("data:"));
    data.next_back().unwrap_or(text)
}

impl Compress {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let engine = Engine::new(super::load(&self.settings.sources())?, None)?;
        let text = self
            .file
            .as_deref()
            .map_or_else(|| Ok(EXAMPLE_TOOLS.to_owned()), read_text)?;
        let name = self
            .file
            .as_ref()
            .map_or("the example".into(), |file| file.display().to_string());
        ensure!(!text.trim().is_empty(), "cannot use {name}: it is empty");
        let request = read_request(
            unwrapped(&text),
            self.query.as_deref(),
            self.model.as_deref(),
        )
        .with_context(|| format!("cannot use {name}"))?;
        engine.settle().await;
        let plan = engine
            .planner
            .preview(&request, self.settings.level)
            .await?;
        if self.diff {
            super::print(&report::diff(&plan))?;
        } else {
            super::print(&format!("{}\n", plan.tools_sent().text()))?;
        }
        if self.file.is_none() {
            super::note(
                "\nThese are the built-in example's tools; give a file to compress your own.\n",
            );
        }
        super::note(&format!("\n{}", report::explain(&plan)));
        Ok(())
    }
}
