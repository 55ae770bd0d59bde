//! Tools that are defined outside `tools`: by the client, or by us in the provider's own way.

use serde_json::{Value, json};

use crate::opening::agent;
use crate::scenes::*;
use crate::support::{Answer, Api, Gateway, Reply, Seen, Upstream, assert_extends, list, tools};

const NATIVE: &str = "tool_compression: {level: high, late_tools: native}";

async fn lenient(yaml: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::start().await.lenient();
    let gateway = Gateway::start(&upstream, yaml).await;
    (upstream, gateway)
}

fn namespace(name: &str, members: &[&str]) -> Value {
    let member = |name: &&str| Api::Responses.tool(&tools::described(name, "Does it.", "what"));
    let members: Value = members.iter().map(member).collect();
    json!({"type": "namespace", "name": name, "description": "Tools.", "tools": members})
}

/// A Responses reply with one call, as OpenAI makes it for a function that was loaded late.
fn call_in_own_namespace(name: &str, arguments: &Value) -> Reply {
    let call = json!({"type": "function_call", "call_id": name, "name": name, "namespace": name, "arguments": arguments.to_string()});
    Reply::json(
        200,
        &json!({"id": name, "status": "completed", "output": [call]}),
    )
}

/// The names that the request's history defines by the provider's mechanism.
fn defined(seen: &Seen, api: Api) -> Vec<String> {
    let mut names = Vec::new();
    for entry in list(&seen.json[api.history_key()]) {
        let additions = list(&entry["content"])
            .iter()
            .map(|block| &block["tool"]["definition"]);
        for tool in list(&entry["tools"]).iter().chain(additions) {
            names.extend(tool["name"].as_str().map(str::to_owned));
        }
    }
    names
}

#[tokio::test]
async fn an_opening_item_of_tools_is_a_catalogue_like_any_other() {
    let (upstream, gateway) = lenient(HIGH).await;
    let mut body = agent(Api::Responses, ASK_FORECAST).body();
    let mut tools = body.as_object_mut().unwrap().remove("tools").unwrap();
    let own = [
        namespace("user", &["request_user_input"]),
        namespace("team", &["spawn_agent", "nudge"]),
    ];
    tools
        .as_array_mut()
        .unwrap()
        .extend(own.into_iter().chain([namespace("mcp__x", &["shell"])]));
    let item = json!({"type": "additional_tools", "role": "developer", "tools": tools});
    body["input"].as_array_mut().unwrap().insert(0, item);
    upstream.script([
        call_in_own_namespace("find_tools", &json!({"names": [REFUND]})),
        call_in_own_namespace("call_tool", &wrapped(REFUND, refund_arguments())),
    ]);
    let answer = Answer::read(Api::Responses, gateway.post("/v1/responses").json(&body)).await;
    assert_eq!(answer.call(), (REFUND, refund_arguments()));
    let call = &answer.json["output"][0];
    let result =
        json!({"type": "function_call_output", "call_id": call["call_id"], "output": "ok"});
    body["input"]
        .as_array_mut()
        .unwrap()
        .extend([call.clone(), result]);
    gateway
        .post("/v1/responses")
        .json(&body)
        .send()
        .await
        .unwrap();

    let [_, second, third] = latest(&upstream);
    assert!(third.json.get("tools").is_none() && is_late(&third, FORECAST));
    assert_eq!(
        defined(&third, Api::Responses),
        ["bash", "team", "user", "find_tools", "call_tool"]
    );
    assert_eq!(list(&third.json["input"][0]["tools"][1]["tools"]).len(), 2);
    assert!(list(&third.json["input"]).starts_with(list(&second.json["input"])));
    assert_eq!(third.json["input"][4]["namespace"], "call_tool");
}

#[tokio::test]
async fn tools_that_the_history_defines_are_compressed_checked_and_left_their_names() {
    let (upstream, gateway) = lenient(HIGH).await;
    let schema =
        json!({"type": "object", "title": "Padding", "properties": {"place": {"type": "string"}}});
    let tool =
        json!({"type": "function", "function": {"name": "get_forecast", "parameters": schema}});
    let [responses, messages] = [Api::Responses, Api::Messages].map(|api| api.tool(&tool));
    let addition = json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": messages}});
    for (api, entry) in [
        (
            Api::Responses,
            json!({"type": "additional_tools", "role": "developer", "tools": [responses]}),
        ),
        (
            Api::Responses,
            json!({"type": "tool_search_output", "call_id": "s", "tools": [responses]}),
        ),
        (
            Api::Messages,
            json!({"role": "system", "content": [addition]}),
        ),
    ] {
        let mut chat = agent(api, ASK_PLAY).header("x-toolgate-level", "high");
        chat.messages.push(entry);
        for place in [json!("Oslo"), json!(7)] {
            upstream.script([Reply::call("get_forecast", json!({"place": place}))]);
            assert_eq!(gateway.send(&chat).await.call().0, "get_forecast");
        }
        assert_eq!(defined(&upstream.last(), api), ["get_forecast"]);
        assert!(!upstream.last().text().contains("Padding"));
    }
    for result in ["valid", "invalid"] {
        assert_eq!(
            gateway
                .metric("toolgate_tool_calls_total", &[("result", result)])
                .await,
            3.0
        );
    }
}

