//! State as the two releases numbered 0.1.0 wrote it. Never change their files.

use serde_json::{Value, json};

use super::{failures, redis::Redis, replica};
use crate::support::{Api, Conversation, Gateway, Reply, Seen, Upstream, list, string};

/// The tools, the records of four conversations at `high`, and the next request of each.
const FIRST: &str = include_str!("064b45c.json");

/// Every key after six conversations with hidden rounds and two requests with bad calls, with each
/// conversation's next request and what that release made of it.
const SECOND: &str = include_str!("2df59c0.json");

const GROUPS: &str =
    "model_groups: {native: {models: [native]}, clumsy: {models: [clumsy]}, rest: {models: ['*']}}";

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The bill's days become today, and the chart's steps the present one.
async fn restored(release: &Value) -> Redis {
    let redis = Redis::running().await;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (today, step) = (now / 86_400, now - now % 300);
    for (key, fields) in release["records"].as_object().unwrap() {
        let key = match key.rsplit_once(':') {
            Some((table, _)) if key.contains(":daily:") => format!("{table}:{today}"),
            Some((table, _)) if table.ends_with(":totals") => format!("{table}:{step}"),
            _ => key.clone(),
        };
        for (field, value) in fields.as_object().unwrap() {
            redis.run::<()>(&["HSET", &key, field, string(value)]);
        }
    }
    redis
}

async fn read(gateway: &Gateway, path: &str) -> Value {
    let response = gateway.admin_get(path).send().await.unwrap();
    response.json().await.unwrap()
}

