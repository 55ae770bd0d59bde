//! The dialects with marks of their own, and calls that lack a mark.

use super::*;

const JSON: &str = r#"{"command": "ls"}"#;

/// Ways to write `bash(command: "ls")`, with `@` for its arguments as JSON.
const SPELLINGS: [&str; 31] = [
    "[TOOL_CALLS]bash[ARGS]@",
    "[TOOL_CALLS]bash@</s>",
    "[TOOL_CALLS]bash[CALL_ID]a1b2c3d4e[ARGS]@",
    r#"[TOOL_CALLS] [{"name": "bash", "arguments": @, "id": "a1b2c3d4e"}]"#,
    "bash[ARGS]@",
    "<minimax:tool_call>\n<invoke name=\"bash\">\n<parameter name=\"command\">ls</parameter>\n\
     </invoke>\n</minimax:tool_call>",
    "<invoke name='bash'><parameter name=command>ls</parameter></invoke></minimax:tool_call>",
    "<tool_calls>\n{\"name\": \"bash\", \"arguments\": @}\n</tool_calls>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.bash:0<|tool_call_argument_begin|>@<|tool_call_end|><|tool_calls_section_end|>",
    "<|tool_call_begin|> bash:12 <|tool_call_argument_begin|> @ <|tool_call_end|>",
    "<|tool_call_start|>[bash(command=\"ls\")]<|tool_call_end|>",
    "<|tool_call_start|>bash(command='''ls''',)",
    r#"<|tool_call_start|>[{"name": "bash", "arguments": @}]<|tool_call_end|>"#,
    "[bash(command='ls')]<|tool_call_end|>",
    "<|python_start|>[bash(command = 'ls')]<|python_end|>",
    r#"<|python_tag|>{"name": "bash", "parameters": @}<|eom_id|>"#,
    "<function=bash>@</function>",
    "<|channel|>commentary to=functions.bash <|constrain|>json<|message|>@<|call|>",
    "<|channel|>analysis to=functions.bash code<|message|>@",
    "<|start|>assistant to=functions.bash<|channel|>commentary json<|message|>@<|call|>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash<｜tool▁sep｜>@<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "<｜tool▁call▁begin｜>function<｜tool▁sep｜>bash\n```json\n@\n```<｜tool▁call▁end｜>",
    "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"bash\">\n<｜DSML｜parameter name=\"command\" \
     string=\"true\">ls</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>",
    "<|tool_call>call:bash{command:<|\"|>ls<|\"|>}<tool_call|>",
    "<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>",
    "<function=bash><parameter=command>ls</parameter></function>\n</tool_call>",
    "<function=\"bash\"><parameter=command>ls</parameter></tool_call>",
    "bash<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
    "{\"name\": \"bash\", \"arguments\": @}\n</tool_call>",
    r#"{"type": "function", "function": {"name": "bash", "arguments": @}}</tool_call>"#,
    r#"<tool_call><invoke name="bash"><parameter name="command">ls</parameter></invoke></tool_call>"#,
];

fn spellings() -> impl Iterator<Item = String> {
    SPELLINGS.iter().map(|it| it.replace('@', JSON))
}

/// The pieces, with the arguments in one spacing.
fn read(reply: &str) -> Vec<Piece> {
    let spaced = |piece| match piece {
        Piece::Call { name, arguments } => call(&name, &loose_json::spaced(&arguments)),
        other => other,
    };
    parse(reply).into_iter().map(spaced).collect()
}

#[test]
fn every_spelling_is_a_call_alone_twice_and_between_texts() {
    for one in spellings() {
        assert_eq!(read(&one), [ls()], "{one}");
        assert_eq!(read(&format!("{one}\n{one}\n")), [ls(), ls()], "{one}");
        let between = read(&format!("Look.\n{one} Done."));
        assert_eq!(between, [text("Look."), ls(), text(" Done.")], "{one}");
    }
}

#[test]
fn every_spelling_stays_text_in_code_and_in_reasoning() {
    for one in spellings() {
        let inline = one.replace(['\n', '`'], "");
        for quoted in [
            format!("````\n{one}\n````"),
            format!("Write `{inline}`."),
            format!("<think>{one}</think>"),
            format!("[THINK]{one}[/THINK]"),
        ] {
            assert_eq!(parse(&quoted), [text(&quoted)]);
        }
    }
}

