//! The pooled HTTP clients. They outlive reloads, and so do their connections.

use std::{sync::OnceLock, time::Duration};

use super::{install_crypto, proxies::Proxies, root_cause, transport::Transport};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Clients {
    pub(super) to_providers: Transport,
    general: OnceLock<Result<reqwest::Client, String>>,
}

impl Clients {
    /// The client for deciders, embedders and the command line. It follows redirects, as a model
    /// hub needs; a provider's are its own client's business.
    pub fn general(&self) -> Result<reqwest::Client, String> {
        let refusal = |error| format!("no HTTP client: {}", root_cause(&error));
        let client = self.general.get_or_init(|| build().map_err(refusal));
        client.clone()
    }
}

fn build() -> reqwest::Result<reqwest::Client> {
    install_crypto();
    // A machine with no root certificates can still reach a local model over plain HTTP.
    builder()
        .build()
        .or_else(|_| builder().tls_certs_only([]).build())
}

fn builder() -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(Duration::from_secs(30))
        .pool_max_idle_per_host(256);
    let proxies = Proxies::named().for_reqwest();
    proxies.fold(builder, reqwest::ClientBuilder::proxy)
}
