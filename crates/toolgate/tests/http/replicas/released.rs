//! State as release 0.1.0 wrote it.

use serde_json::Value;

use super::{failures, redis::Redis, replica};
use crate::support::{Api, Upstream, list, string};

/// That release's records of four conversations at `high`, two of which open alike, and what it
/// sent for the next request of each. Never change this file.
const RELEASED: &str = include_str!("released.json");

#[tokio::test]
#[ignore = "needs redis-server"]
async fn conversations_of_the_first_release_go_on_as_they_would_have() {
    let released: Value = serde_json::from_str(RELEASED).unwrap();
    let (upstream, redis) = (Upstream::start().await.lenient(), Redis::running().await);
    for (key, fields) in released["records"].as_object().unwrap() {
        for (field, value) in fields.as_object().unwrap() {
            redis.run::<()>(&["HSET", key, field, string(value)]);
        }
    }
    let gateway = replica(&upstream, &redis, "tool_compression: {level: low}").await;
    for next in list(&released["next"]) {
        let api = Api::ALL
            .into_iter()
            .find(|api| next["path"] == api.path())
            .unwrap();
        let mut body = next["request"].clone();
        body["tools"] = list(&released["tools"])
            .iter()
            .map(|it| api.tool(it))
            .collect();
        let response = gateway.post(api.path()).json(&body).send().await.unwrap();
        assert_eq!(response.headers()["x-toolgate-level"], "high");
        let sent = upstream.last();
        assert_eq!(Value::from(sent.tool_names()), next["tool_names"]);
        assert_eq!(sent.json[api.history_key()], next["history"]);
    }
    assert_eq!(failures(&gateway).await, 0.0);
}
