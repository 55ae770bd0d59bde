//! A key goes only to the server that it was given for, on every route.

use reqwest::Method;
use serde_json::json;

use super::hello;
use crate::support::{Api, Gateway, Reply, Upstream};

/// The routes on which a request names no model, with whether Anthropic's clients use them.
const UNNAMED: [(Method, &str, bool); 9] = [
    (Method::GET, "/v1/models", false),
    (Method::GET, "/v1/models", true),
    (Method::GET, "/openai/v1/models", false),
    (Method::GET, "/v1/models/own", false),
    (Method::GET, "/v1/models/other", true),
    (Method::GET, "/v1/responses/resp_lost", false),
    (Method::DELETE, "/v1/responses/resp_lost", false),
    (Method::POST, "/v1/responses/resp_lost/cancel", false),
    (Method::POST, "/v1/files", false),
];

/// Two providers that know no route but the APIs'. The second has the model `other`.
async fn providers(second_has: &str) -> ([Upstream; 2], Gateway) {
    let upstreams = [Upstream::start().await, Upstream::start().await].map(Upstream::lenient);
    for upstream in &upstreams {
        upstream.otherwise(Reply::with(|seen| match seen.json["model"].is_null() {
            true => Reply::error(404, "not here"),
            false => Reply::text("Hello."),
        }));
    }
    let yaml = format!(
        "providers: {{first: {{base_url: '{}'}}, second: {{base_url: '{}', {second_has}}}}}\n\
         model_groups: {{other: {{models: [other], provider: second}}}}",
        upstreams[0].url(),
        upstreams[1].url()
    );
    (upstreams, Gateway::builder().start(&yaml).await)
}

/// Asks every route that names no model, with `secret` wherever clients put one.
async fn ask_all(gateway: &Gateway, secret: &str) {
    for (method, path, is_anthropic) in UNNAMED {
        let mut request = gateway
            .request(method, &format!("{path}?limit=5&code={secret}"))
            .bearer_auth(secret)
            .header("x-api-key", secret)
            .header("cookie", secret)
            .header("x-made-up", secret);
        if is_anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request.send().await.unwrap();
    }
}

fn times_seen(upstream: &Upstream, secret: &str) -> usize {
    let requests = upstream.requests();
    let texts = requests
        .iter()
        .map(|it| format!("{} {:?}", it.path, it.headers));
    texts.filter(|text| text.contains(secret)).count()
}

#[tokio::test]
async fn a_new_key_that_names_no_model_goes_to_the_default_provider_alone() {
    for second_has in ["api: native", "api: chat", "api_key: lent-key"] {
        let ([first, second], gateway) = providers(second_has).await;
        ask_all(&gateway, "first-key").await;
        assert_eq!(times_seen(&first, "first-key"), first.requests().len());
        assert_eq!(times_seen(&second, "first-key"), 0, "{second_has}");
        let asked = second.requests().len();
        assert!(asked >= 6, "it is still asked");
        let lent = if second_has.contains("lent") {
            asked
        } else {
            0
        };
        assert_eq!(times_seen(&second, "lent-key"), lent);
        assert_eq!(times_seen(&first, "lent-key"), 0);
    }
}

#[tokio::test]
async fn a_key_that_has_gone_to_another_provider_stays_there_also_after_a_reload() {
    let ([first, second], gateway) = providers("").await;
    let chat = hello(Api::Chat)
        .model("other")
        .header("authorization", "Bearer second-key");
    gateway.send(&chat).await.ok();
    ask_all(&gateway, "second-key").await;
    assert_eq!(times_seen(&second, "second-key"), second.requests().len());

    let renamed = json!({"providers": {"second": {"base_url": first.url()}, "b": {"base_url": second.url()}}});
    assert!(gateway.reload(&renamed.to_string()).await);
    ask_all(&gateway, "second-key").await;
    assert_eq!(times_seen(&first, "second-key"), 0);
    assert!(first.last().path.ends_with("/v1/files?limit=5"));
}

