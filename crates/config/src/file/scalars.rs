//! Values written as text: durations, sizes and addresses. Each has a `format` in the schema,
//! checked here.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

use crate::globs;
use crate::problems::excerpt;
use crate::provider::BaseUrl;

/// Checks text against a schema's `format`. Formats that are not ours pass.
pub(crate) fn check(format: &str, text: &str) -> Result<(), String> {
    match format {
        "timeout" if parse_duration(text)?.is_zero() => Err("must be longer than zero".to_owned()),
        "wait" => parse_duration(text).map(drop),
        "size" => parse_size(text).map(drop),
        "address" => parse_address(text).map(drop),
        "base-url" => BaseUrl::parse(text)
            .map(drop)
            .map_err(|error| error.to_string()),
        "glob" => globs::parse(text)
            .map(drop)
            .map_err(|e| format!("`{}` is no glob: {}", excerpt(text), e.kind())),
        _ => Ok(()),
    }
}

fn text_or_number(format: &str) -> Schema {
    json_schema!({ "type": ["string", "number"], "format": format })
}

pub(crate) fn timeout_schema(_: &mut SchemaGenerator) -> Schema {
    text_or_number("timeout")
}

/// A duration that may be zero.
pub(crate) fn wait_schema(_: &mut SchemaGenerator) -> Schema {
    text_or_number("wait")
}

pub(crate) fn optional_wait_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": ["string", "number", "null"], "format": "wait" })
}

pub(crate) fn size_schema(_: &mut SchemaGenerator) -> Schema {
    text_or_number("size")
}

pub(crate) fn address_schema(_: &mut SchemaGenerator) -> Schema {
    text_or_number("address")
}

pub(crate) fn read_duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

pub(crate) fn write_duration<S: Serializer>(
    duration: &Duration,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    // `humantime` would write 32 days as a month and some odd hours.
    let days = duration.as_secs() / (24 * 3600);
    if days > 0 && *duration == Duration::from_hours(24 * days) {
        return serializer.collect_str(&format_args!("{days}d"));
    }
    serializer.collect_str(&humantime::format_duration(*duration))
}

pub(crate) mod optional_duration {
    use super::{
        Deserialize, Deserializer, Duration, Error, Serializer, parse_duration, write_duration,
    };

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        text.as_deref()
            .map(parse_duration)
            .transpose()
            .map_err(D::Error::custom)
    }

    pub fn serialize<S: Serializer>(duration: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        match duration {
            Some(duration) => write_duration(duration, to),
            None => to.serialize_none(),
        }
    }
}

pub(crate) fn read_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    parse_size(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

pub(crate) fn write_size<S: Serializer>(bytes: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    match [("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10)]
        .iter()
        .find(|(_, size)| bytes.is_multiple_of(*size))
    {
        Some((unit, size)) => serializer.collect_str(&format_args!("{}{unit}", bytes / size)),
        None => serializer.collect_str(bytes),
    }
}

pub(crate) fn read_address<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<SocketAddr, D::Error> {
    parse_address(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn parse_duration(text: &str) -> Result<Duration, String> {
    // Bounded, so that adding one to a clock cannot overflow.
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let parsed = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // In lower case `10M` is minutes, not months.
        Err(_) => humantime::parse_duration(&text.trim().to_lowercase()).ok(),
    };
    let message = || {
        format!(
            "`{}` is not a duration of up to a year, such as 250ms, 30s, 10m or 2h",
            excerpt(text)
        )
    };
    parsed
        .filter(|duration| *duration <= YEAR)
        .ok_or_else(message)
}

fn parse_size(text: &str) -> Result<usize, String> {
    let lower = text.trim().to_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let power = match lower.strip_prefix(number).unwrap_or_default() {
        "" | "b" | "bytes" => Some(0),
        "k" | "kb" | "ki" | "kib" => Some(1),
        "m" | "mb" | "mi" | "mib" => Some(2),
        "g" | "gb" | "gi" | "gib" => Some(3),
        _ => None,
    };
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(number, power)| number * 1024_f64.powi(power));
    let message = || {
        format!(
            "`{}` is not a size from 1 byte to 1024GB, such as 512KB or 64MB",
            excerpt(text)
        )
    };
    bytes
        .filter(|bytes| (1.0..=1024_f64.powi(4)).contains(bytes))
        .map(|bytes| bytes as usize)
        .ok_or_else(message)
}

/// A bare port means loopback: listening on every interface has to be asked for by name.
fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let lower = text.trim().to_lowercase();
    let address = lower
        .strip_prefix("http://")
        .unwrap_or(&lower)
        .trim_end_matches('/');
    let port = address
        .strip_prefix("localhost:")
        .or(address.strip_prefix(':'))
        .unwrap_or(address);
    let on_loopback = port
        .parse()
        .map(|port| SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    on_loopback.or_else(|_| address.parse()).map_err(|_| {
        format!(
            "`{}` is not an IP address and port, such as 127.0.0.1:8700 or 8700",
            excerpt(text)
        )
    })
}
