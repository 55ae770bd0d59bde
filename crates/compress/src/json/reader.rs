//! Reads JSON into the tree in one pass, borrowing all that it can.

use std::borrow::Cow;
use std::fmt::Display;

use serde::de::IgnoredAny;

use super::{Json, Object, Text};
use crate::Problem;

const MAX_DEPTH: usize = 100;

pub fn read(text: &str) -> Result<Json<'_>, Problem> {
    let mut reader = Reader { rest: text };
    let fault = match reader.value(0) {
        Ok(value) if reader.peek().is_none() => return Ok(value),
        Ok(_) => Fault::Syntax,
        Err(fault) => fault,
    };
    // A text that fails is read again, by a parser that can say where its syntax is wrong.
    serde_json::from_str::<IgnoredAny>(text).map_err(unreadable)?;
    Err(match fault {
        Fault::Syntax => unreadable("a string holds a lone surrogate"),
        Fault::RepeatedKey => unreadable("an object has the same key twice"),
        Fault::Depth => Problem::TooDeep,
    })
}

fn unreadable(cause: impl Display) -> Problem {
    Problem::Unreadable(cause.to_string())
}

enum Fault {
    Syntax,
    RepeatedKey,
    Depth,
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a str, Fault> {
        let (taken, rest) = self.rest.split_at_checked(length).ok_or(Fault::Syntax)?;
        self.rest = rest;
        Ok(taken)
    }

    /// Skips whitespace, and gives the byte after it.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest.bytes().next()? {
                b' ' | b'\t' | b'\r' | b'\n' => self.rest = &self.rest[1..],
                byte => return Some(byte),
            }
        }
    }

    /// Consumes `mark` if it is next.
    #[inline]
    fn eat(&mut self, mark: u8) -> bool {
        self.peek() == Some(mark) && self.take(1).is_ok()
    }

    fn expect(&mut self, mark: u8) -> Result<(), Fault> {
        self.eat(mark).then_some(()).ok_or(Fault::Syntax)
    }

    /// Whether a list that ends at `closer` has another member, which is then next.
    fn has_member(&mut self, closer: u8, is_first: bool) -> Result<bool, Fault> {
        if self.eat(closer) {
            return Ok(false);
        }
        if !is_first {
            self.expect(b',')?;
        }
        Ok(true)
    }

    fn value(&mut self, depth: usize) -> Result<Json<'a>, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::Depth);
        }
        match self.peek() {
            Some(b'"') => self.text().map(Json::String),
            Some(b'{') => self.object(depth).map(Json::Object),
            Some(b'[') => self.array(depth).map(Json::Array),
            _ => self.literal().map(Json::Literal),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Object<'a>, Fault> {
        self.expect(b'{')?;
        let mut object = Object(Vec::with_capacity(4));
        while self.has_member(b'}', object.0.is_empty())? {
            let key = self.text()?;
            self.expect(b':')?;
            object.0.push((key, self.value(depth + 1)?));
        }
        if repeats_a_key(&object) {
            return Err(Fault::RepeatedKey);
        }
        Ok(object)
    }

    fn array(&mut self, depth: usize) -> Result<Vec<Json<'a>>, Fault> {
        self.expect(b'[')?;
        let mut items = Vec::new();
        while self.has_member(b']', items.is_empty())? {
            items.push(self.value(depth + 1)?);
        }
        Ok(items)
    }

    fn literal(&mut self) -> Result<&'a str, Fault> {
        let is_part =
            |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let literal = self.take(self.rest.bytes().take_while(is_part).count())?;
        serde_json::from_str::<IgnoredAny>(literal).map_err(|_| Fault::Syntax)?;
        Ok(literal)
    }

    #[inline]
    fn text(&mut self) -> Result<Text<'a>, Fault> {
        if self.peek() != Some(b'"') {
            return Err(Fault::Syntax);
        }
        let (length, is_plain) = measure_string(self.rest.as_bytes());
        let written = self.take(length)?;
        let value = if is_plain {
            Cow::Borrowed(&written[1..length - 1])
        } else {
            Cow::Owned(serde_json::from_str(written).map_err(|_| Fault::Syntax)?)
        };
        Ok(Text {
            written: Some(written),
            value,
        })
    }
}

fn repeats_a_key(object: &Object) -> bool {
    const FEW: usize = 16;
    if object.0.len() <= FEW {
        let mut keys = object.keys().enumerate();
        return keys.any(|(at, key)| object.keys().take(at).any(|earlier| earlier == key));
    }
    let mut keys: Vec<_> = object.keys().collect();
    keys.sort_unstable();
    keys.array_windows().any(|[left, right]| left == right)
}

/// The length, with its quotes, of the string that opens `bytes`, and whether it is closed and has
/// no escape or control character.
pub fn measure_string(bytes: &[u8]) -> (usize, bool) {
    let (mut at, mut is_plain) = (1, true);
    loop {
        at += plain_length(bytes.get(at..).unwrap_or_default());
        match bytes.get(at) {
            Some(b'"') => return (at + 1, is_plain),
            Some(b'\\') => at += 2,
            Some(_) => at += 1,
            None => return (bytes.len(), false),
        }
        is_plain = false;
    }
}

/// The number of bytes before the first that a JSON string has to escape. Reads eight at a time.
pub fn plain_length(bytes: &[u8]) -> usize {
    const EACH: u64 = u64::MAX / 0xFF;
    // The top bit of the first byte that is below `limit`, and perhaps of later ones.
    let below = |word: u64, limit: u64| word.wrapping_sub(limit * EACH) & !word & (0x80 * EACH);
    let (words, rest) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (u64::from(byte) * EACH), 1);
        let found = below(word, 0x20) | equal(b'"') | equal(b'\\');
        if found != 0 {
            return 8 * index + found.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, ..b' ' | b'"' | b'\\');
    8 * words.len() + rest.iter().take_while(is_plain).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_serde_reads_and_nothing_else() {
        let parts = [
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            " ",
            "\"",
            "\"a\"",
            "\"a long é text\"",
            "\\",
            "\\n",
            "\n",
            "1",
            "-",
            "0",
            ".5",
            "e",
            "true",
            "\"k\":",
        ];
        let (mut random, mut valid) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..200_000 {
            let text: String = (0..random.usize(..7))
                .filter_map(|_| random.choice(parts))
                .collect();
            let expected = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            let written = read(&text).map(|value| value.to_string());
            assert_eq!(
                written.ok().as_deref(),
                expected
                    .then(|| crate::compact(&text))
                    .as_deref()
                    .map(str::trim),
                "{text:?}"
            );
            valid += usize::from(expected);
        }
        assert!(valid > 5_000, "{valid}");
    }
}
