//! Call accuracy against a scripted model.

use serde_json::{Value, json};

use super::{lines, user};
use crate::support::{Gateway, Reply, Upstream, list, tools};

const ASK: [&str; 7] = [
    "eval",
    "rows.jsonl",
    "--json",
    "--endpoint",
    "{upstream}",
    "--model",
    "small",
];

fn case(id: usize, category: &str) -> Value {
    let stops = json!([[{"name": ["Bergen"], "nights": [2, ""]}], ""]);
    let answer =
        json!([{"get_weather": {"city": ["New York", "NYC"], "days": [3, ""], "stops": stops}}]);
    let messages = [user(&format!("Weather, número {id}"))];
    json!({"id": id, "category": category, "messages": messages, "tools": [tools::weather()], "possible_answer": answer})
}

fn cases(count: usize) -> String {
    lines(&(0..count).map(|id| case(id, "one")).collect::<Vec<_>>())
}

fn weather(arguments: Value) -> Reply {
    Reply::call("get_weather", arguments)
}

#[tokio::test]
async fn calls_are_scored_against_the_accepted_values() {
    let replies = [
        (weather(json!({"city": "new-york", "days": 3.0})), None),
        (
            weather(json!({"city": "NYC", "stops": [{"name": "bergen"}]})),
            None,
        ),
        (
            weather(json!({"city": "NYC", "stops": [{"nights": 2}]})),
            Some("`stops` has a wrong value"),
        ),
        (
            weather(json!({"city": "NYC", "days": "3"})),
            Some("`days` has a wrong value"),
        ),
        (
            weather(json!({"city": "NYC", "unit": "celsius"})),
            Some("`unit` is not expected"),
        ),
        (weather(json!({})), Some("`city` is missing")),
        (
            Reply::call("get_weather", "{\"city\":"),
            Some("the arguments are not a JSON object"),
        ),
        (
            Reply::call("get_time", json!({})),
            Some("get_time was called instead of get_weather"),
        ),
        (Reply::text("Sunny"), Some("0 calls instead of 1")),
        (
            Reply::error(400, "too long"),
            Some("400 Bad Request: too long"),
        ),
    ];
    let upstream = Upstream::start().await;
    upstream.script(replies.iter().map(|(reply, _)| reply.clone()));
    let calls = &report!(
        Gateway::builder()
            .upstream(&upstream)
            .file("rows.jsonl", cases(10))
            .run(&ASK, "")
            .await
    )["calls"][0];
    let faults: Vec<_> = list(&calls["failures"])
        .iter()
        .map(|it| it["fault"].as_str().unwrap())
        .collect();
    assert_eq!(
        faults,
        replies
            .iter()
            .filter_map(|(_, fault)| *fault)
            .collect::<Vec<_>>()
    );
    // Wilson's interval for 2 of 10.
    let interval: Vec<_> = list(&calls["right"]["interval"])
        .iter()
        .map(|it| (it.as_f64().unwrap() * 1e3).round())
        .collect();
    assert_eq!(
        (interval, &calls["prompt_tokens"]),
        (vec![57.0, 510.0], &json!(100.0))
    );
}

#[tokio::test]
async fn calls_written_as_text_count_only_through_the_gateway() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::text(
        r#"<tool_call>{"name": "get_weather", "arguments": {"city": "NYC"}}</tool_call>"#,
    ));
    let config = "model_groups: {smol: {models: [small], \
        tool_format: xml_tools, sampling: {max_tokens: 64}}}";
    let files = Gateway::builder()
        .upstream(&upstream)
        .file("rows.jsonl", cases(1))
        .file("c.yaml", config);
    let files = files
        .env("KEY", "sk-1")
        .flags(&["--config", "c.yaml", "--api-key-env", "KEY"]);
    for (flags, right, native_tools) in [(&[][..], 1, 0), (&["--direct"], 0, 1)] {
        assert_eq!(
            report!(files.run(&[&ASK, flags].concat(), "").await)["calls"][0]["right"]["count"],
            right
        );
        let seen = upstream.last();
        assert_eq!(
            (seen.tools().len(), seen.header("authorization")),
            (native_tools, Some("Bearer sk-1"))
        );
        assert_eq!(
            [&seen.json["temperature"], &seen.json["max_tokens"]],
            [0, 64]
        );
    }
}

