//! How signatures read.

use toolgate_compress::{signature, signatures};

use crate::tool;

#[test]
fn constraints_survive() {
    for (schema, written) in [
        (r#"{"type":"string","enum":["eu","it's"],"default":"eu"}"#, r#"'eu'|"it's" = 'eu'"#),
        (r#"{"type":"integer","minimum":1,"maximum":9007199254740993}"#, "integer(1..9007199254740993)"),
        (r#"{"type":"number","minimum":0,"exclusiveMinimum":true}"#, "number(>0)"),
        (r#"{"type":"string","format":"uri","pattern":"^a","maxLength":9}"#, "string(uri, /^a/, length <=9)"),
        (r#"{"type":"array","items":{"type":["string","null"]},"minItems":1}"#, "(string|null)[](items >=1)"),
        (r#"{"prefixItems":[{"type":"number"},{"const":1}]}"#, "[number, 1]"),
        (r#"{"properties":{"a-b":{"type":"boolean"}},"required":["a-b"]}"#, "{'a-b': boolean}"),
        (r#"{"type":"object","additionalProperties":{"type":"number"}}"#, "{[key: string]: number}"),
        (r#"{"type":"string","not":{"const":"x"},"description":"One\ntwo"}"#, "string(not: 'x') /* One two */"),
        (r#"{"type":"string","description":"Like **/*.rs"}"#, "string // Like **/*.rs\n"),
    ] {
        let parameters = format!(r#"{{"type":"object","properties":{{"p":{schema}}}}}"#);
        assert_eq!(signature(&tool("f", "Does it.", &parameters)), format!("f(p?: {written}) // Does it."));
    }
}

#[test]
fn a_recursive_type_is_named() {
    let schema = r##"{"properties":{"tree":{"$ref":"#/$defs/node"}},"$defs":{"node":{"properties":{"kids":{"items":{"$ref":"#/$defs/node"}}}}}}"##;
    assert_eq!(signature(&tool("f", "", schema)), "type Node = {kids?: Node[]}; f(tree?: Node)");
}

#[test]
fn a_shared_type_is_stated_once() {
    let long = "x".repeat(120);
    let taking =
        |name: &str| tool(name, "", &format!(r#"{{"properties":{{"kind":{{"enum":["{long}","y"]}},"{name}":true}}}}"#));
    let written = signatures(&[&taking("a"), &taking("b"), &tool("c", "", "")]);
    assert_eq!(written.shared, [format!("type Kind = '{long}'|'y'")]);
    assert_eq!(written.tools, ["a(kind?: Kind, a?: any)", "b(kind?: Kind, b?: any)", "c()"]);
}

#[test]
fn a_schema_beyond_the_notation_is_shown_as_it_is() {
    assert_eq!(signature(&tool("f", "", r#"{ "$ref": "other" }"#)), r#"f(...JSON Schema {"$ref":"other"})"#);
}
