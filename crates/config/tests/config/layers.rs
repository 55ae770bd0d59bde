//! How the file, the overrides, the environment and flags combine.

use serde_json::json;
use toolgate_config::decisions::DeciderRef;
use toolgate_config::{Config, Embeddings, Level, Sources};

use crate::{Setup, assert_holds, load};

fn level(config: &Config) -> Level {
    config.group("m").level("m")
}

#[test]
fn each_layer_beats_the_one_before() {
    assert_eq!(level(&Sources::default().load().unwrap()), Level::Medium);
    let setup = Setup::new("tool_compression: {level: low}");
    assert_eq!(level(&setup.load()), Level::Low);
    setup
        .sources
        .save_overrides(&json!({"level": "off"}))
        .unwrap();
    assert_eq!(level(&setup.load()), Level::Off);
    let mut setup = setup.env("TOOLGATE_TOOL_COMPRESSION__LEVEL", "High");
    assert_eq!(level(&setup.load()), Level::High);
    setup.sources.level = Some(Level::Max);
    assert_eq!(level(&setup.load()), Level::Max);
}

#[test]
fn written_order_survives_merging() {
    let config = Setup::new(
        "providers: {z: {base_url: 'http://z'}, a: {base_url: 'http://a'}}\n\
         model_groups: {y: {models: '*SMOL*', sampling: {z: 1, a: [{y: 1, b: 2.5}]}}, \
         b: {models: 'org/*', provider: a}}",
    )
    .env("TOOLGATE_PROVIDERS__B__BASE_URL", "http://b")
    .load();
    assert_eq!(
        config
            .providers
            .iter()
            .map(|p| p.name.as_str())
            .collect::<Vec<_>>(),
        ["z", "a", "b"]
    );
    assert_eq!(
        ["org/x/Smol", "org/big", "other"].map(|model| config.group(model).name.as_str()),
        ["y", "b", "default"]
    );
    assert_eq!(config.group("other").provider.as_ref().unwrap().name, "z");
    assert_eq!(
        json!(config.groups[0].sampling).to_string(),
        r#"{"z":1,"a":[{"y":1,"b":2.5}]}"#
    );
}

#[test]
fn variables_find_their_keys() {
    let config = Setup::new(
        "providers: {My-Local: {base_url: 'http://a'}}\nadmin: {token_env: TOOLGATE_ADMIN_TOKEN}",
    )
    .env("TOOLGATE_SERVER_LISTEN", ":9000")
    .env("TOOLGATE_SERVER__API_KEYS", "007, b")
    .env("TOOLGATE_PROVIDERS_MY_LOCAL_API_KEY", "1.0")
    .env(
        "TOOLGATE_TOOL_COMPRESSION__AUTO_TUNING__MODEL_TIERS",
        r#"{"m*": 1}"#,
    )
    .env("TOOLGATE_MODEL_GROUPS__DEFAULT__SAMPLING__TOP_P", "0.5")
    .env("TOOLGATE_ADMIN_TOKEN", "t")
    .env("TOOLGATE_METRICS__PREFIX", "")
    .env("TOOLGATE_TEST_X", "1")
    .env("TOOLGATE_CONFIG", "x")
    .env("TOOLGATE_SERVER__LISTN", "1")
    .load();
    assert_eq!(
        (config.server.listen.port(), level(&config)),
        (9000, Level::Low)
    );
    assert_eq!(config.server.api_keys, ["007", "b"]);
    assert_eq!(
        (
            config.providers[0].api_key.as_deref(),
            config.admin.token.as_deref()
        ),
        (Some("1.0"), Some("t"))
    );
    assert_eq!(json!(config.group("m").sampling), json!({"top_p": 0.5}));
    assert_eq!(config.warnings.len(), 1, "{:?}", config.warnings);
    assert_holds(
        &config.warnings[0],
        "did you mean `TOOLGATE_SERVER__LISTEN`?",
    );
    let refusal = Setup::new("")
        .env("TOOLGATE_TRACE__ENABLED", "maybe")
        .refusal();
    assert_eq!(
        refusal,
        "environment variable TOOLGATE_TRACE__ENABLED: trace.enabled: expected true or false, \
         found `maybe`"
    );
}