#[test]
fn every_spelling_is_broken_when_cut_in_its_value() {
    for one in spellings() {
        let key = one.find("command").unwrap();
        let value = key + one[key..].find("ls").unwrap();
        assert_broken(&one[..=value]);
    }
}

#[test]
fn a_block_of_any_dialect_may_hold_several_calls() {
    let kimi = |n| {
        format!(
            "<|tool_call_begin|>functions.f:{n}<|tool_call_argument_begin|>{{}}<|tool_call_end|>"
        )
    };
    for reply in [
        format!("<|tool_calls_section_begin|>{}{}<|tool_calls_section_end|>", kimi(0), kimi(1)),
        r#"<minimax:tool_call><invoke name="f"></invoke><invoke name="f"></invoke></minimax:tool_call>"#.into(),
        "<|tool_call_start|>[f(), f()]<|tool_call_end|>".into(),
        "<|tool_call_start|>f(), f()<|tool_call_end|>".into(),
        r#"<|python_tag|>{"name": "f"}; {"name": "f"}"#.into(),
        "[TOOL_CALLS]f[ARGS]{}[TOOL_CALLS]f[ARGS]{}".into(),
    ] {
        assert_eq!(parse(&reply), [call("f", "{}"), call("f", "{}")], "{reply}");
    }
}

