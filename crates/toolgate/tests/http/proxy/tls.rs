//! Providers behind TLS: certificates, HTTP/2, and the proxies that lead to them.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use axum::{Router, http::Version};
use hyper::server::conn::{http1, http2};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Barrier, mpsc},
};

use super::{assert_error, connections::head, hello};
use crate::support::{Answer, Api, Gateway, Launch, within};

/// How many requests the provider takes at once on one HTTP/2 connection.
const MAX_STREAMS: usize = 100;

/// A provider behind TLS, with a certificate of its own making.
struct Secure {
    port: u16,
    certificate: String,
    connections: Arc<AtomicUsize>,
}

impl Secure {
    /// One that speaks HTTP/1.1, and answers with what it was sent.
    async fn start() -> Secure {
        Secure::serving(Router::new().fallback(async |body: String| body), false).await
    }

    async fn serving(routes: Router, offers_http2: bool) -> Secure {
        // The first client chooses the process's cryptography.
        drop(crate::support::client());
        let crypto = rustls::crypto::CryptoProvider::get_default().unwrap();
        let names = ["localhost", "provider.invalid"].map(String::from);
        let made = rcgen::generate_simple_self_signed(names).unwrap();
        let mut config = rustls::ServerConfig::builder_with_provider(crypto.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())
            .unwrap();
        config
            .alpn_protocols
            .extend(offers_http2.then(|| b"h2".to_vec()));
        let tls = tokio_rustls::TlsAcceptor::from(Arc::new(config));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let secure = Secure {
            port: listener.local_addr().unwrap().port(),
            certificate: made.cert.pem(),
            connections: Arc::default(),
        };
        let connections = secure.connections.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                connections.fetch_add(1, Relaxed);
                if let Ok(socket) = tls.accept(socket).await {
                    let (socket, routes) = (
                        TokioIo::new(socket),
                        TowerToHyperService::new(routes.clone()),
                    );
                    if offers_http2 {
                        let mut http = http2::Builder::new(TokioExecutor::new());
                        http.max_concurrent_streams(MAX_STREAMS as u32);
                        tokio::spawn(http.serve_connection(socket, routes));
                    } else {
                        tokio::spawn(http1::Builder::new().serve_connection(socket, routes));
                    }
                }
            }
        });
        secure
    }

    fn trusted(&self) -> Launch {
        let launch = Gateway::builder().file("roots.pem", &self.certificate);
        launch.env("SSL_CERT_FILE", "roots.pem").on_one_thread()
    }

    /// A gateway that trusts it, and has these variables.
    async fn gateway(&self, host: &str, variables: &[(&str, &str)]) -> Gateway {
        let launch = variables
            .iter()
            .fold(self.trusted(), |launch, (name, value)| {
                launch.env(name, value)
            });
        launch
            .start(&format!("providers: {{p: {{base_url: 'https://{host}'}}}}"))
            .await
    }

    /// Asserts that large requests get through, and share a connection.
    async fn assert_reached_by(&self, gateway: &Gateway) {
        let text = "0123456789".repeat(100_000);
        for _ in 0..3 {
            let got = Answer::read(Api::Chat, gateway.post("/v1/files").body(text.clone())).await;
            assert!(got.body == text, "{:.300}", got.body);
        }
        assert_eq!(self.connections.load(Relaxed), 1);
    }
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs SSL_CERT_FILE to be obeyed")]
async fn a_provider_is_reached_over_tls_only_if_its_certificate_is_trusted_for_its_name() {
    let (provider, stranger) = (Secure::start().await, Secure::start().await);
    let yaml = |host, port| format!("providers: {{p: {{base_url: 'https://{host}:{port}'}}}}");
    let gateway = provider
        .trusted()
        .start(&yaml("localhost", provider.port))
        .await;
    provider.assert_reached_by(&gateway).await;

    for (host, port) in [("localhost", stranger.port), ("127.0.0.1", provider.port)] {
        assert!(gateway.reload(&yaml(host, port)).await);
        let got = gateway.send(&hello(Api::Chat)).await;
        assert_error(&got, Api::Chat, 502, "certificate");
    }
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs SSL_CERT_FILE to be obeyed")]
async fn a_proxy_tunnels_tls_and_is_given_its_login() {
    let provider = Secure::start().await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let login = format!("me:p%40ss@{}", proxy.local_addr().unwrap());
    let variables = [("HTTPS_PROXY", &*login), ("NO_PROXY", "")];
    let gateway = provider.gateway("provider.invalid", &variables).await;
    let ((asked, mut heads), port) = (mpsc::channel(1), provider.port);
    tokio::spawn(async move {
        let (mut near, _) = proxy.accept().await.unwrap();
        asked.send(head(&mut near).await).await.unwrap();
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let mut far = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        drop(tokio::io::copy_bidirectional(&mut near, &mut far).await);
    });
    provider.assert_reached_by(&gateway).await;
    let head = heads.recv().await.unwrap();
    assert!(head.starts_with("CONNECT provider.invalid:443 "), "{head}");
    assert!(head.contains("Basic bWU6cEBzcw=="), "{head}");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs SSL_CERT_FILE to be obeyed")]
async fn a_socks_proxy_is_spoken_to() {
    let provider = Secure::start().await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("socks5://{}", proxy.local_addr().unwrap());
    let variables = [("ALL_PROXY", &*url), ("NO_PROXY", "provider.invalid:444")];
    let (gateway, port) = (
        provider.gateway("provider.invalid", &variables).await,
        provider.port,
    );
    tokio::spawn(async move {
        let (mut near, _) = proxy.accept().await.unwrap();
        let (mut greeting, mut request) = ([0; 3], [0; 23]);
        near.read_exact(&mut greeting).await.unwrap();
        near.write_all(&[5, 0]).await.unwrap();
        near.read_exact(&mut request).await.unwrap();
        assert_eq!(&request[5..21], b"provider.invalid");
        near.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
            .await
            .unwrap();
        let mut far = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        drop(tokio::io::copy_bidirectional(&mut near, &mut far).await);
    });
    provider.assert_reached_by(&gateway).await;
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs SSL_CERT_FILE to be obeyed")]
async fn http2_is_used_where_offered_and_its_limit_of_streams_holds_no_request_back() {
    const REQUESTS: usize = MAX_STREAMS + 50;
    let everyone = Arc::new(Barrier::new(REQUESTS));
    let routes = Router::new().fallback(async move |version: Version| {
        everyone.wait().await;
        format!("{version:?}")
    });
    let provider = Secure::serving(routes, true).await;
    let gateway = provider
        .gateway(&format!("localhost:{}", provider.port), &[])
        .await;
    let asking = (0..REQUESTS).map(|_| Answer::read(Api::Chat, gateway.get("/v1/files")));
    let answers = within("all the answers", futures_util::future::join_all(asking)).await;
    assert!(answers.iter().all(|answer| answer.body == "HTTP/2.0"));
}
