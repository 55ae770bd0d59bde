use serde_json::{Value, json};

use super::{Redis, eventually, replicas};
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, tools};

async fn read(gateway: &Gateway, path: &str) -> Value {
    let response = gateway.admin_get(path).send().await.unwrap();
    response.json().await.unwrap()
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn replicas_share_the_bill_and_the_calls_and_show_an_outage() {
    let (upstream, mut redis) = (Upstream::start().await, Redis::running().await);
    let [first, second] = replicas(&upstream, &redis, "prices: {'*': {input: 1}}").await;
    let chat = Conversation::new(Api::Chat, [tools::weather(), tools::clock()]).asking("Hi");
    upstream.script([
        Reply::call("get_weather", json!({"city": "Oslo"})).usage(1000, 5, 0),
        Reply::text("Hi").usage(2000, 5, 0),
    ]);
    first.send(&chat).await.ok();
    second.send(&chat).await.ok();
    eventually("the other replica's figures", async || {
        read(&second, "/api/bill").await["by_model"][0]["actual"] == 0.003
            && read(&second, "/api/overview").await["bill"]["actual"] == 0.003
            && read(&second, "/api/tools").await["never_called_count"] == 1
    })
    .await;
    assert_eq!(read(&second, "/api/health").await["state"], "up");

    redis.kill().await;
    eventually("the outage", async || {
        read(&second, "/api/health").await["state"] == "down"
    })
    .await;
    assert_eq!(read(&second, "/api/bill").await["total"]["actual"], 0.003);
}
