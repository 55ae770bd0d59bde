//! Files as people write them, and what they are told about mistakes.

use std::time::Duration;

use serde_json::json;
use toolgate_config::{Level, Origin, Provider, ToolFormat};

use crate::{Setup, assert_holds, load};

#[test]
fn every_encoding_and_line_ending_reads_alike() {
    let text = "# café\ntool_compression:\n  level: high\n";
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let marked = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    for bytes in [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        marked.into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("---\n{text}").into_bytes(),
        text.chars().map(|c| c as u8).collect(),
    ] {
        assert_eq!(Setup::new(bytes).load().group("m").level("m"), Level::High);
    }
    assert_holds(
        &Setup::new(b"trace:\n  dir: caf\xE9\n").refusal(),
        "line 2: this line is not UTF-8",
    );
}

#[test]
fn text_that_is_not_quite_yaml_is_refused_with_its_line() {
    let text = "tool_compression:\n  level: high\n";
    let unmarked: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [
        (unmarked, "line 1: this line is not UTF-8"),
        (
            format!("```yaml\n{text}```\n").into(),
            "line 1: a Markdown fence",
        ),
        (
            text.replace("  ", "\u{A0}\u{A0}").into(),
            "line 2: a no-break space",
        ),
        (
            text.replace(": ", ":\u{A0}").into(),
            "line 2: a no-break space",
        ),
    ] {
        assert_holds(&Setup::new(bytes).refusal(), cause);
    }
}

#[test]
fn loose_spellings_mean_the_same() {
    let config = load(
        "Server: {listen: 9000, maxBodySize: 1.5 mb, max-tools: '50', api_keys: 012345, \
         read_timeout: 90}\n\
         admin: {listen: 'localhost:9001'}\ntrace: {enabled: yes}\nstate:\n\
         providers: {a: {baseUrl: 'localhost:1', idle_timeout: 2M}}\n\
         modelGroups: {g: {models: 'a*, 3.10', toolFormat: XmlTools, sampling: {think: no, \
         stop: 'no', seed: null}}}\n\
         tool_compression: {level: off, pruning: , enabled: 'True'}\n",
    );
    assert_eq!(
        (config.server.listen.to_string(), config.admin.listen.port()),
        ("127.0.0.1:9000".to_owned(), 9001)
    );
    assert_eq!(
        (config.server.max_body_size, config.server.max_tools),
        (3 << 19, 50)
    );
    assert_eq!(config.server.api_keys, ["012345"]);
    assert_eq!(config.server.read_timeout, Duration::from_secs(90));
    assert_eq!(config.providers[0].idle_timeout, Duration::from_secs(120));
    assert!(config.trace.enabled);
    let group = config.group("3.10");
    assert_eq!(
        (group.tool_format, group.level("a")),
        (ToolFormat::XmlTools, Level::Off)
    );
    assert_eq!(
        json!(group.sampling),
        json!({"think": false, "stop": "no", "seed": null})
    );
}

#[test]
fn text_that_looks_like_a_number_keeps_its_spelling() {
    let config = load(
        "# é\nserver: {api_keys: [3.10, 0x1F, 12e999, 1_000, True, \
         123456789012345678901234567890]}",
    );
    assert_eq!(
        config.server.api_keys,
        [
            "3.10",
            "0x1F",
            "12e999",
            "1_000",
            "True",
            "123456789012345678901234567890"
        ]
    );
}

#[test]
fn anchors_and_merge_keys_work() {
    let config = load(
        "x-base: &base {base_url: 'http://a', api_key: 1.50}\nproviders:\n  one:\n    <<: *base\n  \
         two: *base\n",
    );
    assert_eq!(
        config
            .providers
            .iter()
            .map(|p| p.api_key.as_deref())
            .collect::<Vec<_>>(),
        [Some("1.50"); 2]
    );
}

#[test]
fn several_mistakes_are_reported_with_line_path_and_suggestion() {
    let setup = Setup::new(
        "server:\n  listn: 1\ntool_compression:\n  level: hihg\n  model_group_overrides:\n    \
         g:\n      \
         semantic_retrieval:\n        similarity_threshold: 30\n",
    );
    let problems = setup.sources.load().unwrap_err();
    let places: Vec<_> = problems
        .list()
        .iter()
        .map(|problem| (problem.path.as_str(), problem.origin.clone()))
        .collect();
    let at = |line| Origin::File {
        path: setup.sources.file.clone().unwrap(),
        line: Some(line),
    };
    let nested = "tool_compression.model_group_overrides.g.semantic_retrieval.similarity_threshold";
    assert_eq!(
        places,
        [
            ("server.listn", at(2)),
            ("tool_compression.level", at(4)),
            (nested, at(8))
        ]
    );
    for part in [
        "did you mean `listen`?",
        "did you mean `high`?",
        "from 0 to 1, found `30`",
    ] {
        assert_holds(&problems.to_string(), part);
    }
}

