//! A store that is down, slow, stale or full of nonsense.

use serde_json::json;

use super::redis::{PASSWORD, Redis};
use super::{
    HIGH, SEND_EMAIL, assert_continues, chat, eventually, failures, replica, replicas, search,
};
use crate::feedback::{self, QUICK};
use crate::support::{Api, Gateway, Upstream};

const BOOK_ROOM: &str = "mcp__calendar__book_room";

async fn wait_for_connections(gateway: &Gateway, count: usize) {
    eventually("a connection", async || {
        gateway
            .logs()
            .matches("connected to the state store")
            .count()
            >= count
    })
    .await;
}

#[tokio::test]
async fn a_gateway_serves_from_memory_while_there_is_no_store() {
    let (upstream, redis, mut chat) = (Upstream::start().await, Redis::stopped(), chat(Api::Chat));
    let gateway = replica(&upstream, &redis, HIGH).await;
    assert_eq!(gateway.get("/readyz").send().await.unwrap().status(), 200);
    search(&gateway, &upstream, &mut chat, SEND_EMAIL).await;
    assert_continues(&gateway, &upstream, &chat).await;
    assert_eq!(failures(&gateway).await, 2.0);
    gateway.wait_for_log("the state store is unavailable").await;
    assert!(!gateway.logs().contains(PASSWORD));
}

