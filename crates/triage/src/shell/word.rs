//! Expands one word as far as its text allows, inspecting every substitution in it.
//!
//! `brush-parser` leaves words as text. Its own word grammar is not used, because it takes
//! backticks in the middle of a quoted string, and any `${...}` that it does not know, for plain
//! text.

use crate::arg::{
    Arg, ONE, STAR, UNKNOWN, VETTED, among, class_length, expand_braces, is_mark, quoted,
};
use crate::scan::Scan;
use crate::secrets::is_secret_variable;

/// Stand-ins for unquoted `{`, `,` and `}`, and for `[`, until the word is complete.
const BRACES: [char; 3] = ['\u{e}', '\u{f}', '\u{10}'];
const BRACKET: char = '\u{11}';
const MAX_WORD_BYTES: usize = 32 * 1024;

/// The words that a command's argument becomes.
pub(super) fn expand(scan: &mut Scan, written: &str) -> Vec<Arg> {
    let word = read(scan, written, Reader::unquoted);
    let Some(variants) = expand_braces(&word.text, BRACES) else {
        scan.veto(format!("cannot expand the braces in {}", quoted(written)));
        return vec![Arg::new(UNKNOWN)];
    };
    // The shell drops the empty words that braces make, which moves the rest.
    let splits = word.splits || (variants.len() > 1 && variants.iter().any(String::is_empty));
    let mut words = Vec::new();
    for text in variants {
        if scan.spend(&text) {
            let text = finish(&text);
            words.push(Arg { text, splits });
        }
    }
    words
}

/// The value of an assignment or a here-string, which is neither split nor matched against files.
pub(super) fn expand_value(scan: &mut Scan, written: &str) -> Arg {
    Arg::new(finish(&read(scan, written, Reader::unquoted).text))
}

/// Inspects the body of a here-document whose delimiter is not quoted.
pub(super) fn expand_document(scan: &mut Scan, body: &str) {
    if body.contains("\\\n") {
        scan.veto("cannot parse it: a line of a here-document is continued");
    }
    read(scan, body, |reader| reader.quoted(None));
}

fn read<'a, 's>(
    scan: &'a mut Scan<'s>,
    written: &'a str,
    part: impl Fn(&mut Reader<'a, 's>) -> Option<()>,
) -> Arg {
    let mut reader = Reader {
        scan,
        rest: written,
        word: Arg::default(),
    };
    if !reader.scan.spend("") || part(&mut reader).is_none() {
        reader.scan.veto(format!(
            "cannot parse it: {} is not understood",
            quoted(written)
        ));
        return Arg::new(UNKNOWN);
    }
    reader.word
}

/// Gives back the braces that expanded nothing, and turns each bracket expression into a wildcard.
fn finish(text: &str) -> String {
    let mut done = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(BRACKET) {
        done.push_str(before);
        let whole = &rest[before.len()..];
        let length = class_length(&whole.replace(BRACKET, "["))
            .filter(|length| !whole[..*length].contains(is_mark));
        done.push(if length.is_some() {
            ONE
        } else if after.contains(']') {
            STAR
        } else {
            '['
        });
        rest = &whole[length.unwrap_or(1)..];
    }
    done.push_str(rest);
    done.replace(BRACES[0], "{")
        .replace(BRACES[1], ",")
        .replace(BRACES[2], "}")
}

/// Each method returns `None` for text that it does not understand.
struct Reader<'a, 's> {
    scan: &'a mut Scan<'s>,
    rest: &'a str,
    word: Arg,
}

impl<'a> Reader<'a, '_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn until(&mut self, end: char) -> Option<&'a str> {
        let (inside, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(inside)
    }

    /// Takes the character after a backslash as it is.
    fn escaped(&mut self) -> Option<()> {
        let c = self.next()?;
        self.word.text.push(c);
        Some(())
    }

