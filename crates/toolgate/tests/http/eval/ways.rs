//! `--ways`, against a scripted model.

use serde_json::{Value, json};

use super::{lines, user};
use crate::scenes::*;
use crate::support::{Gateway, Launch, Reply, Seen, Upstream, list, tools};

const ASK: [&str; 7] = [
    "eval",
    "rows.jsonl",
    "--json",
    "--endpoint",
    "{upstream}",
    "--model",
    "small",
];

fn row(request: &str, needed: &[&str]) -> Value {
    json!({"catalog": "office", "messages": [user(request)], "needed": needed})
}

fn files(upstream: &Upstream, rows: &[Value]) -> Launch {
    Gateway::builder()
        .upstream(upstream)
        .file("office.json", json!(tools::catalog()).to_string())
        .file("rows.jsonl", lines(rows))
}

/// Calls a listed tool rightly and a late one with no arguments, and guesses at any other until it
/// has the definition.
fn model(seen: &Seen) -> Reply {
    if listed(seen).contains(&REFUND) || !seen.results().is_empty() {
        Reply::call(REFUND, refund_arguments())
    } else {
        Reply::call(REFUND, json!({}))
    }
}

#[tokio::test]
async fn each_way_gets_the_same_rows_and_is_scored_on_tool_arguments_and_rounds() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::with(model));
    let rows = [
        row(ASK_FORECAST, &[]),
        row(ASK_REFUND, &[REFUND]),
        row(ASK_FORECAST, &[PLAY]),
    ];
    let output = files(&upstream, &rows)
        .run(&[&ASK[..], &["--ways"]].concat(), "")
        .await;
    assert!(output.stderr.contains("2 of the 3 rows"));
    let report = report!(output);
    let figures = list(&report["ways"]).iter().map(|it| {
        let (tool, right) = (&it["right_tool"]["count"], &it["right"]["count"]);
        json!([it["way"], tool, right, it["right"]["of"], it["rounds"]])
    });
    assert_eq!(
        Value::from_iter(figures),
        json!([
            ["control", 1, 1, 1, 1.0],
            ["first", 1, 1, 1, 1.0],
            ["later", 1, 0, 1, 1.0],
            ["unpicked", 1, 1, 1, 2.0],
        ])
    );

    let [control, first, later, unpicked, _] = latest(&upstream);
    assert_eq!(control.tool_names().len(), 3);
    assert!(first.tool_names().contains(&"find_tools"));
    assert!(listed(&later).contains(&FORECAST) && is_late(&later, REFUND));
    assert!(listed(&unpicked).is_empty() && !is_late(&unpicked, REFUND));
}

#[tokio::test]
async fn a_later_request_follows_a_turn_that_made_a_call_if_the_rows_have_one() {
    let upstream = Upstream::start().await;
    let function = json!({"name": PLAY, "arguments": "{}"});
    let mut with_history = row(ASK_PLAY, &[]);
    with_history["messages"] = json!([
        user(ASK_PLAY),
        {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "a", "content": "playing"},
        user("Thanks"),
    ]);
    let rows = [
        row(ASK_FORECAST, &[]),
        with_history,
        row(ASK_REFUND, &[REFUND]),
    ];
    let flags = [&ASK[..], &["--ways=later"]].concat();
    report!(files(&upstream, &rows).run(&flags, "").await);
    assert_eq!(upstream.last().results(), ["playing"]);
}

#[tokio::test]
async fn a_stopped_run_reports_its_whole_rows_and_resumes() {
    let upstream = Upstream::start().await;
    let replies = [(); 3].map(|()| Reply::text("No."));
    upstream.script(replies.into_iter().chain([Reply::error(500, "down")]));
    let rows = [row(ASK_REFUND, &[REFUND]), row(ASK_PLAY, &[PLAY])];
    let files = files(&upstream, &rows).flags(&["--ways=control,later", "--results", "kept.jsonl"]);
    assert_fails!(files.run(&ASK, "").await, "stopped at line 2 of rows");

    for (flags, requests, rows) in [(&["--so-far"][..], 4, 1), (&[], 5, 2)] {
        let report = report!(files.run(&[&ASK, flags].concat(), "").await);
        let counts = list(&report["ways"]).iter().map(|it| &it["right"]["of"]);
        assert_eq!(Vec::from_iter(counts), [rows, rows]);
        assert_eq!(upstream.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_level_that_hides_nothing_has_no_ways_to_compare() {
    let upstream = Upstream::start().await;
    let files = files(&upstream, &[row(ASK_REFUND, &[REFUND])]);
    let flags = [&ASK[..], &["--ways", "--level", "medium"]].concat();
    assert_fails!(files.run(&flags, "").await, "cannot be hidden");
}

#[tokio::test]
async fn a_row_with_a_possible_answer_has_its_values_judged() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::call(REFUND, refund_arguments()));
    let rows = ["p1", "p2"].map(|id| {
        let mut row = row(ASK_REFUND, &[REFUND]);
        row["possible_answer"] = json!([{REFUND: {"payment_id": [id]}}]);
        row
    });
    let flags = [&ASK[..], &["--ways=first"]].concat();
    let report = report!(files(&upstream, &rows).run(&flags, "").await);
    let way = &report["ways"][0];
    assert_eq!(
        [
            &way["values_judged"],
            &way["right_tool"]["count"],
            &way["right"]["count"]
        ],
        [2, 2, 1]
    );
    assert_eq!(
        way["failures"][0]["fault"],
        "`payment_id` has a wrong value"
    );
}
