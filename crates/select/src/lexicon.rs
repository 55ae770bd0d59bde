//! What words mean, from a table in the binary: no download, and no model to run.
//!
//! `training/train.py` writes the table. A text's meaning is the sum of its words' vectors, and a
//! word of another language has the vector of the closest English one.

use std::sync::LazyLock;

use crate::words::{identifier_parts, is_unspaced};

const WIDTH: usize = 128;
pub(crate) const CUES: usize = 16;
/// A cue of 1 in an entry.
const CUE_UNIT: f32 = 127.0;
/// An unknown word is read as a known one that has this many of its letters, and two thirds.
const SHORTEST_PREFIX: usize = 4;
/// No known word has more letters.
const LONGEST_WORD: usize = 24;
const LONGEST_UNSPACED_WORD: usize = 10;

/// In the order of their bytes.
static WORDS: LazyLock<Vec<&str>> =
    LazyLock::new(|| include_str!("lexicon/words.txt").lines().collect());
/// For each word: the number of its vector in two bytes, and its cues.
static ENTRIES: &[[u8; 2 + CUES]] = include_bytes!("lexicon/entries.bin").as_chunks().0;
/// Each is a scale in four bytes, and a signed byte for each dimension.
static VECTORS: &[[u8; 4 + WIDTH]] = include_bytes!("lexicon/vectors.bin").as_chunks().0;

/// A word that the table has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Word {
    vector: u16,
    cues: [u8; CUES],
}

impl Word {
    /// The table's entry for exactly `text`.
    pub(crate) fn of(text: &str) -> Option<Word> {
        let [low, high, cues @ ..] = *ENTRIES.get(WORDS.binary_search(&text).ok()?)?;
        let vector = u16::from_le_bytes([low, high]);
        Some(Word { vector, cues })
    }

    /// What it shows of whether its turn is a request, as the input of [`crate::asking`].
    pub(crate) fn cues(self) -> [f32; CUES] {
        self.cues.map(|cue| f32::from(cue.cast_signed()) / CUE_UNIT)
    }
}

/// A unit vector, or zero for a text with no known word.
#[derive(Debug, Clone)]
pub(crate) struct Meaning([f32; WIDTH]);

impl Meaning {
    pub(crate) fn of(text: &str) -> Meaning {
        let mut sum = [0.0; WIDTH];
        let words = text.split(is_between_words).flat_map(words).flatten();
        for vector in words.filter_map(|word| VECTORS.get(usize::from(word.vector))) {
            let [a, b, c, d, values @ ..] = vector;
            let scale = f32::from_le_bytes([*a, *b, *c, *d]);
            for (sum, value) in sum.iter_mut().zip(values) {
                *sum += scale * f32::from(value.cast_signed());
            }
        }
        Meaning::along(sum)
    }

    pub(crate) fn plus(&self, weight: f32, other: &Meaning) -> Meaning {
        Meaning::along(std::array::from_fn(|at| self.0[at] + weight * other.0[at]))
    }

    pub(crate) fn cosine(&self, other: &Meaning) -> f32 {
        dot(&self.0, &other.0)
    }

    fn along(vector: [f32; WIDTH]) -> Meaning {
        let length = dot(&vector, &vector).sqrt().max(f32::EPSILON);
        Meaning(vector.map(|value| value / length))
    }
}

pub(crate) fn is_between_words(c: char) -> bool {
    // Devanagari joins letters with a sign that is not itself one.
    !c.is_alphabetic() && !matches!(c, '\u{900}'..='\u{963}')
}

/// The words in a run of letters, with `None` for what the table lacks.
pub(crate) fn words(letters: &str) -> Vec<Option<Word>> {
    let mut words = Vec::new();
    for part in identifier_parts(letters) {
        let part = part.to_lowercase();
        let mut rest = part.as_str();
        while let Some(first) = rest.chars().next() {
            let length = if is_unspaced(first) {
                let found = longest_start(rest, 1, LONGEST_UNSPACED_WORD);
                words.push(found.map(|(word, _)| word));
                found.map_or(first.len_utf8(), |(_, length)| length)
            } else {
                let run = rest.split(is_unspaced).next().unwrap_or(rest);
                let letters = run.chars().count();
                let least = (2 * letters).div_ceil(3).max(SHORTEST_PREFIX).min(letters);
                words.push(longest_start(run, least, LONGEST_WORD).map(|(word, _)| word));
                run.len()
            };
            rest = &rest[length..];
        }
    }
    words
}

/// The longest known word of `least` to `most` letters that `text` starts with, and its bytes.
fn longest_start(text: &str, least: usize, most: usize) -> Option<(Word, usize)> {
    let end = text.char_indices().nth(most);
    let mut start = &text[..end.map_or(text.len(), |(end, _)| end)];
    while start.chars().count() >= least {
        if let Some(word) = Word::of(start) {
            return Some((word, start.len()));
        }
        start = &start[..start.char_indices().next_back()?.0];
    }
    None
}

/// Separate sums let the compiler use vector instructions.
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 16;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_of_the_table_agree() {
        assert!(WORDS.is_sorted() && WORDS.len() == ENTRIES.len());
        let numbers = ENTRIES.iter().map(|it| u16::from_le_bytes([it[0], it[1]]));
        let last = numbers.filter(|number| *number != u16::MAX).max();
        assert_eq!(last.map(usize::from), VECTORS.len().checked_sub(1));
    }

    #[test]
    fn synonyms_inflections_and_translations_are_close() {
        let cosine = |a, b| Meaning::of(a).cosine(&Meaning::of(b));
        for (word, alike) in [
            ("car", "automobile"),
            ("invoice", "invoiced"),
            ("user", "pengguna"),
            ("weather", "明天的天气"),
        ] {
            assert!(
                cosine(word, alike) > cosine(word, "banana") + 0.3,
                "{alike}"
            );
        }
        assert!(cosine("car", "qzxqzx 42").abs() < f32::EPSILON);
    }
}
