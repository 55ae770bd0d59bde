//! What a backend is asked, and what it answers. It sees names and bytes, and merges nothing.

use super::{entry::Entry, key::Key, name::Name};

pub(super) struct Wanted {
    pub name: Name,
    /// The revision that the asker has, or 0.
    pub revision: u64,
}

#[derive(Default)]
pub(super) struct Found {
    /// 0 if there is no such entry.
    pub revision: u64,
    /// Empty unless the revision is later than the asker's, and the size within the name's limit.
    pub body: Vec<u8>,
    /// What an earlier release has stored in its place.
    pub migrated: Option<Entry>,
}

pub(super) struct Write {
    pub name: Name,
    /// The caller whose share of the space it takes.
    pub owner: Key,
    /// It replaces only this revision. A constant entry replaces none.
    pub base: u64,
    pub revision: u64,
    pub body: Vec<u8>,
    /// The entries that must be kept for as long as this one is.
    pub needs: Vec<Name>,
    /// Whether it is stored even if some of those are not.
    pub is_forced: bool,
}

pub(super) enum Written {
    Stored,
    /// Another gateway has changed the entry.
    Conflict(Found),
    /// Not stored, for want of these.
    Lacks(Vec<Name>),
}

/// Why a backend did not do as it was asked, in words for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// It can be neither read nor written.
    Unavailable(String),
    /// It takes no changes for now.
    Refusing(String),
}
