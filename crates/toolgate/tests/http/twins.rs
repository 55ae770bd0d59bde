//! Conversations that share a caller and their opening words.

use serde_json::json;

use crate::scenes::*;
use crate::support::{Api, Conversation, Gateway, Reply, Seen, Upstream, assert_extends, tools};

/// A conversation whose every request must start with the one before.
pub struct Twin {
    pub chat: Conversation,
    last: Option<Seen>,
}

impl Twin {
    pub fn new(chat: Conversation) -> Twin {
        Twin { chat, last: None }
    }

    pub async fn turn(&mut self, upstream: &Upstream, gateway: &Gateway, script: Vec<Reply>) {
        let first = upstream.requests().len();
        upstream.script(script);
        gateway.turn(&mut self.chat).await;
        if let Some(last) = self.last.replace(upstream.last()) {
            assert_extends(&last, &upstream.requests()[first]);
        }
    }
}

/// A Chat reply that calls the forecast tool under an id that never changes.
fn call_with_fixed_id() -> Reply {
    let function = json!({"name": FORECAST, "arguments": r#"{"city":"Oslo"}"#});
    let call = json!({"id": "call_0", "type": "function", "function": function});
    let message = json!({"role": "assistant", "content": null, "tool_calls": [call]});
    let choice = json!({"index": 0, "message": message, "finish_reason": "tool_calls"});
    Reply::json(200, &json!({"id": "c", "choices": [choice]}))
}

#[tokio::test]
async fn a_hidden_round_never_enters_a_history_with_other_results() {
    let (upstream, gateway) = start(HIGH).await;
    let mut twins = [0, 1].map(|_| Twin::new(forecast_chat(Api::Chat, false)));
    for (twin, result) in twins
        .iter_mut()
        .zip(["Order 4471 is late.", "All is well."])
    {
        twin.turn(&upstream, &gateway, vec![call_with_fixed_id()])
            .await;
        twin.chat.answer_calls(result);
    }
    let search = Reply::call("find_tools", json!({"query": "refund order 4471"}));
    twins[1]
        .turn(&upstream, &gateway, vec![call_with_fixed_id()])
        .await;
    twins[0]
        .turn(&upstream, &gateway, vec![search, call_with_fixed_id()])
        .await;
    for (twin, has_searched) in twins.iter_mut().zip([true, false]) {
        twin.chat.answer_calls("ok");
        twin.turn(&upstream, &gateway, vec![]).await;
        assert_eq!(
            upstream.last().text().contains("refund order 4471"),
            has_searched
        );
    }
}

#[tokio::test]
async fn any_number_of_twins_keep_their_prefixes_whenever_they_part() {
    let (upstream, gateway) = start(HIGH).await;
    for api in Api::ALL {
        let mut twins: Vec<_> = (0..7)
            .map(|_| Twin::new(forecast_chat(api, false)))
            .collect();
        for turn in 0..5 {
            for (number, twin) in twins.iter_mut().enumerate() {
                let script = match turn >= number % 4 {
                    true => vec![
                        find([REFUND, PLAY][number % 2]),
                        Reply::text(&format!("{number}\nMore?")),
                    ],
                    false => vec![Reply::text("More?")],
                };
                twin.turn(&upstream, &gateway, script).await;
                twin.chat.user("Go on.");
            }
        }
    }
}

#[tokio::test]
async fn a_twin_that_begins_after_a_reload_leaves_the_others_settings_alone() {
    let (upstream, gateway) = start(HIGH).await;
    let mut early = Twin::new(forecast_chat(Api::Chat, false));
    for _ in 0..2 {
        early.turn(&upstream, &gateway, vec![]).await;
        early.chat.user("Go on.");
    }
    assert!(gateway.reload("tool_compression: {level: medium}").await);
    let answer = gateway.send(&forecast_chat(Api::Chat, false)).await;
    assert_eq!(answer.header("x-toolgate-level"), Some("medium"));
    early.turn(&upstream, &gateway, vec![]).await;
}

#[tokio::test]
async fn twins_with_different_tools_and_the_same_replies_keep_their_order() {
    let (upstream, gateway) = start("").await;
    let mut twins = ["a", "b"].map(|name| {
        let tools = [name, "z"].map(|name| tools::described(name, "Does it.", "id"));
        Twin::new(Conversation::new(Api::Chat, tools).asking("Hello"))
    });
    for _ in 0..6 {
        for twin in &mut twins {
            twin.turn(&upstream, &gateway, vec![]).await;
            twin.chat.user("Go on.");
        }
    }
}

#[tokio::test]
async fn a_client_that_renames_calls_keeps_its_hidden_rounds() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, false);
    for turn in 0..5 {
        upstream.script([find(REFUND), call_forecast()]);
        gateway.turn(&mut chat).await;
        chat.answer_calls("ok");
        let [.., reply, result] = &mut chat.messages[..] else {
            panic!("no call")
        };
        reply["tool_calls"][0]["id"] = format!("own_{turn}").into();
        result["tool_call_id"] = format!("own_{turn}").into();
    }
    gateway.turn(&mut chat).await;
    assert_eq!(upstream.last().calls().len(), 10);
}

#[tokio::test]
async fn two_branches_from_one_stored_response_each_have_their_own_tools() {
    let (upstream, gateway) = start(HIGH).await;
    let mut trunk = forecast_chat(Api::Responses, false).chained();
    gateway.turn(&mut trunk).await;
    let opening = upstream.last();
    let (mut first, mut second) = (trunk.clone(), trunk);
    for (question, is_described) in [(ASK_REFUND, true), (ASK_REFUND, false)] {
        for branch in [&mut first, &mut second] {
            branch.user(question);
            gateway.turn(branch).await;
            assert_eq!(is_late(&upstream.last(), REFUND), is_described);
            assert_eq!(upstream.last().tools(), opening.tools());
        }
    }
}

#[tokio::test]
async fn a_long_stored_conversation_takes_no_room_from_another_callers() {
    let (upstream, gateway) = start(&format!("{HIGH}\nstate: {{max_size: 1MB}}")).await;
    let mut idle = Twin::new(forecast_chat(Api::Chat, false));
    idle.turn(&upstream, &gateway, vec![find(REFUND)]).await;
    let mut busy = forecast_chat(Api::Responses, false).chained();
    for turn in 0..120 {
        gateway.turn(&mut busy).await;
        busy.user(&format!("Step {turn}."));
    }
    idle.chat.user("Thanks.");
    idle.turn(&upstream, &gateway, vec![]).await;
}
