//! Bodies: what stays byte for byte, content encodings, and bad input.

use std::io::Write;

use flate2::{Compression, write::GzEncoder, write::ZlibEncoder};
use serde_json::json;

use super::{assert_error, hello, pair, post};
use crate::support::{Answer, Api, Gateway, Reply};

pub fn encode(encoding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    match encoding {
        "zstd" => zstd::stream::copy_encode(bytes, &mut encoded, 1).unwrap(),
        "deflate" => ZlibEncoder::new(&mut encoded, Compression::fast())
            .write_all(bytes)
            .unwrap(),
        _ => GzEncoder::new(&mut encoded, Compression::fast())
            .write_all(bytes)
            .unwrap(),
    }
    encoded
}

async fn post_encoded(gateway: &Gateway, encoding: &str, body: Vec<u8>) -> Answer {
    Answer::read(
        Api::Chat,
        gateway
            .post(Api::Chat.path())
            .header("content-encoding", encoding)
            .body(body),
    )
    .await
}

#[tokio::test]
async fn everything_but_the_tools_goes_upstream_byte_for_byte() {
    let (upstream, gateway) = pair("").await;
    let upstream = upstream.lenient();
    let deep = "[".repeat(200) + &"]".repeat(200);
    let before = format!(
        r#"{{ "zeta":1e3, "seed" : 18446744073709551617, "huge":1e999, "deep":{deep}, "twice":1, "twice":2,
        "enable_thinking":false, "model":"m", "messages":[{{"role":"user","content":"\ud83d \u00e9\/","x":{{"y":null}}}},
        {{"role":"assistant","content":null,"reasoning_content":"","tool_calls":[]}}], "tools": "#
    );
    let schema = r#"{"title":"Gone","type":"object","properties":{"why":{"const":9007199254740993},"answer":{"minimum":1.50,"x-own":1e3}}}"#;
    let tools = format!(
        r#"[{{"type":"function","x":[],"function":{{"y":"","name":"f","parameters":{schema}}}}}]"#
    );
    let after = " ,\r\n\"alpha\":-0.0 }";
    post(&gateway, format!("{before}{tools}{after}")).await.ok();
    assert_eq!(
        upstream.last().text(),
        format!("{before}{}{after}", tools.replace(r#""title":"Gone","#, ""))
    );
}

#[tokio::test]
async fn a_reply_comes_back_byte_for_byte() {
    let (upstream, gateway) = pair("").await;
    let body = r#"{ "z":1e3, "id":"c","choices":[{"index":0,"message":{"role":"assistant","reasoning_content":"","content":null,
        "tool_calls":[{"id":"1","type":"function","x":1,"function":{"name":"get_weather","arguments":"{\"city\": \"\u00e9\"}"}}]},
        "finish_reason":"tool_calls"}], "n":18446744073709551617 }"#;
    upstream.script([Reply::raw(200)
        .header("content-type", "application/json")
        .and_chunk(body)]);
    assert_eq!(gateway.send(&hello(Api::Chat)).await.body, body);
}

#[tokio::test]
async fn an_encoded_request_is_compressed_and_goes_on_without_its_label() {
    let (upstream, gateway) = pair("").await;
    let body = hello(Api::Chat).body().to_string();
    post(&gateway, body.clone()).await.ok();
    let plain = upstream.last();
    assert!(
        plain.body.len() < body.len() && plain.header("content-type") == Some("application/json")
    );
    for encoding in ["gzip", "GZIP", "deflate", "zstd"] {
        let encoded = encode(encoding, body.as_bytes());
        post_encoded(&gateway, encoding, encoded.clone()).await.ok();
        let seen = upstream.last();
        assert_eq!(
            (&seen.body, seen.header("content-encoding")),
            (&plain.body, None)
        );
        assert_eq!(
            seen.header("content-length"),
            Some(&*plain.body.len().to_string())
        );
        assert_eq!(
            post_encoded(&gateway, encoding, encoded[..encoded.len() / 2].to_vec())
                .await
                .status,
            400
        );
        assert_error(
            &post_encoded(&gateway, encoding, body.clone().into()).await,
            Api::Chat,
            400,
            "content-encoding",
        );
    }
    assert_error(
        &post_encoded(&gateway, "br", body.into()).await,
        Api::Chat,
        415,
        "\"br\"",
    );
}