#[tokio::test]
async fn the_same_rows_are_asked_with_the_mender_and_without() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::call("Get_Weather", json!({"city": "NYC"})));
    let files = Gateway::builder()
        .upstream(&upstream)
        .file("rows.jsonl", cases(1))
        .flags(&["--mend", "--results", "kept.jsonl"]);
    for _ in 0..2 {
        let report = report!(files.run(&ASK, "").await);
        let row = |it: &Value| json!([it["mender"], it["right"]["count"]]);
        let rows = Vec::from_iter(list(&report["calls"]).iter().map(row));
        assert_eq!(rows, [json!(["on", 1]), json!(["off", 0])]);
        assert_eq!(upstream.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_run_resumes_and_asks_again_only_what_has_changed() {
    let upstream = Upstream::start().await;
    upstream.script([
        weather(json!({"city": "NYC"})),
        Reply::error(429, "slow down"),
    ]);
    let rows = lines(&[case(0, "one"), case(1, "one"), case(2, "two")]);
    let files = Gateway::builder()
        .upstream(&upstream)
        .file("rows.jsonl", rows)
        .flags(&["--results", "kept.jsonl"]);
    let ask = async |flags: &[&str]| files.run(&[&ASK, flags].concat(), "").await;
    assert_fails!(
        ask(&[]).await,
        "stopped at 2 of rows: the endpoint answered 429 Too Many Requests: slow down"
    );

    let kept = std::fs::read_to_string(files.path("kept.jsonl")).unwrap();
    std::fs::write(files.path("kept.jsonl"), format!("{kept}{}", &kept[..30])).unwrap();
    for (flags, requests, right, of) in [
        (&["--limit", "2"][..], 3, 1, 2),
        (&[], 4, 1, 3),
        (&["--level", "off"], 7, 0, 3),
    ] {
        let all = &report!(ask(flags).await)["calls"][2]["right"];
        assert_eq!(
            (upstream.requests().len(), &all["count"], &all["of"]),
            (requests, &json!(right), &json!(of))
        );
    }
}

#[tokio::test]
async fn selection_rows_go_through_the_disclosure_loop() {
    let (upstream, tool) = (Upstream::start().await, "mcp__weather__get_tides");
    let wrapped = json!({"name": tool, "arguments": {"harbour": "Oslo"}});
    upstream.script([
        Reply::call("find_tools", json!({"names": [tool]})),
        Reply::call("call_tool", wrapped),
    ]);
    let rows =
        lines(&[json!({"catalog": "office", "messages": [user("Hello")], "needed": [tool]})]);
    let files = Gateway::builder()
        .upstream(&upstream)
        .file("office.json", json!(tools::catalog()).to_string());
    let calls = &report!(files.file("rows.jsonl", rows).run(&ASK, "").await)["calls"][0];
    assert_eq!(
        (&calls["right"]["count"], &calls["prompt_tokens"]),
        (&json!(1), &json!(200.0))
    );
}

#[tokio::test]
async fn a_run_that_cannot_measure_says_why() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::error(400, "no such model"));
    let config = "providers: {a: {base_url: 'http://127.0.0.1:1'}, \
                  b: {base_url: 'http://127.0.0.1:2'}}\n\
                  model_groups: {own: {models: [small], provider: b}}";
    let files = Gateway::builder()
        .upstream(&upstream)
        .file("rows.jsonl", cases(1))
        .file("c.yaml", config);
    for (flags, cause) in [
        (
            &["--results", "rows.jsonl"][..],
            "rows.jsonl is not a results file",
        ),
        (&["--config", "c.yaml"], "has a provider of its own"),
        (&["--api-key-env", "UNSET"], "is not set"),
        (
            &[],
            "refused every row of rows: 400 Bad Request: no such model",
        ),
    ] {
        assert_fails!(files.run(&[&ASK, flags].concat(), "").await, cause);
    }
    assert_eq!(
        std::fs::read_to_string(files.path("rows.jsonl")).unwrap(),
        cases(1)
    );
    assert_eq!(upstream.requests().len(), 1);
}
