//! The shipped dashboard, alert rules, Compose file and metrics page, against what the gateway
//! exports.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::chat;
use crate::support::{Api, Gateway, Reply, Upstream, client, list, string, within};

const TOKEN: &str = "a-token-for-this-test";
const ROUTING: &str = "tool_routing: {groups: {mail: {matcher: mail, keywords: [inbox]}}}";

fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(name)
        .canonicalize()
        .expect(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(shipped(name)).unwrap()
}

async fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .await
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout
}

#[tokio::test]
async fn the_docs_list_every_metric_and_the_alerts_use_no_other() {
    let text = Gateway::start(&Upstream::start().await, ROUTING)
        .await
        .metrics()
        .await;
    let page = read("docs/monitoring.md");
    for name in text
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE toolgate_")?.split(' ').next())
    {
        assert!(
            page.contains(&format!(
                "| `{}` |",
                name.trim_start_matches("tool_compression_")
            )),
            "{name}"
        );
    }
    let rules = read("dashboards/alerts.yml");
    let names: Vec<&str> = rules
        .split("(toolgate_")
        .skip(1)
        .filter_map(|it| it.split(['[', '{']).next())
        .collect();
    assert!(!names.is_empty());
    names
        .iter()
        .for_each(|name| assert!(text.contains(&format!("\ntoolgate_{name}{{")), "{name}"));
}

struct Prometheus {
    origin: String,
    _child: Child,
    _dir: tempfile::TempDir,
}

impl Prometheus {
    /// With the shipped config, pointed at this gateway and scraping faster.
    async fn scraping(gateway: &Gateway) -> Prometheus {
        let dir = tempfile::tempdir().unwrap();
        let config = read("dashboards/prometheus.yml")
            .replace("toolgate:8701", gateway.admin.trim_start_matches("http://"))
            .replace("/run/toolgate/admin-token", "token")
            .replace("15s", "500ms");
        for (name, text) in [
            ("prometheus.yml", &*config),
            ("token", TOKEN),
            ("alerts.yml", &read("dashboards/alerts.yml")),
        ] {
            std::fs::write(dir.path().join(name), text).unwrap();
        }
        let mut child = Command::new("prometheus")
            .args([
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                "--web.listen-address=127.0.0.1:0",
            ])
            .arg("--log.format=json")
            .current_dir(dir.path())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("prometheus on the PATH");
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (mut log, mut address) = (String::new(), None);
        while address.is_none() || !log.contains("ready to receive") {
            let line = within("Prometheus to start", lines.next_line())
                .await
                .unwrap()
                .expect(&log);
            let entry: Value = serde_json::from_str(&line).unwrap_or_default();
            address = address
                .or((entry["msg"] == "Listening on").then(|| string(&entry["address"]).to_owned()));
            log.push_str(&line);
        }
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Prometheus {
            origin: format!("http://{}", address.unwrap()),
            _child: child,
            _dir: dir,
        }
    }

    async fn get(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let url =
            reqwest::Url::parse_with_params(&format!("{}/api/v1/{path}", self.origin), parameters)
                .unwrap();
        let mut reply: Value = client()
            .get(url)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        assert_eq!(reply["status"], "success", "{parameters:?}: {reply}");
        reply["data"].take()
    }

    /// The values that are numbers.
    async fn query(&self, query: &str) -> Vec<f64> {
        let data = self.get("query", &[("query", query)]).await;
        let values = list(&data["result"])
            .iter()
            .map(|series| string(&series["value"][1]).parse::<f64>().unwrap());
        values.filter(|value| value.is_finite()).collect()
    }
}

