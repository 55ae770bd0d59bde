//! Every example is parsed whole, cut in two at every point, and one character at a time.

mod families;
mod mending;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use std::sync::Arc;

use toolgate_mend::loose_json::{self, quoted};

use crate::{syntax::*, *};

const LS: &str =
    "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n</tool_call>";
const TYPED: &str = r##"{"allOf": [{"$ref": "#/$defs/root"}], "$defs": {
    "count": {"type": "integer"}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}, {"$ref": "#/$defs/loop"}]},
    "root": {"properties": {
        "s": {"type": "string"}, "n": {"type": "integer"}, "b": {"type": "boolean"}, "list": {"type": "array"},
        "ref": {"anyOf": [{"$ref": "#/$defs/count"}, {"type": "null"}]}, "maybe": {"type": ["string", "null"]},
        "one": {"oneOf": [{"type": "number"}, {"type": "object"}]}, "enum": {"enum": ["1", 2]}, "any": {},
        "all": {"allOf": [{"type": ["string", "integer"]}, {"type": "string"}]}, "loop": {"$ref": "#/$defs/loop"}
    }}}}"##;

const BOOK: &str = r#"{"required": ["nights"], "properties": {
    "nights": {"type": "integer"}, "pets": {"type": "boolean"}, "remark": {"type": "string"},
    "view": {"type": "string", "enum": ["sea"]}, "floor": {"type": ["integer", "null"]}}}"#;

struct Tools;

impl Schemas for Tools {
    fn parameters(&self, tool: &str) -> Option<&str> {
        match tool {
            "bash" => Some(r#"{"properties": {"command": {"type": "string"}}}"#),
            "typed" => Some(TYPED),
            "book" => Some(BOOK),
            _ => None,
        }
    }

    fn has_name_starting(&self, start: &str) -> bool {
        ["bash", "typed", "book"]
            .iter()
            .any(|name| name.starts_with(start))
    }
}

fn parser(recover: bool) -> CallParser {
    let settings = Settings {
        calls: Expected::InText,
        sets_reasoning_apart: false,
        calls_in_reasoning: recover,
    };
    CallParser::new(Arc::new(Tools), settings)
}

fn parse_chunks<'a>(chunks: impl IntoIterator<Item = &'a str>, recover: bool) -> Vec<Piece> {
    let (mut parser, mut out) = (parser(recover), Vec::new());
    chunks
        .into_iter()
        .for_each(|chunk| parser.push(chunk, &mut out));
    parser.finish(&mut out);
    out
}

fn parse(reply: &str) -> Vec<Piece> {
    let whole = parse_chunks([reply], false);
    assert_eq!(parse_chunks(reply.split_inclusive(|_| true), false), whole);
    for (at, _) in reply.char_indices() {
        assert_eq!(parse_chunks([&reply[..at], &reply[at..]], false), whole);
    }
    whole
}

fn block(body: &str) -> String {
    format!("{OPEN}{body}{CLOSE}")
}

fn text(text: &str) -> Piece {
    Piece::Text(text.to_owned())
}

fn call(name: &str, arguments: &str) -> Piece {
    Piece::Call {
        name: name.to_owned(),
        arguments: arguments.to_owned(),
    }
}

