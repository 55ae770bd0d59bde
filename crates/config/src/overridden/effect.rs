//! Which of the dashboard's overrides change nothing, and why.

use super::{Overridden, leaves};
use crate::config::Config;
use crate::group::Group;
use crate::stages::{Reason, Stage};

const GROUPS: &str = "model_group_overrides";

/// The blocks that tune one stage.
const TUNING: [(&str, Stage); 5] = [
    ("description_truncation", Stage::Truncate),
    ("semantic_retrieval", Stage::Retrieve),
    ("pruning", Stage::Prune),
    ("namespace_grouping", Stage::Group),
    ("canonical_rewriting", Stage::Rewrite),
];

/// Keys of those blocks that also serve the directory, searches or written descriptions.
const SHARED_KEYS: [&str; 4] = ["namespace_mappings", "preserve", "embedding", "model_dir"];

impl Config {
    /// The layers of `tool_compression` as this config was loaded from them.
    pub fn overridden(&self) -> &Overridden {
        &self.overridden
    }

    /// The overridden keys that change nothing, each with the reason. A request's
    /// `x-toolgate-level` header may still bring one into play.
    pub fn overrides_without_effect(&self) -> Vec<(String, String)> {
        let mut found = Vec::new();
        for keys in leaves(&self.overridden.overrides) {
            if let Some(reason) = self.why_without_effect(&keys) {
                found.push((keys.join("."), reason));
            }
        }
        found
    }

    fn why_without_effect(&self, keys: &[&str]) -> Option<String> {
        let key = keys.join(".");
        if let Some((_, name)) = self.overridden.locked.iter().find(|(own, _)| *own == key) {
            return Some(format!("`{name}` sets it"));
        }
        if let [GROUPS, name, inner @ ..] = keys {
            return match self.groups.iter().find(|group| group.name == *name) {
                Some(group) => why_unused(group, inner),
                None => Some(format!("no model group is named `{name}`")),
            };
        }
        let mut reason = None;
        for group in &self.groups {
            let mut own = &self.tool_compression[GROUPS][&group.name];
            for key in keys {
                own = &own[key];
            }
            if own.is_null() {
                reason = Some(why_unused(group, keys)?);
            }
        }
        Some(reason.unwrap_or_else(|| format!("every model group sets its own in `{GROUPS}`")))
    }
}

/// Why a group makes no use of a key, if it makes none.
fn why_unused(group: &Group, keys: &[&str]) -> Option<String> {
    if !group.enabled && keys != ["enabled"] {
        return Some("`enabled` is false".to_owned());
    }
    let [block, key, ..] = keys else {
        return None;
    };
    let is_switched_off = match *block {
        _ if *key == "enabled" => return None,
        "feedback_loop" => group.feedback.is_none(),
        "auto_tuning" => !group.settings.auto_tuning.enabled,
        "precomputed_descriptions" => !group.settings.precomputed_descriptions.enabled,
        _ => false,
    };
    if is_switched_off {
        return Some(format!("`{block}.enabled` is false"));
    }
    let (_, stage) = TUNING.into_iter().find(|(name, _)| name == block)?;
    let runs = group.levels().any(|level| group.plan(level).runs(stage));
    if runs || SHARED_KEYS.iter().any(|shared| key.starts_with(shared)) {
        return None;
    }
    let level = group.base_level();
    match group.plan(level).reason(stage) {
        Reason::AboveLevel => Some(format!(
            "its stage starts at level `{}`, and the level is `{level}`",
            stage.level()
        )),
        // Truncation is switched off by these very keys.
        _ if stage == Stage::Truncate => None,
        _ => Some(format!("`{}` is false", stage.switch(&group.settings).0)),
    }
}
