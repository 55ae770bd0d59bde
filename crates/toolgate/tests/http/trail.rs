//! What a conversation found outlasts a new system text and a trimmed history.

use serde_json::json;

use crate::scenes::*;
use crate::support::{Api, Conversation, Reply, Seen, tools};

const HORN: &str = "sound_horn";

fn opening(api: Api, streamed: bool) -> Conversation {
    let mut chat = forecast_chat(api, streamed);
    chat.tools.push(tools::described(HORN, "Toots.", "pitch"));
    chat
}

fn has_horn(seen: &Seen) -> bool {
    listed(seen).contains(&HORN) || is_late(seen, HORN) || seen.results().concat().contains("Toots")
}

#[tokio::test]
async fn hidden_rounds_outlast_any_change_of_the_system_text() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        let mut chat = opening(api, streamed).system("It is Monday morning.");
        upstream.script([find(HORN), call_forecast()]);
        gateway.turn(&mut chat).await;
        chat.answer_calls("sunny");
        for system in ["It is noon, and Kim likes tea.", "Be brief.", "Be kind."] {
            let mut rewritten = opening(api, streamed).system(system);
            let is_said = |message: &serde_json::Value| message["role"] != "system";
            rewritten.messages.retain(|it| !is_said(it));
            chat.messages.retain(is_said);
            rewritten.messages.append(&mut chat.messages);
            chat = rewritten;
            upstream.script([Reply::text(&format!("Said under: {system}"))]);
            gateway.turn(&mut chat).await;
            let seen = upstream.last();
            assert!(seen.results()[0].contains("Toots"), "{api:?} {system}");
            assert!(seen.json.to_string().contains(system));
            chat.user("Thanks");
        }
    }
}

#[tokio::test]
async fn hidden_rounds_outlast_a_client_that_strips_the_reasoning_from_a_short_reply() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        let mut chat = opening(api, streamed);
        upstream.script([find(HORN), Reply::text("<think>Hm.</think>Sunny.")]);
        gateway.send(&chat).await.ok();
        chat.messages
            .push(json!({"role": "assistant", "content": "Sunny."}));
        chat.user("Thanks");
        gateway.send(&chat).await.ok();
        let results = upstream.last().results().concat();
        assert!(results.contains("Toots"), "{api:?}");
    }
}

#[tokio::test]
async fn a_found_tool_stays_when_its_turn_is_trimmed_and_only_for_its_caller() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        let mut chat = opening(api, streamed);
        upstream.script([find(HORN), Reply::text("Sunny.")]);
        gateway.turn(&mut chat).await;
        for (nth, city) in ["Rome", "Bern", "Riga"].into_iter().enumerate() {
            let kept_from = chat.messages.len();
            chat.user(&format!("And the forecast for {city}?"));
            upstream.script([Reply::text(&format!("Rain in {city}."))]);
            gateway.turn(&mut chat).await;
            assert!(has_horn(&upstream.last()), "{api:?}, turn {nth}");
            chat.messages.drain(..kept_from);
        }

        let mut stranger = opening(api, streamed).header("x-toolgate-conversation", "other");
        stranger.messages = chat.messages;
        stranger.user("Thanks");
        gateway
            .send(&stranger.with("user", json!("kim")))
            .await
            .ok();
        assert!(!has_horn(&upstream.last()));
    }
}

#[tokio::test]
async fn a_found_tool_stays_when_a_summary_stands_for_its_turn() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        let mut chat = opening(api, streamed);
        upstream.script([find(HORN), Reply::text("Sunny.")]);
        gateway.turn(&mut chat).await;
        let kept_from = chat.messages.len();
        chat.user("And the forecast for Rome?");
        upstream.script([Reply::text("Rain in Rome until the evening.")]);
        gateway.turn(&mut chat).await;

        let kept = chat.messages.split_off(kept_from);
        chat.messages.clear();
        chat.user("So far: Kim asked about the weather.");
        chat.messages.extend(kept);
        chat.user("And for Bern?");
        gateway.send(&chat).await.ok();
        assert!(has_horn(&upstream.last()), "{api:?}");
    }
}

#[tokio::test]
async fn hidden_rounds_outlast_a_new_system_text_beside_a_reply_of_the_clients_own() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        let mut chat = opening(api, streamed);
        upstream.script([find(HORN), Reply::text("Sunny.")]);
        gateway.turn(&mut chat).await;
        chat.user("Is anyone there?");
        chat.messages
            .push(json!({"role": "assistant", "content": "An agent will join soon."}));
        chat.user("Thanks");
        gateway.send(&chat.system("Be brief.")).await.ok();
        assert!(upstream.last().results()[0].contains("Toots"), "{api:?}");
    }
}
