//! Truncation and precomputed descriptions.

use serde_json::{Value, json};

use super::Rig;
use crate::support::{
    Api, Conversation, Gate, Reply, Seen, Upstream, assert_extends, run_cli, string, tools,
    tools::tool,
};

const FIRST: &str = "Lists orders, i.e. those of API v1.2 at https://shop.example/a.b today.";
const RULE: &str = "You must never pass a draft.";
/// The parameter's own text says this too.
const REPEAT: &str = "The timeout is in milliseconds.";

fn orders(name: &str) -> Value {
    let properties = json!({
        "order_id": {"type": "string", "description": "The ID of the order", "examples": ["one"]},
        "timeout": {"type": "integer", "description": "Is in milliseconds."},
    });
    tool(
        name,
        &format!("{FIRST} {RULE} {REPEAT}"),
        json!({"type": "object", "properties": properties}),
    )
}

fn description<'a>(seen: &'a Seen, name: &str) -> &'a str {
    string(&seen.tool(name)["description"])
}

#[tokio::test]
async fn each_truncation_key_changes_the_tools_text() {
    let (rig, whole) = (Rig::start("").await, format!("{FIRST} {RULE} {REPEAT}"));
    for (keys, expected) in [
        ("", &*format!("{FIRST} {RULE}")),
        ("tool_level: none", &whole),
        ("tool_level: first_sentence", FIRST),
        ("tool_level: remove", "list orders"),
        ("tool_level: remove, min_preserve_length: 500", &whole),
        ("tool_level: remove, preserve: ['list_*']", &whole),
    ] {
        rig.set(&format!("description_truncation: {{{keys}}}"))
            .await;
        for api in Api::ALL {
            let seen = rig
                .turn(&mut Conversation::new(api, [orders("list_orders")]))
                .await;
            assert_eq!(
                description(&seen, "list_orders").to_lowercase(),
                expected.to_lowercase(),
                "{keys}"
            );
        }
    }
}

#[tokio::test]
async fn each_truncation_key_changes_the_parameters_text() {
    let rig = Rig::start("").await;
    for (keys, expected) in [
        ("", [false, true, true]),
        ("parameter_level: none", [true, true, true]),
        ("parameter_level: remove", [false, false, true]),
        ("remove_examples: true", [false, true, false]),
    ] {
        rig.set(&format!("description_truncation: {{{keys}}}"))
            .await;
        let sent = rig
            .sent(&[orders("list_orders")])
            .await
            .schema("list_orders")
            .to_string();
        assert_eq!(
            ["The ID", "milliseconds", "examples"].map(|text| sent.contains(text)),
            expected,
            "{keys}"
        );
    }
}

#[tokio::test]
async fn core_tools_lose_only_what_is_redundant_unless_preserve_is_empty() {
    let (rig, tools) = (Rig::start("").await, [orders("bash"), orders("deploy")]);
    let (whole, essential) = (
        format!("{FIRST} {RULE} {REPEAT}"),
        format!("{FIRST} {RULE}"),
    );
    for (keys, expected) in [
        ("", [&*essential, &essential]),
        ("preserve: [deploy]", [&essential, &whole]),
        ("preserve: [bash]", [&whole, &essential]),
        ("tool_level: first_sentence", [&whole, FIRST]),
        (
            "tool_level: first_sentence, preserve: [deploy]",
            [&whole, &whole],
        ),
        ("tool_level: first_sentence, preserve: []", [FIRST, FIRST]),
    ] {
        rig.set(&format!("description_truncation: {{{keys}}}"))
            .await;
        let seen = rig.sent(&tools).await;
        assert_eq!(
            ["bash", "deploy"].map(|name| description(&seen, name)),
            expected,
            "{keys}"
        );
    }
}

#[tokio::test]
async fn a_first_sentence_is_found_in_any_script_and_past_boilerplate() {
    let rig = Rig::start("description_truncation: {tool_level: first_sentence}").await;
    let long = "説明".repeat(40);
    for (text, expected) in [
        (format!("{long}。二番目の文です。"), format!("{long}。")),
        (long.clone(), long),
    ] {
        assert_eq!(
            description(&rig.sent(&[tools::described("f", &text, "")]).await, "f"),
            expected
        );
    }
    let verbs = ["Opens", "Closes", "Locks", "Paints", "Oils", "Measures"];
    let tools = verbs.map(|verb| {
        tools::described(
            verb,
            &format!("This tool belongs to the door system. {verb} a door."),
            "",
        )
    });
    let seen = rig.sent(&tools).await;
    assert!(
        verbs
            .iter()
            .all(|verb| description(&seen, verb) == format!("{verb} a door.")),
        "{}",
        seen.text()
    );
}

