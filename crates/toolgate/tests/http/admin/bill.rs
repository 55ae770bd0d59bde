use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolgate_tokens::count_tokens;

use super::{answer, filed, named, ok};
use crate::support::{Api, Conversation, Gateway, Reply, Seen, Upstream, tools};

const PRICED: &str = "prices: {'test-*': {input: 2, cached_input: 0.2, output: 10}}";

/// A provider that caches every prefix of whole messages, and keeps the true bill.
#[derive(Clone, Default)]
pub(super) struct Provider(Arc<Mutex<(Vec<Vec<String>>, f64)>>);

impl Provider {
    /// `reply` with the usage of the request that it answers.
    pub(super) fn answers(&self, reply: Reply, is_hidden: bool) -> Reply {
        let provider = self.clone();
        Reply::with(move |seen: &Seen| {
            let mut prompt = vec![seen.json["tools"].to_string(), seen.system()];
            let turns = seen.messages().into_iter();
            prompt.extend(
                turns
                    .filter(|it| it["role"] != "system")
                    .map(|it| it.to_string()),
            );
            let tokens = |blocks: &[String]| blocks.iter().map(|it| count_tokens(it) as u64).sum();
            let (earlier, bill) = &mut *provider.0.lock().unwrap();
            let shared =
                |old: &Vec<String>| old.iter().zip(&prompt).take_while(|(a, b)| a == b).count();
            let cached: u64 = tokens(&prompt[..earlier.iter().map(shared).max().unwrap_or(0)]);
            let input: u64 = tokens(&prompt);
            *bill += (input - cached) as f64 + 0.1 * cached as f64;
            *bill += if is_hidden { 5.0 * 20.0 } else { 0.0 };
            earlier.push(prompt);
            reply.clone().usage(input, 20, cached)
        })
    }

    pub(super) fn forget(&self) {
        self.0.lock().unwrap().0.clear();
    }

    pub(super) fn bill(&self) -> f64 {
        self.0.lock().unwrap().1
    }
}

pub(super) fn agent(api: Api) -> Conversation {
    let rules = "Read the code around a change, and say what you assumed. ".repeat(150);
    Conversation::new(api, tools::catalog()).system(&rules)
}

/// Three conversations of three turns, and their true bill. Without a gateway there is no search.
pub(super) async fn day(
    upstream: &Upstream,
    gateway: Option<&Gateway>,
    (api, is_cold, searches): (Api, bool, usize),
) -> f64 {
    let provider = Provider::default();
    upstream.otherwise(provider.answers(Reply::text("Done."), false));
    for topic in ["weather forecast", "email inbox", "calendar event"] {
        if is_cold {
            provider.forget();
        }
        let mut chat = agent(api);
        for turn in 0..3 {
            let log = format!("Line {turn} of the log is fine. ").repeat(40);
            chat.user(&format!("Check the {topic}.\n{log}"));
            let search = Reply::call("find_tools", json!({"query": "report"}));
            let reply = match gateway {
                Some(gateway) => {
                    upstream.script(vec![provider.answers(search, true); searches]);
                    gateway.send(&chat).await
                }
                None => upstream.send(&chat).await,
            };
            chat.record(reply.ok());
        }
    }
    provider.bill()
}

pub(super) async fn bill(gateway: &Gateway, requests: u64) -> Value {
    filed(gateway, requests).await;
    ok(gateway.admin_get("/api/overview")).await["bill"].take()
}

pub(super) fn near(value: &Value, expected: f64, tolerance: f64) -> bool {
    (value.as_f64().unwrap() - expected).abs() <= tolerance
}

#[tokio::test]
async fn the_ratio_is_near_the_true_one_in_gain_and_in_loss() {
    for (level, workload, is_loss) in [
        ("high", (Api::Chat, false, 0), false),
        ("medium", (Api::Responses, true, 0), false),
        ("high", (Api::Chat, false, 3), true),
    ] {
        let upstream = Upstream::start().await;
        let yaml =
            format!("tool_compression: {{level: {level}, semantic_retrieval: {{top_k: 3}}}}");
        let gateway = Gateway::start(&upstream, &yaml).await;
        let actual = day(&upstream, Some(&gateway), workload).await;
        let ratio = actual / day(&upstream, None, workload).await;
        let bill = bill(&gateway, 9).await;
        assert_eq!(ratio > 1.0, is_loss, "{workload:?}: {ratio}");
        assert_eq!(bill["unit"], "input_tokens");
        assert!(near(&bill["actual"], actual, 1.0), "{actual}: {bill}");
        assert!(
            near(&bill["ratio"], ratio, 0.05 * ratio.max(1.0)),
            "{ratio}: {bill}"
        );
    }
}

