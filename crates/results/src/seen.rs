//! What later results need to know of an earlier one. It holds hashes, and none of the result's text.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Call, line::Line};

/// A result that an [`Encoder`](crate::Encoder) has passed.
pub struct Seen {
    pub(crate) label: String,
    /// Stands for the tool and its arguments.
    pub(crate) call: u64,
    pub(crate) failure: Option<Failure>,
    /// Its lines, or `None` for each that the model was not shown there.
    pub(crate) lines: Vec<Option<LineHash>>,
}

/// What a failed call was about.
pub(crate) struct Failure {
    pub was_edit: bool,
    pub file_names: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct LineHash {
    pub body: u64,
    pub whole: u64,
    pub number: Option<u32>,
}

impl LineHash {
    pub fn of(line: &Line) -> LineHash {
        LineHash {
            body: xxh3_64(line.body.as_bytes()),
            whole: xxh3_64(line.whole.as_bytes()),
            number: line.number,
        }
    }
}

impl Seen {
    /// A result of which no line may be referred to.
    pub(crate) fn of(call: &Call) -> Seen {
        Seen {
            label: call.label(),
            call: xxh3_64_with_seed(call.arguments.as_bytes(), xxh3_64(call.name.as_bytes())),
            failure: None,
            lines: Vec::new(),
        }
    }

    pub(crate) fn has_reference(&self) -> bool {
        self.lines.iter().any(Option::is_none)
    }

    /// The memory that it takes, in bytes.
    pub fn size(&self) -> usize {
        let names = self.failure.iter().flat_map(|it| &it.file_names);
        let names: usize = names.map(|name| size_of::<String>() + name.len()).sum();
        size_of::<Seen>() + self.label.len() + names + size_of_val(&self.lines[..])
    }
}
