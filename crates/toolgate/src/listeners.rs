//! Opens a gateway's ports, and serves on them in the background.

use std::{io, net::SocketAddr, sync::Arc};

use anyhow::Context;
use axum::Router;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::{runtime::Gateway, server};

const BACKLOG: u32 = 4096;

/// The two ways in which a user sets a listener's address.
pub struct Listener {
    pub key: &'static str,
    pub flag: &'static str,
}

pub const CLIENT: Listener = Listener {
    key: "server.listen",
    flag: "--listen",
};

pub const ADMIN: Listener = Listener {
    key: "admin.listen",
    flag: "--admin",
};

impl Listener {
    pub fn bind(&self, address: SocketAddr) -> anyhow::Result<TcpListener> {
        let Listener { key, flag } = self;
        bind(address).with_context(|| {
            format!("cannot listen on {address}; set {key} to another address, or give {flag}")
        })
    }
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// The task ends after `stop`, once every request has been answered.
pub fn serve(
    gateway: &Arc<Gateway>,
    listener: TcpListener,
    routes: Router,
    stop: &CancellationToken,
) -> JoinHandle<()> {
    let gateway = gateway.clone();
    let limits = move || server::ConnectionLimits::of(&gateway.engine.load().config.server);
    tokio::spawn(server::listen(listener, routes, limits, stop.clone()))
}

/// The admin listener serves to the end, so that a drain can be watched.
pub fn serve_admin(gateway: &Arc<Gateway>, listener: TcpListener, routes: Router) {
    serve(gateway, listener, routes, &CancellationToken::new());
}
