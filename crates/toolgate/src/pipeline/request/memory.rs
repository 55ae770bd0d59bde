//! The memory that a request takes beyond a few copies of its bytes, and the shapes that are
//! refused for it. The figures are measured by `bench/run.py --only limits`.

use toolgate_wire::{Request, Shape};

use super::{ClientRequest, Unreadable};
use crate::store::Digest;

const MAX_VALUES: usize = 1_000_000;
const MAX_LIST: usize = 250_000;
const MAX_MEMBERS: usize = 1000;

/// A body is not searched for its values if it is this small, or has this many bytes to a comma.
const SMALL_BODY: usize = 256 << 10;
const SPARSE: usize = 16;

/// The memory of a value while the request is read and written, and of what is kept after that.
const VALUE: usize = 160;
const ENTRY: usize = 448;
const CALL: usize = 256;
const MEMBER: usize = 256;

fn at_most(count: usize, limit: usize, what: &'static str) -> Result<(), Unreadable> {
    (count <= limit)
        .then_some(())
        .ok_or(Unreadable::TooMany { what, limit })
}

/// The memory that it will take to read a body that is dense with values.
pub fn memory_to_read(body: &[u8]) -> Result<usize, Unreadable> {
    let commas = || memchr::memchr_iter(b',', body).count();
    if body.len() <= SMALL_BODY || commas() < MAX_LIST.min(body.len() / SPARSE) {
        return Ok(0);
    }
    let shape = Shape::of(body);
    let what = "messages, tools or other items in one list";
    at_most(shape.longest_list, MAX_LIST, what)?;
    at_most(shape.values, MAX_VALUES, "JSON values")?;
    Ok(VALUE * shape.values)
}

pub(super) fn check_members(request: &Request) -> Result<(), Unreadable> {
    at_most(request.member_count(), MAX_MEMBERS, "top-level members")
}

impl ClientRequest {
    /// What it holds beyond the copies of the `counted` bytes that it was read from.
    pub fn memory(&self, counted: usize) -> usize {
        let entries = self.history.entries();
        let calls: usize = entries.iter().map(|entry| entry.calls.len()).sum();
        let parts = ENTRY * entries.len() + CALL * calls + MEMBER * self.request.member_count();
        // A translation may be longer than its original. A shadow is a second plan.
        let size = self.history.size();
        let growth = 3 * size.saturating_sub(counted);
        let shadow = usize::from(self.group.is_shadow()) * (parts + size);
        let to_store = self
            .translation
            .as_ref()
            .map_or(0, |it| it.bytes_to_store());
        parts + growth + shadow + to_store
    }

    /// The catalogues that its plan will hold, each with its memory once compiled.
    pub fn catalogues(&self, max_tools: usize) -> Vec<(Digest, usize)> {
        let in_history = self.tool_lists.iter().map(|(_, source)| source);
        let sources = self.catalogue.iter().chain(in_history);
        let weighed = sources.filter_map(|it| Some((it.id(), it.memory(max_tools)?)));
        weighed.collect()
    }
}
