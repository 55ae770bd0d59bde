//! Loading: each layer is read and normalised on its own, then they are merged and resolved.

mod deciders;
mod environment;
mod flags;
pub(crate) mod merge;
mod normalise;
mod overrides;
mod yaml;

use serde_json::{Value, json};

use crate::config::Config;
use crate::decisions::TriageSettings;
use crate::overridden::Overridden;
use crate::problems::{Origin, Problems, Report, fold};
use crate::resolve;
use crate::schema::Shape;
use crate::sources::Sources;
use merge::merge;
use normalise::Normaliser;
use yaml::{Kind, Node};

impl Sources {
    /// Reads and checks every layer.
    pub fn load(&self) -> Result<Config, Problems> {
        self.load_layers(None)
    }

    /// Loads as if `overrides`, a partial `tool_compression` block, were saved. Nothing is written.
    pub fn load_with_overrides(&self, overrides: &Value) -> Result<Config, Problems> {
        self.load_layers(Some(overrides))
    }

    /// Loads the `triage` block alone, so that a hook needs no provider's key and survives a
    /// mistake in another block.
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
}
