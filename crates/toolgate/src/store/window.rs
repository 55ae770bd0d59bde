//! How many tokens a model can take. Like remedies, it is kept for each caller, provider and model.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::unix_time;

/// A server may be started again with another window.
const LIFETIME: Duration = Duration::from_secs(3600);

/// The tokens that a prompt and its reply must fit in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub tokens: u32,
    /// Whether nobody has stated it, and it is only the size of a prompt that was refused or cut.
    pub is_guess: bool,
}

/// What a server has shown of a model's window.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KnownWindow {
    /// When, in milliseconds of Unix time.
    pub(super) learnt: u64,
    /// `None` if it was asked, and does not say.
    pub window: Option<Window>,
}

impl KnownWindow {
    pub fn new(window: Option<Window>) -> KnownWindow {
        let learnt = unix_time().as_millis() as u64;
        KnownWindow { learnt, window }
    }

    pub(super) fn is_current(&self) -> bool {
        unix_time().saturating_sub(Duration::from_millis(self.learnt)) < LIFETIME
    }
}
