//! The real binary, run in a scratch folder with an environment of its own.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::{Answer, ClosedPort, Conversation, Live, PATIENCE, Upstream, client, string, within};

const CONFIG: &str = "toolgate.yaml";
const MAX_LOG_LINES: usize = 100_000;

/// What the binary is started with.
pub struct Launch {
    dir: TempDir,
    upstream: Option<String>,
    env: Vec<(String, String)>,
    flags: Vec<String>,
    /// The proxy for every host but loopback, so that no test can reach one.
    dead_end: ClosedPort,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the binary to its end in an empty folder.
pub async fn run_cli(args: &[&str], stdin: &str) -> Output {
    Gateway::builder().run(args, stdin).await
}

impl Launch {
    /// Makes `upstream` the provider `main` of a config that has no `providers:`. In configs, flags
    /// and variables, `{upstream}` stands for its base URL.
    pub fn upstream(self, upstream: &Upstream) -> Self {
        Self {
            upstream: Some(upstream.url()),
            ..self
        }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// For tests of which connection a request takes. hyper returns one to its pool in a task of
    /// its own, and on a second thread the next request can overtake that task and open another.
    pub fn on_one_thread(self) -> Self {
        self.env("TOKIO_WORKER_THREADS", "1")
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags
            .extend(flags.iter().map(|flag| (*flag).to_owned()));
        self
    }

    /// Writes a file into the working folder.
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Serves with this config, and waits until the listeners are up.
    pub async fn start(self, yaml: &str) -> Gateway {
        self.write_config(yaml);
        let (child, log) = self.serve();
        let mut gateway = Gateway {
            launch: self,
            child,
            log,
            http: client(),
            origin: String::new(),
            admin: String::new(),
        };
        gateway.learn_ports().await;
        gateway
    }

    /// Starts a command with pipes for its three streams.
    pub fn spawn(&self, args: &[&str]) -> Child {
        let mut command = self.command(args, &[]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.spawn().unwrap()
    }

    /// Runs a command to its end.
    pub async fn run(&self, args: &[&str], stdin: &str) -> Output {
        let mut child = self.spawn(args);
        let mut pipe = child.stdin.take().unwrap();
        // A command may exit without reading its input.
        let feed = async move { drop(pipe.write_all(stdin.as_bytes()).await) };
        let output = within("the command to end", async {
            tokio::join!(feed, child.wait_with_output()).1
        })
        .await
        .unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Output {
            code: output.status.code().expect("an exit code"),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    fn expand(&self, text: &str) -> String {
        self.upstream
            .as_ref()
            .map_or(text.to_owned(), |url| text.replace("{upstream}", url))
    }

    /// The config may be indented as a whole, as it is in a test's source.
    fn write_config(&self, yaml: &str) {
        let indents = yaml.lines().filter_map(|line| line.find(|c| c != ' '));
        let indent = indents.min().unwrap_or(0);
        let mut lines: Vec<&str> = yaml
            .lines()
            .map(|line| line.get(indent..).unwrap_or_default())
            .collect();
        if self.upstream.is_some() && !lines.iter().any(|line| line.starts_with("providers:")) {
            lines.push("providers: {main: {base_url: \"{upstream}\"}}");
        }
        // Renamed into place, so that the gateway never reads half a file.
        std::fs::write(
            self.path("next.yaml"),
            self.expand(&lines.join("\n")) + "\n",
        )
        .unwrap();
        std::fs::rename(self.path("next.yaml"), self.path(CONFIG)).unwrap();
    }

    fn command(&self, args: &[&str], env: &[(&str, &str)]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toolgate"));
        command
            .current_dir(self.dir.path())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command.args(
            args.iter()
                .copied()
                .chain(self.flags.iter().map(String::as_str))
                .map(|arg| self.expand(arg)),
        );
        command.env_clear().envs(
            ["PATH", "LLVM_PROFILE_FILE"]
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command
            .env("HOME", self.dir.path())
            .env("TOOLGATE_CACHE_DIR", self.path("cache"));
        command
            .env("ALL_PROXY", self.dead_end.origin())
            .env("NO_PROXY", "127.0.0.1,localhost,::1");
        command.envs(env.iter().copied()).envs(
            self.env
                .iter()
                .map(|(name, value)| (name, self.expand(value))),
        );
        command
    }

    fn serve(&self) -> (Child, watch::Receiver<Vec<String>>) {
        let env = [
            ("TOOLGATE_SERVER__LISTEN", "127.0.0.1:0"),
            ("TOOLGATE_ADMIN__LISTEN", "127.0.0.1:0"),
            ("TOOLGATE_LOG__FORMAT", "json"),
        ];
        let mut command = self.command(
            &["serve", "--config", self.path(CONFIG).to_str().unwrap()],
            &env,
        );
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, log) = watch::channel(Vec::new());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                sender.send_modify(|log| log.extend((log.len() < MAX_LOG_LINES).then_some(line)));
            }
        });
        (child, log)
    }
}

/// A running `toolgate serve`. It is killed when this is dropped, and a failing test prints its
/// log.
pub struct Gateway {
    launch: Launch,
    child: Child,
    log: watch::Receiver<Vec<String>>,
    http: reqwest::Client,
    /// `http://127.0.0.1:PORT` of the client listener.
    pub origin: String,
    /// The same of the admin listener.
    pub admin: String,
}

impl Gateway {
    pub async fn start(upstream: &Upstream, yaml: &str) -> Self {
        Self::builder().upstream(upstream).start(yaml).await
    }

