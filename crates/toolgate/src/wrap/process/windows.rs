//! On Windows the console gives Ctrl-C to every process on it, so there is nothing to pass on.

use std::{
    ffi::{OsStr, OsString},
    process::{Command, ExitStatus},
};

use tokio::signal::windows::{ctrl_break, ctrl_c};

/// npm installs a client as `NAME.cmd`, and `Command` looks only for `NAME.exe`.
pub fn locate(program: &OsStr) -> OsString {
    which::which(program).map_or_else(|_| program.to_owned(), Into::into)
}

pub fn run(mut command: Command) -> anyhow::Result<ExitStatus> {
    // While they are listened for, these keys do not end the gateway under the client.
    let _keys = (ctrl_c()?, ctrl_break()?);
    Ok(super::spawn(&mut command)?.wait()?)
}

pub fn exit_like(status: ExitStatus) -> ! {
    std::process::exit(status.code().unwrap_or(1))
}
