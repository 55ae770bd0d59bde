//! What is put right, and what is left as it was written.

use toolgate_mend::{Tool, free_text, loops::is_polling, tool_named};

#[test]
fn a_name_is_mended_only_if_one_tool_can_be_meant() {
    let names = [
        "Bash",
        "TaskCreate",
        "Grep",
        "grep",
        "read_file",
        "mcp__git__log",
        "mcp__git__search",
        "mcp__mail__search",
    ];
    for (written, meant) in [
        ("bash", Some("Bash")),
        (" `BASH` ", Some("Bash")),
        ("functions.Bash:0", Some("Bash")),
        ("Bash<|channel|>commentary", Some("Bash")),
        ("<tool_call>\nBash\n<parameter", Some("Bash")),
        (
            "assistant<|channel|>commentary to=functions.Bash",
            Some("Bash"),
        ),
        ("<function=Bash>", Some("Bash")),
        ("[TOOL_CALLS]bash", Some("Bash")),
        ("default_api:read_file()", Some("read_file")),
        ("task_create", Some("TaskCreate")),
        ("Task Create", Some("TaskCreate")),
        ("read-file", Some("read_file")),
        ("log", Some("mcp__git__log")),
        ("git.search", Some("mcp__git__search")),
        ("mcp_mail_search", Some("mcp__mail__search")),
        ("grep", Some("grep")),
        ("functions.Grep", Some("Grep")),
        ("GREP", None),
        ("search", None),
        ("file", None),
        ("slack.bash", None),
        ("Bash script", None),
        ("Bas", None),
        ("", None),
    ] {
        assert_eq!(tool_named(written, names), meant, "{written}");
    }
}

const SCHEMA: &str = r##"{"required": ["id"], "$defs": {"step": {"type": "object", "properties": {
        "n": {"type": "integer"}, "on": {"type": "boolean"}, "steps": {"type": "array", "items": {"$ref": "#/$defs/step"}}}}},
    "properties": {
        "id": {"type": "string"}, "max_size": {"type": "number"}, "step": {"$ref": "#/$defs/step"},
        "either": {"type": ["string", "integer"]}, "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "unit": {"enum": ["celsius", "in_progress"]}, "pair": {"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}]},
        "counts": {"type": "object", "additionalProperties": {"type": "integer"}}, "any": {}}}"##;

fn mended(written: &str, accepts: &dyn Fn(&str) -> bool, is_codex: bool) -> Option<String> {
    let tool = Tool {
        name: "run",
        parameters: Some(SCHEMA),
        is_freeform: false,
        reads_only_integers: is_codex,
        accepts,
    };
    tool.mend(written).map(|(arguments, _)| arguments)
}

