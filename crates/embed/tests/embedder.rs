//! The embedder as its callers see it: against a local endpoint, broken model folders and the real
//! MiniLM.
#![cfg(test)]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::sync::watch;
use toolgate_embed::{Embedder, Error, Source};

const PATIENT: Duration = Duration::from_secs(120);

fn start(source: Source) -> Embedder {
    #[expect(deprecated, reason = "these tests need no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Embedder::start(source, reqwest::Client::new())
}

fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

fn slow_texts(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("slow {number}")).collect()
}

/// An endpoint that embeds a text as `[its length, 4]` and answers in reverse order. Texts that
/// start with `slow` wait for the gate; `refuse` and `drop` provoke faults.
struct Endpoint {
    embedder: Embedder,
    received: Arc<Mutex<Vec<String>>>,
    gate: watch::Sender<bool>,
}

async fn endpoint() -> Endpoint {
    let received = Arc::new(Mutex::new(Vec::new()));
    let (gate, mut opened) = watch::channel(false);
    let log = Arc::clone(&received);
    let answer = move |headers: HeaderMap, Json(body): Json<Value>| async move {
        let input: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
        log.lock().unwrap().extend(input.clone());
        if headers["authorization"] != "Bearer secret"
            || body["model"] != "small"
            || input[0] == "refuse"
        {
            return Err((StatusCode::UNAUTHORIZED, "bad key: secret"));
        }
        if input.iter().any(|text| text.starts_with("slow")) {
            opened
                .wait_for(|&open| open)
                .await
                .map_err(|_| (StatusCode::GONE, "the test is over"))?;
        }
        let items = input
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, text)| *text != "drop");
        let data: Vec<_> = items
            .map(|(index, text)| json!({ "index": index, "embedding": [text.len(), 4] }))
            .collect();
        Ok(Json(json!({ "data": data })))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base_url = format!("http://{}/v1/", listener.local_addr().unwrap());
    let routes = axum::Router::new().route("/v1/embeddings", axum::routing::post(answer));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let source = Source::Endpoint {
        base_url,
        model: "small".into(),
        api_key: Some("secret".into()),
    };
    assert!(!format!("{source:?}").contains("secret"));
    Endpoint {
        embedder: start(source),
        received,
        gate,
    }
}

#[tokio::test]
async fn vectors_come_in_order_at_unit_length_and_each_text_is_sent_once() {
    let Endpoint {
        embedder, received, ..
    } = endpoint().await;
    let wanted = texts(&["abc", "abcd", "abc"]);
    let (first, second) = tokio::join!(
        embedder.embed(&wanted, PATIENT),
        embedder.embed(&wanted, PATIENT)
    );
    let vectors = first.unwrap();
    assert_eq!(
        (&*vectors[0], &*vectors[2]),
        (&[0.6, 0.8][..], &[0.6, 0.8][..])
    );
    assert_eq!(vectors[1][0], vectors[1][1]);
    assert_eq!(second.unwrap(), vectors);
    assert_eq!(
        embedder.embed(&wanted, Duration::ZERO).await.unwrap(),
        vectors
    );
    assert_eq!(*received.lock().unwrap(), ["abc", "abcd"]);
}

#[tokio::test]
async fn a_catalogue_goes_on_after_the_wait_and_lets_queries_pass() {
    let Endpoint {
        embedder,
        received,
        gate,
    } = endpoint().await;
    let catalogue = slow_texts(100);
    assert_eq!(
        embedder.embed(&catalogue, Duration::ZERO).await,
        Err(Error::TimedOut)
    );
    assert!(embedder.embed(&texts(&["a query"]), PATIENT).await.is_ok());

    gate.send_replace(true);
    // This queues behind the catalogue, so its end shows that the catalogue is done.
    let later: Vec<_> = (0..20).map(|number| number.to_string()).collect();
    embedder.embed(&later, PATIENT).await.unwrap();
    assert_eq!(
        embedder
            .embed(&catalogue, Duration::ZERO)
            .await
            .unwrap()
            .len(),
        100
    );
    assert_eq!(received.lock().unwrap().len(), 121);
}

#[tokio::test]
async fn the_queue_is_bounded() {
    let endpoint = endpoint().await;
    assert_eq!(
        endpoint.embedder.embed(&slow_texts(20_000), PATIENT).await,
        Err(Error::Busy)
    );
}

#[tokio::test]
async fn endpoint_faults_are_named_and_not_remembered() {
    let Endpoint { embedder, .. } = endpoint().await;
    let refusal = embedder
        .embed(&texts(&["refuse"]), PATIENT)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("401") && !refusal.contains("secret"),
        "{refusal}"
    );
    let short = embedder
        .embed(&texts(&["keep", "drop"]), PATIENT)
        .await
        .unwrap_err()
        .to_string();
    assert!(short.contains("1 embeddings for 2 texts"), "{short}");
    assert!(embedder.embed(&texts(&["keep"]), PATIENT).await.is_ok());
}

#[tokio::test]
async fn a_missing_or_corrupt_model_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let failure = async || {
        let embedder = start(Source::MiniLm {
            folder: Some(folder.path().to_owned()),
        });
        let error = embedder
            .embed(&texts(&["text"]), PATIENT)
            .await
            .unwrap_err();
        assert!(embedder.is_settled());
        assert_eq!(embedder.settled().await, Err(error.clone()));
        error.to_string()
    };
    assert!(failure().await.contains("none of model_quantized.onnx"));
    std::fs::write(
        folder.path().join("model.onnx"),
        "version https://git-lfs.github.com/spec/v1",
    )
    .unwrap();
    std::fs::write(folder.path().join("vocab.txt"), "[UNK]").unwrap();
    assert!(
        failure()
            .await
            .contains("vocab.txt: it is not a BERT vocabulary")
    );
    std::fs::write(folder.path().join("vocab.txt"), "[UNK]\n[CLS]\n[SEP]").unwrap();
    assert!(
        failure()
            .await
            .contains("model.onnx: it is not a usable ONNX model")
    );
}

#[tokio::test]
#[ignore = "downloads all-MiniLM-L6-v2"]
async fn minilm_places_a_request_near_its_tool() {
    let embedder = start(Source::MiniLm { folder: None });
    embedder.settled().await.unwrap();
    let wanted = texts(&[
        "Will I need an umbrella tomorrow?",
        "Get the weather forecast",
        "Merge a pull request",
        "",
    ]);
    let vectors = embedder.embed(&wanted, PATIENT).await.unwrap();
    let cosine = |a: usize, b: usize| {
        vectors[a]
            .iter()
            .zip(&*vectors[b])
            .map(|(a, b)| a * b)
            .sum::<f32>()
    };
    assert!(
        (0..4).all(|text| vectors[text].len() == 384 && (cosine(text, text) - 1.0).abs() < 1e-4)
    );
    assert!(
        cosine(0, 1) > cosine(0, 2) + 0.2,
        "{} against {}",
        cosine(0, 1),
        cosine(0, 2)
    );
}
