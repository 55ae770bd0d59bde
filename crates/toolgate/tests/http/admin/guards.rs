use reqwest::Method;
use serde_json::json;

use super::{answer, filed};
use crate::support::{Api, Conversation, Gateway, Upstream, tools};

const READS: [&str; 6] = [
    "/metrics",
    "/api/overview",
    "/api/requests",
    "/api/requests/1",
    "/api/tools",
    "/api/settings",
];
const WRITES: [(Method, &str); 3] = [
    (Method::POST, "/api/preview"),
    (Method::PUT, "/api/settings"),
    (Method::DELETE, "/api/settings"),
];

#[tokio::test]
async fn the_token_guards_everything_but_the_page() {
    let gateway = Gateway::builder()
        .start("admin: {token: the-admin-token}")
        .await;
    for (method, path) in READS
        .map(|path| (Method::GET, path))
        .into_iter()
        .chain(WRITES)
    {
        for (authorization, is_let_in) in [
            ("", false),
            ("Bearer the-admin-toke", false),
            ("Basic the-admin-token", false),
            ("bearer the-admin-token", true),
        ] {
            let request = gateway
                .admin_request(method.clone(), path)
                .header("authorization", authorization);
            assert_eq!(
                request.send().await.unwrap().status() != 401,
                is_let_in,
                "{path} with {authorization:?}"
            );
        }
    }
    let page = gateway
        .admin_get("/")
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    assert!(
        page.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none'")
    );

    assert!(gateway.reload("admin: {token: another-token}").await);
    assert_eq!(
        answer(
            gateway
                .admin_get("/api/tools")
                .bearer_auth("the-admin-token")
        )
        .await
        .0,
        401
    );
}

#[tokio::test]
async fn a_foreign_host_is_refused_unless_it_is_listed() {
    let gateway = Gateway::builder()
        .start("admin: {allowed_hosts: [gate.example]}")
        .await;
    for path in ["/", "/metrics", "/api/settings"] {
        for (host, status) in [
            ("other.example", 403),
            ("gate.example:8443", 200),
            ("localhost:1", 200),
        ] {
            assert_eq!(
                gateway
                    .admin_get(path)
                    .header("host", host)
                    .send()
                    .await
                    .unwrap()
                    .status(),
                status,
                "{host}"
            );
        }
    }
}

#[tokio::test]
async fn a_write_from_another_origin_is_refused() {
    let gateway = Gateway::builder()
        .start("admin: {allowed_hosts: [gate.example]}")
        .await;
    for (method, path) in WRITES {
        for (name, value, is_refused) in [
            ("origin", "http://other.example", true),
            ("origin", "null", true),
            ("origin", gateway.origin.as_str(), true),
            ("sec-fetch-site", "same-site", true),
            ("sec-fetch-site", "cross-site", true),
            ("sec-fetch-site", "same-origin", false),
            ("origin", gateway.admin.as_str(), false),
            ("origin", "https://gate.example", false),
        ] {
            let (status, _) = answer(
                gateway
                    .admin_request(method.clone(), path)
                    .header(name, value),
            )
            .await;
            assert_eq!(
                status == 403,
                is_refused,
                "{method} {path} with {name}: {value}"
            );
        }
    }
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused() {
    let gateway = Gateway::builder().start("").await;
    let (status, body) = answer(
        gateway
            .admin_post("/api/preview")
            .body(vec![b' '; (8 << 20) + 1]),
    )
    .await;
    assert_eq!(
        (status, &body["error"]["code"]),
        (413, &json!("request_too_large"))
    );
}

#[tokio::test]
async fn no_key_is_ever_returned() {
    let upstream = Upstream::start().await;
    let yaml = r#"
        providers: {main: {base_url: "{upstream}?key=hush-query", api_key: hush-provider}}
        tool_compression:
          semantic_retrieval: {embedding_model: e, embedding_url: "{upstream}?key=hush-url", embedding_api_key_env: KEY}
          model_group_overrides: {default: {semantic_retrieval: {embedding_url: "{upstream}?key=hush-group"}}}"#;
    let gateway = Gateway::builder()
        .upstream(&upstream)
        .env("KEY", "hush-variable")
        .start(yaml)
        .await;
    let chat = Conversation::new(Api::Chat, [tools::weather()])
        .header("x-api-key", "hush-client")
        .asking("Hi");
    gateway.send(&chat).await;
    filed(&gateway, 1).await;
    let keys = "\n        server: {api_keys: [hush-server]}\n        admin: {token: hush-token}";
    assert!(gateway.reload(&format!("{yaml}{keys}")).await);
    for path in READS {
        let response = gateway
            .admin_get(path)
            .bearer_auth("hush-token")
            .send()
            .await
            .unwrap();
        let text = response.error_for_status().unwrap().text().await.unwrap();
        assert!(!text.contains("hush"), "{path}: {text}");
    }
}
