//! Replies in other shapes than OpenAI's and Anthropic's own.
//!
//! Each is what a server's documentation, source or bug reports say that it does.
//!
//! | The server | Seen in | The gateway |
//! |---|---|---|
//! | Streams with no `Content-Type`, or a wrong one | ChatGPT's Codex backend | Knows the stream by its first bytes, and labels it |
//! | Gives `content` as text and thinking chunks | Mistral | Joins them across rounds, and replays them as chunks |
//! | Gives calls no `id`, and no `index` or always 0 | Gemini | Tells them apart by name and arguments, and gives an id to those that it answers or unwraps |
//! | Opens a `tool_use` block with no `input` | llama.cpp | Takes the input from the deltas |
//! | Gives two items one `output_index`, or none, or never ends an item | Ollama, llama.cpp | Tells items apart by id, and ends open ones before it adds its own |
//! | Puts a `finish_reason` on every chunk | Some relays | Reads on to the end, and gives an error if the connection breaks first |
//! | Says in `finish_reason` that it gave up | DeepSeek, Z.ai, vLLM | Relays the word, drops the calls that it holds, and starts no hidden round |
//! | Closes a Responses stream with `[DONE]` | Open Responses servers | Relays it if it comes within 2 seconds of the last event |

use serde_json::{Value, json};

use super::*;
use crate::scenes::*;
use crate::support::{Api, Finish, Gate, Upstream, list, text_of};

fn search() -> Value {
    json!({"names": [REFUND]})
}

#[tokio::test]
async fn content_in_chunks_is_joined_across_rounds_and_replayed_whole() {
    let (upstream, gateway) = start(HIGH).await;
    let text = |text: &str| json!({"type": "text", "text": text});
    let thinking = |thought: &str| json!({"type": "thinking", "thinking": [text(thought)]});
    let said = json!([thinking("Which?"), text("Let me look.")]);
    let calls = json!([chat_call("find_tools", search())]);

    let first = json!({"role": "assistant", "content": said, "tool_calls": calls});
    upstream.script([completion(first), Reply::text("None.")]);
    let answer = gateway.send(&forecast_chat(Api::Chat, false)).await;
    assert_eq!(answer.text, "Let me look.\n\nNone.");
    assert_eq!(upstream.last().messages()[1]["content"], said);

    let contents = [
        json!(""),
        json!([thinking("Whi")]),
        json!([thinking("ch?"), text("Let me")]),
        json!(" look."),
    ];
    let first = contents.map(|content| json!({"content": content}));
    upstream.script([
        deltas(first.into_iter().chain([json!({"tool_calls": calls})])),
        deltas([json!({"content": [text("None.")]})]),
    ]);
    let answer = gateway.send(&forecast_chat(Api::Chat, true)).await;
    let contents = answer.events.iter();
    let shown = contents.map(|event| text_of(&event["choices"][0]["delta"]["content"]));
    assert_eq!(shown.collect::<String>(), "Let me look.\n\nNone.");
    assert_eq!(upstream.last().messages()[1]["content"], said);
}

#[tokio::test]
async fn members_that_only_a_reply_may_have_are_not_replayed() {
    let (upstream, gateway) = start(HIGH).await;
    let message = json!({
        "role": "assistant", "reasoning": "A tool.", "thought_signature": "s", "channel": "analysis",
        "executed_tools": [{"index": 0}], "tool_calls": [chat_call("find_tools", search())],
    });
    for (streamed, reply) in [
        (false, completion(message.clone())),
        (true, deltas([message])),
    ] {
        upstream.script([reply]);
        gateway.send(&forecast_chat(Api::Chat, streamed)).await.ok();
        let replayed = &upstream.last().messages()[1];
        let keys: Vec<&String> = replayed.as_object().unwrap().keys().collect();
        assert_eq!(
            keys,
            [
                "role",
                "content",
                "reasoning",
                "thought_signature",
                "tool_calls"
            ]
        );
        assert_eq!(replayed["tool_calls"][0].get("index"), None);
    }
}

#[tokio::test]
async fn calls_without_ids_or_indexes_stay_apart_and_get_ids() {
    let (upstream, gateway) = start(HIGH).await;
    let refund = |id: &str| wrapped(REFUND, json!({"payment_id": id})).to_string();
    for marks in [json!({}), json!({"id": ""}), json!({"id": "", "index": 0})] {
        let fragment = |function: Value| {
            let mut fragment = marks.clone();
            fragment["function"] = function;
            json!({"tool_calls": [fragment]})
        };
        let whole = |name, arguments: &str| fragment(json!({"name": name, "arguments": arguments}));
        let more = |arguments: &str| fragment(json!({"arguments": arguments}));
        upstream.script([
            deltas([
                whole("find_tools", &search().to_string()),
                whole("find_tools", "{}"),
            ]),
            deltas([
                whole("call_tool", &refund("p1")),
                whole("call_tool", &refund("p2")[..9]),
                more(&refund("p2")[9..]),
                whole("call_tool", ""),
                more(&refund("p3")),
            ]),
        ]);
        let answer = gateway.send(&forecast_chat(Api::Chat, true)).await;
        let paid = answer
            .ok()
            .calls
            .iter()
            .map(|call| call.json()["payment_id"].clone());
        assert_eq!(paid.collect::<Vec<_>>(), ["p1", "p2", "p3"], "{marks}");
        let searches = upstream.last().calls();
        assert!(!searches[0].id.is_empty() && searches[0].id != searches[1].id);
    }
}

