//! An upstream server, and the URLs of its routes.

use std::fmt;
use std::time::Duration;

use url::{Host, Url};

use crate::file::models::{ProviderBlock, UpstreamApi};

/// The hosts whose users know them by an `azure_endpoint` with no path.
const AZURE_HOSTS: [&str; 3] = [
    ".openai.azure.com",
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
];

/// An upstream server.
#[derive(Clone)]
pub struct Provider {
    /// Its key under `providers`.
    pub name: String,
    /// What it speaks.
    pub api: UpstreamApi,
    /// Whether its models are mended, if the config says.
    pub mend: Option<bool>,
    /// The key sent to it. With none, the client's own is passed on.
    pub api_key: Option<String>,
    /// How long a connection may take to open.
    pub connect_timeout: Duration,
    /// How long the first byte of a reply may take.
    pub first_token_timeout: Duration,
    /// How long a reply may fall silent once it has begun.
    pub idle_timeout: Duration,
    pub(crate) for_anthropic_clients: bool,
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
            api: block.api,
            mend: block.mend,
            api_key,
            connect_timeout,
            first_token_timeout,
            idle_timeout,
            for_anthropic_clients: block.for_anthropic_clients,
            base,
        }
    }

    /// The URL of a route such as `/chat/completions`. The base URL's own query comes first, and
    /// its parameters replace those of the same name in `query`.
    pub fn url(&self, path_after_v1: &str, query: Option<&str>) -> String {
        if path_after_v1.starts_with("/messages") {
            return self.anthropic_url(path_after_v1, query);
        }
        self.base.join(path_after_v1, query)
    }

    /// Like [`url`](Self::url), for any route that Anthropic's SDKs ask for. They add `/v1`, so
    /// providers publish base URLs without it.
    pub fn anthropic_url(&self, path_after_v1: &str, query: Option<&str>) -> String {
        let version = if self.base.is_versioned { "" } else { "/v1" };
        self.base.join(&format!("{version}{path_after_v1}"), query)
    }

    /// The URL of one of Azure's dated routes, such as `/deployments/x/chat/completions`. `None`
    /// unless the base URL is laid out as Azure's.
    pub fn azure_url(&self, path_after_openai: &str, query: Option<&str>) -> Option<String> {
        let (root, rest) = self.base.prefix.rsplit_once("/openai/")?;
        let url = format!("{root}/openai{path_after_openai}");
        (rest == "v1" || rest.starts_with("deployments/")).then(|| self.base.with_query(url, query))
    }

    /// The URL that routes are appended to: no trailing slash, and no query.
    pub fn base_url(&self) -> &str {
        &self.base.prefix
    }

    /// The base URL's own query, which may hold a key.
    pub fn base_query(&self) -> &str {
        &self.base.query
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
    /// Whether routes of every API go right after `prefix`.
    is_versioned: bool,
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
        let root = ["/chat/completions", "/responses", "/messages"]
            .into_iter()
            .find_map(|route| path.strip_suffix(route));
        let path = root.unwrap_or(path);
        let host = url.host_str().unwrap_or_default();
        let is_exact = url.fragment() == Some("");
        let version = match path {
            _ if is_exact => "",
            "" if AZURE_HOSTS.iter().any(|azure| host.ends_with(azure)) => "/openai/v1",
            "" | "/api" | "/openai" => "/v1",
            _ => "",
        };
        let is_versioned =
            is_exact || root.is_some() || !version.is_empty() || ends_with_version(path);
        let origin = url.origin().ascii_serialization();
        let query = url.query().unwrap_or_default().to_owned();
        Ok(Self {
            prefix: format!("{origin}{path}{version}"),
            is_versioned,
            origin,
            query,
        })
    }

    pub fn join(&self, path: &str, query: Option<&str>) -> String {
        self.with_query(format!("{}{path}", self.prefix), query)
    }

    fn with_query(&self, mut url: String, query: Option<&str>) -> String {
        let own = || self.query.split('&');
        let is_new = |pair: &&str| own().all(|own| own.split('=').next() != pair.split('=').next());
        let pairs = own().chain(query.unwrap_or_default().split('&').filter(is_new));
        for (index, pair) in pairs.filter(|pair| !pair.is_empty()).enumerate() {
            url.push(if index == 0 { '?' } else { '&' });
            url.push_str(pair);
        }
        url
    }
}

/// Whether a path ends as `/v1`, `/v4`, `/v1beta` and `/v1beta/openai` do.
fn ends_with_version(path: &str) -> bool {
    let last = path.trim_end_matches("/openai").rsplit('/').next();
    let number = last.and_then(|segment| segment.strip_prefix('v'));
    number.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
