//! Loading: each layer is read and normalised on its own, then they are merged and resolved.

mod deciders;
mod environment;
mod flags;
pub(crate) mod merge;
mod normalise;
mod overrides;
mod yaml;

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::config::Config;
use crate::decisions::TriageSettings;
use crate::file::models::UpstreamApi;
use crate::level::Level;
use crate::overridden::Overridden;
use crate::problems::{Origin, Problems, Report, fold};
use crate::resolve;
use crate::schema::Shape;
use merge::merge;
use normalise::Normaliser;
use yaml::{Kind, Node};

/// Where a config comes from. Each layer beats those before it: defaults, the file, the overrides
/// file beside it, `TOOLGATE_*` variables, flags.
#[derive(Clone, Default)]
pub struct Sources {
    /// The config file.
    pub file: Option<PathBuf>,
    /// The whole environment: `TOOLGATE_*` settings, and the variables that hold keys. The
    /// process's own is not read.
    pub env: Vec<(String, String)>,
    /// `--upstream`: the base URL of the first provider.
    pub upstream: Option<String>,
    /// `--upstream-api`: what the first provider speaks.
    pub upstream_api: Option<UpstreamApi>,
    /// `--anthropic-upstream`: the base URL of the provider for Anthropic's clients.
    pub anthropic_upstream: Option<String>,
    /// `--listen`: the client listener's address.
    pub listen: Option<SocketAddr>,
    /// `--admin`: the admin listener's address.
    pub admin: Option<SocketAddr>,
    /// `--level`: the global level.
    pub level: Option<Level>,
    /// Makes it the config of one client's own gateway, whose level defaults to `high`. These are
    /// blocks of a config, spelt as in the reference, that beat the file and the variables.
    pub private: Option<Map<String, Value>>,
}

impl Sources {
    /// Reads and checks every layer.
    pub fn load(&self) -> Result<Config, Problems> {
        self.load_layers(None)
    }

    /// Loads as if `overrides`, a partial `tool_compression` block, were saved. Nothing is written.
    #[doc(hidden)]
    pub fn load_with_overrides(&self, overrides: &Value) -> Result<Config, Problems> {
        self.load_layers(Some(overrides))
    }

    /// Loads the `triage` block alone, so that a hook needs no provider's key and survives a
    /// mistake in another block.
    #[doc(hidden)]
    pub fn load_for_hook(&self) -> Result<TriageSettings, Problems> {
        let mut report = Report::default();
        let file = self.file_layer(Some("triage"), &mut report);
        let env = self.environment_layer(&file, Some("triage"), &mut report);
        let merged = merge(&[&file, &env], &mut report);
        let triage = resolve::triage(&merged, self, &mut report);
        report.finish(triage)
    }

    fn load_layers(&self, overrides: Option<&Value>) -> Result<Config, Problems> {
        let mut report = Report::default();
        let file = self.file_layer(None, &mut report);
        let file_is_empty = self.file.is_some() && file == json!({});
        let file = self.with_private_defaults(file, &mut report);
        let overrides = match overrides {
            Some(unsaved) => {
                overrides::normalise(&Node::from(unsaved), Origin::Unplaced, &mut report)
            }
            None => self.saved_overrides(&mut report),
        };
        let overrides = json!({ "tool_compression": overrides });
        let env =
            self.environment_layer(&merge(&[&file, &overrides], &mut report), None, &mut report);
        overrides::keep_secrets_in_place(&overrides, [&file, &env], &mut report);
        let flags = self.flag_layer(&mut report);
        let mut merged = merge(&[&file, &overrides, &env, &flags], &mut report);
        self.apply_flags(&mut merged, &mut report);
        let mut config = resolve::config(&merged, self, file_is_empty, &mut report);
        if let Some(config) = &mut config {
            config.overridden = Overridden::new(&file, &overrides, [&env, &flags], &mut report);
        }
        report.finish(config)
    }

    fn file_layer(&self, only: Option<&str>, report: &mut Report) -> Value {
        let Some(path) = &self.file else {
            return json!({});
        };
        let origin = Origin::File {
            path: path.clone(),
            line: None,
        };
        let Some(mut node) = yaml::read(path, report) else {
            return json!({});
        };
        if let (Some(block), Kind::Map(entries)) = (only, &mut node.kind) {
            entries.retain(|(key, _)| fold(key) == block);
        }
        let mut layer = Normaliser::new(origin, report)
            .value(&node, Shape::root(), "")
            .unwrap_or_else(|| json!({}));
        deciders::inline(&mut layer, self, report);
        layer
    }

    fn environment_layer(&self, below: &Value, only: Option<&str>, report: &mut Report) -> Value {
        let mut layer = environment::layer(&self.env, below, only, report);
        deciders::inline(&mut layer, self, report);
        layer
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let value = self.env.iter().rev().find(|(own, _)| own == name.trim());
        value
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    /// The path that a key names: `~` is the home folder, and a path written in a file is relative
    /// to that file.
    pub(crate) fn locate(&self, path: &Path, origin: &Origin) -> PathBuf {
        let home = self
            .variable("HOME")
            .or_else(|| self.variable("USERPROFILE"));
        match (path.strip_prefix("~").ok().zip(home), origin) {
            (Some((rest, home)), _) => Path::new(home).join(rest),
            (None, Origin::File { path: file, .. }) => {
                file.parent().unwrap_or(Path::new("")).join(path)
            }
            (None, _) => path.to_owned(),
        }
    }
}

impl fmt::Debug for Sources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sources")
            .field("file", &self.file)
            .finish_non_exhaustive()
    }
}
