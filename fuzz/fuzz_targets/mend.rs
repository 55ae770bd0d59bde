//! The mender, on whatever a model writes and whatever schema a client gives. A zero byte parts
//! the two. A text is read the same however it is cut; mended arguments are an object; arguments
//! that the schema takes stay so; and a relaxed schema is JSON.
#![no_main]
#![expect(
    clippy::unwrap_used,
    reason = "a panic is how a target reports a fault"
)]

use std::sync::Arc;

use toolgate_compress::{Validator, relax};
use toolgate_mend::{Tool, examples::Shown, tool_named};
use toolgate_textcalls::{CallParser, Expected, Piece, Schemas, Settings};
use toolgate_wire::Json;

const NAMES: [&str; 4] = ["a", "A", "apply_patch", "mcp__git__log"];

const SCHEMA: &str = r##"{"properties":{"n":{"type":"integer"},"s":{"type":"string"},
    "l":{"type":"array","items":{"$ref":"#"}}}}"##;

struct Asked(String);

impl Schemas for Asked {
    fn parameters(&self, tool: &str) -> Option<&str> {
        tool_named(tool, NAMES).map(|_| &*self.0)
    }

    fn has_name_starting(&self, start: &str) -> bool {
        NAMES.iter().any(|name| name.starts_with(start))
    }

    fn is_meant(&self, call: &Shown) -> bool {
        call.answers("Use 1.")
    }
}

/// The reasoning, the text and the calls of a reply that comes in these parts.
fn read<'a>(schema: &str, parts: impl Iterator<Item = &'a str>) -> (String, String, Vec<Piece>) {
    let settings = Settings {
        calls: Expected::Apart,
        sets_reasoning_apart: true,
        calls_in_reasoning: false,
    };
    let mut parser = CallParser::new(Arc::new(Asked(schema.to_owned())), settings);
    let (mut pieces, mut text) = (Vec::new(), String::new());
    for part in parts {
        match parser.skim(part) {
            true => pieces.push(Piece::Text(part.to_owned())),
            false => parser.push(part, &mut pieces),
        }
    }
    parser.finish(&mut pieces);
    pieces.retain(|piece| {
        let Piece::Text(more) = piece else {
            return true;
        };
        text.push_str(more);
        false
    });
    (parser.take_reasoning(), text, pieces)
}

fn check_arguments(schema: &str, written: &str) {
    let validator = Validator::new(Some(schema));
    let accepts = |arguments: &str| validator.check(arguments).is_ok();
    for (name, is_freeform) in [("a", false), ("apply_patch", false), ("apply_patch", true)] {
        let tool = Tool {
            name,
            parameters: Some(schema),
            is_freeform,
            reads_only_integers: true,
            accepts: &accepts,
        };
        let Some((mended, _)) = tool.mend(written) else {
            continue;
        };
        assert!(name != "a" || !accepts(written) || accepts(&mended));
        assert!(Json::parse(mended).unwrap().is_object());
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let data = String::from_utf8_lossy(data);
    let (written, schema) = data.split_once('\0').unwrap_or((&data, SCHEMA));
    let whole = read(schema, [written].into_iter());
    assert_eq!(whole, read(schema, written.split_inclusive(|_| true)));
    check_arguments(schema, written);
    for relaxed in [relax::without_bounds(schema), relax::plain(schema)] {
        assert!(relaxed.is_none_or(|it| Json::parse(it).unwrap().is_object()));
    }
});