#[tokio::test]
async fn an_unusable_url_is_refused_without_being_repeated() {
    let launch = Gateway::builder().env(
        "TOOLGATE_STATE__REDIS_URL",
        &format!("{}/first", Redis::stopped().url()),
    );
    let output = launch
        .env("TOOLGATE_ADMIN__LISTEN", "0")
        .run(&["serve", "--listen", "0"], "")
        .await;
    assert_eq!(output.code, 1);
    assert!(
        output.stderr.contains("state.redis_url") && !output.stderr.contains(PASSWORD),
        "{}",
        output.stderr
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_wrong_password_fails_no_request_and_is_not_logged() {
    let (upstream, redis) = (Upstream::start().await, Redis::running().await);
    redis.run::<()>(&["CONFIG", "SET", "requirepass", "another"]);
    let gateway = replica(&upstream, &redis, "log: {level: trace}").await;
    gateway.send(&chat(Api::Chat)).await.ok();
    let line = gateway
        .wait_for_log("the state store is unavailable")
        .await
        .to_string();
    assert!(
        line.to_lowercase().contains("password") && !gateway.logs().contains(PASSWORD),
        "{line}"
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn what_happened_before_the_store_came_up_reaches_it() {
    let (upstream, mut redis, mut chat) =
        (Upstream::start().await, Redis::stopped(), chat(Api::Chat));
    let [first, second] = replicas(&upstream, &redis, HIGH).await;
    search(&first, &upstream, &mut chat, SEND_EMAIL).await;
    redis.start().await;
    wait_for_connections(&second, 1).await;
    eventually("the conversation", async || {
        !redis.keys("opening").is_empty()
    })
    .await;
    assert_continues(&second, &upstream, &chat).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn killing_the_store_under_load_fails_no_request_and_the_gateways_reconnect() {
    let (upstream, mut redis) = (Upstream::start().await, Redis::running().await);
    let gateways = replicas(&upstream, &redis, HIGH).await;
    let clients = gateways.iter().cycle().take(6).map(async |gateway| {
        for (api, streamed) in Api::modes().chain(Api::modes()) {
            gateway
                .send(&feedback::chat(api).streamed(streamed))
                .await
                .ok();
        }
    });
    tokio::join!(futures_util::future::join_all(clients), async {
        upstream.wait_for_requests(20).await;
        redis.kill().await;
    });
    redis.start().await;
    for gateway in &gateways {
        wait_for_connections(gateway, 2).await;
        assert_eq!(
            gateway
                .logs()
                .matches("the state store is unavailable")
                .count(),
            1
        );
    }
    assert!(failures(&gateways[0]).await + failures(&gateways[1]).await > 0.0);
    let mut chat = chat(Api::Chat);
    search(&gateways[0], &upstream, &mut chat, SEND_EMAIL).await;
    assert_continues(&gateways[1], &upstream, &chat).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_store_that_stops_answering_is_waited_for_once() {
    let (upstream, redis) = (Upstream::start().await, Redis::running().await);
    let gateway = Gateway::start(
        &upstream,
        &format!("state: {{redis_url: '{}', timeout: 1s}}", redis.url()),
    )
    .await;
    wait_for_connections(&gateway, 1).await;
    redis.run::<()>(&["CLIENT", "PAUSE", "600000"]);
    // Were each of these to wait for the store, the test would run out of patience.
    crate::support::within("requests that skip the store", async {
        for _ in 0..70 {
            gateway.send(&feedback::chat(Api::Chat)).await.ok();
        }
    })
    .await;
    assert_eq!(
        gateway.wait_for_log("is unavailable").await["cause"],
        "no reply within state.timeout"
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_store_restored_from_an_old_snapshot_beats_nothing_and_is_brought_up_to_date() {
    let (upstream, mut redis, mut chat) = (
        Upstream::start().await,
        Redis::running().await,
        chat(Api::Chat),
    );
    let gateway = replica(
        &upstream,
        &redis,
        &format!("tool_compression: {{level: high, {QUICK}}}"),
    )
    .await;
    let call = async |reply| {
        upstream.script([reply]);
        gateway.send(&feedback::chat(Api::Chat)).await.ok();
    };
    call(feedback::good()).await;
    search(&gateway, &upstream, &mut chat, SEND_EMAIL).await;
    redis.run::<()>(&["SAVE"]);
    for _ in 0..3 {
        call(feedback::bad()).await;
    }
    search(&gateway, &upstream, &mut chat, BOOK_ROOM).await;
    redis.kill().await;
    redis.start().await;
    wait_for_connections(&gateway, 2).await;

    assert_continues(&gateway, &upstream, &chat).await;
    call(feedback::good()).await;
    assert_eq!(redis.body("usage")["counts"], json!({"get_weather": 5}));
    assert_eq!(redis.body("feedback")["ceiling"], "medium");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_late_write_does_not_replace_a_newer_record() {
    let (upstream, redis, mut chat) = (
        Upstream::start().await,
        Redis::running().await,
        chat(Api::Chat),
    );
    // The first gateway's user is let in only later.
    let url = redis.url().replace("//:", "//late:");
    let late = Gateway::start(
        &upstream,
        &format!("{HIGH}\nstate: {{redis_url: '{url}', timeout: 30s}}"),
    )
    .await;
    let other = replica(&upstream, &redis, HIGH).await;
    late.turn(&mut chat).await;
    chat.user("And tomorrow?");
    search(&other, &upstream, &mut chat, SEND_EMAIL).await;
    let newer = redis.body("conversation");
    redis.run::<()>(&[
        "ACL",
        "SETUSER",
        "late",
        "on",
        &format!(">{PASSWORD}"),
        "~*",
        "+@all",
    ]);
    wait_for_connections(&late, 1).await;
    // Changes are sent in order, so the old one has arrived when this request ends.
    late.send(&crate::support::Conversation::new(Api::Chat, []).asking("Hello"))
        .await
        .ok();
    assert_eq!(redis.body("conversation"), newer);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn unreadable_and_oversized_records_are_ignored_and_replaced() {
    let (upstream, redis, mut chat) = (
        Upstream::start().await,
        Redis::running().await,
        chat(Api::Chat),
    );
    let gateway = replica(&upstream, &redis, HIGH).await;
    let forecast =
        crate::support::Reply::call("mcp__weather__get_forecast", json!({"city": "Oslo"}));
    upstream.otherwise(forecast);
    search(&gateway, &upstream, &mut chat, SEND_EMAIL).await;
    assert_continues(&gateway, &upstream, &chat).await;
    let (expected, oversized) = (upstream.last().body, format!("{{}}{}", " ".repeat(5 << 20)));
    redis.run::<()>(&["HSET", "toolgate:v1:feedback", "default", "[]"]);
    for body in [
        "{\"turns\": ",
        "[1, 2, 3]",
        "{\"turns\": \"private\"}",
        &oversized,
        "a string, not a hash",
    ] {
        let before = failures(&gateway).await;
        for key in [redis.keys("conversation"), redis.keys("usage")].concat() {
            redis.run::<()>(&["HINCRBY", &key, "revision", "1"]);
            redis.run::<()>(&["HSET", &key, "body", body]);
            if body.contains("hash") {
                redis.run::<()>(&["SET", &key, body]);
            }
        }
        gateway.send(&chat).await.ok();
        assert_eq!(upstream.last().body, expected);
        assert!(failures(&gateway).await > before);
        assert_eq!(
            redis.body("conversation")["branches"][0]["rounds"],
            json!([0])
        );
        assert!(redis.body("usage")["counts"]["mcp__weather__get_forecast"].is_u64());
    }
    gateway.wait_for_log("some state is not shared").await;
    assert!(!gateway.logs().contains("private") && !gateway.logs().contains("is unavailable"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_full_store_fails_no_request() {
    let (upstream, redis, mut chat) = (
        Upstream::start().await,
        Redis::running().await,
        chat(Api::Chat),
    );
    redis.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let gateway = replica(&upstream, &redis, HIGH).await;
    search(&gateway, &upstream, &mut chat, SEND_EMAIL).await;
    assert_continues(&gateway, &upstream, &chat).await;
    assert!(
        gateway
            .wait_for_log("some state is not shared")
            .await
            .to_string()
            .contains("OOM")
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn what_a_full_store_refused_reaches_it_once_it_has_room() {
    let (upstream, redis) = (Upstream::start().await, Redis::running().await);
    let ([first, second], mut chat) = (replicas(&upstream, &redis, HIGH).await, chat(Api::Chat));
    redis.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    search(&first, &upstream, &mut chat, SEND_EMAIL).await;
    let health = first.admin_get("/api/health").send().await.unwrap();
    assert!(health.text().await.unwrap().contains("OOM"));
    assert!(failures(&first).await > 0.0);
    assert_eq!(super::totals(&first).await["requests"], 1);

    redis.run::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    first.wait_for_log("takes changes again").await;
    assert_eq!(super::totals(&second).await["requests"], 1);
    assert_continues(&second, &upstream, &chat).await;
    assert_eq!(first.logs().matches("some state is not shared").count(), 1);
}
