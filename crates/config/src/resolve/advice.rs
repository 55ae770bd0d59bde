//! Warnings about settings that are valid but will not do what they seem to.

use std::sync::Arc;

use super::groups::setting_path;
use crate::file::File;
use crate::group::{DEFAULT_GROUP, Group};
use crate::level::Level;
use crate::problems::{Report, did_you_mean};
use crate::profile::Disclosure;
use crate::stages::{Reason, Stage};

pub(super) fn give(file: &File, groups: &[Arc<Group>], report: &mut Report) {
    let group_names: Vec<_> = groups.iter().map(|group| group.name.as_str()).collect();
    for name in file.tool_compression.model_group_overrides.names() {
        let path = format!("tool_compression.model_group_overrides.{name}");
        unless_known("model group", name, &group_names, &path, report);
    }
    let provider_names = Some(file.providers.names())
        .filter(|names| !names.is_empty())
        .unwrap_or(vec!["default"]);
    for group in groups {
        if group.models.is_empty() && group.name != DEFAULT_GROUP {
            report.warn(
                &format!("model_groups.{}", group.name),
                "has no `models`, so no request is in this group",
            );
        }
        if group.is_shadow() && group.settings.holdout > 0.0 {
            let path = setting_path(&group.name, "holdout", report);
            report.warn(&path, "has no effect while `shadow` is true");
        }
        for name in group.settings.provider_overrides.names() {
            let path = setting_path(&group.name, &format!("provider_overrides.{name}"), report);
            unless_known("provider", name, &provider_names, &path, report);
        }
        group
            .levels()
            .for_each(|level| on_level(group, level, report));
    }
}

fn unless_known(noun: &str, name: &str, known: &[&str], path: &str, report: &mut Report) {
    if !known.contains(&name) {
        let hint = did_you_mean(name, known).unwrap_or_default();
        report.warn(
            path,
            format!("no {noun} has this name, so it has no effect{hint}"),
        );
    }
}

fn on_level(group: &Group, level: Level, report: &mut Report) {
    let plan = group.plan(level);
    let key = |stage: Stage| stage.switch(&group.settings).0;
    let mut warn =
        |key: &str, message: String| report.warn(&setting_path(&group.name, key, report), message);
    if level == Level::Low {
        let wanted = |stage: &Stage| {
            stage.level() >= Level::High && stage.switch(&group.settings).1 == Some(true)
        };
        let mut keys: Vec<_> = Stage::ALL.into_iter().filter(wanted).map(key).collect();
        if group.settings.progressive_disclosure == Some(true) {
            keys.push("progressive_disclosure");
        }
        for key in keys {
            warn(
                key,
                "has no effect at level `low`, which is only minify and dedupe".to_owned(),
            );
        }
    }
    let own_stages: Vec<_> = Stage::ALL
        .into_iter()
        .filter(|stage| stage.level() == level)
        .collect();
    let hides_nothing = !plan.runs(Stage::Retrieve)
        && !plan.runs(Stage::Prune)
        && plan.disclosure() != Disclosure::IndexOnly;
    if level >= Level::High && hides_nothing {
        let keys = format!("`{}` and `{}`", key(Stage::Retrieve), key(Stage::Prune));
        warn(
            key(Stage::Retrieve),
            format!(
                "level `{level}` hides no tool, because {keys} are false; remove them to follow the level"
            ),
        );
    }
    if level != Level::High
        && own_stages
            .iter()
            .all(|stage| plan.reason(*stage) == Reason::SwitchedOff)
    {
        own_stages.last().into_iter().for_each(|stage| {
            warn(
                key(*stage),
                format!(
                    "level `{level}` adds no stage, because every stage it adds is switched off"
                ),
            );
        });
    }
    let rewriting = &group.settings.canonical_rewriting;
    if rewriting.enabled == Some(true) && rewriting.allowed_models.is_empty() {
        warn(
            key(Stage::Rewrite),
            "no model is rewritten while `allowed_models` is empty; \"*\" allows all".to_owned(),
        );
    }
}
