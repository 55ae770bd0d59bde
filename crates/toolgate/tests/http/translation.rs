//! Messages and Responses clients against an upstream that has less than their API.

mod flat;
mod setup;

use serde_json::{Value, json};

use crate::scenes::*;
use crate::support::{
    Answer, Api, Conversation, Finish, Gate, Gateway, Reply, Upstream, assert_extends, tools,
};

const CHAT_ONLY: &str = "providers: {main: {base_url: '{upstream}', api: chat}}";

async fn chat_only(more: &str) -> (Upstream, Gateway) {
    start(&format!("{CHAT_ONLY}\n{more}")).await
}

fn modes() -> impl Iterator<Item = (Api, bool)> {
    Api::modes().filter(|(api, _)| *api != Api::Chat)
}

fn weather_chat(api: Api, streamed: bool) -> Conversation {
    Conversation::new(api, [tools::weather()])
        .streamed(streamed)
        .asking(ASK_FORECAST)
}

#[tokio::test]
async fn hidden_rounds_work_and_each_request_extends_the_last() {
    let (upstream, gateway) = chat_only(HIGH).await;
    for ((api, streamed), is_chained) in modes().flat_map(|it| [(it, false), (it, true)]) {
        let mut chat = forecast_chat(api, streamed).system(&format!("Be brief: {is_chained}."));
        if is_chained {
            chat = chat.chained();
        }
        let search = json!({"names": [REFUND]});
        upstream.script([
            Reply::reasoning("Which tool?")
                .and_text("Looking.")
                .and_call("find_tools", search),
            call_refund(),
        ]);
        let answer = gateway.turn(&mut chat).await;
        assert_eq!(answer.call(), (REFUND, refund_arguments()));
        assert_eq!(
            (&*answer.reasoning, &*answer.text),
            ("Which tool?", "Looking.")
        );
        assert_eq!(answer.json["usage"]["toolgate"]["rounds"], 2);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        chat.user(ASK_PLAY);
        gateway.turn(&mut chat).await;

        let requests = latest::<4>(&upstream);
        assert!(
            requests
                .iter()
                .all(|seen| seen.path == "/v1/chat/completions")
        );
        assert!(!requests[0].text().contains(&format!("{REFUND}(")));
        for pair in requests.windows(2) {
            assert_extends(&pair[0], &pair[1]);
        }
    }
}

#[tokio::test]
async fn a_text_format_implies_translation() {
    let (upstream, gateway) =
        start("model_groups: {small: {models: ['*'], tool_format: prompt}}").await;
    for (api, streamed) in modes() {
        let written =
            r#"<tool_call>{"name":"get_weather","arguments":{"city":"Oslo"}}</tool_call>"#;
        upstream.script([Reply::text(written)]);
        let mut chat = weather_chat(api, streamed);
        let answer = gateway.turn(&mut chat).await;
        assert_eq!(answer.call(), ("get_weather", json!({"city": "Oslo"})));
        assert_eq!((&*answer.text, answer.finish), ("", Some(Finish::Calls)));
        chat.answer_calls("Rain");
        gateway.turn(&mut chat).await;
        let [first, second] = latest(&upstream);
        assert!(first.api() == Api::Chat && first.system().contains("get_weather"));
        assert_extends(&first, &second);
        assert!(second.texts("user")[1].contains("Rain"));
    }
}

#[tokio::test]
async fn text_arrives_while_the_upstream_is_writing_and_hanging_up_ends_its_request() {
    let (upstream, gateway) = chat_only("server: {keep_alive_interval: 20ms}").await;
    for (api, filler) in [(Api::Messages, "ping"), (Api::Responses, "keepalive")] {
        upstream.script([Reply::text("So far").and_wait(&Gate::default())]);
        let mut live = gateway.open(&weather_chat(api, true)).await;
        live.until_text("So far").await;
        live.until(|answer| answer.events.iter().any(|it| it["type"] == filler))
            .await;
        drop(live);
        upstream.wait_for_hang_up().await;
    }
}

#[tokio::test]
async fn a_chat_request_is_still_forwarded_as_it_came() {
    let (upstream, gateway) = chat_only("tool_compression: {enabled: false}").await;
    let body = r#"{"model":"m", "seed":1e3,"messages":[{"role":"user","content":"Hi"}]}"#;
    Answer::read(Api::Chat, gateway.post("/v1/chat/completions").body(body))
        .await
        .ok();
    assert_eq!(upstream.last().text(), body);
}

