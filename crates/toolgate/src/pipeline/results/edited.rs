//! What a plan does to the history's results.

use std::sync::Arc;

use toolgate_config::Profile;
use toolgate_wire::Entry;

use super::{Memo, ResultSavings};
use crate::store::Boundary;

#[derive(Clone, Default)]
pub struct Results {
    /// Each edited entry, with its place.
    pub edits: Vec<(usize, Arc<Entry>)>,
    pub saved: ResultSavings,
    /// The boundary that they follow.
    pub boundary: Option<Boundary>,
    /// Whether this request is the first to follow it.
    pub has_new_boundary: bool,
    /// Whether a full window made it begin one, and not a cold cache.
    pub is_cut_to_fit: bool,
    /// The size of the parts in which this reply reads results, if the usual ones would not fit.
    pub part_bytes: Option<usize>,
    /// What would be left of the prompt if all that can go did, where the client is to be told that.
    pub kept_tokens: Option<u32>,
    /// What it takes to edit them again, when a later round does not fit.
    pub(super) editor: Option<(Arc<Profile>, Memo)>,
}

impl Results {
    pub(super) fn under(profile: Arc<Profile>, memo: Memo) -> Results {
        Results {
            editor: Some((profile, memo)),
            ..Results::default()
        }
    }

    /// The settings of the stages on results, if any runs.
    pub fn profile(&self) -> Option<&Profile> {
        self.editor.as_ref().map(|(profile, _)| &**profile)
    }
}
