//! Whatever a client sends is refused or becomes a JSON request with valid names; and whatever an
//! upstream answers becomes JSON events, the same however it is cut. A zero byte parts the two.
#![no_main]
#![expect(
    clippy::unwrap_used,
    reason = "a panic is how a target reports a fault"
)]

use std::sync::Arc;

use bytes::Bytes;
use toolgate_wire::{
    Api, Definition, Failure, Frame, Framer, Json, Refusal, Remedy, Reply, Request, Sent,
    translate::{Flat, Toolbox, Translation, to_chat},
};

/// Stands in for input that is no request, so that the replies are tried all the same.
const REQUEST: &str = r#"{"stream":true,"messages":[],"tools":[{"type":"custom","name":"a"}]}"#;

fn translate(request: &Request) -> Option<(Request, Arc<Translation>)> {
    let toolbox = Arc::new(Toolbox::read(request.api(), request.tools()));
    to_chat(request, toolbox, &mut |_| None).ok()
}

fn reply_to(request: &Request, is_streamed: bool) -> Reply {
    Reply::translated(translate(request).unwrap().1, ("r", 0), is_streamed, None)
}

fn finished(mut reply: Reply, mut out: Vec<u8>) -> Vec<u8> {
    reply.end_round(&mut out);
    reply.finish(&[], &mut out);
    out
}

fn stream(request: &Request, upstream: &[u8], piece: usize) -> Vec<u8> {
    let (mut reply, mut out) = (reply_to(request, true), Vec::new());
    let mut framer = Framer::new(1 << 24);
    for chunk in upstream.chunks(piece).map(Bytes::copy_from_slice) {
        framer
            .push(&chunk, |frame| reply.event(&frame, &mut out))
            .unwrap();
    }
    finished(reply, out)
}

fn check_answer(answer: Vec<u8>) {
    if answer.starts_with(b"event:") {
        return check_events(answer);
    }
    Json::parse(answer).unwrap();
}

fn check_events(stream: Vec<u8>) {
    let check = |event: Frame| drop(Json::parse(event.data().unwrap()).unwrap());
    Framer::new(0).push(&stream.into(), check).unwrap();
}

fn check_request(chat: &Request, upstream: &[u8]) {
    Json::parse(chat.to_bytes()).unwrap();
    for tool in chat
        .tools()
        .iter()
        .flat_map(|it| Definition::read_all(Api::Chat, it))
    {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        assert!((1..=64).contains(&tool.name.len()) && tool.name.bytes().all(is_allowed));
    }
    let sent = Sent {
        optional: Remedy::optional_members(&chat.to_bytes()),
        ..Sent::default()
    };
    let remedies = Remedy::candidates(&Refusal::read(400, upstream, &sent), &sent);
    Json::parse(Remedy::apply_to_members(&remedies, &chat.to_bytes()).0).unwrap();
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut halves = data.splitn(2, |byte| *byte == 0);
    let client = Bytes::copy_from_slice(halves.next().unwrap());
    let upstream = Bytes::copy_from_slice(halves.next().unwrap_or(data));
    for api in [Api::Messages, Api::Responses] {
        let parse = |body| Request::parse(api, body, |_| None);
        let request = parse(client.clone())
            .or_else(|_| parse(REQUEST.into()))
            .unwrap();
        let Some((chat, _)) = translate(&request) else {
            continue;
        };
        check_request(&chat, &upstream);

        let (mut whole, mut error) = (reply_to(&request, false), Vec::new());
        whole.body(&upstream);
        check_answer(finished(whole, Vec::new()));
        reply_to(&request, false).fail(&Failure::read(400, &upstream), &mut error);
        check_answer(error);
        if request.is_streamed() {
            let at_once = stream(&request, &upstream, usize::MAX);
            assert_eq!(stream(&request, &upstream, 1 + data.len() % 7), at_once);
            check_events(at_once);
        }

        let (flattened, mut flat) = Flat::request(&request.to_bytes());
        Json::parse(flattened).unwrap();
        flat.body(upstream.clone());
        drop(Framer::new(1 << 24).push(&upstream, |event| drop(flat.event(event))));
    }
});
