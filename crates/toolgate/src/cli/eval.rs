//! `toolgate eval`.

use super::Settings;
use crate::eval;

/// A server ranks by words while its embeddings are late. A measurement waits for them instead.
const EMBEDDING_WAIT: (&str, &str) = (
    "TOOLGATE_TOOL_COMPRESSION__SEMANTIC_RETRIEVAL__EMBEDDING_WAIT",
    "1h",
);

#[derive(clap::Args)]
pub(super) struct Eval {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    options: eval::Options,
}

impl Eval {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let mut sources = self.settings.sources();
        sources.upstream.clone_from(&self.options.calls.endpoint);
        sources
            .env
            .push((EMBEDDING_WAIT.0.to_owned(), EMBEDDING_WAIT.1.to_owned()));
        let config = super::load(&sources)?;
        let gateway = eval::private_gateway(sources, config)?;
        self.options.run(&gateway, self.settings.level).await
    }
}
