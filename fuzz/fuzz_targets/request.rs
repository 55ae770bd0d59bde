//! The request scanner accepts exactly the JSON objects, and no edit of ours makes one invalid.
#![no_main]

use bytes::Bytes;
use serde_json::value::RawValue;
use toolgate_wire::{Api, Definition, Json, Placement, Request, TextFormat, ToolLines};

fn is_object(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    serde_json::from_slice::<&RawValue>(text).is_ok_and(|value| value.get().starts_with('{'))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for api in Api::ALL {
        let parsed = Request::parse(api, Bytes::copy_from_slice(data), |_| None);
        assert_eq!(parsed.is_ok(), is_object(data));
        let Ok(mut request) = parsed else { return };
        assert_eq!(request.to_bytes(), data);

        let mut history = request.history();
        for index in 0..history.entries().len() {
            std::hint::black_box(history.entries()[index].query());
            history.prepend_text(index, "late");
        }
        history.rewrite_calls(|call| {
            Some(call.redirected(None, "call_tool", &Json::of(&call.arguments())))
        });
        request.set_history(&history);
        let tools = request
            .tools()
            .map(|tools| Definition::read_all(api, tools))
            .unwrap_or_default();
        let tools: Vec<Json> = tools
            .iter()
            .map(|tool| tool.rewritten(Some("short"), None))
            .collect();
        request.set_tools(Some(Json::array(&tools)));
        assert!(is_object(&request.to_bytes()));
        TextFormat {
            placement: Placement::Prompt,
            wrap_results: true,
        }
        .apply(&mut request, &history, &ToolLines::new(vec!["a()".into()]));
        assert!(is_object(&request.to_bytes()));
    }
});
