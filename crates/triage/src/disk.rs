//! Looks at the files that a read would reach, where triage runs on the command's own machine.

mod git_index;

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lazy_regex::regex;
use walkdir::{DirEntry, WalkDir};

use crate::arg::{STAR, is_mark};
use crate::search::{Files, Search, WHOLE_TREE};
use crate::secrets::{Match, Secrets, could_name};

/// For all of a command's reads. A hook delays each command by this much at most.
const PATIENCE: Duration = Duration::from_millis(700);
const MAX_FILE_BYTES: u64 = 4 << 20;

/// What a read would show.
pub(crate) enum Shown {
    NoSecret,
    Secret(PathBuf),
    /// A file that may hold a secret, or a secret that may be among what is shown.
    Doubtful(PathBuf),
    /// There was too much to look at.
    Unknown,
}

pub(crate) struct Disk<'a> {
    secrets: &'a Secrets,
    home: &'a Path,
    cwd: &'a Path,
    deadline: Instant,
    /// The directory of the last file, and whether it is a secret.
    last_directory: RefCell<(PathBuf, bool)>,
}

impl<'a> Disk<'a> {
    /// `None` if `cwd` is not here, so that the command is for another machine.
    pub(crate) fn at(secrets: &'a Secrets, home: &'a Path, cwd: &'a Path) -> Option<Self> {
        cwd.is_dir().then(|| Self {
            secrets,
            home,
            cwd,
            deadline: Instant::now() + PATIENCE,
            last_directory: RefCell::default(),
        })
    }

    /// What `search` would show under `root`, which may have wildcards.
    pub(crate) fn look(&self, root: &str, search: &Search) -> Shown {
        let root = match root.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                format!("{}{rest}", self.home.display())
            }
            Some(_) => return Shown::Unknown,
            None => root.to_owned(),
        };
        let wild = root.find(is_mark).map_or(root.len(), |at| {
            root[..at].rfind('/').map_or(0, |it| it + 1)
        });
        let (start, pattern) = root.split_at(wild);
        let Ok(start) = Path::new(start).canonicalize() else {
            return Shown::NoSecret;
        };
        match search.files {
            Files::Tracked => self.look_in_index(&start, search),
            _ => self.walk(&start, pattern, search),
        }
    }

    fn walk(&self, start: &Path, pattern: &str, search: &Search) -> Shown {
        // In some shells `**` stands for any number of directories.
        let (pattern, depth) =
            match pattern.split_once([STAR; 2].iter().collect::<String>().as_str()) {
                Some((before, _)) => (before.rsplit_once('/').map_or("", |it| it.0), WHOLE_TREE),
                None => (pattern, search.depth),
            };
        let pattern = Vec::from_iter(pattern.split('/').filter(|it| !matches!(*it, "" | ".")));
        if pattern.contains(&"..") {
            return Shown::Unknown;
        }
        let is_reached = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            match entry.depth().checked_sub(1).map(|level| pattern.get(level)) {
                None => true,
                Some(Some(part)) => could_name(part, &name),
                Some(None) if search.files == Files::Visible && name.starts_with('.') => false,
                Some(None) if entry.file_type().is_dir() => {
                    search.names.admits_directory(&name) && !entry.path().ends_with(".git/objects")
                }
                Some(None) => true,
            }
        };
        let entries = WalkDir::new(start)
            .follow_links(true)
            .max_depth(depth.saturating_add(pattern.len()))
            // Keys are mostly kept at the top, and time may run out.
            .sort_by_key(|entry| entry.file_type().is_dir());
        let mut shown = Shown::NoSecret;
        for entry in entries.into_iter().filter_entry(is_reached).flatten() {
            if Instant::now() > self.deadline {
                return Shown::Unknown;
            }
            if !entry.file_type().is_file() || entry.depth() < pattern.len() {
                continue;
            }
            let target = entry
                .path_is_symlink()
                .then(|| entry.path().canonicalize().ok());
            let path = target.flatten().unwrap_or(entry.path().to_owned());
            let name = entry.file_name().to_string_lossy();
            // A file that is named is read whatever the globs say.
            let is_read = || entry.depth() == pattern.len() || search.names.admits_file(&name);
            match self.judge(&path, search, is_read) {
                secret @ Shown::Secret(_) => return secret,
                Shown::NoSecret => {}
                doubtful => shown = doubtful,
            }
        }
        shown
    }

    fn look_in_index(&self, start: &Path, search: &Search) -> Shown {
        let tracked = git_index::files(start).unwrap_or_default();
        for path in tracked.iter().filter(|it| it.starts_with(start)) {
            if Instant::now() > self.deadline {
                return Shown::Unknown;
            }
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // A commit shows only some files, and a search may be of another version than this.
            if let Shown::Secret(path) =
                self.judge(path, search, || search.names.admits_file(&name))
            {
                return Shown::Doubtful(path);
            }
        }
        Shown::NoSecret
    }

    fn is_in_secret_directory(&self, file: &Path) -> bool {
        let (directory, mut last) = (
            file.parent().unwrap_or(file),
            self.last_directory.borrow_mut(),
        );
        if last.0 != directory {
            let found = self.secrets.matches(&directory.to_string_lossy());
            *last = (directory.to_owned(), found == Match::Named);
        }
        last.1
    }

    /// `is_read` is asked last, since most files are of no interest and globs are slow.
    fn judge(&self, path: &Path, search: &Search, is_read: impl FnOnce() -> bool) -> Shown {
        let is_listed = self
            .secrets
            .has_file(&path.to_string_lossy(), self.is_in_secret_directory(path));
        let below_home = |path: &Path| {
            Some(format!(
                "~/{}",
                path.strip_prefix(self.home).ok()?.display()
            ))
        };
        let cwd = below_home(self.cwd).unwrap_or_default();
        let is_private = below_home(path).is_some_and(|it| self.secrets.is_private(&it, &cwd));
        let is_settings = self.secrets.may_be_settings(path);
        if !(is_listed || is_private || is_settings) || !is_read() {
            return Shown::NoSecret;
        }
        let text = read(path);
        if text.as_ref().is_some_and(|it| !search.lines.has_any_of(it)) {
            Shown::NoSecret
        } else if is_listed || text.is_some_and(|it| holds_key(&it)) {
            Shown::Secret(path.to_owned())
        } else if is_private {
            Shown::Doubtful(path.to_owned())
        } else {
            Shown::NoSecret
        }
    }
}

/// A file's text, unless it is too large or cannot be read.
fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    // Opening a pipe would wait for a writer.
    let file = File::open(Some(path).filter(|it| it.is_file())?).ok()?;
    let size = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    // Some programs decode UTF-16.
    bytes.retain(|byte| *byte != 0);
    ((size as u64) < MAX_FILE_BYTES).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether settings give a credential's name a value that looks like one, or a URL a password.
fn holds_key(text: &str) -> bool {
    let assigned = regex!(
        r#"(?i)(?:[_-]key|apikey|token|secret|password|authorization)["']?\s*[=:]\s*["']?(?:bearer |basic )?([a-z0-9_./+=-]{16,})|://[^/\s:@]+:([a-z0-9_.%+-]{16,})@"#
    );
    let mut values = assigned
        .captures_iter(text)
        .filter_map(|it| it.get(1).or(it.get(2)));
    values.any(|value| value.as_str().contains(|c: char| c.is_ascii_digit()))
}
