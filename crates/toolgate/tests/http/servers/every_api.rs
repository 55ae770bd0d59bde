//! Each shape of Chat reply says the same to a client of any API.

use serde_json::{Value, json};

use super::*;
use crate::scenes::*;
use crate::support::{Answer, Api, Upstream, list, string, text_of, tools};

const WEATHER: &str = "get_weather";
const TIME: &str = "get_time";

/// Watching the tools has the gateway put a Chat client's calls together too.
const CONFIG: &str = "providers: {main: {base_url: '{upstream}', api: chat}}
triage: {on_reply: block, matcher: ^get_}";

/// What a client makes of a reply: its text, its calls, and its input, cached and output tokens.
type Said = (String, Calls, [u64; 3]);
type Calls = Vec<(String, Value)>;

fn ask(api: Api, streamed: bool) -> Conversation {
    let mut clock = tools::clock();
    clock["name"] = TIME.into();
    let chat = Conversation::new(api, [tools::weather(), clock]);
    chat.streamed(streamed).asking("Go on.")
}

async fn said(gateway: &Gateway, api: Api, streamed: bool) -> Said {
    if api == Api::Chat {
        return said_in_chat(&raw_body(gateway, &ask(api, streamed)).await);
    }
    let answer = gateway.send(&ask(api, streamed)).await;
    let calls = answer.ok().calls.iter();
    let calls = calls.map(|call| (call.name.clone(), call.json())).collect();
    let usage = answer.usage.unwrap();
    let usage = [usage.input, usage.cached, usage.output];
    (answer.text, calls, usage)
}

/// A Chat client gets the server's own shape, which the strict client of these tests would refuse.
fn said_in_chat(body: &str) -> Said {
    let lines = body.lines().map(|it| it.trim_start_matches("data:"));
    let mut said = Said::default();
    for chunk in lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let (choice, usage) = (&chunk["choices"][0], &chunk["usage"]);
        let message = choice.get("delta").unwrap_or(&choice["message"]);
        said.0 += &text_of(&message["content"]);
        for function in list(&message["tool_calls"])
            .iter()
            .map(|it| &it["function"])
        {
            let arguments = match &function["arguments"] {
                Value::String(text) => serde_json::from_str(text).unwrap_or(json!({})),
                object => object.clone(),
            };
            said.1.push((string(&function["name"]).into(), arguments));
        }
        if usage.is_object() {
            let cached = usage.pointer("/prompt_tokens_details/cached_tokens");
            let cached = cached.unwrap_or(&usage["prompt_cache_hit_tokens"]);
            let counts = [&usage["prompt_tokens"], cached, &usage["completion_tokens"]];
            said.2 = counts.map(|count| count.as_u64().unwrap());
        }
    }
    said
}

fn usages() -> [Value; 2] {
    let details = json!({"cached_tokens": 60});
    [
        json!({"prompt_tokens": 100, "completion_tokens": 9, "prompt_tokens_details": details}),
        json!({"prompt_tokens": 100, "completion_tokens": 9, "prompt_cache_hit_tokens": 60}),
    ]
}

/// The ways in which servers wrap and end a stream of these deltas.
fn framings(deltas: &[Value]) -> Vec<Reply> {
    let [usage, other_usage] = usages();
    let chunks = |reason| Vec::from_iter(deltas.iter().map(|it| chunk(it.clone(), reason)));
    let apart = json!({"id": "c", "choices": [], "usage": usage});
    let mut last = chunk(json!({}), Some("eos"));
    last["usage"] = other_usage;
    let (stop, done) = (chunk(json!({}), Some("stop")), json!("[DONE]"));
    let usual = [chunks(None), vec![stop, apart.clone(), done.clone()]].concat();
    let text = String::from_iter(usual.iter().cloned().map(frame));
    vec![
        stream(usual),
        stream([chunks(None), vec![last]].concat()),
        stream([chunks(Some("stop")), vec![apart.clone(), done.clone()]].concat()),
        stream([chunks(Some("")), vec![apart, done]].concat()),
        Reply::raw(200).and_chunk(format!(": hi\n\n{text}").replace('\n', "\r\n")),
    ]
}

