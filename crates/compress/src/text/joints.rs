//! Finds where one part of a sentence ends and another begins.

use super::reading::Quotes;

/// A longer sentence is left whole, which bounds the work of judging each way to cut it.
const MAX_BYTES: usize = 600;
/// How many of a mark's bytes are indexed.
const HEAD_BYTES: usize = 4;

/// Up to 32 marks such as ", because ", each of which opens with a space or punctuation.
pub struct Joints {
    marks: &'static [&'static str],
    /// For each place in a mark's head and each byte, a bit for every mark that allows it there.
    heads: [[u32; 256]; HEAD_BYTES],
}

impl Joints {
    pub const fn new(marks: &'static [&'static str]) -> Self {
        let (mut heads, mut cell) = ([[0; 256]; HEAD_BYTES], 0);
        while cell < HEAD_BYTES * 256 {
            let (place, byte, mut at) = (cell / 256, cell % 256, 0);
            while at < marks.len() {
                let mark = marks[at].as_bytes();
                if place >= mark.len() || mark[place] as usize == byte {
                    heads[place][byte] |= 1 << at;
                }
                at += 1;
            }
            cell += 1;
        }
        Self { marks, heads }
    }

    /// The places outside brackets and quotes where one of the marks stands, each with that mark.
    pub fn find(&self, text: &str) -> Vec<(usize, &'static str)> {
        let (mut found, mut nesting) = (Vec::new(), Nesting::default());
        if text.len() > MAX_BYTES {
            return found;
        }
        let [first, second, third, fourth] = &self.heads;
        for (at, head) in text.as_bytes().array_windows::<HEAD_BYTES>().enumerate() {
            let mut possible = first[usize::from(head[0])];
            if possible == 0 {
                continue;
            }
            possible &= second[usize::from(head[1])]
                & third[usize::from(head[2])]
                & fourth[usize::from(head[3])];
            if possible != 0
                && let Some(mark) = self.opening(&text[at..], possible)
                && nesting.is_outside(text, at)
            {
                found.push((at, mark));
            }
        }
        found
    }

    /// The first of the `possible` marks that `text` opens with.
    #[cold]
    fn opening(&self, text: &str, mut possible: u32) -> Option<&'static str> {
        while possible != 0 {
            let mark = self.marks[possible.trailing_zeros() as usize];
            if text.starts_with(mark) {
                return Some(mark);
            }
            possible &= possible - 1;
        }
        None
    }
}

/// The brackets and quotes that are open, as far as a text has been read.
#[derive(Default)]
struct Nesting {
    read: usize,
    depth: usize,
    quotes: Quotes,
}

impl Nesting {
    /// Reads on to `end`, and says whether nothing is open there.
    fn is_outside(&mut self, text: &str, end: usize) -> bool {
        let marks = text[self.read..end].char_indices();
        for (at, mark) in marks.filter(|(_, mark)| !matches!(mark, 'a'..='z' | ' ')) {
            self.quotes.pass(text, self.read + at, mark);
            match mark {
                _ if self.quotes.is_open() => {}
                '(' | '[' | '{' => self.depth += 1,
                ')' | ']' | '}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        self.read = end;
        self.depth == 0 && !self.quotes.is_open()
    }
}
