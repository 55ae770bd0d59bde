//! Says whether a path, which may itself be a glob, is a secret. It never looks at the disk.

use std::path::Path;

use toolgate_config::decisions::patterns::{Glob, ONE, STAR, components};
use toolgate_config::decisions::{Invalid, SecretGlobs, TriageSettings};

use super::arg::{among, is_mark};

/// Parts of variable names that mark a value as a secret.
const SECRET_NAMES: [&str; 12] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASS",
    "CREDENTIAL",
    "AUTH",
    "COOKIE",
    "PRIVATE",
    "DSN",
    "_URL",
    "_URI",
    "_PWD",
];

/// What is known to hold no login among the hidden files of a home folder. Any program may keep one
/// in any other.
const OPEN_AT_HOME: &str = ".bash_aliases .bash_profile .bashrc .editorconfig .gitconfig \
    .gitignore .gitignore_global .inputrc .profile .tmux.conf .tool-versions .vim .vimrc .zprofile \
    .zshenv .zshrc .config/nvim .asdf .cache/pip .cache/uv .cargo/git .cargo/registry .conda \
    .gradle/caches .local/bin .local/lib .m2/repository .nvm .pyenv .rbenv .rustup .sdkman .venv \
    .virtualenvs .claude/agents .claude/claude.md .claude/commands .claude/plans .claude/skills \
    .codex/agents.md .codex/skills";

/// How surely a path is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    No,
    /// A glob such as `*` that takes in secrets among everything else.
    Possible,
    /// The path is a secret, or a glob that aims at one.
    Named,
}

/// The secret files and directories.
pub(super) struct Secrets {
    list: SecretGlobs,
    /// A list of the user's own is the whole rule.
    is_built_in: bool,
}

impl Secrets {
    pub(super) fn new(settings: &TriageSettings) -> Result<Self, Invalid> {
        Ok(Self {
            list: SecretGlobs::new(settings)?,
            is_built_in: settings.secrets.is_none(),
        })
    }

    /// A glob that matches a directory covers all that is in it. An exception covers only the file
    /// that it names.
    pub(super) fn matches(&self, path: &str) -> Match {
        let parts = components(path);
        if self.is_excepted(path, &parts) {
            return Match::No;
        }
        let mut surest = Match::No;
        for glob in &self.list.globs {
            for start in 0..parts.len() {
                surest = surest.max(match_start(glob, &parts[start..]));
            }
        }
        surest
    }

    /// Whether a file is a secret, where that is known of its directory. It is far quicker than
    /// [`matches`](Self::matches), which tries each glob at every depth.
    pub(super) fn has_file(&self, path: &str, is_in_secret_directory: bool) -> bool {
        let parts = components(path);
        let ends_it = |glob: &Glob| {
            let is_deep = glob.iter().any(|part| *part == [STAR, STAR]);
            let first = if is_deep {
                0
            } else {
                parts.len().saturating_sub(glob.len())
            };
            (first..parts.len()).any(|start| match_start(glob, &parts[start..]) == Match::Named)
        };
        (is_in_secret_directory || self.list.globs.iter().any(ends_it))
            && !self.is_excepted(path, &parts)
    }

    fn is_excepted(&self, path: &str, parts: &Glob) -> bool {
        let excepts = |glob: &Glob| match parts.len().checked_sub(glob.len()) {
            Some(start) => match_start(glob, &parts[start..]) != Match::No,
            None => false,
        };
        !path.contains(is_mark) && self.list.exceptions.iter().any(excepts)
    }

    /// Whether `path` is where programs keep their own files in a home folder. A project that lies
    /// there, at `cwd`, is open to a command that runs in it.
    pub(super) fn is_private(&self, path: &str, cwd: &str) -> bool {
        let parts = components(path);
        let is_project = is_programs_place(cwd) && parts.starts_with(&components(cwd));
        self.is_built_in
            && is_programs_place(path)
            && !is_project
            && !self.is_excepted(path, &parts)
    }

    /// Whether a file is of a kind that mostly holds settings, and sometimes a key among them.
    pub(super) fn may_be_settings(&self, path: &Path) -> bool {
        let names = path.iter().rev().take(2).map(|it| it.to_string_lossy());
        let mut names = names
            .filter(|it| it.starts_with('.') || among("mcp.json opencode.json opencode.jsonc", it));
        let text = path.to_string_lossy();
        self.is_built_in && names.next().is_some() && !self.is_excepted(&text, &components(&text))
    }

