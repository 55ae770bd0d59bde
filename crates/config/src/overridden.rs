//! How the dashboard's overrides stand among the other layers: what lies under them, and what
//! beats them.

mod effect;

use serde_json::{Value, json};

use crate::file::compression::ToolCompression;
use crate::load::merge::merge;
use crate::problems::{Origin, Report};

const BLOCK: &str = "tool_compression";

/// The `tool_compression` block of one load, layer by layer. Keys are dotted paths within it.
#[derive(Clone, Default)]
pub struct Overridden {
    /// The block without the overrides, with its defaults.
    pub base: Value,
    /// The overrides.
    pub overrides: Value,
    /// The keys that a variable or a flag sets, each with its name.
    pub locked: Vec<(String, String)>,
}

impl Overridden {
    /// `above` are the layers that beat the overrides. Call it once every layer has been read.
    pub(crate) fn new(
        file: &Value,
        overrides: &Value,
        above: [&Value; 2],
        report: &mut Report,
    ) -> Self {
        let [env, flags] = above;
        let written = merge(&[&json!({ BLOCK: {} }), file, env, flags], report);
        let base: ToolCompression =
            serde_json::from_value(written[BLOCK].clone()).unwrap_or_default();
        let mut locked = Vec::new();
        for keys in leaves(&merge(&above, report)[BLOCK]) {
            let key = keys.join(".");
            match report.origin(&format!("{BLOCK}.{key}")) {
                Origin::Variable(name) => locked.push((key, name)),
                Origin::Flag(flag) => locked.push((key, flag.to_owned())),
                Origin::File { .. } | Origin::Unplaced => {}
            }
        }
        Self {
            base: serde_json::to_value(base).unwrap_or_default(),
            overrides: overrides[BLOCK].clone(),
            locked,
        }
    }
}

/// The path to each single value and list in a block.
fn leaves(block: &Value) -> Vec<Vec<&str>> {
    let mut paths = Vec::new();
    for (key, value) in block.as_object().into_iter().flatten() {
        if !value.is_object() {
            paths.push(vec![key.as_str()]);
        }
        for mut path in leaves(value) {
            path.insert(0, key);
            paths.push(path);
        }
    }
    paths
}