#[test]
fn each_kind_of_mistake_names_its_cause() {
    for (yaml, cause) in [
        ("server:\n\tlisten: 1\n", "line 2: indented with a tab"),
        ("trace: {}\ntrace: {}\n", "duplicate"),
        (
            "tool_routing: {}\ntoolRouting: {}\n",
            "line 2: tool_routing: set twice",
        ),
        (
            "model_groups:\n  g:\n    models: [*smol*]\n",
            "needs quotes",
        ),
        (
            "tool_compression:\n  top_k: 5\n",
            "did you mean `tool_compression.semantic_retrieval.top_k`?",
        ),
        ("server:\n  providers: {}\n", "did you mean `providers`?"),
        ("trace:\n  enabled:true\n", "space after a colon"),
        (
            "server:\n  listen: [::1]:8700\n",
            "IPv6 address needs quotes",
        ),
        (
            "server:\n  api_keys:\n    -\n",
            "server.api_keys[0]: this item is empty",
        ),
        ("- a\n", "found a list"),
        ("trace: true\n", "expected a block"),
        (
            "tool_compression: {auto_tuning: {model_tiers: {a: 4}}}",
            "model_tiers.a: expected a whole number from 1 to 3",
        ),
        (
            "tool_compression: {core_tools: ['a[']}",
            "core_tools[0]: `a[` is no glob",
        ),
        (
            "tool_compression: {semantic_retrieval: {frequency_weight: .nan}}",
            "from 0 to 1",
        ),
        (
            "tool_compression: {precomputed_descriptions: {enabled: true, method: model}}",
            "needs the name of a model",
        ),
        ("server: {read_timeout: 0s}", "longer than zero"),
        ("server: {max_body_size: 5 pages}", "is not a size"),
        ("server: {listen: 70000}", "is not an IP address and port"),
        ("server: {listen: 8701}", "cannot share"),
        ("server: {api_keys: ['${KEY}']}", "is not expanded"),
        (
            "metrics: {prefix: tool-gate}",
            "cannot start a metric's name",
        ),
        ("log: {level: inof}", "did you mean `info`?"),
        ("state: {redis_url: 'localhost:6379'}", "redis://"),
        (
            "providers:\n  a:\n",
            "line 2: providers.a: needs a `base_url`",
        ),
        (
            "providers: {a: {base_url: api.example.com}}",
            "must start with http",
        ),
        (
            "providers: {a: {base_url: 'http://a', api_key_env: A_KEY}}",
            "A_KEY is not set",
        ),
        (
            "providers: {local: {base_url: 'http://a'}}\nmodel_groups: {g: {provider: locl}}",
            "did you mean `local`?",
        ),
        (
            "toolRouting:\n  dropBelow: 2\n",
            "line 2: tool_routing.drop_below",
        ),
        ("triage: {decider: missing.yaml}", "does not exist"),
        (&"[".repeat(100_000), "not valid YAML"),
    ] {
        assert_holds(&Setup::new(yaml).refusal(), cause);
    }
}

#[test]
fn no_message_or_debug_form_shows_a_secret() {
    for yaml in [
        "providers: {a: {base_url: 'http://a', api_key_env: sk-hush}}",
        "providers: {a: {base_url: 'http://me:sk-hush@a'}}",
        "providers: {a: {api_key: sk-hush, base_url: [}}",
        "providers: {a: sk-hush}",
    ] {
        assert!(!Setup::new(yaml).refusal().contains("hush"), "{yaml}");
    }
    let setup = Setup::new(
        "server: {api_keys: hush}\nadmin: {token: hush}\nstate: {redis_url: 'redis://:hush@a'}\n\
         providers: {a: {base_url: 'http://a?key=hush', api_key_env: KEY}}\n\
         tool_compression: {level: high, semantic_retrieval: {embedding_model: e5}}",
    )
    .env("KEY", "hush");
    let config = setup.load();
    let embeddings = config.group("m").embeddings().unwrap();
    let shown = format!(
        "{config:?} {embeddings:?} {:?} {} {}",
        setup.sources,
        config.explain(),
        config.tool_compression()
    );
    assert!(!shown.contains("hush"), "{shown}");
}

#[test]
fn base_urls_are_completed_only_where_the_path_is_known() {
    for (written, base) in [
        ("http://h:8080", "http://h:8080/v1"),
        (" http://h/v1/ ", "http://h/v1"),
        ("http://h/v1/chat/completions", "http://h/v1"),
        ("https://h/api", "https://h/api/v1"),
        ("https://h/openai/", "https://h/openai/v1"),
        ("https://h/v1beta/openai", "https://h/v1beta/openai"),
        ("https://h/v1/responses", "https://h/v1"),
        (
            "https://x.openai.azure.com/",
            "https://x.openai.azure.com/openai/v1",
        ),
        ("localhost:11434", "http://localhost:11434/v1"),
    ] {
        assert_eq!(
            Provider::at(written).unwrap().url("/models", Some("a=1")),
            format!("{base}/models?a=1")
        );
    }
    let azure =
        Provider::at("https://h/openai/deployments/x/chat/completions?api-version=2").unwrap();
    assert_eq!(
        azure.url("/embeddings", Some("api-version=1&b")),
        "https://h/openai/deployments/x/embeddings?api-version=2&b"
    );
}

#[test]
fn messages_go_where_anthropics_sdks_would_send_them() {
    for (written, path) in [
        ("", "/v1/messages"),
        ("/anthropic/", "/anthropic/v1/messages"),
        (
            "/v1/account/gateway/anthropic",
            "/v1/account/gateway/anthropic/v1/messages",
        ),
        ("/vertex", "/vertex/v1/messages"),
        ("/anthropic/v1", "/anthropic/v1/messages"),
        ("/api/v2", "/api/v2/messages"),
        ("/v1beta/openai", "/v1beta/openai/messages"),
        ("/exact/messages", "/exact/messages"),
    ] {
        let provider = Provider::at(&format!("https://h{written}")).unwrap();
        assert_eq!(provider.url("/messages", None), format!("https://h{path}"));
    }
}
