//! The files from which a program may load its variables: those of its project, and the `.env`
//! files above it. Which of them it does load cannot be known.
//!
//! The project is the repository, the current folder and the folder of any file on the command line,
//! less installed packages.

use std::path::{Path, PathBuf};

use lazy_regex::regex;
use walkdir::{DirEntry, WalkDir};

use crate::wrap::{
    environment::{Environment, read, read_dotenv},
    launch::Launch,
};

const MAX_ENTRIES: usize = 20_000;
const MAX_DEPTH: usize = 6;
const MAX_FILE_BYTES: u64 = 256 << 10;

/// Folders of other people's code, or of no code.
const SKIPPED: [&str; 5] = [
    ".git",
    "__pycache__",
    "node_modules",
    "site-packages",
    "target",
];

/// The endings of files that no program loads.
const PROSE: [&str; 5] = [".example", ".md", ".rst", ".sample", ".template"];

/// A value that a variable is given, and where.
pub struct Setting {
    pub name: String,
    pub value: String,
    pub place: String,
}

pub struct Files {
    paths: Vec<PathBuf>,
    command_line: String,
    /// The variables of those that are `.env` files.
    pub variables: Vec<Setting>,
    /// Whether the project was small enough to list.
    pub is_complete: bool,
}

impl Files {
    pub fn near(here: &Environment, launch: &Launch) -> Files {
        let words = launch.program.iter().chain(&launch.arguments.0);
        let words = Vec::from_iter(words.map(|it| it.to_string_lossy()));
        // As in `--env-file=prod.env`, or a line for `sh -c`.
        let parts = words.iter().flat_map(|it| it.split(['=', ' ']));
        let mut named = Vec::from_iter(
            words
                .iter()
                .map(|it| &**it)
                .chain(parts)
                .map(|it| here.locate(it)),
        );
        named.retain(|path| is_small_text(path));

        let mut roots = vec![here.repository().unwrap_or(&here.folder)];
        for folder in named
            .iter()
            .filter_map(|it| it.parent())
            .chain([&*here.folder])
        {
            if !roots.contains(&folder) {
                roots.push(folder);
            }
        }
        let below = roots.iter().flat_map(|root| {
            let walk = WalkDir::new(root).max_depth(MAX_DEPTH).into_iter();
            walk.filter_entry(is_own).flatten().map(DirEntry::into_path)
        });
        let mut paths = Vec::from_iter(below.take(MAX_ENTRIES));
        let is_complete = paths.len() < MAX_ENTRIES;
        for folder in roots
            .iter()
            .flat_map(|it| it.ancestors())
            .chain([&*here.home])
        {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            let entries = entries.take(MAX_ENTRIES).map(|it| it.path());
            paths.extend(entries.filter(|it| name_of(it).starts_with(".env")));
        }
        paths.extend_from_slice(&named);
        paths.retain(|path| !PROSE.iter().any(|it| name_of(path).ends_with(it)));
        paths.sort();
        paths.dedup();

        let dotenvs = paths
            .iter()
            .filter(|it| is_dotenv(it) || (named.contains(it) && !is_script(it)));
        Files {
            variables: dotenvs.flat_map(|it| variables_of(it)).collect(),
            command_line: words.join(" "),
            paths,
            is_complete,
        }
    }

    /// The URLs that code or a config writes beside a variable's name, as its default or its value.
    pub fn urls_in_text(&self) -> impl Iterator<Item = Setting> {
        let files = self.paths.iter().filter(|path| is_small_text(path));
        let texts = files.map(|it| (it.display().to_string(), read(it).unwrap_or_default()));
        let command_line = ("the command line".to_owned(), self.command_line.clone());
        texts
            .chain([command_line])
            .flat_map(|(place, text)| urls_in(&text, &place))
    }
}

fn urls_in(text: &str, place: &str) -> Vec<Setting> {
    let text = regex!(r"(?m)^\s*(#|//).*").replace_all(text, "");
    let pattern = regex!(
        r#"(?i)([[:word:]]+_(?:BASE_URL|API_BASE))[[:^word:]]{1,40}(?:[[:word:]]{1,8}[[:^word:]]{1,40}){0,2}?(https?://[[:graph:]&&[^"'`,)]]*)"#
    );
    let found = pattern.captures_iter(&text).map(|it| Setting {
        name: it[1].to_uppercase(),
        value: it[2].to_owned(),
        place: place.to_owned(),
    });
    found.collect()
}

fn variables_of(path: &Path) -> Vec<Setting> {
    let (text, parsed) = (read(path).unwrap_or_default(), read_dotenv(path));
    let assignments =
        regex!(r#"(?m)^[ \t]*(?:export[ \t]+)?([[:word:]]+)[ \t]*=[ \t]*["']?([^\s"'#].*)"#);
    let settings = assignments.captures_iter(&text).map(|line| {
        // A value that is made of other variables, or by a command, is set all the same.
        let value = parsed.get(&line[1]).filter(|it| !it.is_empty());
        Setting {
            // Pydantic's settings ignore case.
            name: line[1].to_uppercase(),
            value: value.map_or(line[2].trim(), String::as_str).to_owned(),
            place: path.display().to_string(),
        }
    });
    settings.collect()
}

fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|it| it.to_str())
        .unwrap_or_default()
}

fn is_dotenv(path: &Path) -> bool {
    (name_of(path).starts_with(".env") || name_of(path).ends_with(".env")) && is_small_text(path)
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some() || read(path).is_ok_and(|text| text.starts_with("#!"))
}

fn is_own(entry: &DirEntry) -> bool {
    let is_foreign =
        SKIPPED.contains(&name_of(entry.path())) || entry.path().join("pyvenv.cfg").exists();
    entry.depth() == 0 || !is_foreign
}

fn is_small_text(path: &Path) -> bool {
    let is_small = path
        .metadata()
        .is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES);
    is_small && read(path).is_ok_and(|text| !text.contains('\0'))
}
