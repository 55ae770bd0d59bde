//! What is wrong with a config and where it was written. A message never repeats a secret.

pub(crate) mod conceal;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

/// Where a value was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A config, overrides or decider file.
    File {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1, unless the whole file is meant.
        line: Option<u64>,
    },
    /// An environment variable.
    Variable(String),
    /// A command-line flag.
    Flag(&'static str),
    /// No one place: a default, or overrides that are not saved yet.
    Unplaced,
}

impl Origin {
    pub(crate) fn at(&self, line: Option<u64>) -> Self {
        match self {
            Self::File { path, .. } => Self::File {
                path: path.clone(),
                line,
            },
            other => other.clone(),
        }
    }
}

/// One fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Where the value was given.
    pub origin: Origin,
    /// The key path, such as `tool_compression.pruning.min_requests`. Empty when no key is at
    /// fault.
    pub path: String,
    /// The cause, and the fix where one is known.
    pub message: String,
}

impl Problem {
    fn new(origin: Origin, path: &str, message: &str) -> Self {
        Self {
            origin,
            path: conceal::in_message(path),
            message: conceal::in_message(message),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::File {
                path,
                line: Some(line),
            } => write!(f, "{}, line {line}: ", path.display())?,
            Origin::File { path, line: None } => write!(f, "{}: ", path.display())?,
            Origin::Variable(name) => write!(f, "environment variable {name}: ")?,
            Origin::Flag(flag) => write!(f, "{flag}: ")?,
            Origin::Unplaced => {}
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

/// Why a config was refused. It displays as one problem a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(Vec<Problem>);

impl Problems {
    /// The problems, in the order they were found. There is at least one.
    pub fn list(&self) -> &[Problem] {
        &self.0
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(Problem::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

impl std::error::Error for Problems {}

/// Gathers the findings of one load, and remembers where each key was last set so that later checks
/// can point at it.
#[derive(Default)]
pub(crate) struct Report {
    origins: HashMap<String, Origin>,
    errors: Vec<Problem>,
    pub warnings: Vec<String>,
    pub files: Vec<PathBuf>,
}

impl Report {
    pub fn place(&mut self, path: &str, origin: Origin) {
        self.origins.insert(path.to_owned(), origin);
    }

    /// Where the key was set, or else the nearest block around it.
    pub fn origin(&self, mut path: &str) -> Origin {
        loop {
            if let Some(origin) = self.origins.get(path) {
                return origin.clone();
            }
            match path.rsplit_once(['.', '[']) {
                Some((parent, _)) => path = parent,
                None => return Origin::Unplaced,
            }
        }
    }

    pub fn is_set(&self, path: &str) -> bool {
        self.origins.contains_key(path)
    }

    pub fn error(&mut self, path: &str, message: impl Into<String>) {
        self.error_at(self.origin(path), path, message);
    }

    pub fn error_at(&mut self, origin: Origin, path: &str, message: impl Into<String>) {
        let problem = Problem::new(origin, path, &message.into());
        if !self.errors.contains(&problem) {
            self.errors.push(problem);
        }
    }

    pub fn warn(&mut self, path: &str, message: impl Into<String>) {
        self.warn_at(self.origin(path), path, message);
    }

    pub fn warn_at(&mut self, origin: Origin, path: &str, message: impl Into<String>) {
        let warning = Problem::new(origin, path, &message.into()).to_string();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// The result of a load. Whoever gives `None` has reported why.
    pub fn finish<T>(self, value: Option<T>) -> Result<T, Problems> {
        value
            .filter(|_| self.errors.is_empty())
            .ok_or(Problems(self.errors))
    }
}

pub(crate) fn child_path(parent: &str, key: &str) -> String {
    if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

/// A name less its letter case and separators, so that `baseUrl`, `base-url` and `BASE_URL` are
/// equal.
pub(crate) fn fold(name: &str) -> String {
    name.chars()
        .filter(|c| !matches!(c, '_' | '-' | ' '))
        .flat_map(char::to_lowercase)
        .collect()
}

/// `; did you mean …?` with the closest of the known names, if any is close.
pub(crate) fn did_you_mean(word: &str, known: &[&str]) -> Option<String> {
    let word = fold(&excerpt(word));
    let scored = known
        .iter()
        .map(|name| (strsim::jaro_winkler(&word, &fold(name)), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= 0.8).then(|| format!("; did you mean `{name}`?"))
}

pub(crate) fn not_one_of(word: &str, known: &[&str]) -> String {
    let hint = did_you_mean(word, known).unwrap_or_default();
    format!(
        "`{}` is not one of {}{hint}",
        excerpt(word),
        known.join(", ")
    )
}

/// The start of a user's text, fit for one line of a message.
pub(crate) fn excerpt(text: &str) -> String {
    conceal::in_quotation(&one_line(text))
}

pub(crate) fn one_line(text: &str) -> String {
    text.chars()
        .take(80)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}