#[test]
fn the_upstream_flag_lends_no_key_to_another_host() {
    let mut setup = Setup::new("providers: {a: {base_url: 'https://a/v1', api_key: k}}");
    for (upstream, key) in [
        ("https://a/v2", Some("k")),
        ("https://b/v1", None),
        ("http://a/v1", None),
    ] {
        setup.sources.upstream = Some(upstream.to_owned());
        let provider = &setup.load().providers[0];
        assert_eq!(
            (provider.base_url(), provider.api_key.as_deref()),
            (upstream, key)
        );
    }
    setup.sources.file = None;
    assert_eq!(setup.load().providers[0].name, "default");
    setup.sources.upstream = Some("ftp://a".to_owned());
    assert_holds(&setup.refusal(), "--upstream: ");
}

#[test]
fn overrides_round_trip_and_an_empty_set_removes_the_file() {
    let setup = Setup::new("tool_compression: {pruning: {min_requests: 9}}");
    let (sources, path) = (
        &setup.sources,
        setup.folder.path().join("toolgate.overrides.yaml"),
    );
    assert!(setup.load().files.contains(&path));
    let overrides = json!({"core_tools": ["*x", "null", "~"], "precomputed_descriptions": {"descriptions": {"no": "a: b\n#c"}}});
    sources.save_overrides(&overrides).unwrap();
    assert_eq!(sources.read_overrides().unwrap(), overrides);
    let effective = setup.load().tool_compression();
    assert_eq!(
        effective["pruning"],
        json!({"enabled": null, "min_requests": 9, "always_include": []})
    );
    assert_eq!(
        sources
            .load_with_overrides(&effective)
            .unwrap()
            .tool_compression(),
        effective
    );
    sources
        .save_overrides(&json!({"pruning": {"enabled": null}}))
        .unwrap();
    assert!(!path.exists());
    assert_holds(
        &setup
            .file("toolgate.overrides.yaml", "format_version: 2")
            .refusal(),
        "only version 1",
    );
}

#[test]
fn overrides_cannot_send_a_secret_elsewhere() {
    let setup = Setup::new(
        "tool_compression: {semantic_retrieval: {embedding_model: e, embedding_url: 'http://a'}}",
    );
    let at = |url| json!({"semantic_retrieval": {"embedding_url": url}});
    let config = setup.sources.load_with_overrides(&at("http://a")).unwrap();
    let endpoint = Embeddings::Endpoint {
        base_url: "http://a/v1".into(),
        model: "e".into(),
        api_key: None,
    };
    assert_eq!(config.group("m").embeddings(), Some(&endpoint));
    for overrides in [
        at("http://b"),
        json!({"model_group_overrides": {"default": at("http://b")}}),
    ] {
        assert_holds(
            &setup
                .sources
                .load_with_overrides(&overrides)
                .unwrap_err()
                .to_string(),
            "where a key is sent",
        );
    }
}

#[test]
fn decider_files_are_read_relative_to_the_file_that_names_them() {
    let setup = Setup::new("triage: {decider: sub/a.yaml}")
        .file(
            "sub/a.yaml",
            "baseUrl: http://a\nmodel: m\ntheme: dark\nfallback: b.yaml",
        )
        .file("sub/b.yaml", "base_url: http://b\nmodel: m\napiKeyEnv: KEY")
        .env("KEY", "k")
        .env("TOOLGATE_TRIAGE__DECIDER__MODEL", "other");
    let config = setup.load();
    let Some(DeciderRef::Inline(first)) = &config.triage.decider else {
        panic!("not read")
    };
    let Some(DeciderRef::Inline(second)) = &first.fallback else {
        panic!("not read")
    };
    assert_eq!(
        (first.model.as_deref(), second.api_key.as_deref()),
        (Some("other"), Some("k"))
    );
    assert_holds(
        &config.warnings[0],
        "a.yaml, line 3: triage.decider.theme: unknown key",
    );
    assert!(
        config
            .files
            .contains(&setup.folder.path().join("sub/b.yaml"))
    );
    assert_holds(
        &setup.file("sub/b.yaml", "fallback: a.yaml").refusal(),
        "too many fallbacks",
    );
}

#[test]
fn a_hook_reads_only_the_triage_block() {
    let setup =
        Setup::new("providers: {a: {api_key_env: UNSET}}\nservre: 1\ntriage: {builtinRules: no}");
    assert!(!setup.sources.load_for_hook().unwrap().builtin_rules);
    assert!(
        Setup::new("triage: {on_reply: explode}")
            .sources
            .load_for_hook()
            .is_err()
    );
}

#[test]
fn an_override_for_nothing_warns() {
    let config = load(
        "tool_compression: {model_group_overrides: {defualt: {level: low}}, \
         provider_overrides: {x: {}}}",
    );
    assert_holds(&config.warnings[0], "did you mean `default`?");
    assert_holds(&config.warnings[1], "no provider has this name");
}
