use std::sync::Arc;

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::{
    Api, Expected, Failure, Frame, Interception, Reply, Request, Schemas, TextCalls, TextSettings,
    translate::Translation,
};

/// Events in which `@` stands for a text, and `#` for padding.
const CHAT: [&str; 14] = [
    r#"{"id":"c","choices":[{"index":0,"delta":{"content":"@"},"finish_reason":null}]}"#,
    r##"{"id":"c","choices":[{"index":0,"delta":{"content":"@"}}],"usage":null,"obfuscation":"#"}"##,
    r#"{"id":"c","choices":[{"index":1,"delta":{"role":"assistant","content":"@"}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"content":"","reasoning_content":"@"}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"content":"twice","reasoning":"@"}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"reasoning":"@","reasoning_details":[{"index":0,"text":"x"}]}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"content":"@"}},{"index":1,"delta":{"content":"other"}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"shown","arguments":"@"}}]}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"@"}}]}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"_more","arguments":"@"}}]}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"tool_calls":[{"index":1,"id":"b","function":{"name":"held"}}]}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"content":"","tool_calls":[{"index":1,"function":{"arguments":"@"}}]}}]}"#,
    r#"{"id":"c","choices":[{"delta":{"content":"@"},"finish_reason":"stop"}]}"#,
    r#"{"id":"c","choices":[{"delta":{"content":"@"}}],"usage":{"prompt_tokens":3}}"#,
];

const MESSAGES: [&str; 8] = [
    r#"{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}"#,
    r#"{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"shown","input":{}}}"#,
    r#"{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"b","name":"held","input":{}}}"#,
    r#"{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"@"}}"#,
    r#"{"type":"content_block_delta","index":0,"delta":{"text":"@","citation":{"url":"u"}}}"#,
    r#"{"type":"content_block_delta","index":0,"delta":{"thinking":"@","signature":"s"}}"#,
    r#"{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"@"}}"#,
    r#"{"type":"message_delta","delta":{"stop_reason":"end_turn","text":"@"}}"#,
];

/// `%` stands for a sequence number.
const RESPONSES: [&str; 9] = [
    r#"{"type":"response.created","sequence_number":%,"response":{"id":"r"}}"#,
    r#"{"type":"response.output_item.added","sequence_number":%,"output_index":0,"item":{"type":"message","id":"m"}}"#,
    r#"{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","id":"f","call_id":"a","name":"held"}}"#,
    r#"{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","id":"f","call_id":"b","name":"shown"}}"#,
    r##"{"type":"response.output_text.delta","sequence_number":%,"item_id":"m","output_index":0,"delta":"@","logprobs":[],"obfuscation":"#"}"##,
    r##"{"type":"response.function_call_arguments.delta","delta":"@","item_id":"f","obfuscation":"#","output_index":1,"sequence_number":%}"##,
    r#"{"type":"response.output_text.delta","item_id":"m","delta":"@"}"#,
    r#"{"type":"response.reasoning_text.delta","sequence_number":7,"output_index":0,"delta":"@"}"#,
    r#"{"type":"response.completed","sequence_number":%,"response":{"id":"r","output":[]}}"#,
];

const TEXTS: [&str; 10] = [
    "",
    "a",
    "word ",
    r#"\""#,
    r"\\",
    r"\n",
    r"\ud83d",
    r"\ude00",
    "\nx: y",
    r#"a","b":"c"#,
];

fn event(data: &str) -> Frame {
    Frame {
        raw: format!("data: {data}\n\n").into(),
    }
}

fn holding() -> Option<Interception> {
    Some(Interception {
        holds: Arc::new(|name| name == "held"),
        text_calls: None,
        owes_call: false,
        may_be_verbatim: true,
        echoed: Vec::new(),
        sums_usage: false,
    })
}