    fn unquoted(&mut self) -> Option<()> {
        while let Some(c) = self.next() {
            match c {
                '\'' => {
                    let text = self.until('\'')?;
                    self.word.text.push_str(text);
                }
                '"' => self.quoted(Some('"'))?,
                '\\' => self.escaped()?,
                '$' => self.dollar(false)?,
                '`' => self.backticks(false)?,
                // These would have ended the word, so the tokenizer read the quotes differently.
                ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')' => return None,
                '*' => self.word.text.push(STAR),
                '?' => self.word.text.push(ONE),
                '[' => self.word.text.push(BRACKET),
                '{' => self.word.text.push(BRACES[0]),
                ',' => self.word.text.push(BRACES[1]),
                '}' => self.word.text.push(BRACES[2]),
                _ => self.word.text.push(c),
            }
        }
        Some(())
    }

    fn quoted(&mut self, end: Option<char>) -> Option<()> {
        loop {
            match self.next() {
                c if c == end => return Some(()),
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\']) => self.escaped()?,
                Some('$') => self.dollar(true)?,
                Some('`') => self.backticks(true)?,
                c => self.word.text.push(c?),
            }
        }
    }

    fn dollar(&mut self, in_quotes: bool) -> Option<()> {
        let name_length = name_length(self.rest);
        match self.rest.chars().next() {
            Some('(') if self.rest.starts_with("((") => self.arithmetic(),
            Some('(') => {
                let length = substitution_length(&self.rest[1..], 0)?;
                let (inside, rest) = (&self.rest[1..length], &self.rest[length + 1..]);
                self.rest = rest;
                self.substitute(inside, in_quotes)
            }
            Some('{') => self.braced(in_quotes),
            Some('\'') if !in_quotes => self.ansi_c(),
            Some('[') => None,
            Some('"' | '~' | '=' | '^') if !in_quotes => None,
            _ if name_length > 0 => {
                let (name, rest) = self.rest.split_at(name_length);
                self.rest = rest;
                // Braces expand first, so `$a{b,c}` names other variables.
                if !in_quotes && rest.starts_with(['{', ',', '}']) {
                    return None;
                }
                self.variable(name, in_quotes)
            }
            _ => {
                self.word.text.push('$');
                Some(())
            }
        }
    }

    /// Only numbers: a variable's value is itself evaluated, and can hold a command.
    fn arithmetic(&mut self) -> Option<()> {
        let (inside, rest) = self.rest[2..].split_once("))")?;
        let balanced = inside.chars().try_fold(0_usize, |depth, c| match c {
            '(' => Some(depth + 1),
            ')' => depth.checked_sub(1),
            _ => (c.is_ascii_digit() || " +-*/%".contains(c)).then_some(depth),
        });
        self.rest = rest;
        (balanced == Some(0)).then(|| self.word.text.push(VETTED))
    }

    fn backticks(&mut self, in_quotes: bool) -> Option<()> {
        let inside = self.until('`')?;
        // These escapes are removed before the text is parsed.
        let escapes = inside.ends_with('\\')
            || ["\\\\", "\\$", "\\\"", "\\\n"]
                .iter()
                .any(|escape| inside.contains(escape));
        if escapes {
            return None;
        }
        self.substitute(inside, in_quotes)
    }

    fn substitute(&mut self, script: &str, in_quotes: bool) -> Option<()> {
        let output = super::script(self.scan, script, false);
        if script.trim() == "pwd" {
            self.word.text.push_str("./");
        }
        self.push_unknown(output.mark(), in_quotes)
    }

    fn push_unknown(&mut self, mark: char, in_quotes: bool) -> Option<()> {
        self.word.text.push(mark);
        self.word.splits |= !in_quotes;
        Some(())
    }

    /// `${name}`, `${#name}`, and the operators that neither assign nor evaluate, with plain text
    /// after them.
    fn braced(&mut self, in_quotes: bool) -> Option<()> {
        let inside = &self.until('}')?[1..];
        let measured = inside.strip_prefix('#').filter(|name| !name.is_empty());
        let body = measured.unwrap_or(inside);
        let (name, operation) =
            body.split_at(Some(name_length(body)).filter(|length| *length > 0)?);
        if operation.is_empty() {
            return if measured.is_some() {
                self.push_unknown(VETTED, true)
            } else {
                self.variable(name, in_quotes)
            };
        }
        let operand = [":-", ":+", "-", "+", "#", "%", "/", "^", ","]
            .iter()
            .find_map(|start| operation.strip_prefix(start))?;
        if name == "!" || operand.contains(['$', '`', '\\', '\'', '"', '(', '{', '\n']) {
            return None;
        }
        self.scan.mention(operand);
        let before = self.word.text.len();
        self.variable(name, in_quotes)?;
        self.word.text.truncate(before);
        self.push_unknown(UNKNOWN, in_quotes)
    }

