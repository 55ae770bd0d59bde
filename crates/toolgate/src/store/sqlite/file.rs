//! Where the file is, and what is done to it from outside SQLite.
//!
//! Closing any handle of a file drops all of a process's locks on it, so only SQLite opens one that
//! exists.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::{Error, PATIENCE};
use crate::clock::unix_time;

/// What SQLite adds to the file's name for its log and that log's index.
const COMPANIONS: [&str; 2] = ["-wal", "-shm"];

/// Tells a file from another that later has its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Identity(u64, u64);

pub(super) struct Place {
    pub path: PathBuf,
    /// Whether the folder is ours, and not one that the user named.
    is_default: bool,
}

impl Place {
    pub fn of(configured: Option<&Path>) -> Place {
        let folder = || {
            dirs::state_dir()
                .or_else(dirs::data_local_dir)
                .unwrap_or_default()
        };
        Place {
            path: match configured {
                // SQLite gives meanings of its own to some relative names.
                Some(path) => std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
                None => folder().join("toolgate").join("state.db"),
            },
            is_default: configured.is_none(),
        }
    }

    fn with_suffix(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(suffix);
        name.into()
    }

    /// Makes the folder, and returns the lock under which a process creates, migrates or moves the
    /// file.
    pub fn prepare(&self) -> Result<File, Error> {
        // An account with no home, such as a service's, is not to be given one.
        let is_lost = |home: PathBuf| self.path.starts_with(&home) && !home.is_dir();
        if self.is_default && (self.path.is_relative() || dirs::home_dir().is_some_and(is_lost)) {
            return Err(Error::NoHome);
        }
        if self.path.is_dir() {
            return Err(io::Error::from(ErrorKind::IsADirectory).into());
        }
        if let Some(folder) = self.path.parent() {
            private_folder().recursive(true).create(folder)?;
            if self.is_default {
                restrict(folder)?;
            }
        }
        let lock = private_file()
            .create(true)
            .open(self.with_suffix("-lock"))?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                    return Err(Error::Locked);
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }

    /// Creates the file if there is none. SQLite gives its companions the same permissions.
    pub fn create(&self) -> io::Result<()> {
        if self.path.try_exists()? {
            return Ok(());
        }
        // Those of a deleted file may still be in use by a process that has not noticed.
        for suffix in COMPANIONS {
            unless_absent(fs::remove_file(self.with_suffix(suffix)))?;
        }
        private_file().create(true).open(&self.path).map(drop)
    }

    /// Takes away others' access to a file that was copied or restored here.
    pub fn restrict(&self) -> io::Result<()> {
        restrict(&self.path)?;
        COMPANIONS
            .iter()
            .try_for_each(|it| unless_absent(restrict(&self.with_suffix(it))))
    }

    /// Renames the file with its companions, and returns its new name.
    pub fn set_aside(&self) -> io::Result<PathBuf> {
        let mark = format!(".damaged-{}", unix_time().as_millis());
        self.restrict()?;
        for suffix in COMPANIONS {
            let moved = self.with_suffix(&format!("{mark}{suffix}"));
            unless_absent(fs::rename(self.with_suffix(suffix), moved))?;
        }
        let moved = self.with_suffix(&mark);
        fs::rename(&self.path, &moved)?;
        Ok(moved)
    }

    #[cfg(unix)]
    pub fn identity(&self) -> io::Result<Identity> {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(&self.path).map(|it| Identity(it.dev(), it.ino()))
    }

    /// Windows lets nobody move or delete a file that is open.
    #[cfg(not(unix))]
    pub fn identity(&self) -> io::Result<Identity> {
        fs::metadata(&self.path).map(|_| Identity(0, 0))
    }
}

/// Past `ulimit -f`, a write then fails as on a full disk, where it would have ended the process.
pub(super) fn survive_size_limits() {
    #[cfg(unix)]
    drop(signal_hook::flag::register(
        signal_hook::consts::SIGXFSZ,
        std::sync::Arc::new(false.into()),
    ));
}

fn unless_absent(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.write(true).truncate(false);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

#[cfg(unix)]
fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

#[cfg(unix)]
fn restrict(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = fs::metadata(path)?.permissions().mode();
    if mode & 0o077 == 0 {
        return Ok(());
    }
    fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o700))
}

// On Windows, the user's local application data is the user's alone already.
#[cfg(not(unix))]
fn private_folder() -> DirBuilder {
    DirBuilder::new()
}

#[cfg(not(unix))]
fn restrict(_: &Path) -> io::Result<()> {
    Ok(())
}
