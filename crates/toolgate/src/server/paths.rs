//! The other ways in which clients write our routes: Azure's, with `/v1` twice, and with none.

use axum::{
    extract::Request,
    http::{Uri, request::Parts},
};
use bytes::Bytes;
use toolgate_config::Provider;
use toolgate_wire::{Api, Json};

use crate::pipeline::memory_to_read;

/// One of Azure's dated routes, as the client wrote it.
#[derive(Clone)]
struct AzureRoute {
    after_openai: String,
    deployment: Option<String>,
}

/// The request, addressed to the `/v1` route that it means.
pub(super) fn under_v1(mut request: Request) -> Request {
    let Some((route, azure)) = read(request.uri().path()) else {
        return request;
    };
    let query = request.uri().query().map(|query| format!("?{query}"));
    if let Ok(uri) = Uri::try_from(format!("/v1/{route}{}", query.unwrap_or_default())) {
        *request.uri_mut() = uri;
        if let Some(azure) = azure {
            request.extensions_mut().insert(azure);
        }
    }
    request
}

/// What follows `/v1/` in the route that `path` means, if it is written another way.
fn read(path: &str) -> Option<(&str, Option<AzureRoute>)> {
    if let Some(route) = path
        .strip_prefix("/v1/v1/")
        .or(path.strip_prefix("/openai/v1/"))
    {
        return Some((route, None));
    }
    // Vercel's AI SDK adds no version to the base URL that Anthropic's SDKs add one to.
    if path == "/messages" || path.starts_with("/messages/") {
        return Some((&path[1..], None));
    }
    let (mut route, mut deployment) = (path.strip_prefix("/openai/")?, None);
    if let Some(rest) = route.strip_prefix("deployments/") {
        let (name, rest) = rest
            .split_once('/')
            .filter(|(name, _)| is_deployment(name))?;
        (route, deployment) = (rest, Some(name.to_owned()));
    }
    let after_openai = path.strip_prefix("/openai")?.to_owned();
    Some((
        route,
        Some(AzureRoute {
            after_openai,
            deployment,
        }),
    ))
}

/// A lent key must not open a provider's other routes, so no name may resolve to another path.
fn is_deployment(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
        && name.chars().any(|c| c != '.')
}

/// The body, with the deployment as its model if it names none. On Azure it need not.
pub(super) fn with_model(parts: &Parts, body: Bytes) -> Bytes {
    if let Some(AzureRoute {
        deployment: Some(name),
        ..
    }) = parts.extensions.get()
        && memory_to_read(&body).is_ok()
        && let Ok(json) = Json::parse(body.clone())
        && json.is_object()
        && json.string("model").is_none_or(|model| model.is_empty())
    {
        return json.with("model", Json::of(name)).bytes().clone();
    }
    body
}

/// The request's route at `provider`, with these pairs as its query. Azure gets its dated routes
/// as they came.
pub(super) fn url(parts: &Parts, pairs: &[&str], provider: &Provider, api: Api) -> String {
    let path = parts.uri.path().strip_prefix("/v1").unwrap_or_default();
    let query = pairs.join("&");
    if let Some(azure) = parts.extensions.get::<AzureRoute>() {
        return provider
            .azure_url(&azure.after_openai, Some(&query))
            .unwrap_or_else(|| {
                let mut pairs = pairs.to_vec();
                pairs.retain(|pair| !pair.starts_with("api-version="));
                provider.url(path, Some(&pairs.join("&")))
            });
    }
    match api {
        Api::Messages => provider.anthropic_url(path, Some(&query)),
        _ => provider.url(path, Some(&query)),
    }
}