#[tokio::test]
async fn a_block_that_opens_empty_is_filled_from_its_deltas() {
    let (upstream, gateway) = start(HIGH).await;
    let call = |name: &str, input: Value| {
        let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
        (
            json!({"type": "tool_use", "id": name, "name": name}),
            vec![delta],
        )
    };
    let summary = json!({"type": "compaction", "content": "So far.", "encrypted_content": "e"});
    let compaction = (
        json!({"type": "compaction", "content": null, "encrypted_content": null}),
        vec![json!({"type": "compaction_delta", "content": "So far.", "encrypted_content": "e"})],
    );
    let ending = json!({"stop_reason": "tool_use"});
    upstream.script([
        message_stream(&[compaction, call("find_tools", search())], ending.clone()),
        message_stream(&[call(REFUND, refund_arguments())], ending),
    ]);
    let answer = gateway.send(&forecast_chat(Api::Messages, true)).await;
    assert_eq!(answer.call(), (REFUND, refund_arguments()));
    let seen = upstream.last();
    assert_eq!(seen.messages()[1]["content"][0], summary);
    assert_eq!(seen.calls()[0].json(), search());
}

#[tokio::test]
async fn items_are_told_apart_whatever_their_indexes_and_ids() {
    let (upstream, gateway) = start(HIGH).await;
    let call = call_item("find_tools", search());
    let part = json!({"type": "output_text", "text": "", "annotations": []});
    let message = json!({"type": "message", "id": "msg", "role": "assistant", "content": []});
    let mut said = message.clone();
    said["content"] = json!([{"type": "output_text", "text": "Wait.", "annotations": []}]);
    let events = [
        json!({"type": "response.output_item.added", "item": message}),
        json!({"type": "response.content_part.added", "item_id": "msg", "content_index": 0, "part": part}),
        json!({"type": "response.output_text.delta", "item_id": "msg", "content_index": 0, "delta": "Wait."}),
        json!({"type": "response.output_item.added", "item": call}),
        json!({"type": "response.function_call_arguments.done", "item_id": "other", "name": "find_tools"}),
        json!({"type": "response.output_item.done", "item": call}),
    ];
    let at_zero = events.clone().map(|mut event| {
        event["output_index"] = 0.into();
        event
    });
    for (events, output) in [
        (&at_zero[..], vec![call.clone(), said.clone()]),
        (&at_zero[..], vec![call.clone()]),
        (&events[..], vec![said.clone(), call.clone()]),
        (&events[..3], vec![said.clone(), call.clone()]),
    ] {
        upstream.script([
            response_stream("r", events.to_vec(), &output),
            call_refund(),
        ]);
        let answer = gateway.send(&forecast_chat(Api::Responses, true)).await;
        assert_eq!((&*answer.text, answer.call().0), ("Wait.", REFUND));
        assert!(!answer.body.contains("find_tools"), "{}", answer.body);
        assert_eq!(upstream.last().texts("assistant"), ["Wait."]);
    }
}

#[tokio::test]
async fn only_a_call_that_the_provider_leaves_open_waits_for_the_client() {
    let upstream = Upstream::start().await.lenient();
    let gateway = Gateway::start(&upstream, HIGH).await;
    let item = |kind: &str| json!({"type": kind, "id": kind, "call_id": "h", "created_by": "x"});
    for (kinds, goes_on) in [
        (&["shell_call", "shell_call_output"][..], true),
        (&["program", "program_output"], true),
        (&["shell_call"], false),
        (&["computer_call"], false),
    ] {
        let mut output: Vec<Value> = kinds.iter().map(|kind| item(kind)).collect();
        output.push(call_item("find_tools", search()));
        let response = json!({"id": "r", "status": "completed", "output": output});
        upstream.script([Reply::json(200, &response)]);
        let answer = gateway.send(&forecast_chat(Api::Responses, false)).await;
        assert_eq!(
            list(&answer.json["output"])[..kinds.len()],
            output[..kinds.len()]
        );
        assert_eq!(answer.text == Upstream::DEFAULT_TEXT, goes_on, "{kinds:?}");
        assert!(!upstream.last().text().contains("created_by"));
    }
}

