//! Reads a client's request, within the limits on its size and shape.

mod client;
mod entries;
mod memory;
mod pasted;
mod read;

pub use client::{ClientRequest, Unreadable};
pub use entries::KnownEntries;
pub use memory::memory_to_read;
pub use pasted::{EXAMPLE_TOOLS, read_request};
pub use read::{Reader, takes_only_chat};
