//! Gateways that share their state through Redis. `state.rs` has what holds for the file too.

mod bill;
mod outages;
pub mod redis;
mod released;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use self::redis::Redis;
use crate::feedback::{self, QUICK, level_of};
use crate::support::{
    Api, Conversation, Gate, Gateway, Reply, Upstream, assert_extends, tools, within,
};

pub const HIGH: &str = "tool_compression: {level: high}";
pub const SEND_EMAIL: &str = "mcp__mail__send_email";

/// The timeout is long, so that a busy machine is not taken for an outage.
async fn replica(upstream: &Upstream, redis: &Redis, yaml: &str) -> Gateway {
    Gateway::start(
        upstream,
        &format!(
            "{yaml}\nstate: {{redis_url: '{}', timeout: 30s}}",
            redis.url()
        ),
    )
    .await
}

async fn replicas(upstream: &Upstream, redis: &Redis, yaml: &str) -> [Gateway; 2] {
    tokio::join!(
        replica(upstream, redis, yaml),
        replica(upstream, redis, yaml)
    )
    .into()
}

pub async fn failures(gateway: &Gateway) -> f64 {
    gateway
        .metric("toolgate_failed_open_total", &[("component", "state")])
        .await
}

/// For what happens in the background, of which there is no event to wait on.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    within(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

pub fn chat(api: Api) -> Conversation {
    Conversation::new(api, tools::catalog()).asking("What is the weather forecast for Oslo?")
}

/// One request whose reply has a hidden search for `tool`, and then the next question.
pub async fn search(gateway: &Gateway, upstream: &Upstream, chat: &mut Conversation, tool: &str) {
    upstream.script([
        Reply::call("find_tools", json!({"names": [tool]})),
        Reply::text("Found it."),
    ]);
    gateway.turn(chat).await;
    chat.user("Go on.");
}

/// Sends the next request, which must hold every hidden round so far.
pub async fn assert_continues(gateway: &Gateway, upstream: &Upstream, chat: &Conversation) {
    let before = upstream.last();
    gateway.send(chat).await.ok();
    assert_extends(&before, &upstream.last());
}