/// The level that a request is answered at, and what goes upstream for it.
async fn send(gateway: &Gateway, upstream: &Upstream, next: &Value) -> (String, Seen) {
    let api = Api::ALL
        .into_iter()
        .find(|api| next["path"] == api.path())
        .unwrap();
    let mut body = next["request"].clone();
    body["tools"] = list(&parsed(FIRST)["tools"])
        .iter()
        .map(|it| api.tool(it))
        .collect();
    let response = gateway.post(api.path()).json(&body).send().await.unwrap();
    assert_eq!(response.status(), 200);
    let level = response.headers()["x-toolgate-level"].to_str().unwrap();
    (level.to_owned(), upstream.last())
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_first_releases_stored_conversation_goes_on_and_its_others_begin_afresh() {
    let release = parsed(FIRST);
    let (upstream, redis) = (Upstream::start().await.lenient(), restored(&release).await);
    let gateway = replica(&upstream, &redis, "tool_compression: {level: low}").await;
    for next in list(&release["next"]) {
        let (level, sent) = send(&gateway, &upstream, next).await;
        if next["request"]["previous_response_id"].is_string() {
            assert_eq!(
                (&*level, &json!(sent.tool_names())),
                ("high", &next["tool_names"])
            );
            assert_eq!(sent.json["previous_response_id"], "resp_16");
        } else {
            assert_eq!(
                (&*level, sent.tools().len()),
                ("low", list(&release["tools"]).len())
            );
            assert_eq!(sent.json["messages"], next["request"]["messages"]);
        }
    }
    assert_eq!(failures(&gateway).await, 0.0);
    super::eventually("the usage", async || !redis.keys("usage").is_empty()).await;
    assert_eq!(
        redis.body("usage")["counts"],
        json!({"close_pump": 1, "paint_buoy": 3})
    );
}

/// It had no bill, and kept these counts under the key that they still have.
#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_first_releases_totals_are_whole() {
    let (upstream, redis) = (Upstream::start().await, Redis::running().await);
    let counts = "requests compressed tokens_received tokens_sent tools_received tools_pruned \
        hidden_rounds hidden_tokens prompt_tokens cached_tokens calls bad_calls routing_kept \
        routing_dropped triage_allow triage_ask triage_deny";
    let counts = Vec::from_iter(counts.split(' ').zip(1..));
    for (name, count) in counts.iter().chain(&[("stage_minify", 99)]) {
        redis.run::<()>(&["HSET", "toolgate:v1:totals", name, &count.to_string()]);
    }
    let overview = read(&replica(&upstream, &redis, "").await, "/api/overview").await;
    for (name, count) in counts {
        assert_eq!(overview["totals"][name], count, "{name}");
    }
    assert_eq!(
        overview["stages"][0],
        json!({"stage": "minify", "saved": 99})
    );
    assert_eq!(overview["bill"]["requests"], 0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_second_releases_conversations_go_on_with_their_settings_and_hidden_rounds() {
    let release = parsed(SECOND);
    let (upstream, redis) = (Upstream::start().await.lenient(), restored(&release).await);
    let yaml = format!("tool_compression: {{level: low}}\n{GROUPS}");
    let call_id = regex::Regex::new(r#""(call_\d+)""#).unwrap();
    // The second gateway has only what the first has stored anew.
    for _ in 0..2 {
        let mut gateway = replica(&upstream, &redis, &yaml).await;
        for next in list(&release["next"]) {
            let (level, sent) = send(&gateway, &upstream, next).await;
            let history = json!(sent.messages()).to_string();
            let mut ids = Vec::new();
            for id in call_id.captures_iter(&history).map(|it| it[1].to_owned()) {
                ids.extend((!ids.contains(&id)).then_some(id));
            }
            assert_eq!((&*level, &json!(ids)), ("high", &next["call_ids"]));
            assert_eq!(json!(sent.tool_names()), next["tool_names"]);
            assert_eq!(history.contains("tool_addition"), next["defines_tools"]);
            assert_eq!(
                sent.json["previous_response_id"],
                next["previous_response_id"]
            );
        }
        assert_eq!(failures(&gateway).await, 0.0);
        gateway.restart().await;
        for key in redis.run::<Vec<String>>(&["KEYS", "toolgate:v1:*"]) {
            redis.run::<()>(&["DEL", &key]);
        }
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_second_releases_bill_and_levels_are_kept() {
    let release = parsed(SECOND);
    let (upstream, redis) = (Upstream::start().await, restored(&release).await);
    let gateway = replica(&upstream, &redis, &format!("{}\n{GROUPS}", super::HIGH)).await;
    assert_eq!(
        super::totals(&gateway).await["requests"],
        release["requests"]
    );
    assert_eq!(
        read(&gateway, "/api/bill").await["total"]["actual"],
        release["bill"]
    );
    for (model, level) in [("clumsy", "medium"), ("m", "high")] {
        let answer = gateway.send(&super::chat(Api::Chat).model(model)).await;
        assert_eq!(answer.ok().header("x-toolgate-level"), Some(level));
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_second_releases_sums_are_whole_and_take_prices_and_new_requests() {
    let (upstream, redis) = (Upstream::start().await, restored(&parsed(SECOND)).await);
    let gateway = replica(&upstream, &redis, "").await;
    let figures = |bill: &Value| json!([bill["requests"], bill["actual"], bill["baseline"]]);
    let overview = read(&gateway, "/api/overview").await;
    assert_eq!(figures(&overview["bill"]), json!([15, 2700.0, 6225.334]));
    let steps = list(&overview["history"]).iter();
    let charted: f64 = steps.filter_map(|it| it["bill_actual"].as_f64()).sum();
    assert_eq!(charted, 2700.0);
    let bill = read(&gateway, "/api/bill").await;
    assert_eq!(figures(&bill["by_day"][0]), figures(&overview["bill"]));
    assert_eq!(
        Value::from_iter(list(&bill["by_model"]).iter().map(figures)),
        json!([
            [2, 200.0, 200.0],
            [10, 1900.0, 4822.5],
            [3, 600.0, 1202.834]
        ])
    );

    // A dollar for 1,000 tokens, and a new request in a row that has old sums.
    let gateway = replica(&upstream, &redis, "prices: {'*': {input: 1000}}").await;
    upstream.script([Reply::text("Hi").usage(100, 20, 0)]);
    let chat = Conversation::new(Api::Chat, []).model("m").asking("Hi");
    gateway.send(&chat).await.ok();
    super::eventually("the new request", async || {
        read(&gateway, "/api/bill").await["bill"]["requests"] == 16
    })
    .await;
    for path in ["/api/bill", "/api/overview"] {
        let whole = read(&gateway, path).await["bill"]["whole"].take();
        assert_eq!(
            json!([whole["actual"], whole["baseline"], whole["unit"]]),
            json!([2.9, 6.425334, "usd"])
        );
    }
}
