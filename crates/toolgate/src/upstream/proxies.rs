//! The proxies that the environment names.
//!
//! reqwest's own reading of the variables would send loopback through a proxy, which reaches its
//! own ports. Nor does it take `host:port` in `NO_PROXY`, or `*` for a numeric host. Each of those
//! would hand a key to a proxy that the user has excepted.

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Proxy, Url};

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
const THIS_MACHINE: &str = "localhost,127.0.0.0/8,::1,0.0.0.0";

/// What picks the proxy for each URL, if any may need one.
pub fn named() -> Option<Proxy> {
    let all = url("ALL_PROXY");
    let (http, https) = (
        url("HTTP_PROXY").or(all.clone()),
        url("HTTPS_PROXY").or(all),
    );
    let excepted = format!(
        "{THIS_MACHINE},{}",
        variable("NO_PROXY").unwrap_or_default()
    );
    let excepted: Vec<&str> = excepted
        .split([',', ' '])
        .filter(|it| !it.is_empty())
        .collect();
    if excepted.contains(&"*") || (http.is_none() && https.is_none()) {
        return None;
    }
    let exceptions: Vec<Exception> = excepted.into_iter().map(Exception::new).collect();
    Some(Proxy::custom(move |url| {
        let proxy = if url.scheme() == "https" {
            &https
        } else {
            &http
        };
        proxy
            .clone()
            .filter(|_| !exceptions.iter().any(|it| it.covers(url)))
    }))
}

/// One entry of `NO_PROXY`.
struct Exception {
    /// Intercepts every host but the entry's domain, address or network.
    other_hosts: Matcher,
    port: Option<u16>,
}

impl Exception {
    fn new(entry: &str) -> Exception {
        // The last group of an IPv6 address without brackets is no port.
        let with_port = entry
            .rsplit_once(':')
            .filter(|(host, _)| host.ends_with(']') || !host.contains(':'));
        let (host, port) =
            with_port.map_or((entry, None), |(host, port)| (host, port.parse().ok()));
        let host = host.trim_matches(['[', ']', '*']);
        Exception {
            other_hosts: Matcher::builder()
                .all("http://unused.invalid")
                .no(host)
                .build(),
            port,
        }
    }

    fn covers(&self, url: &Url) -> bool {
        let has_host = |uri| self.other_hosts.intercept(&uri).is_none();
        (self.port.is_none() || self.port == url.port_or_known_default())
            && url.as_str().parse().is_ok_and(has_host)
    }
}

fn url(name: &str) -> Option<Url> {
    // As in Go, a SOCKS5 proxy looks up names itself. reqwest's own look-up fails on IPv6.
    let text = variable(name)?.replacen("socks5://", "socks5h://", 1);
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", text.trim())).ok();
    let url = url.filter(|url| SCHEMES.contains(&url.scheme()));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_covers_its_hosts_on_its_port() {
        for (entry, covered, other) in [
            ("corp.test", "https://llm.corp.test", "https://notcorp.test"),
            (
                "*.corp.test",
                "http://llm.corp.test:81",
                "http://corp.test.example",
            ),
            ("corp.test:443", "https://corp.test", "http://corp.test"),
            (
                "192.0.2.0/24",
                "http://192.0.2.7:8000",
                "http://198.51.100.7",
            ),
            (
                "192.0.2.7:8000",
                "http://192.0.2.7:8000",
                "http://192.0.2.7:8001",
            ),
            (
                "2001:db8::7",
                "http://[2001:db8::7]:81",
                "http://[2001:db8::]:7",
            ),
            (
                "[2001:db8::7]",
                "http://[2001:db8::7]:81",
                "http://[2001:db8::8]",
            ),
            (
                "[2001:db8::7]:81",
                "http://[2001:db8::7]:81",
                "http://[2001:db8::7]",
            ),
        ] {
            let covers = |url: &str| Exception::new(entry).covers(&url.parse().unwrap());
            assert!(covers(covered) && !covers(other), "{entry}");
        }
    }
}
