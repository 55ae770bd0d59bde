//! However a stream is cut, the framer finds the same events; a watched reply is relayed unchanged;
//! and an intercepted one survives anything that an upstream sends.
#![no_main]
#![expect(
    clippy::unwrap_used,
    reason = "a panic is how a target reports a fault"
)]

use std::sync::Arc;

use bytes::Bytes;
use toolgate_wire::{
    Api, Expected, Frame, Framer, Hidden, Interception, Reply, Schemas, TextCalls, TextSettings,
};

struct AnyTool;

impl Schemas for AnyTool {
    fn parameters(&self, _: &str) -> Option<&str> {
        Some("{}")
    }
}

fn frame(stream: &[u8], piece: usize) -> Vec<Frame> {
    let (mut framer, mut events) = (Framer::new(1 << 20), Vec::new());
    for chunk in stream.chunks(piece) {
        framer
            .push(&Bytes::copy_from_slice(chunk), |event| events.push(event))
            .unwrap();
    }
    events
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let events = frame(data, usize::MAX);
    let data_of = |events: &[Frame]| events.iter().filter_map(Frame::data).collect::<Vec<_>>();
    assert_eq!(data_of(&events), data_of(&frame(data, 1 + data.len() % 7)));

    for api in Api::ALL {
        let (mut watched, mut out) = (Reply::new(api, true, None), Vec::new());
        events
            .iter()
            .for_each(|event| watched.event(event, &mut out));
        watched.end_round(&mut out);
        watched.finish(&[], &mut out);
        assert_eq!(
            out,
            events
                .iter()
                .flat_map(|event| event.raw.to_vec())
                .collect::<Vec<_>>()
        );

        let places = [None, Some(Expected::InText), Some(Expected::Apart)];
        for (streamed, calls) in [true, false]
            .into_iter()
            .flat_map(|it| places.map(|calls| (it, calls)))
        {
            let text_calls = calls.map(|calls| TextCalls {
                schemas: Arc::new(AnyTool),
                settings: TextSettings {
                    calls,
                    sets_reasoning_apart: true,
                    calls_in_reasoning: true,
                },
            });
            let holds = Arc::new(|name: &str| name.len().is_multiple_of(2));
            let mut reply = Reply::new(
                api,
                streamed,
                Some(Interception {
                    holds,
                    text_calls,
                    owes_call: data.len().is_multiple_of(3),
                    may_be_verbatim: true,
                    echoed: Vec::new(),
                    sums_usage: false,
                }),
            );
            for is_last in [false, true] {
                if streamed {
                    events.iter().for_each(|event| reply.event(event, &mut out));
                } else {
                    reply.body(&Bytes::copy_from_slice(data));
                }
                let round = reply.end_round(&mut out);
                let answers: Vec<_> = round
                    .held
                    .iter()
                    .map(|call| (call, call.arguments()))
                    .collect();
                Hidden::default().push_round(api, &round, &answers, None);
                if is_last {
                    reply.finish(&round.held, &mut out)
                } else if data.len().is_multiple_of(2) {
                    reply.next_round(&mut out)
                } else {
                    reply.repeat_round(&mut out);
                }
            }
        }
    }
});