#[tokio::test]
async fn a_finish_reason_on_every_chunk_ends_the_reply_once() {
    let (upstream, gateway) =
        start("model_groups: {g: {models: ['*'], tool_format: prompt}}").await;
    let call = wrapped(REFUND, refund_arguments()).to_string();
    let pieces = ["", "Now.", "<tool_", "call>", &call, "</tool_call> <"];
    let chunks = pieces.map(|text| chunk(json!({"content": text}), Some("stop")));
    upstream.script([stream(chunks.into_iter().chain([json!("[DONE]")]))]);
    let answer = gateway.send(&forecast_chat(Api::Chat, true)).await;
    assert_eq!(
        (&*answer.text, answer.call().0, answer.finish),
        ("Now. <", REFUND, Some(Finish::Calls))
    );
}

#[tokio::test]
async fn a_reply_that_holds_nothing_of_ours_keeps_its_odd_shape() {
    let (upstream, gateway) = start(HIGH).await;
    let call = json!({"id": "", "function": {"name": FORECAST, "arguments": "{}"}});
    let mut events = vec![chunk(json!({"tool_calls": [call]}), Some("stop")); 2];
    events.push(json!("[DONE]"));
    upstream.script([stream(events.clone())]);
    let body = raw_body(&gateway, &forecast_chat(Api::Chat, true)).await;
    assert_eq!(body, events.into_iter().map(frame).collect::<String>());
}

#[tokio::test]
async fn a_stream_is_known_by_its_bytes_whatever_its_content_type() {
    let (upstream, gateway) = start(HIGH).await;
    let calls = json!({"tool_calls": [chat_call("find_tools", search())]});
    for kind in [None, Some("text/plain"), Some("application/json")] {
        let gate = Gate::default();
        let labelled = kind.map_or(Reply::raw(200), |it| {
            Reply::raw(200).header("content-type", it)
        });
        let text = frame(chunk(json!({"content": "Wait."}), None));
        let reply = labelled.and_chunk("\n").and_chunk(text).and_wait(&gate);
        let end = frame(chunk(calls.clone(), Some("stop"))) + &frame(json!("[DONE]"));
        upstream.script([reply.and_chunk(end), call_refund()]);
        let mut live = gateway.open(&forecast_chat(Api::Chat, true)).await;
        live.until_text("Wait.").await;
        gate.open();
        assert_eq!(live.finish().await.call().0, REFUND);
    }
    let whole = json!({"choices": [{"message": {"content": "Whole."}}]});
    upstream.script([Reply::raw(200).and_chunk(" ").and_chunk(whole.to_string())]);
    let body = raw_body(&gateway, &forecast_chat(Api::Chat, true)).await;
    assert_eq!(body, format!(" {whole}"));
}

#[tokio::test]
async fn a_responses_stream_keeps_a_done_line_that_comes_late() {
    let (upstream, gateway) = start("").await;
    for level in ["off", "medium", "high"] {
        let gate = Gate::default();
        let reply = response_stream("r", [], &[]).and_wait(&gate);
        upstream.script([reply.and_chunk("data: [DO").and_chunk("NE]\n\n")]);
        let request = gateway
            .post(Api::Responses.path())
            .header("x-toolgate-level", level);
        let body = forecast_chat(Api::Responses, true).body();
        let (mut response, mut body) = (request.json(&body).send().await.unwrap(), String::new());
        while let Some(piece) = response.chunk().await.unwrap() {
            body.push_str(str::from_utf8(&piece).unwrap());
            if body.contains("response.completed") {
                gate.open();
            }
        }
        assert!(body.ends_with("}\n\ndata: [DONE]\n\n"), "{level}: {body}");
    }
    upstream.script([response_stream("r", [], &[]).and_stall()]);
    let body = raw_body(&gateway, &forecast_chat(Api::Responses, true)).await;
    assert!(body.contains("response.completed") && !body.contains("DONE"));
}

#[tokio::test]
async fn billed_usage_is_the_sum_of_all_rounds() {
    let (upstream, gateway) = start("tool_compression: {level: high, usage: billed}").await;
    for (api, streamed) in Api::modes() {
        upstream.script([
            find(REFUND).usage(100, 10, 40),
            call_refund().usage(150, 20, 90),
        ]);
        let answer = gateway.send(&forecast_chat(api, streamed)).await;
        let usage = answer.usage.unwrap();
        assert_eq!(
            (usage.input, usage.output, usage.cached),
            (250, 30, 130),
            "{api:?}"
        );
    }
}

#[tokio::test]
async fn a_chunk_that_is_not_strict_json_is_relayed_after_a_hidden_round_too() {
    let (upstream, gateway) = start(HIGH).await;
    let odd = r#"{"choices":[{"delta":{"content":"So."},"logprobs":-Infinity}]}"#;
    let ending = chunk(json!({}), Some("stop"));
    upstream.script([find(REFUND), stream([json!(odd), ending, json!("[DONE]")])]);
    let body = raw_body(&gateway, &forecast_chat(Api::Chat, true)).await;
    assert!(body.contains(odd), "{body}");
}
