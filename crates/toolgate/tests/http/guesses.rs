//! Calls to tools of which the model has seen only the name.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::scenes::*;
use crate::support::{Api, Conversation, Reply, assert_extends, tools};

/// What only the refund tool's definition says.
const DEFINITION: &str = "Refund a charge";

/// A new caller's, whose earlier calls do not bring the refund tool. The level is asked for, so
/// that feedback does not lower it over the bad calls.
fn chat(api: Api, streamed: bool) -> Conversation {
    static CALLERS: AtomicUsize = AtomicUsize::new(0);
    let caller = format!("Bearer {}", CALLERS.fetch_add(1, Ordering::Relaxed));
    let chat = forecast_chat(api, streamed).header("authorization", &caller);
    chat.header("x-toolgate-level", "high")
}

fn written(name: &str, arguments: Value) -> Reply {
    Reply::text(&format!(
        "<tool_call>{}</tool_call>",
        wrapped(name, arguments)
    ))
}

#[tokio::test]
async fn a_guess_gets_the_closest_definitions_and_the_client_the_right_call() {
    let (upstream, gateway) = start(HIGH).await;
    let guesses = [
        (REFUND, json!({"charge": "p1"})),
        ("refund_payment", json!({"payment_id": 7})),
        ("mcp__billing__refund_paymnet", refund_arguments()),
        ("issue_refund", json!({"id": "p1"})),
    ];
    for (api, streamed) in Api::modes() {
        for (name, arguments) in &guesses {
            let through = Reply::call("call_tool", wrapped(name, arguments.clone()));
            for guess in [Reply::call(name, arguments), through] {
                upstream.script([guess, call_refund()]);
                let mut chat = chat(api, streamed);
                let answer = gateway.turn(&mut chat).await;
                assert_eq!(answer.call(), (REFUND, refund_arguments()), "{name}");

                chat.answer_calls("refunded");
                gateway.turn(&mut chat).await;
                let [first, second, third] = latest(&upstream);
                let result = &second.results()[0];
                assert!(result.contains(DEFINITION), "{api:?} {name}: {result}");
                assert_extends(&first, &second);
                assert_extends(&second, &third);
            }
        }
    }
}

#[tokio::test]
async fn a_guess_in_text_is_answered_with_how_to_write_the_call() {
    for format in ["xml_tools", "prompt"] {
        let group = format!("model_groups: {{small: {{models: ['*'], tool_format: {format}}}}}");
        let (upstream, gateway) = start(&format!("{HIGH}\n{group}")).await;
        for (api, streamed) in Api::modes() {
            upstream.script([
                written("issue_refund", json!({"id": "p1"})),
                written(REFUND, refund_arguments()),
            ]);
            let answer = gateway.send(&chat(api, streamed)).await;
            assert_eq!(answer.call(), (REFUND, refund_arguments()));
            let told = upstream.last().texts("user").pop().unwrap();
            let (result, remark) = told.split_once("</tool_response>").unwrap();
            assert!(result.contains(DEFINITION), "{told}");
            assert!(remark.contains("corrected call") && remark.contains("<tool_call>"));
        }
    }
}

/// A request that matches no tool then gets no picks.
const ONLY_MATCHES: &str =
    "tool_compression: {level: high, semantic_retrieval: {similarity_threshold: 0.3}}";

