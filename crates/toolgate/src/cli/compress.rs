//! `toolgate compress`.

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::{Settings, input::read_text};
use crate::{
    engine::Engine,
    preview::{Preview, read_request},
};

const EXAMPLE: &str = include_str!("example_tools.json");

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
    #[command(flatten)]
    settings: Settings,
}

/// The JSON in a Markdown fence, or in the event with which an MCP server answers over HTTP. Any other text as it is.
fn unwrapped(text: &str) -> &str {
    let trimmed = text.trim();
    let fenced = || {
        Some(
            trimmed
                .strip_prefix("```")?
                .strip_suffix("```")?
                .split_once('\n')?
                .1,
        )
    };
    let is_stream = ["event:", "data:", "id:", ":"]
        .iter()
        .any(|field| trimmed.starts_with(field));
    let last_event = || {
        trimmed
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("data:"))
    };
    if is_stream { last_event() } else { fenced() }.unwrap_or(text)
}

impl Compress {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let engine = Engine::new(super::load(&self.settings.sources())?, None)?;
        let text = self
            .file
            .as_deref()
            .map_or_else(|| Ok(EXAMPLE.to_owned()), read_text)?;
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
        let preview = Preview::new(&engine, request, self.settings.level).await;
        super::print(&format!("{}\n", preview.tools_sent().text()))?;
        if self.file.is_none() {
            super::note(
                "\nThese are the built-in example's tools; give a file to compress your own.\n",
            );
        }
        super::note(&format!(
            "\n{}",
            preview.plan.explain(preview.tally.as_ref())
        ));
        Ok(())
    }
}
