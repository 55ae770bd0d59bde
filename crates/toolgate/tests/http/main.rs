//! Tests of the real binary over HTTP, against a scripted upstream on loopback.
#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod admin;
mod apis;
mod commands;
mod compression;
mod conversations;
mod disclosure;
mod doctor;
mod eval;
mod faults;
mod feedback;
mod guesses;
mod layers;
mod markers;
mod mending;
mod metrics;
mod opening;
mod proxy;
mod reload;
mod replicas;
mod results;
mod retrieval;
mod routing;
mod scenes;
mod servers;
mod short_picks;
mod state;
mod support;
mod text_formats;
mod tools_in_history;
mod trail;
mod translation;
mod triage;
mod twins;
mod way_out;
#[cfg(unix)]
mod window;
mod wrap;
