//! Whose key the provider sees, and who may use the gateway.

use reqwest::Method;

use super::{assert_error, hello, pair};
use crate::support::{Answer, Api, Gateway, Upstream};

const LENDING: &str = "providers: {p: {base_url: '{upstream}', api_key: lent-key}}";

#[tokio::test]
async fn a_provider_gets_the_clients_key_or_else_its_own() {
    let upstream = Upstream::start().await;
    let yaml = "
        providers: {open: {base_url: '{upstream}'}, keyed: {base_url: '{upstream}', api_key_env: HOSTED_KEY}}
        model_groups: {keyed: {models: [keyed], provider: keyed}}";
    let gateway = Gateway::builder()
        .upstream(&upstream)
        .env("HOSTED_KEY", "lent-key")
        .start(yaml)
        .await;
    for (api, name, scheme) in [
        (Api::Chat, "authorization", "Bearer "),
        (Api::Responses, "api-key", ""),
        (Api::Messages, "x-api-key", ""),
    ] {
        let chat = hello(api).header(name, &format!("{scheme}own-key"));
        gateway.send(&chat).await.ok();
        assert_eq!(
            upstream.last().header(name),
            Some(&*format!("{scheme}own-key"))
        );
        gateway.send(&chat.model("keyed")).await.ok();
        assert_eq!(
            upstream.last().header(name),
            Some(&*format!("{scheme}lent-key"))
        );
        assert!(!format!("{:?}", upstream.last().headers).contains("own-key"));
    }
}

#[tokio::test]
async fn client_keys_guard_every_route_but_health_and_never_go_upstream() {
    let upstream = Upstream::start().await;
    let launch = Gateway::builder()
        .upstream(&upstream)
        .env("MORE", "door-two, door-three");
    let gateway = launch
        .start("server: {api_keys: [door-one], api_keys_env: MORE}")
        .await;
    for api in Api::ALL {
        assert_error(
            &gateway.send(&hello(api)).await,
            api,
            401,
            "server.api_keys",
        );
        for wrong in ["Bearer door-on", "Bearer door-one1", "Bearer ", ""] {
            assert_eq!(
                gateway
                    .send(&hello(api).header("authorization", wrong))
                    .await
                    .status,
                401
            );
        }
    }
    for request in [
        gateway.get("/v1/models"),
        gateway.get("/v1/files"),
        gateway.post("/v1/triage").body("{}"),
    ] {
        assert_eq!(request.send().await.unwrap().status(), 401);
    }
    for path in ["/healthz", "/readyz"] {
        assert_eq!(gateway.get(path).send().await.unwrap().status(), 200);
    }
    assert!(upstream.requests().is_empty());
    for (name, key) in [
        ("authorization", "bearer door-one"),
        ("x-api-key", "door-two"),
        ("api-key", "door-three"),
    ] {
        gateway.send(&hello(Api::Chat).header(name, key)).await.ok();
        assert_eq!(upstream.last().header(name), None);
    }
}

#[tokio::test]
async fn a_key_is_not_lent_to_the_network_without_client_keys() {
    let launch = Gateway::builder().file(
        "c.yaml",
        LENDING.replace("{upstream}", "http://127.0.0.1:1"),
    );
    let output = launch
        .run(
            &["serve", "--config", "c.yaml", "--listen", "0.0.0.0:0"],
            "",
        )
        .await;
    assert!(
        output.code == 1 && output.stderr.contains("server.api_keys"),
        "{}",
        output.stderr
    );
    assert!(!output.stderr.contains("lent-key"));
}

#[tokio::test]
async fn a_web_page_cannot_spend_a_lent_key_but_local_apps_can() {
    const BROWSER: &str = "Mozilla/5.0 Chrome/140.0 Safari/537.36";
    const ELECTRON: &str = "Mozilla/5.0 Chrome/140.0 Electron/38.0.0 Safari/537.36";
    let (upstream, gateway) = pair(LENDING).await;
    for (name, value, agent, status) in [
        ("origin", "https://site.example", BROWSER, 403),
        ("origin", "https://site.example", ELECTRON, 403),
        ("origin", "http://localhost.site.example", BROWSER, 403),
        ("origin", "null", BROWSER, 403),
        ("host", "site.example:8700", BROWSER, 403),
        ("host", "host.docker.internal:8700", "OpenAI/Python", 200),
        ("host", "localhost:8700", BROWSER, 200),
        ("origin", "null", ELECTRON, 200),
        ("origin", "file://", ELECTRON, 200),
        ("origin", "vscode-webview://abc", ELECTRON, 200),
        ("origin", "chrome-extension://abc", BROWSER, 200),
        ("origin", "http://tauri.localhost", BROWSER, 200),
        ("origin", "http://127.0.0.1:5173", BROWSER, 200),
        ("origin", "http://[::1]:3000", BROWSER, 200),
    ] {
        let before = upstream.requests().len();
        let answer = gateway
            .send(
                &hello(Api::Chat)
                    .header(name, value)
                    .header("user-agent", agent),
            )
            .await;
        assert_eq!(
            (answer.status, upstream.requests().len() - before),
            (status, usize::from(status == 200)),
            "{value}"
        );
    }
    let relayed = gateway
        .post("/v1/embeddings")
        .header("origin", "https://site.example");
    assert_error(
        &Answer::read(Api::Chat, relayed).await,
        Api::Chat,
        403,
        "server.api_keys",
    );
}

#[tokio::test]
async fn a_web_page_may_bring_a_key_of_its_own() {
    let (upstream, gateway) = pair("").await;
    let page = hello(Api::Chat)
        .header("origin", "https://site.example")
        .header("authorization", "Bearer its-key");
    gateway.send(&page).await.ok();

    assert!(
        gateway
            .reload(&format!("{LENDING}\nserver: {{api_keys: [its-key]}}"))
            .await
    );
    let preflight = gateway
        .request(Method::OPTIONS, Api::Chat.path())
        .header("origin", "https://site.example");
    let preflight = preflight.header("access-control-request-method", "POST");
    let allowed = preflight
        .header(
            "access-control-request-headers",
            "authorization,content-type",
        )
        .send()
        .await
        .unwrap();
    assert_eq!(
        (allowed.status().as_u16(), upstream.requests().len()),
        (204, 1)
    );
    assert_eq!(
        allowed.headers()["access-control-allow-origin"],
        "https://site.example"
    );
    assert_eq!(
        allowed.headers()["access-control-allow-headers"],
        "authorization,content-type"
    );
    gateway.send(&page).await.ok();
}
