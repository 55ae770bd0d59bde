//! The text of `toolgate check`: for each model group, which stages run and why.

use serde::Serialize;

use crate::config::Config;
use crate::file::compression::ToolResults;
use crate::group::{DEFAULT_GROUP, Embeddings, Group};
use crate::level::Level;
use crate::profile::Disclosure;
use crate::stages::{LevelSettings, Reason, Stage};

impl Config {
    /// For each model group, which stages run and why. It holds no key and none of the warnings.
    pub fn explain(&self) -> String {
        let routes = !self.routing.groups.0.is_empty();
        let mut lines: Vec<String> = self
            .groups
            .iter()
            .flat_map(|group| explain_group(group, routes))
            .collect();
        if let Some(provider) = self.providers.iter().find(|it| it.for_anthropic_clients) {
            lines.push(format!(
                "Anthropic's clients: provider {} at {}, in each group that names none",
                provider.name,
                provider.base_url()
            ));
        }
        let decider = |is_set: bool| if is_set { "a decider" } else { "no decider" };
        let groups: Vec<_> = self
            .routing
            .groups
            .0
            .iter()
            .map(|(name, _)| name.as_str())
            .collect();
        let groups = if groups.is_empty() {
            "no groups".to_owned()
        } else {
            format!("groups {}", groups.join(", "))
        };
        let (routing, triage) = (&self.routing, &self.triage);
        lines.push(format!(
            "Tool routing: mode {}, {groups}; {}",
            word(routing.mode),
            decider(routing.decider.is_some())
        ));
        lines.push(format!(
            "Triage: on_reply {}; {}",
            word(triage.on_reply),
            decider(triage.decider.is_some())
        ));
        lines.join("\n") + "\n"
    }
}

fn explain_group(group: &Group, routes: bool) -> Vec<String> {
    let mut models = group.models.patterns().to_vec();
    models.extend((group.name == DEFAULT_GROUP).then(|| "any model in no other group".to_owned()));
    let provider = group.provider.as_ref().map(|provider| {
        let key = if provider.api_key.is_some() {
            "its own key"
        } else {
            "the client's key"
        };
        format!("{} at {}, with {key}", provider.name, provider.base_url())
    });
    let mut lines = vec![
        format!("Group {}", group.name),
        format!("  models:      {}", models.join(", ")),
        format!(
            "  provider:    {}",
            provider
                .as_deref()
                .unwrap_or("none, so requests get a dry run")
        ),
        format!("  tool format: {}", group.tool_format.as_str()),
        format!(
            "  feedback:    {}",
            if group.feedback.is_some() {
                "may lower the level"
            } else {
                "off"
            }
        ),
    ];
    if let Some(name) = &group.upstream_model {
        lines.push(format!("  sent as:     {name}"));
    }
    if group.is_alias {
        lines.extend([
            "  an alias, with the settings of that model's group".to_owned(),
            String::new(),
        ]);
        return lines;
    }
    if let Some(tokens) = group.context_window {
        lines.push(format!("  window:      {tokens} tokens"));
    }
    if group.is_shadow() {
        lines.push("  shadow:      requests are forwarded untouched".to_owned());
    }
    if group.holdout() > 0.0 {
        let share = group.holdout();
        lines.push(format!(
            "  holdout:     {share} of conversations go uncompressed"
        ));
    }
    let source = match (group.enabled, group.own_level) {
        (false, _) => "`enabled` is false",
        (true, true) => "the group's override",
        (true, false) => "the global level",
    };
    lines.extend(explain_level(group, group.base_level(), source, routes));
    for level in Level::ALL {
        let in_tier = group
            .tiers
            .iter()
            .filter(|(_, own)| *own == level)
            .flat_map(|(models, _)| models.patterns());
        let models: Vec<_> = in_tier.map(String::as_str).collect();
        if !models.is_empty() {
            lines.extend(explain_level(
                group,
                level,
                &format!("the tier of {}", models.join(", ")),
                routes,
            ));
        }
    }
    lines.push(String::new());
    lines
}

