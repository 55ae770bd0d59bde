//! Which stages run at which level.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolgate_compress::{Recipe, ToolLevel};
use toolgate_config::{Disclosure, Globs, LateTools, Level, Profile};

use crate::{assert_holds, load};

fn profile(compression: &str, level: Level, lowered: bool) -> Arc<Profile> {
    load(&format!("tool_compression: {{{compression}}}"))
        .group("m")
        .profile("m", level, lowered)
}

fn stages(profile: &Profile) -> String {
    let all = [
        ("minify", profile.recipe.minify.is_some()),
        ("dedupe", profile.recipe.dedupe),
        ("truncate", profile.recipe.truncate.is_some()),
        ("order", profile.cache_order),
        ("retrieve", profile.retrieve.is_some()),
        ("prune", profile.prune.is_some()),
        ("group", profile.grouping.is_some()),
        ("disclose", profile.disclosure != Disclosure::Off),
        ("rewrite", profile.rewrite),
    ];
    all.iter()
        .filter(|(_, runs)| *runs)
        .map(|(name, _)| *name)
        .collect::<Vec<_>>()
        .join(" ")
}

const MEDIUM: &str = "minify dedupe truncate order";
const HIGH: &str = "minify dedupe truncate order retrieve prune group disclose";
const ALL_ON: &str = "progressive_disclosure: true, semantic_retrieval: {enabled: true}, \
    pruning: {enabled: true}, \
    namespace_grouping: {enabled: true}, canonical_rewriting: {enabled: true, allowed_models: m}, \
    cache_placement: true, \
    precomputed_descriptions: {enabled: true, descriptions: {a: manual}}";

#[test]
fn unset_switches_follow_the_level() {
    assert_eq!(
        Level::ALL.map(|level| stages(&profile("", level, false))),
        ["", "minify dedupe", MEDIUM, HIGH, HIGH]
    );
    let tool_level = |level| {
        profile("", level, false)
            .recipe
            .truncate
            .as_ref()
            .unwrap()
            .tool_level
    };
    assert_eq!(
        [Level::High, Level::Max].map(tool_level),
        [ToolLevel::Essential; 2]
    );
    assert_eq!(
        [Level::Medium, Level::High].map(|level| profile("", level, false).late_tools),
        [LateTools::Append, LateTools::Message]
    );
}

#[test]
fn a_true_switch_starts_at_medium_unless_feedback_lowered_the_level() {
    assert_eq!(
        stages(&profile(ALL_ON, Level::Medium, false)),
        format!("{HIGH} rewrite")
    );
    assert_eq!(stages(&profile(ALL_ON, Level::Medium, true)), MEDIUM);
    assert_eq!(stages(&profile(ALL_ON, Level::High, true)), HIGH);
    assert_eq!(
        profile(ALL_ON, Level::Low, false),
        profile("", Level::Low, false)
    );
    assert_eq!(profile(ALL_ON, Level::Off, false).recipe, Recipe::default());
    assert_holds(
        &load("tool_compression: {level: low, progressive_disclosure: true}").warnings[0],
        "no effect at level `low`",
    );
    assert_eq!(
        profile("progressive_disclosure: true", Level::Medium, false).disclosure,
        Disclosure::IndexOnly
    );
}

#[test]
fn a_false_switch_holds_and_warns_when_it_empties_the_level() {
    let off =
        "semantic_retrieval: {enabled: false}, pruning: {enabled: false}, cache_placement: false";
    let high = profile(off, Level::High, false);
    assert_eq!(
        (stages(&high).as_str(), high.sticky),
        ("minify dedupe truncate group disclose", false)
    );
    assert!(
        load(&format!("tool_compression: {{{off}}}"))
            .warnings
            .is_empty()
    );
    assert_holds(
        &load(&format!("tool_compression: {{level: high, {off}}}")).warnings[0],
        "hides no tool",
    );
    assert_eq!(stages(&profile("enabled: false", Level::Max, false)), "");
}

#[test]
fn the_rewrite_needs_an_allowed_model() {
    let config = load("tool_compression: {canonical_rewriting: {allowed_models: 'big*'}}");
    assert_eq!(
        ["BIG-1", "small"].map(|model| config
            .group(model)
            .profile(model, Level::Max, false)
            .rewrite),
        [true, false]
    );
    assert_holds(
        &load("tool_compression: {level: max}").explain(),
        "rewrite      off  `canonical_rewriting.allowed_models` is empty",
    );
}