fn translated(api: Api) -> Reply {
    let request = Request::parse(api, r#"{"stream":true}"#.into(), |_| None).unwrap();
    let translation = Arc::new(Translation::of_reply_to(&request));
    Reply::translated(translation, ("r", 0), true, holding())
}

/// What the client and the gateway get from two rounds of `events`.
fn outcome(mut reply: Reply, events: &[Frame], uses_runs: bool) -> (String, String) {
    // Held calls without an id get a random one.
    fastrand::seed(1);
    let (mut out, mut rounds) = (Vec::new(), String::new());
    for is_last in [false, true] {
        for event in events {
            reply.event(event, &mut out);
            reply.run.take_if(|_| !uses_runs);
        }
        let round = reply.end_round(&mut out);
        rounds += &format!("{round:?}");
        if is_last {
            reply.finish(&round.held, &mut out);
            reply.fail(&Failure::cut(), &mut out);
        } else {
            reply.next_round(&mut Vec::new());
        }
    }
    (String::from_utf8(out).unwrap(), rounds)
}

fn streams(api: Api, shapes: &'static [&'static str]) -> impl Strategy<Value = (Api, Vec<Frame>)> {
    let run = (
        select(shapes),
        prop::collection::vec((select(&TEXTS[..]), "[a-z]{0,3}"), 1..5),
    );
    prop::collection::vec(run, 1..8).prop_map(move |runs| {
        let mut events = Vec::new();
        for (shape, texts) in runs {
            for (text, padding) in texts {
                let numbered = shape.replace('%', &events.len().to_string());
                events.push(event(&numbered.replace('#', &padding).replace('@', text)));
            }
        }
        (api, events)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1536, rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn a_run_gives_what_reading_each_event_gives(
        (api, events) in prop_oneof![
            streams(Api::Chat, &CHAT),
            streams(Api::Messages, &MESSAGES),
            streams(Api::Responses, &RESPONSES),
        ],
    ) {
        for interception in [None, holding()] {
            let reply = || Reply::new(api, true, interception.clone());
            prop_assert_eq!(outcome(reply(), &events, true), outcome(reply(), &events, false));
        }
        for client in [Api::Messages, Api::Responses].into_iter().filter(|_| api == Api::Chat) {
            let reply = || translated(client);
            prop_assert_eq!(outcome(reply(), &events, true), outcome(reply(), &events, false));
        }
    }
}

#[test]
fn the_usual_events_of_providers_make_runs_in_every_round() {
    let usual = [
        (
            Api::Chat,
            &[CHAT[0], CHAT[1], CHAT[3], CHAT[8], CHAT[11]][..],
        ),
        (Api::Messages, &[MESSAGES[3], MESSAGES[6]]),
        (Api::Responses, &RESPONSES[4..=6]),
    ];
    for (api, shapes) in usual {
        for shape in shapes {
            let mut reply = Reply::new(api, true, holding());
            for _ in 0..2 {
                for (number, text) in ["one", "two", "three "].into_iter().enumerate() {
                    let data = shape.replace(['@', '#'], text);
                    let numbered = data.replace('%', &(number + 9).to_string());
                    reply.event(&event(&numbered), &mut Vec::new());
                }
                assert_eq!(reply.run.as_ref().unwrap().joined, b"twothree ", "{shape}");
                reply.end_round(&mut Vec::new());
                reply.next_round(&mut Vec::new());
            }
        }
    }
}

struct NoSchemas;

impl Schemas for NoSchemas {
    fn parameters(&self, _: &str) -> Option<&str> {
        Some("{}")
    }
}

#[test]
fn text_that_may_hold_calls_is_the_same_in_a_run_and_out_of_one() {
    let deltas = [
        r#"{"role":"assistant","content":""}"#,
        r#"{"content":" word"}"#,
        r#"{"content":"\n"}"#,
        r#"{"content":"<tool_call>{\"name\":\"held\","}"#,
        r#"{"content":"\"arguments\":{}}</tool_call>"}"#,
        r#"{"reasoning_content":"hm"}"#,
        r#"{"content":"<|channel|>analysis<|message|>hm"}"#,
        r#"{"content":"<|end|>so "}"#,
        r#"{"content":"\u00e9\ud83d"}"#,
        r#"{"content":""}"#,
        r#"{"content":"a","content":"b"}"#,
        r#"{"content":"a"},"more":{}"#,
    ];
    let mut interception = holding().unwrap();
    interception.text_calls = Some(TextCalls {
        schemas: Arc::new(NoSchemas),
        settings: TextSettings {
            calls: Expected::InText,
            sets_reasoning_apart: false,
            calls_in_reasoning: false,
        },
    });
    for seed in 0..300 {
        let results = [["@1", "@1"], ["@1", "@2"]].map(|marks| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut events = Vec::new();
            for mark in marks.iter().cycle().take(12) {
                let delta = random.choice(deltas).unwrap();
                let data = format!(r#"{{"id":"c","x":"{mark}","choices":[{{"delta":{delta}}}]}}"#);
                events.push(event(&data));
            }
            let (sent, rounds) = outcome(
                Reply::new(Api::Chat, true, Some(interception.clone())),
                &events,
                true,
            );
            (sent.replace("@2", "@1"), rounds)
        });
        assert_eq!(results[0], results[1]);
    }
}

#[test]
fn a_long_run_is_taken_as_several_and_gives_the_same() {
    let text = "a".repeat(super::MAX_JOINED_BYTES / 4);
    let events = vec![event(&CHAT[0].replace('@', &text)); 20];
    let reply = || Reply::new(Api::Chat, true, holding());
    let mut watched = reply();
    for event in &events {
        watched.event(event, &mut Vec::new());
        let joined = watched.run.as_ref().unwrap().retained();
        assert!(joined <= super::MAX_JOINED_BYTES + text.len());
    }
    assert!(outcome(reply(), &events, true) == outcome(reply(), &events, false));
}
