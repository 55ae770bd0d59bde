//! `toolgate wrap`: runs a client through a gateway of its own, which lives in this process.

mod arguments;
mod clients;
mod given;
mod launch;
mod ports;
mod process;
mod receipt;
mod surroundings;

use std::{
    ffi::OsString,
    fs::File,
    io::{IsTerminal, stderr},
    path::PathBuf,
    process::ExitStatus,
    sync::Arc,
};

use anyhow::Context;
use toolgate_config::{Config, Sources};

use super::{Settings, listeners};
use crate::{
    runtime::{Gateway, reload},
    telemetry,
    terminal::note,
};
use clients::Client;
use launch::Launch;
use ports::Ports;
use surroundings::Surroundings;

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
    #[arg(long, value_name = "API", requires = "upstream", value_parser = ["native", "chat", "flat"])]
    upstream_api: Option<String>,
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
    /// Returns only if the client could not be run. Otherwise the process ends as the client did.
    pub(super) fn run(self) -> anyhow::Result<()> {
        let runtime = tokio::runtime::Runtime::new()?;
        let status = runtime.block_on(self.run_client());
        runtime.shutdown_background();
        match status {
            Ok(status) => process::exit_like(status),
            Err(error) => {
                let error = error.downcast::<process::NotStarted>()?;
                note(&format!("error: {error}\n"));
                std::process::exit(error.code())
            }
        }
    }

    async fn run_client(self) -> anyhow::Result<ExitStatus> {
        // 1. Open ports that lead to the client's upstreams, and point the client at them.
        let (mut ports, mut sources) = (Ports::default(), self.settings.sources());
        let mut launch = self.prepare(&mut ports, &mut sources).await?;
        let admin = listeners::bind(ports::ANY_FREE).context("cannot open a port")?;
        let dashboard = admin.local_addr()?;
        sources.make_private(ports.settings(dashboard));
        let config = sources.load()?;

        // 2. Serve on them.
        let log = match &self.log {
            Some(path) => path.clone(),
            None => launch.scratch_path("gateway.log")?,
        };
        let file = File::options().create(true).append(true).open(&log);
        let file = file.with_context(|| format!("cannot write {}", log.display()))?;
        telemetry::start_file_log(&config.log, file);
        for remark in config.warnings.iter().chain(&launch.remarks) {
            say(remark);
        }
        if stderr().is_terminal() {
            say(&format!(
                "{}; dashboard at http://{dashboard}/",
                summary(&config)
            ));
        }
        let gateway = Arc::new(Gateway::new(sources, config)?);
        tokio::task::spawn_blocking(|| toolgate_tokens::count_tokens("warm"));
        reload::watch(gateway.clone(), Arc::default()).await;
        listeners::serve_admin(&gateway, admin);
        let serving = ports.serve(&gateway);

        // 3. Run the client. That blocks this thread, and the gateway runs on the others.
        let status = process::run(launch.command()?)?;

        // 4. Say what it cost.
        let failures = serving.finish().await;
        say(&receipt::of(&gateway).await);
        if failures > 0 {
            let log = launch.keep(&log);
            let failed = receipt::requests(failures);
            say(&format!("{failed} failed; the log is {}", log.display()));
        }
        Ok(status)
    }

    async fn prepare(&self, ports: &mut Ports, sources: &mut Sources) -> anyhow::Result<Launch> {
        let (client, mut launch) = Client::of(&self.command, self.client);
        let here = Surroundings::current()?;
        let mut trial = sources.clone();
        trial.make_private(ports.settings(ports::ANY_FREE));
        let has_providers = !trial.load()?.providers.is_empty();
        if self.upstream.is_none() && !has_providers {
            client.keep_upstream(&here, ports, &mut launch)?;
        } else {
            for sources in [&mut *sources, &mut trial] {
                sources.upstream.clone_from(&self.upstream);
                if let Some(api) = &self.upstream_api {
                    sources.set_upstream_api(api);
                }
            }
            let is_described = has_providers || self.upstream_api.is_some();
            let given = given::survey(&trial.load()?, is_described, client, &here, ports).await?;
            client.put_on(&given, &here, &mut launch)?;
        }
        launch.bypass_proxies(&here);
        Ok(launch)
    }
}

fn summary(config: &Config) -> String {
    let mut urls = Vec::from_iter(config.providers.iter().map(|it| it.base_url()));
    urls.dedup();
    let level = config.group("").level("").as_str();
    format!("level {level}, in front of {}", urls.join(", "))
}

/// Writes a line to stderr, which leaves stdout to the client.
fn say(text: &str) {
    note(&format!("toolgate: {text}\n"));
}
