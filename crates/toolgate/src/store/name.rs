//! What each thing that is remembered is stored under.

use std::sync::Arc;

use super::{
    digest::digest,
    key::{Key, RecordKey},
};

/// A name as a backend has it.
pub(super) type Id = [u8; 16];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Record(RecordKey),
    Usage { caller: Key, upstream: Key },
    Catalogues(Key),
    Ruling { group: Arc<str>, upstream: Key },
    Remedies(Key),
    Window(Key),
    Response(Key),
    Items(Key),
    Profile(Key),
    Tools(Key),
    Rounds(Key),
}

impl Name {
    pub fn kind(&self) -> &'static str {
        match self {
            Name::Record(RecordKey::Opening(_)) => "opening",
            Name::Record(RecordKey::Conversation(_)) => "conversation",
            Name::Usage { .. } => "usage",
            Name::Catalogues(_) => "catalogs",
            Name::Ruling { .. } => "feedback",
            Name::Remedies(_) => "remedies",
            Name::Window(_) => "window",
            Name::Response(_) => "response",
            Name::Items(_) => "items",
            Name::Profile(_) => "settings",
            Name::Tools(_) => "tools",
            Name::Rounds(_) => "rounds",
        }
    }

    pub fn id(&self) -> Id {
        let (first, second): (&[u8], &[u8]) = match self {
            Name::Usage { caller, upstream } => (&caller.0, &upstream.0),
            Name::Ruling { group, upstream } => (group.as_bytes(), &upstream.0),
            Name::Record(RecordKey::Opening(key) | RecordKey::Conversation(key))
            | Name::Catalogues(key)
            | Name::Remedies(key)
            | Name::Window(key)
            | Name::Response(key)
            | Name::Items(key)
            | Name::Profile(key)
            | Name::Tools(key)
            | Name::Rounds(key) => (&key.0, &[]),
        };
        let hash = digest([self.kind().as_bytes(), first, second]);
        hash.first_chunk().copied().unwrap_or_default()
    }

    /// Whether it always stands for the same content, so that two versions need no merging.
    pub fn is_constant(&self) -> bool {
        match self {
            Name::Record(_)
            | Name::Usage { .. }
            | Name::Catalogues(_)
            | Name::Remedies(_)
            | Name::Window(_)
            | Name::Ruling { .. } => false,
            Name::Response(_)
            | Name::Items(_)
            | Name::Profile(_)
            | Name::Tools(_)
            | Name::Rounds(_) => true,
        }
    }

    /// The most that is read or written under it. Responses hold whatever a request did.
    pub fn max_bytes(&self) -> usize {
        match self {
            Name::Response(_) | Name::Items(_) => 128 << 20,
            Name::Rounds(_) => 8 << 20,
            _ => 4 << 20,
        }
    }
}
