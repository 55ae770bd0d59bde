//! How signatures read.

use toolgate_compress::{Tool, signature, signatures};

use crate::tool;

#[test]
fn constraints_survive() {
    for (schema, written) in [
        (
            r#"{"type":"string","enum":["eu","it's"],"default":"eu"}"#,
            r#"'eu'|"it's" = 'eu'"#,
        ),
        (
            r#"{"type":"integer","minimum":1,"maximum":9007199254740993}"#,
            "integer(1..9007199254740993)",
        ),
        (
            r#"{"type":"number","minimum":0,"exclusiveMinimum":true}"#,
            "number(>0)",
        ),
        (
            r#"{"type":"string","format":"uri","pattern":"^a","maxLength":9}"#,
            "string(uri, /^a/, length <=9)",
        ),
        (
            r#"{"type":"array","items":{"type":["string","null"]},"minItems":1}"#,
            "(string|null)[](items >=1)",
        ),
        (
            r#"{"prefixItems":[{"type":"number"},{"const":1}]}"#,
            "[number, 1]",
        ),
        (
            r#"{"properties":{"a-b":{"type":"boolean"}},"required":["a-b"]}"#,
            "{'a-b': boolean}",
        ),
        (
            r#"{"type":"object","additionalProperties":{"type":"number"}}"#,
            "{[key: string]: number}",
        ),
        (
            r#"{"type":"string","not":{"const":"x"},"description":"One\ntwo"}"#,
            "string(not: 'x') /* One two */",
        ),
        (
            r#"{"type":"number","description":"Like **/*.rs"}"#,
            "number // Like **/*.rs\n",
        ),
    ] {
        let parameters = format!(r#"{{"type":"object","properties":{{"p":{schema}}}}}"#);
        assert_eq!(
            signature(&tool("f", "Does it.", &parameters)),
            format!("f(p?: {written}) // Does it.")
        );
    }
}

#[test]
fn what_goes_without_saying_is_left_out() {
    for (name, schema, written) in [
        ("path", r#"{"type":"string"}"#, "path?"),
        (
            "path",
            r#"{"type":"string","description":"Absolute."}"#,
            "path? /* Absolute */",
        ),
        ("labels", r#"{"type":"string"}"#, "labels?: string"),
        ("year", r#"{"type":"string"}"#, "year?: string"),
        (
            "force",
            r#"{"type":"boolean","default":false}"#,
            "force? = false",
        ),
        ("n", r#"{"type":["number","null"]}"#, "n?: number"),
        (
            "n",
            r#"{"type":["number","null"],"default":1}"#,
            "n?: number|null = 1",
        ),
        (
            "n",
            r#"{"type":["number","null"],"description":"null clears"}"#,
            "n?: number|null /* null clears */",
        ),
        (
            "n",
            r#"{"type":"integer","minimum":0,"maximum":9007199254740991}"#,
            "n?: integer(>=0)",
        ),
    ] {
        assert_eq!(
            signature(&tool(
                "f",
                "",
                &format!(r#"{{"properties":{{"{name}":{schema}}}}}"#)
            )),
            format!("f({written})")
        );
    }
    let required = r#"{"properties":{"p":{"type":["string","null"]}},"required":["p"]}"#;
    assert_eq!(signature(&tool("f", "", required)), "f(p: string|null)");
}

#[test]
fn a_catalogue_gets_terse_descriptions() {
    let tools = [
        tool("create_page", "Creates a new page.", ""),
        tool("send", "Sends a note to the owner.", ""),
        tool("add", "Adds a and b.", ""),
        tool("wipe", "Never wipes the root.", ""),
        Tool {
            preserve: true,
            ..tool("run", "Runs the job.", "")
        },
    ];
    let written = signatures(&tools.iter().collect::<Vec<_>>())
        .tools
        .join("; ");
    let expected = "create_page(); send() // Sends a note to the owner; add() // Adds a and b; \
        wipe() // Never wipes the root; run() // Runs the job.";
    assert_eq!(written, expected);
}

#[test]
fn a_shared_text_is_stated_once() {
    let text =
        "Must be the key of an open ticket, such as 'AB-12', and never its numeric identifier";
    let taking = |name: &str| {
        tool(
            name,
            "",
            &format!(
                r#"{{"properties":{{"key":{{"type":"string","description":"{text}"}},"{name}":true}}}}"#
            ),
        )
    };
    let written = signatures(&[&taking("a"), &taking("b")]);
    assert_eq!(written.shared, [format!("type Key = string /* {text} */")]);
    assert_eq!(written.tools[0], "a(key?: Key, a?: any)");
}

#[test]
fn a_recursive_type_is_named() {
    let schema = r##"{"properties":{"tree":{"$ref":"#/$defs/node"}},"$defs":{"node":{"properties":{"kids":{"items":{"$ref":"#/$defs/node"}}}}}}"##;
    assert_eq!(
        signature(&tool("f", "", schema)),
        "type Node = {kids?: Node[]}; f(tree?: Node)"
    );
}

#[test]
fn a_shared_type_is_stated_once() {
    let long = "x".repeat(120);
    let taking = |name: &str| {
        tool(
            name,
            "",
            &format!(r#"{{"properties":{{"kind":{{"enum":["{long}","y"]}},"{name}":true}}}}"#),
        )
    };
    let written = signatures(&[&taking("a"), &taking("b"), &tool("c", "", "")]);
    assert_eq!(written.shared, [format!("type Kind = '{long}'|'y'")]);
    assert_eq!(
        written.tools,
        ["a(kind?: Kind, a?: any)", "b(kind?: Kind, b?: any)", "c()"]
    );
}

#[test]
fn a_schema_beyond_the_notation_is_shown_as_it_is() {
    assert_eq!(
        signature(&tool("f", "", r#"{ "$ref": "other" }"#)),
        r#"f(...JSON Schema {"$ref":"other"})"#
    );
}
