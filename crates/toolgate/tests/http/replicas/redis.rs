//! A real server on loopback: `redis-server`, or the program that `TOOLGATE_TEST_REDIS` names.

use std::net::SocketAddr;
use std::process::Stdio;

use redis::FromRedisValue;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpSocket;
use tokio::process::{Child, Command};

use crate::support::within;

pub const PASSWORD: &str = "hunter2-of-the-store";

pub struct Redis {
    /// Bound but not listening, so that the port stays ours while the server is down.
    reserved: TcpSocket,
    child: Option<Child>,
    dir: tempfile::TempDir,
}

impl Redis {
    pub fn stopped() -> Redis {
        let reserved = TcpSocket::new_v4().unwrap();
        reserved.set_reuseaddr(true).unwrap();
        reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Redis {
            reserved,
            child: None,
            dir: tempfile::tempdir().unwrap(),
        }
    }

    pub async fn running() -> Redis {
        let mut redis = Redis::stopped();
        redis.start().await;
        redis
    }

    pub fn address(&self) -> SocketAddr {
        self.reserved.local_addr().unwrap()
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@{}", self.address())
    }

    /// It starts empty, unless it was told to `SAVE`.
    pub async fn start(&mut self) {
        let port = self.address().port().to_string();
        let mut child =
            Command::new(std::env::var("TOOLGATE_TEST_REDIS").unwrap_or("redis-server".into()))
                .args([
                    "--bind",
                    "127.0.0.1",
                    "--port",
                    &port,
                    "--save",
                    "",
                    "--requirepass",
                    PASSWORD,
                ])
                .current_dir(self.dir.path())
                .stdout(Stdio::piped())
                .kill_on_drop(true)
                .spawn()
                .expect("redis-server on the PATH");
        let (mut lines, mut log) = (
            BufReader::new(child.stdout.take().unwrap()).lines(),
            String::new(),
        );
        while !log.contains("Ready to accept") {
            let line = within("the store to start", lines.next_line())
                .await
                .unwrap()
                .expect(&log);
            log.push_str(&line);
        }
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        self.child = Some(child);
    }

    pub async fn kill(&mut self) {
        self.child.take().unwrap().kill().await.unwrap();
    }

    pub fn run<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let mut connection = redis::Client::open(self.url())
            .unwrap()
            .get_connection()
            .unwrap();
        redis::cmd(words[0])
            .arg(&words[1..])
            .query(&mut connection)
            .unwrap()
    }

    pub fn keys(&self, kind: &str) -> Vec<String> {
        self.run(&["KEYS", &format!("toolgate:v2:{kind}:*")])
    }

    /// The body of the only readable record of a kind, bookmarks aside.
    pub fn body(&self, kind: &str) -> serde_json::Value {
        let read = |key: &String| {
            let is_hash = self.run::<String>(&["TYPE", key]) == "hash";
            let text = is_hash.then(|| self.run::<String>(&["HGET", key, "body"]))?;
            serde_json::from_str::<serde_json::Value>(&text).ok()
        };
        let mut bodies = Vec::from_iter(self.keys(kind).iter().filter_map(read));
        bodies.retain(|body| kind != "conversation" || body["branches"][0].is_object());
        assert_eq!(bodies.len(), 1, "not one record of {kind}");
        bodies.remove(0)
    }
}
