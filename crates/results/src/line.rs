//! A line of a result, split into its gutter and its body: `src/a.rs:12:` and what the file says.

use lazy_regex::regex;

#[derive(Clone, Copy)]
pub(crate) struct Line<'t> {
    pub whole: &'t str,
    /// The file that a search names; empty if none is.
    pub path: &'t str,
    pub number: Option<u32>,
    /// The number as it is written, with its padding.
    pub digits: &'t str,
    /// What parts the number from the body.
    pub separator: &'t str,
    pub body: &'t str,
}

impl<'t> Line<'t> {
    pub fn read(whole: &'t str) -> Line<'t> {
        let numbered = || Line::numbered(whole, "", whole);
        let found = || {
            let (path, rest) = split_path(whole)?;
            Line::numbered(whole, path, rest)
        };
        numbered().or_else(found).unwrap_or(Line {
            whole,
            path: "",
            number: None,
            digits: "",
            separator: "",
            body: whole,
        })
    }

    fn numbered(whole: &'t str, path: &'t str, rest: &'t str) -> Option<Line<'t>> {
        let unpadded = rest.trim_start_matches(' ');
        let after = unpadded.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = unpadded[..unpadded.len() - after.len()].parse().ok()?;
        let separator = ["→", "\t", "| ", ":", "-"]
            .into_iter()
            .find(|it| after.starts_with(it))?;
        Some(Line {
            whole,
            path,
            number: Some(number),
            digits: &rest[..rest.len() - after.len()],
            separator,
            body: &after[separator.len()..],
        })
    }

    /// The line less its path.
    pub fn without_path(&self) -> &'t str {
        &self.whole[self.path.len() + 1..]
    }

    /// Whether its gutter is the one that a reader would expect after that of `before`.
    pub fn follows(&self, before: &Line) -> bool {
        let Some(number) = before.number else {
            return self.number.is_none();
        };
        let width = before.digits.len();
        let next = u64::from(number) + 1;
        let expected = if before.digits.starts_with('0') {
            format!("{next:0width$}")
        } else {
            format!("{next:width$}")
        };
        (self.path, self.separator, self.digits) == (before.path, before.separator, &expected)
    }
}

/// A match is `path:12:`, and a line around it `path-12-`.
fn split_path(line: &str) -> Option<(&str, &str)> {
    let first_word = line.split(char::is_whitespace).next()?;
    if !first_word.contains([':', '-']) {
        return None;
    }
    let matched = regex!(r"^[^\s:]*[./][^\s:]*:[0-9]+:").find(first_word);
    let around = regex!(r"^[^\s:]+?\.\w+-[0-9]+-").find(first_word);
    let gutter = around.filter(|_| matched.is_none()).or(matched)?.as_str();
    let path = gutter[..gutter.len() - 1].trim_end_matches(|c: char| c.is_ascii_digit());
    Some((&path[..path.len() - 1], &line[path.len()..]))
}