#[tokio::test]
async fn precomputed_descriptions_are_given_or_picked() {
    let text = |rare: &str| {
        format!("Looks things up. It gives a result in the usual way. {rare} It gives a result.")
    };
    let tools = [
        ("a", "Covers zebras and giraffes."),
        ("b", "Covers comets."),
        ("c", "Covers violins."),
    ];
    let tools = tools.map(|(name, rare)| tools::described(name, &text(rare), ""));
    let rig = Rig::start("").await;
    for (keys, a, b) in [
        (
            "enabled: false",
            text("Covers zebras and giraffes."),
            text("Covers comets."),
        ),
        (
            "enabled: true, method: manual",
            text("Covers zebras and giraffes."),
            "Sky.".into(),
        ),
        (
            "enabled: true, method: tfidf",
            "Looks things up. Covers zebras and giraffes.".into(),
            "Sky.".into(),
        ),
    ] {
        let precomputed =
            format!("precomputed_descriptions: {{{keys}, descriptions: {{b: Sky.}}}}");
        rig.set(&format!(
            "description_truncation: {{tool_level: none}}, {precomputed}"
        ))
        .await;
        let seen = rig.sent(&tools).await;
        assert_eq!(
            (description(&seen, "a"), description(&seen, "b")),
            (&*a, &*b),
            "{keys}"
        );
    }
}

async fn with_writer(writer: &Upstream) -> Rig {
    let rig = Rig::start("").await;
    let yaml = format!(
        "providers: {{main: {{base_url: '{{upstream}}'}}, w: {{base_url: '{}', api_key: writer-key}}}}\n\
         tool_compression: {{precomputed_descriptions: {{enabled: true, method: model, model: small, provider: w}}}}",
        writer.url()
    );
    assert!(rig.gateway.reload(&yaml).await);
    rig
}

#[tokio::test]
async fn a_model_writes_descriptions_once_in_the_background_for_later_conversations() {
    let (writer, gate, tools) = (
        Upstream::start().await,
        Gate::default(),
        [orders("list_orders")],
    );
    writer.otherwise(Reply::text("<think>Hm.</think> Lists orders.").after(&gate));
    let mut rig = with_writer(&writer).await;
    let mut early = Conversation::new(Api::Chat, tools.clone()).system("Early.");
    let first = rig.turn(&mut early).await;
    gate.open();
    rig.gateway.wait_for_log("descriptions written").await;
    assert_extends(&first, &rig.turn(&mut early).await);
    assert_eq!(
        description(&rig.sent(&tools).await, "list_orders"),
        "Lists orders."
    );

    let saved = rig.gateway.path("cache/descriptions.jsonl");
    std::fs::write(
        &saved,
        [b"\xff[\"torn\n", &*std::fs::read(&saved).unwrap()].concat(),
    )
    .unwrap();
    rig.gateway.restart_afresh().await;
    assert_eq!(
        description(&rig.sent(&tools).await, "list_orders"),
        "Lists orders."
    );
    assert_eq!(
        (writer.requests().len(), &writer.last().json["model"]),
        (1, &json!("small"))
    );
    assert_eq!(
        writer.last().header("authorization"),
        Some("Bearer writer-key")
    );
}

#[tokio::test]
async fn a_writing_model_that_fails_or_rambles_leaves_the_tool_as_it_was() {
    for (reply, logged) in [
        (Reply::error(500, "no"), "could not be written"),
        (Reply::text("<think>Hm"), "descriptions written"),
    ] {
        let (writer, tools) = (Upstream::start().await, [orders("list_orders")]);
        writer.otherwise(reply);
        let rig = with_writer(&writer).await;
        let before = rig.sent(&tools).await;
        rig.gateway.wait_for_log(logged).await;
        assert_eq!(rig.sent(&tools).await.body, before.body);
        assert_eq!(writer.requests().len(), 1);
    }
}

const REFUNDS: &str =
    "Amounts are in pence. Never refund twice without asking the account's owner.";

fn ledger_tools() -> Vec<Value> {
    let verbs = ["add", "audit", "close", "move", "split", "void"];
    let make = |verb| {
        tools::described(
            &format!("{verb}_entry"),
            &format!("Can {verb} it. {REFUNDS}"),
            "",
        )
    };
    verbs.map(make).into()
}

