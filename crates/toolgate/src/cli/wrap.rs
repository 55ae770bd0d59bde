//! `toolgate wrap`.

use std::{ffi::OsString, path::PathBuf};

use toolgate_config::{Sources, UpstreamApi};

use super::{Settings, options::upstream_api};
use crate::wrap::Client;

#[derive(clap::Args)]
#[command(
    mut_arg("level", |it| it.help("The compression level: off, low, medium, high or max [default: high]")),
    override_usage = "toolgate wrap [OPTIONS] -- COMMAND..."
)]
pub(super) struct Wrap {
    #[command(flatten)]
    settings: Settings,
    /// A server to put the client on, such as http://127.0.0.1:8080/v1 [default: the one that the
    /// client would have used]
    #[arg(long, short, value_name = "URL")]
    upstream: Option<String>,
    /// What that server speaks [default: it is asked]
    #[arg(long, value_name = "API", requires = "upstream", value_parser = upstream_api())]
    upstream_api: Option<UpstreamApi>,
    /// The environment variable that holds that server's key [default: the client's own key, unless
    /// it is for another server]
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// Which client the command starts [default: by its name]
    #[arg(long)]
    client: Option<Client>,
    /// Add the gateway's log to this file [default: a temporary one, kept if a request fails]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// claude, codex, opencode, qwen, or any program that reads OPENAI_BASE_URL or
    /// ANTHROPIC_BASE_URL, with its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Wrap {
    pub(super) fn run(self) -> anyhow::Result<()> {
        let wrap = crate::wrap::Wrap {
            sources: Sources {
                upstream: self.upstream,
                upstream_api: self.upstream_api,
                ..self.settings.sources()
            },
            api_key_env: self.api_key_env,
            client: self.client,
            log: self.log,
            command: self.command,
        };
        wrap.run()
    }
}
