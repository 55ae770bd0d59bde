//! Python's literals, as far as arguments need them.

use toolgate_mend::loose_json::{self, quoted};

use crate::opening::Progress;

/// Follows brackets and strings through streamed Python.
#[derive(Default)]
pub(crate) struct Brackets {
    depth: usize,
    string: Option<OpenString>,
    /// The quote of an empty string that has just ended. One more makes it a triple quote.
    after_empty: Option<char>,
}

struct OpenString {
    quote: char,
    /// How many quotes end it, and how many of them have come.
    needed: usize,
    seen: usize,
    is_empty: bool,
    is_escaped: bool,
}

impl Brackets {
    pub(crate) fn push(&mut self, c: char) -> Progress {
        if let Some(string) = &mut self.string {
            let is_quote = c == string.quote && !string.is_escaped;
            string.seen = if is_quote { string.seen + 1 } else { 0 };
            string.is_escaped = c == '\\' && !string.is_escaped;
            if string.seen == string.needed {
                self.after_empty = string.is_empty.then_some(c);
                self.string = None;
            } else {
                string.is_empty = false;
            }
            return Progress::InValue;
        }
        let is_triple = self.after_empty.take() == Some(c);
        match c {
            '"' | '\'' => {
                self.string = Some(OpenString {
                    quote: c,
                    needed: if is_triple { 3 } else { 1 },
                    seen: 0,
                    is_empty: true,
                    is_escaped: false,
                });
                return Progress::InValue;
            }
            '(' | '[' | '{' => self.depth = self.depth.saturating_add(1),
            ')' | ']' | '}' => {
                self.depth = self.depth.saturating_sub(1);
                if self.depth == 0 {
                    return Progress::Complete;
                }
            }
            _ => {}
        }
        Progress::Open
    }
}

/// The parts of `text` between the commas that no bracket or string holds.
pub(crate) fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut brackets = Brackets::default();
    text.split(move |c| brackets.push(c) == Progress::Open && c == ',' && brackets.depth == 0)
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// A literal as JSON. Numbers are copied, never parsed.
pub(crate) fn to_json(literal: &str) -> Option<String> {
    let (mut brackets, mut json, mut string) = (Brackets::default(), String::new(), String::new());
    for c in literal.chars().chain([' ']) {
        if brackets.push(c) == Progress::InValue {
            string.push(c);
            continue;
        }
        if !string.is_empty() {
            let is_raw = json.ends_with('r') && json.pop().is_some();
            json.push_str(&quoted(&string_value(&string, is_raw)?));
            string.clear();
        }
        json.push(match c {
            '(' => '[',
            ')' => ']',
            other => other,
        });
    }
    loose_json::strict(&json).map(String::from)
}

fn string_value(written: &str, is_raw: bool) -> Option<String> {
    let inside = ["\"\"\"", "'''", "\"", "'"]
        .into_iter()
        .find_map(|quote| written.strip_prefix(quote)?.strip_suffix(quote))?;
    if is_raw {
        return Some(inside.to_owned());
    }
    // Models write characters outside the basic plane as JSON does, in two halves.
    let (mut units, mut chars) = (Vec::new(), inside.chars());
    while let Some(mut c) = chars.next() {
        if c == '\\' {
            c = match chars.next()? {
                '\n' => continue,
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'b' => '\u{8}',
                'f' => '\u{c}',
                'x' => char::from_u32(hex(&mut chars, 2)?)?,
                'U' => char::from_u32(hex(&mut chars, 8)?)?,
                'u' => {
                    units.push(u16::try_from(hex(&mut chars, 4)?).ok()?);
                    continue;
                }
                same @ ('\\' | '\'' | '"') => same,
                unknown => {
                    units.push(u16::from(b'\\'));
                    unknown
                }
            };
        }
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

fn hex(chars: &mut std::str::Chars, digits: usize) -> Option<u32> {
    (0..digits).try_fold(0, |sum, _| Some(sum << 4 | chars.next()?.to_digit(16)?))
}
