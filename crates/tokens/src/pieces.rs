//! Cuts text into the pieces that no token crosses, as the pattern of `o200k_base` does: a word with
//! the character before it, up to three digits, a run of punctuation, or white space.

use unicode_general_category::{GeneralCategory, get_general_category};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Upper,
    Lower,
    /// A letter that counts as both, such as a Chinese one.
    Caseless,
    /// A combining mark, which counts as a caseless letter and as punctuation.
    Mark,
    Number,
    LineBreak,
    Space,
    Punctuation,
}

const CONTRACTIONS: [&str; 8] = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'ſ"];

/// The length in bytes of the piece that `text` starts with.
#[inline]
pub fn first_length(text: &str) -> Option<usize> {
    plain_length(text.as_bytes()).or_else(|| any_length(text))
}

/// A shortcut for most of JSON and English: a word that has no capital after its first letter, or
/// several punctuation marks. `None` if the piece may be anything else.
#[inline]
fn plain_length(text: &[u8]) -> Option<usize> {
    let class_at = |at: usize| ASCII.get(usize::from(*text.get(at)?)).copied();
    let run = match (class_at(0)?, class_at(1)?) {
        (Class::Number | Class::LineBreak, _) => return None,
        (_, Class::Lower) => Class::Lower,
        (Class::Punctuation, Class::Punctuation) => Class::Punctuation,
        _ => return None,
    };
    let mut end = 2;
    while class_at(end)? == run {
        end += 1;
    }
    (!matches!(text[end], b'\'' | b'\r' | b'\n')).then_some(end)
}

fn any_length(text: &str) -> Option<usize> {
    let first = text.chars().next()?;
    let second = first.len_utf8();
    let word_end = match class_of(first) {
        Class::Upper | Class::Lower | Class::Caseless => Word::at(text).length(),
        Class::Mark => match Word::at(&text[second..]) {
            Word::EndsInLower(length) => Some(second + length),
            Word::Capitals(_) | Word::None => Some(second),
        },
        Class::Space | Class::Punctuation => {
            let length = Word::at(&text[second..]).length();
            length.map(|length| second + length)
        }
        Class::Number => return Some(digits(text)),
        Class::LineBreak => None,
    };
    match word_end {
        Some(end) => Some(end + contraction(&text[end..])),
        None => Some(punctuation(text).unwrap_or_else(|| white_space(text))),
    }
}

/// Capitals and then small letters, with their length.
enum Word {
    EndsInLower(usize),
    Capitals(usize),
    None,
}

impl Word {
    fn at(text: &str) -> Word {
        let (mut end, mut lower_end, mut is_past_capitals) = (0, 0, false);
        for character in text.chars() {
            let class = class_of(character);
            match class {
                Class::Upper if !is_past_capitals => {}
                Class::Lower | Class::Caseless | Class::Mark => {
                    is_past_capitals |= class == Class::Lower;
                    lower_end = end + character.len_utf8();
                }
                _ => break,
            }
            end += character.len_utf8();
        }
        match (lower_end, end) {
            (0, 0) => Word::None,
            (0, end) => Word::Capitals(end),
            (end, _) => Word::EndsInLower(end),
        }
    }

    fn length(self) -> Option<usize> {
        match self {
            Word::EndsInLower(length) | Word::Capitals(length) => Some(length),
            Word::None => None,
        }
    }
}

fn contraction(text: &str) -> usize {
    if !text.starts_with('\'') {
        return 0;
    }
    for ending in CONTRACTIONS {
        let start = text.get(..ending.len());
        if start.is_some_and(|start| start.eq_ignore_ascii_case(ending)) {
            return ending.len();
        }
    }
    0
}

fn digits(text: &str) -> usize {
    let digits = text.chars().take(3);
    let digits = digits.take_while(|digit| class_of(*digit) == Class::Number);
    digits.map(char::len_utf8).sum()
}

fn punctuation(text: &str) -> Option<usize> {
    let marks = text.strip_prefix(' ').unwrap_or(text);
    let rest =
        marks.trim_start_matches(|it| matches!(class_of(it), Class::Punctuation | Class::Mark));
    if rest.len() == marks.len() {
        return None;
    }
    Some(text.len() - rest.trim_start_matches(['\r', '\n', '/']).len())
}

/// Up to the last line break, or else all but the space that the next piece starts with.
fn white_space(text: &str) -> usize {
    let space = &text[..text.len() - text.trim_start().len()];
    if let Some(line_break) = space.rfind(['\r', '\n']) {
        return line_break + 1;
    }
    match space.char_indices().next_back() {
        Some((last, _)) if last > 0 && space.len() < text.len() => last,
        _ => space.len(),
    }
}

#[inline]
fn class_of(character: char) -> Class {
    match ASCII.get(character as usize) {
        Some(class) => *class,
        None => class_beyond_ascii(character),
    }
}

const ASCII: [Class; 128] = {
    let mut classes = [Class::Punctuation; 128];
    let mut byte = 0;
    while byte < 128_u8 {
        classes[byte as usize] = match byte {
            b'A'..=b'Z' => Class::Upper,
            b'a'..=b'z' => Class::Lower,
            b'0'..=b'9' => Class::Number,
            b'\r' | b'\n' => Class::LineBreak,
            b' ' | b'\t' | 0x0B | 0x0C => Class::Space,
            _ => Class::Punctuation,
        };
        byte += 1;
    }
    classes
};

fn class_beyond_ascii(character: char) -> Class {
    use GeneralCategory as Is;
    match get_general_category(character) {
        Is::UppercaseLetter | Is::TitlecaseLetter => Class::Upper,
        Is::LowercaseLetter => Class::Lower,
        Is::ModifierLetter | Is::OtherLetter => Class::Caseless,
        Is::NonspacingMark | Is::SpacingMark | Is::EnclosingMark => Class::Mark,
        Is::DecimalNumber | Is::LetterNumber | Is::OtherNumber => Class::Number,
        _ if character.is_whitespace() => Class::Space,
        _ => Class::Punctuation,
    }
}
