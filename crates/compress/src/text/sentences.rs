//! Splits a description into sentences, list items and blocks of code.
//!
//! A sentence does not end at an abbreviation, inside a version or URL, or within brackets or
//! inline code.

use memchr::memchr;

/// A line at least this long that ends without punctuation was probably wrapped, not ended.
const WRAPPED_LINE_BYTES: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Prose,
    /// The opening sentence of a list item.
    Item,
    Heading,
    Fence,
    /// Code, a grammar or a table without a fence.
    Code,
}

#[derive(Clone, Copy, Debug)]
pub struct Sentence<'t> {
    pub text: &'t str,
    /// The whitespace before it.
    pub gap: &'t str,
    pub kind: Kind,
}

impl<'t> Sentence<'t> {
    pub fn opens_line(&self) -> bool {
        self.gap.bytes().any(|byte| byte == b'\n')
    }

    pub fn opens_paragraph(&self) -> bool {
        self.gap
            .bytes()
            .filter(|byte| *byte == b'\n')
            .nth(1)
            .is_some()
    }

    /// The indentation of the line that it opens.
    pub fn indent(&self) -> usize {
        self.gap
            .bytes()
            .rev()
            .take_while(|byte| *byte != b'\n')
            .count()
    }

    /// Whether its every character may matter.
    pub fn is_verbatim(&self) -> bool {
        matches!(self.kind, Kind::Fence | Kind::Code)
    }

    /// Its bullet, number or heading mark with the space after that, and the rest.
    pub fn marker_and_body(&self) -> (&'t str, &'t str) {
        let body = match self.kind {
            Kind::Item | Kind::Heading => self.text.split_once(' ').map_or(self.text, |it| it.1),
            _ => self.text,
        };
        (
            &self.text[..self.text.len() - body.len()],
            body.trim_start(),
        )
    }

    /// Whether it is a bullet that makes a statement, and not a step or an entry such as `fast: …`.
    pub fn is_remark(&self) -> bool {
        let (marker, body) = self.marker_and_body();
        let is_step = marker.starts_with(|c: char| c.is_ascii_digit());
        let is_keyed = body
            .split(' ')
            .take(3)
            .any(|word| word.ends_with(':') || word == "-");
        let is_sentence = body.split(' ').nth(3).is_some() && body.starts_with(char::is_uppercase);
        self.kind == Kind::Item && is_sentence && !is_step && !is_keyed
    }

    /// Whether it announces what follows, as a heading or with a closing colon.
    pub fn introduces(&self) -> bool {
        self.kind == Kind::Heading || self.text.trim_end_matches('*').ends_with([':', '：'])
    }

    /// Whether it only names a section, like `Usage:`, or is only markup.
    pub fn is_label(&self) -> bool {
        let name = self.text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_short = || name.is_ascii() && name.split_whitespace().nth(2).is_none();
        let is_decorated = !self
            .text
            .starts_with(|c: char| c.is_ascii() || c.is_alphanumeric())
            && self.kind == Kind::Prose
            && name.ends_with(char::is_alphabetic);
        self.kind == Kind::Heading
            || is_tag(self.text)
            || ((self.introduces() || is_decorated) && is_short())
            || !self.text.contains(char::is_alphanumeric)
    }
}

fn is_tag(line: &str) -> bool {
    line.starts_with('<') && line.ends_with('>') && !line.contains(' ')
}

/// Whether a trimmed line is code, a rule of a grammar, a line of a patch or a table's row.
fn is_code(line: &str) -> bool {
    const OPENINGS: [&str; 10] = [
        "*** ", "@@", "// ", ">>", "<<<", "$ ", "|", "const ", "{\"", "=====",
    ];
    let may_open = !line.starts_with(|c: char| c.is_ascii_alphabetic() && c != 'c');
    (may_open && OPENINGS.iter().any(|opening| line.starts_with(opening)))
        || line.ends_with(['{', '['])
        || is_call(line)
        || line
            .split(' ')
            .nth(1)
            .is_some_and(|word| matches!(word, ":=" | "::="))
}

/// Whether `text` opens with lines for a shell, perhaps under a comment.
fn opens_script(text: &str) -> bool {
    const MARKS: [&str; 6] = ["$(", "; do", "; then", " --", " && ", " | "];
    let is_comment = |line: &&str| line.starts_with("# ");
    let mut lines = text
        .lines()
        .map(str::trim)
        .take(4)
        .skip_while(is_comment)
        .take_while(|line| !line.is_empty())
        .take(2)
        .peekable();
    let is_command = |line: &str| {
        line.starts_with(|c: char| c.is_ascii_lowercase())
            && !line.contains('`')
            && !line.contains(": ")
            && !line.ends_with('.')
    };
    lines.peek().is_some_and(|line| is_command(line))
        && lines.any(|line| is_command(line) && MARKS.iter().any(|mark| line.contains(mark)))
}

