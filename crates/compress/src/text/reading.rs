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
        for chunk in sentence.split_ascii_whitespace() {
            if chunk.starts_with('(') {
                place = LISTED;
            }
            if !quotes.is_open() && chunk.bytes().all(|byte| byte.is_ascii_lowercase()) {
                reading.push(stem(chunk), place);
                continue;
            }
            let quoted = if quotes.touch(chunk) { LITERAL } else { 0 };
            reading.push_chunk(chunk, place | quoted);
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

    /// The number of words of `phrase`, if the words from `start` on begin with it.
    pub fn matches_at(&self, start: usize, phrase: &str) -> Option<usize> {
        let mut length = 0;
        for word in phrase.split(' ') {
            if self.words.get(start + length)?.stem != stem(word) {
                return None;
            }
            length += 1;
        }
        Some(length)
    }

    /// Adds the words of a run of text that has no space in it.
    fn push_chunk(&mut self, chunk: &str, mut cues: Cues) {
        let core = chunk.trim_matches(|c: char| "()[],.;:!?*\"'`“”‘’—–".contains(c));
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
            let is_capitals = word.len() > 1 && word.bytes().all(|b| b.is_ascii_uppercase());
            match word {
                "" => {}
                "NOT" | "NO" => self.push(stem(word), cues | PROHIBITION),
                "AND" | "OR" => self.push(stem(word), cues | LITERAL),
                "avoiding" => self.add(stem(word), cues),
                "FIRST" => self.push(stem(word), cues | ORDER),
                _ if is_number(word) => self.push(stem(word), cues | NUMBER),
                _ if is_capitals => self.push(stem(word), cues | TERM),
                _ => self.push(stem(word), cues),
            }
        }
    }

    fn push(&mut self, word: Stem, mut cues: Cues) {
        let back = |steps: usize| {
            let at = self.words.len().checked_sub(steps);
            at.map_or(START, |at| self.words[at].stem)
        };
        let mut meaning = lexicon::cues(back(1), word);
        // "If you do not know the name" forbids nothing.
        if meaning & PROHIBITION != 0 && back(2) == stem("you") && is_do(back(1)) {
            meaning &= !(PROHIBITION | CONTRAST);
        }
        // Nor does "… to avoid a timeout".
        if word == stem("avoid") && back(1) == stem("to") {
            meaning = 0;
        }
        if meaning & IDLE != 0 {
            cues &= !TERM;
        } else if back(1) == stem("in") || back(1) == stem("as") {
            cues |= TERM;
        }
        self.add(word, cues | meaning);
    }

    fn add(&mut self, stem: Stem, cues: Cues) {
        self.words.push(Word { stem, cues });
        self.cues |= cues;
    }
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
    let bytes = word.as_bytes();
    let has_hump = word.starts_with(char::is_lowercase) && bytes.iter().any(u8::is_ascii_uppercase);
    let is_long_kebab = word.matches('-').nth(1).is_some() && word.starts_with(char::is_lowercase);
    if has_hump || is_long_kebab || word.contains('_') {
        return LITERAL | IDENTIFIER;
    }
    let is_prose = matches!(word, "e.g" | "E.g" | "i.e" | "and/or") || word.ends_with("(s");
    let has_mark = bytes
        .iter()
        .any(|byte| b"./\\:=<>{}[(@#$%*+|~^&".contains(byte));
    let is_mixed = bytes.iter().any(u8::is_ascii_digit) && word.contains(char::is_alphabetic);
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
        for (at, mark) in chunk.char_indices() {
            self.pass(chunk, at, mark);
            is_quoted |= self.is_open();
        }
        is_quoted
    }
}
