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

use crate::{
    listeners,
    runtime::{Gateway, reload},
    telemetry,
    terminal::note,
};
pub use clients::Client;
use launch::Launch;
use ports::Ports;
use surroundings::Surroundings;

pub struct Wrap {
    /// The gateway's config, with any upstream that the user gave.
    pub sources: Sources,
    /// Which client the command starts, if its name does not say.
    pub client: Option<Client>,
    pub log: Option<PathBuf>,
    pub command: Vec<OsString>,
}

impl Wrap {
    /// Returns only if the client could not be run. Otherwise the process ends as the client did.
    pub fn run(self) -> anyhow::Result<()> {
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
        let (mut ports, mut sources) = (Ports::default(), self.sources.clone());
        let mut launch = self.prepare(&mut ports).await?;
        let admin = listeners::bind(ports::ANY_FREE).context("cannot open a port")?;
        let dashboard = admin.local_addr()?;
        sources.private = Some(ports.settings(dashboard));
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

    async fn prepare(&self, ports: &mut Ports) -> anyhow::Result<Launch> {
        let (client, mut launch) = Client::of(&self.command, self.client);
        let here = Surroundings::current()?;
        let mut sources = self.sources.clone();
        sources.private = Some(ports.settings(ports::ANY_FREE));
        let config = sources.load()?;
        if config.providers.is_empty() {
            client.keep_upstream(&here, ports, &mut launch)?;
        } else {
            let has_providers = {
                let mut without_flags = sources.clone();
                (without_flags.upstream, without_flags.upstream_api) = (None, None);
                !without_flags.load()?.providers.is_empty()
            };
            let is_described = has_providers || sources.upstream_api.is_some();
            let given = given::probe(&config, is_described, client, &here, ports).await?;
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
