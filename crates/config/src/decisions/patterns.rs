//! The shell's wildcards and braces, in which `triage.secrets` and commands are both written.
//!
//! A wildcard is kept as a mark: a control character, which no accepted command holds.

/// An unquoted `*`.
pub const STAR: char = '\u{1}';
/// An unquoted `?` or `[...]`.
pub const ONE: char = '\u{2}';

/// A glob's path components, in lower case, with marks for wildcards.
pub type Glob = Vec<Vec<char>>;

/// The components of a path, with `.` and `..` resolved.
pub fn components(path: &str) -> Glob {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part.to_lowercase().chars().collect());
        }
    }
    parts
}

/// Turns the wildcards of a pattern that a program matches by itself, as in `find -name`, into
/// marks.
pub fn as_glob(pattern: &str) -> String {
    let mut glob = String::new();
    let mut rest = pattern;
    while let Some(c) = rest.chars().next() {
        let class = if c == '[' { class_length(rest) } else { None };
        match c {
            '*' => glob.push(STAR),
            '\\' => {}
            _ if c == '?' || class.is_some() => glob.push(ONE),
            _ => glob.push(c),
        }
        rest = &rest[class.unwrap_or(c.len_utf8())..];
    }
    glob
}

/// The length of the bracket expression that `text` starts with, if it is closed.
pub fn class_length(text: &str) -> Option<usize> {
    let mut rest = text.get(1..)?;
    rest = rest.strip_prefix(['^', '!']).unwrap_or(rest);
    rest = rest.strip_prefix(']').unwrap_or(rest);
    loop {
        rest = &rest[rest.find(['[', ']'])?..];
        rest = match rest.as_bytes() {
            [b']', ..] => return Some(text.len() - rest.len() + 1),
            [b'[', kind @ (b':' | b'.' | b'='), ..] => {
                rest[2..].split_once(&format!("{}]", *kind as char))?.1
            }
            _ => &rest[1..],
        };
    }
}

/// Expands `{a,b}` and `{a..e}`, written with the given three characters. `None` if that makes too
/// many words.
pub fn expand_braces(text: &str, [open, comma, close]: [char; 3]) -> Option<Vec<String>> {
    const MAX_WORDS: usize = 64;
    let (mut pending, mut done) = (vec![text.to_owned()], Vec::new());
    while let Some(word) = pending.pop() {
        match first_brace_group(&word, [open, comma, close]) {
            None => done.push(word),
            Some((start, end, members)) => {
                let members = members
                    .filter(|members| members.len() + pending.len() + done.len() <= MAX_WORDS)?;
                pending.extend(
                    members
                        .iter()
                        .rev()
                        .map(|member| [&word[..start], member, &word[end..]].concat()),
                );
            }
        }
    }
    Some(done)
}

/// The span of the first group to close, and its members unless it is of a kind that is not
/// understood.
fn first_brace_group(
    word: &str,
    [open, comma, close]: [char; 3],
) -> Option<(usize, usize, Option<Vec<String>>)> {
    let mut starts = Vec::new();
    let mut closed_plain = false;
    for (at, c) in word.char_indices() {
        if c == open {
            starts.push(at);
        } else if c == close {
            let Some(start) = starts.pop() else {
                // Bash reads `{a},b}` as `a}` and `b`.
                if closed_plain && word.contains(comma) {
                    return Some((0, 0, None));
                }
                continue;
            };
            let inside = &word[start + 1..at];
            if inside.contains(comma) {
                let members = (!inside.contains(open))
                    .then(|| inside.split(comma).map(str::to_owned).collect());
                return Some((start, at + 1, members));
            }
            if let Some((first, last)) = inside.split_once("..") {
                return Some((start, at + 1, sequence(first, last)));
            }
            closed_plain = true;
        }
    }
    None
}

/// Numbers are all alike for our purpose, so the two ends stand for the rest.
fn sequence(first: &str, last: &str) -> Option<Vec<String>> {
    match (first.as_bytes(), last.as_bytes()) {
        _ if first.parse::<u32>().is_ok() && last.parse::<u32>().is_ok() => {
            Some(vec![first.into(), last.into()])
        }
        (&[a @ b'a'..=b'z'], &[b @ b'a'..=b'z']) | (&[a @ b'A'..=b'Z'], &[b @ b'A'..=b'Z'])
            if a <= b =>
        {
            Some((a..=b).map(|letter| char::from(letter).into()).collect())
        }
        _ => None,
    }
}
