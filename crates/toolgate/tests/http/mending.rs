//! Open models: what they write, the history that they read, and what their servers refuse.

mod history;
mod refusals;
mod replies;
mod splits;

use serde_json::{Value, json};

use crate::scenes::start;
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, tools};

const TRANSLATED: &str = "providers: {main: {base_url: '{upstream}', api: chat}}";
const NATIVE: &str = "providers: {main: {base_url: '{upstream}', mend: true}}";

const LS: &str = r#"<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>"#;

fn ls() -> (&'static str, Value) {
    ("bash", json!({"command": "ls"}))
}

fn call_ls() -> Reply {
    Reply::call("bash", ls().1)
}

/// Each mode has a caller of its own, so that none learns from another.
fn task(api: Api, streamed: bool) -> Conversation {
    Conversation::new(api, [tools::bash(), tools::nested()])
        .streamed(streamed)
        .header("authorization", &format!("Bearer {api:?}-{streamed}"))
        .asking("List the files.")
}

/// Has the model call `ls`, and gives it `result`.
async fn step(upstream: &Upstream, gateway: &Gateway, chat: &mut Conversation, result: &str) {
    upstream.script([call_ls()]);
    gateway.turn(chat).await;
    chat.answer_calls(result);
}

async fn wait_for_repairs(gateway: &Gateway, kind: &str, count: u32) {
    let labels = [("kind", kind)];
    (gateway.wait_for_metric("toolgate_repairs_total", &labels, count.into())).await;
}
