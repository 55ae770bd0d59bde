use std::sync::Arc;

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::{Api, Event, Interception, Reply};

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

fn event(data: &str) -> Event {
    Event {
        raw: format!("data: {data}\n\n").into(),
    }
}

fn holding() -> Option<Interception> {
    Some(Interception {
        holds: Arc::new(|name| name == "held"),
        text_calls: None,
        echoed: Vec::new(),
    })
}

/// What the client and the gateway get from two rounds of `events`.
fn outcome(
    api: Api,
    interception: Option<Interception>,
    events: &[Event],
    uses_runs: bool,
) -> (String, String) {
    // Held calls without an id get a random one.
    fastrand::seed(1);
    let (mut reply, mut out, mut rounds) = (
        Reply::new(api, true, interception),
        Vec::new(),
        String::new(),
    );
    for is_last in [false, true] {
        for event in events {
            reply.event(event, &mut out);
            reply.run.take_if(|_| !uses_runs);
        }
        let round = reply.end_round(&mut out);
        rounds += &format!("{round:?}");
        if is_last {
            reply.finish(&round.held, &mut out)
        } else {
            reply.next_round(&round)
        }
    }
    (String::from_utf8(out).unwrap(), rounds)
}

fn streams(api: Api, shapes: &'static [&'static str]) -> impl Strategy<Value = (Api, Vec<Event>)> {
    let run = (
        select(shapes),
        prop::collection::vec((select(&TEXTS[..]), "[a-z]{0,3}"), 1..5),
    );
    prop::collection::vec(run, 1..8).prop_map(move |runs| {
        let fill = |(shape, texts): (&'static str, Vec<(&'static str, String)>)| {
            texts
                .into_iter()
                .map(move |(text, padding)| event(&shape.replace('#', &padding).replace('@', text)))
        };
        (api, runs.into_iter().flat_map(fill).collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1024, rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn a_run_gives_what_reading_each_event_gives(
        (api, events) in prop_oneof![streams(Api::Chat, &CHAT), streams(Api::Messages, &MESSAGES)],
    ) {
        for interception in [None, holding()] {
            let read_singly = outcome(api, interception.clone(), &events, false);
            prop_assert_eq!(outcome(api, interception, &events, true), read_singly);
        }
    }
}

#[test]
fn the_usual_events_of_providers_make_runs() {
    let chat = [CHAT[0], CHAT[1], CHAT[2], CHAT[3], CHAT[8]].map(|shape| (Api::Chat, shape));
    for (api, shape) in chat
        .into_iter()
        .chain([(Api::Messages, MESSAGES[3]), (Api::Messages, MESSAGES[6])])
    {
        let mut reply = Reply::new(api, true, holding());
        for text in ["one", "two", "three"] {
            reply.event(&event(&shape.replace(['@', '#'], text)), &mut Vec::new());
        }
        assert_eq!(reply.run.unwrap().joined, b"twothree", "{shape}");
    }
}
