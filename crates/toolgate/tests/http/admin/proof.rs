//! Shadow mode and holdouts.

use serde_json::Value;

use super::bill::day;
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, run_cli};

#[tokio::test]
async fn a_replay_of_traces_finds_the_bill_of_each_level_and_recommends_one() {
    let (upstream, workload) = (Upstream::start().await, (Api::Chat, false, 0));
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    let yaml =
        format!("tool_compression: {{level: off}}\ntrace: {{enabled: true, dir: '{folder}'}}");
    let mut recording = Gateway::start(&upstream, &yaml).await;
    let untouched = day(&upstream, Some(&recording), workload).await;
    upstream.script([
        Reply::error(500, "Try again."),
        Reply::text("Hi").usage(9, 1, 0),
    ]);
    let small = Conversation::new(Api::Messages, [])
        .streamed(true)
        .asking("Hi");
    for _ in 0..2 {
        recording.send(&small).await;
    }
    recording.signal("TERM");
    recording.wait_exit().await;
    let compressing = Gateway::start(&upstream, "tool_compression: {level: high}").await;
    let ratio = day(&upstream, Some(&compressing), workload).await / untouched;

    let output = run_cli(&["eval", "--traces", folder, "--json"], "").await;
    let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    let (high, advice) = (&report["traces"][2], &report["recommendation"][0]);
    assert!(
        (high["ratio"].as_f64().unwrap() - ratio).abs() < 0.05,
        "{ratio}: {report}"
    );
    assert!(
        ["high", "max"].contains(&advice["level"].as_str().unwrap()),
        "{report}"
    );
    assert_eq!(
        [&advice["traces_replayed"], &advice["traces_left_out"]],
        [10, 1]
    );

    let output = run_cli(&["eval", "--traces", "."], "").await;
    assert!(output.code != 0 && output.stderr.contains("holds no traces"));
}
