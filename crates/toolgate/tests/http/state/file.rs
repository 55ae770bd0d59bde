//! The state file: where it is, what it holds, and each way in which it can fail.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use rusqlite::Connection;
use serde_json::json;

use super::{CHAT_ONLY, admin, billed_requests};
use crate::replicas::{HIGH, SEND_EMAIL, assert_continues, chat, eventually, failures, search};
use crate::support::{Api, Conversation, Gateway, Launch, Reply, Upstream, tools};

const AT_HAND: &str = "tool_compression: {level: high}\nstate: {path: kept/state.db}";
const FILE: &str = "kept/state.db";

const UNAVAILABLE: &str = "the state store is unavailable";
const REFUSING: &str = "some state is not shared or stored";

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap();
    files.map(|it| it.unwrap().path()).collect()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

async fn location(gateway: &Gateway) -> PathBuf {
    admin(gateway, "/api/health").await["store"]["location"]
        .as_str()
        .unwrap()
        .into()
}

/// Requests go on from memory, and the log, the metric and the dashboard tell of the fault.
async fn assert_fails_open(gateway: &Gateway, upstream: &Upstream, line: &str, cause: &str) {
    for api in Api::ALL {
        let mut chat = chat(api);
        search(gateway, upstream, &mut chat, SEND_EMAIL).await;
        assert_continues(gateway, upstream, &chat).await;
    }
    let health = admin(gateway, "/api/health").await;
    assert_eq!(health["state"], "down");
    assert!(
        health["store"]["fault"].as_str().unwrap().contains(cause),
        "{health}"
    );
    assert!(failures(gateway).await > 0.0);
    gateway.wait_for_log(line).await;
    assert_eq!(gateway.logs().matches(line).count(), 1);
}

async fn start(launch: Launch, upstream: &Upstream) -> Gateway {
    launch.upstream(upstream).start(AT_HAND).await
}