fn fragment(marks: Value, name: &str, arguments: impl Into<Value>) -> Value {
    let mut fragment = marks;
    fragment["function"] = json!({"arguments": arguments.into()});
    if !name.is_empty() {
        fragment["type"] = "function".into();
        fragment["function"]["name"] = name.into();
    }
    json!({"tool_calls": [fragment]})
}

fn weather(city: &str) -> (String, Value) {
    (WEATHER.into(), json!({"city": city}))
}

/// Streams of calls, with the calls that they make.
fn call_shapes() -> Vec<(Vec<Value>, Calls)> {
    let (head, rome, oslo) = (r#"{"city":"#, r#""Rome"}"#, r#""Oslo"}"#);
    let whole = |end: &str| format!("{head}{end}");
    let at = |index: u64| json!({"index": index});
    let named = |index: u64, id: &str| json!({"index": index, "id": id});
    let bare = || json!({});
    let two_cities = [
        vec![
            fragment(named(0, "a"), WEATHER, head),
            fragment(named(1, "b"), WEATHER, head),
            fragment(at(0), "", rome),
            fragment(at(1), "", oslo),
        ],
        vec![
            fragment(named(0, "a"), WEATHER, ""),
            fragment(bare(), "", whole(rome)),
            fragment(named(1, "b"), WEATHER, ""),
            fragment(bare(), "", whole(oslo)),
        ],
        vec![
            fragment(named(0, "a"), WEATHER, ""),
            fragment(named(0, "b"), WEATHER, ""),
            fragment(named(0, "a"), "", whole(rome)),
            fragment(named(0, "b"), "", whole(oslo)),
        ],
        vec![
            fragment(named(1, "a"), WEATHER, head),
            fragment(named(1, "new"), "", rome),
            fragment(named(2, "b"), WEATHER, whole(oslo)),
        ],
        vec![
            fragment(named(0, ""), WEATHER, whole(rome)),
            fragment(named(0, ""), WEATHER, head),
            fragment(named(0, ""), "", oslo),
        ],
        vec![
            fragment(bare(), WEATHER, head),
            fragment(bare(), WEATHER, rome),
            fragment(bare(), WEATHER, whole(oslo)),
        ],
        vec![
            fragment(bare(), WEATHER, json!({"city": "Rome"})),
            fragment(bare(), WEATHER, json!({"city": "Oslo"})),
        ],
    ];
    let mut shapes = Vec::from(two_cities.map(|it| (it, vec![weather("Rome"), weather("Oslo")])));
    let after_no_arguments = vec![
        fragment(at(0), TIME, ""),
        fragment(at(0), WEATHER, whole(rome)),
    ];
    let name_in_pieces = vec![
        fragment(named(0, "a"), "get_wea", ""),
        json!({"tool_calls": [{"index": 0, "function": {"name": "ther"}}]}),
        fragment(at(0), "", whole(rome)),
    ];
    shapes.extend([
        (
            after_no_arguments,
            vec![(TIME.into(), json!({})), weather("Rome")],
        ),
        (name_in_pieces, vec![weather("Rome")]),
    ]);
    shapes
}

/// Streams that say "So be it.".
fn text_shapes() -> [Vec<Value>; 3] {
    let text = |text: &str| json!({"type": "text", "text": text});
    let thinking = json!({"type": "thinking", "thinking": [text("Hm.")]});
    let words = ["So", " be", "", " it", "."];
    [
        words
            .map(|it| json!({"role": "assistant", "content": it}))
            .into(),
        vec![
            json!({"content": null, "reasoning": "Hm", "reasoning_content": "Hm"}),
            json!({"content": "", "reasoning_content": "."}),
            json!({"content": "So be it.", "tool_calls": []}),
        ],
        vec![
            json!({"content": [thinking, text("So")]}),
            json!({"content": " be it."}),
        ],
    ]
}

async fn assert_all_say(
    (upstream, gateway): &(Upstream, Gateway),
    reply: &Reply,
    streamed: bool,
    expected: &Said,
) {
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        upstream.script([reply.clone()]);
        assert_eq!(&said(gateway, api, streamed).await, expected, "{api:?}");
    }
}