#[test]
fn refused_values_get_the_schemas_types_at_any_depth() {
    for (written, meant) in [
        (r#"{"id": 1.10}"#, r#"{"id":"1.10"}"#),
        (
            r#"{"max_size": " 9007199254740993 "}"#,
            r#"{"max_size":9007199254740993}"#,
        ),
        (
            r#"{"step": "{'steps': [{'n': '2.0', 'on': 'TRUE'}]}"}"#,
            r#"{"step":{"steps":[{"n":2,"on":true}]}}"#,
        ),
        (
            r#"{"pair": [7, "7"], "counts": {"a": "1"}}"#,
            r#"{"pair":["7",7],"counts":{"a":1}}"#,
        ),
        (
            r#"{"maybe": "None", "step": null, "max_size": ""}"#,
            r#"{"maybe":null}"#,
        ),
        (
            r#"{"unit": "In Progress", "maxSize": 1}"#,
            r#"{"unit":"in_progress","max_size":1}"#,
        ),
        (r#""{\"id\": \"a\"}""#, r#"{"id": "a"}"#),
        ("```json\n{'id': 'a\nb',}\n```", r#"{"id": "a\nb"}"#),
        (
            r#"{"name": "run", "arguments": {"id": 7}}"#,
            r#"{"id":"7"}"#,
        ),
    ] {
        let accepts = |arguments: &str| arguments == meant;
        assert_eq!(mended(written, &accepts, false).as_deref(), Some(meant));
    }
}

#[test]
fn nothing_is_guessed_or_completed() {
    for written in [
        r#"{"id": "a"#,
        r#"{"id": "a", "step": "{\"n\": 1"}"#,
        r#"{"id": null}"#,
        r#"{"id": ["a"]}"#,
        r#"{"id": "[1]", "either": "7", "any": "{}"}"#,
        r#"{"max_size": "007"}"#,
        r#"{"max_size": "1,5"}"#,
        r#"{"step": {"n": 1.5, "on": "yes"}}"#,
        r#"{"pair": "a"}"#,
        r#"{"pair": "[\"C:\\temp\", 1]"}"#,
        r#"{"unit": "none"}"#,
        r#"{"max_size": 1, "maxSize": 2}"#,
        r#"{"other": {"id": "a"}}"#,
    ] {
        assert_eq!(mended(written, &|_| false, false), None, "{written}");
    }
}

#[test]
fn a_whole_number_loses_its_point_where_an_integer_is_read() {
    let written = r#"{"id": "1.0", "max_size": 4.00, "step": {"n": 2.0}, "any": 3.0}"#;
    for (is_codex, size) in [(false, "4.00"), (true, "4")] {
        let meant = format!(r#"{{"id":"1.0","max_size":{size},"step":{{"n":2}},"any":3.0}}"#);
        assert_eq!(mended(written, &|_| true, is_codex), Some(meant));
    }
    assert_eq!(mended(r#"{"max_size": 0.05}"#, &|_| true, true), None);
}

#[test]
fn a_patch_loses_what_is_around_it_and_nothing_else() {
    let patch = "*** Begin Patch\n*** Add File: a.md\n+```\n+cd a && ls\n+```\n*** End Patch";
    let input = |text: String| serde_json::json!({"input": text}).to_string();
    let shell = format!("apply_patch <<'EOF'\n{patch}\nEOF\n");
    for written in [
        patch.to_owned(),
        input(format!("Here:\n```diff\n{patch}\n```\nDone.")),
        input(shell.clone()),
        input(input(patch.to_owned())),
        serde_json::json!({"diff": patch}).to_string(),
        serde_json::json!({"command": ["bash", "-lc", shell]}).to_string(),
    ] {
        assert_eq!(
            free_text("apply_patch", "", &written).as_deref(),
            Some(patch),
            "{written}"
        );
    }
    for text in [
        format!("{patch}\n"),
        format!("cd sub && {shell}"),
        format!("pushd sub; {shell}"),
        format!("{shell}rm old.md"),
        format!("{patch}\n{patch}\n```"),
        "```\n*** Begin Patch\n*** Delete File: a".to_owned(),
    ] {
        assert_eq!(
            free_text("apply_patch", "", &input(text.clone())),
            Some(text)
        );
    }
    for key in ["patch", "input"] {
        let elsewhere = serde_json::json!({key: patch, "workdir": "sub"}).to_string();
        assert_eq!(free_text("apply_patch", "", &elsewhere), None);
    }
    assert_eq!(
        free_text("apply_patch", "", r#"{"input": "*** Begin"#),
        None
    );
    let fenced = "```js\nrun()\n```";
    assert_eq!(
        free_text("exec", "```lark", fenced).as_deref(),
        Some("run()")
    );
    assert_eq!(free_text("post", "", fenced).as_deref(), Some(fenced));
}

#[test]
fn waiting_is_told_from_going_round() {
    for (name, arguments, result, polls) in [
        ("BashOutput", "{}", "", true),
        ("write_stdin", r#"{"chars":""}"#, "", true),
        ("Bash", r#"{"command":"sleep 5; cat log"}"#, "", true),
        ("get_job", "{}", r#"{"state":"IN_PROGRESS"}"#, true),
        ("Bash", r#"{"command":"git status"}"#, "clean", false),
        ("Edit", "{}", "The text was not found.", false),
        ("Bash", "{}", "web-1 0/1 ContainerCreating", true),
        ("Bash", "{}", "Running 3 tests\n1 failed", false),
        ("Read", r#"{"path":"src/watch.ts"}"#, "No such file", false),
        ("get_details", "{}", "{}", false),
    ] {
        assert_eq!(is_polling(name, arguments, result), polls, "{name}");
    }
}
