//! Writes the head of a request, and reads that of its reply.

use std::io;

use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use bytes::Bytes;
use hyper_util::client::proxy::matcher::Intercept;

use super::{framing::Framing, link::Link};

const MAX_BYTES: usize = 256 << 10;
pub(super) const MAX_HEADERS: usize = 128;

pub struct Head {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub framing: Framing,
    /// Whether the server takes another request on this connection.
    pub stays_open: bool,
}

/// `headers` hold none of those that describe one connection or the body's length.
pub fn write(
    method: &Method,
    url: &Uri,
    headers: &HeaderMap,
    body_length: usize,
    forwarder: Option<&Intercept>,
) -> Bytes {
    let mut head = Vec::with_capacity(1024);
    let host = url.authority().map_or("", |host| host.as_str());
    let path = url.path_and_query().map_or("/", |path| path.as_str());
    let origin = forwarder.map_or([""; 2], |_| ["http://", host]);
    for part in [
        method.as_str(),
        " ",
        origin[0],
        origin[1],
        path,
        " HTTP/1.1",
    ] {
        head.extend_from_slice(part.as_bytes());
    }
    let mut add = |name: &str, value: &[u8]| {
        for part in [b"\r\n", name.as_bytes(), b": ", value] {
            head.extend_from_slice(part);
        }
    };
    add("host", host.as_bytes());
    for (name, value) in headers {
        add(name.as_str(), value.as_bytes());
    }
    if !headers.contains_key(header::ACCEPT) {
        add("accept", b"*/*");
    }
    if let Some(login) = forwarder.and_then(Intercept::basic_auth) {
        add("proxy-authorization", login.as_bytes());
    }
    if body_length > 0 || [Method::POST, Method::PUT, Method::PATCH].contains(method) {
        add("content-length", body_length.to_string().as_bytes());
    }
    head.extend_from_slice(b"\r\n\r\n");
    head.into()
}

/// Takes the head of the reply to a request of `method` from `link`. Interim replies are skipped.
pub async fn read(link: &mut Link, method: &Method) -> io::Result<Head> {
    loop {
        match take(&mut link.input, method)? {
            Some(head) if head.status.is_informational() => {}
            Some(head) => return Ok(head),
            None if link.input.len() > MAX_BYTES => {
                return Err(io::Error::other("its reply has over 256 KiB of headers"));
            }
            None if link.receive().await? => {}
            None => return Err(io::Error::other("it closed the connection with no reply")),
        }
    }
}

fn take(input: &mut Vec<u8>, method: &Method) -> io::Result<Option<Head>> {
    if input.is_empty() {
        return Ok(None);
    }
    let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut reply = httparse::Response::new(&mut fields);
    let httparse::Status::Complete(length) = reply.parse(input).map_err(malformed)? else {
        return Ok(None);
    };
    let status = StatusCode::from_u16(reply.code.unwrap_or_default()).map_err(malformed)?;
    let mut headers = HeaderMap::with_capacity(reply.headers.len());
    for field in &*reply.headers {
        let name = HeaderName::from_bytes(field.name.as_bytes()).map_err(malformed)?;
        headers.append(
            name,
            HeaderValue::from_bytes(field.value).map_err(malformed)?,
        );
    }
    let says = |word: &str| {
        items(&headers, header::CONNECTION).any(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    };
    let stays_open = !says("close") && (reply.version == Some(1) || says("keep-alive"));
    input.drain(..length);
    Ok(Some(Head {
        framing: framing(method, status, &mut headers)?,
        status,
        headers,
        stays_open,
    }))
}

/// Where the body ends, by the rules of RFC 9112, section 6.3.
fn framing(method: &Method, status: StatusCode, headers: &mut HeaderMap) -> io::Result<Framing> {
    let has_no_body = [StatusCode::NO_CONTENT, StatusCode::NOT_MODIFIED].contains(&status);
    if has_no_body || status.is_informational() || method == Method::HEAD {
        return Ok(Framing::ENDED);
    }
    if let Some(coding) = items(headers, header::TRANSFER_ENCODING).last() {
        let is_chunked = coding.eq_ignore_ascii_case(b"chunked");
        headers.remove(header::CONTENT_LENGTH);
        return Ok(if is_chunked {
            Framing::ChunkSize
        } else {
            Framing::UntilClose
        });
    }
    let mut lengths = items(headers, header::CONTENT_LENGTH).map(number);
    match lengths.next() {
        None => Ok(Framing::UntilClose),
        Some(Some(length)) if lengths.all(|it| it == Some(length)) => Ok(Framing::Length(length)),
        Some(_) => Err(malformed("invalid content-length")),
    }
}

fn number(digits: &[u8]) -> Option<u64> {
    let digits = str::from_utf8(digits).ok()?;
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

/// The items of a header that is a list.
fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let values = headers.get_all(name).into_iter();
    let items = values.flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    items.map(<[u8]>::trim_ascii)
}

fn malformed(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("its reply is not HTTP/1.1 ({cause})"))
}