#[tokio::test]
async fn a_text_model_with_no_tool_is_told_to_search_and_then_to_call_what_fits() {
    const ADVICE: &str = r#"<tool_call>{"name": "find_tools""#;
    let group = "model_groups: {small: {models: ['*'], tool_format: xml_tools}}";
    let (upstream, gateway) = start(&format!("{ONLY_MATCHES}\n{group}")).await;
    for (api, streamed) in Api::modes() {
        let unranked = "Zwrot proszę";
        let chat = Conversation::new(api, tools::catalog()).asking(unranked);
        let caller = format!("Bearer {api:?}{streamed}");
        let mut chat = chat.header("authorization", &caller).streamed(streamed);
        upstream.script([
            written("find_tools", json!({"query": "refund"})),
            written(REFUND, refund_arguments()),
        ]);
        assert_eq!(gateway.turn(&mut chat).await.call().0, REFUND);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        chat.user(ASK_PLAY);
        gateway.turn(&mut chat).await;

        let [first, found, answered, next_turn] = latest(&upstream);
        let said = next_turn.texts("user");
        let [opening, definitions, _, with_picks] = &said[..] else {
            panic!("{said:?}");
        };
        assert!(opening.contains(ADVICE) && opening.ends_with(unranked));
        assert!(definitions.contains("</tool_response>\n\nIf one of these fits"));
        assert!(with_picks.contains(PLAY) && !with_picks.contains(ADVICE));
        assert_extends(&first, &found);
        assert_extends(&found, &answered);
        assert_extends(&answered, &next_turn);
    }

    gateway.send(&chat(Api::Chat, false)).await.ok();
    assert_eq!(upstream.last().texts("user"), [ASK_FORECAST]);
}

#[tokio::test]
async fn a_text_model_is_told_to_search_only_in_a_turn_that_asks_for_work() {
    let group = "model_groups: {small: {models: ['*'], tool_format: xml_tools}}";
    let (upstream, gateway) = start(&format!("{ONLY_MATCHES}\n{group}")).await;
    let (greeting, work, title) = ("Hello, how are you?", "Zwrot proszę", "Title this chat.");
    let mut chat = Conversation::new(Api::Chat, tools::catalog()).asking(greeting);
    for words in [work, title] {
        gateway.turn(&mut chat).await;
        chat.user(words);
    }
    gateway.turn(&mut chat).await;

    let [greeted, worked, titled] = latest(&upstream);
    let said = titled.texts("user");
    assert_eq!([&said[0], &said[2]], [greeting, title]);
    assert!(said[1].starts_with("find_tools"));
    assert!(said[1].ends_with(&format!("My request:\n\n{work}")));
    assert_extends(&greeted, &worked);
    assert_extends(&worked, &titled);
}

#[tokio::test]
async fn a_search_that_a_text_model_only_shows_is_made() {
    let group = "model_groups: {small: {models: ['*'], tool_format: xml_tools}}";
    let (upstream, gateway) = start(&format!("{HIGH}\n{group}")).await;
    let query = || json!({"query": "refund"});
    let shown = |name, arguments| {
        format!(
            "Like so:\n```json\n{:#}\n```\nShall I?",
            wrapped(name, arguments)
        )
    };
    let (search, refund) = (
        shown("find_tools", query()),
        shown(REFUND, refund_arguments()),
    );
    for (api, streamed) in Api::modes() {
        upstream.script([Reply::text(&search), Reply::text(&refund)]);
        let answer = gateway.send(&chat(api, streamed)).await;
        assert!(answer.calls.is_empty() && answer.text.ends_with(&refund));
        assert!(!answer.text.contains("find_tools"), "{}", answer.text);
        let told = upstream.last().texts("user").pop().unwrap();
        assert!(told.contains(REFUND), "{told}");

        for reply in [
            Reply::text("I have find_tools, which finds more."),
            Reply::text(&format!("<think>{search}</think>Which payment?")),
        ] {
            let before = upstream.requests().len();
            upstream.script([reply]);
            gateway.send(&chat(api, streamed)).await.ok();
            assert_eq!(upstream.requests().len(), before + 1);
        }
    }
}

