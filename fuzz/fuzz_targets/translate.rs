//! Whatever a client sends is refused or becomes a JSON request with valid names; and whatever an
//! upstream answers becomes JSON events, the same however it is cut. A zero byte parts the two.
#![no_main]

use std::sync::Arc;

use bytes::Bytes;
use toolgate_wire::{
    Api, Definition, Framer, Json, Request,
    translate::{Concession, Flat, Toolbox, TranslatedReply, Translation, to_chat},
};

/// Stands in for input that is no request, so that the replies are tried all the same.
const REQUEST: &str = r#"{"stream":true,"messages":[],"tools":[{"type":"custom","name":"a"}]}"#;

fn translate(request: &Request) -> Option<(Request, Arc<Translation>)> {
    let toolbox = Arc::new(Toolbox::read(request.api(), request.tools()));
    to_chat(request, toolbox, &mut |_| None).ok()
}

fn reply_to(request: &Request) -> TranslatedReply {
    TranslatedReply::new(translate(request).unwrap().1, "r", 0, 1 << 24)
}

fn stream(request: &Request, upstream: &[u8], piece: usize) -> Vec<u8> {
    let (mut reply, mut out) = (reply_to(request), Vec::new());
    reply.start(&mut out);
    for chunk in upstream.chunks(piece) {
        reply.push(&Bytes::copy_from_slice(chunk), &mut out);
    }
    reply.finish(&mut out);
    assert!(reply.is_over());
    out
}

fn check_events(stream: Vec<u8>) {
    let check = |event: toolgate_wire::Event| drop(Json::parse(event.data().unwrap()).unwrap());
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
    Concession::asked_by(400, upstream, &chat.to_bytes());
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

        for status in [200, 400] {
            match reply_to(&request).whole(status, &upstream) {
                (200, events) if request.is_streamed() => check_events(events),
                (_, body) => drop(Json::parse(body).unwrap()),
            }
        }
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
