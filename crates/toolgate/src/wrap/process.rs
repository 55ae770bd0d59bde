//! Runs the client so that the terminal, signals and exit status are its own.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::{
    io,
    process::{Child, Command},
};

#[cfg(unix)]
pub use unix::{exit_like, locate, run};
#[cfg(windows)]
pub use windows::{exit_like, locate, run};

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program:?}: {cause}")]
pub struct NotStarted {
    program: std::ffi::OsString,
    cause: io::Error,
}

impl NotStarted {
    /// The exit status that a shell would give.
    pub fn code(&self) -> i32 {
        match self.cause.kind() {
            io::ErrorKind::NotFound => 127,
            _ => 126,
        }
    }
}

fn spawn(command: &mut Command) -> Result<Child, NotStarted> {
    command.spawn().map_err(|cause| NotStarted {
        program: command.get_program().to_owned(),
        cause,
    })
}
