//! Two kinds of work, so that a catalogue's thousands of texts never hold up a query's few.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    Query,
    Bulk,
}

impl Lane {
    /// The lane for a call that lacks this many vectors.
    pub(crate) fn for_texts(count: usize) -> Lane {
        if count <= 16 { Lane::Query } else { Lane::Bulk }
    }
}