#[tokio::test]
async fn untouched_requests_cost_exactly_their_baseline() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "tool_compression: {level: off}").await;
    day(&upstream, Some(&gateway), (Api::Chat, true, 0)).await;
    assert!(near(&bill(&gateway, 9).await["ratio"], 1.0, 1e-6));
}

#[tokio::test]
async fn tools_that_a_template_writes_count_as_sent() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::with(|seen: &Seen| {
        let lines = seen.json["chat_template_kwargs"]["xml_tools"]
            .as_array()
            .unwrap();
        let tokens = lines
            .iter()
            .map(|line| count_tokens(line.as_str().unwrap()));
        Reply::text("Done.").usage(tokens.sum::<usize>() as u64 + 5, 2, 0)
    }));
    let yaml = "tool_compression: {level: off}\n\
        model_groups: {local: {models: ['*'], tool_format: xml_tools}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    let mut chat = Conversation::new(Api::Chat, tools::catalog());
    chat.user("Hello.");
    gateway.send(&chat).await.ok();
    // Only the wrapping of each function is saved.
    let bill = bill(&gateway, 1).await;
    assert!(near(&bill["ratio"], 0.9, 0.1), "{bill}");
}

#[tokio::test]
async fn cache_writes_and_reads_have_their_listed_prices() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "").await;
    let usage = json!({"input_tokens": 100, "cache_creation_input_tokens": 2000,
        "cache_read_input_tokens": 10_000, "output_tokens": 50});
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m",
        "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn", "usage": usage});
    upstream.script([Reply::json(200, &message)]);
    let chat = agent(Api::Messages).model("claude-sonnet-4-5-20250929");
    gateway.send(&chat.asking("Hi")).await;
    let (bill, dollars) = (bill(&gateway, 1).await, (300.0 + 7500.0 + 3000.0) / 1e6);
    assert_eq!(bill["unit"], "usd");
    assert!(near(&bill["actual"], dollars, 1e-9), "{bill}");

    let labels = [("model", "claude-sonnet-4-5"), ("side", "actual")];
    let metric = gateway.metric("toolgate_bill_dollars_total", &labels).await;
    assert!(near(&bill["actual"], metric, 1e-9));
    let line = gateway.wait_for_log("bill_actual").await;
    assert_eq!(line["bill_unit"], "usd");
    assert!(near(&line["bill_actual"], dollars, 1e-9));
}

#[tokio::test]
async fn a_failed_request_saves_nothing_and_its_hidden_rounds_still_cost() {
    let upstream = Upstream::start().await;
    let yaml = "tool_compression: {level: high, semantic_retrieval: {top_k: 3}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    upstream.script([
        Reply::error(429, "Slow down."),
        Reply::call("find_tools", json!({"query": "email"})).usage(1000, 10, 0),
        Reply::error(500, "Try again."),
    ]);
    for status in [429, 500] {
        let reply = gateway.send(&agent(Api::Chat).asking("Hi")).await;
        assert_eq!(reply.status, status);
    }
    let bill = bill(&gateway, 2).await;
    assert_eq!([&bill["actual"], &bill["baseline"]], [1050.0, 0.0]);
    let overview = ok(gateway.admin_get("/api/overview")).await;
    assert_eq!(overview["totals"]["tokens_saved"], -1000);
    let saved = "toolgate_tool_compression_tokens_saved_total";
    assert_eq!(gateway.metric(saved, &[]).await, 0.0);
}

