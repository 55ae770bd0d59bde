//! State that a provider keeps or signs, and tools that are not plain functions.

use serde_json::json;

use crate::scenes::*;
use crate::support::{Api, Reply};

#[tokio::test]
async fn thinking_between_tools_that_lost_its_prompt_is_left_out() {
    let (upstream, mut gateway) = start(HIGH).await;
    let mode = json!({"type": "between_tools"});
    let mut chat = forecast_chat(Api::Messages, false).with("thinking", mode.clone());
    let call = Reply::reasoning("Now.").and_call("call_tool", wrapped(REFUND, refund_arguments()));
    upstream.script([find(REFUND), call]);
    gateway.turn(&mut chat).await;
    gateway.restart().await;
    chat.answer_calls("ok");
    gateway.turn(&mut chat).await;
    let [refused, accepted] = latest(&upstream);
    assert!(refused.refused.is_some() && !accepted.text().contains("Now."));
    assert_eq!(
        (&accepted.json["thinking"], accepted.calls().len()),
        (&mode, 1)
    );
}
