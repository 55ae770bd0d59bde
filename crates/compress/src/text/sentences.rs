//! Splits a description into sentences, list items and fenced blocks, and joins chosen ones again.
//!
//! A sentence does not end at an abbreviation, inside a version or URL, or within brackets or inline code.

use super::whitespace::indent;

/// A line at least this long that ends without punctuation was probably wrapped, not ended.
const WRAPPED_LINE_BYTES: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Prose,
    /// The opening sentence of a list item or table row.
    Item,
    Heading,
    Fence,
}

#[derive(Clone, Copy, Debug)]
pub struct Sentence<'t> {
    pub text: &'t str,
    /// The whitespace before it.
    pub gap: &'t str,
    pub kind: Kind,
}

impl Sentence<'_> {
    pub fn opens_line(&self) -> bool {
        self.gap.contains('\n')
    }

    pub fn opens_paragraph(&self) -> bool {
        self.gap.matches('\n').nth(1).is_some()
    }

    /// Whether it announces what follows, as a heading or with a closing colon.
    pub fn introduces(&self) -> bool {
        self.kind == Kind::Heading || self.text.trim_end_matches('*').ends_with([':', '：'])
    }

    /// Whether it only names a section, like `Usage:`, or is only markup.
    pub fn is_label(&self) -> bool {
        let is_tag =
            self.text.starts_with('<') && self.text.ends_with('>') && !self.text.contains(' ');
        let is_short = self.text.is_ascii() && self.text.split_whitespace().nth(2).is_none();
        self.kind == Kind::Heading
            || is_tag
            || (self.introduces() && is_short)
            || !self.text.contains(char::is_alphanumeric)
    }
}

/// Whether a line opens or closes a fenced block.
pub fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("~~~")
        || (line.contains('`') && line.matches("```").count() % 2 == 1)
}

pub fn split(text: &str) -> Vec<Sentence<'_>> {
    let mut sentences = Vec::new();
    let mut rest = text;
    loop {
        let (gap, body) = rest.split_at(rest.len() - rest.trim_start().len());
        if body.is_empty() {
            return sentences;
        }
        let (kind, length) = block(body);
        let (mut block, tail) = body.split_at(body[..length].trim_end().len());
        rest = tail;
        let (mut gap, mut kind) = (gap, kind);
        while !block.is_empty() {
            let length = if matches!(kind, Kind::Prose | Kind::Item) {
                sentence_length(block)
            } else {
                block.len()
            };
            let (text, tail) = block.split_at(length);
            sentences.push(Sentence { text, gap, kind });
            (gap, block) = tail.split_at(tail.len() - tail.trim_start().len());
            kind = Kind::Prose;
        }
    }
}

/// The kind and length of the fence, heading, item or run of wrapped lines that opens `text`.
fn block(text: &str) -> (Kind, usize) {
    let mut lines = text.split_inclusive('\n');
    let mut last = lines.next().unwrap_or_default();
    let mut length = last.len();
    if is_fence(last) {
        for line in lines {
            length += line.len();
            if is_fence(line) {
                break;
            }
        }
        return (Kind::Fence, length);
    }
    if last.trim_end().ends_with('{') {
        return (Kind::Fence, code_length(text));
    }
    let kind = line_kind(last);
    for line in lines {
        if kind == Kind::Heading || !continues(last.trim(), line) {
            break;
        }
        length += line.len();
        last = line;
    }
    (kind, length)
}

/// The length of the lines of unfenced code or JSON that open `text`: up to the one where its braces balance.
fn code_length(text: &str) -> usize {
    let (mut length, mut open) = (0, 0);
    for line in text.split_inclusive('\n') {
        length += line.len();
        open = (open + line.matches('{').count()).saturating_sub(line.matches('}').count());
        if open == 0 {
            break;
        }
    }
    length
}

fn line_kind(line: &str) -> Kind {
    let Some((marker, _)) = line.trim_start().split_once(' ') else {
        return Kind::Prose;
    };
    let number = marker.strip_suffix(['.', ')']).unwrap_or_default();
    let is_numbered =
        (1..=2).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_digit());
    if marker.bytes().all(|byte| byte == b'#') {
        Kind::Heading
    } else if is_numbered || matches!(marker, "-" | "*" | "+" | "•" | "|") {
        Kind::Item
    } else {
        Kind::Prose
    }
}

