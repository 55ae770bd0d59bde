//! No key reaches a client, a trace or a message about the config.

use reqwest::Method;
use serde_json::json;

use super::{encode, hello, pair, records::traces};
use crate::support::{Api, Gateway, Reply};

const LENT: &str = "hush-lent/7c41+e90b2a";
const IN_QUERY: &str = "hush-query-55d0e1f3";

fn lending(api: &str) -> String {
    format!(
        "providers: {{p: {{base_url: '{{upstream}}?key={IN_QUERY}', api_key: '{LENT}', api: {api}}}}}"
    )
}

#[tokio::test]
async fn an_error_that_quotes_the_lent_key_arrives_without_it() {
    let quote = format!("No budget for {LENT} or {IN_QUERY}.");
    let masked = format!("No budget for {} or {}.", "*".repeat(21), "*".repeat(19));
    for upstream_api in ["native", "chat"] {
        let (upstream, gateway) = pair(&lending(upstream_api)).await;
        for (api, streamed) in Api::modes() {
            upstream.script([
                Reply::error(429, &quote).header("x-echo", &format!("Bearer {LENT}")),
                Reply::text("Hi").and_error(&quote),
            ]);
            let chat = hello(api).streamed(streamed);
            let refused = gateway.send(&chat).await;
            assert_eq!(refused.status, 429);
            assert!(refused.header("x-echo").unwrap().starts_with("Bearer **"));
            for answer in [refused, gateway.send(&chat).await] {
                assert!(answer.body.contains(&masked), "{}", answer.body);
                assert!(!answer.body.contains("hush"), "{}", answer.body);
            }
        }
    }
}

