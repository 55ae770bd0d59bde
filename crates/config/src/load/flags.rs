//! The layer of the command line's flags.

use serde_json::{Map, Value, json};

use super::Sources;
use super::merge::merge;
use crate::key_scope::KeyScope;
use crate::level::Level;
use crate::problems::{Origin, Report};
use crate::provider::BaseUrl;

const UPSTREAM_API: &str = "--upstream-api";
const ANTHROPIC_UPSTREAM: &str = "--anthropic-upstream";

const FIRST_PROVIDER: &str = "default";
const FOR_ANTHROPIC: &str = "for_anthropic_clients";
const NO_PROVIDER: &str = "there is no provider: give --upstream as well";

/// What a private gateway leaves out: its client has no key to it, and its bill is its own.
const SHARING_KEYS: [(&str, &str); 4] = [
    ("server", "api_keys"),
    ("server", "api_keys_env"),
    ("server", "callers"),
    ("state", "redis_url"),
];

impl Sources {
    pub(super) fn flag_layer(&self, report: &mut Report) -> Value {
        let mut layer = Value::Object(self.private.clone().unwrap_or_default());
        if let Some(admin) = self.admin {
            layer["admin"] = json!({ "listen": admin });
            report.place("admin.listen", Origin::Flag("--admin"));
        }
        if let Some(listen) = self.listen {
            layer["server"] = json!({ "listen": listen });
            report.place("server.listen", Origin::Flag("--listen"));
        }
        if let Some(level) = self.level {
            layer["tool_compression"] = json!({ "level": level });
            report.place("tool_compression.level", Origin::Flag("--level"));
        }
        layer
    }

    pub(super) fn with_private_defaults(&self, file: Value, report: &mut Report) -> Value {
        if self.private.is_none() {
            return file;
        }
        let defaults = json!({"tool_compression": {"level": Level::High}});
        merge(&[&defaults, &file], report)
    }

    /// Applies the flags that depend on what the other layers hold.
    pub(super) fn apply_flags(&self, merged: &mut Value, report: &mut Report) {
        self.point_first_provider(merged, report);
        self.apply_upstream_api(merged, report);
        self.point_anthropic_provider(merged, report);
        if self.private.is_none() {
            return;
        }
        for (block, key) in SHARING_KEYS {
            if let Some(Value::Object(block)) = merged.get_mut(block) {
                block.remove(key);
            }
        }
    }

    fn point_first_provider(&self, merged: &mut Value, report: &mut Report) {
        if let Some(url) = &self.upstream {
            let name = provider_name(merged, false).unwrap_or(FIRST_PROVIDER.to_owned());
            point(merged, &name, ("--upstream", url), report);
        }
    }

    fn apply_upstream_api(&self, merged: &mut Value, report: &mut Report) {
        let Some(api) = self.upstream_api else {
            return;
        };
        let first = provider_name(merged, false);
        match first.and_then(|name| provider(merged, &name)) {
            Some(first) => drop(first.insert("api".to_owned(), json!(api))),
            None => report.error_at(Origin::Flag(UPSTREAM_API), "", NO_PROVIDER),
        }
    }

    fn point_anthropic_provider(&self, merged: &mut Value, report: &mut Report) {
        let Some(url) = &self.anthropic_upstream else {
            return;
        };
        let Some(first) = provider_name(merged, false) else {
            return report.error_at(Origin::Flag(ANTHROPIC_UPSTREAM), "", NO_PROVIDER);
        };
        // Taking the first provider's name would leave OpenAI's clients with none.
        let free = if first == "anthropic" {
            "anthropic-clients"
        } else {
            "anthropic"
        };
        let name = provider_name(merged, true).unwrap_or(free.to_owned());
        point(merged, &name, (ANTHROPIC_UPSTREAM, url), report);
        if let Some(provider) = provider(merged, &name) {
            provider.insert(FOR_ANTHROPIC.to_owned(), true.into());
        }
    }
}

/// The first provider for Anthropic's clients, or the first for the others.
fn provider_name(merged: &Value, is_anthropic: bool) -> Option<String> {
    let mut providers = merged["providers"].as_object()?.iter();
    let (name, _) = providers.find(|(_, it)| (it[FOR_ANTHROPIC] == true) == is_anthropic)?;
    Some(name.clone())
}

/// The block of a provider, which is made if there is none.
fn provider<'a>(merged: &'a mut Value, name: &str) -> Option<&'a mut Map<String, Value>> {
    let providers = merged
        .as_object_mut()?
        .entry("providers")
        .or_insert(json!({}));
    let provider = providers.as_object_mut()?.entry(name).or_insert(json!({}));
    provider.as_object_mut()
}

/// Gives a provider a flag's URL. Its key stays with the host it was configured for.
fn point(merged: &mut Value, name: &str, (flag, url): (&'static str, &str), report: &mut Report) {
    if let Err(error) = BaseUrl::parse(url) {
        return report.error_at(Origin::Flag(flag), "", error.to_string());
    }
    let Some(provider) = provider(merged, name) else {
        return;
    };
    let configured = provider.insert("base_url".to_owned(), url.into());
    if KeyScope::of(configured.as_ref().and_then(Value::as_str)).covers(url, true) {
        return;
    }
    report.place(&format!("providers.{name}.base_url"), Origin::Flag(flag));
    let keys = ["api_key", "api_key_env"].map(|key| provider.remove(key));
    if keys.iter().any(Option::is_some) {
        let message =
            "its key belongs to another host, so the client's own key is passed on instead";
        report.warn_at(Origin::Flag(flag), &format!("providers.{name}"), message);
    }
}
