//! Connections to providers: how replies are framed, and when a connection is used again.

use reqwest::Method;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::assert_error;
use crate::support::{Answer, Api, Gateway, within};

/// A provider that is no more than a socket.
struct Bare {
    listener: TcpListener,
    gateway: Gateway,
}

impl Bare {
    async fn start() -> Bare {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let yaml = format!("providers: {{p: {{base_url: '{address}'}}}}");
        let gateway = Gateway::builder().on_one_thread().start(&yaml).await;
        Bare { listener, gateway }
    }

    async fn accept(&self) -> TcpStream {
        let accepting = within("a connection", self.listener.accept());
        accepting.await.unwrap().0
    }

    /// What a relayed request gets for `reply` on a new connection, and that connection.
    async fn exchange(&self, method: Method, reply: &str) -> (Answer, TcpStream) {
        let answering = async {
            let mut socket = self.accept().await;
            answer(&mut socket, reply).await;
            socket
        };
        tokio::join!(self.ask(method), answering)
    }

    async fn ask(&self, method: Method) -> Answer {
        Answer::read(Api::Chat, self.gateway.request(method, "/v1/files")).await
    }
}

/// The head of the next request, or as much of it as came before the connection closed.
pub(super) async fn head(socket: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n")
        && let Ok(byte) = socket.read_u8().await
    {
        head.push(byte);
    }
    String::from_utf8_lossy(&head).into_owned()
}

async fn answer(socket: &mut TcpStream, reply: &str) {
    within("a request", head(socket)).await;
    drop(socket.write_all(reply.as_bytes()).await);
}

const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

#[tokio::test]
async fn every_way_to_end_a_reply_gives_its_body_and_keeps_the_connection() {
    let provider = Bare::start().await;
    let (_, mut socket) = provider.exchange(Method::GET, OK).await;
    let chunks = "1\r\no\r\n1;note\r\nk\r\n0\r\nsum: 1\r\n\r\n";
    let chunked =
        |more| format!("HTTP/1.1 200 OK\r\n{more}Transfer-Encoding: Chunked\r\n\r\n{chunks}");
    for (method, reply, body) in [
        (Method::GET, chunked(""), "ok"),
        (Method::GET, chunked("content-length: 1\r\n"), "ok"),
        (
            Method::GET,
            format!("HTTP/1.1 103 Early Hints\r\nlink: a\r\n\r\n{OK}"),
            "ok",
        ),
        (
            Method::GET,
            OK.replace("1.1 200 OK", "1.0 200\r\nconnection: Keep-Alive"),
            "ok",
        ),
        (Method::DELETE, "HTTP/1.1 204 No Content\r\n\r\n".into(), ""),
        (Method::HEAD, OK.replace("ok", ""), ""),
        (Method::GET, OK.into(), "ok"),
    ] {
        let (got, ()) = tokio::join!(provider.ask(method), answer(&mut socket, &reply));
        assert!(got.status < 300 && !got.cut, "{reply}");
        assert_eq!(got.body, body, "{reply}");
    }
}

#[tokio::test]
async fn a_connection_that_is_closing_or_out_of_step_is_not_used_again() {
    let provider = Bare::start().await;
    let stray = OK.replace("ok", "no");
    for reply in [
        OK.replace("OK", "OK\r\nconnection: close"),
        OK.replace("1.1", "1.0"),
        format!("{OK}{stray}"),
    ] {
        let (got, mut socket) = provider.exchange(Method::GET, &reply).await;
        assert_eq!(got.body, "ok");
        assert_eq!(within("the hang-up", head(&mut socket)).await, "");
    }

    let (_, mut idle) = provider.exchange(Method::GET, OK).await;
    idle.write_all(stray.as_bytes()).await.unwrap();
    provider.gateway.metrics().await;
    let (got, idle) = provider.exchange(Method::GET, OK).await;
    assert_eq!(got.body, "ok");
    drop(idle);
    provider.gateway.metrics().await;
    assert_eq!(provider.exchange(Method::GET, OK).await.0.body, "ok");
}

