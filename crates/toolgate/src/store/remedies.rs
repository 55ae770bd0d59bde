//! What an upstream takes, so that it need not refuse each request first. It is kept for each
//! caller, provider and model: a refusal may come from what one caller sends or from what its key
//! allows, so it teaches nothing about another's requests.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolgate_wire::Remedy;

use crate::clock::unix_time;

/// Servers are upgraded, so they are tried again now and then.
const LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct KnownRemedies {
    /// When they were found to work, in milliseconds of Unix time.
    pub learnt: u64,
    remedies: Vec<Remedy>,
}

impl KnownRemedies {
    /// Those of `worked` that hold for other requests too.
    pub fn of(worked: Vec<Remedy>) -> KnownRemedies {
        let mut remedies = Vec::new();
        for remedy in worked.into_iter().filter(Remedy::is_lasting) {
            if !remedies.contains(&remedy) {
                remedies.push(remedy);
            }
        }
        let learnt = unix_time().as_millis() as u64;
        KnownRemedies { learnt, remedies }
    }

    pub fn current(self) -> Vec<Remedy> {
        let age = unix_time().saturating_sub(Duration::from_millis(self.learnt));
        if age < LIFETIME {
            self.remedies
        } else {
            Vec::new()
        }
    }

    pub fn weight(&self) -> usize {
        128 * self.remedies.len()
    }
}
