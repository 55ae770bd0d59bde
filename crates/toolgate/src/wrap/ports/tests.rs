use axum::{Router, http::HeaderMap};
use toolgate_config::Sources;

use super::*;
use crate::upstream::Clients;

async fn saying(name: &'static str) -> String {
    let listener = listeners::bind(ANY_FREE).unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(name)).into_future());
    url
}

fn serve(ports: Ports) -> Serving {
    let sources = Sources {
        private: Some(ports.settings(ANY_FREE)),
        ..Sources::default()
    };

    let gateway = Gateway::new(sources.clone(), sources.load().unwrap()).unwrap();
    ports.serve(&Arc::new(gateway))
}

#[tokio::test]
async fn a_header_chooses_between_two_upstreams_on_every_route() {
    let mut ports = Ports::default();
    let url = ports
        .by_header("account", &saying("login").await, &saying("key").await)
        .unwrap();
    let _serving = serve(ports);

    let client = Clients::default().general().unwrap();
    let login = HeaderMap::from_iter([("account".parse().unwrap(), 1.into())]);
    for (headers, upstream) in [(login, "login"), (HeaderMap::new(), "key")] {
        for request in [
            client.get(format!("{url}/models")),
            client
                .post(format!("{url}/responses"))
                .body(r#"{"input": "Hello"}"#),
            client
                .post(format!("{url}/v1/responses/compact"))
                .body("{}"),
        ] {
            let response = request.headers(headers.clone()).send().await.unwrap();
            assert_eq!(response.text().await.unwrap(), upstream);
        }
    }
}

#[tokio::test]
async fn a_server_that_was_inferred_from_a_key_gets_no_request_without_that_key() {
    let mut ports = Ports::default();
    let url = ports
        .for_keys(&saying("maker").await, "/v1", vec!["seen".to_owned()])
        .unwrap();
    let _serving = serve(ports);
    let client = Clients::default().general().unwrap();
    let ask = || client.post(format!("{url}/embeddings")).body("{}");
    for (request, status) in [
        (ask().bearer_auth("seen"), 200),
        (ask().bearer_auth("loaded-later"), 403),
        (ask().bearer_auth("seen").header("api-key", "other"), 403),
        (ask(), 403),
    ] {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}
