//! How the client is to be started: its command line, and what is added to its environment.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    arguments::Arguments,
    environment::{Environment, Variables},
    process,
};

#[derive(Default)]
pub struct Launch {
    /// The client's program, after any launcher such as `npx`.
    pub program: Vec<OsString>,
    pub arguments: Arguments,
    /// Whether the program is another than the client, such as `node`, and may have options of its own.
    pub is_indirect: bool,
    pub variables: Variables,
    /// The upstream's model that the client is put on.
    pub model: Option<String>,
    /// What the user should know before the client takes the screen.
    pub warnings: Vec<String>,
    /// The files in which the client may save a base URL that it was given.
    pub saves_urls_in: Vec<PathBuf>,
    /// Only its owner can read it, since settings may hold keys.
    scratch: Option<TempDir>,
}

impl Launch {
    pub fn new(program: &[OsString], arguments: &[OsString]) -> Launch {
        Launch {
            program: program.to_vec(),
            arguments: Arguments(arguments.to_vec()),
            ..Launch::default()
        }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(name.to_owned(), value.to_string());
    }

    /// Sets a variable unless the user has.
    pub fn suggest(&mut self, here: &Environment, name: &str, value: impl ToString) {
        if here.variable(name).is_none() {
            self.set(name, value);
        }
    }

    /// A proxy would take the gateway's address for its own machine.
    pub fn bypass_proxies(&mut self, here: &Environment) {
        let proxies = [
            "HTTP_PROXY",
            "http_proxy",
            "HTTPS_PROXY",
            "https_proxy",
            "ALL_PROXY",
            "all_proxy",
        ];
        if here.first_set(&proxies).is_none() {
            return;
        }
        for names in [["NO_PROXY", "no_proxy"], ["no_proxy", "NO_PROXY"]] {
            match here.first_set(&names) {
                Some((_, "*")) => {}
                Some((_, hosts)) => self.set(names[0], format!("{hosts},127.0.0.1")),
                None => self.set(names[0], "127.0.0.1"),
            }
        }
    }

    /// A path in a folder that is removed when this is dropped.
    pub fn scratch_path(&mut self, name: &str) -> anyhow::Result<PathBuf> {
        let folder = match self.scratch.take() {
            Some(folder) => folder,
            None => private_folder().context("cannot make a temporary folder")?,
        };
        Ok(self.scratch.insert(folder).path().join(name))
    }

    pub fn scratch_settings(&mut self, settings: &Value) -> anyhow::Result<PathBuf> {
        let path = self.scratch_path("settings.json")?;
        std::fs::write(&path, settings.to_string()).context("cannot write a temporary file")?;
        Ok(path)
    }

    /// Removes every temporary file but `kept`.
    pub fn keep(self, kept: &Path) -> &Path {
        if let Some(folder) = self.scratch.filter(|it| kept.starts_with(it.path())) {
            let files = std::fs::read_dir(folder.keep())
                .into_iter()
                .flatten()
                .flatten();
            for file in files.filter(|file| file.path() != kept) {
                drop(std::fs::remove_file(file.path()));
            }
        }
        kept
    }

    pub fn command(&self) -> anyhow::Result<Command> {
        let (program, rest) = self.program.split_first().context("no command was given")?;
        let mut command = Command::new(process::locate(program));
        command
            .args(rest)
            .args(&self.arguments.0)
            .envs(&self.variables);
        Ok(command)
    }
}

fn private_folder() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("toolgate-").tempdir()
}
