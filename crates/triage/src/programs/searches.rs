//! What `grep`, `rg` and `git grep` search, and which lines they print.

use super::Call;
use super::options::Parsed;
use crate::arg::{Arg, Output, STAR, among, as_glob};
use crate::scan::{Access, Scan};
use crate::search::{Files, Lines, Names, Search, Syntax, WHOLE_TREE};

/// ripgrep's types whose files all have names that no secret has.
const CODE_TYPES: &str = "c cpp cs css go html java js kotlin md php py python ruby rust swift ts";

pub(super) fn inspect(scan: &mut Scan, call: Call, mut parsed: Parsed) -> Output {
    if parsed.has("--files") {
        scan.list_all(&parsed.operands);
        return Output::Listed;
    }
    let is_ripgrep = call.name == "rg";
    let usual = match call.name {
        "rg" | "egrep" | "zegrep" => Syntax::Extended,
        "fgrep" => Syntax::Fixed,
        _ => Syntax::Basic,
    };
    let patterns = parsed.take_scripts("-e --regexp", "-f --file");
    for pattern in &patterns {
        scan.mention(&as_glob(pattern.text.trim_matches(['^', '$'])));
        // A pattern that the shell expands may become files.
        if pattern.could_multiply() {
            scan.read(&pattern.text, Access::Search);
        }
    }
    let recursive =
        is_ripgrep || parsed.has("-r -R -d --recursive --dereference-recursive --directories");
    let mut roots = Vec::from_iter(parsed.operands.iter().map(|it| it.text.clone()));
    if recursive && roots.is_empty() {
        roots.push(".".to_owned());
    }
    for root in &roots {
        scan.read(
            root,
            if recursive {
                Access::Recurse
            } else {
                Access::Search
            },
        );
    }
    if parsed.has("-l --files-with-matches") {
        roots.iter().for_each(|root| scan.list_under(root));
        return Output::Listed;
    }
    // To ripgrep, `-L` means to follow links, and `--json` beats a count.
    let shows_no_line = parsed.has("-c -q --count --count-matches --quiet --files-without-match")
        || (!is_ripgrep && parsed.has("-L"));
    if !shows_no_line || parsed.has("--json") {
        let (files, names) = if is_ripgrep {
            ripgrep_files(&parsed)
        } else {
            (Files::All, grep_names(&parsed))
        };
        scan.search(Search {
            roots,
            depth: if recursive { WHOLE_TREE } else { 0 },
            files,
            names,
            lines: lines(&parsed, &patterns, usual, is_ripgrep),
        });
    }
    match parsed.operands.is_empty() && !recursive && !parsed.has("-o --only-matching --label") {
        true => call.stdin,
        false => Output::Unknown,
    }
}

/// The lines that `patterns` pick. Those around them count too, but are in the same file.
pub(super) fn lines(parsed: &Parsed, patterns: &[Arg], usual: Syntax, is_ripgrep: bool) -> Lines {
    let literal: Option<Vec<&str>> = patterns.iter().map(Arg::literal).collect();
    let is_wider =
        parsed.has("-v -f -z -U --invert-match --file --passthru --not --null-data --multiline");
    let mut syntaxes = [
        (parsed.has("-F --fixed-strings"), Syntax::Fixed),
        (
            !is_ripgrep && parsed.has("-G --basic-regexp"),
            Syntax::Basic,
        ),
        (
            !is_ripgrep && parsed.has("-E -P --extended-regexp --perl-regexp"),
            Syntax::Extended,
        ),
    ]
    .into_iter()
    .filter_map(|(is_chosen, syntax)| is_chosen.then_some(syntax));
    match (literal, syntaxes.next().unwrap_or(usual), syntaxes.next()) {
        (Some(patterns), syntax, None) if !is_wider => Lines::matching(
            patterns,
            syntax,
            parsed.has("-i -y -S --ignore-case --smart-case"),
        ),
        _ => Lines::All,
    }
}

/// A glob that the shell was left to expand is mostly passed on as it is.
fn globs(parsed: &Parsed, options: &'static str) -> Vec<String> {
    let written = parsed.values(options).map(|it| it.text.replace(STAR, "*"));
    written.collect()
}

fn grep_names(parsed: &Parsed) -> Names {
    // To grep, a brace is no wildcard.
    let plain = |options| {
        Vec::from_iter(
            globs(parsed, options)
                .into_iter()
                .filter(|it| !it.contains(['{', '/'])),
        )
    };
    Names {
        included: globs(parsed, "--include"),
        excluded: plain("--exclude"),
        excluded_directories: plain("--exclude-dir"),
    }
}

fn ripgrep_files(parsed: &Parsed) -> (Files, Names) {
    let (excluded, mut included): (Vec<_>, Vec<_>) = globs(parsed, "-g --glob")
        .into_iter()
        .partition(|it| it.starts_with('!'));
    let types = globs(parsed, "-t --type").into_iter();
    included.extend(types.map(|it| {
        if among(CODE_TYPES, &it) {
            format!("*.{it}")
        } else {
            "*".to_owned()
        }
    }));
    included.extend(parsed.has("--iglob").then(|| "*".to_owned()));
    // A glob or a type that names a hidden file brings it in.
    let reads_hidden = parsed.has("-. -u --hidden --unrestricted") || !included.is_empty();
    let excluded = Vec::from_iter(
        excluded
            .iter()
            .filter(|_| included.is_empty())
            .map(|it| it[1..].to_owned()),
    );
    let names = Names {
        included,
        excluded_directories: excluded.clone(),
        excluded,
    };
    (
        if reads_hidden {
            Files::All
        } else {
            Files::Visible
        },
        names,
    )
}
