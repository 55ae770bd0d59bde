//! What minify and dedupe do to schemas, and what they leave.

use toolgate_compress::{Compressor, Problem, Recipe, Tool, compact};

use crate::{compressed, recipe, tool};

fn after(schema: &str, recipe: &Recipe) -> String {
    compressed(&[tool("t", "", schema)], recipe)
        .remove(0)
        .parameters
        .unwrap()
}

fn low(schema: &str) -> String {
    after(schema, &recipe(None))
}

#[test]
fn properties_and_data_named_like_keywords_stay() {
    let kept = r#""properties":{"title":{"default":{"title":"a"}},"type":{"const":{"title":"b","description":""}},"properties":{"enum":[{"$schema":"c"}]}},"required":["title"]}"#;
    assert_eq!(
        low(&format!(r#"{{"title":"T",{kept}"#)),
        format!("{{{kept}")
    );
}

#[test]
fn only_strict_tools_stay_closed() {
    let schema = r#"{"type":"object","properties":{"a":{"properties":{},"required":[],"additionalProperties":false}},"required":["a"],"additionalProperties":false}"#;
    let strict = [Tool {
        strict: true,
        ..tool("t", "", schema)
    }];
    assert_eq!(compressed(&strict, &recipe(None)), strict);
    assert_eq!(
        low(schema),
        r#"{"type":"object","properties":{"a":{"properties":{}}},"required":["a"]}"#
    );
}

#[test]
fn objects_stay_closed_where_opening_them_would_refuse_more() {
    let schema = r##"{"oneOf":[{"$ref":"#/$defs/A"},{"$ref":"#/$defs/A"}],"not":{"additionalProperties":false},"$defs":{"A":{"additionalProperties":false}}}"##;
    assert_eq!(low(schema), schema);
}

#[test]
fn definitions_go_only_when_nothing_reaches_them() {
    let schema = r##"{"items":{"$ref":"#/definitions/A"},"definitions":{"A":{"items":{"$ref":"#/$defs/a~1b%20c"}}},"$defs":{"a/b c":{"type":"string"},"X":{"$ref":"#/$defs/X"}}}"##;
    let minified = after(
        schema,
        &Recipe {
            dedupe: false,
            ..recipe(None)
        },
    );
    assert_eq!(
        minified,
        schema.replace(r##","X":{"$ref":"#/$defs/X"}"##, "")
    );
    assert_eq!(low(schema), r#"{"items":{"items":{"type":"string"}}}"#);
}

#[test]
fn references_that_double_at_each_level_are_not_expanded() {
    let level = |n: usize| {
        format!(
            r##""D{n}":{{"allOf":[{{"$ref":"#/$defs/D{0}"}},{{"$ref":"#/$defs/D{0}"}}]}},"##,
            n + 1
        )
    };
    let levels: String = (0..30).map(level).collect();
    let schema = format!(
        r##"{{"properties":{{"a":{{"$ref":"#/$defs/D0"}}}},"$defs":{{{levels}"D30":{{"type":"string"}}}}}}"##
    );
    assert_eq!(low(&schema), schema);
    assert!(toolgate_compress::signature(&tool("t", "", &schema)).len() < schema.len());
    assert_eq!(
        toolgate_compress::Validator::new(Some(&schema)).check(r#"{"a":"x"}"#),
        Ok(())
    );
}

#[test]
fn a_union_collapses_unless_a_pointer_passes_through() {
    let schema = r##"{"properties":{"a":{"anyOf":[{"enum":["eu"]}]},"b":{"$ref":"#/properties/a/anyOf/0"}}}"##;
    assert_eq!(low(schema), schema);
    assert_eq!(
        low(r#"{"items":{"anyOf":[{"enum":["eu"]}],"default":"eu"}}"#),
        r#"{"items":{"enum":["eu"],"default":"eu"}}"#
    );
}

#[test]
fn new_forms_need_the_providers_support() {
    let nullable = r#"{"items":{"anyOf":[{"type":"integer"},{"type":"null"}]}}"#;
    assert_eq!(low(nullable), nullable);
    let short = after(
        nullable,
        &Recipe {
            supports_nullable: true,
            ..recipe(None)
        },
    );
    assert_eq!(short, r#"{"items":{"type":["integer","null"]}}"#);

    let long = format!(r#"{{"enum":["{}"]}}"#, "x".repeat(200));
    let repeated = format!(r#"{{"properties":{{"a":{long},"b":{long}}}}}"#);
    assert_eq!(low(&repeated), repeated);
    let factored = format!(
        r##"{{"properties":{{"a":{{"$ref":"#/$defs/a"}},"b":{{"$ref":"#/$defs/a"}}}},"$defs":{{"a":{long}}}}}"##
    );
    assert_eq!(
        after(
            &repeated,
            &Recipe {
                supports_ref: true,
                ..recipe(None)
            }
        ),
        factored
    );
}

#[test]
fn order_numbers_and_escapes_survive() {
    let kept = r#""properties":{"why":{"maximum":18446744073709551617,"default":1e3},"\u0061nswer":{"const":"\u00e9\/\"","minimum":1e999}}}"#;
    assert_eq!(
        low(&format!("{{ \"title\": \"T\",\n {kept}")),
        format!("{{{kept}")
    );
    assert_eq!(
        compact("{ \"a \\\" b\" :\r\n [1.0 , \"é \"] }"),
        "{\"a \\\" b\":[1.0,\"é \"]}"
    );
}

#[test]
fn what_cannot_be_edited_faithfully_is_left_alone() {
    let deep = format!(
        "{}{{}}{}",
        r#"{"items":"#.repeat(50_000),
        "}".repeat(50_000)
    );
    let large = format!(r#"{{"title":"{}"}}"#, "x".repeat(2 << 20));
    let problem = |schema: &str| {
        let result =
            Compressor::new(&[tool("t", " Padded. ", schema)], &[], &recipe(None)).compress(0);
        assert_eq!(result.steps, []);
        result.problem.unwrap()
    };
    for schema in [
        r#"{"title":"a","title":"b"}"#,
        r#"{"title":"\ud83d"}"#,
        r#"{"title":"#,
        "[]",
    ] {
        assert!(
            matches!(problem(schema), Problem::Unreadable(_)),
            "{schema}"
        );
    }
    assert_eq!(
        (problem(&deep), problem(&large)),
        (Problem::TooDeep, Problem::TooLarge)
    );
}

#[test]
fn the_default_recipe_changes_nothing() {
    let tools = [tool("t", " Padded. ", r#"{ "title": "T" }"#)];
    assert_eq!(compressed(&tools, &Recipe::default()), tools);
}