#[tokio::test]
async fn a_replys_encoding_label_always_matches_its_bytes() {
    let (upstream, gateway) = pair("").await;
    let event = json!({"id": "c", "choices": [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"}]});
    let stream = format!("data: {event}\n\ndata: [DONE]\n\n");
    for (status, kind, body) in [
        (404, "application/json", r#"{"error":{"message":"no"}}"#),
        (200, "application/json", "{}"),
        (200, "text/event-stream", &stream),
    ] {
        for (label, is_decoded) in [("gzip", true), ("zstd", true), ("br", false)] {
            let (encoded, streamed) = (encode(label, body.as_bytes()), body == stream);
            if streamed && !is_decoded {
                continue;
            }
            let reply = Reply::raw(status)
                .header("content-type", kind)
                .header("content-encoding", label);
            upstream.script([encoded.chunks(7).fold(reply, Reply::and_chunk)]);
            let reply = gateway
                .open(&hello(Api::Chat).streamed(streamed))
                .await
                .response;
            assert_eq!(
                (
                    reply.status().as_u16(),
                    reply.headers().contains_key("content-encoding")
                ),
                (status, !is_decoded)
            );
            assert_eq!(
                reply.bytes().await.unwrap(),
                if is_decoded {
                    body.as_bytes()
                } else {
                    &encoded
                }
            );
        }
    }
}

#[tokio::test]
async fn invalid_json_gets_a_400_in_the_shape_of_its_api() {
    let (upstream, gateway) = pair("").await;
    let bodies: [&[u8]; 7] = [
        b"",
        b"hello",
        b"[]",
        br#"{"model":"m","#,
        br#"{"model":"m"} x"#,
        br#"{"tools":[{]}"#,
        br#"{'model':1}"#,
    ];
    for api in Api::ALL {
        for body in bodies {
            assert_error(
                &Answer::read(api, gateway.post(api.path()).body(body)).await,
                api,
                400,
                "JSON",
            );
        }
    }
    assert!(upstream.requests().is_empty());
    post(&gateway, format!("\u{feff}{}", hello(Api::Chat).body()))
        .await
        .ok();
}

#[tokio::test]
async fn a_large_image_passes_by_default() {
    let (upstream, gateway) = pair("").await;
    let image = "A".repeat(5 << 20);
    gateway.send(&hello(Api::Chat).asking(&image)).await.ok();
    assert!(upstream.last().texts("user")[1] == image);
}

#[tokio::test]
async fn a_body_over_the_limit_gets_a_413_however_it_is_sent() {
    let (upstream, gateway) = pair("server: {max_body_size: 64KB}").await;
    let body = hello(Api::Chat)
        .asking(&"a".repeat(2 << 20))
        .body()
        .to_string();
    let pieces: Vec<_> = body
        .as_bytes()
        .chunks(9000)
        .map(|piece| Ok::<_, std::io::Error>(piece.to_vec()))
        .collect();
    for answer in [
        post(&gateway, body.clone()).await,
        post(
            &gateway,
            reqwest::Body::wrap_stream(futures_util::stream::iter(pieces)),
        )
        .await,
        post_encoded(&gateway, "gzip", encode("gzip", body.as_bytes())).await,
        post_encoded(&gateway, "zstd", encode("zstd", body.as_bytes())).await,
        // Sixteen gigabytes once decoded.
        post_encoded(
            &gateway,
            "zstd",
            encode("zstd", &vec![b' '; 16 << 20]).repeat(1024),
        )
        .await,
        Answer::read(Api::Chat, gateway.post("/v1/files").body(body)).await,
    ] {
        assert_error(
            &answer,
            Api::Chat,
            413,
            "server.max_body_size (65536 bytes)",
        );
    }
    assert!(upstream.requests().is_empty());
}