    /// Whether a search of this directory would pass through the places where keys are kept.
    pub(super) fn lie_under(&self, directory: &str) -> bool {
        let parts: Vec<String> = components(directory)
            .iter()
            .map(String::from_iter)
            .collect();
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        let holds = match directory.chars().next() {
            _ if matches!(parts[..], [.., ".config" | ".docker"]) => true,
            Some('/') => matches!(
                parts[..],
                [] | ["root" | "etc"]
                    | ["home" | "users" | "proc"]
                    | ["home" | "users" | "proc", _]
            ),
            Some('~') => parts.len() <= 1,
            _ => false,
        };
        holds && !self.list.globs.is_empty()
    }
}

fn is_programs_place(path: &str) -> bool {
    let parts = Vec::from_iter(components(path).iter().map(String::from_iter));
    let parts = Vec::from_iter(parts.iter().map(String::as_str));
    let below_home = match (path.chars().next(), &parts[..]) {
        (Some('~'), [_, rest @ ..])
        | (Some('/'), ["root", rest @ ..] | ["home" | "users", _, rest @ ..]) => rest,
        _ => return false,
    };
    let is_open = |length| {
        below_home
            .get(..length)
            .is_some_and(|it: &[&str]| among(OPEN_AT_HOME, &it.join("/")))
    };
    let is_hidden = |first: &&str| first.starts_with('.') || among("library appdata", first);
    below_home.first().is_some_and(is_hidden) && !is_open(1) && !is_open(2)
}

/// Whether the shell could expand `glob`, which is one component of a path, to `name`.
pub(super) fn could_name(glob: &str, name: &str) -> bool {
    let chars = |text: &str| Vec::from_iter(text.to_lowercase().chars());
    (glob.starts_with('.') || !name.starts_with('.')) && overlap(&chars(glob), &chars(name))
}

/// Whether an environment variable's name says that it holds a secret.
pub(super) fn is_secret_variable(name: &str) -> bool {
    let name = name.to_uppercase();
    SECRET_NAMES.iter().any(|part| name.contains(part)) || name.ends_with("_PAT")
}

/// Matches `glob` against the first components of `path`. One component that aims at the secret is
/// enough to name it.
fn match_start(glob: &[Vec<char>], path: &[Vec<char>]) -> Match {
    let Some((first, rest)) = glob.split_first() else {
        return Match::Possible;
    };
    if *first == [STAR, STAR] {
        return (0..=path.len().min(16))
            .map(|skip| match_start(rest, &path[skip..]))
            .max()
            .unwrap_or(Match::No);
    }
    let Some((name, deeper)) = path.split_first() else {
        return Match::No;
    };
    let here = match_name(first, name);
    if here == Match::No {
        return Match::No;
    }
    match match_start(rest, deeper) {
        Match::No => Match::No,
        below => below.max(here),
    }
}

fn match_name(secret: &[char], name: &[char]) -> Match {
    let wild = |c: &char| matches!(*c, STAR | ONE);
    // The shell's wildcards do not match a leading dot.
    if (secret.first() == Some(&'.') && name.first() == Some(&STAR)) || !overlap(secret, name) {
        return Match::No;
    }
    if !name.iter().any(wild) {
        return Match::Named;
    }
    let bare = |glob: &[char]| {
        glob.iter()
            .copied()
            .filter(|c| *c != STAR)
            .collect::<Vec<_>>()
    };
    let by_extension = matches!(name, [STAR, '.', ..]) && secret.first() != Some(&STAR);
    let aims = overlap(&bare(secret), name) || overlap(secret, &bare(name));
    let says_nothing = name.iter().all(|c| wild(c) || *c == '.') && name.first() != Some(&'.');
    if aims && !by_extension && !says_nothing {
        Match::Named
    } else {
        Match::Possible
    }
}

/// Whether some name matches both globs.
fn overlap(a: &[char], b: &[char]) -> bool {
    let differ = |x: Option<&char>, y: Option<&char>| match (x, y) {
        (Some(&x), Some(&y)) => x != y && !is_mark(x) && !is_mark(y),
        _ => false,
    };
    if differ(a.first(), b.first()) || differ(a.last(), b.last()) {
        return false;
    }
    // `row[j]` says whether `a[..i]` and `b[..j]` can have matched the same text.
    let mut row = vec![false; b.len() + 1];
    row[0] = true;
    for i in 0..=a.len() {
        let mut next = vec![false; b.len() + 1];
        for j in 0..=b.len() {
            let (x, y) = (a.get(i).copied(), b.get(j).copied());
            if !row[j] {
                continue;
            }
            if x == Some(STAR) || y == Some(STAR) {
                next[j] |= x.is_some();
                if y.is_some() {
                    row[j + 1] = true;
                }
            } else if let (Some(x), Some(y)) = (x, y)
                && (x == y || x == ONE || y == ONE)
            {
                next[j + 1] = true;
            }
        }
        if i < a.len() {
            row = next;
        }
    }
    row[b.len()]
}
