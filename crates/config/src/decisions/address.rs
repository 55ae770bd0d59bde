//! Where a decider's questions are posted.

use url::Url;

use super::{DeciderSettings, Invalid, Protocol};

/// Providers that need no `base_url`.
const PROVIDERS: [(&str, &str); 5] = [
    ("typesafe", "https://api.typesafe.ai/v1"),
    ("openrouter", "https://openrouter.ai/api/v1"),
    ("openai", "https://api.openai.com/v1"),
    ("ollama", "http://127.0.0.1:11434/v1"),
    ("llama.cpp", "http://127.0.0.1:8080/v1"),
];

impl DeciderSettings {
    /// The URL to post to. `base_url` may be a bare host, an API root, or the whole address.
    /// `key` is the decider's place in its block, for errors.
    pub fn address(&self, key: &str) -> Result<Url, Invalid> {
        let key = format!("{key}.base_url");
        let Some(base) = self.base_url.as_deref().or(self.implied_url()) else {
            let providers = PROVIDERS.map(|(name, _)| name).join(", ");
            let message = format!("is needed unless `provider` is one of {providers}");
            return Err(Invalid::new(key, message));
        };
        let mut url = match Url::parse(base) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => return Err(Invalid::new(key, "must be an http:// or https:// URL")),
        };
        let route = match self.protocol.unwrap_or_default() {
            Protocol::Systemone => "/systemone",
            Protocol::Logprobs => "/chat/completions",
        };
        let path = match url.path().trim_end_matches('/') {
            "" => format!("/v1{route}"),
            whole if whole.ends_with(route) || whole.ends_with("/decisions") => whole.to_owned(),
            root => format!("{root}{route}"),
        };
        url.set_path(&path);
        Ok(url)
    }

    fn implied_url(&self) -> Option<&'static str> {
        let provider = self.provider.as_deref()?;
        let (_, url) = PROVIDERS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(provider))?;
        Some(url)
    }
}
