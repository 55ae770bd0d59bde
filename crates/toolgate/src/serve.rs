//! `toolgate serve`: runs a gateway until it is told to stop.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use toolgate_config::{Server, Sources};

use crate::{
    listeners::{self, ADMIN, CLIENT},
    runtime::{Engine, Gateway, reload},
    server, telemetry,
};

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

pub async fn run(sources: Sources) -> anyhow::Result<()> {
    let config = sources.load()?;
    let _log = telemetry::start_server_log(&config.log);
    let (client, admin) = (
        CLIENT.bind(config.server.listen)?,
        ADMIN.bind(config.admin.listen)?,
    );
    raise_open_file_limit(&config.server);
    let gateway = Gateway::open(sources, config)?;

    let (asked_to_reload, asked_to_stop) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    forward_signals(&asked_to_reload, &asked_to_stop)?;
    reload::watch(gateway.clone(), asked_to_reload).await;
    announce(
        &gateway.engine.load(),
        client.local_addr()?,
        admin.local_addr()?,
    );
    let stop = CancellationToken::new();
    listeners::serve_admin(&gateway, admin, crate::admin::routes(gateway.clone()));
    let serving = listeners::serve(&gateway, client, server::routes(gateway.clone()), &stop);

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
    gateway.close().await;
    drop(tokio::time::timeout(Duration::from_secs(5), gateway.telemetry.traces.flush()).await);
    Ok(())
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
