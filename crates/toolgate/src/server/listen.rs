//! Accepts connections until told to stop, then lets the open ones finish.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// A connection keeps its read buffer for life, so this is what each open stream costs.
const MAX_BUFFER: usize = 64 << 10;

/// Serves `routes`. After `stop`, returns once every request has been answered.
pub async fn listen(listener: TcpListener, routes: Router, read_timeout: Duration, stop: CancellationToken) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(read_timeout).max_buf_size(MAX_BUFFER);
    let open = GracefulShutdown::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => {
                drop(socket.set_nodelay(true));
                tokio::spawn(
                    open.watch(http.serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes.clone()))),
                );
            }
            Err(error) => {
                // Usually the process is out of file descriptors, which only closing connections can mend.
                tracing::warn!("a connection could not be accepted: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    open.shutdown().await;
}
