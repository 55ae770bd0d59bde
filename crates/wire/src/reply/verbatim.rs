//! Gives the client a sound reply as the bytes that came, although parts of it had to be held back
//! to see that it is one.

use super::event::{Event, Kind};

/// The most that is kept of the upstream's events. After that, the client gets the same in ours.
const MAX_BYTES: usize = 4 << 20;

/// What the stages can say of a round so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// All has been passed on unchanged.
    Sound,
    /// Something is held back, and may yet be changed.
    Open,
    Changed,
}

/// Two forms of what the client has yet to get.
#[derive(Default)]
pub(super) struct Verbatim {
    came: Vec<u8>,
    made: Vec<u8>,
    hides_usage: bool,
    /// Whether the latest event is one that the client did not ask for.
    is_unasked: bool,
}

impl Verbatim {
    pub fn hide_usage(&mut self) {
        self.hides_usage = true;
    }

    /// Looks at the event whose bytes are settled next.
    pub fn see(&mut self, event: &Event) {
        self.is_unasked = self.hides_usage
            && matches!(&event.kind, Kind::Chunk(it) if it.has_usage && it.deltas.is_empty());
    }

    /// Leaves in `out` what can be sent, given that the upstream's bytes `raw` have added what is
    /// there from `start` on. Says whether the reply can still be verbatim.
    pub fn settle(
        &mut self,
        raw: &[u8],
        standing: Standing,
        start: usize,
        out: &mut Vec<u8>,
    ) -> bool {
        let raw = match std::mem::take(&mut self.is_unasked) {
            true => &[],
            false => raw,
        };
        if standing == Standing::Sound && self.came.is_empty() && out.get(start..) == Some(raw) {
            return true;
        }
        self.came.extend_from_slice(raw);
        self.made.extend(out.drain(start..));
        let is_changed = standing == Standing::Changed
            || (standing == Standing::Open && self.came.len() > MAX_BYTES);
        if is_changed || standing == Standing::Sound {
            out.extend_from_slice(if is_changed { &self.made } else { &self.came });
            self.came.clear();
            self.made.clear();
        }
        !is_changed
    }

    /// Keeps the body of a round that is not streamed.
    pub fn keep(&mut self, body: &[u8]) {
        self.came = body.to_vec();
    }

    pub fn retained(&self) -> usize {
        self.came.len() + self.made.len()
    }
}
