//! `toolgate wrap`: runs a client through a gateway of its own, which lives in this process.

mod arguments;
mod chosen_server;
mod clients;
mod credentials;
mod door;
mod environment;
mod launch;
mod ports;
mod process;
mod receipt;
mod saved_urls;

use std::{
    ffi::OsString,
    fs::File,
    io::{IsTerminal, stderr},
    path::PathBuf,
    process::ExitStatus,
    sync::Arc,
};

use anyhow::{Context, ensure};
use serde_json::json;
use toolgate_config::{Config, Level, Sources};
use toolgate_wire::Api;

use crate::{
    admin, listeners,
    runtime::{Gateway, reload},
    telemetry,
    terminal::note,
    upstream::direct,
};
use chosen_server::ChosenServer;
pub use clients::Client;
use door::{ANY_FREE, Door};
use environment::Environment;
use launch::Launch;
use ports::Ports;

pub struct Wrap {
    /// The gateway's config, with any upstream that the user gave.
    pub sources: Sources,
    /// The variable that holds that upstream's key.
    pub api_key_env: Option<String>,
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
        let (admin, dashboard) = Door::open()?;
        sources.private = Some(ports.settings(dashboard.address));
        let config = sources.load()?;

        // 2. Serve on them.
        let log = match &self.log {
            Some(path) => path.clone(),
            None => launch.scratch_path("gateway.log")?,
        };
        let file = File::options().create(true).append(true).open(&log);
        let file = file.with_context(|| format!("cannot write {}", log.display()))?;
        telemetry::start_file_log(&config.log, file);
        for warning in config.warnings.iter().chain(&launch.warnings) {
            say(warning);
        }
        if stderr().is_terminal() {
            let (summary, url) = (summary(&config), dashboard.url());
            say(&format!("{summary}; dashboard at {url}/"));
        }
        let gateway = Gateway::open(sources, config)?;
        tokio::task::spawn_blocking(|| toolgate_tokens::count_tokens("warm"));
        reload::watch(gateway.clone(), Arc::default()).await;
        let routes = dashboard.guard(admin::routes(gateway.clone()), || true);
        listeners::serve_admin(&gateway, admin, routes);
        let urls = ports.urls();
        let serving = ports.serve(&gateway);

        // 3. Run the client. That blocks this thread, and the gateway runs on the others.
        let status = process::run(launch.command()?)?;

        // 4. Leave no URL of ours behind, and say what it cost.
        for file in &launch.saves_urls_in {
            if let Err(error) = saved_urls::restore(file, &urls) {
                say(&format!(
                    "{} may name this gateway, which has ended: {error}",
                    file.display()
                ));
            }
        }
        let failures = serving.finish().await;
        gateway.close().await;
        say(&receipt::of(&gateway, &self.command, self.client));
        if let Some(trouble) = receipt::state_trouble(&gateway) {
            say(&trouble);
        }
        if failures > 0 {
            let log = launch.keep(&log);
            let failed = receipt::requests(failures);
            say(&format!("{failed} failed; the log is {}", log.display()));
        }
        Ok(status)
    }

    async fn prepare(&self, ports: &mut Ports) -> anyhow::Result<Launch> {
        let (client, mut launch) = Client::of(&self.command, self.client);
        let here = Environment::current()?;
        let mut sources = self.sources.clone();
        sources.private = Some(ports.settings(ANY_FREE));
        let config = sources.load()?;
        if config.providers.is_empty() {
            ensure!(
                self.api_key_env.is_none(),
                "--api-key-env needs --upstream, or a config with a provider"
            );
            client.keep_upstream(&here, ports, &mut launch)?;
        } else {
            let chosen = self
                .open_chosen(&config, client, &here, &launch, ports)
                .await?;
            launch.warnings.extend_from_slice(&chosen.warnings);
            client.put_on(&chosen, &here, &mut launch)?;
            if let Some(model) = &launch.model {
                ports.configure(chosen.settings_for(model));
                // The client then compacts only when the gateway has run out of room.
                if !config
                    .group(model)
                    .profile(model, Level::High, false)
                    .sums_usage
                {
                    ports.configure(json!({"tool_compression": {"usage": "kept"}}));
                }
            }
        }
        launch.bypass_proxies(&here);
        Ok(launch)
    }

    /// Opens a port to the upstream of a flag or of the config, and asks what it serves.
    async fn open_chosen(
        &self,
        config: &Config,
        client: Client,
        here: &Environment,
        launch: &Launch,
        ports: &mut Ports,
    ) -> anyhow::Result<ChosenServer> {
        let is_anthropic = client == Client::Claude;
        let provider = &config.destinations(None, is_anthropic).group("").provider;
        let provider = provider
            .as_deref()
            .context("the config has no provider for this client")?;
        let credentials = client.credentials(provider.base_url(), here, launch)?;
        let key = self
            .api_key_env
            .as_deref()
            .map(direct::key_in)
            .transpose()?;
        let mut chosen = ChosenServer::open(provider, &credentials, key, ports)?;

        let without_flags = Sources {
            upstream: None,
            upstream_api: None,
            private: Some(ports.settings(ANY_FREE)),
            ..self.sources.clone()
        };
        // A provider that has only its timeouts, say, needs the flag for its URL.
        let has_provider = without_flags
            .load()
            .is_ok_and(|it| !it.providers.is_empty());
        let is_described = self.sources.upstream_api.is_some() || has_provider;
        let mut apis = Api::ALL.to_vec();
        apis.retain(|api| client.may_speak(*api));
        chosen
            .ask(config, provider, (!is_described).then_some(&apis), ports)
            .await?;
        Ok(chosen)
    }
}

fn summary(config: &Config) -> String {
    if config.providers.is_empty() {
        return "this program's server is not known, so its requests go direct; export \
            OPENAI_BASE_URL or ANTHROPIC_BASE_URL, or give --upstream"
            .to_owned();
    }
    let mut urls = Vec::from_iter(config.providers.iter().map(|it| it.base_url()));
    urls.dedup();
    let level = config.group("").level("").as_str();
    format!("level {level}, in front of {}", urls.join(", "))
}

/// Writes a line to stderr, which leaves stdout to the client.
fn say(text: &str) {
    note(&format!("toolgate: {text}\n"));
}
