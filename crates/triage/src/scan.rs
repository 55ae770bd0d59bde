//! What an inspection has learned so far: its gravest finding, the files read, and the shell's
//! state.

mod reads;

use std::path::Path;

use super::arg::{Arg, Output, UNKNOWN, as_glob, expand_braces};
use super::disk::Disk;
use super::search::Search;
use super::secrets::{Match, Secrets};

const MAX_DIRECTORIES: usize = 16;
const MAX_DEPTH: usize = 12;
/// Loops, braces and variables multiply a command's words. Each costs its length and a fixed part.
const WORK_BUDGET: usize = 64 * 1024;
const WORK_PER_WORD: usize = 32;

/// From harmless to grave. Past `Unproven`, no decider can allow the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concern {
    /// Proven to only read.
    None,
    /// Neither proven nor ruled out.
    Unproven,
    /// Seen to write or to run something unseen, or not understood.
    Vetoed,
    /// Seen to read a secret.
    Secret,
}

/// The first concern of the gravest kind in a command.
#[derive(Debug)]
pub(super) struct Finding {
    pub(super) concern: Concern,
    pub(super) reason: String,
}

/// How much of a file a program shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    /// All of it, so it must be known not to be a secret.
    Print,
    /// Matching lines or a summary, so it only must not be aimed at a secret.
    Search,
    /// The same, for a whole directory.
    Recurse,
}

pub(super) struct Scan<'a> {
    secrets: &'a Secrets,
    /// The files, if they can be looked at.
    pub(super) disk: Option<Disk<'a>>,
    /// Inspects a script that a program is given to run.
    pub(super) inspect_script: fn(&mut Scan, &str) -> Output,
    /// Whether a read that uses the network can be proven.
    pub(super) remote_reads: bool,
    finding: Finding,
    /// Checked at the end, against every directory the command may be in: a loop can run a later
    /// `cd` first.
    reads: Vec<(String, Access)>,
    searches: Vec<Search>,
    /// The first is where it starts.
    directories: Vec<String>,
    /// Names that the command handles without reading them. They may reach a reader through a pipe
    /// or a variable.
    mentions: Vec<String>,
    /// Directories whose files a listing names.
    listed: Vec<String>,
    /// The globs by which a listing was narrowed to names that no secret has by itself.
    pub(super) listed_names: Vec<String>,
    /// Variables whose value is known.
    pub(super) variables: Vec<(String, Arg)>,
    depth: usize,
    work: usize,
}

impl<'a> Scan<'a> {
    pub(super) fn new(
        secrets: &'a Secrets,
        remote_reads: bool,
        cwd: Option<&str>,
        inspect_script: fn(&mut Scan, &str) -> Output,
    ) -> Self {
        Self {
            secrets,
            disk: None,
            inspect_script,
            remote_reads,
            finding: Finding {
                concern: Concern::None,
                reason: "it only reads".into(),
            },
            reads: Vec::new(),
            searches: Vec::new(),
            directories: vec![cwd.unwrap_or(".").replace(char::is_control, " ")],
            mentions: Vec::new(),
            listed: Vec::new(),
            listed_names: Vec::new(),
            variables: Vec::new(),
            depth: 0,
            work: 0,
        }
    }

    pub(super) fn unproven(&mut self, reason: impl Into<String>) {
        self.note(Concern::Unproven, reason);
    }

    pub(super) fn veto(&mut self, reason: impl Into<String>) {
        self.note(Concern::Vetoed, reason);
    }

    pub(super) fn secret(&mut self, what: &str) {
        self.note(Concern::Secret, format!("it may read a secret: {what}"));
    }

    fn note(&mut self, concern: Concern, reason: impl Into<String>) {
        if concern > self.finding.concern {
            self.finding = Finding {
                concern,
                reason: reason.into(),
            };
        }
    }

    /// Charges for a word, and says whether the inspection may go on.
    pub(super) fn spend(&mut self, word: &str) -> bool {
        self.work = self.work.saturating_add(word.len() + WORK_PER_WORD);
        if self.work > WORK_BUDGET {
            self.veto("it is too complex to check");
        }
        self.work <= WORK_BUDGET
    }

    /// Runs `inspect` one level deeper, unless that is too deep.
    pub(super) fn nested<T>(&mut self, inspect: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= MAX_DEPTH {
            self.veto("it is nested too deeply to check");
            return None;
        }
        self.spend("").then(|| {
            self.depth += 1;
            let result = inspect(self);
            self.depth -= 1;
            result
        })
    }

    pub(super) fn read(&mut self, path: &str, access: Access) {
        if self.spend(path) {
            self.reads.push((path.to_owned(), access));
        }
    }

    pub(super) fn search(&mut self, search: Search) {
        if self.spend(&search.roots.concat()) {
            self.searches.push(search);
        }
    }

    /// Whether a path is known to be there.
    pub(super) fn exists(&self, path: &str) -> bool {
        self.disk.is_some() && self.resolve(path).iter().any(|it| Path::new(it).exists())
    }

    /// The top of the repository that the command is last in, as far as that is known.
    pub(super) fn repository(&self) -> String {
        let directory = Path::new(self.directories.last().map_or(".", String::as_str));
        let mut above = directory.ancestors().filter(|_| self.disk.is_some());
        let top = above.find(|it| it.join(".git").exists());
        top.map_or(".".into(), |it| it.display().to_string())
    }

    /// Notes a pattern by which a program picks the files that it searches.
    pub(super) fn read_matching(&mut self, pattern: &str) {
        let Some(variants) = expand_braces(pattern, ['{', ',', '}']) else {
            return self.read(&UNKNOWN.to_string(), Access::Search);
        };
        for variant in variants.iter().filter(|variant| !variant.starts_with('!')) {
            self.read(&as_glob(variant), Access::Search);
        }
    }

    pub(super) fn mention(&mut self, name: &str) {
        if self.spend(name) {
            self.mentions.push(name.to_owned());
        }
    }

    pub(super) fn mention_all<'w>(&mut self, words: impl IntoIterator<Item = &'w Arg>) {
        for word in words {
            self.mention(&word.text);
        }
    }

    pub(super) fn list_under(&mut self, directory: &str) {
        self.mention(directory);
        self.listed.push(directory.to_owned());
    }

    /// With no directory, a program lists the one that it is in.
    pub(super) fn list_all<'w>(&mut self, directories: impl IntoIterator<Item = &'w Arg>) {
        let before = self.listed.len();
        directories
            .into_iter()
            .for_each(|it| self.list_under(&it.text));
        if self.listed.len() == before {
            self.list_under(".");
        }
    }

    pub(super) fn could_be_secret(&self, glob: &str) -> bool {
        self.secrets.matches(glob) != Match::No
    }

    /// The `cd` may fail or be in a subshell, so the directories before it stay possible.
    pub(super) fn enter(&mut self, directory: &str) {
        for path in self.resolve(directory) {
            if !self.directories.contains(&path) {
                self.directories.push(path);
            }
        }
        if self.directories.len() > MAX_DIRECTORIES {
            self.directories.truncate(MAX_DIRECTORIES);
            self.veto("it changes directory too often to check");
        }
    }

    fn resolve(&self, path: &str) -> Vec<String> {
        let relative = path.strip_prefix("~+").or(path.strip_prefix("~-"));
        if relative.is_none() && path.starts_with(['/', '~']) {
            return vec![path.to_owned()];
        }
        let path = relative.unwrap_or(path);
        self.directories
            .iter()
            .map(|directory| format!("{directory}/{path}"))
            .collect()
    }
}
