//! `toolgate wrap`, around a stand-in that shows how it was started. The tests make its requests.

mod claude;
mod codex;
mod keys;
mod opencode;
mod process;
mod programs;
mod qwen;

use std::{collections::BTreeMap, process::ExitStatus};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Child,
};

use crate::support::{Api, Conversation, Gateway, Launch, Reply, Upstream, client, tools, within};

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/http/wrap/stand_in.sh");

/// A home folder that holds the stand-in under each client's name, and the temporary files.
fn home() -> Launch {
    let home = Gateway::builder()
        .file("tmp/.keep", "")
        .file(".git/HEAD", "");
    for name in ["claude", "codex", "opencode", "qwen", "agent"] {
        std::os::unix::fs::symlink(STAND_IN, home.path(name)).unwrap();
    }
    let temporary = home.path("tmp");
    home.env("TMPDIR", temporary.to_str().unwrap())
}

struct Wrapped {
    wrap: Child,
    pid: String,
    arguments: Vec<String>,
    variables: BTreeMap<String, String>,
}

impl Wrapped {
    /// `line` is what follows `toolgate wrap`.
    async fn start(home: &Launch, line: &str) -> Wrapped {
        let mut wrap = home.spawn(&Vec::from_iter(["wrap"].into_iter().chain(line.split(' '))));
        let mut lines = BufReader::new(wrap.stdout.take().unwrap()).lines();
        let (mut pid, mut arguments, mut variables) = Default::default();
        while let Some(line) = within("the client", lines.next_line()).await.unwrap() {
            match line.split_once(' ') {
                Some(("pid", id)) => pid = id.to_owned(),
                Some(("argument", text)) => Vec::push(&mut arguments, text.to_owned()),
                Some(("variable", text)) => {
                    let (name, value) = text.split_once('=').unwrap();
                    BTreeMap::insert(&mut variables, name.to_owned(), value.to_owned());
                }
                _ if line == "ready" => {
                    return Wrapped {
                        wrap,
                        pid,
                        arguments,
                        variables,
                    };
                }
                _ => panic!("not the client's output: {line}"),
            }
        }
        panic!(
            "the client did not start: {:?}",
            wrap.wait_with_output().await
        )
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// Has the client exit. Returns what was written to stderr.
    async fn finish(mut self) -> String {
        self.wrap
            .stdin
            .as_mut()
            .unwrap()
            .write_all(b"0\n")
            .await
            .unwrap();
        let (status, stderr) = self.wait().await;
        assert!(status.success(), "{stderr}");
        stderr
    }

    /// Ends only once no process holds the stderr that `wrap` was given.
    async fn wait(mut self) -> (ExitStatus, String) {
        let _open = self.wrap.stdin.take();
        let output = within("the end", self.wrap.wait_with_output())
            .await
            .unwrap();
        (output.status, String::from_utf8(output.stderr).unwrap())
    }
}

/// Why `wrap` did not start the client.
async fn refusal(home: &Launch, line: &str) -> String {
    let output = home
        .run(
            &Vec::from_iter(["wrap"].into_iter().chain(line.split(' '))),
            "",
        )
        .await;
    assert_eq!(
        (output.code, output.stdout.as_str()),
        (1, ""),
        "{}",
        output.stderr
    );
    output.stderr
}

/// Makes a request as a client whose routes follow `base_url`.
async fn ask(base_url: &str, api: Api, model: &str) -> reqwest::Response {
    let conversation = Conversation::new(api, tools::catalog())
        .model(model)
        .asking("Is it raining?");
    let url = format!("{base_url}{}", api.path().trim_start_matches("/v1"));
    let request = client()
        .post(url)
        .header("anthropic-version", "2023-06-01")
        .bearer_auth("own-key");
    request.json(&conversation.body()).send().await.unwrap()
}

/// The path at which such a request reaches `upstream`.
async fn path_of(base_url: &str, api: Api, upstream: &Upstream) -> String {
    let before = upstream.requests().len();
    assert_eq!(ask(base_url, api, "any").await.status(), 200);
    let seen = upstream.requests().swap_remove(before);
    assert_eq!(seen.header("authorization"), Some("Bearer own-key"));
    seen.path
}

/// A local server that lists these models, each with a context of 40,000, and has these APIs.
async fn local_server(models: &[&str], apis: &'static [Api]) -> Upstream {
    let upstream = Upstream::start().await.lenient();
    let models = Value::from_iter(
        models
            .iter()
            .map(|id| json!({"id": id, "max_model_len": 40_000})),
    );
    upstream.otherwise(Reply::with(move |seen| match seen.path.as_str() {
        "/v1/models" => Reply::json(200, &json!({ "data": models })),
        path if !apis.iter().any(|api| path.ends_with(api.path())) => Reply::raw(404),
        _ if seen.json["model"].is_null() => Reply::error(400, "a model is required"),
        _ => Reply::text("Hello."),
    }));
    upstream
}

fn read_json(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn temporary_files(home: &Launch) -> usize {
    std::fs::read_dir(home.path("tmp")).unwrap().count() - 1
}

#[tokio::test]
async fn each_run_has_its_own_receipt_and_hears_once_of_a_state_file_that_fails() {
    let (home, upstream) = (home(), local_server(&["m"], &Api::ALL).await);
    let home = home.env("TOOLGATE_STATE__PATH", "state.db");
    let run = async || {
        let line = format!("--upstream {} -- ./agent", upstream.url());
        let wrapped = Wrapped::start(&home, &line).await;
        let base_url = wrapped.variable("OPENAI_BASE_URL").unwrap();
        assert_eq!(ask(base_url, Api::Chat, "m").await.status(), 200);
        wrapped.finish().await
    };
    for _ in 0..2 {
        let stderr = run().await;
        assert!(
            stderr.contains("for 1 request ") && !stderr.contains("state.db"),
            "{stderr}"
        );
    }
    let file = rusqlite::Connection::open(home.path("state.db")).unwrap();
    let sql = "SELECT amount FROM sums WHERE kind = 'totals' AND name = 'requests'";
    assert_eq!(file.query_row(sql, [], |row| row.get(0)), Ok(2));
    file.execute_batch("PRAGMA user_version = 99").unwrap();
    drop(file);
    assert_eq!(run().await.matches("newer version").count(), 1);
    std::fs::write(home.path("state.db"), "#".repeat(5000)).unwrap();
    assert_eq!(run().await.matches("was damaged").count(), 1);
}
