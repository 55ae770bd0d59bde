//! From merged layers to a [`Config`]: reads secrets, links names, and checks what involves more
//! than one key.

mod advice;
mod groups;
mod secrets;

use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::config::Config;
use crate::decisions::{Invalid, TriageSettings};
use crate::destinations::Destinations;
use crate::file::{File, prices};
use crate::problems::{Origin, Report, child_path, excerpt, not_one_of};
use crate::provider::{BaseUrl, Provider};
use crate::sources::Sources;

/// The file's tables and its log need this much to hold a conversation.
const MIN_STATE_FILE_BYTES: usize = 1 << 20;

/// What every step of resolving needs.
struct Resolver<'a> {
    sources: &'a Sources,
    report: &'a mut Report,
}

pub(crate) fn config(
    merged: &Value,
    sources: &Sources,
    file_is_empty: bool,
    report: &mut Report,
) -> Option<Config> {
    // A value that was refused is missing from `merged`, and further checks would only report that
    // it is missing.
    if report.has_errors() {
        return None;
    }
    let mut resolver = Resolver { sources, report };
    let mut file: File = resolver.typed(merged, "")?;
    resolver.service_secrets(&mut file);
    resolver.check_service(&file);
    file.trace.dir = sources.locate(&file.trace.dir, &resolver.report.origin("trace.dir"));
    if !file.state.is_in_memory() {
        let origin = resolver.report.origin("state.path");
        let path = file
            .state
            .path
            .take()
            .filter(|it| !it.as_os_str().is_empty());
        file.state.path = path.map(|it| sources.locate(&it, &origin));
    }
    resolver.invalid("tool_routing", file.tool_routing.validate());
    resolver.invalid("triage", file.triage.validate());
    resolver.decider_keys(file.tool_routing.decider.as_mut(), "tool_routing", true);
    resolver.decider_keys(file.triage.decider.as_mut(), "triage", true);
    let providers = resolver.providers(&file);
    let (groups, default_group) = resolver.groups(&file, merged, &providers)?;
    advice::give(&file, &groups, resolver.report);
    let usual = Destinations::usual(&providers, &groups, &default_group);
    let by_provider = Vec::from_iter(providers.iter().map(|own| usual.at(own, &providers)));
    let config = Config {
        tool_compression: serde_json::to_value(&file.tool_compression).unwrap_or_default(),
        server: file.server,
        admin: file.admin,
        log: file.log,
        trace: file.trace,
        metrics: file.metrics,
        state: file.state,
        providers,
        groups,
        routing: file.tool_routing,
        triage: file.triage,
        prices: prices::by_specificity(&file.prices, report),
        warnings: std::mem::take(&mut report.warnings),
        files: std::mem::take(&mut report.files),
        usual,
        by_provider,
        overridden: Default::default(),
        file_is_empty,
        started_with: OnceLock::new(),
    };
    config.check_exposure(config.server.listen, config.admin.listen, report);
    Some(config)
}

pub(crate) fn triage(
    merged: &Value,
    sources: &Sources,
    report: &mut Report,
) -> Option<TriageSettings> {
    let mut resolver = Resolver { sources, report };
    let Some(block) = merged.get("triage") else {
        return Some(TriageSettings::default());
    };
    let mut triage: TriageSettings = resolver.typed(block, "triage")?;
    resolver.invalid("triage", triage.validate());
    resolver.decider_keys(triage.decider.as_mut(), "triage", false);
    Some(triage)
}

impl Resolver<'_> {
    fn typed<T: DeserializeOwned>(&mut self, value: &Value, path: &str) -> Option<T> {
        let typed = serde_path_to_error::deserialize(value);
        typed
            .map_err(|e| {
                self.report.error(
                    &child_path(path, &e.path().to_string()),
                    e.inner().to_string(),
                )
            })
            .ok()
    }

    fn invalid(&mut self, block: &str, found: Vec<Invalid>) {
        for Invalid { key, message } in found {
            self.report.error(&child_path(block, &key), message);
        }
    }

    fn providers(&mut self, file: &File) -> Vec<Arc<Provider>> {
        let mut providers = Vec::new();
        for (name, block) in file.providers.iter() {
            let path = format!("providers.{name}");
            let key = self.secret(
                &format!("{path}.api_key"),
                block.api_key.as_deref(),
                block.api_key_env.as_deref(),
            );
            match block.base_url.as_deref().map(BaseUrl::parse) {
                Some(Ok(base)) => providers.push(Arc::new(Provider::new(name, base, key, block))),
                Some(Err(error)) => self
                    .report
                    .error(&format!("{path}.base_url"), error.to_string()),
                None => {
                    // A provider that only variables name has no place of its own.
                    let origin = match self.report.origin(&path) {
                        Origin::Unplaced => self.report.origin(&format!("{path}.api_key")),
                        origin => origin,
                    };
                    self.report.error_at(origin, &path, "needs a `base_url`");
                }
            }
        }
        if let Some(second) = providers
            .iter()
            .filter(|it| it.for_anthropic_clients)
            .nth(1)
        {
            let path = format!("providers.{}.for_anthropic_clients", second.name);
            self.report.error(&path, "only one provider can have this");
        }
        providers
    }

    fn check_service(&mut self, file: &File) {
        let prefix = &file.metrics.prefix;
        let is_word = prefix
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || !prefix.starts_with(|c: char| !c.is_ascii_digit()) {
            let rule = "use letters, digits and underscores, with no digit first";
            self.report.error(
                "metrics.prefix",
                format!("`{}` cannot start a metric's name: {rule}", excerpt(prefix)),
            );
        }
        let levels = ["off", "error", "warn", "info", "debug", "trace"];
        for level in file
            .log
            .level
            .split(',')
            .filter_map(|directive| directive.rsplit('=').next())
        {
            if !levels
                .iter()
                .any(|known| known.eq_ignore_ascii_case(level.trim()))
            {
                self.report.error("log.level", not_one_of(level, &levels));
            }
        }
        let schemes = [
            "redis",
            "rediss",
            "valkey",
            "valkeys",
            "redis+unix",
            "valkey+unix",
            "unix",
        ];
        let is_redis =
            |url: &String| url::Url::parse(url).is_ok_and(|url| schemes.contains(&url.scheme()));
        if !file.state.redis_url.iter().all(is_redis) {
            self.report.error(
                "state.redis_url",
                "expected a URL such as redis://127.0.0.1:6379 or rediss://host",
            );
        }
        if file.state.max_file_size < MIN_STATE_FILE_BYTES {
            self.report.error(
                "state.max_file_size",
                "expected at least 1MB; to keep no file, set state.path to `memory`",
            );
        }
        let (server, admin) = (&file.server, &file.admin);
        if server.listen == admin.listen && server.listen.port() != 0 {
            let path = if self.report.is_set("admin.listen") {
                "admin.listen"
            } else {
                "server.listen"
            };
            self.report.error(
                path,
                format!(
                    "the client and admin listeners cannot share {}",
                    server.listen
                ),
            );
        }
        if server.max_bytes_in_flight < server.max_body_size {
            let message =
                "is less than `server.max_body_size`, so the largest requests can never be served";
            self.report.warn("server.max_bytes_in_flight", message);
        }
    }
}