#[tokio::test]
async fn it_is_in_the_users_state_folder_and_the_owners_alone() {
    let upstream = Upstream::start().await;
    let mut gateway = Gateway::start(&upstream, "").await;
    let file = location(&gateway).await;
    assert!(file.starts_with(gateway.path("")) && file.ends_with("toolgate/state.db"));
    let folder = file.parent().unwrap();
    for _ in 0..2 {
        gateway.send(&chat(Api::Chat)).await.ok();
        assert_eq!(mode(folder), 0o700);
        for path in files_in(folder) {
            assert_eq!(mode(&path), 0o600, "{path:?}");
        }
        // As after a careless copy.
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
        gateway.restart().await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn xdg_state_home_moves_it_and_memory_keeps_none() {
    let upstream = Upstream::start().await;
    for (yaml, files) in [("", 1), ("state: {path: memory}", 0)] {
        let state = tempfile::tempdir().unwrap();
        let launch = Gateway::builder().env("XDG_STATE_HOME", state.path().to_str().unwrap());
        let mut gateway = launch.upstream(&upstream).start(yaml).await;
        gateway.send(&chat(Api::Chat)).await.ok();
        gateway.restart().await;
        assert_eq!(billed_requests(&gateway).await, files);
        assert_eq!(files_in(state.path()).len(), files);
        assert!(!gateway.path("memory").exists() && !gateway.path(".local").exists());
    }
}

#[tokio::test]
async fn it_holds_no_key_and_no_words_but_hidden_rounds_and_stored_responses() {
    let upstream = Upstream::start().await;
    for (providers, stored) in [("", false), (CHAT_ONLY, true)] {
        let gateway = Gateway::start(&upstream, &format!("{AT_HAND}\n{providers}")).await;
        let mut chats =
            Vec::from_iter(Api::modes().map(|(api, streamed)| chat(api).streamed(streamed)));
        chats.extend((!stored).then(|| chat(Api::Responses).chained()));
        for mut chat in chats {
            chat = chat
                .header("authorization", "Bearer sk-zqkey")
                .system("zqsystem")
                .asking("zqquestion");
            if stored && chat.api == Api::Responses {
                chat.set("store", false);
            }
            upstream.script([
                Reply::call("find_tools", json!({"query": "forecast zqhidden"})),
                Reply::text("zqanswer"),
                Reply::text("zqanswer")
                    .and_call("mcp__weather__get_forecast", json!({"city": "zqcity"})),
            ]);
            gateway.turn(&mut chat).await;
            chat.user("zqquestion");
            gateway.turn(&mut chat).await;
            chat.answer_calls("zqresult");
            gateway.send(&chat).await.ok();
        }
        let asked = Conversation::new(Api::Responses, [tools::weather()]).asking("zqstored");
        gateway.send(&asked).await.ok();
        let bytes = files_in(&gateway.path("kept"))
            .into_iter()
            .flat_map(|it| fs::read(it).unwrap());
        let text = String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned();
        for word in [
            "zqkey",
            "zqsystem",
            "zqquestion",
            "Oslo",
            "zqanswer",
            "zqcity",
            "zqresult",
        ] {
            assert!(!text.contains(word), "{word}");
        }
        assert_eq!(
            (text.contains("zqhidden"), text.contains("zqstored")),
            (true, stored)
        );
    }
}

#[tokio::test]
async fn commands_that_only_try_things_out_leave_no_state() {
    let upstream = Upstream::start().await.lenient();
    let request = chat(Api::Chat).body();
    let yaml = format!(
        "{AT_HAND}\nproviders: {{main: {{base_url: '{}'}}}}",
        upstream.url()
    );
    let launch = Gateway::builder()
        .file("toolgate.yaml", yaml)
        .file("tools.json", request["tools"].to_string());
    for command in [
        "check toolgate.yaml",
        "compress --config toolgate.yaml tools.json",
        "eval --config toolgate.yaml tools.json",
        "doctor --config toolgate.yaml --model test-model",
    ] {
        let words = Vec::from_iter(command.split(' '));
        let output = launch.run(&words, "").await;
        assert!(!output.stdout.is_empty(), "{command}: {}", output.stderr);
        assert!(
            !launch.path("kept").exists() && !launch.path(".local").exists(),
            "{command}"
        );
    }
    assert!(upstream.requests().iter().any(|it| !it.tools().is_empty()));
}

#[tokio::test]
async fn a_missing_home_is_not_made_and_an_unusable_folder_fails_no_request() {
    let upstream = Upstream::start().await;
    let launch = Gateway::builder();
    let home = launch.path("no-such-home");
    let gateway = launch
        .env("HOME", home.to_str().unwrap())
        .upstream(&upstream)
        .start(HIGH)
        .await;
    assert_fails_open(&gateway, &upstream, UNAVAILABLE, "no home").await;
    assert!(!home.exists());

    // Not even root can make a folder where a file is.
    let mut gateway = start(Gateway::builder().file("kept", ""), &upstream).await;
    assert_fails_open(&gateway, &upstream, UNAVAILABLE, "os error").await;
    fs::remove_file(gateway.path("kept")).unwrap();
    gateway.restart().await;
    assert_eq!(billed_requests(&gateway).await, 6);
}

#[tokio::test]
async fn a_newer_or_foreign_file_is_left_untouched() {
    let upstream = Upstream::start().await;
    for (sql, cause) in [
        ("PRAGMA user_version = 99", "newer version"),
        ("PRAGMA application_id = 7", "another program"),
    ] {
        let mut gateway = start(Gateway::builder(), &upstream).await;
        gateway.send(&chat(Api::Chat)).await.ok();
        gateway.signal("TERM");
        gateway.wait_exit().await;
        Connection::open(gateway.path(FILE))
            .unwrap()
            .execute_batch(sql)
            .unwrap();
        let before = fs::read(gateway.path(FILE)).unwrap();
        gateway.restart().await;
        assert_fails_open(&gateway, &upstream, UNAVAILABLE, cause).await;
        gateway.restart().await;
        assert!(fs::read(gateway.path(FILE)).unwrap() == before);
    }
}

#[tokio::test]
async fn a_file_that_a_newer_version_migrates_meanwhile_is_written_no_more() {
    let upstream = Upstream::start().await;
    let gateway = start(Gateway::builder(), &upstream).await;
    let file = Connection::open(gateway.path(FILE)).unwrap();
    file.execute_batch("PRAGMA user_version = 99").unwrap();
    assert_fails_open(&gateway, &upstream, UNAVAILABLE, "newer version").await;
    assert_eq!(
        file.query_row("SELECT count(*) FROM entries", [], |row| row.get(0)),
        Ok(0)
    );
}

#[tokio::test]
async fn a_locked_file_is_waited_for_once_and_gets_everything_later() {
    let upstream = Upstream::start().await;
    let mut gateway = start(Gateway::builder(), &upstream).await;
    let lock = Connection::open(gateway.path(FILE)).unwrap();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_fails_open(&gateway, &upstream, REFUSING, "locked").await;
    let mut chat = chat(Api::Chat).asking("And in Bergen?");
    search(&gateway, &upstream, &mut chat, SEND_EMAIL).await;
    drop(lock);
    gateway.wait_for_log("takes changes again").await;
    super::kill_and_restart(&mut gateway).await;
    assert_eq!(billed_requests(&gateway).await, 7);
    assert_continues(&gateway, &upstream, &chat).await;
}

#[tokio::test]
async fn a_damaged_file_is_set_aside_and_a_new_one_begun() {
    let upstream = Upstream::start().await;
    // The first is no database at all. The second opens, and fails once an entry is read.
    for spared in [0, 4096] {
        let mut gateway = start(Gateway::builder(), &upstream).await;
        gateway.send(&chat(Api::Chat)).await.ok();
        gateway.signal("TERM");
        gateway.wait_exit().await;
        let mut damaged = fs::read(gateway.path(FILE)).unwrap();
        damaged[spared..].fill(b'#');
        fs::write(gateway.path(FILE), &damaged).unwrap();
        gateway.restart().await;

        let mut chat = chat(Api::Messages);
        search(&gateway, &upstream, &mut chat, SEND_EMAIL).await;
        let line = gateway.wait_for_log("was damaged").await;
        assert!(fs::read(line["moved_to"].as_str().unwrap()).unwrap() == damaged);
        eventually("a new file", async || {
            admin(&gateway, "/api/health").await["state"] == "up"
        })
        .await;
        assert_eq!(
            admin(&gateway, "/api/health").await["store"]["set_aside"],
            line["moved_to"]
        );
        assert!(failures(&gateway).await > 0.0);
        gateway.restart().await;
        assert_eq!(billed_requests(&gateway).await, 1);
        assert_continues(&gateway, &upstream, &chat).await;
    }
}

#[tokio::test]
async fn a_file_that_is_deleted_under_a_gateway_is_begun_again() {
    let upstream = Upstream::start().await;
    let mut gateway = start(Gateway::builder(), &upstream).await;
    let mut chat = chat(Api::Chat);
    search(&gateway, &upstream, &mut chat, SEND_EMAIL).await;
    fs::remove_file(gateway.path(FILE)).unwrap();
    eventually("a new file", async || gateway.path(FILE).exists()).await;
    assert_continues(&gateway, &upstream, &chat).await;
    gateway.restart().await;
    assert_continues(&gateway, &upstream, &chat).await;
}
