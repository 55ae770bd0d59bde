//! Random schemas accept the same random arguments after compression, as judged by the `jsonschema` crate.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolgate_compress::{ParameterLevel, Recipe, ToolLevel, signature};

use crate::{compressed, recipe, tool};

const NAMES: [&str; 3] = ["title", "description", "a"];

fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 4 } else { 9 }) {
        0 => Value::Null,
        1 => json!(rng.u8(..3)),
        2 => json!(NAMES[rng.usize(..3)]),
        3 => json!({}),
        4 => (0..rng.usize(..3)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(1..3))
            .map(|_| (NAMES[rng.usize(..3)], value(rng, depth - 1)))
            .collect(),
    }
}

fn schema(rng: &mut Rng, depth: usize, targets: &[&str]) -> Value {
    let mut node = Map::new();
    for _ in 0..rng.usize(1..4) {
        let mut child = || schema(&mut rng.fork(), depth.saturating_sub(1), targets);
        let (one, other) = (child_if(depth, &mut child), child_if(depth, &mut child));
        let (keyword, content) = match rng.usize(..if depth == 0 { 9 } else { 18 }) {
            0 | 1 => (
                "type",
                json!(["string", "integer", "object", "array"][rng.usize(..4)]),
            ),
            2 => (
                ["title", "description"][rng.usize(..2)],
                json!(["", "Some  text. More."][rng.usize(..2)]),
            ),
            3 => ("enum", json!([value(rng, 1), {"title": "a"}])),
            4 => ("required", json!(NAMES[..rng.usize(..2)])),
            5 => (
                ["minimum", "minLength", "maxContains"][rng.usize(..3)],
                json!(rng.u8(..2)),
            ),
            6 => ("additionalProperties", json!(false)),
            7 if !targets.is_empty() => ("$ref", json!(targets[rng.usize(..targets.len())])),
            7 | 8 => (
                ["unevaluatedProperties", "additionalProperties"][rng.usize(..2)],
                json!(false),
            ),
            9 | 10 => ("properties", json!({"title": one, "a": other})),
            11 => (
                "properties",
                json!({"title": one, "description": one, "a": one}),
            ),
            12 => (["anyOf", "oneOf", "allOf"][rng.usize(..3)], json!([one])),
            13 | 14 => (
                ["anyOf", "oneOf", "allOf"][rng.usize(..3)],
                json!([one, other]),
            ),
            15 => ("anyOf", json!([one, {"type": "null"}])),
            _ => (
                ["not", "if", "then", "else", "items", "contains"][rng.usize(..6)],
                one,
            ),
        };
        node.insert(keyword.into(), content);
    }
    node.into()
}

fn child_if(depth: usize, child: &mut impl FnMut() -> Value) -> Value {
    if depth > 0 { child() } else { Value::Null }
}

fn document(rng: &mut Rng) -> Value {
    let special = [
        "#/$defs/A",
        "#/$defs/A",
        "#/$defs/U/anyOf/0",
        "#anchor",
        "inner",
    ][rng.usize(..5)];
    let mut root = schema(rng, 2, &["#/$defs/A", "#/$defs/B", special]);
    root["$defs"] = json!({"A": schema(rng, 1, &["#/$defs/B"]), "B": schema(rng, 1, &[]), "U": {"anyOf": [schema(rng, 1, &[])]}});
    match special {
        "#anchor" => root["$defs"]["U"]["$anchor"] = json!("anchor"),
        "inner" => root["$defs"]["U"]["$id"] = json!("inner"),
        _ if rng.u8(..4) == 0 => root["$schema"] = json!("http://json-schema.org/draft-07/schema#"),
        _ => {}
    }
    root
}

#[test]
fn compressed_schemas_accept_the_same_arguments() {
    let (mut changed, mut accepted, mut refused) = (0, 0, 0);
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (original, loosens) = (document(rng), rng.bool());
        let base = recipe(Some((ToolLevel::Essential, ParameterLevel::Essential)));
        let mut recipe = Recipe {
            supports_ref: rng.bool(),
            supports_nullable: rng.bool(),
            ..base
        };
        recipe.minify.as_mut().unwrap().remove_additional_properties = loosens;
        let tools = [tool("t", "", &original.to_string())];
        assert!(!signature(&tools[0]).is_empty());
        let text = compressed(&tools, &recipe).remove(0).parameters.unwrap();
        assert!(text.len() <= original.to_string().len());
        let result: Value = serde_json::from_str(&text).unwrap();
        changed += usize::from(result != original);
        let (before, after) = (
            jsonschema::validator_for(&original).unwrap(),
            jsonschema::validator_for(&result).unwrap(),
        );
        for arguments in (0..60).map(|_| value(rng, 3)) {
            let (was, is) = (before.is_valid(&arguments), after.is_valid(&arguments));
            assert!(
                was == is || (loosens && is),
                "seed {seed}: {arguments}\n{original}\n{result}"
            );
            *(if was { &mut accepted } else { &mut refused }) += 1;
        }
    }
    assert!(
        changed > 700 && accepted > 10_000 && refused > 10_000,
        "{changed} {accepted} {refused}"
    );
}