#[tokio::test]
async fn the_upstream_gets_a_bearer_key_and_nothing_of_anthropics() {
    let lending = "providers: {main: {base_url: '{upstream}', api: chat, api_key: lent}}";
    for (config, expected) in [(CHAT_ONLY, "Bearer own"), (lending, "Bearer lent")] {
        let (upstream, gateway) = start(config).await;
        let request = gateway
            .post("/v1/messages?beta=true")
            .header("x-api-key", "own");
        let request = request
            .header("anthropic-beta", "a")
            .json(&weather_chat(Api::Messages, false).body());
        Answer::read(Api::Messages, request).await.ok();
        let seen = upstream.last();
        assert_eq!(
            (&*seen.path, seen.header("authorization")),
            ("/v1/chat/completions", Some(expected))
        );
        assert_eq!(
            (seen.header("x-api-key"), seen.header("anthropic-beta")),
            (None, None)
        );
    }
}

#[tokio::test]
async fn a_hosted_tool_is_left_out_and_reported() {
    let (upstream, gateway) = chat_only("").await;
    let chat = Conversation::new(
        Api::Responses,
        [tools::weather(), json!({"type": "web_search"})],
    );
    let answer = gateway.send(&chat.asking("Hi")).await;
    assert_eq!(
        answer.ok().header("x-toolgate-left-out"),
        Some("web_search")
    );
    assert_eq!(upstream.last().tools().len(), 1);
    gateway.wait_for_log("web_search").await;
}

#[tokio::test]
async fn a_freeform_tools_grammar_survives_every_level() {
    let grammar = "start: \"*** Begin Patch\" LF hunk+\n\nhunk: /(.+)/ LF -> line\n  \
        | \"e.g. this\"\n%import common.LF";
    let format = json!({"type": "grammar", "syntax": "lark", "definition": grammar});
    let patch = json!({"type": "custom", "name": "apply_patch", "format": format});
    let (upstream, gateway) = chat_only("").await;
    for level in ["medium", "high", "max"] {
        let chat = Conversation::new(
            Api::Responses,
            tools::catalog().into_iter().chain([patch.clone()]),
        );
        gateway
            .send(&chat.header("x-toolgate-level", level).asking(ASK_FORECAST))
            .await
            .ok();
        let sent = upstream.last().tool("apply_patch").to_string();
        assert!(
            sent.contains(json!(grammar).to_string().trim_matches('"')),
            "{level}: {sent}"
        );
    }
}

#[tokio::test]
async fn a_tool_that_the_client_loads_reaches_the_model_at_high() {
    let (upstream, gateway) = chat_only(HIGH).await;
    let search = json!({"type": "tool_search", "execution": "client"});
    let chat = Conversation::new(Api::Responses, tools::catalog().into_iter().chain([search]));
    let mut body = chat.asking(ASK_FORECAST).body();
    let send = async |body: &Value| {
        Answer::read(Api::Responses, gateway.post("/v1/responses").json(body)).await
    };
    upstream.script([Reply::call("tool_search", json!({"query": "parcels"}))]);
    let call = send(&body).await.ok().json["output"][0].clone();
    let found = json!({"type": "namespace", "name": "depot", "tools": [Api::Responses.tool(&tools::nested())]});
    let output =
        json!({"type": "tool_search_output", "call_id": call["call_id"], "tools": [found]});
    body["input"].as_array_mut().unwrap().extend([call, output]);
    send(&body).await.ok();
    let seen = upstream.last();
    assert!(
        seen.text().contains("depot__ship_order") && seen.text().contains("sku"),
        "{}",
        seen.text()
    );
}

#[tokio::test]
async fn errors_come_in_the_clients_shape_with_the_upstreams_headers() {
    let (upstream, gateway) = chat_only(HIGH).await;
    let full = || {
        Reply::error(
            400,
            "request (9 tokens) exceeds the available context size (8 tokens)",
        )
    };
    for (api, streamed) in modes() {
        upstream.script([Reply::error(429, "Slow down").header("retry-after", "7")]);
        let answer = gateway.send(&weather_chat(api, streamed)).await;
        assert_eq!(
            (answer.status, answer.header("retry-after")),
            (429, Some("7"))
        );
        assert_eq!(answer.json["error"]["type"], "rate_limit_error");
        assert_eq!(answer.json["type"] == "error", api == Api::Messages);

        // The context may also fill up in a hidden round, when a stream has long begun.
        for script in [vec![full()], vec![find(REFUND), full()]] {
            upstream.script(script);
            let answer = gateway.send(&forecast_chat(api, streamed)).await;
            match api {
                Api::Messages => assert_eq!(
                    answer.error.unwrap(),
                    "prompt is too long: 9 tokens > 8 maximum"
                ),
                _ => assert_eq!(answer.json["error"]["code"], "context_length_exceeded"),
            }
        }
    }
}

