//! An upstream server, and the URLs of its routes.

use std::fmt;
use std::time::Duration;

use url::{Host, Url};

use crate::file::models::ProviderBlock;

/// An upstream server.
#[derive(Clone)]
pub struct Provider {
    /// Its key under `providers`.
    pub name: String,
    /// The key sent to it. With none, the client's own is passed on.
    pub api_key: Option<String>,
    /// How long a connection may take to open.
    pub connect_timeout: Duration,
    /// How long the first byte of a reply may take.
    pub first_token_timeout: Duration,
    /// How long a reply may fall silent once it has begun.
    pub idle_timeout: Duration,
    base: BaseUrl,
}

impl Provider {
    /// A provider named `default` at this URL, with no key and the default timeouts.
    pub fn at(url: &str) -> Result<Self, InvalidUrl> {
        Ok(Self::new(
            "default",
            BaseUrl::parse(url)?,
            None,
            &ProviderBlock::default(),
        ))
    }

    pub(crate) fn new(
        name: &str,
        base: BaseUrl,
        api_key: Option<String>,
        block: &ProviderBlock,
    ) -> Self {
        let ProviderBlock {
            connect_timeout,
            first_token_timeout,
            idle_timeout,
            ..
        } = *block;
        Self {
            name: name.to_owned(),
            api_key,
            connect_timeout,
            first_token_timeout,
            idle_timeout,
            base,
        }
    }

    /// The URL of a route such as `/chat/completions`. The base URL's own query comes first, and its parameters
    /// replace those of the same name in `query`.
    pub fn url(&self, path_after_v1: &str, query: Option<&str>) -> String {
        self.base.join(path_after_v1, query)
    }

    /// The URL that routes are appended to: no trailing slash, and no query.
    pub fn base_url(&self) -> &str {
        &self.base.prefix
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("name", &self.name)
            .field("base_url", &self.base_url())
            .finish_non_exhaustive()
    }
}

/// Why a base URL was refused. It does not repeat the URL, which may hold a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}; a base URL looks like http://127.0.0.1:8080/v1 or https://api.example.com/v1")]
pub struct InvalidUrl(String);

#[derive(Clone)]
pub(crate) struct BaseUrl {
    /// Scheme, host and port: who receives a key.
    pub origin: String,
    prefix: String,
    query: String,
}

impl BaseUrl {
    pub fn parse(text: &str) -> Result<Self, InvalidUrl> {
        let refuse = |reason: &str| Err(InvalidUrl(reason.to_owned()));
        let text = text.trim();
        let has_scheme = text.contains("://");
        let url = if has_scheme {
            Url::parse(text)
        } else {
            Url::parse(&format!("http://{text}"))
        };
        let url = url.map_err(|error| InvalidUrl(format!("not a URL ({error})")))?;
        // Guessing `http` for another machine could send a key in the clear.
        if !matches!(url.scheme(), "http" | "https") || !(has_scheme || is_loopback(&url)) {
            return refuse("the URL must start with http:// or https://");
        }
        if !url.username().is_empty() || url.password().is_some() {
            return refuse(
                "the URL must not hold a user name or password: give the key in its own setting",
            );
        }
        let path = url.path().trim_end_matches('/');
        let path = path.strip_suffix("/chat/completions").unwrap_or(path);
        let version = if matches!(path, "" | "/api" | "/openai") {
            "/v1"
        } else {
            ""
        };
        let origin = url.origin().ascii_serialization();
        let query = url.query().unwrap_or_default().to_owned();
        Ok(Self {
            prefix: format!("{origin}{path}{version}"),
            origin,
            query,
        })
    }

    pub fn join(&self, path: &str, query: Option<&str>) -> String {
        let own = || self.query.split('&');
        let is_new = |pair: &&str| own().all(|own| own.split('=').next() != pair.split('=').next());
        let pairs = own().chain(query.unwrap_or_default().split('&').filter(is_new));
        let mut url = format!("{}{path}", self.prefix);
        for (index, pair) in pairs.filter(|pair| !pair.is_empty()).enumerate() {
            url.push(if index == 0 { '?' } else { '&' });
            url.push_str(pair);
        }
        url
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
