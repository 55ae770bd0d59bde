//! The crate through its public API, against stand-in deciders on loopback.

#![cfg(test)]

mod deciders;
mod routing;
mod settings;
mod setup;
mod stand_in;
