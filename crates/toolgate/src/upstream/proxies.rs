//! The proxies that the environment names. None is used for this machine, where a proxy would
//! reach its own ports.

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{NoProxy, Proxy, Url};

pub struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    /// The hosts that are reached directly.
    excepted: String,
}

impl Proxies {
    pub fn named() -> Proxies {
        let (all, excepted) = (url("ALL_PROXY"), variable("NO_PROXY").unwrap_or_default());
        Proxies {
            http: url("HTTP_PROXY").or(all.clone()),
            https: url("HTTPS_PROXY").or(all),
            excepted: format!("localhost,127.0.0.0/8,::1,0.0.0.0,{excepted}"),
        }
    }

    pub fn matcher(self) -> Matcher {
        let text = |url: Option<Url>| url.map(String::from).unwrap_or_default();
        let proxies = Matcher::builder().http(text(self.http));
        proxies.https(text(self.https)).no(self.excepted).build()
    }

    pub fn for_reqwest(self) -> impl Iterator<Item = Proxy> {
        let named = [self.http.map(Proxy::http), self.https.map(Proxy::https)];
        let proxies = named.into_iter().flatten().flatten();
        proxies.map(move |proxy| proxy.no_proxy(NoProxy::from_string(&self.excepted)))
    }
}

fn url(name: &str) -> Option<Url> {
    let text = variable(name)?;
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", text.trim())).ok();
    let url =
        url.filter(|url| url.scheme().starts_with("http") || url.scheme().starts_with("socks"));
    if url.is_none() {
        // The value is left out, since it may hold a password.
        tracing::warn!("{name} is not a proxy's URL, and is ignored");
    }
    url
}

/// The value under this name, or else under its lower-case form.
fn variable(name: &str) -> Option<String> {
    let values = [name, &name.to_ascii_lowercase()].map(std::env::var);
    values
        .into_iter()
        .flatten()
        .find(|value| !value.trim().is_empty())
}
