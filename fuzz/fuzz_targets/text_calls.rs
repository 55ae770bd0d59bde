//! A reply gives the same calls and text whole as one character at a time, and each call's
//! arguments are an object.
#![no_main]
#![expect(
    clippy::unwrap_used,
    reason = "a panic is how a target reports a fault"
)]

use std::sync::Arc;

use toolgate_textcalls::{CallParser, Expected, Piece, Schemas, Settings};
use toolgate_wire::Json;

struct OneSchema;

impl Schemas for OneSchema {
    fn parameters(&self, _: &str) -> Option<&str> {
        Some(
            r#"{"properties":{"n":{"type":"integer"},"s":{"type":"string"},"l":{"type":["array","null"]}}}"#,
        )
    }
}

fn parse<'a>(parts: impl Iterator<Item = &'a str>) -> Vec<Piece> {
    let settings = Settings {
        calls: Expected::InText,
        sets_reasoning_apart: false,
        calls_in_reasoning: true,
    };
    let (mut parser, mut pieces) = (CallParser::new(Arc::new(OneSchema), settings), Vec::new());
    parts.for_each(|part| parser.push(part, &mut pieces));
    parser.finish(&mut pieces);
    pieces
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let whole = parse([&*text].into_iter());
    assert_eq!(whole, parse(text.split_inclusive(|_| true)));
    for piece in whole {
        if let Piece::Call { arguments, .. } = piece {
            assert!(Json::parse(arguments).unwrap().is_object());
        }
    }
});
