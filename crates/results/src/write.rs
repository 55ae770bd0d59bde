//! Writes a result's lines, with references in place of repeats and with less in their gutters.

use std::ops::Range;

use crate::{line::Line, repeats::Repeat};

/// Fewer numbered lines than this are not worth the note that explains them.
const MIN_THINNED: usize = 12;
const THINNED_NOTE: &str = "[Only every tenth line shows its number.]";

/// What may be done to gutters.
#[derive(Clone, Copy)]
pub(crate) struct Gutters {
    /// A search's file is named once, above its lines.
    pub groups: bool,
    /// Whether the call shows that it is a search.
    pub is_search: bool,
    /// Most line numbers are left out.
    pub thins: bool,
    /// Whether the call shows that numbers at the start of lines are line numbers.
    pub are_numbered: bool,
}

enum Row<'t> {
    Line(Line<'t>),
    Reference(&'t str),
}

pub(crate) fn write(lines: &[Line], repeats: &[Repeat], gutters: Gutters) -> String {
    let (mut rows, mut next) = (Vec::with_capacity(lines.len()), 0);
    for repeat in repeats {
        rows.extend(
            lines[next..repeat.lines.start]
                .iter()
                .copied()
                .map(Row::Line),
        );
        rows.push(Row::Reference(&repeat.reference));
        next = repeat.lines.end;
    }
    rows.extend(lines[next..].iter().copied().map(Row::Line));

    let mut texts: Vec<&str> = rows.iter().map(Row::text).collect();
    let mut headings: Vec<Option<&str>> = vec![None; rows.len()];
    // Under a heading, a line that has a number and no path would seem to be of that file.
    let is_bare = |line: &Line| line.path.is_empty() && matches!(line.separator, ":" | "-");
    // With no match among them, lines may be names such as `vmlinuz-5.15.0-91-generic`.
    let is_search = gutters.is_search || lines.iter().any(|line| line.separator == ":");
    if gutters.groups && is_search && !lines.iter().any(is_bare) {
        group(&rows, &mut texts, &mut headings);
    }
    let is_thinned = gutters.thins && thin(&rows, &mut texts, gutters.are_numbered);

    let mut written = String::with_capacity(texts.iter().map(|it| it.len() + 1).sum());
    if is_thinned {
        written.extend([THINNED_NOTE, "\n"]);
    }
    for (text, heading) in texts.into_iter().zip(headings) {
        written.extend(heading.into_iter().flat_map(|path| [path, ":\n"]));
        written.extend([text, "\n"]);
    }
    written.pop();
    written
}

impl<'t> Row<'t> {
    fn line(&self) -> Option<&Line<'t>> {
        match self {
            Row::Line(line) => Some(line),
            Row::Reference(_) => None,
        }
    }

    fn text(&self) -> &'t str {
        match self {
            Row::Line(line) => line.whole,
            Row::Reference(reference) => reference,
        }
    }
}

/// Puts the lines of each file under its path, as ripgrep does in a terminal.
fn group<'t>(rows: &[Row<'t>], texts: &mut [&'t str], headings: &mut [Option<&'t str>]) {
    let mut at = 0;
    while at < rows.len() {
        let path = rows[at].line().map_or("", |line| line.path);
        let is_of_file = |row: &Row| row.line().is_some_and(|line| line.path == path);
        let is_gap = |row: &Row| row.line().is_none_or(|line| line.whole == "--");
        let length = rows[at..]
            .iter()
            .take_while(|row| !path.is_empty() && (is_of_file(row) || is_gap(row)))
            .count();
        let of_file: Vec<usize> = (at..at + length)
            .filter(|&row| is_of_file(&rows[row]))
            .collect();
        if of_file.len() > 1 {
            headings[at] = Some(path);
            for row in of_file {
                texts[row] = rows[row].line().map_or(texts[row], Line::without_path);
            }
        }
        at += length.max(1);
    }
}

/// Leaves the first, the last and every tenth number of each long numbered run. Returns whether
/// there was one.
fn thin<'t>(rows: &[Row<'t>], texts: &mut [&'t str], are_numbered: bool) -> bool {
    let mut is_thinned = false;
    // A tool that numbers lines starts with the first. Further down, bare numbers are a table's keys.
    let is_first_numbered = rows
        .first()
        .and_then(Row::line)
        .is_some_and(|it| it.number.is_some());
    for run in numbered_runs(rows).filter(|run| run.len() >= MIN_THINNED) {
        let lines = || rows[run.clone()].iter().filter_map(Row::line);
        let is_listing = |line: &Line| match line.separator {
            "→" => true,
            "\t" => (are_numbered && is_first_numbered) || line.digits.starts_with(' '),
            "| " => are_numbered,
            _ => false,
        };
        if !lines().take(1).all(is_listing) {
            continue;
        }
        for (row, line) in run.clone().zip(lines()).take(run.len() - 1).skip(1) {
            // A body that starts with a number would be taken for a numbered line.
            let is_needed = line.number.is_some_and(|it| it % 10 == 0)
                || Line::read(line.body).number.is_some();
            if !is_needed {
                texts[row] = line.body;
            }
        }
        is_thinned = true;
    }
    is_thinned
}

fn numbered_runs(rows: &[Row]) -> impl Iterator<Item = Range<usize>> {
    let goes_on = |before: &Row, row: &Row| match (before.line(), row.line()) {
        (Some(before), Some(line)) => {
            line.number.is_some() && line.path.is_empty() && line.follows(before)
        }
        _ => false,
    };
    let mut end = 0;
    rows.chunk_by(goes_on).map(move |run| {
        end += run.len();
        end - run.len()..end
    })
}