#[tokio::test]
#[ignore = "needs prometheus"]
async fn every_panel_has_data_from_a_gateway_under_traffic() {
    let dashboard: Value = serde_json::from_str(&read("dashboards/toolgate.json")).unwrap();
    let upstream = Upstream::start().await;
    let launch = Gateway::builder()
        .upstream(&upstream)
        .env("ADMIN_TOKEN", TOKEN);
    let launch = launch
        .env("TOOLGATE_METRICS__PREFIX", "obey")
        .env("TOOLGATE_PRICES", "{test-model: {input: 2}}")
        .flags(&["--level", "high"]);
    let yaml = format!("{}\n{ROUTING}", read("config/docker.yaml"));
    let gateway = launch.start(&yaml).await;
    let prometheus = Prometheus::scraping(&gateway).await;
    within("scrapes that differ", async {
        while !prometheus
            .query("changes(obey_hidden_rounds_total[1m])")
            .await
            .iter()
            .any(|changes| *changes >= 2.0)
        {
            let call = Reply::call("mcp__weather__get_forecast", json!({"city": "Oslo"}))
                .usage(900, 5, 640);
            upstream.script([Reply::call("find_tools", json!({"query": "email"})), call]);
            gateway.send(&chat(Api::Chat).streamed(true)).await.ok();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await;
    let shadow = yaml.replace("level: medium", "shadow: true");
    assert!(gateway.reload(&shadow).await);
    let changes = r#"changes(obey_shadow_input_tokens_total{side="actual"}[1m]) > 0"#;
    within("a scrape in shadow mode", async {
        while prometheus.query(changes).await.is_empty() {
            gateway.send(&chat(Api::Chat)).await.ok();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await;

    let variables = list(&dashboard["templating"]["list"]);
    assert_eq!(
        variables.iter().map(|it| &it["name"]).collect::<Vec<_>>(),
        ["datasource", "prefix", "group"]
    );
    let inside = |variable: &Value| {
        string(&variable["query"])
            .split(['(', ')'])
            .nth(1)
            .unwrap()
            .replace("${prefix}", "obey")
    };
    let names = prometheus
        .get(
            "label/__name__/values",
            &[(
                "match[]",
                &format!("{{__name__=~{:?}}}", inside(&variables[1])),
            )],
        )
        .await;
    assert_eq!(names, json!(["obey_tool_compression_ratio"]));
    let groups = inside(&variables[2]);
    let (metric, label) = groups.split_once(", ").unwrap();
    assert_eq!(
        prometheus
            .get(&format!("label/{label}/values"), &[("match[]", metric)])
            .await,
        json!(["default"])
    );

    let panels: Vec<&Value> = list(&dashboard["panels"])
        .iter()
        .filter(|panel| panel["type"] != "row")
        .collect();
    assert!(
        !panels.is_empty()
            && panels
                .iter()
                .all(|panel| !list(&panel["targets"]).is_empty())
    );
    for target in panels.iter().flat_map(|panel| list(&panel["targets"])) {
        let query = string(&target["expr"])
            .replace("${prefix}", "obey")
            .replace("$__rate_interval", "1m");
        for group in [".*", "default"] {
            let query = query.replace("$__range", "6h").replace("$group", group);
            assert!(
                !prometheus.query(&query).await.is_empty(),
                "no data for {query}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn promtool_accepts_the_rules_and_each_fires_on_its_fault() {
    run(Command::new("promtool")
        .args(["check", "rules"])
        .arg(shipped("dashboards/alerts.yml")))
    .await;
    run(Command::new("promtool")
        .args(["test", "rules"])
        .arg(shipped("dashboards/alerts.test.yml")))
    .await;
}

#[tokio::test]
#[ignore = "needs Docker Compose 2 or later, but no engine"]
async fn compose_is_valid_and_publishes_on_loopback_only() {
    let has_plugin = Command::new("docker")
        .args(["compose", "version"])
        .output()
        .await
        .is_ok_and(|it| it.status.success());
    let (program, words): (_, &[&str]) = if has_plugin {
        ("docker", &["compose"])
    } else {
        ("docker-compose", &[])
    };
    for (profile, count) in [("none", 3), ("valkey", 4)] {
        let mut command = Command::new(program);
        command
            .args(words)
            .args(["--profile", profile, "config", "--format", "json"])
            .current_dir(shipped("."));
        let config: Value = serde_json::from_str(&run(&mut command).await).unwrap();
        let services = config["services"].as_object().unwrap();
        assert_eq!(services.len(), count);
        for service in services.values() {
            assert!(
                list(&service["ports"])
                    .iter()
                    .all(|port| port["host_ip"] == "127.0.0.1"),
                "{service}"
            );
            let mut binds = list(&service["volumes"])
                .iter()
                .filter(|volume| volume["type"] == "bind");
            assert!(
                binds.all(|bind| Path::new(string(&bind["source"])).exists()),
                "{service}"
            );
        }
    }
}