#[tokio::test]
async fn every_stream_gives_the_same_text_calls_and_usage() {
    let scene = start(CONFIG).await;
    let mut texts = text_shapes().into_iter().cycle();
    let only_text = text_shapes().map(|_| (Vec::new(), Vec::new()));
    for (fragments, calls) in call_shapes().into_iter().chain(only_text) {
        let deltas = [texts.next().unwrap(), fragments].concat();
        let expected = ("So be it.".to_owned(), calls, [100, 60, 9]);
        for reply in framings(&deltas) {
            assert_all_say(&scene, &reply, true, &expected).await;
        }
    }
}

#[tokio::test]
async fn every_body_gives_the_same_text_calls_and_usage() {
    let scene = start(CONFIG).await;
    let call = |arguments: Value| json!({"function": {"name": WEATHER, "arguments": arguments}});
    let calls = [
        call(r#"{"city":"Rome"}"#.into()),
        call(json!({"city": "Oslo"})),
    ];
    let contents = [json!("So."), json!([{"type": "text", "text": "So."}])];
    let expected = (
        "So.".into(),
        vec![weather("Rome"), weather("Oslo")],
        [100, 60, 9],
    );
    for (content, usage) in contents.into_iter().zip(usages()) {
        let choice = json!({"message": {"content": content, "tool_calls": calls}});
        let body = json!({"choices": [choice], "usage": usage, "error": {}});
        // Some servers give a body although a stream was asked for.
        for streamed in [false, true] {
            assert_all_say(&scene, &Reply::json(200, &body), streamed, &expected).await;
        }
    }
}

fn looks_finished(answer: &Answer) -> bool {
    let [chat, messages, responses] = ["/choices/0/finish_reason", "/stop_reason", "/status"]
        .map(|place| answer.json.pointer(place).map_or("", string));
    let is_normal = ["stop", "tool_calls"].contains(&chat)
        || ["end_turn", "tool_use"].contains(&messages)
        || responses == "completed";
    answer.error.is_none() && is_normal
}

#[tokio::test]
async fn a_reply_that_the_server_gave_up_on_does_not_look_finished() {
    let (upstream, gateway) = start(CONFIG).await;
    let half_call = fragment(json!({"index": 0, "id": "a"}), WEATHER, r#"{"city":"Ro"#);
    let reasons = [
        "abort",
        "ENGINE_TIMEOUT",
        "sensitive",
        "context_full",
        "preempted",
    ];
    for (api, streamed) in Api::modes() {
        for reason in reasons {
            for message in [json!({"content": "Delete all but"}), half_call.clone()] {
                let choice = json!({"message": message, "finish_reason": reason});
                upstream.script([match streamed {
                    true => stream([chunk(message, Some(reason)), json!("[DONE]")]),
                    false => Reply::json(200, &json!({"choices": [choice]})),
                }]);
                let answer = gateway.send(&ask(api, streamed)).await;
                assert!(!looks_finished(&answer), "{reason}: {}", answer.body);
            }
        }
    }
}

#[tokio::test]
async fn a_stream_that_breaks_after_a_stop_ends_in_an_error() {
    let (upstream, gateway) = start(CONFIG).await;
    let call = json!({"tool_calls": [chat_call(WEATHER, json!({"city": "Rome"}))]});
    let error = json!({"error": {"message": "The engine died."}});
    let on_every_chunk =
        ["Delete", " all but"].map(|it| chunk(json!({"content": it}), Some("stop")));
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        for reply in [
            stream([chunk(call.clone(), Some("tool_calls")), error.clone()]),
            stream(on_every_chunk.clone()).and_reset(),
        ] {
            upstream.script([reply]);
            let body = raw_body(&gateway, &ask(api, true)).await;
            let last = body.trim_end().lines().next_back().unwrap();
            assert!(
                last.contains(r#""error":{"#) && !body.contains("Rome"),
                "{body}"
            );
        }
    }
}

#[tokio::test]
async fn a_translated_reply_is_bounded() {
    let (upstream, gateway) = start(&format!("{CONFIG}\nserver: {{max_body_size: 50KB}}")).await;
    for api in [Api::Responses, Api::Messages] {
        upstream.script([deltas(vec![json!({"content": "a".repeat(1000)}); 60])]);
        let answer = gateway.send(&ask(api, true)).await;
        assert!(answer.error.unwrap().contains("larger than"));
    }
}
