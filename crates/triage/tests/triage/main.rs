//! The crate through its public API, against stand-in deciders on loopback.

#![cfg(test)]

mod commands;
mod decider;
#[cfg(unix)]
mod files;
mod hooks;
#[expect(dead_code, reason = "only routing's tests look at paths and keys")]
#[path = "../../../decide/tests/decide/stand_in.rs"]
mod stand_in;

use toolgate_triage::Triage;

fn triage(yaml: &str) -> Triage {
    Triage::new(&serde_saphyr::from_str(yaml).unwrap(), stand_in::client).unwrap()
}