#[tokio::test]
async fn a_connection_is_used_again_after_a_stream_unless_its_server_is_like_llama_cpp() {
    let stream = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n";
    let provider = Bare::start().await;
    let (_, mut socket) = provider.exchange(Method::GET, stream).await;
    let closing = stream.replace("OK", "OK\r\nKeep-Alive: timeout=5, max=100");
    let (got, ()) = tokio::join!(provider.ask(Method::GET), answer(&mut socket, &closing));
    assert_eq!(got.body, "ok");

    // These stay open and unread, as they are in the moment before that server closes them.
    let mut sockets = vec![socket];
    for _ in 0..3 {
        let (got, socket) = provider.exchange(Method::GET, &closing).await;
        assert_eq!(got.body, "ok");
        sockets.push(socket);
    }
}

#[tokio::test]
async fn an_empty_post_states_its_length() {
    let provider = Bare::start().await;
    let reading = async { head(&mut provider.accept().await).await };
    let (_, head) = tokio::join!(provider.gateway.post("/v1/files").send(), reading);
    assert!(head.contains("\r\ncontent-length: 0\r\n"), "{head}");
}

#[tokio::test]
async fn only_a_reply_with_no_length_may_end_with_its_connection() {
    let provider = Bare::start().await;
    for (framing, is_cut) in [
        ("\r\n", false),
        ("content-length: 3\r\n\r\n", true),
        ("transfer-encoding: chunked\r\n\r\n2\r\n", true),
    ] {
        let reply = format!("HTTP/1.1 200 OK\r\n{framing}ok");
        let answering = async { answer(&mut provider.accept().await, &reply).await };
        let (got, ()) = tokio::join!(provider.ask(Method::GET), answering);
        assert_eq!((&*got.body, got.cut), ("ok", is_cut), "{reply}");
    }
}

#[tokio::test]
async fn a_head_that_cannot_be_read_is_an_error_that_says_why() {
    let provider = Bare::start().await;
    let with = |header: &str| OK.replace("OK", &format!("OK\r\n{header}"));
    for (reply, cause) in [
        ("SSH-2.0\r\n".to_owned(), "invalid HTTP"),
        (with("content-length: 3"), "invalid content-length"),
        (OK.replace(": 2", ": +2"), "invalid content-length"),
        (with(&["a: b"; 200].join("\r\n")), "too large"),
        (with(&format!("a: {}", "b".repeat(1 << 20))), "too large"),
    ] {
        let (got, _) = provider.exchange(Method::GET, &reply).await;
        assert_error(&got, Api::Chat, 502, cause);
    }
}

#[tokio::test]
async fn a_provider_may_answer_before_it_has_taken_the_request() {
    const SIZE: usize = 32 << 20;
    let provider = Bare::start().await;
    let upload = || {
        Answer::read(
            Api::Chat,
            provider.gateway.post("/v1/files").body(vec![0; SIZE]),
        )
    };

    let refusing = async {
        let mut socket = provider.accept().await;
        answer(&mut socket, &OK.replace("200 OK", "413 Too Large")).await;
        socket
    };
    let (got, _unread) = tokio::join!(upload(), refusing);
    assert_eq!((got.status, &*got.body), (413, "ok"));

    let reading_late = async {
        let mut socket = provider.accept().await;
        answer(&mut socket, &OK.replace("ok", "o")).await;
        socket.read_exact(&mut vec![0; SIZE]).await.unwrap();
        socket.write_all(b"k").await.unwrap();
    };
    assert_eq!(tokio::join!(upload(), reading_late).0.body, "ok");
}

#[tokio::test]
async fn a_key_outside_ascii_reaches_the_provider_as_it_came() {
    let provider = Bare::start().await;
    let request = provider.gateway.get("/v1/files");
    let request = request.header("authorization", "Bearer ключ".as_bytes());
    let reading = async { head(&mut provider.accept().await).await };
    let (_, head) = tokio::join!(request.send(), reading);
    assert!(
        head.contains("\r\nauthorization: Bearer ключ\r\n"),
        "{head}"
    );
}
