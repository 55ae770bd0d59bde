//! Tells pages on the web from the user's own programs, and answers browsers' preflight requests.

use std::net::IpAddr;

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    response::{IntoResponse, Response},
};

/// Whether a browser sent this for a page that is not served from this machine.
///
/// Desktop apps and browser extensions have origins of their own, such as `app://` or
/// `vscode-webview://`.
pub(super) fn is_from_the_web(headers: &HeaderMap) -> bool {
    let text = |name| {
        headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase())
    };
    let agent = text(header::USER_AGENT).unwrap_or_default();
    let Some(origin) = text(header::ORIGIN) else {
        // A page whose name has been pointed at loopback is its own origin, so its GET requests
        // name none.
        return agent.starts_with("mozilla/")
            && text(header::HOST).is_some_and(|host| !is_local(&host));
    };
    match origin.split_once("://") {
        Some(("http" | "https", host)) => !is_local(host),
        Some(_) => false,
        // `null` is an Electron app's own file, but also any page that hides its origin.
        None => !agent.contains(" electron/"),
    }
}

fn is_local(authority: &str) -> bool {
    authority.parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.rsplit('.').next() == Some("localhost")
            || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    })
}

/// Leave for a browser to send the request that it asks about, if this is a preflight request.
pub(super) fn allow_preflight(request: &Request) -> Option<Response> {
    let asked = |name| {
        request
            .headers()
            .get(name)
            .filter(|_| request.method() == Method::OPTIONS)
            .cloned()
    };
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, asked(header::ORIGIN)?),
        (
            header::ACCESS_CONTROL_ALLOW_METHODS,
            asked(header::ACCESS_CONTROL_REQUEST_METHOD)?,
        ),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            asked(header::ACCESS_CONTROL_REQUEST_HEADERS)
                .unwrap_or(HeaderValue::from_static("authorization")),
        ),
    ];
    Some((StatusCode::NO_CONTENT, allowed).into_response())
}
