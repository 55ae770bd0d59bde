//! The client's exit status and signals. `tests/clients/test_wrap_terminal.py` has the terminal.

use std::os::unix::process::ExitStatusExt;

use tokio::signal::unix::{self, SignalKind};

use super::*;

fn kill(signal: &str, pid: &str) {
    let line = format!("kill -s {signal} {pid}");
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &line])
            .status()
            .unwrap()
            .success()
    );
}

#[tokio::test]
async fn the_streams_the_arguments_and_the_exit_status_are_the_clients() {
    let (home, script) = (home(), r#"cat; printf '%s|' "$@"; echo own >&2; exit 7"#);
    let output = home
        .run(
            &["wrap", "sh", "-c", script, "sh", "--level", "a b", "", "--"],
            "in ",
        )
        .await;
    assert_eq!(
        (output.code, output.stdout.as_str()),
        (7, "in --level|a b||--|")
    );
    let no_bill = "toolgate: no model answered a request through the gateway, so there is no bill";
    assert_eq!(output.stderr, format!("own\n{no_bill}\n"));
    assert_eq!(temporary_files(&home), 0);
}

#[tokio::test]
async fn a_command_that_cannot_run_ends_as_in_a_shell() {
    let home = home().file("notes", "");
    for (command, code) in [("no-such-client", 127), ("./notes", 126)] {
        let output = home.run(&["wrap", "--", command], "").await;
        assert_eq!(output.code, code);
        assert!(output.stderr.contains(command), "{}", output.stderr);
    }
    assert_eq!(temporary_files(&home), 0);
}

#[tokio::test]
async fn a_signal_reaches_the_client_and_its_death_is_ours_after_the_bill() {
    // Tests run under `nohup` would pass on an ignored signal. A handled one is not inherited.
    let _handled = unix::signal(SignalKind::hangup()).unwrap();
    for (signal, number) in [("TERM", 15), ("HUP", 1)] {
        let home = home();
        let wrapped = Wrapped::start(&home, "-- ./agent").await;
        kill(signal, &wrapped.wrap.id().unwrap().to_string());
        let (status, stderr) = wrapped.wait().await;
        assert_eq!(status.signal(), Some(number));
        assert!(stderr.contains("bill"), "{stderr}");
        assert_eq!(temporary_files(&home), 0);
    }
}

#[tokio::test]
async fn a_client_that_handles_a_signal_decides_how_it_ends() {
    let script = "trap 'exit 3' TERM; kill -s TERM $PPID; while :; do sleep 0.05; done";
    assert_eq!(home().run(&["wrap", "sh", "-c", script], "").await.code, 3);
}

#[tokio::test]
async fn a_client_that_crashes_gives_the_status_that_a_shell_would() {
    let home = home();
    let wrapped = Wrapped::start(&home, "-- ./agent").await;
    kill("ALRM", &wrapped.pid);
    assert_eq!(wrapped.wait().await.0.code(), Some(128 + 14));
}

#[tokio::test]
async fn the_client_does_not_outlive_a_gateway_that_is_killed() {
    let home = home();
    let mut wrapped = Wrapped::start(&home, "-- ./agent").await;
    // The second is the watchdog, which starts just after the client.
    while !has_two_children(wrapped.wrap.id().unwrap()) {
        tokio::task::yield_now().await;
    }
    wrapped.wrap.start_kill().unwrap();
    assert_eq!(wrapped.wait().await.0.signal(), Some(9));
}

/// Where that cannot be seen, it is taken to be so.
fn has_two_children(pid: u32) -> bool {
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
    children.map_or(true, |it| it.split_whitespace().count() == 2)
}

#[tokio::test]
async fn two_run_at_once_each_with_its_own_bill() {
    let upstream = Upstream::start().await;
    let home = home().env("OPENAI_BASE_URL", &upstream.url()).env(
        "TOOLGATE_SERVER__LISTEN",
        upstream.origin().trim_start_matches("http://"),
    );
    let (first, second) = (
        Wrapped::start(&home, "./agent").await,
        Wrapped::start(&home, "./agent").await,
    );
    let urls = [&first, &second].map(|it| it.variables["OPENAI_BASE_URL"].clone());
    ask(&urls[0], Api::Chat, "any").await;
    ask(&urls[1], Api::Chat, "any").await;
    assert!(first.finish().await.contains("for 1 request was"));
    ask(&urls[1], Api::Chat, "any").await;
    assert!(second.finish().await.contains("for 2 requests was"));
}