fn is_call(line: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"_.".contains(&b))
    };
    line.trim_end_matches(';').ends_with([')', '('])
        && line.split_once('(').is_some_and(|(name, _)| is_name(name))
        && !line.contains("(s) ")
        && !line.contains("): ")
}

/// The bytes of white space that open `line`.
pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// Whether a line opens or closes a fenced block.
pub fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("~~~")
        || (memchr(b'`', line.as_bytes()).is_some() && line.matches("```").count() % 2 == 1)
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
    let mut length = memchr(b'\n', text.as_bytes()).map_or(text.len(), |at| at + 1);
    let (mut last, lines) = (&text[..length], text[length..].split_inclusive('\n'));
    if is_fence(last) {
        for line in lines {
            length += line.len();
            if is_fence(line) {
                break;
            }
        }
        return (Kind::Fence, length);
    }
    if is_code(last.trim()) || (length < text.len() && opens_script(text)) {
        return (Kind::Code, code_length(text));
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

/// The length of the unfenced code that opens `text`: up to the end of its JSON value, or else to a
/// blank line or a closing tag outside braces.
fn code_length(text: &str) -> usize {
    let (mut length, mut open) = (0, 0);
    for line in text.split_inclusive('\n') {
        let is_outside = line.trim().is_empty() || line.trim().starts_with("</") || is_fence(line);
        if open == 0 && length > 0 && is_outside {
            break;
        }
        length += line.len();
        let (opened, closed) = (line.matches(['{', '[']), line.matches(['}', ']']));
        open = (open + opened.count()).saturating_sub(closed.count());
        if open == 0 && text.starts_with(['{', '[']) {
            break;
        }
    }
    length
}

fn line_kind(line: &str) -> Kind {
    let line = line.trim_start();
    if line.starts_with(char::is_alphabetic) {
        return Kind::Prose;
    }
    let Some((marker, _)) = line.split_once(' ') else {
        return Kind::Prose;
    };
    let number = marker.strip_suffix(['.', ')']).unwrap_or_default();
    let is_numbered =
        (1..=2).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_digit());
    if marker.bytes().all(|byte| byte == b'#') {
        Kind::Heading
    } else if is_numbered || matches!(marker, "-" | "*" | "+" | "•") {
        Kind::Item
    } else {
        Kind::Prose
    }
}

fn continues(last: &str, line: &str) -> bool {
    let next = line.trim();
    let is_typed = next.split_once("): ").is_some_and(|(name, _)| {
        name.split_whitespace()
            .nth(1)
            .is_some_and(|kind| kind.starts_with('('))
    });
    let is_labelled = is_typed || next.split(' ').take(2).any(|word| word.ends_with(':'));
    if next.is_empty()
        || is_fence(next)
        || line_kind(next) != Kind::Prose
        || (is_labelled && !last.ends_with(','))
        || is_code(next)
        || next.starts_with(['<', ':'])
    {
        return false;
    }
    if last.ends_with([':', '：', '>', '。', '．'])
        || (last.ends_with('.') && !is_abbreviation(&last[..last.len() - 1]))
    {
        return false;
    }
    next.starts_with(char::is_lowercase)
        || breaks_off(last)
        || (next.starts_with(['`', '(']) && last.ends_with(char::is_alphabetic))
        || last.len() + indent(line) >= WRAPPED_LINE_BYTES
}

/// Whether a line ends where no sentence can.
#[rustfmt::skip]
pub fn breaks_off(line: &str) -> bool {
    line.ends_with(',') || matches!(
        line.rsplit(' ').next().unwrap_or_default(),
        "the" | "a" | "an" | "and" | "or" | "of" | "to" | "in" | "for" | "with" | "by" | "from"
            | "is" | "are" | "be" | "as" | "that" | "use" | "Use" | "The"
    )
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
            '.' | '!' | '?' if end < block.len() => {
                let after = block[end..].trim_start_matches(['"', '\'', '*', '”', '’']);
                let is_break = after.starts_with(char::is_whitespace)
                    && !block[..at].ends_with([' ', '.'])
                    && !is_quoted_stop(&block[..at], &block[end..])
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

/// Whether a stop after a quotation mark is what is quoted, and does not follow a quoted word.
fn is_quoted_stop(before: &str, after: &str) -> bool {
    before.strip_suffix(['\'', '"']).is_some_and(|quoted| {
        quoted.is_empty() || quoted.ends_with([' ', '(']) || !after.starts_with(char::is_whitespace)
    })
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