#[tokio::test]
async fn a_form_goes_with_its_key_to_the_provider_of_its_model() {
    let ([first, second], gateway) = providers("").await;
    let form = "--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nother\r\n--b--\r\n";
    let request = gateway
        .post("/v1/audio/transcriptions")
        .bearer_auth("second-key");
    let request = request.header("content-type", "multipart/form-data; boundary=b");
    request.body(form).send().await.unwrap();
    assert_eq!(
        (first.requests().len(), times_seen(&second, "second-key")),
        (0, 1)
    );
}

#[tokio::test]
async fn who_the_user_is_stops_at_the_gateway_and_what_is_for_a_maker_at_translation() {
    let ([first, second], gateway) = providers("api: chat").await;
    let headers = [
        ("x-openwebui-user-email", "person"),
        ("x-openwebui-user-jwt", "person"),
        ("x-forwarded-for", "person"),
        ("x-auth-request-email", "person"),
        ("x-codex-turn-metadata", "folder"),
        ("chatgpt-account-id", "folder"),
        ("x-title", "for-the-server"),
    ];
    for api in [Api::Responses, Api::Messages] {
        let chat = headers
            .iter()
            .fold(hello(api), |chat, (name, value)| chat.header(name, value));
        gateway.send(&chat).await.ok();
        gateway.send(&chat.model("other")).await.ok();
    }
    let seen = |upstream| ["person", "folder", "for-the-server"].map(|it| times_seen(upstream, it));
    assert_eq!((seen(&first), seen(&second)), ([0, 2, 2], [0, 0, 2]));
}

#[tokio::test]
async fn a_key_for_embeddings_stays_with_the_provider_that_the_config_names() {
    let retrieval = json!({"embedding_model": "e", "embedding_api_key_env": "MINE"});
    let ([first, second], _) = providers("").await;
    let config = json!({
        "providers": {"first": {"base_url": first.url()}, "second": {"base_url": second.url()}},
        "tool_compression": {"level": "high", "semantic_retrieval": retrieval},
    });
    let launch = || Gateway::builder().env("MINE", "embedding-key");
    let moved = launch().flags(&["--upstream", &second.url()]);
    let moved = moved.start(&config.to_string()).await;
    let gateway = launch().start(&config.to_string()).await;
    let chat =
        crate::support::Conversation::new(Api::Chat, crate::support::tools::many(200)).asking("Hi");
    for gateway in [&gateway, &moved] {
        gateway.send(&chat).await.ok();
    }
    let overrides = json!({"overrides": {"semantic_retrieval": {"embedding_provider": "second"}}});
    let saving = gateway
        .admin_request(Method::PUT, "/api/settings")
        .json(&overrides);
    assert!(saving.send().await.unwrap().status().is_client_error());
    assert!(
        second
            .wait_for_requests(2)
            .await
            .iter()
            .any(|it| it.path == "/v1/embeddings")
    );
    first.wait_for_requests(2).await;
    assert!(times_seen(&first, "embedding-key") > 0 && times_seen(&second, "embedding-key") == 0);
}

/// No request is for the maker's models, so none is sent there.
#[tokio::test]
async fn a_key_that_one_provider_made_goes_to_no_other_whatever_model_is_named() {
    let upstream = Upstream::start().await;
    let yaml =
        "providers: {local: {base_url: '{upstream}'}, maker: {base_url: 'https://api.openai.com'}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    for (key, times) in [("sk-proj-made-up", 0), ("sk-local", 2)] {
        let chat = hello(Api::Chat).header("authorization", &format!("Bearer {key}"));
        gateway.send(&chat).await.ok();
        gateway
            .get("/v1/files")
            .bearer_auth(key)
            .send()
            .await
            .unwrap();
        assert_eq!(times_seen(&upstream, key), times);
    }
}
