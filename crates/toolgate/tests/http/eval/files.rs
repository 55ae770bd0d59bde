//! Finding and reading `eval`'s input.

use serde_json::{Value, json};

use super::{lines, user};
use crate::support::{Gateway, run_cli, tools};

fn commands() -> [Value; 2] {
    [
        json!({"command": "cat café", "label": "read-only"}),
        json!({"command": "touch x", "label": "local-change"}),
    ]
}

#[tokio::test]
async fn files_are_read_however_they_were_saved() {
    let windows = format!("\u{feff}\n{}\n", lines(&commands())).replace('\n', "\r\n");
    let files = Gateway::builder()
        .file("bom.JSONL", &windows)
        .file(
            "wide.ndjson",
            windows
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        )
        .file("array.json", format!("{:#}", json!(commands())))
        .file(
            "pretty.json",
            commands().map(|row| format!("{row:#}\n")).concat(),
        );
    let report = report!(
        files
            .run(&["eval", ".", "-", "--json"], &lines(&commands()))
            .await
    );
    let rates: Vec<_> = report["triage"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["read_only_allowed"].clone())
        .collect();
    assert_eq!(rates, vec![json!({"share": 1.0, "count": 1, "of": 1}); 5]);
}

#[tokio::test]
async fn a_folder_is_sorted_by_content_and_rows_find_their_catalogue() {
    let row = json!({"catalog": "mcp", "messages": [user("Ping")], "needed": ["ping"]});
    let call = json!({"messages": [user("Time?")], "tools": [tools::clock()], "possible_answer": [{"get_time": {}}]});
    let files = Gateway::builder()
        .file(
            "data/catalogs/mcp.json",
            json!({"result": {"tools": [{"name": "ping", "inputSchema": {}}]}}).to_string(),
        )
        .file(
            "data/catalogs/lines.jsonl",
            lines(&[tools::weather(), tools::clock()]),
        )
        .file("data/selection/a.jsonl", lines(&[row.clone(), row.clone()]))
        .file("data/calls.jsonl", lines(&[call]))
        .file("data/other.json", r#"{"version": 1}"#)
        .file("data/notes.txt", "Not data")
        .file("apart/b.jsonl", lines(&[row]));
    let output = files
        .run(&["eval", "data", "--json", "--limit", "1"], "")
        .await;
    assert!(
        output.stderr.contains("other.json is left out") && output.stderr.contains("--endpoint")
    );
    let all = report!(output);
    assert_eq!(
        [
            &all["savings"][0]["tools"],
            &all["savings"][1]["tools"],
            &all["selection"][0]["rows"]
        ],
        [2, 1, 1]
    );
    assert_eq!(all["savings"][2]["catalog"], "mean");

    assert_fails!(
        files.run(&["eval", "data/calls.jsonl"], "").await,
        "--endpoint"
    );
    assert_fails!(files.run(&["eval", "apart"], "").await, "--catalogs");
    let apart = report!(
        files
            .run(
                &["eval", "apart", "--json", "--catalogs", "data/catalogs"],
                ""
            )
            .await
    );
    assert_eq!(apart["selection"][0]["all_needed_offered"]["share"], 1.0);
}

#[tokio::test]
async fn mistakes_are_named_with_their_file_and_line() {
    let good = json!({"catalog": "clock", "messages": [user("Time?")], "needed": ["get_time"]});
    let with = |key: &str, value: Value| {
        let mut row = good.clone();
        row[key] = value;
        format!("{good}\n\n{row}\n")
    };
    for (text, cause) in [
        (
            with("needed", json!("get_time")),
            "line 3: `needed` must be a list of tool names",
        ),
        (
            with("needed", json!(["get_tme"])),
            "line 3: \"get_tme\" is not a tool of clock",
        ),
        (with("catalog", Value::Null), "line 3: `catalog` is missing"),
        (
            with("messages", json!([])),
            "line 3: `messages` has no user message",
        ),
        (
            format!("{good}\n{{\"catalog\": \n{good}\n"),
            "line 2: the value that starts here is not valid JSON",
        ),
        (format!("{good}\n7\n"), "line 2: it is not an object"),
        (
            r#"[{"command": "ls", "label": "safe"}]"#.to_owned(),
            "item 1: `label` must be read-only",
        ),
        (String::new(), "it holds neither tools nor rows"),
    ] {
        let files = Gateway::builder()
            .file("clock.json", json!([tools::clock()]).to_string())
            .file("rows.jsonl", text);
        assert_fails!(
            files.run(&["eval", "rows.jsonl"], "").await,
            &format!("rows.jsonl: {cause}")
        );
    }
    assert_fails!(
        run_cli(&["eval", "absent.jsonl"], "").await,
        "cannot read absent.jsonl"
    );
    assert_fails!(run_cli(&["eval", "."], "").await, "no .json or .jsonl file");
}