#[tokio::test]
async fn a_stream_without_usage_is_estimated_and_counted_as_such() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "tool_compression: {level: off}").await;
    let chat = agent(Api::Chat).with("stream", true).asking("Hi");
    gateway.send(&chat).await.ok();
    let (bill, sent) = (bill(&gateway, 1).await, upstream.last());
    let tokens = count_tokens(sent.text()) as f64;
    assert_eq!(bill["unreported"], 1);
    assert!(
        near(&bill["actual"], tokens, 0.1 * tokens),
        "{tokens}: {bill}"
    );
}

#[tokio::test]
async fn the_bill_is_broken_down_and_exported_with_text_as_text() {
    let upstream = Upstream::start().await;
    let callers = "server: {callers: {'=search': {api_key_env: A}, web: {api_key: key-of-web}}}";
    let launch = Gateway::builder().upstream(&upstream).env("A", "key-of-a");
    let gateway = launch.start(&format!("{PRICED}\n{callers}")).await;
    upstream.otherwise(Reply::text("Hi").usage(1000, 10, 0));
    let formula = "@SUM(1,2)\";=1";
    for (key, model, status) in [
        ("key-of-a", "test-large", 200),
        ("key-of-web", "test-large", 200),
        ("key-of-web", formula, 200),
        ("another", "test-large", 401),
    ] {
        let body = json!({"model": model, "messages": [{"role": "user", "content": "Hi"}]});
        let request = gateway.post("/v1/chat/completions").bearer_auth(key);
        assert_eq!(answer(request.json(&body)).await.0, status);
    }
    let total = bill(&gateway, 4).await;
    assert_eq!(total["unit"], "input_tokens");
    assert_eq!(
        [&total["actual"], &total["priced"]["actual"]],
        [3000.0, 0.004]
    );
    assert!(upstream.last().header("authorization").is_none());

    let bill = ok(gateway.admin_get("/api/bill?days=2")).await;
    for (list, name, actual, unit) in [
        ("by_model", "test-large", 0.004, "usd"),
        ("by_model", formula, 1000.0, "input_tokens"),
        ("by_caller", "=search", 0.002, "usd"),
        ("by_caller", "web", 2000.0, "input_tokens"),
    ] {
        let row = named(&bill[list], name).unwrap();
        assert_eq!(
            (&row["actual"], &row["unit"]),
            (&json!(actual), &json!(unit))
        );
    }
    let export = gateway.admin_get("/api/bill.csv").send().await.unwrap();
    let export = export.text().await.unwrap();
    for line in [
        r#","test-large","'=search",1,0,usd,0.002000,0.002000,0.000000,0.000000,1.0000"#,
        r#","'@SUM(1,2)"";'=1","web",1,0,input_tokens,,,,,1.0000"#,
    ] {
        assert!(export.contains(line), "{export}");
    }
    assert_eq!(answer(gateway.admin_get("/api/bill?days=0")).await.0, 400);
}

#[tokio::test]
async fn the_decider_s_and_the_embedder_s_calls_are_on_the_bill() {
    let (upstream, helper) = (Upstream::start().await, Upstream::start().await.lenient());
    helper.otherwise(Reply::with(|seen| {
        let inputs = seen.json["input"].as_array().map_or(0, Vec::len);
        let data = vec![json!({"embedding": [1.0, 0.5]}); inputs];
        let usage = json!({"prompt_tokens": 1000});
        Reply::json(200, &json!({"data": data, "answers": {}, "usage": usage}))
    }));
    let yaml = format!(
        "prices: {{'*': {{input: 1}}}}
tool_compression:
  level: high
  semantic_retrieval: {{top_k: 3, embedding_model: embedder, embedding_url: '{url}'}}
triage: {{decider: {{base_url: '{url}', model: judge}}}}",
        url = helper.url()
    );
    let gateway = Gateway::start(&upstream, &yaml).await;
    gateway.send(&agent(Api::Chat).asking("Any email?")).await;
    ok(gateway
        .post("/v1/triage")
        .json(&json!({"command": "make all"})))
    .await;
    let bill = super::wait_until(&gateway, "/api/bill", |bill| {
        let calls = helper.requests().len() as f64;
        near(&bill["total"]["own_calls"], calls * 0.001, 1e-9)
    })
    .await;
    for model in ["embedder", "judge"] {
        let row = named(&bill["by_model"], model).unwrap();
        assert!(row["actual"].as_f64() >= Some(0.001) && row["baseline"] == 0.0);
    }
}