#[test]
fn a_reply_that_is_only_calls_needs_no_marks() {
    let bare = format!(r#"{{"name": "bash", "parameters": {JSON}}}"#);
    for (reply, count) in [
        (format!("\n{bare}\n"), 1),
        (format!(r#"{{"arguments": {JSON}, "name": "bash"}}"#), 1),
        (format!("[{bare}, {bare}]"), 2),
        (format!("{bare}; {bare}\n{bare}"), 3),
        ("[bash(command='ls'), bash(command='ls')]".to_owned(), 2),
    ] {
        assert_eq!(read(&reply), vec![ls(); count], "{reply}");
    }
    let thought = "<think>Hm.</think>";
    assert_eq!(read(&format!("{thought}\n{bare}")), [text(thought), ls()]);
}

#[test]
fn a_call_with_no_marks_may_end_a_reply() {
    let bare = format!(r#"{{"name": "bash", "arguments": {JSON}}}"#);
    for (words, space) in [
        ("Let me look", "\n\n"),
        ("I will look.", " "),
        ("Here:", ""),
    ] {
        assert_eq!(
            read(&format!("{words}{space}{bare}\n")),
            [text(words), ls()]
        );
        let more = format!("{words}{space}{bare}\nShall I?");
        assert_eq!(parse(&more), [text(&more)]);
    }
}

#[test]
fn what_only_looks_like_a_call_keeps_every_byte() {
    for reply in [
        r#"{"name": "Ada", "arguments": {}}"#,
        r#"{"arguments": {}, "name": "Ada"}"#,
        r#"{"name": "bash", "version": 5}"#,
        r#"{"name": "bash", "arguments": {}, "note": "an example"}"#,
        r#"{"name": "bash", "parameters": {"type": "object", "properties": {}}}"#,
        r#"{"name": "bash", "arguments": {}} would do it."#,
        r#"You could send {"name": "bash", "arguments": {}}"#,
        "[bash(command='ls')] would do it.",
        "[print(1)]",
        "[bash](https://example.com)",
        "bash is a shell.\nbook\nto=do",
        "The [TOOL_CALLS] token, the <function=bash> tag and <|end|> are marks.",
        "<function=rm><parameter=path>/</parameter></function>",
        "<invoke name=\"rm\"></invoke>",
    ] {
        assert_eq!(parse(reply), [text(reply)]);
    }
}

#[test]
fn an_answer_in_json_streams_on() {
    for start in [r#"{"name": "Ada", "#, r#"{"title":"#, "[1,", "bashful"] {
        let (mut parser, mut out) = (parser(false), Vec::new());
        parser.push(start, &mut out);
        assert_eq!(out, [text(start.trim_end())]);
    }
}

#[test]
fn python_literals_become_json() {
    for (literal, json) in [
        ("[True, None, -1.50, (1, 2)]", "[true, null, -1.50, [1, 2]]"),
        ("{'a': {\"b\": ''}}", r#"{"a": {"b": ""}}"#),
        (r"'it\'s \x41\u00e9\ud83d\ude00\n\d'", r#""it's Aé😀\n\\d""#),
        (r"r'\n'", r#""\\n""#),
        ("\"\"\"a \"b\", c=)]\n\"\"\"", r#""a \"b\", c=)]\n""#),
        ("'<|tool_call_end|>'", r#""<|tool_call_end|>""#),
    ] {
        let reply = format!("<|tool_call_start|>[typed(any={literal})]<|tool_call_end|>");
        assert_eq!(
            parse(&reply),
            [call("typed", &format!(r#"{{"any":{json}}}"#))]
        );
    }
    for arguments in ["'ls'", "command=ls", "command='a' + 'b'", "a=1, a=2"] {
        assert_broken(&format!(
            "<|tool_call_start|>[bash({arguments})]<|tool_call_end|>"
        ));
    }
}

#[test]
fn gemmas_strings_are_raw_and_its_keys_bare() {
    let reply = "<|tool_call>call:f{a:[1,<|\"|>x:\"}<|\"|>],b:{c:true}}<tool_call|>";
    assert_eq!(
        parse(reply),
        [call("f", r#"{"a":[1,"x:\"}"],"b":{"c":true}}"#)]
    );
}

#[test]
fn a_blank_value_is_left_out_unless_it_fits_or_is_required() {
    let book = |key: &str, value: &str| {
        parse(&format!(
            "<function=book><parameter={key}>{value}</parameter></function>"
        ))
    };
    for (key, value, arguments) in [
        ("pets", "", "{}"),
        ("pets", "None", "{}"),
        ("pets", " null ", "{}"),
        ("view", "", "{}"),
        ("view", "sea", r#"{"view":"sea"}"#),
        ("floor", "", r#"{"floor":null}"#),
        ("remark", "", r#"{"remark":""}"#),
        ("remark", "None", r#"{"remark":"None"}"#),
    ] {
        assert_eq!(book(key, value), [call("book", arguments)], "{key}={value}");
    }
    assert!(matches!(&book("nights", "")[..], [Piece::Broken { .. }]));
    let python = parse("[book(nights=2, pets=None, floor=None)]");
    assert_eq!(python, [call("book", r#"{"nights":2,"floor":null}"#)]);
}

#[test]
fn harmony_reasoning_is_set_apart_and_its_marks_are_dropped() {
    let reply = "<|channel|>analysis<|message|>a \
        <|b<|end|><|start|>assistant<|channel|>final<|message|>Hi.<|return|>";
    assert_eq!(parse(reply), [text("Hi.")]);
    let mut parser = parser(false);
    parser.push(reply, &mut Vec::new());
    assert_eq!(parser.take_reasoning(), "a <|b");
    let opened = "Hi.<|end|><|start|>assistant<|channel|>final<|message|>";
    assert_eq!(parse(opened), [text("Hi.")]);
    assert_eq!(
        read(&format!(
            " to=functions.bash<|channel|>commentary<|message|>{JSON}"
        )),
        [ls()]
    );
}

#[test]
fn calls_before_a_lone_closing_think_tag_are_drafts() {
    let open = LS.strip_suffix("}}\n</tool_call>").unwrap();
    for (reply, recover, drafts) in [
        (format!("{LS} or {LS}</think>{LS}"), false, 2),
        (format!("{open} no</think>{LS}"), false, 1),
        (format!("{LS}</think>"), false, 1),
        (format!("{LS}</think>"), true, 0),
        (format!("{LS}</think>Which?"), true, 1),
        (format!("</think>{LS}</think>"), false, 0),
        (format!("<think></think>{LS}</think>"), false, 0),
        (format!("{LS} ends with `</think>`"), false, 0),
        (write_call("bash", r#"{"command": "</think>"}"#), false, 0),
    ] {
        let (mut parser, mut out) = (parser(recover), Vec::new());
        parser.push(&reply, &mut out);
        parser.finish(&mut out);
        assert_eq!(parser.drafts(), drafts, "{reply}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn spliced_spellings_give_only_whole_objects(
        parts in prop::collection::vec((0..SPELLINGS.len(), 0..60_usize, 0..200_usize), 1..5),
    ) {
        let part = |(which, from, length): (usize, _, _)| {
            SPELLINGS[which].chars().skip(from % 40 * (from % 2)).take(length).collect::<String>()
        };
        let reply = parts.into_iter().map(part).collect::<String>().replace('@', JSON);
        for piece in parse_chunks([&*reply], true) {
            if let Piece::Call { arguments, .. } = piece {
                let is_object = arguments.starts_with('{') && loose_json::is_strict(&arguments);
                prop_assert!(is_object, "{}", arguments);
            }
        }
    }
}
