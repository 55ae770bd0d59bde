//! Reads a sentence as words, each with the cues of its meaning, its shape and its place.

use super::lexicon::{
    self, CONTRAST, Cues, FILLER, IDENTIFIER, IDLE, LISTED, LITERAL, NUMBER, ORDER, PROHIBITION,
    START, TERM, UNABLE,
};
use super::words::{self, Stem, stem};

#[derive(Clone, Copy)]
pub struct Word {
    pub stem: Stem,
    pub cues: Cues,
}

impl Word {
    pub fn has(self, cues: Cues) -> bool {
        self.cues & cues != 0
    }

    /// Whether the word is only grammar.
    pub fn is_filler(self) -> bool {
        self.has(FILLER) && !self.has(!(IDLE | LISTED))
    }
}

#[derive(Clone, Default)]
pub struct Reading {
    pub words: Vec<Word>,
    /// The cues of all the words.
    pub cues: Cues,
}

impl Reading {
    pub fn of(sentence: &str) -> Self {
        let mut reading = Self {
            words: Vec::with_capacity(sentence.len() / 4),
            cues: 0,
        };
        let (mut quotes, mut place) = (Quotes::default(), 0);
        let mut rest = sentence.trim_ascii_start();
        while let Some(first) = rest.bytes().next() {
            // Most chunks are one plain word, so the letters are counted on the way to the space.
            let letters = 1 + rest.as_bytes()[1..]
                .iter()
                .take_while(|it| it.is_ascii_lowercase())
                .count();
            let marks = rest.as_bytes()[letters..]
                .split(u8::is_ascii_whitespace)
                .next()
                .unwrap_or_default();
            let (chunk, tail) = rest.split_at(letters + marks.len());
            rest = tail.trim_ascii_start();
            if first.is_ascii_lowercase() && marks.is_empty() && !quotes.is_open() {
                reading.push(stem(chunk), place);
                continue;
            }
            if first == b'(' {
                place = LISTED;
            }
            let is_plain = first.is_ascii_alphabetic() && !quotes.is_open();
            if is_plain && matches!(marks, [] | [b'.' | b',' | b':' | b')']) {
                reading.push_word(&chunk[..letters], place);
            } else {
                let quoted = if quotes.touch(chunk) { LITERAL } else { 0 };
                reading.push_chunk(chunk, place | quoted);
            }
            let is_adjective =
                matches!(chunk, "short," | "brief," | "clear," | "Short," | "Clear,");
            if (chunk.ends_with([',', ':', ';']) && !is_adjective)
                || matches!(chunk, "-" | "–" | "—")
            {
                place = LISTED;
            }
        }
        // "Call connect first."
        if let Some(last) = reading.words.last_mut()
            && last.stem == stem("first")
        {
            last.cues |= ORDER;
            reading.cues |= ORDER;
        }
        reading
    }

    pub fn has(&self, cues: Cues) -> bool {
        self.cues & cues != 0
    }

    /// Whether the sentence forbids something, and so stays word for word.
    pub fn forbids(&self) -> bool {
        self.has(PROHIBITION | UNABLE)
    }

    /// The number of words of `phrase`, if the sentence opens with it.
    #[inline]
    pub fn opening(&self, phrase: &str) -> Option<usize> {
        // A stem keeps its word's first letter, which rules out most phrases.
        if self.words.first()?.stem as u8 != *phrase.as_bytes().first()? {
            return None;
        }
        let mut length = 0;
        for word in words::spaced(phrase) {
            if self.words.get(length)?.stem != stem(word) {
                return None;
            }
            length += 1;
        }
        Some(length)
    }

    /// Adds the words of a run of text that has no space in it.
    fn push_chunk(&mut self, chunk: &str, mut cues: Cues) {
        let core = chunk.trim_matches(is_punctuation);
        if is_number(core) {
            return self.push(stem(core), cues | NUMBER);
        }
        if !core.contains(char::is_alphanumeric) {
            let is_symbol = core.contains(|c: char| "=<>%$+~^@/\\{}→≤≥°€£".contains(c));
            if is_symbol || cues & LITERAL != 0 {
                self.push(stem(chunk), cues | LITERAL);
            }
            return;
        }
        cues |= shape(core);
        if cues & IDENTIFIER != 0 {
            words::split(core).for_each(|word| self.add(stem(word), cues));
            return;
        }
        // A name such as "GitHub" is one word.
        for word in core.split(|c: char| !c.is_alphanumeric()) {
            self.push_word(word, cues);
        }
    }

