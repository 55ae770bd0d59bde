//! Who may use the admin listener. Any web page can make a browser send requests to loopback, so
//! the address alone proves nothing: a foreign `Host` is a name that was pointed at us, and a
//! foreign origin is another site's script.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;

use super::{Admin, ApiError};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const RESPONSE_HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", CONTENT_POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Refuses foreign hosts and cross-origin writes, and tells browsers to trust nothing but us.
pub(super) async fn screen(
    State(admin): State<Arc<Admin>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check(&admin, &request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        response.headers_mut().insert(
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        );
    }
    response
}

pub(super) async fn require_token(
    State(admin): State<Arc<Admin>>,
    request: Request,
    next: Next,
) -> Response {
    let is_right = |token: &String| {
        let presented =
            text(request.headers(), "authorization").and_then(|value| value.split_once(' '));
        presented.is_some_and(|(scheme, presented)| {
            scheme.eq_ignore_ascii_case("bearer")
                && presented.trim().as_bytes().ct_eq(token.as_bytes()).into()
        })
    };
    if !admin
        .gateway
        .engine
        .load()
        .config
        .admin
        .token
        .as_ref()
        .is_none_or(is_right)
    {
        let message = "send the gateway's admin.token as `Authorization: Bearer TOKEN`";
        return ApiError::new(StatusCode::UNAUTHORIZED, "invalid_token", message).into_response();
    }
    next.run(request).await
}

fn check(admin: &Admin, request: &Request) -> Result<(), ApiError> {
    let (engine, headers) = (admin.gateway.engine.load(), request.headers());
    let allowed = &engine.config.admin.allowed_hosts;
    let is_ours = |host: &HeaderValue| {
        host.to_str()
            .is_ok_and(|host| is_own_host(host, admin.listen.ip(), allowed))
    };
    if !headers.get_all(header::HOST).iter().all(is_ours) {
        let message =
            "the Host header does not name this listener; add the name to admin.allowed_hosts";
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "foreign_host",
            message,
        ));
    }
    if !request.method().is_safe() && is_cross_origin(headers, allowed) {
        let message = "a page from another origin may not write to the admin API";
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "cross_origin",
            message,
        ));
    }
    Ok(())
}

/// A header that is not text reads as empty, which matches nothing.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)
        .map(|value| value.to_str().unwrap_or_default())
}

/// The host without its port, which tunnels and containers change.
fn host_name(authority: &str) -> &str {
    let is_port = |(name, port): &(&str, &str)| {
        port.bytes().all(|byte| byte.is_ascii_digit())
            && (name.ends_with(']') || !name.contains(':'))
    };
    let name = authority
        .rsplit_once(':')
        .filter(is_port)
        .map_or(authority, |(name, _)| name);
    name.trim_matches(['[', ']']).trim_end_matches('.')
}

fn is_own_host(host: &str, listen: IpAddr, allowed: &[String]) -> bool {
    let name = host_name(host);
    let is_own_address =
        |ip: IpAddr| ip.to_canonical().is_loopback() || ip == listen || listen.is_unspecified();
    name.eq_ignore_ascii_case("localhost")
        || name.parse().is_ok_and(is_own_address)
        || allowed
            .iter()
            .any(|known| host_name(known).eq_ignore_ascii_case(name))
}

/// A request with neither header does not come from a browser.
fn is_cross_origin(headers: &HeaderMap, allowed: &[String]) -> bool {
    if let Some(site) = text(headers, "sec-fetch-site") {
        return !matches!(site, "same-origin" | "none");
    }
    let Some(origin) = text(headers, "origin") else {
        return false;
    };
    // A reverse proxy may have replaced the Host that the browser sent.
    let mut own = text(headers, "host")
        .into_iter()
        .chain(allowed.iter().map(String::as_str));
    !origin
        .split_once("://")
        .is_some_and(|(_, authority)| own.any(|host| host.eq_ignore_ascii_case(authority)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_ours_by_address_or_by_listed_name() {
        let allowed = ["Gate.example:443".to_owned()];
        for (listen, host, is_ours) in [
            ("127.0.0.1", "LOCALHOST:9000", true),
            ("127.0.0.1", "[::1]:8701", true),
            ("127.0.0.1", "[::1]", true),
            ("127.0.0.1", "gate.example.", true),
            ("127.0.0.1", "192.0.2.7:8701", false),
            ("192.0.2.7", "192.0.2.7:8701", true),
            ("0.0.0.0", "192.0.2.7:8701", true),
            ("0.0.0.0", "other.example", false),
            ("127.0.0.1", "localhost.other.example", false),
            ("127.0.0.1", "127.0.0.1.other.example:8701", false),
            ("127.0.0.1", "localhost:80@other.example", false),
            ("127.0.0.1", "", false),
        ] {
            assert_eq!(
                is_own_host(host, listen.parse().unwrap(), &allowed),
                is_ours,
                "{host} on {listen}"
            );
        }
    }
}