    fn variable(&mut self, name: &str, in_quotes: bool) -> Option<()> {
        let known = self
            .scan
            .variables
            .iter()
            .rev()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value.text.clone());
        match known {
            Some(value) if self.word.text.len() + value.len() > MAX_WORD_BYTES => return None,
            Some(value)
                if !in_quotes
                    && (value.is_empty() || value.contains([' ', '\t', '\n', '*', '?', '['])) =>
            {
                self.push_unknown(UNKNOWN, false)?;
            }
            Some(value) => {
                self.word.splits |= !in_quotes && value.contains(is_mark);
                self.word.text.push_str(&value);
            }
            None if name == "HOME" => self.word.text.extend(['~', VETTED]),
            None if name == "PWD" => {
                self.word.text.push_str("./");
                self.push_unknown(VETTED, in_quotes)?;
            }
            None if among("? $ # USER LOGNAME UID EUID PPID RANDOM HOSTNAME", name) => {
                self.word.text.push(VETTED)
            }
            None => {
                if is_secret_variable(name) {
                    self.scan.secret(&format!("the variable {}", quoted(name)));
                }
                self.push_unknown(UNKNOWN, in_quotes && name != "@")?;
            }
        }
        Some(())
    }

    /// `$'...'`. A shell without it would end the string at an escaped quote, so that is refused.
    fn ansi_c(&mut self) -> Option<()> {
        self.next();
        let mut chars = self.until('\'')?.chars();
        while let Some(c) = chars.next() {
            let escaped = if c == '\\' { Some(chars.next()?) } else { None };
            self.word.text.push(match escaped {
                None | Some('\\') => c,
                Some('n') => '\n',
                Some('t') => '\t',
                Some('r') => '\r',
                Some(_) => UNKNOWN,
            });
        }
        Some(())
    }
}

/// The length of the parameter's name that `text` starts with.
fn name_length(text: &str) -> usize {
    match text.chars().next() {
        Some('0'..='9' | '?' | '$' | '#' | '!' | '@' | '*' | '-') => 1,
        _ => text
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(text.len()),
    }
}

/// The length of a `$(` substitution's text with its `)`. A comment, `case` or here-document can
/// fake that `)`.
fn substitution_length(text: &str, depth: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut in_quotes) = (0, false);
    if depth >= 16 {
        return None;
    }
    loop {
        let starts_word = at == 0 || b" \t\n;&|()".contains(bytes.get(at - 1)?);
        let skip = |end: u8| {
            bytes
                .get(at + 1..)?
                .iter()
                .position(|byte| *byte == end)
                .map(|length| length + 2)
        };
        at += match (bytes.get(at..)?, in_quotes) {
            ([] | [b'\\', b'\n', ..], _) => return None,
            ([b'\\', ..], _) => 2,
            ([b'`', ..], _) => skip(b'`')?,
            ([b'$', b'{', ..], _) => skip(b'}')?,
            ([b'$', b'(', ..], _) => 2 + substitution_length(text.get(at + 2..)?, depth + 1)?,
            ([b'"', ..], _) => {
                in_quotes = !in_quotes;
                1
            }
            (_, true) => 1,
            ([b'\'', ..], _) => skip(b'\'')?,
            ([b'(', ..], _) => 1 + substitution_length(text.get(at + 1..)?, depth + 1)?,
            ([b')', ..], _) => return Some(at + 1),
            ([b'<', b'<', b'<', ..], _) => 3,
            ([b'<', b'<', ..], _) => return None,
            ([b'#', ..] | [b'c', b'a', b's', b'e', b' ' | b'\t', ..], _) if starts_word => {
                return None;
            }
            _ => 1,
        };
    }
}
