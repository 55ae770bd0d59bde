//! Accepts connections until told to stop, then lets the open ones finish.

use std::{convert::Infallible, io, net::SocketAddr, panic::AssertUnwindSafe, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{ConnectInfo, Request},
    response::Response,
};
use futures_util::FutureExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use toolgate_config::Server;
use tower::ServiceExt;

use super::{Error, dialect};

/// A connection keeps its read buffer for life, so this is what each open stream costs.
const MAX_BUFFER: usize = 64 << 10;

/// Clients keep idle connections, so this many are allowed however few requests are.
const MIN_CONNECTIONS: usize = 8192;

const PAUSE: Duration = Duration::from_millis(100);

pub struct ConnectionLimits {
    /// How long a client may take to send its headers, or to take more of a reply.
    patience: Duration,
    /// Each has its buffers before any request on it is counted.
    most_open: usize,
}

impl ConnectionLimits {
    pub fn of(settings: &Server) -> ConnectionLimits {
        ConnectionLimits {
            patience: settings.read_timeout,
            most_open: MIN_CONNECTIONS.max(2 * settings.max_requests_in_flight),
        }
    }
}

/// Serves `routes`. After `stop`, returns once every request has been answered.
pub async fn listen(
    listener: TcpListener,
    routes: Router,
    limits: impl Fn() -> ConnectionLimits,
    stop: CancellationToken,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).max_buf_size(MAX_BUFFER);
    let (open, mut was_failing) = (GracefulShutdown::new(), false);
    while let Some(accepted) = stop
        .run_until_cancelled(accept(&listener, open.count() < limits().most_open))
        .await
    {
        let is_news = !std::mem::replace(&mut was_failing, accepted.is_err());
        match accepted {
            Ok((stream, peer)) => {
                let (routes, patience) = (routes.clone(), limits().patience);
                let service = service_fn(move |mut request: Request<Incoming>| {
                    request.extensions_mut().insert(ConnectInfo(peer));
                    answer(routes.clone(), request)
                });
                drop(stream.set_nodelay(true));
                let mut socket = TimeoutStream::new(stream);
                socket.set_write_timeout(Some(patience));
                let socket = TokioIo::new(Box::pin(socket));
                let connection = http
                    .header_read_timeout(patience)
                    .serve_connection(socket, service);
                tokio::spawn(open.watch(connection).map(report_stalled_client));
            }
            Err(error) => {
                // Usually there are too many connections or open files, which only closing
                // connections can mend.
                if is_news {
                    tracing::warn!("connections cannot be accepted: {error}");
                }
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
    drop(listener);
    open.shutdown().await;
}

async fn accept(listener: &TcpListener, has_room: bool) -> io::Result<(TcpStream, SocketAddr)> {
    if !has_room {
        let cause = "as many are open as server.max_requests_in_flight allows";
        return Err(io::Error::other(cause));
    }
    listener.accept().await
}

fn report_stalled_client(ending: hyper::Result<()>) {
    let cause = ending.as_ref().err().and_then(std::error::Error::source);
    let cause = cause.and_then(|cause| cause.downcast_ref::<io::Error>());
    if cause.is_some_and(|cause| cause.kind() == io::ErrorKind::TimedOut) {
        tracing::warn!(
            "a client took none of its reply within server.read_timeout, and was disconnected"
        );
    }
}

/// A panic before the headers becomes a 500. One after them ends this connection's task, and so
/// cuts only its reply.
async fn answer(routes: Router, request: Request<Incoming>) -> Result<Response, Infallible> {
    let request = request.map(Body::new);
    let api = dialect(&request);
    let answered = AssertUnwindSafe(routes.oneshot(request))
        .catch_unwind()
        .await;
    answered.unwrap_or_else(|_| Ok(Error::Panicked.response(api)))
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use futures_util::stream;

    use super::*;
    use crate::upstream::Clients;

    fn bug() -> Result<&'static str, String> {
        panic!("a bug")
    }

    #[tokio::test]
    async fn a_connection_past_the_limit_is_served_once_another_has_closed() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let limits = || ConnectionLimits {
            patience: Duration::from_millis(300),
            most_open: 1,
        };
        let routes = Router::new().route("/", get("ok"));
        tokio::spawn(listen(listener, routes, limits, CancellationToken::new()));
        let silent = std::net::TcpStream::connect(address).unwrap();
        let client = Clients::default().general().unwrap();
        let answer = client.get(format!("http://{address}/")).send().await;
        assert_eq!(answer.unwrap().status(), 200);
        silent.set_nonblocking(true).unwrap();
        assert!(silent.peek(&mut [0]).is_ok(), "the first is still open");
    }

    #[tokio::test]
    async fn a_panic_fails_only_its_own_request() {
        let gate = CancellationToken::new();
        let opened = gate.clone();
        let held = async move || {
            Body::from_stream(stream::once(
                opened.cancelled_owned().map(|()| Ok::<_, String>("ok")),
            ))
        };
        let routes = Router::new()
            .route("/held", get(held))
            .route("/early", get(async || bug()))
            .route(
                "/late",
                get(async || Body::from_stream(stream::once(async { bug() }))),
            );
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, client) = (
            listener.local_addr().unwrap(),
            Clients::default().general().unwrap(),
        );
        tokio::spawn(listen(
            listener,
            routes,
            || ConnectionLimits::of(&Server::default()),
            CancellationToken::new(),
        ));
        let fetch = |path: &str| client.get(format!("http://{address}{path}")).send();

        let held = fetch("/held").await.unwrap();
        let early = fetch("/early").await.unwrap();
        assert_eq!(early.status(), 500);
        assert!(early.text().await.unwrap().contains("internal_error"));
        assert!(async { fetch("/late").await?.text().await }.await.is_err());
        gate.cancel();
        assert_eq!(held.text().await.unwrap(), "ok");
    }
}
