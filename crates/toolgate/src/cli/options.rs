//! The options that describe a gateway: `serve` runs it, and `doctor` tries it.

use std::net::SocketAddr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;
use toolgate_config::{Sources, UpstreamApi};

use super::Settings;

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    settings: Settings,
    /// The provider's base URL, such as http://127.0.0.1:8080/v1
    #[arg(long, short, value_name = "URL")]
    upstream: Option<String>,
    /// What the provider speaks: `chat` translates Messages and Responses requests for it, and
    /// `flat` gives it Responses tools as plain functions [default: native]
    #[arg(long, value_name = "API", value_parser = upstream_api())]
    upstream_api: Option<UpstreamApi>,
    /// A second provider, for Anthropic's clients, such as `https://api.anthropic.com`
    #[arg(long, value_name = "URL")]
    anthropic_upstream: Option<String>,
    /// The address for clients [default: 127.0.0.1:8700]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The address for the dashboard and metrics [default: 127.0.0.1:8701]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    admin: Option<SocketAddr>,
}

impl Options {
    pub(super) fn sources(&self) -> Sources {
        Sources {
            upstream: self.upstream.clone(),
            upstream_api: self.upstream_api,
            anthropic_upstream: self.anthropic_upstream.clone(),
            listen: self.listen,
            admin: self.admin,
            ..self.settings.sources()
        }
    }
}

pub(super) fn upstream_api() -> impl TypedValueParser<Value = UpstreamApi> {
    PossibleValuesParser::new(UpstreamApi::VARIANTS).try_map(|name| name.parse::<UpstreamApi>())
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
