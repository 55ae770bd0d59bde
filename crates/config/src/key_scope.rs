//! A key goes only to the server that it was given for. Every route and command asks
//! [`KeyScope::covers`] before it sends one that it did not find beside that server's URL.

use crate::provider::BaseUrl;

/// How the keys of the best known servers begin.
const ISSUERS: [(&str, &str); 5] = [
    ("sk-ant-", "https://api.anthropic.com"),
    ("sk-proj-", "https://api.openai.com"),
    ("sk-svcacct-", "https://api.openai.com"),
    ("sk-admin-", "https://api.openai.com"),
    ("sk-or-", "https://openrouter.ai"),
];

/// The servers that a key was given for. A server is a scheme, a host and a port.
#[derive(Clone, Debug, Default)]
pub struct KeyScope {
    urls: Vec<String>,
}

impl KeyScope {
    /// The scope of a key that was given for these base URLs, which may be none.
    pub fn of(urls: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            urls: urls.into_iter().map(Into::into).collect(),
        }
    }

    /// Whether the key may go to `url`. One that was given with no server named goes only to the
    /// server that `is_default`.
    pub fn covers(&self, url: &str, is_default: bool) -> bool {
        if self.urls.is_empty() {
            return is_default;
        }
        self.urls.iter().any(|own| Self::is_same_server(own, url))
    }

    /// Whether a key for one of these base URLs is a key for the other.
    pub fn is_same_server(one: &str, other: &str) -> bool {
        server(one).is_some_and(|one| Some(one) == server(other))
    }

    /// The server that made a key, if the key says.
    pub fn issuer(key: &str) -> Option<&'static str> {
        let (_, url) = ISSUERS.iter().find(|(start, _)| key.starts_with(start))?;
        Some(url)
    }
}

fn server(url: &str) -> Option<String> {
    let origin = BaseUrl::parse(url).ok()?.origin + ":";
    Some(origin.replace("://localhost:", "://127.0.0.1:"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_stays_with_its_scheme_host_and_port() {
        let scope = KeyScope::of(["https://a.example/v1", "localhost:8080", "not a URL"]);
        for (url, is_covered) in [
            ("https://A.example:443/other", true),
            ("http://127.0.0.1:8080/v1#", true),
            ("http://a.example/v1", false),
            ("https://a.example:8443/v1", false),
            ("https://a.example.b.example/v1", false),
            ("http://localhost.b.example:8080", false),
            ("not a URL", false),
        ] {
            assert_eq!(scope.covers(url, true), is_covered, "{url}");
        }
    }

    #[test]
    fn a_key_with_no_server_named_goes_to_the_default_alone() {
        let scope = KeyScope::default();
        assert!(scope.covers("https://a.example", true));
        assert!(!scope.covers("https://a.example", false));
    }
}