#[tokio::test]
async fn native_late_tools_are_defined_in_the_history_and_called_by_name() {
    let (upstream, gateway) = lenient(NATIVE).await;
    for (api, streamed) in Api::modes().filter(|(api, _)| *api != Api::Chat) {
        let mut chat = agent(api, ASK_FORECAST).streamed(streamed);
        upstream.script([find(REFUND), Reply::call(REFUND, refund_arguments())]);
        assert_eq!(
            gateway.turn(&mut chat).await.call(),
            (REFUND, refund_arguments())
        );
        chat.answer_calls("ok");
        upstream.script([find(PLAY).and_call(FORECAST, json!({"city": "Oslo"}))]);
        assert_eq!(gateway.turn(&mut chat).await.call().0, FORECAST);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;

        let requests: [Seen; 4] = latest(&upstream);
        requests
            .windows(2)
            .for_each(|pair| assert_extends(&pair[0], &pair[1]));
        let [first, second, _, last] = requests;
        assert_eq!(first.tool_names(), ["bash", "find_tools"]);
        assert_eq!(first.texts("user"), [ASK_FORECAST]);
        for (seen, name) in [(&first, FORECAST), (&second, REFUND), (&last, PLAY)] {
            assert!(
                defined(seen, api).contains(&name.to_owned()),
                "{api:?} {name}"
            );
        }
        let beta = (api == Api::Messages).then_some("inline-tools-2026-09-15");
        assert_eq!(first.header("anthropic-beta"), beta);
    }
    gateway.send(&agent(Api::Chat, ASK_FORECAST)).await.ok();
    assert!(
        is_late(&upstream.last(), FORECAST),
        "Chat has no such mechanism"
    );
}

#[tokio::test]
async fn a_provider_that_refuses_native_late_tools_gets_signatures_from_then_on() {
    // A question with no picks meets the refusal only after a search.
    for (api, question) in [(Api::Messages, ASK_REFUND), (Api::Responses, "xyzzy")] {
        let (upstream, gateway) = lenient(NATIVE).await;
        let refusal = Reply::error(400, "unknown input type");
        upstream.script(
            (question == "xyzzy")
                .then(|| find(REFUND))
                .into_iter()
                .chain([refusal, call_refund()]),
        );
        assert_eq!(gateway.send(&agent(api, question)).await.call().0, REFUND);
        assert_eq!(defined(&upstream.last(), api), [""; 0]);

        gateway.send(&agent(api, ASK_PLAY)).await.ok();
        assert!(is_late(&upstream.last(), PLAY));
        gateway
            .send(&agent(api, ASK_PLAY).model("another"))
            .await
            .ok();
        assert!(defined(&upstream.last(), api).contains(&PLAY.to_owned()));
        assert_eq!(gateway.metric("toolgate_retries_total", &[]).await, 1.0);
    }
}

#[tokio::test]
async fn a_refusal_teaches_nothing_about_another_caller_and_a_full_context_nothing_at_all() {
    let (upstream, gateway) = lenient(NATIVE).await;
    let ask = |key: &str, question| agent(Api::Messages, question).header("x-api-key", key);
    let defines = |tool: &str| defined(&upstream.last(), Api::Messages).contains(&tool.to_owned());

    upstream.script([Reply::error(
        400,
        "This is longer than the maximum model length.",
    )]);
    assert_eq!(gateway.send(&ask("first", ASK_REFUND)).await.status, 400);
    assert_eq!(upstream.requests().len(), 1);

    upstream.script([Reply::error(400, "unknown input type")]);
    gateway.send(&ask("first", ASK_REFUND)).await.ok();
    assert!(!defines(REFUND));
    for (key, is_defined) in [("first", false), ("second", true)] {
        gateway.send(&ask(key, ASK_PLAY)).await.ok();
        assert_eq!(defines(PLAY), is_defined, "{key}");
    }
}
