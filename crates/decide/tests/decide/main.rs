//! The crate through its public API, against stand-in deciders on loopback.

#![cfg(test)]

mod commands;
mod deciders;
mod hooks;
mod routing;
mod settings;
mod stand_in;
mod triage;
