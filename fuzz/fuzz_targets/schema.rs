//! The first line is a description and the rest a schema. Every stage gives valid JSON that is no
//! longer than before.
#![no_main]

use toolgate_compress::{
    Compressor, Minify, ParameterLevel, Recipe, Tool, ToolLevel, Truncate, Validator, signatures,
};
use toolgate_wire::Json;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let (description, schema) = text.split_once('\n').unwrap_or(("", &text));
    let (description, parameters) = (Some(description.to_owned()), Some(schema.to_owned()));
    let tools = [Tool {
        name: "a".into(),
        description,
        parameters,
        strict: false,
        preserve: false,
    }];
    let recipe = Recipe {
        minify: Some(Minify {
            remove_titles: true,
            collapse_single_unions: true,
            remove_additional_properties: true,
            remove_empty_descriptions: true,
        }),
        truncate: Some(Truncate {
            tool_level: ToolLevel::Essential,
            parameter_level: ParameterLevel::Essential,
            remove_examples: true,
            min_preserve_length: 0,
        }),
        dedupe: true,
        supports_ref: true,
        supports_nullable: true,
        ..Recipe::default()
    };
    let size = |tool: &Tool| {
        tool.description
            .iter()
            .chain(&tool.parameters)
            .map(String::len)
            .sum::<usize>()
    };
    let is_json = Json::parse(schema.to_owned()).is_ok();
    for (_, step) in Compressor::new(&tools, &[], &recipe).compress(0).steps {
        assert!(size(&step) <= size(&tools[0]));
        assert!(
            !is_json
                || step
                    .parameters
                    .clone()
                    .is_none_or(|schema| Json::parse(schema).is_ok())
        );
        signatures(&[&step, &tools[0]]);
    }
    drop(Validator::new(Some(schema)).check(r#"{"a":[1,{"a":"b"}]}"#));
});
