//! Says whether a path, which may itself be a glob, is a secret. It never looks at the disk.

use toolgate_config::decisions::SecretGlobs;
use toolgate_config::decisions::patterns::{Glob, ONE, STAR, components};

use super::arg::is_mark;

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
pub(super) struct Secrets(pub(super) SecretGlobs);

impl Secrets {
    /// A glob that matches a directory covers all that is in it. An exception covers only the file
    /// that it names.
    pub(super) fn matches(&self, path: &str) -> Match {
        let parts = components(path);
        let excepted = |glob: &Glob| match parts.len().checked_sub(glob.len()) {
            Some(start) => match_start(glob, &parts[start..]) != Match::No,
            None => false,
        };
        if !path.contains(is_mark) && self.0.exceptions.iter().any(excepted) {
            return Match::No;
        }
        let mut surest = Match::No;
        for glob in &self.0.globs {
            for start in 0..parts.len() {
                surest = surest.max(match_start(glob, &parts[start..]));
            }
        }
        surest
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
        holds && !self.0.globs.is_empty()
    }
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