#[tokio::test]
async fn text_that_tools_repeat_is_stated_once_on_every_api() {
    let rig = Rig::start("").await;
    for api in Api::ALL {
        let mut chat = Conversation::new(api, ledger_tools());
        let seen = rig.turn(&mut chat).await;
        assert_eq!(
            description(&seen, "add_entry"),
            format!("Can add it. [Note A: {REFUNDS}]")
        );
        assert_eq!(description(&seen, "void_entry"), "Can void it. See note A");
        assert_extends(&seen, &rig.turn(&mut chat).await);
    }
    for (keys, copies) in [
        ("deduplication: false", 6),
        ("level: low", 6),
        ("description_truncation: {preserve: ['add_*']}", 2),
        (
            "level: max, canonical_rewriting: {allowed_models: ['*']}, semantic_retrieval: {enabled: false}, progressive_disclosure: false",
            1,
        ),
    ] {
        rig.set(keys).await;
        let sent = rig.sent(&ledger_tools()).await;
        assert_eq!(
            sent.text().matches(REFUNDS.trim_end_matches('.')).count(),
            copies,
            "{keys}"
        );
    }
}

#[tokio::test]
async fn a_note_never_depends_on_a_tool_that_is_hidden() {
    let rig = Rig::start("level: high, semantic_retrieval: {top_k: 1, always_include: [move_entry, split_entry, void_entry]}").await;
    let mut chat = Conversation::new(Api::Chat, ledger_tools());
    let opening = rig.turn(&mut chat).await;
    assert!(description(&opening, "move_entry").contains(REFUNDS));
    assert_eq!(
        description(&opening, "void_entry"),
        "Can void it. See note A"
    );
    chat.user("Now audit it.");
    rig.gateway.turn(&mut chat).await;
    let later = rig.upstream.last();
    assert_extends(&opening, &later);
    assert!(later.text().contains(&format!("Can audit it. {REFUNDS}")));
}

#[tokio::test]
async fn a_forced_tool_can_be_read_alone_and_leaves_no_reference_open() {
    let (rig, tools) = (Rig::start("").await, ledger_tools());
    for api in Api::ALL {
        let free = rig.turn(&mut Conversation::new(api, tools.clone())).await;
        for name in ["add_entry", "void_entry"] {
            let mut chat = Conversation::new(api, tools.clone());
            let choice = match api {
                Api::Chat => json!({"type": "function", "function": {"name": name}}),
                Api::Responses => json!({"type": "function", "name": name}),
                Api::Messages => json!({"type": "tool", "name": name}),
            };
            chat.set("tool_choice", choice);
            let seen = rig.turn(&mut chat).await;
            assert!(description(&seen, name).contains(REFUNDS));
            assert!(description(&seen, "add_entry").contains("[Note A: "));
            assert!(description(&seen, "move_entry").ends_with("See note A"));
            // The tool that states the note needs no change, so the cache holds.
            assert_eq!(
                seen.json["tools"] == free.json["tools"],
                name == "add_entry"
            );
        }
    }
}

#[tokio::test]
async fn a_tool_that_the_client_adds_changes_no_other() {
    let (rig, tools) = (Rig::start("").await, ledger_tools());
    let mut chat = Conversation::new(Api::Chat, tools[1..].to_vec());
    let before = rig.turn(&mut chat).await;
    chat.set("tools", json!(tools));
    let after = rig.turn(&mut chat).await;
    assert_eq!(before.definitions(), after.definitions()[..5]);
    assert!(description(&after, "add_entry").ends_with(REFUNDS));
}

#[tokio::test]
async fn a_diff_names_the_text_that_went_and_why() {
    let mut tools = ledger_tools();
    tools.push(orders("list_\u{1b}orders"));
    let output = run_cli(&["compress", "--diff", "-"], &json!(tools).to_string()).await;
    for expected in [
        "\nlist_\\u{1b}orders: ".to_owned(),
        format!("  another sentence says it\n    - {REPEAT}\n"),
        "  order_id: the name says it\n    - The ID of the order\n".to_owned(),
        format!("  stated once elsewhere\n    - {REFUNDS}\n"),
    ] {
        assert!(
            output.stdout.contains(&expected),
            "{expected} in {}",
            output.stdout
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_empty_cache_variable_leaves_descriptions_in_the_users_cache_folder() {
    let upstream = Upstream::start().await;
    let launch = crate::support::Gateway::builder()
        .upstream(&upstream)
        .env("TOOLGATE_CACHE_DIR", "");
    let yaml =
        "tool_compression: {precomputed_descriptions: {enabled: true, method: model, model: w}}";
    let gateway = launch.start(yaml).await;
    let chat = Conversation::new(Api::Chat, [orders("list_orders")]).asking("Hi");
    gateway.send(&chat).await.ok();
    gateway.wait_for_log("descriptions written").await;
    assert!(gateway.path(".cache/toolgate/descriptions.jsonl").exists());
}
