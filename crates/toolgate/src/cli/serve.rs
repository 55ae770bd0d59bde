//! `toolgate serve`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::Notify,
};
use tokio_util::sync::CancellationToken;
use toolgate_config::{Server, Sources};

use super::Settings;
use crate::{
    admin,
    runtime::{Engine, Gateway, reload},
    server, telemetry,
};

const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub(super) struct Serve {
    #[command(flatten)]
    settings: Settings,
    /// The provider's base URL, such as http://127.0.0.1:8080/v1
    #[arg(long, short, value_name = "URL")]
    upstream: Option<String>,
    /// What the provider speaks: `chat` translates Messages and Responses requests for it, and
    /// `flat` gives it Responses tools as plain functions [default: native]
    #[arg(long, value_name = "API", value_parser = ["native", "chat", "flat"])]
    upstream_api: Option<String>,
    /// The address for clients [default: 127.0.0.1:8700]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
}

/// An address, or a port on loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text
        .trim_start_matches("localhost")
        .trim_start_matches(':')
        .parse::<u16>();
    if let Ok(port) = port {
        return Ok(([127, 0, 0, 1], port).into());
    }
    text.parse()
        .or(Err("expected an address such as 127.0.0.1:8700"))
}

fn bind(address: SocketAddr, key: &str) -> anyhow::Result<TcpListener> {
    let bound = || {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bound().with_context(|| format!("cannot listen on {address}; set {key} to another address"))
}

/// Each open request takes two descriptors, and the usual soft limit is 1,024 or less.
fn raise_open_file_limit(settings: &Server) {
    match rlimit::increase_nofile_limit(u64::MAX) {
        Ok(limit) if limit / 2 >= settings.max_requests_in_flight as u64 => {}
        Ok(limit) => {
            tracing::warn!(
                "the hard limit of {limit} open files allows only about {} requests at once",
                limit / 2
            )
        }
        Err(error) => tracing::warn!("the limit on open files could not be raised: {error}"),
    }
}

impl Serve {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let mut sources = Sources {
            upstream: self.upstream,
            listen: self.listen,
            ..self.settings.sources()
        };
        if let Some(api) = &self.upstream_api {
            sources.set_upstream_api(api);
        }
        let config = sources.load()?;
        let _log = telemetry::start_server_log(&config.log);
        let (client, admin) = (
            bind(config.server.listen, "server.listen")?,
            bind(config.admin.listen, "admin.listen")?,
        );
        raise_open_file_limit(&config.server);
        let gateway = Arc::new(Gateway::new(sources, config)?);

        let (asked_to_reload, asked_to_stop) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        forward_signals(&asked_to_reload, &asked_to_stop)?;
        reload::watch(gateway.clone(), asked_to_reload).await;
        announce(
            &gateway.engine.load(),
            client.local_addr()?,
            admin.local_addr()?,
        );
        let stop = CancellationToken::new();
        let watched = gateway.clone();
        let limits = move || server::ConnectionLimits::of(&watched.engine.load().config.server);
        // The admin listener serves to the end, so that the drain can be watched.
        tokio::spawn(server::listen(
            admin,
            admin::routes(gateway.clone()),
            limits.clone(),
            CancellationToken::new(),
        ));
        let serving = tokio::spawn(server::listen(
            client,
            server::routes(gateway.clone()),
            limits,
            stop.clone(),
        ));

        asked_to_stop.notified().await;
        tracing::info!(
            requests = gateway.limits.requests_in_flight(),
            "shutting down once the open requests have finished"
        );
        stop.cancel();
        let grace = gateway.engine.load().config.server.shutdown_timeout;
        tokio::select! {
            _ = serving => tracing::info!("stopped"),
            () = tokio::time::sleep(grace) => {
                tracing::warn!("stopped with requests still open, after server.shutdown_timeout");
            }
            () = asked_to_stop.notified() => {
                tracing::warn!("stopped with requests still open, on a second signal");
            }
        }
        drop(tokio::time::timeout(Duration::from_secs(5), gateway.telemetry.traces.flush()).await);
        Ok(())
    }
}

fn announce(engine: &Engine, client: SocketAddr, admin: SocketAddr) {
    for warning in &engine.config.warnings {
        tracing::warn!("{warning}");
    }
    for group in &engine.config.groups {
        let provider = group
            .provider
            .as_ref()
            .map(|provider| provider.name.as_str());
        let (compression, format) = (group.level("").as_str(), group.tool_format.as_str());
        tracing::info!(
            name = group.name,
            provider,
            compression,
            format,
            "model group"
        );
    }
    if let Some(router) = &engine.planner.router {
        tracing::info!("{}", router.banner());
    }
    if engine.config.providers.is_empty() {
        tracing::warn!(
            "dry run: no provider is configured, so each request is answered with a report; set \
             --upstream URL to forward"
        );
    }
    tracing::info!(%client, %admin, "listening");
    tracing::info!(
        "point a client's base URL at http://{client}/v1; the dashboard is at http://{admin}/"
    );
}

#[cfg(unix)]
fn forward_signals(reload: &Arc<Notify>, stop: &Arc<Notify>) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    for (kind, notify) in [
        (SignalKind::hangup(), reload),
        (SignalKind::terminate(), stop),
        (SignalKind::interrupt(), stop),
    ] {
        let (mut signals, notify) = (signal(kind)?, notify.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                notify.notify_one();
            }
        });
    }
    Ok(())
}

#[cfg(not(unix))]
fn forward_signals(_: &Arc<Notify>, stop: &Arc<Notify>) -> std::io::Result<()> {
    let stop = stop.clone();
    tokio::spawn(async move {
        while tokio::signal::ctrl_c().await.is_ok() {
            stop.notify_one();
        }
    });
    Ok(())
}