fn ls() -> Piece {
    call("bash", r#"{"command": "ls"}"#)
}

#[track_caller]
fn assert_broken(reply: &str) {
    let pieces = parse(reply);
    assert!(
        matches!(&pieces[..], [Piece::Broken { name, text, .. }] if name == "bash" && text == reply),
        "{pieces:?}"
    );
}

#[test]
fn white_space_around_calls_is_dropped_and_identical_calls_stay_apart() {
    assert_eq!(parse(&format!("\n{LS}\n{LS}\n")), [ls(), ls()]);
}

#[test]
fn text_around_calls_is_kept_with_its_words_apart() {
    assert_eq!(
        parse(&format!("Look.\n{LS}{LS} Done.\n")),
        [text("Look."), ls(), ls(), text(" Done.\n")]
    );
    assert_eq!(parse(&format!("a <{LS}")), [text("a <"), ls()]);
    assert_eq!(
        parse(&format!("one {LS}two")),
        [text("one"), ls(), text(" two")]
    );
}

#[test]
fn only_a_possible_tag_start_is_held_back() {
    let (mut parser, mut out) = (parser(false), Vec::new());
    parser.push("a < b <to", &mut out);
    assert_eq!(out, [text("a < b")]);
    parser.push("ol_call> tag i", &mut out);
    assert_eq!(out, [text("a < b <tool_call> tag i")]);
    parser.push(LS, &mut out);
    parser.finish(&mut out);
    assert_eq!(out.last(), Some(&ls()));
}

#[test]
fn a_reply_without_a_readable_call_keeps_every_byte() {
    for reply in [
        " \n",
        "a <tool",
        "\n<tool_call>\n",
        "<tool_call></tool_call> ",
        "<tool_call>...</tool_call>",
        "Use <tool_call> tags",
        "<tool_call>[1] says so",
        "<tool_call>{\"name\": \"ba",
        "<tool_call><function=ba",
        r#"<tool_call>{"arguments": {"name": "bash", "#,
        r#" <tool_call>{"a": 1} {"b": 2}</tool_call> "#,
    ] {
        assert_eq!(parse(reply), [text(reply)]);
    }
}

#[test]
fn json_calls_are_read_in_every_unambiguous_spelling() {
    for body in [
        r#"{"name":"bash","arguments":{"command": "ls"}}"#,
        r#"{"arguments": {"command": "ls"}, "name": "bash", "id": 1}"#,
        r#"{"name": "bash", "parameters": {"command": "ls"}}"#,
        r#"{"name": "bash", "arguments": "{\"command\": \"ls\"}"}"#,
        r#"{"type": "function", "function": {"name": "bash", "arguments": {"command": "ls"}}}"#,
        "{'name': 'bash', 'arguments': {'command': 'ls',},}",
        "\r\n```json\r\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\r\n```\r\n",
    ] {
        assert_eq!(parse(&block(body)), [ls()], "{body}");
    }
    let python = block("{'name': 'f', 'arguments': {'a': [True, None], 'b': 'it\\'s \"True\"\n'}}");
    assert_eq!(
        parse(&python),
        [call("f", r#"{"a": [true, null], "b": "it's \"True\"\n"}"#)]
    );
}

#[test]
fn json_arguments_are_copied_as_written() {
    let arguments = r#"{"z": 9007199254740993123456, "a": 1.10, "s": "x</tool_call>y\"\\", "ü": "<tool_call>`"}"#;
    assert_eq!(parse(&write_call("f", arguments)), [call("f", arguments)]);
}

#[test]
fn a_call_without_arguments_has_an_empty_object() {
    for body in [
        r#"{"name":"now","arguments":{}}"#,
        r#"{"name":"now","arguments":""}"#,
        r#"{"name":"now","arguments":null}"#,
        r#"{"name":"now"}"#,
        "<function=now>\n</function>",
        "now\n",
    ] {
        assert_eq!(parse(&block(body)), [call("now", "{}")], "{body}");
    }
}

#[test]
fn a_complete_call_needs_no_closing_tag() {
    let open = LS.strip_suffix(CLOSE).unwrap();
    assert_eq!(parse(open), [ls()]);
    assert_eq!(parse(&format!("{open}</tool_")), [ls()]);
    assert_eq!(parse(&format!("{open}{LS}")), [ls(), ls()]);
    assert_eq!(parse(&format!("{open}Done.")), [ls(), text("\nDone.")]);
    assert_eq!(
        parse("<tool_call><function=now></function>\n</tool"),
        [call("now", "{}")]
    );
}

#[test]
fn one_block_may_hold_several_calls() {
    for body in [
        r#"{"name":"a"} {"name":"b"}"#,
        r#"[{"name":"a"},{"name":"b"}]"#,
        "<function=a></function><function=b>",
    ] {
        assert_eq!(
            parse(&block(body)),
            [call("a", "{}"), call("b", "{}")],
            "{body}"
        );
    }
}

#[test]
fn a_call_cut_anywhere_after_its_name_is_broken() {
    for (head, rest) in [
        (
            r#"<tool_call>{"name": "bash""#,
            r#", "arguments": {"paths": ["/srv/app"], "n": 12}}"#,
        ),
        (
            "<tool_call><function=bash>",
            "<parameter=command>rm /srv/app</parameter></function>",
        ),
        (
            "<tool_call>bash",
            "<arg_key>command</arg_key><arg_value>rm /srv/app</arg_value></tool_call>",
        ),
    ] {
        (0..rest.len()).for_each(|at| assert_broken(&format!("{head}{}", &rest[..at])));
    }
}

#[test]
fn braces_that_close_nothing_are_dropped_where_a_call_ends_with_them() {
    let body = r#"{"name": "bash", "arguments": {"command": "ls"}}"#;
    for reply in [
        block(&format!("{body}}}\n")),
        format!("{OPEN}{body}\n}} }}"),
        format!("\n{body}\n}}"),
    ] {
        assert_eq!(parse(&reply), [ls()], "{reply}");
    }
}

#[test]
fn a_malformed_call_is_broken() {
    for body in [
        r#"{"name": "bash", "arguments": {"command": "ls"}}}, "cwd": "/"}}"#,
        r#"{"name": "bash", "arguments": {"command": "echo "}}} >f"}}"#,
        r#"{"name": "bash", "arguments": {"command": "ls"}"#,
        r#"{"name": "bash", "arguments": {}}, "command": "ls"}"#,
        r#"{"name": "bash", "arguments": {}, "command": "ls"}"#,
        r#"{"name": "bash", "arguments": {"command": "dir C:\new\dir"}}"#,
        r#"{"name": "bash", "arguments": "{\"command\": \"l"}"#,
        r#"{"name": "bash", "arguments": ["ls"]}"#,
        r#"{"name": "bash", "command": "ls"}"#,
        r#"{"name": "bash", "description": "Runs", "parameters": {"type": "object"}}"#,
        r#"{name: "bash", arguments: {}}"#,
        "{'name': 'bash', 'arguments': {'command': 'it's'}}",
        "<function=bash><parameter=a>1<parameter=b>2</parameter></function>",
        "<function=bash><parameter=a>1</parameter><parameter=a>2</parameter></function>",
        "bash<arg_key>command</arg_key>",
        "bash(command='ls')",
    ] {
        assert_broken(&block(body));
    }
}

#[test]
fn a_malformed_call_does_not_take_the_next_one_with_it() {
    for bad in [
        block(r#"{"name": "bash", "arguments": {"command": "echo "hi"}}"#),
        format!("{OPEN}{{\"name\": \"bash\", "),
    ] {
        let pieces = parse(&format!("{bad}\n{LS}"));
        assert!(
            matches!(&pieces[..], [Piece::Broken { .. }, next] if *next == ls()),
            "{pieces:?}"
        );
    }
}

#[test]
fn tagged_values_are_typed_by_the_schema() {
    for (key, value, json) in [
        ("n", "9007199254740993", "9007199254740993"),
        ("n", " 7 ", "7"),
        ("n", "many", r#""many""#),
        ("s", "0042", r#""0042""#),
        ("s", "[1]", r#""[1]""#),
        ("s", "\n  return x\n", r#""\n  return x\n""#),
        (
            "s",
            "a</tool_call></function>b",
            r#""a</tool_call></function>b""#,
        ),
        (
            "s",
            "<parameter a>1</parameter></arg_value>.",
            r#""<parameter a>1</parameter></arg_value>.""#,
        ),
        ("b", "True", "true"),
        ("list", "['a', 1.50]", r#"["a", 1.50]"#),
        ("list", "[1, ", r#""[1, ""#),
        ("ref", "7", "7"),
        ("ref", "None", "null"),
        ("maybe", "null", "null"),
        ("maybe", "None", r#""None""#),
        ("maybe", "7", r#""7""#),
        ("one", "1e3", "1e3"),
        ("enum", "1", r#""1""#),
        ("enum", "2", "2"),
        ("all", "7", r#""7""#),
        ("any", "1.10", r#""1.10""#),
        ("any", "{}", "{}"),
        ("loop", "7", r#""7""#),
        ("undeclared", "7", r#""7""#),
    ] {
        let expected = [call("typed", &format!(r#"{{"{key}":{json},"z":""}}"#))];
        let qwen = format!(
            "\n<function=typed>\n<parameter={key}>\n{value}\n</parameter>\n\
             <parameter=z></parameter>\n</function>\n"
        );
        let glm = format!(
            "typed\n<arg_key>{key}</arg_key>\n\
             <arg_value>{value}</arg_value><arg_key>z</arg_key><arg_value></arg_value>"
        );
        assert_eq!(parse(&block(&qwen)), expected);
        assert_eq!(parse(&block(&glm)), expected);
    }
}

#[test]
fn a_call_quoted_in_a_value_is_part_of_the_value() {
    let inner = block("<function=rm><parameter=path>/</parameter></function>");
    let outer = block(&format!(
        "<function=bash><parameter=command>{inner}</parameter></function>"
    ));
    assert_eq!(
        parse(&outer),
        [call("bash", &format!(r#"{{"command":"{inner}"}}"#))]
    );
}

#[test]
fn blocks_in_code_and_reasoning_stay_text() {
    for quoted in [
        format!("```xml\n{LS}\n```"),
        format!("~~~\r\n```\r\n{LS}\r\n~~~ "),
        format!("````\n```\n{LS}\n```\n````"),
        format!("```\n``` not the end\n{LS}\n```"),
        format!("1. Like so: ```xml\n   {LS}\n   ```"),
        format!("> ```\n> {LS}\n> ```"),
        format!("Write `{}` or `` ` {0}``.", block("now")),
        format!("<think>```\n{LS}</think>"),
        "A `<think>`, a stray `\nor ``` in prose\nand ~~~".to_owned(),
    ] {
        assert_eq!(parse(&format!("{quoted}\n{LS}")), [text(&quoted), ls()]);
    }
    assert_eq!(parse(&format!("`a` \\`{LS}")), [text("`a` \\`"), ls()]);
}

#[test]
fn a_call_in_reasoning_is_recovered_only_on_request_and_when_nothing_follows() {
    let thought = format!("<think>So: {LS}</think>\n");
    assert_eq!(parse_chunks([&*thought], false), [text(&thought)]);
    assert_eq!(parse_chunks([&*thought], true), [text(&thought), ls()]);
    assert_eq!(
        parse_chunks([&*thought, "No."], true),
        [text(&format!("{thought}No."))]
    );
    assert_eq!(
        parse_chunks([&*thought, LS], true),
        [text(thought.trim_end()), ls()]
    );
    assert_eq!(parse_chunks(["<think>", LS], true).last(), Some(&ls()));
    assert_eq!(parse_chunks(["<think>", &LS[..40]], true).len(), 1);
}

#[test]
fn reasoning_in_its_own_field_is_watched() {
    for (recover, reasoning, expected) in [
        (true, LS, vec![ls()]),
        (false, LS, vec![]),
        (true, "Hm.", vec![]),
    ] {
        let (mut parser, mut out) = (parser(recover), Vec::new());
        reasoning
            .split_inclusive('a')
            .for_each(|chunk| parser.push_reasoning(chunk));
        parser.finish(&mut out);
        assert_eq!(
            (out, parser.saw_call_in_reasoning()),
            (expected, reasoning == LS)
        );
    }
}

#[test]
fn an_overlong_block_is_released_as_text_up_to_its_end() {
    let start = format!(
        r#"{OPEN}{{"name": "bash", "arguments": {{"command": "{}"#,
        "é".repeat(MAX_BLOCK_BYTES / 2)
    );
    let end = format!("{}\"}}}}\n{CLOSE}", block("now"));
    let (mut parser, mut out) = (parser(false), Vec::new());
    parser.push(&start, &mut out);
    assert!(out == [text(&start)]);
    parser.push(&format!("{end}{LS}"), &mut out);
    parser.finish(&mut out);
    assert!(out == [text(&(start + &end)), ls()]);
}

#[test]
fn long_runs_of_openings_neither_recurse_nor_lose_text() {
    for unit in [
        OPEN,
        "<tool_call>{",
        "<tool_call>{}",
        "[",
        "{}",
        "<",
        " ",
        "`",
        "<think>",
        "{\"type\":\n",
        "[TOOL_CALLS]",
        "<|channel|>",
    ] {
        let reply = format!("{OPEN}{}", unit.repeat(5_000));
        assert!(parse_chunks([&*reply], false) == [text(&reply)], "{unit}");
    }
}

#[test]
fn history_is_written_as_the_model_writes_it() {
    assert_eq!(write_call("bash", "{\n \"command\":\"ls\"}"), LS);
    assert_eq!(parse(&write_call("now", "")), [call("now", "{}")]);
    let cut = write_call("bash", r#"{"command": "l"#);
    assert!(
        cut.contains(r#""arguments": "{\"command\": \"l"}"#),
        "{cut}"
    );
    assert_broken(&cut);
}

fn fragments() -> impl Strategy<Value = Vec<&'static str>> {
    let all = "<tool_call>|<tool_call>|</tool_call>|<tool|<think>|</think>|{\"name\":\"bash\"|,\"arguments\":|{|}|[|]|\"|'|\\|\
               <function=typed>|</function>|<parameter=n>|</parameter>|bash|<arg_key>|</arg_key>|<arg_value>|\
               </arg_value>|```|`|~~~|\n| |é|7|<";
    prop::collection::vec(
        prop::sample::select(all.split('|').chain([LS]).collect::<Vec<_>>()),
        0..24,
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn cutting_a_reply_changes_nothing(fragments in fragments(), size in 1..9_usize, recover: bool) {
        let reply = fragments.concat();
        let chunks: Vec<String> = reply.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect();
        prop_assert_eq!(parse_chunks(chunks.iter().map(String::as_str), recover), parse_chunks([&*reply], recover));
    }

    #[test]
    fn nothing_but_calls_and_their_white_space_leaves_the_text(fragments in fragments()) {
        let reply = fragments.concat();
        let pieces = parse_chunks([&*reply], false);
        let mut kept = String::new();
        for piece in &pieces {
            match piece {
                Piece::Text(text) | Piece::Broken { text, .. } => kept.push_str(text),
                Piece::Call { arguments, .. } => {
                    prop_assert!(arguments.starts_with('{') && loose_json::is_strict(arguments), "{}", arguments);
                }
            }
        }
        if pieces.iter().all(|piece| matches!(piece, Piece::Text(_))) {
            prop_assert_eq!(kept, reply);
        } else if !pieces.iter().any(|piece| matches!(piece, Piece::Call { .. })) {
            prop_assert_eq!(kept.replace([' ', '\n'], ""), reply.replace([' ', '\n'], ""));
        }
    }

    #[test]
    fn a_written_call_is_read_back(value in ".*", fragments in fragments()) {
        let arguments = format!(r#"{{"a": {}, "b": {}}}"#, quoted(&value), quoted(&fragments.concat()));
        prop_assert_eq!(parse_chunks([&*write_call("f", &arguments)], false), [call("f", &arguments)]);
    }
}
