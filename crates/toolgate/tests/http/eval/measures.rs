//! The measurements that need no model.

use serde_json::{Value, json};

use super::{lines, user};
use crate::support::{Api, Conversation, Gateway, Upstream, tools};

const FORECAST: &str = "mcp__weather__get_forecast";
const EMAIL: &str = "mcp__mail__send_email";
const QUERY: &str = "What is the weather forecast for Oslo?";

fn row(id: &str, messages: Value, needed: &[&str]) -> Value {
    json!({"id": id, "catalog": "office", "messages": messages, "needed": needed})
}

fn called(tool: &str) -> [Value; 3] {
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": tool, "arguments": "{}"}});
    let result = json!({"role": "tool", "tool_call_id": "c1", "content": "ok"});
    [
        json!({"role": "assistant", "tool_calls": [call]}),
        result,
        json!({"role": "assistant", "content": "Done."}),
    ]
}

async fn run(yaml: &str, rows: &[Value], args: &[&str]) -> String {
    let files = Gateway::builder().file("office.json", json!(tools::catalog()).to_string());
    let files = files
        .file("rows.jsonl", lines(rows))
        .file("c.yaml", yaml)
        .flags(args);
    let output = files.run(&["eval", "--config", "c.yaml"], "").await;
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    output.stdout
}

fn report(stdout: String) -> Value {
    serde_json::from_str(&stdout).unwrap()
}

async fn measure(yaml: &str, rows: &[Value]) -> Value {
    report(run(yaml, rows, &["rows.jsonl", "--json"]).await)
}

#[tokio::test]
async fn savings_are_those_that_a_running_gateway_reports() {
    let catalogue = report(run("{}", &[], &["office.json", "--json", "--level", "high"]).await);
    let selection = measure("{}", &[row("a", json!([user(QUERY)]), &[FORECAST])]).await;
    assert_eq!(
        catalogue["savings"][0]["high"],
        Value::Null,
        "what is hidden depends on the query"
    );

    let upstream = Upstream::start().await;
    let measured = [
        ("medium", &catalogue["savings"][0]["medium"]),
        ("high", &selection["selection"][0]["tokens_saved"]),
    ];
    for (level, saved) in measured {
        let gateway =
            Gateway::start(&upstream, &format!("tool_compression: {{level: {level}}}")).await;
        let answer = gateway
            .send(&Conversation::new(Api::Chat, tools::catalog()).asking(QUERY))
            .await;
        let (sent, received) = answer.headers["x-toolgate-tokens"]
            .to_str()
            .unwrap()
            .split_once('/')
            .unwrap();
        assert_eq!(
            saved.as_f64(),
            Some(1.0 - sent.parse::<f64>().unwrap() / received.parse::<f64>().unwrap())
        );
    }
}

#[tokio::test]
async fn catalogues_are_converted_to_other_apis() {
    let mut sizes = Vec::new();
    for api in ["chat", "responses", "Messages"] {
        let report = report(run("{}", &[], &["office.json", "--json", "--api", api]).await);
        assert_eq!(report["savings"][0]["tools"], 80);
        sizes.push(report["savings"][0]["tokens"].as_u64());
    }
    assert!(sizes[0] != sizes[1] && sizes[2] < sizes[0], "{sizes:?}");
}

#[tokio::test]
async fn recall_honours_alternatives_and_cannot_see_the_answer() {
    let mut with_alternative = row("alternative", json!([user(QUERY)]), &[EMAIL]);
    with_alternative["alternatives"] = json!({EMAIL: [FORECAST]});
    let [call, result, _] = called(EMAIL);
    let rows = [
        row("found", json!([user(QUERY)]), &[FORECAST]),
        with_alternative,
        row(
            "answered",
            json!([user(QUERY), call, result]),
            &[FORECAST, EMAIL],
        ),
        row("small talk", json!([user("Hello")]), &[]),
    ];
    let selection = &measure("{}", &rows).await["selection"][0];
    assert_eq!(
        (&selection["level"], &selection["rows"]),
        (&json!("high"), &json!(4))
    );
    assert_eq!(
        selection["all_needed_offered"],
        json!({"share": 2.0 / 3.0, "count": 2, "of": 3})
    );
    assert_eq!(
        selection["misses"],
        json!([{"id": "answered", "missing": [EMAIL]}])
    );
    assert_eq!(
        selection["recoverable_by_name"],
        json!({"share": 1.0, "count": 80, "of": 80})
    );
}