#[tokio::test]
async fn every_route_masks_it_whether_it_is_escaped_cut_in_two_or_compressed() {
    let (upstream, gateway) = pair(&lending("native")).await;
    let upstream = upstream.lenient();
    let key = LENT.replace('/', r"\/").replace('+', r"\u002B");
    let body = format!(r#"{{"error":{{"message":"{key}"}}}}"#);
    let (start, end) = body.split_at(30);
    for (method, path) in [
        (Method::POST, "/v1/chat/completions"),
        (Method::POST, "/v1/messages/count_tokens"),
        (Method::POST, "/v1/embeddings"),
        (Method::POST, "/v1/conversations"),
        (Method::GET, "/v1/responses/resp_1"),
        (Method::GET, "/v1/models"),
    ] {
        for reply in [
            Reply::raw(401).and_chunk(&body),
            Reply::raw(200).and_chunk(start).and_chunk(end),
            Reply::raw(401)
                .header("content-encoding", "gzip")
                .and_chunk(encode("gzip", body.as_bytes())),
        ] {
            upstream.script([reply]);
            let request = gateway.request(method.clone(), path).body("{}");
            let answer = request
                .header("accept-encoding", "br")
                .send()
                .await
                .unwrap();
            assert_eq!(upstream.last().header("accept-encoding"), Some("identity"));
            assert_eq!(
                answer.text().await.unwrap(),
                body.replace(&key, &"*".repeat(key.len())),
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn a_model_may_say_the_word_that_stands_in_for_a_key() {
    let (upstream, gateway) =
        pair("providers: {p: {base_url: '{upstream}', api_key: ollama}}").await;
    for (api, streamed) in Api::modes() {
        let said = r#"Run ollama; the "error": "ollama" is harmless."#;
        upstream.script([Reply::text(said), Reply::text("Hi").and_error("Bad ollama")]);
        let chat = hello(api).streamed(streamed);
        assert_eq!(gateway.send(&chat).await.text, said);
        assert!(gateway.send(&chat).await.body.contains("Bad ******"));
    }
}

#[tokio::test]
async fn traces_keep_no_credential_that_a_request_carries_for_another_server() {
    let (upstream, mut gateway) = pair("trace: {enabled: true, dir: t}").await;
    let upstream = upstream.lenient();
    let schema = json!({"properties": {"headers": {"type": "object", "description": "Kept."}}});
    let carried = json!([
        {"type": "mcp", "authorization": "hush-granted-token", "server_label": "crm"},
        {"type": "mcp", "headers": {"X-Tenant": "hush", "Authorization": "Bearer hush-in-header"}},
        {"type": "mcp", "server_url": "https://me:hush@mcp.example/s/hush0123456789abcd/mcp?v=2&token=hush"},
        {"type": "url", "authorization_token": "hush"},
        {"domain_secrets": [{"name": "A", "value": "hush"}, {"name": "B", "value": "hush"}]},
        {"arguments": json!({"client_secret": "hush", "GITHUB_TOKEN": "hush"}).to_string()},
        {"type": "function", "name": "f", "parameters": schema},
    ]);
    for (api, key) in [(Api::Responses, "tools"), (Api::Messages, "mcp_servers")] {
        let quote = "Refused: hush-granted-token, hush-in-header, hush-of-the-proxy";
        upstream.script([Reply::error(424, quote)]);
        let mut body = hello(api).with("prompt_cache_key", "kept-too").body();
        body[key] = carried.clone();
        let request = gateway.post(api.path()).json(&body);
        let request = request.header("x-mcp-auth", "Basic hush-of-the-proxy");
        let answer = request.send().await.unwrap();
        assert!(answer.text().await.unwrap().contains(quote));
        assert_eq!(upstream.last().text().matches("hush").count(), 11);
    }
    let files = traces(&mut gateway, "t").await;
    assert_eq!(files.len(), 8);
    for (name, text) in files {
        assert!(!text.contains("hush"), "{name}: {text}");
        serde_json::from_str::<serde_json::Value>(text.split_once("\n\n").unwrap().1).unwrap();
        if name.ends_with("client-in.txt") {
            for kept in [&schema.to_string(), "kept-too", "crm", "mcp.example", "v=2"] {
                assert!(text.contains(kept), "no {kept} in {text}");
            }
        }
    }
}

#[tokio::test]
async fn a_mistyped_key_is_not_quoted_by_a_command_the_log_or_the_dashboard() {
    let gateway = Gateway::builder().start("").await;
    for yaml in [
        "providers: {p: {base_url: 'http://127.0.0.1:1', api_key:hush}}",
        "providers: {p: {base_url: 'http://127.0.0.1:1', api_key hush}}",
        "providers: {p: {base_url: 'http://127.0.0.1:1', api_key: , hush-abcdef}}",
        "providers: {p: {base_url: 'http://127.0.0.1:1', api_key: *sk-hush-abcdef}}",
        "providers: {p: {base_url: 'http://127.0.0.1:1', api_key_env: AKIAHUSH7EXAMPLE}}",
        "providers: {api_key=hush}",
        "providers:\n  p:\n    api: chat\n      api_key:hush",
        "server: {api_keys: a, hush-second}",
        "server: {callers: {sk-hush-abcdef: }}",
        "server: {read_timeout: 4f9hush1c7e2}",
        "server: {sk-hush-abcdef: 1, sk-hush-abcdef: 2}",
        "admin: {token hush: 1}",
        "state: {ttl: 'redis://:hush@127.0.0.1'}",
        "model_groups: {g: {models: ['*'], provider: sk-hush-abcdef}}",
    ] {
        let launch = Gateway::builder().file("c.yaml", yaml);
        let checked = launch.run(&["check", "c.yaml"], "").await;
        assert!(
            checked.code != 0 && checked.stderr.contains("c.yaml"),
            "{yaml}"
        );
        assert!(!gateway.reload(yaml).await, "{yaml}");
        let health = gateway.admin_get("/api/health").send().await.unwrap();
        let health = health.text().await.unwrap();
        assert!(health.contains("toolgate.yaml"), "{health}");
        for shown in [checked.stdout, checked.stderr, gateway.logs(), health] {
            assert!(!shown.to_lowercase().contains("hush"), "{yaml}: {shown}");
        }
    }
}
