//! Replaces each decider that is named by a file with that file's settings.

use std::path::Path;

use serde_json::Value;

use super::normalise::Normaliser;
use super::{Sources, yaml};
use crate::problems::{Origin, Report};
use crate::schema::Shape;

/// The longest chain of deciders that is followed, which also ends a cycle of files.
const MAX_CHAIN: usize = 9;

pub(super) fn inline(layer: &mut Value, sources: &Sources, report: &mut Report) {
    for block in ["tool_routing", "triage"] {
        if let Some(decider) = layer
            .get_mut(block)
            .and_then(|block| block.get_mut("decider"))
        {
            inline_chain(decider, format!("{block}.decider"), sources, report);
        }
    }
}

fn inline_chain(mut decider: &mut Value, mut path: String, sources: &Sources, report: &mut Report) {
    for _ in 0..MAX_CHAIN {
        if let Some(file) = decider.as_str().filter(|text| !text.contains("://")) {
            *decider = read(Path::new(file), &path, sources, report).unwrap_or_default();
        }
        let Some(fallback) = decider.get_mut("fallback") else {
            return;
        };
        decider = fallback;
        path.push_str(".fallback");
    }
    *decider = Value::Null;
    report.error(
        &path,
        "too many fallbacks; does a decider file fall back to itself?",
    );
}

fn read(file: &Path, path: &str, sources: &Sources, report: &mut Report) -> Option<Value> {
    let file = sources.locate(file, &report.origin(path));
    if !file.exists() {
        report.error(
            path,
            format!("the decider file {} does not exist", file.display()),
        );
        return None;
    }
    let node = yaml::read(&file, report)?;
    let origin = Origin::File {
        path: file,
        line: None,
    };
    if matches!(node.kind, yaml::Kind::Null) {
        report.error_at(origin, path, "the decider file is empty");
        return None;
    }
    let mut normaliser = Normaliser::new(origin, report);
    normaliser.allows_foreign_keys = true;
    normaliser.value(
        &node,
        Shape::at(&["triage", "decider"])?.as_type("object")?,
        path,
    )
}
