//! The overrides file, where the dashboard saves its changes so that the user's own YAML is never
//! rewritten.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Sources;
use super::normalise::Normaliser;
use super::yaml::{self, Kind, Node};
use crate::problems::{Origin, Problems, Report, child_path, excerpt};
use crate::schema::Shape;

const FORMAT_VERSION: u64 = 1;
const BLOCK: &str = "tool_compression";
const HEADER: &str =
    "# Written by Toolgate's dashboard. Delete this file to go back to the config beside it.\n";

impl Sources {
    /// `NAME.overrides.yaml` beside the config file, if there is a config file.
    pub fn overrides_path(&self) -> Option<PathBuf> {
        self.file
            .as_ref()
            .map(|file| file.with_extension("overrides.yaml"))
    }

    /// The saved overrides, as a partial `tool_compression` block. With none it is `{}`.
    pub fn read_overrides(&self) -> Result<Value, Problems> {
        let mut report = Report::default();
        let overrides = self.saved_overrides(&mut report);
        report.finish(Some(overrides))
    }

    /// Replaces the saved overrides atomically with a partial `tool_compression` block. One that
    /// sets nothing removes the file. Check it with [`Sources::load_with_overrides`] first.
    pub fn save_overrides(&self, overrides: &Value) -> io::Result<()> {
        let Some(path) = self.overrides_path() else {
            let reason = "settings are saved beside a config file, and none is in use";
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        };
        let Some(block) = without_unset(overrides) else {
            return match std::fs::remove_file(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            };
        };
        let document = json!({ "format_version": FORMAT_VERSION, BLOCK: block });
        let text = serde_saphyr::to_string(&document).map_err(io::Error::other)?;
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        write!(file, "{HEADER}{text}")?;
        // Whoever may read the config has to be able to read this too.
        if let Some(config) = self.file.as_ref().and_then(|config| config.metadata().ok()) {
            file.as_file().set_permissions(config.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    pub(super) fn saved_overrides(&self, report: &mut Report) -> Value {
        let mut overrides = json!({});
        let Some(path) = self.overrides_path() else {
            return overrides;
        };
        if !path.exists() {
            report.files.push(path);
            return overrides;
        }
        let document = yaml::read(&path, report).map(|document| document.kind);
        let origin = Origin::File { path, line: None };
        match document {
            None | Some(Kind::Null) => {}
            Some(Kind::Map(entries)) => {
                for (key, node) in &entries {
                    let place = origin.at(node.line);
                    match (key.as_str(), &node.kind) {
                        (BLOCK, _) => overrides = normalise(node, origin.clone(), report),
                        ("format_version", Kind::Scalar(version))
                            if version.text == FORMAT_VERSION.to_string() => {}
                        ("format_version", _) => {
                            report.error_at(
                                place,
                                key,
                                format!("this Toolgate reads only version {FORMAT_VERSION}"),
                            );
                        }
                        _ => report.error_at(
                            place,
                            &excerpt(key),
                            "only `tool_compression` can be overridden here",
                        ),
                    }
                }
            }
            Some(_) => report.error_at(
                origin,
                "",
                "expected `format_version` and a `tool_compression` block",
            ),
        }
        overrides
    }
}

pub(super) fn normalise(block: &Node, origin: Origin, report: &mut Report) -> Value {
    let value = Shape::at(&[BLOCK])
        .and_then(|shape| Normaliser::new(origin, report).value(block, shape, BLOCK));
    value.unwrap_or_else(|| json!({}))
}

/// Refuses overrides that say which variable is sent to which host: the dashboard could then read
/// any secret. They may repeat what the `trusted` layers say.
pub(super) fn keep_secrets_in_place(overrides: &Value, trusted: [&Value; 2], report: &mut Report) {
    let mut guarded = vec!["embedding_url", "embedding_api_key_env"];
    if trusted
        .iter()
        .any(|layer| has_key(layer, "embedding_api_key_env"))
    {
        guarded.push("embedding_provider");
    }
    refuse_changes(overrides, trusted, &guarded, "", report);
}

fn has_key(block: &Value, name: &str) -> bool {
    let mut members = block.as_object().into_iter().flatten();
    members.any(|(key, value)| key == name || has_key(value, name))
}

fn refuse_changes(
    overrides: &Value,
    trusted: [&Value; 2],
    guarded: &[&str],
    parent: &str,
    report: &mut Report,
) {
    for (key, value) in overrides.as_object().into_iter().flatten() {
        let (path, trusted) = (child_path(parent, key), trusted.map(|layer| &layer[key]));
        let is_guarded = parent.ends_with(".semantic_retrieval") && guarded.contains(&key.as_str());
        if is_guarded && !trusted.contains(&value) {
            let message = "decides where a key is sent, \
                so only the config file or the environment can set it";
            report.error(&path, message);
        }
        refuse_changes(value, trusted, guarded, &path, report);
    }
}

fn without_unset(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Object(block) => {
            let set: Value = block
                .iter()
                .filter_map(|(key, value)| Some((key, without_unset(value)?)))
                .collect();
            (set != json!({})).then_some(set)
        }
        other => Some(other.clone()),
    }
}
