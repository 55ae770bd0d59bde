//! What commands write to the terminal.

use std::io::{ErrorKind, Write};

/// Writes to stdout. A reader that has had enough, such as `head`, is not an error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Writes to stderr.
pub fn note(text: &str) {
    drop(std::io::stderr().write_all(text.as_bytes()));
}
