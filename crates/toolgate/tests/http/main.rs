//! Tests of the real binary over HTTP, against a scripted upstream on loopback.
#![expect(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod support;