/// What goes upstream when `gateways` take turns in a conversation.
pub async fn sent_upstream(
    gateways: &[Gateway],
    upstream: &Upstream,
    mut chat: Conversation,
) -> String {
    let (mut gateways, before) = (gateways.iter().cycle(), upstream.requests().len());
    let find = |name: &str| Reply::call("find_tools", json!({"names": [name]}));
    let email = json!({"name": SEND_EMAIL, "arguments": {"to": "a@example.com", "subject": "Oslo", "body": "Rain"}});
    for (replies, question) in [
        (
            vec![find(SEND_EMAIL), Reply::call("call_tool", email)],
            None,
        ),
        (
            vec![Reply::text("Sent.")],
            Some("Now merge the pull request."),
        ),
        (
            vec![find("mcp__calendar__book_room"), Reply::text("Which?")],
            Some("Any. Then run an SQL query."),
        ),
        (
            vec![Reply::call(
                "mcp__weather__get_forecast",
                json!({"city": "Oslo"}),
            )],
            None,
        ),
        (vec![Reply::text("Done.")], Some("Thanks.")),
    ] {
        upstream.script(replies);
        gateways.next().unwrap().turn(&mut chat).await;
        match question {
            Some(question) => chat.user(question),
            None => chat.answer_calls("ok"),
        }
    }
    renumbered(
        &upstream.requests()[before..]
            .iter()
            .map(|seen| seen.text())
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

/// The upstream's ids, such as `call_17_0`, differ from run to run. Numbers them in the order of
/// their first use.
fn renumbered(text: &str) -> String {
    let (mut serials, mut out) = (Vec::new(), String::new());
    for piece in text.split_inclusive(['_', '-']) {
        let (digits, rest) = piece.split_at(
            piece
                .find(|c: char| !c.is_ascii_digit())
                .unwrap_or(piece.len()),
        );
        if digits.is_empty()
            || !out
                .trim_end_matches(['_', '-'])
                .ends_with(char::is_alphabetic)
        {
            out.push_str(piece);
            continue;
        }
        serials.push(digits);
        out.push_str(&format!(
            "{}{rest}",
            serials.iter().position(|known| *known == digits).unwrap()
        ));
    }
    out
}

#[tokio::test]
async fn two_gateways_without_a_store_do_not() {
    let upstream = Upstream::start().await;
    let two: [Gateway; 2] = tokio::join!(
        Gateway::start(&upstream, HIGH),
        Gateway::start(&upstream, HIGH)
    )
    .into();
    let caller = |key: &str| chat(Api::Chat).header("authorization", key);
    let alone = sent_upstream(&two[..1], &upstream, caller("Bearer a")).await;
    assert_eq!(
        sent_upstream(&two[1..], &upstream, caller("Bearer b")).await,
        alone
    );
    assert_ne!(
        sent_upstream(&two, &upstream, caller("Bearer c")).await,
        alone
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn forwarding_takes_one_round_trip_and_waits_for_no_write() {
    let (upstream, redis) = (Upstream::start().await, Redis::running().await);
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = redis.url().replace(
        &redis.address().to_string(),
        &relay.local_addr().unwrap().to_string(),
    );
    let gateway = Gateway::start(
        &upstream,
        &format!("{HIGH}\nstate: {{redis_url: '{url}', timeout: 10m}}"),
    )
    .await;
    let (mut from_gateway, mut to_gateway) = relay.accept().await.unwrap().0.into_split();
    let (mut from_store, mut to_store) = TcpStream::connect(redis.address())
        .await
        .unwrap()
        .into_split();
    // The first batch that names a record is let through, and nothing after it.
    let commands = async {
        let (mut buffer, mut has_asked) = (vec![0; 1 << 16], false);
        while !has_asked {
            let length = from_gateway.read(&mut buffer).await.unwrap();
            has_asked = String::from_utf8_lossy(&buffer[..length]).contains(":usage:");
            to_store.write_all(&buffer[..length]).await.unwrap();
        }
        upstream.wait_for_requests(1).await
    };
    let chat = chat(Api::Chat);
    tokio::select! {
        _ = tokio::io::copy(&mut from_store, &mut to_gateway) => panic!("the store hung up"),
        _ = gateway.send(&chat) => panic!("the reply ended before its conversation was stored"),
        _ = commands => assert_eq!(failures(&gateway).await, 0.0),
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_reply_ends_only_once_its_hidden_rounds_are_stored() {
    let (upstream, redis) = (Upstream::start().await, Redis::running().await);
    let gateway = replica(&upstream, &redis, HIGH).await;
    let gate = Gate::default();
    let search = Reply::call("find_tools", json!({"names": [SEND_EMAIL]}));
    upstream.script([search.after(&gate), Reply::text("Found it.")]);
    let client = async {
        gateway.send(&chat(Api::Chat).streamed(true)).await.ok();
        redis.body("rounds")
    };
    let store = async {
        upstream.wait_for_requests(1).await;
        redis.run::<()>(&["CLIENT", "PAUSE", "500", "WRITE"]);
        gate.open();
    };
    assert_eq!(tokio::join!(client, store).0["found"], json!([SEND_EMAIL]));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_feedback_level_holds_for_every_replica_and_outlives_a_restart() {
    let (upstream, redis) = (Upstream::start().await, Redis::running().await);
    let [mut first, second] =
        replicas(&upstream, &redis, &format!("tool_compression: {{{QUICK}}}")).await;
    let level = async |gateway: &Gateway| level_of(&gateway.send(&feedback::chat(Api::Chat)).await);
    upstream.script([feedback::bad(), feedback::bad()]);
    assert_eq!(
        [
            level(&first).await,
            level(&first).await,
            level(&second).await
        ],
        ["medium", "medium", "low"]
    );
    first.restart().await;
    first
        .wait_for_metric("toolgate_tool_compression_feedback_level", &[], 0.0)
        .await;
    assert_eq!(
        [
            level(&second).await,
            level(&second).await,
            level(&first).await
        ],
        ["low", "low", "medium"]
    );
}

async fn totals(gateway: &Gateway) -> Value {
    let overview: Value = gateway
        .admin_get("/api/overview")
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    overview["totals"].clone()
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_dashboard_shows_the_totals_of_all_replicas_also_while_the_store_is_down() {
    let (upstream, mut redis) = (Upstream::start().await, Redis::running().await);
    let (alone, [first, second]) = (
        Gateway::start(&upstream, "").await,
        replicas(&upstream, &redis, "").await,
    );
    let empty = totals(&alone).await;
    for gateway in [&first, &second, &second, &alone, &alone, &alone] {
        gateway.send(&chat(Api::Chat)).await.ok();
    }
    let expected = totals(&alone).await;
    assert_ne!(expected, empty);
    eventually("equal totals", async || {
        totals(&first).await == expected && totals(&second).await == expected
    })
    .await;

    redis.run::<()>(&["SAVE"]);
    redis.kill().await;
    for gateway in [&first, &alone] {
        gateway.send(&chat(Api::Chat)).await.ok();
    }
    let expected = totals(&alone).await;
    assert_eq!(totals(&first).await, expected);
    redis.start().await;
    eventually("the missed totals", async || {
        totals(&second).await == expected
    })
    .await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn every_key_expires_carries_the_version_and_holds_no_client_key() {
    let (upstream, redis) = (Upstream::start().await, Redis::running().await);
    let gateway = replica(&upstream, &redis, &format!("tool_compression: {{{QUICK}}}")).await;
    upstream.otherwise(feedback::bad());
    for _ in 0..2 {
        gateway
            .send(&feedback::chat(Api::Chat).header("authorization", "Bearer sk-private"))
            .await
            .ok();
    }
    let kinds = [
        "opening", "settings", "tools", "usage", "catalogs", "feedback", "gateway",
    ];
    eventually("every kind of key", async || {
        kinds.iter().all(|kind| !redis.keys(kind).is_empty())
    })
    .await;
    for key in redis.run::<Vec<String>>(&["KEYS", "*"]) {
        assert!(
            key.starts_with("toolgate:v") && redis.run::<i64>(&["TTL", &key]) > 0,
            "{key}"
        );
        let stored = redis.run::<Vec<String>>(&["HGETALL", &key]).concat() + &key;
        assert!(
            !stored.contains("sk-private") && !stored.contains("Oslo"),
            "{stored}"
        );
    }
}
