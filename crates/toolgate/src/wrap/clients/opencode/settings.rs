//! What opencode knows of its providers: its config, its saved keys and its catalogue of models.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Context;
use lazy_regex::{Captures, regex};
use serde_json::{Value, json};

use super::CONTENT;
use crate::wrap::environment::{Environment, members, overlay, parse_json, read, read_json, text};

const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

pub struct Settings<'a> {
    pub here: &'a Environment,
    pub config: Value,
    pub logins: Value,
    pub catalogue: Value,
    has_used_a_model: bool,
}

impl Settings<'_> {
    pub fn read(here: &Environment) -> anyhow::Result<Settings<'_>> {
        let own = |variable, usual| here.place(variable, usual).join("opencode");
        let mut config = json!({});
        for path in config_files(here, &own("XDG_CONFIG_HOME", ".config")) {
            let layer = parse(here, &read(&path)?, path.parent().unwrap_or(&here.folder));
            overlay(
                &mut config,
                layer.with_context(|| format!("cannot read {}", path.display()))?,
            );
        }
        let content = here.variable(CONTENT).unwrap_or_default();
        overlay(
            &mut config,
            parse(here, content, &here.folder).context(CONTENT)?,
        );
        let cached = own("XDG_CACHE_HOME", ".cache").join("models.json");
        let path = here
            .variable("OPENCODE_MODELS_PATH")
            .map_or(cached, |it| here.locate(it));
        let mut catalogue = first_catalogue();
        // It throws a broken copy away too.
        overlay(&mut catalogue, read_json(&path).unwrap_or_default());
        Ok(Settings {
            here,
            config,
            logins: read_json(&own("XDG_DATA_HOME", ".local/share").join("auth.json"))?,
            catalogue,
            has_used_a_model: own("XDG_STATE_HOME", ".local/state")
                .join("model.json")
                .exists(),
        })
    }

    /// The providers that it would offer. `chosen` is that of the model it was told to use.
    pub fn providers_in_use(&self, chosen: Option<&str>) -> BTreeSet<String> {
        let mut ids =
            BTreeSet::from_iter(members(&self.config["provider"]).map(|(id, _)| id.clone()));
        // With no model to go by it takes the first provider in its config, so none may be added.
        if ids.is_empty() || chosen.is_some() || self.has_used_a_model {
            let has_key = |(id, provider): &(&String, &Value)| {
                let mut names = provider["env"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(text);
                // Its own service has free models.
                *id == "opencode" || names.any(|name| self.here.variable(name).is_some())
            };
            let saved = members(&self.logins).filter(|(_, it)| it["type"] != "wellknown");
            ids.extend(
                members(&self.catalogue)
                    .filter(has_key)
                    .chain(saved)
                    .map(|(id, _)| id.clone()),
            );
        }
        ids.extend(chosen.map(str::to_owned));
        let is_in = |key: &str, id: &String| {
            self.config[key]
                .as_array()
                .map(|it| it.contains(&json!(id)))
        };
        ids.retain(|id| {
            is_in("enabled_providers", id) != Some(false)
                && is_in("disabled_providers", id) != Some(true)
        });
        ids
    }

    /// A URL with its `${VARIABLES}` filled in, if they are all set.
    pub fn expand(&self, url: &str) -> Option<String> {
        let mut parts = url.split("${");
        let mut expanded = parts.next()?.to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}')?;
            expanded = expanded + self.here.variable(name)? + rest;
        }
        Some(expanded)
    }
}

/// Its config files, the one that wins last.
fn config_files(here: &Environment, global: &Path) -> Vec<PathBuf> {
    let mut project = Vec::new();
    if !here.is_on("OPENCODE_DISABLE_PROJECT_CONFIG") {
        let root = here.repository().unwrap_or(Path::new(""));
        project.extend(
            here.folder
                .ancestors()
                .take_while(|it| it.starts_with(root)),
        );
    }
    let named = |variable| here.variable(variable).map(|path| here.locate(path));
    let within = |folder: &Path| FILES.map(|name| folder.join(name));
    let mut files = vec![global.join("config.json")];
    files.extend(within(global));
    files.extend(named("OPENCODE_CONFIG"));
    files.extend(project.iter().rev().flat_map(|folder| within(folder)));
    let hidden = project
        .iter()
        .copied()
        .chain([here.home.as_path()])
        .map(|it| it.join(".opencode"));
    files.extend(
        hidden
            .chain(named("OPENCODE_CONFIG_DIR"))
            .flat_map(|it| within(&it)),
    );
    files
}

/// A config with its `{env:NAME}` and `{file:PATH}` filled in. Paths start from `folder`.
fn parse(here: &Environment, config: &str, folder: &Path) -> anyhow::Result<Value> {
    let there = Environment {
        folder: folder.to_owned(),
        ..here.clone()
    };
    let filled = regex!(r"\{(env|file):([^}]+)\}").replace_all(config, |found: &Captures| {
        if &found[1] == "env" {
            return here
                .variable(&found[2])
                .unwrap_or_default()
                .replace('\\', r"\\");
        }
        let quoted = json!(read(&there.locate(&found[2])).unwrap_or_default().trim()).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    });
    parse_json(&filled)
}

/// Stands in for the catalogue until opencode has fetched one.
fn first_catalogue() -> Value {
    json!({
        "openai": {"env": ["OPENAI_API_KEY"], "npm": "@ai-sdk/openai"},
        "anthropic": {"env": ["ANTHROPIC_API_KEY"], "npm": "@ai-sdk/anthropic"},
        "openrouter": {"env": ["OPENROUTER_API_KEY"], "npm": "@openrouter/ai-sdk-provider"},
    })
}