    pub fn builder() -> Launch {
        let dir = tempfile::tempdir().unwrap();
        Launch {
            dir,
            upstream: None,
            env: Vec::new(),
            flags: Vec::new(),
            dead_end: ClosedPort::reserve(),
        }
    }

    /// A path in the working folder, where the config is `toolgate.yaml`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.launch.path(name)
    }

    pub async fn send(&self, conversation: &Conversation) -> Answer {
        self.open(conversation).await.finish().await
    }

    /// Sends, and returns once the headers have come.
    pub async fn open(&self, conversation: &Conversation) -> Live {
        conversation.open(&self.http, &self.origin).await
    }

    /// Sends, requires success and records the answer in the conversation.
    pub async fn turn(&self, conversation: &mut Conversation) -> Answer {
        let answer = self.send(conversation).await;
        conversation.record(&answer);
        answer
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.origin))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    pub fn admin_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.admin))
    }

    pub fn admin_get(&self, path: &str) -> RequestBuilder {
        self.admin_request(Method::GET, path)
    }

    pub fn admin_post(&self, path: &str) -> RequestBuilder {
        self.admin_request(Method::POST, path)
    }

    pub async fn metrics(&self) -> String {
        self.admin_get("/metrics")
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .text()
            .await
            .unwrap()
    }

    /// The sum of the series with this full name that have these labels, and 0 if there are none.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        sum_series(&self.metrics().await, name, labels)
    }

    /// For a metric that is recorded after the response has ended. Scrapes are all there is to wait
    /// on.
    pub async fn wait_for_metric(&self, name: &str, labels: &[(&str, &str)], value: f64) {
        within(&format!("{name} {labels:?} to be {value}"), async {
            while self.metric(name, labels).await != value {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        })
        .await;
    }

    /// What the process has written to stderr since it was last started.
    pub fn logs(&self) -> String {
        self.log.borrow().join("\n")
    }

    /// The first log line that holds `text`: as JSON, or as a string if it is not JSON.
    pub async fn wait_for_log(&self, text: &str) -> Value {
        self.log_line(0, text, |line| line.contains(text)).await
    }

    /// Rewrites the config and sends SIGHUP. Says whether the gateway took it.
    pub async fn reload(&self, yaml: &str) -> bool {
        let from = self.log.borrow().len();
        self.launch.write_config(yaml);
        self.signal("HUP");
        let is_verdict =
            |line: &str| line.contains("config reloaded") || line.contains("config refused");
        self.log_line(from, "the reload", is_verdict)
            .await
            .to_string()
            .contains("config reloaded")
    }

    /// Stops the process gracefully and starts it again in the same folder, on new ports.
    pub async fn restart(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal("TERM");
        }
        self.wait_exit().await;
        (self.child, self.log) = self.launch.serve();
        self.learn_ports().await;
    }

    /// The same with its state erased, to show what a request alone decides.
    pub async fn restart_afresh(&mut self) {
        self.signal("TERM");
        self.wait_exit().await;
        for folder in [".local", "Library"] {
            drop(std::fs::remove_dir_all(self.path(folder)));
        }
        self.restart().await;
    }

    /// `name` is `HUP`, `TERM`, `INT` or `KILL`.
    pub fn signal(&self, name: &str) {
        let kill = format!(
            "kill -s {name} {}",
            self.child.id().expect("a running gateway")
        );
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Afterwards the log is complete.
    pub async fn wait_exit(&mut self) -> ExitStatus {
        within("the end of the log", async {
            while self.log.changed().await.is_ok() {}
        })
        .await;
        within("the gateway to exit", self.child.wait())
            .await
            .unwrap()
    }

    async fn learn_ports(&mut self) {
        let line = self.wait_for_log(r#""message":"listening""#).await;
        [self.origin, self.admin] =
            ["client", "admin"].map(|key| format!("http://{}", string(&line[key])));
    }

    async fn log_line(&self, from: usize, what: &str, wanted: impl Fn(&str) -> bool) -> Value {
        let find = |log: &[String]| log[from..].iter().find(|line| wanted(line)).cloned();
        let mut log = self.log.clone();
        let line =
            match tokio::time::timeout(PATIENCE, log.wait_for(|log| find(log).is_some())).await {
                Ok(Ok(log)) => find(&log).unwrap(),
                Ok(Err(_)) => panic!("the gateway exited without logging {what}"),
                Err(_) => panic!("the gateway never logged {what}"),
            };
        serde_json::from_str(&line).unwrap_or(line.into())
    }
}

impl Drop for Gateway {
    #[expect(
        clippy::print_stderr,
        reason = "the test harness shows it with the failure"
    )]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The gateway's log:\n{}", self.logs());
        }
    }
}

pub(super) fn sum_series(exposition: &str, name: &str, labels: &[(&str, &str)]) -> f64 {
    let samples = exposition
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
    let has = |set: &str, (key, value): &(&str, &str)| {
        ['{', ',']
            .iter()
            .any(|c| set.contains(&format!("{c}{key}={value:?}")))
    };
    samples
        .filter(|(set, _)| {
            (set.is_empty() || set.starts_with('{')) && labels.iter().all(|label| has(set, label))
        })
        .fold(0.0, |sum, (_, value)| sum + value.parse::<f64>().unwrap())
}