    fn push_word(&mut self, word: &str, cues: Cues) {
        let spelling = match word {
            "" => return,
            "avoiding" => return self.add(stem(word), cues),
            "NOT" | "NO" => PROHIBITION,
            "AND" | "OR" => LITERAL,
            "FIRST" => ORDER,
            _ if is_number(word) => NUMBER,
            _ if word.len() > 1 && word.bytes().all(|b| b.is_ascii_uppercase()) => TERM,
            _ => 0,
        };
        self.push(stem(word), cues | spelling);
    }

    #[inline]
    fn push(&mut self, word: Stem, mut cues: Cues) {
        let previous = self.words.last().map_or(START, |it| it.stem);
        let mut meaning = lexicon::cues(previous, word);
        // "If you do not know the name" forbids nothing.
        if meaning & PROHIBITION != 0 {
            let follows_you = matches!(self.words[..], [.., you, _] if you.stem == stem("you"));
            if follows_you && is_do(previous) {
                meaning &= !(PROHIBITION | CONTRAST);
            }
            // Nor does "… to avoid a timeout".
            if word == stem("avoid") && previous == stem("to") {
                meaning = 0;
            }
        }
        if meaning & IDLE != 0 {
            cues &= !TERM;
        } else if previous == stem("in") || previous == stem("as") {
            cues |= TERM;
        }
        self.add(word, cues | meaning);
    }

    fn add(&mut self, stem: Stem, cues: Cues) {
        self.words.push(Word { stem, cues });
        self.cues |= cues;
    }
}

#[rustfmt::skip]
fn is_punctuation(mark: char) -> bool {
    matches!(
        mark,
        '(' | ')' | '[' | ']' | ',' | '.' | ';' | ':' | '!' | '?' | '*' | '"' | '\'' | '`' | '“' | '”'
            | '‘' | '’' | '—' | '–'
    )
}

fn is_do(word: Stem) -> bool {
    word == stem("do") || word == stem("don")
}

fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.bytes().all(|b| b.is_ascii_digit() || b == b'.')
}

/// What the spelling of a word says of it.
fn shape(word: &str) -> Cues {
    let (mut has_capital, mut has_digit, mut has_mark, mut hyphens) = (false, false, false, 0);
    for byte in word.bytes() {
        match byte {
            b'a'..=b'z' => {}
            b'A'..=b'Z' => has_capital = true,
            b'0'..=b'9' => has_digit = true,
            b'-' => hyphens += 1,
            b'_' => return LITERAL | IDENTIFIER,
            _ => has_mark |= b"./\\:=<>{}[(@#$%*+|~^&".contains(&byte),
        }
    }
    if (has_capital || hyphens > 1) && word.starts_with(char::is_lowercase) {
        return LITERAL | IDENTIFIER;
    }
    let is_prose = matches!(word, "e.g" | "E.g" | "i.e" | "and/or") || word.ends_with("(s");
    let is_mixed = has_digit && word.contains(char::is_alphabetic);
    if !is_prose && (has_mark || is_mixed || word.starts_with('-')) {
        LITERAL
    } else {
        0
    }
}

/// Follows quotation marks and backticks through a text.
#[derive(Default)]
pub struct Quotes {
    closer: Option<char>,
}

impl Quotes {
    pub fn is_open(&self) -> bool {
        self.closer.is_some()
    }

    /// Passes the character at `at` of `text`. An apostrophe inside a word is no quotation mark.
    pub fn pass(&mut self, text: &str, at: usize, mark: char) {
        match (self.closer, mark) {
            (Some('\''), '\'') if text[at + 1..].starts_with(char::is_alphanumeric) => {}
            // Doubled backticks count as one.
            (_, '`') if text[..at].ends_with('`') => {}
            (Some(closer), _) if closer == mark => self.closer = None,
            (None, '"' | '`') => self.closer = Some(mark),
            (None, '“') => self.closer = Some('”'),
            (None, '\'') if !text[..at].ends_with(char::is_alphanumeric) => {
                self.closer = Some(mark);
            }
            _ => {}
        }
    }

    /// Passes all of `chunk`, and returns whether any of it was quoted.
    pub fn touch(&mut self, chunk: &str) -> bool {
        let mut is_quoted = self.is_open();
        // Curly quotation marks begin with 0xE2.
        let may_quote = |(_, byte): &(usize, u8)| matches!(byte, b'"' | b'\'' | b'`' | 0xE2);
        for (at, _) in chunk.bytes().enumerate().filter(may_quote) {
            self.pass(chunk, at, chunk[at..].chars().next().unwrap_or_default());
            is_quoted |= self.is_open();
        }
        is_quoted
    }
}