#[test]
fn a_group_override_beats_the_most_specific_tier_which_beats_the_global_level() {
    let config = load(
        "model_groups: {own: {models: gpt-own}}\n\
         tool_compression:\n  level: off\n  pruning: {min_requests: 7}\n  \
         auto_tuning: {model_tiers: {'gpt-*': 3, 'gpt-*-mini*': 1, gpt-4-mini: 2}}\n  \
         model_group_overrides: {own: {level: high, pruning: {always_include: keep}}}",
    );
    let levels = ["gpt-own", "gpt-4", "GPT-5-mini", "gpt-4-mini", "other"]
        .map(|model| config.group(model).level(model));
    assert_eq!(
        levels,
        [
            Level::High,
            Level::Max,
            Level::Low,
            Level::Medium,
            Level::Off
        ]
    );
    let prune = config
        .group("gpt-own")
        .profile("gpt-own", Level::High, false)
        .prune
        .clone()
        .unwrap();
    assert_eq!(
        (prune.min_requests, prune.always_include.matches("keep")),
        (7, true)
    );
    assert!(config.group("other").retrieves() && !load("").group("other").retrieves());
}

#[test]
fn a_profile_takes_its_own_providers_capabilities() {
    let config = load(
        "providers: {a: {base_url: 'http://a'}, b: {base_url: 'http://b'}}\n\
         model_groups: {g: {models: g, provider: b}}\n\
         tool_compression: {provider_overrides: {b: {supports_ref: true, max_tools: 8, \
         cache_ttl: 1h}}}",
    );
    let seen = ["g", "other"].map(|model| {
        let profile = config.group(model).profile(model, Level::Low, false);
        (
            profile.recipe.supports_ref,
            profile.provider.max_tools,
            profile.provider.cache_ttl.map(|ttl| ttl.as_secs()),
        )
    });
    assert_eq!(seen, [(true, Some(8), Some(3600)), (false, None, None)]);
}

#[test]
fn core_tools_are_the_agents_own_and_can_be_replaced() {
    let default = profile("", Level::Medium, false);
    assert!(
        ["Bash", "apply_patch", "replace_in_file", "TodoWrite"]
            .iter()
            .all(|tool| default.core_tools.matches(tool))
    );
    assert!(
        !["search_code", "mcp__files__read_file"]
            .iter()
            .any(|tool| default.core_tools.matches(tool))
    );
    let replaced = profile("core_tools: mine", Level::Medium, false);
    assert!(replaced.core_tools.matches("mine") && !replaced.core_tools.matches("bash"));
    for (list, protects) in [("null", true), ("[mine]", true), ("[]", false)] {
        let keys = format!("description_truncation: {{preserve: {list}}}");
        assert_eq!(
            profile(&keys, Level::Medium, false).protects_core_tools,
            protects
        );
    }
    assert!(Globs::new(["sonnet[1m]"]).matches("Sonnet[1m]"));
}

#[test]
fn namespace_mappings_read_in_both_directions() {
    let mappings = "namespace_grouping: {namespace_mappings: {git: ['g*'], \
        gh_: github, '*_pod': k8s, chat: 'slack*'}}";
    let profile = profile(mappings, Level::High, false);
    let found = ["grep", "gh_pr", "get_pod", "slack_post", "x"]
        .map(|tool| profile.namespace_mappings.namespace_of(tool));
    assert_eq!(
        found.each_ref().map(Option::as_deref),
        [Some("git"), Some("github"), Some("k8s"), Some("chat"), None]
    );
}

#[test]
fn a_stored_profile_keeps_its_fingerprint_and_a_changed_one_does_not() {
    let profile = profile(ALL_ON, Level::Max, false);
    let stored: Profile = serde_json::from_str(&serde_json::to_string(&profile).unwrap()).unwrap();
    assert_eq!(
        (&stored, stored.fingerprint()),
        (&*profile, profile.fingerprint())
    );
    let written = profile.with_descriptions(
        ["a", "b"]
            .map(|tool| (tool.to_owned(), "model".to_owned()))
            .into(),
    );
    assert_eq!(
        written.recipe.descriptions,
        BTreeMap::from([("a".into(), "manual".into()), ("b".into(), "model".into())])
    );
    assert_ne!(written.fingerprint(), profile.fingerprint());
    assert_eq!(
        serde_json::from_str::<Profile>("{}").unwrap(),
        Profile::default()
    );
}
