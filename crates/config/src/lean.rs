//! The settings of an agent's conversation in a small window, where room counts for more than money.

use crate::file::core_tools::working_set;
use crate::profile::{Disclosure, Profile};

/// The largest window in which an agent gets a lean opening.
pub const SMALL_WINDOW: u32 = 32_768;

/// Picks stay in the prompt for good, so a turn's may take only this part of the window.
const PICKED_PART: u32 = 64;

impl Profile {
    /// These settings with only an agent's working set listed, and its other tools left to be
    /// found. `None` if the window is not that small, or no tool could be found again.
    #[must_use]
    pub fn lean(&self, window: u32) -> Option<Profile> {
        if window > SMALL_WINDOW || !self.fits || self.disclosure == Disclosure::Off {
            return None;
        }
        let mut lean = self.clone();
        lean.is_lean = true;
        if lean.core_is_built_in {
            lean.core_tools = working_set();
        }
        if let Some(retrieve) = lean.retrieve.as_mut().filter(|it| !it.has_own_limit()) {
            retrieve.token_budget = Some(window / PICKED_PART);
        }
        Some(lean)
    }
}
