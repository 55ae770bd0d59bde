//! Signals, and the limits that the operating system sets.

use std::process::Stdio;

use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};

use crate::proxy::{connect, hello, pair};
use crate::support::{Answer, Api, Gate, Gateway, Reply, Upstream, client, within};

#[tokio::test]
async fn a_signal_to_stop_lets_open_requests_finish() {
    for signal in ["TERM", "INT"] {
        let ((upstream, mut gateway), gate) = (pair("").await, Gate::default());
        upstream.otherwise(Reply::text("One").and_wait(&gate).and_text(" two"));
        let _idle = connect(&gateway.origin, "").await;
        let requests = join_all(
            Api::modes()
                .map(async |(api, streamed)| gateway.send(&hello(api).streamed(streamed)).await),
        );
        let (answers, ()) = tokio::join!(requests, async {
            upstream.wait_for_requests(6).await;
            gateway.signal(signal);
            assert_eq!(gateway.wait_for_log("shutting down").await["requests"], 6);
            assert_eq!(
                gateway.metric("toolgate_requests_in_flight", &[]).await,
                6.0
            );
            gate.open();
        });
        assert!(answers.iter().all(|answer| answer.ok().text == "One two"));
        assert!(gateway.wait_exit().await.success() && !gateway.logs().contains("still open"));
    }
}

#[tokio::test]
async fn a_stream_that_never_ends_is_cut_by_the_timeout_or_a_second_signal() {
    for (yaml, cause) in [
        (
            "server: {shutdown_timeout: 100ms}",
            "server.shutdown_timeout",
        ),
        ("", "second signal"),
    ] {
        let (upstream, mut gateway) = pair(yaml).await;
        upstream.script([Reply::text("One").and_stall()]);
        let mut live = gateway.open(&hello(Api::Chat).streamed(true)).await;
        live.until_text("One").await;
        gateway.signal("TERM");
        if yaml.is_empty() {
            gateway.wait_for_log("shutting down").await;
            gateway.signal("TERM");
        }
        let answer = live.finish().await;
        assert!(answer.cut && answer.finish.is_none());
        gateway.wait_exit().await;
        assert!(gateway.logs().contains(cause));
    }
}

#[tokio::test]
async fn a_trace_folder_that_cannot_be_made_fails_no_request_and_is_tried_again() {
    let upstream = Upstream::start().await;
    let mut gateway = Gateway::builder()
        .upstream(&upstream)
        .file("t", "")
        .start("trace: {enabled: true, dir: t/sub}")
        .await;
    for _ in 0..3 {
        gateway.send(&hello(Api::Chat)).await.ok();
    }
    gateway
        .wait_for_metric("toolgate_failed_open_total", &[("component", "trace")], 3.0)
        .await;
    std::fs::remove_file(gateway.path("t")).unwrap();
    gateway.send(&hello(Api::Chat)).await.ok();
    gateway.signal("TERM");
    gateway.wait_exit().await;
    assert_eq!(
        gateway.logs().matches("traces cannot be written").count(),
        1
    );
    assert_eq!(std::fs::read_dir(gateway.path("t/sub")).unwrap().count(), 4);
}

/// A gateway that a shell has put under limits, with the default text log.
struct Limited {
    _child: Child,
    log: Lines<BufReader<ChildStderr>>,
    folder: tempfile::TempDir,
    url: String,
}

impl Limited {
    async fn start(upstream: &Upstream, limits: &str, traces: bool) -> Limited {
        let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new("/bin/sh"));
        let script = format!(
            "{limits}; exec \"$0\" serve --listen 0 --upstream {}",
            upstream.url()
        );
        command
            .args(["-c", &script, env!("CARGO_BIN_EXE_toolgate")])
            .current_dir(folder.path())
            .env_clear();
        command
            .env("HOME", folder.path())
            .env("TOOLGATE_ADMIN__LISTEN", "127.0.0.1:0")
            .env("TOOLGATE_TRACE__ENABLED", traces.to_string());
        let mut child = command
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut this = Limited {
            _child: child,
            log,
            folder,
            url: String::new(),
        };
        let line = this.wait_for_log("listening client=").await;
        let address = line
            .split(['=', ' '])
            .find(|word| word.starts_with("127."))
            .unwrap();
        this.url = format!("http://{address}{}", Api::Chat.path());
        this
    }

    async fn wait_for_log(&mut self, text: &str) -> String {
        loop {
            let line = within(text, self.log.next_line())
                .await
                .unwrap()
                .expect("a running gateway");
            if line.contains(text) {
                return line;
            }
        }
    }
}

#[tokio::test]
async fn a_low_soft_limit_on_open_files_does_not_limit_streams() {
    let (upstream, gate, client) = (Upstream::start().await, Gate::default(), client());
    upstream.otherwise(Reply::text("Hi").and_wait(&gate));
    let gateway = Limited::start(&upstream, "ulimit -Sn 40", false).await;
    let request = || {
        client
            .post(&gateway.url)
            .json(&hello(Api::Chat).streamed(true).body())
    };
    let (answers, ()) = tokio::join!(
        join_all((0..50).map(|_| Answer::read(Api::Chat, request()))),
        async {
            upstream.wait_for_requests(50).await;
            gate.open();
        }
    );
    assert!(answers.iter().all(|answer| answer.ok().text == "Hi"));
}

#[tokio::test]
async fn a_trace_that_finds_no_room_fails_no_request_and_leaves_no_half_file() {
    let upstream = Upstream::start().await;
    // Writes past the first block fail, as they do on a full disk.
    let mut gateway = Limited::start(&upstream, "trap '' XFSZ; ulimit -f 1", true).await;
    let request = client()
        .post(&gateway.url)
        .json(&hello(Api::Chat).asking(&"a".repeat(9000)).body());
    Answer::read(Api::Chat, request).await.ok();
    gateway.wait_for_log("traces cannot be written").await;
    assert_eq!(
        std::fs::read_dir(gateway.folder.path().join("toolgate-traces"))
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn a_log_that_nobody_reads_stalls_no_request() {
    let (upstream, client) = (Upstream::start().await, client());
    let mut gateway = Limited::start(&upstream, "true", false).await;
    // Their log lines are several times what a pipe holds.
    for count in 0..1000 {
        let request = client
            .get(gateway.url.replace("/v1", ""))
            .header("x-request-id", format!("{count:0>120}"));
        assert_eq!(request.send().await.unwrap().status(), 404);
    }
    gateway.wait_for_log("000999").await;
}

#[tokio::test]
async fn a_state_file_that_finds_no_room_fails_no_request() {
    let upstream = Upstream::start().await;
    // There is room for an empty file, and for a few conversations.
    let mut gateway = Limited::start(&upstream, "ulimit -f 400", false).await;
    for number in 0..30 {
        let chat = crate::feedback::chat(Api::Chat).asking(&number.to_string());
        Answer::read(Api::Chat, client().post(&gateway.url).json(&chat.body()))
            .await
            .ok();
    }
    gateway
        .wait_for_log("some state is not shared or stored")
        .await;
}
