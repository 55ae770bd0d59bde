//! Gets results back from what a model is shown, and from nothing else.

use lazy_regex::{regex_captures, regex_is_match};

/// A line as its path, its padded number, its separator and its body.
fn parts(line: &str) -> (&str, &str, &str, &str) {
    let numbered = regex_captures!(r"(?s)^()( *[0-9]+)(→|\t|\| |:|-)(.*)$", line);
    let found = || regex_captures!(r"(?s)^([^\s:]+?\.\w+[:-])([0-9]+)([:-])(.*)$", line);
    match numbered.or_else(found) {
        Some((_, path, digits, separator, body)) => (path, digits, separator, body),
        None => ("", "", "", line),
    }
}

fn number(line: &str) -> Option<usize> {
    parts(line).1.trim().parse().ok()
}

/// `body` under the gutter that follows that of `before`.
fn after(before: &str, body: &str) -> String {
    let (path, digits, separator, _) = parts(before);
    let width = digits.len();
    match number(before).map(|number| number + 1) {
        Some(next) if digits.starts_with('0') => format!("{path}{next:0width$}{separator}{body}"),
        Some(next) => format!("{path}{next:width$}{separator}{body}"),
        None => body.to_owned(),
    }
}

fn is_reference(line: &str) -> bool {
    regex_is_match!(r"^\[\d+ lines omitted, ", line)
}

fn renumber(lines: &mut [String]) {
    let numbered = (0..lines.len()).filter(|&at| number(&lines[at]).is_some());
    for pair in numbered.collect::<Vec<_>>().windows(2) {
        let (from, to) = (pair[0], pair[1]);
        let is_listing =
            parts(&lines[from]).0.is_empty() && !lines[from..to].iter().any(|it| is_reference(it));
        if is_listing && number(&lines[from]).unwrap() + to - from == number(&lines[to]).unwrap() {
            for at in from + 1..to {
                lines[at] = after(&lines[at - 1], &lines[at]);
            }
        }
    }
}

fn ungrouped(lines: Vec<String>) -> Vec<String> {
    let is_bare = |line: &str| regex_is_match!(r"^[0-9]+[:-]", line);
    let (mut all, mut path) = (Vec::new(), None);
    for (at, line) in lines.iter().enumerate() {
        let heading = line
            .strip_suffix(':')
            .filter(|it| regex_is_match!(r"^[^\s:]+\.\w+$", it));
        if heading.is_some() && lines.get(at + 1).is_some_and(|next| is_bare(next)) {
            path = heading;
        } else if let Some(path) = path.filter(|_| is_bare(line)) {
            all.push(format!("{path}{}{line}", parts(line).2));
        } else {
            path = path.filter(|_| line == "--" || is_reference(line));
            all.push(line.clone());
        }
    }
    all
}

#[derive(Default)]
pub struct Reader {
    /// Each result's label and lines. A line that stood in a reference is `None`.
    earlier: Vec<(String, Vec<Option<String>>)>,
}

impl Reader {
    pub fn read(&mut self, label: &str, shown: &str) -> String {
        let thinned = shown.strip_prefix("[Only every tenth line shows its number.]\n");
        let lines = thinned
            .unwrap_or(shown)
            .split('\n')
            .map(String::from)
            .collect();
        let mut lines = ungrouped(lines);
        if thinned.is_some() {
            renumber(&mut lines);
        }
        let (mut whole, mut visible) = (Vec::new(), Vec::new());
        for (at, line) in lines.iter().enumerate() {
            if is_reference(line) {
                let inside = self.look_up(&lines[at - 1], line, &lines[at + 1]);
                visible.extend(inside.iter().map(|_| None));
                whole.extend(inside);
            } else {
                visible.push(Some(line.clone()));
                whole.push(line.clone());
            }
        }
        self.earlier.push((label.to_owned(), visible));
        whole.join("\n")
    }

    fn look_up(&self, first: &str, reference: &str, last: &str) -> Vec<String> {
        let (_, count, from, place, label) = regex_captures!(
            r"^\[(\d+) lines omitted, the same as (?:lines (\d+)-\d+ of|between these two lines in) (?:the earlier result|result (\d+)) of (.*)\]$",
            reference
        )
        .unwrap();
        let named: Vec<_> = self
            .earlier
            .iter()
            .filter(|(own, _)| own == label)
            .collect();
        assert_eq!(place.is_empty(), named.len() == 1, "{reference}");
        let source = &named[place.parse().unwrap_or(1) - 1].1;
        let has_body = |line: &Option<String>, ours| {
            line.as_ref().is_some_and(|it| parts(it).3 == parts(ours).3)
        };
        let spans = source.windows(count.parse::<usize>().unwrap() + 2);
        let mut spans =
            spans.filter(|it| has_body(&it[0], first) && has_body(&it[it.len() - 1], last));
        let span: Vec<String> = spans
            .next()
            .unwrap()
            .iter()
            .map(|it| it.clone().unwrap())
            .collect();
        assert!(spans.next().is_none(), "{reference} fits two places");
        assert!(from.is_empty() || from.parse().ok() == number(&span[1]));

        let mut lines = vec![first.to_owned()];
        for theirs in &span[1..span.len() - 1] {
            let renumbered = after(lines.last().unwrap(), parts(theirs).3);
            lines.push(if span[0] == first {
                theirs.clone()
            } else {
                renumbered
            });
        }
        lines.split_off(1)
    }
}
