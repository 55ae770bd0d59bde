//! A loaded config, and the rules for replacing one with another while serving.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::decisions::{RoutingSettings, TriageSettings};
use crate::destinations::Destinations;
use crate::file::prices::Price;
use crate::file::service::{Admin, Log, Metrics, Server, State, Trace};
use crate::globs::Globs;
use crate::group::Group;
use crate::overridden::Overridden;
use crate::problems::{Origin, Problems, Report};
use crate::provider::Provider;

/// A checked config with its secrets read. Its `Debug` form shows none of them.
#[derive(Clone)]
pub struct Config {
    /// The client listener.
    pub server: Server,
    /// The admin listener.
    pub admin: Admin,
    /// The log.
    pub log: Log,
    /// Trace files.
    pub trace: Trace,
    /// Metrics.
    pub metrics: Metrics,
    /// The state store.
    pub state: State,
    /// The upstreams, in the order written. With none, the gateway does a dry run.
    pub providers: Vec<Arc<Provider>>,
    /// The model groups, in the order written. `default` is always one, and last unless the user
    /// placed it.
    pub groups: Vec<Arc<Group>>,
    /// Tool routing, with decider files and keys read.
    pub routing: RoutingSettings,
    /// Triage, with decider files and keys read.
    pub triage: TriageSettings,
    /// What models cost, the most specific glob first.
    pub prices: Vec<(Globs, Price)>,
    /// Settings that are valid but will not do what they seem to.
    pub warnings: Vec<String>,
    /// Every file that was read or looked for: a change to one calls for a reload.
    pub files: Vec<PathBuf>,
    pub(crate) usual: Destinations,
    /// For a client of each of `providers`.
    pub(crate) by_provider: Vec<Destinations>,
    pub(crate) tool_compression: Value,
    pub(crate) overridden: Overridden,
    pub(crate) file_is_empty: bool,
    /// Inherited through accepted reloads. Unset, this config is the one the process started with.
    pub(crate) started_with: OnceLock<Startup>,
}

/// The settings that a process keeps until it restarts.
#[derive(Clone)]
pub(crate) struct Startup {
    listen: SocketAddr,
    admin_listen: SocketAddr,
    metrics: Metrics,
    log: Log,
    state: State,
}

impl Config {
    /// The first group that matches a model, or else `default`.
    pub fn group(&self, model: &str) -> &Arc<Group> {
        self.usual.group(model)
    }

    /// Where a client's requests go. `provider` names its own, if it was given one.
    pub fn destinations(&self, provider: Option<&str>, is_anthropic: bool) -> &Destinations {
        let own = self.providers.iter().position(|it| match provider {
            Some(name) => it.name == name,
            None => is_anthropic && it.for_anthropic_clients,
        });
        own.and_then(|own| self.by_provider.get(own))
            .unwrap_or(&self.usual)
    }

    /// The `tool_compression` block in force, with its defaults. A key that follows the level is
    /// `null`.
    pub fn tool_compression(&self) -> Value {
        self.tool_compression.clone()
    }

    /// Refuses a reload that looks like a file caught mid-save, or that is unsafe on the addresses
    /// still bound.
    ///
    /// An accepted config inherits what the process started with, so that the next reload is judged
    /// against that too.
    pub fn accepts_reload(&self, next: &Self) -> Result<(), Problems> {
        let mut report = Report::default();
        let file = next
            .files
            .first()
            .map_or(Origin::Unplaced, |path| Origin::File {
                path: path.clone(),
                line: None,
            });
        let dropped = [
            (
                "providers",
                "every provider",
                !self.providers.is_empty() && next.providers.is_empty(),
            ),
            (
                "server.api_keys",
                "every client key",
                !self.server.api_keys.is_empty() && next.server.api_keys.is_empty(),
            ),
            (
                "admin.token",
                "the admin token",
                self.admin.token.is_some() && next.admin.token.is_none(),
            ),
        ];
        if next.file_is_empty && !self.file_is_empty {
            report.error_at(
                file,
                "",
                "the file is empty, as if caught mid-save; restart if that is meant",
            );
        } else {
            for (path, what, _) in dropped.into_iter().filter(|(_, _, is_dropped)| *is_dropped) {
                report.error_at(
                    file.clone(),
                    path,
                    format!("a reload may not drop {what}; restart if that is meant"),
                );
            }
        }
        let running = self.running();
        if !report.has_errors() {
            next.check_exposure(running.listen, running.admin_listen, &mut report);
        }
        report.finish(Some(()))?;
        next.started_with.get_or_init(|| running);
        Ok(())
    }

    /// The keys whose values in `next` take effect only after a restart.
    pub fn needs_restart(&self, next: &Self) -> Vec<&'static str> {
        let Startup {
            listen,
            admin_listen,
            metrics,
            log,
            state,
        } = self.running();
        let changes = [
            ("server.listen", listen != next.server.listen),
            ("admin.listen", admin_listen != next.admin.listen),
            ("metrics.prefix", metrics.prefix != next.metrics.prefix),
            ("log.level", log.level != next.log.level),
            ("log.format", log.format != next.log.format),
            ("state.path", state.path != next.state.path),
            (
                "state.max_file_size",
                state.max_file_size != next.state.max_file_size,
            ),
            ("state.redis_url", state.redis_url != next.state.redis_url),
            (
                "state.key_prefix",
                state.key_prefix != next.state.key_prefix,
            ),
            ("state.ttl", state.ttl != next.state.ttl),
            ("state.max_size", state.max_size != next.state.max_size),
            ("state.timeout", state.timeout != next.state.timeout),
        ];
        changes
            .into_iter()
            .filter(|(_, changed)| *changed)
            .map(|(key, _)| key)
            .collect()
    }

    fn running(&self) -> Startup {
        self.started_with.get().cloned().unwrap_or_else(|| Startup {
            listen: self.server.listen,
            admin_listen: self.admin.listen,
            metrics: self.metrics.clone(),
            log: self.log.clone(),
            state: self.state.clone(),
        })
    }

    /// Refuses to lend a provider's key, or the dashboard, to whoever can reach these addresses.
    pub(crate) fn check_exposure(
        &self,
        listen: SocketAddr,
        admin_listen: SocketAddr,
        report: &mut Report,
    ) {
        let is_exposed = |address: SocketAddr| !address.ip().to_canonical().is_loopback();
        let lender = self
            .providers
            .iter()
            .find(|provider| provider.api_key.is_some());
        if let Some(Provider { name, .. }) = lender.map(Arc::as_ref)
            && is_exposed(listen)
            && self.server.api_keys.is_empty()
        {
            let risk =
                format!("anyone who can reach {listen} could spend the key of provider `{name}`");
            report.error(
                "server.listen",
                format!("{risk}; set `server.api_keys`, or start on 127.0.0.1"),
            );
        }
        if is_exposed(admin_listen) && self.admin.token.is_none() {
            let risk = format!("anyone who can reach {admin_listen} could change settings");
            report.error(
                "admin.listen",
                format!("{risk}; set `admin.token`, or start on 127.0.0.1"),
            );
        }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            server,
            admin,
            state,
            groups,
            ..
        } = self;
        let mut config = f.debug_struct("Config");
        config
            .field("server", server)
            .field("admin", admin)
            .field("state", state)
            .field("groups", groups);
        config.finish_non_exhaustive()
    }
}
