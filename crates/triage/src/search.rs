//! A read of files that the command does not name: those under a directory, behind a wildcard or in
//! a listing. Whether it shows a secret depends on what is there.

mod pattern;

use globset::GlobBuilder;

pub(crate) use pattern::{Lines, Syntax};

/// A depth with no end.
pub(crate) const WHOLE_TREE: usize = usize::MAX;

#[derive(Clone, Default)]
pub(crate) struct Search {
    /// Where it starts, as written.
    pub roots: Vec<String>,
    /// How many levels below those it goes.
    pub depth: usize,
    pub files: Files,
    pub names: Names,
    pub lines: Lines,
}

/// Which of the files that it passes a program reads.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Files {
    #[default]
    All,
    /// Those with no leading dot.
    Visible,
    /// Those in git's index.
    Tracked,
}

/// The globs that narrow a search. One that is not understood narrows nothing.
#[derive(Clone, Default)]
pub(crate) struct Names {
    pub included: Vec<String>,
    pub excluded: Vec<String>,
    pub excluded_directories: Vec<String>,
}

impl Names {
    pub(crate) fn admits_file(&self, name: &str) -> bool {
        let is_included = || {
            self.included
                .iter()
                .any(|it| matches(it, name, true) != Some(false))
        };
        match (self.included.is_empty(), self.excluded.is_empty()) {
            (true, true) => true,
            (false, true) => is_included(),
            // Programs disagree on which of the two kinds wins.
            _ => {
                is_included()
                    || !self
                        .excluded
                        .iter()
                        .any(|it| matches(it, name, false) == Some(true))
            }
        }
    }

    pub(crate) fn admits_directory(&self, name: &str) -> bool {
        let mut excluded = self.excluded_directories.iter();
        !excluded.any(|it| matches(it, name, false) == Some(true))
    }
}

fn matches(glob: &str, name: &str, ignores_case: bool) -> Option<bool> {
    let glob = glob.trim_start_matches("**/");
    let is_plain = !glob.contains(|c: char| c == '/' || c.is_control());
    let glob = GlobBuilder::new(glob)
        .case_insensitive(ignores_case)
        .build();
    let glob = glob.ok().filter(|_| is_plain)?;
    Some(glob.compile_matcher().is_match(name))
}