#[tokio::test]
async fn a_made_up_parameter_is_a_guess_unless_the_schema_asks_for_any() {
    let (upstream, gateway) = start(HIGH).await;
    let named = json!({"type": "object", "properties": {"pitch": {"type": "string"}}});
    let mut open = named.clone();
    open["additionalProperties"] = true.into();
    let (guessed, right) = (json!({"tone": "low"}), json!({"pitch": "low"}));
    upstream.otherwise(Reply::call("sound_horn", &right));
    for (schema, delivered) in [
        (named, &right),
        (open, &guessed),
        (json!({"type": "object"}), &guessed),
    ] {
        let mut chat = chat(Api::Chat, false);
        let horn = tools::tool("sound_horn", "Sounds the horn.", schema);
        chat.tools.push(horn);
        upstream.script([Reply::call("sound_horn", &guessed)]);
        assert_eq!(&gateway.send(&chat).await.call().1, delivered);
    }
}

#[tokio::test]
async fn arguments_that_fit_a_neighbour_bring_its_definition_too() {
    let (upstream, gateway) = start(HIGH).await;
    let arguments = json!({"backup_id": "b1"});
    upstream.script([Reply::call("mcp__database__create_backup", arguments)]);
    gateway.send(&chat(Api::Chat, false)).await.ok();
    let result = upstream.last().results().remove(0);
    assert!(result.contains("Take a snapshot") && result.contains("Restore the database"));
}

#[tokio::test]
async fn what_is_no_guess_reaches_the_client_at_once() {
    let (upstream, gateway) = start(HIGH).await;
    // A right call to a hidden tool that reads, a wrong one to a shown tool, and a name near none.
    for (name, arguments) in [
        (BALANCE, balance_arguments()),
        (FORECAST, json!({"town": "Oslo"})),
        ("zxqv", json!({})),
    ] {
        let before = upstream.requests().len();
        upstream.script([Reply::call(name, &arguments)]);
        let answer = gateway.send(&chat(Api::Chat, true)).await;
        assert_eq!(answer.call(), (name, arguments));
        assert_eq!(upstream.requests().len(), before + 1);
    }
}

#[tokio::test]
async fn a_model_that_insists_after_the_definitions_is_taken_at_its_word() {
    for name in [REFUND, "issue_refund"] {
        let (upstream, gateway) = start(HIGH).await;
        upstream.otherwise(Reply::call(name, json!({"id": 1})));
        assert_eq!(gateway.send(&chat(Api::Chat, true)).await.call().0, name);
        assert_eq!(upstream.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_guess_that_reads_with_no_round_left_is_delivered() {
    let (upstream, gateway) = start(HIGH).await;
    let guess = Reply::call(BALANCE, json!({"coin": 1}));
    upstream.script([find(PLAY), find(PLAY), find(PLAY), guess]);
    assert_eq!(
        gateway.send(&chat(Api::Chat, false)).await.call().0,
        BALANCE
    );
}

#[tokio::test]
async fn two_guesses_at_one_tool_are_both_held_and_define_it_once() {
    for late_tools in ["message", "append"] {
        let config = format!("tool_compression: {{level: high, late_tools: {late_tools}}}");
        let (upstream, gateway) = start(&config).await;
        upstream.script([
            Reply::call(REFUND, json!({"id": 1})).and_call(REFUND, json!({"id": 2})),
            Reply::call(REFUND, refund_arguments()),
        ]);
        let answer = gateway.send(&chat(Api::Chat, false)).await;
        assert_eq!(answer.call(), (REFUND, refund_arguments()));
        let results = upstream.last().results();
        assert_eq!(results.len(), 2);
        assert_eq!(results.concat().matches(DEFINITION).count(), 1);
    }
}

#[tokio::test]
async fn a_guess_beside_a_real_call_is_answered_in_the_next_request() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        upstream.script([call_forecast().and_call(REFUND, json!({"id": 1}))]);
        let mut chat = chat(api, streamed);
        assert_eq!(gateway.turn(&mut chat).await.call().0, FORECAST);
        chat.answer_calls("sunny");
        gateway.turn(&mut chat).await;
        assert!(upstream.last().results().concat().contains(DEFINITION));
    }
}