fn continues(last: &str, line: &str) -> bool {
    let next = line.trim();
    let is_labelled =
        next.split(' ').take(2).any(|word| word.ends_with(':')) && !last.ends_with(',');
    if next.is_empty()
        || is_fence(next)
        || line_kind(next) != Kind::Prose
        || is_labelled
        || next.ends_with('{')
    {
        return false;
    }
    if last.ends_with([':', '：', '>', '。', '．'])
        || (last.ends_with('.') && !is_abbreviation(&last[..last.len() - 1]))
    {
        return false;
    }
    next.starts_with(char::is_lowercase)
        || last.ends_with(',')
        || last.len() + indent(line) >= WRAPPED_LINE_BYTES
}

fn sentence_length(block: &str) -> usize {
    /// A bracket or backtick left open for longer than this was never meant to close.
    const MAX_SPAN_BYTES: usize = 400;
    let (mut depth, mut in_code, mut opened) = (0usize, false, 0);
    for (at, mark) in block.char_indices() {
        let end = at + mark.len_utf8();
        match mark {
            '`' => (in_code, opened) = (!in_code, at),
            '(' | '[' | '{' | '（' | '「' if !in_code => (depth, opened) = (depth + 1, at),
            ')' | ']' | '}' | '）' | '」' if !in_code => depth = depth.saturating_sub(1),
            _ if (depth > 0 || in_code) && at - opened < MAX_SPAN_BYTES => {}
            '。' | '！' | '？' | '।' => return end,
            '．' if !is_inside_word(&block[..at], &block[end..]) => return end,
            '.' | '!' | '?' => {
                let after = block[end..].trim_start_matches(['"', '\'', '*', '”', '’']);
                let is_break = after.starts_with(char::is_whitespace)
                    && !block[..at].ends_with([' ', '\'', '"', '.'])
                    && (mark == '.' || !after.trim_start().starts_with(char::is_lowercase));
                if is_break && !(mark == '.' && ends_mid_sentence(&block[..at], after)) {
                    return block.len() - after.len();
                }
            }
            _ => {}
        }
    }
    block.len()
}

/// Whether a full-width stop is a decimal point, or the dot of a name in Latin letters.
fn is_inside_word(before: &str, after: &str) -> bool {
    let joins = |c: char| c.is_numeric() || c.is_lowercase();
    before.ends_with(joins) && after.starts_with(joins)
}

fn ends_mid_sentence(before: &str, after: &str) -> bool {
    const MAX_SHORTENED_LETTERS: usize = 4;
    let word = before.rsplit([' ', '\n', '(']).next().unwrap_or_default();
    // "max. temperature", "no. 5"; but "2)" and "path:" open something new.
    let next = after.split_whitespace().next().unwrap_or_default();
    let is_shortened = word.len() <= MAX_SHORTENED_LETTERS
        && word.bytes().all(|byte| byte.is_ascii_alphabetic())
        && next.starts_with(|c: char| c.is_lowercase() || c.is_ascii_digit())
        && !next.ends_with([')', ':']);
    let is_item_number = before.len() <= 2 && before.bytes().all(|byte| byte.is_ascii_digit());
    is_item_number
        || is_shortened
        || is_abbreviation(before)
        || (before.ends_with("etc") && !after.trim_start().starts_with(char::is_uppercase))
}

/// Whether a full stop after `before` belongs to its last word.
fn is_abbreviation(before: &str) -> bool {
    const SHORT_FORMS: [&str; 17] = [
        "eg", "ie", "ex", "vs", "cf", "approx", "incl", "excl", "resp", "esp", "dr", "mr", "mrs",
        "ms", "st", "inc", "fig",
    ];
    const TITLES: [&str; 12] = [
        "Prof", "Mx", "Mt", "Gen", "Capt", "Lt", "Sgt", "Rev", "Hon", "Sen", "Gov", "Pres",
    ];
    let word = before
        .rsplit(|c: char| !c.is_alphanumeric() && c != '.')
        .next()
        .unwrap_or_default();
    let is_dotted = word.contains('.')
        && word
            .split('.')
            .all(|part| part.len() == 1 && part.as_bytes()[0].is_ascii_alphabetic());
    // "Timeout in ms." does end a sentence.
    is_dotted
        || TITLES.contains(&word)
        || (word != "ms"
            && SHORT_FORMS
                .iter()
                .any(|form| form.eq_ignore_ascii_case(word)))
}

/// Appends `text` in the place of `sentence`, on a new line if the sentence or one skipped before it opened one.
pub fn push(out: &mut String, sentence: &Sentence, text: &str, new_line: bool) {
    if !out.is_empty() {
        if new_line {
            out.push('\n');
        } else if !sentence.gap.is_empty() {
            out.push(' ');
        }
    }
    if sentence.kind == Kind::Fence || !text.contains('\n') {
        return out.push_str(text);
    }
    for (number, line) in text.lines().enumerate() {
        if number > 0 {
            out.push(' ');
        }
        out.push_str(line.trim());
    }
}