#[tokio::test]
async fn a_member_that_the_upstream_refuses_is_given_up_and_not_sent_again() {
    let (upstream, gateway) = chat_only("").await;
    upstream.otherwise(Reply::with(|seen| {
        if seen.json.get("reasoning_effort").is_some() {
            Reply::error(400, "\"gemma\" does not support thinking")
        } else if seen.json.get("max_tokens").is_some() {
            Reply::error(
                400,
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.",
            )
        } else {
            Reply::text("Hello.")
        }
    }));
    let chat = weather_chat(Api::Messages, true).with("output_config", json!({"effort": "high"}));
    for requests in [3, 4] {
        let answer = gateway.send(&chat).await;
        assert_eq!(
            answer.ok().header("x-toolgate-left-out"),
            Some("reasoning_effort")
        );
        assert_eq!(upstream.requests().len(), requests);
        assert_eq!(upstream.last().json["max_completion_tokens"], 1024);
    }
}

#[tokio::test]
async fn a_stored_response_is_its_callers_alone_and_is_an_error_once_it_is_lost() {
    let (upstream, mut gateway) = chat_only("").await;
    let mut chat = forecast_chat(Api::Responses, true).chained();
    gateway.turn(&mut chat).await;
    chat.user("And then?");
    assert!(gateway.reload(&format!("{CHAT_ONLY}\n{HIGH}")).await);
    gateway.send(&chat).await.ok();
    assert_eq!(upstream.last().texts("assistant"), [Upstream::DEFAULT_TEXT]);

    let stranger = gateway
        .send(&chat.clone().header("authorization", "Bearer other"))
        .await;
    gateway.restart_afresh().await;
    for answer in [stranger, gateway.send(&chat).await] {
        assert_eq!(answer.status, 400);
        assert_eq!(answer.json["error"]["code"], "previous_response_not_found");
    }
}

#[tokio::test]
async fn a_count_is_of_what_would_be_sent_and_asks_no_upstream() {
    let (upstream, gateway) = chat_only("").await;
    for (api, path) in [
        (Api::Messages, "/v1/messages/count_tokens"),
        (Api::Responses, "/v1/responses/input_tokens"),
    ] {
        let count = async |level| {
            let request = gateway.post(path).header("x-toolgate-level", level);
            let response = request
                .json(&forecast_chat(api, false).body())
                .send()
                .await
                .unwrap();
            let counted = response.json::<Value>().await.unwrap();
            assert_eq!(counted.get("object").is_some(), api == Api::Responses);
            counted["input_tokens"].as_u64().unwrap()
        };
        assert!((100..count("off").await / 2).contains(&count("high").await));
    }
    assert!(upstream.requests().is_empty());
}

#[tokio::test]
async fn a_messages_client_gets_models_in_its_own_shape() {
    let (upstream, gateway) = chat_only("").await;
    let model =
        json!({"id": "small", "object": "model", "created": 86400, "meta": {"n_ctx": 4096}});
    let list = json!({"object": "list", "data": [model]});
    upstream.otherwise(Reply::json(200, &list));
    let get = async |path, header| {
        let request = gateway
            .get(path)
            .header(header, "2023-06-01")
            .header("x-api-key", "own");
        request.send().await.unwrap().json::<Value>().await.unwrap()
    };
    let page = get("/v1/models", "anthropic-version").await;
    assert_eq!(upstream.last().header("authorization"), Some("Bearer own"));
    assert_eq!(
        (&page["has_more"], &page["last_id"]),
        (&json!(false), &json!("small"))
    );
    for entry in [
        &page["data"][0],
        &get("/v1/models/small", "anthropic-version").await,
    ] {
        assert_eq!(
            [&entry["type"], &entry["display_name"], &entry["created_at"]],
            ["model", "small", "1970-01-02T00:00:00Z"]
        );
        assert_eq!(entry["max_input_tokens"], 4096);
    }
    assert_eq!(get("/v1/models", "x-other").await, list);
}

#[tokio::test]
async fn a_dry_run_answers_a_translated_request() {
    let gateway = Gateway::builder()
        .start("model_groups: {small: {models: ['*'], tool_format: prompt}}")
        .await;
    for (api, streamed) in modes() {
        assert!(
            gateway
                .send(&weather_chat(api, streamed))
                .await
                .ok()
                .text
                .contains("dry run")
        );
    }
}

#[tokio::test]
async fn a_stored_history_counts_against_the_limits_on_requests() {
    for (key, status) in [("max_body_size", 400), ("max_bytes_in_flight", 413)] {
        let (_upstream, gateway) = chat_only(&format!("server: {{{key}: 50KB}}")).await;
        let mut chat = Conversation::new(Api::Responses, []).chained();
        let mut answer = Answer::default();
        for _ in 0..4 {
            chat.user(&"word ".repeat(4000));
            answer = gateway.send(&chat).await;
            if answer.status != 200 {
                break;
            }
            chat.record(&answer);
        }
        assert_eq!(answer.status, status);
        assert!(answer.error.unwrap().contains(key));
    }
}
