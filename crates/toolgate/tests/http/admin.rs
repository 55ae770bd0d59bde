//! The admin listener: what its API tells of traffic, Test Compression, settings, and who is let in.

mod bill;
mod guards;
mod live;
mod proof;
mod report;
mod settings;
mod trial;
mod usage;
mod why;

use std::time::Duration;

use reqwest::RequestBuilder;
use serde_json::Value;

use crate::support::{Gateway, within};

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn ok(request: RequestBuilder) -> Value {
    let (status, body) = answer(request).await;
    assert_eq!(status, 200, "{body}");
    body
}

/// A request is filed after its reply has ended, and the API is all there is to wait on.
async fn wait_until(gateway: &Gateway, path: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
    within(path, async {
        loop {
            let body = ok(gateway.admin_get(path)).await;
            if is_ready(&body) {
                return body;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await
}

async fn filed(gateway: &Gateway, count: u64) -> Value {
    wait_until(gateway, "/api/requests", |body| {
        body["requests"][0]["number"] == count
    })
    .await
}

fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name)
}

fn sum(list: &Value, key: &str) -> i64 {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].as_i64().unwrap())
        .sum()
}