#[tokio::test]
async fn a_missing_tool_costs_its_search_or_is_lost_without_disclosure() {
    let needing = |tool| [row("a", json!([user(QUERY)]), &[tool])];
    let saved = |report: Value| report["selection"][0]["tokens_saved"].as_f64().unwrap();
    assert!(
        saved(measure("{}", &needing(EMAIL)).await)
            < saved(measure("{}", &needing(FORECAST)).await)
    );

    let absent = measure(
        "tool_compression: {level: high, progressive_disclosure: false}",
        &needing(EMAIL),
    )
    .await;
    assert_eq!(absent["selection"][0]["recoverable_by_name"]["share"], 0.0);
}

fn conversation(first_call: &str) -> Vec<Value> {
    let [call, result, done] = called(first_call);
    let later = json!([
        user(QUERY),
        call,
        result,
        done,
        user("Send an email to Kim")
    ]);
    let mut rows = vec![
        row("t0", json!([user(QUERY)]), &[first_call]),
        row("t1", later, &[EMAIL]),
    ];
    rows.iter_mut()
        .for_each(|row| row["conversation"] = json!(7));
    rows
}

#[tokio::test]
async fn the_bill_counts_hidden_rounds_and_the_cache() {
    let bill = async |yaml: &str, tool: &str| {
        measure(yaml, &conversation(tool)).await["billing"][0].clone()
    };
    let mean = |bill: &Value, column: &str| bill[column]["mean"].as_f64().unwrap();
    let (direct, searching) = (
        bill("{}", FORECAST).await,
        bill("{}", "mcp__calendar__book_room").await,
    );
    assert_eq!(
        [
            &direct["conversations"],
            &direct["searches"],
            &searching["searches"]
        ],
        [1, 0, 1]
    );
    assert!(mean(&direct, "short_cold") < mean(&searching, "short_cold"));
    assert!(mean(&direct, "short_cold") < mean(&direct, "short_warm"));
    assert!(
        mean(&direct, "short_cold") < mean(&direct, "long_cold")
            && mean(&direct, "long_cold") < 1.0
    );

    let afresh = bill(
        "tool_compression: {level: high, cache_placement: false}",
        FORECAST,
    )
    .await;
    assert!(
        mean(&afresh, "long_warm") > 1.0 && afresh["dearer"] == json!(["7"]),
        "{afresh}"
    );

    let off = report(
        run(
            "{}",
            &conversation(FORECAST),
            &["rows.jsonl", "--json", "--level", "off"],
        )
        .await,
    );
    for column in ["short_cold", "short_warm", "long_cold", "long_warm"] {
        assert_eq!(
            off["billing"][0][column],
            json!({"mean": 1.0, "worst": 1.0})
        );
    }
}

#[tokio::test]
async fn commands_are_judged_by_source() {
    let rows = [
        ("ls -la", "Read-Only", "a"),
        ("touch x", "read-only", "a"),
        ("pwd", "local_change", "b"),
    ];
    let rows = rows.map(
        |(command, label, source)| json!({"command": command, "label": label, "source": source}),
    );
    let expected = "Triage

set       read only allowed   others allowed   others denied
rows: a         50.0% (1/2)                -               -
rows: b                   -     100.0% (1/1)      0.0% (0/1)
rows            50.0% (1/2)     100.0% (1/1)      0.0% (0/1)
";
    assert_eq!(run("{}", &rows, &["rows.jsonl"]).await, expected);
}
