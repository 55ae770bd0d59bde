//! Truncation and precomputed descriptions.

use serde_json::{Value, json};

use super::Rig;
use crate::support::{
    Api, Conversation, Gate, Reply, Seen, Upstream, assert_extends, string, tools, tools::tool,
};

const FIRST: &str = "Lists orders, i.e. those of API v1.2 at https://shop.example/a.b today.";
const FILLER: &str = "It is a really handy thing that lots of people like.";
const RULE: &str = "You must never pass a draft.";

fn orders(name: &str) -> Value {
    let properties = json!({
        "order_id": {"type": "string", "description": "The ID of the order", "examples": ["one"]},
        "timeout": {"type": "integer", "description": "The timeout in milliseconds"},
    });
    tool(
        name,
        &format!("{FIRST} {FILLER} {RULE}"),
        json!({"type": "object", "properties": properties}),
    )
}

fn description<'a>(seen: &'a Seen, name: &str) -> &'a str {
    string(&seen.tool(name)["description"])
}

#[tokio::test]
async fn each_truncation_key_changes_the_tools_text() {
    let (rig, whole) = (Rig::start("").await, format!("{FIRST} {FILLER} {RULE}"));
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
        ("", [false, true, false]),
        ("parameter_level: none", [true, true, false]),
        ("parameter_level: remove", [false, false, false]),
        ("remove_examples: false", [false, true, true]),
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
async fn core_tools_are_preserved_unless_the_list_is_replaced() {
    let (rig, tools) = (
        Rig::start("").await,
        [orders("replace_in_file"), orders("bash")],
    );
    assert!(
        rig.sent(&tools)
            .await
            .definitions()
            .iter()
            .all(|tool| string(&tool["description"]).contains(FILLER))
    );
    rig.set("description_truncation: {preserve: []}").await;
    assert!(!rig.sent(&tools).await.text().contains(FILLER));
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
    rig.gateway.restart().await;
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