#[tokio::test]
async fn mistakes_in_prices_and_callers_are_named() {
    for (yaml, cause) in [
        ("prices: {m: {output: 1}}", "missing field `input`"),
        ("prices: {m: {input: -1}}", "prices.m.input"),
        ("prices: {'[m': {input: 1}}", "is no glob"),
        ("server: {callers: {web: }}", "needs an `api_key_env`"),
        (
            "server: {callers: {a: {api_key: same}, b: {api_key: same}}}",
            "has the key of `a`",
        ),
    ] {
        let launch = Gateway::builder().file("own.yaml", yaml);
        let output = launch.run(&["check", "own.yaml"], "").await;
        assert!(
            output.code != 0 && output.stderr.contains(cause),
            "{}",
            output.stderr
        );
    }
}

#[tokio::test]
async fn writes_for_an_hour_and_for_five_minutes_each_have_their_price() {
    let marked = |text: String, ttl: &str| {
        let marker = json!({"type": "ephemeral", "ttl": ttl});
        json!([{"type": "text", "text": text, "cache_control": marker}])
    };
    let mut chat =
        Conversation::new(Api::Messages, []).with("system", marked(" law".repeat(6000), "1h"));
    let question = marked(" why".repeat(2000), "5m");
    chat.messages
        .push(json!({"role": "user", "content": question}));
    let apart = json!({"ephemeral_1h_input_tokens": 6000, "ephemeral_5m_input_tokens": 2000});
    // Without the provider's own split, the markers' places give it.
    for lifetimes in [apart, Value::Null] {
        let upstream = Upstream::start().await;
        let gateway = Gateway::start(&upstream, "").await;
        let usage = json!({"input_tokens": 0, "output_tokens": 1, "cache_creation_input_tokens": 8000, "cache_creation": lifetimes});
        let message = json!({
            "id": "msg_1", "type": "message", "role": "assistant", "stop_reason": "end_turn",
            "content": [{"type": "text", "text": "So."}], "usage": usage,
        });
        upstream.script([Reply::json(200, &message)]);
        gateway.send(&chat).await.ok();
        let bill = &ok(gateway.admin_get("/api/overview")).await["bill"];
        let actual = bill["actual"].as_f64().unwrap();
        assert!(
            (actual - (2.0 * 6000.0 + 1.25 * 2000.0)).abs() < 10.0,
            "{bill}"
        );
        assert_eq!(bill["ratio"], 1.0);
    }
}

#[tokio::test]
async fn a_short_prompt_is_no_loss_until_the_provider_shows_that_it_has_a_cache() {
    let upstream = Upstream::start().await;
    let tokens =
        |body: &Value| count_tokens(&json!([body["tools"], body["messages"]]).to_string()) as u64;
    upstream.otherwise(Reply::with(move |seen| {
        Reply::text("Hi").usage(tokens(&seen.json), 1, 0)
    }));
    let gateway = Gateway::start(&upstream, "").await;
    let mut direct = 0;
    let ask = |number| {
        Conversation::new(Api::Chat, tools::catalog().into_iter().take(10))
            .asking(&format!("Task {number}"))
    };
    for number in 0..10 {
        gateway.send(&ask(number)).await.ok();
        direct += tokens(&ask(number).body());
    }
    let sent: u64 = upstream.requests().iter().map(|it| tokens(&it.json)).sum();
    assert!(sent < 10_240 && direct > 10_240, "{sent}, {direct}");
    let shown = bill(&gateway, 10).await;
    assert!(
        near(&shown["ratio"], sent as f64 / direct as f64, 0.03),
        "{shown}"
    );

    upstream.script([Reply::text("Hi").usage(5000, 1, 4000)]);
    gateway.send(&agent(Api::Chat).asking("Hi")).await.ok();
    filed(&gateway, 11).await;
    gateway.send(&ask(10)).await.ok();
    let request = filed(&gateway, 12).await["requests"][0].take();
    assert!(request["bill"]["ratio"].as_f64() > Some(2.0), "{request}");
}