fn explain_level(group: &Group, level: Level, source: &str, routes: bool) -> Vec<String> {
    let mut lines = vec![format!("  level {level} ({source})")];
    if level == Level::Off {
        lines.push(
            "    no stage runs; the tool format, sampling and routing still apply".to_owned(),
        );
        return lines;
    }
    let plan = group.plan(level);
    let row = |name: &str, runs: bool, why: &str| {
        format!("    {name:<13}{:<5}{why}", if runs { "on" } else { "off" })
    };
    let why = |reason: Reason, key: &str, from: Level| match reason {
        Reason::SwitchedOff => format!("`{key}` is false"),
        Reason::AboveLevel => format!("starts at {from}"),
        Reason::InLevel => format!("part of {from}"),
        Reason::SwitchedOn => format!("`{key}` is true"),
    };
    for stage in Stage::ALL {
        let (key, _) = stage.switch(plan.settings);
        let reason = plan.reason(stage);
        let allows_no_model = plan.settings.canonical_rewriting.allowed_models.is_empty();
        let (runs, mut why) = match (stage, reason.runs()) {
            (Stage::Route, _) => (routes, format!("as `{key}` says")),
            (Stage::Truncate, _) if reason == Reason::SwitchedOff => {
                (false, format!("`{key}` keeps all text"))
            }
            (Stage::Rewrite, true) if allows_no_model => {
                let why = "`canonical_rewriting.allowed_models` is empty, which allows no model";
                (false, why.to_owned())
            }
            (_, runs) => (runs, why(reason, key, stage.level())),
        };
        if let Some(how) = detail(stage, group, plan).filter(|_| runs) {
            why = format!("{why}; {how}");
        }
        lines.push(row(stage.as_str(), runs, &why));
    }
    let reason = plan.disclosure_reason();
    let mut why = why(reason, "progressive_disclosure", Level::High);
    if plan.disclosure() == Disclosure::IndexOnly {
        why.push_str("; tools are shown by index only");
    }
    lines.push(row("disclosure", reason.runs(), &why));
    let results = plan.tool_results();
    let why = format!("`tool_results` comes to {}", word(results));
    lines.push(row("results", results != ToolResults::Keep, &why));
    lines.push(row("fit", plan.fits(), "as `tool_results` says, from high"));
    lines.push(row(
        "markers",
        plan.places_markers(),
        "as `prompt_cache` says, from medium",
    ));
    let precomputed = plan
        .descriptions()
        .map(|method| format!("`precomputed_descriptions`, method {}", word(method)));
    lines.extend(precomputed.map(|why| row("descriptions", true, &why)));
    lines
}

fn detail(stage: Stage, group: &Group, plan: LevelSettings<'_>) -> Option<String> {
    let settings = plan.settings;
    Some(match stage {
        Stage::Truncate => {
            let truncate = plan.truncate();
            format!(
                "tools {}, parameters {}",
                word(truncate.tool_level),
                word(truncate.parameter_level)
            )
        }
        Stage::Retrieve => match group.embeddings() {
            None => "lexical".to_owned(),
            Some(Embeddings::MiniLm { .. }) => "lexical and MiniLM".to_owned(),
            Some(Embeddings::Endpoint { model, .. }) => format!("lexical and {model}"),
        },
        Stage::Prune => format!("after {} requests", settings.pruning.min_requests),
        Stage::Group => format!(
            "above {} tools",
            settings.namespace_grouping.min_tools_for_grouping
        ),
        Stage::Rewrite => format!(
            "only for {}",
            settings
                .canonical_rewriting
                .allowed_models
                .patterns()
                .join(", ")
        ),
        Stage::Minify | Stage::Dedupe | Stage::CacheOrder | Stage::Route => return None,
    })
}

/// How an enumeration's value is written in a config.
fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|word| word.as_str().map(str::to_owned))
        .unwrap_or_default()
}
