//! Masks the keys that we lend a provider wherever its reply quotes them, before anything else
//! reads that reply. A mask is as long as what it covers, so stated lengths stay true.
//!
//! A key is found also where it is escaped, or only its first 20 characters are there. One of 16
//! characters or more with a digit is masked in every reply. Any other of 6 or more, such as
//! `ollama`, is masked only in headers and errors, since a model may write that word. A provider
//! that is lent a key is asked for no compression, and an error that cannot be decoded is a 502.

use std::ops::Range;

use axum::http::{HeaderMap, HeaderValue};
use bytes::Bytes;
use memchr::memmem::{self, Finder};
use toolgate_config::Provider;

/// A key shorter than this is a placeholder such as `none`, and would match ordinary text.
pub const MIN_KEY_LENGTH: usize = 6;

/// Some errors quote only the start of a key. This much of it is more than its public prefix.
const TELLING_LENGTH: usize = 20;

/// How many of a key's first letters are searched for.
const MAX_OPENING: usize = 8;

const SECRET_WORDS: [&str; 8] = [
    "auth",
    "key",
    "token",
    "secret",
    "cookie",
    "password",
    "credential",
    "sig",
];

/// Whether a header or a query parameter of this name may carry a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_count = name.contains("ratelimit") || name.starts_with("x-toolgate-");
    !is_count && SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Whether text can only be a quotation of this secret. Local servers are given keys such as
/// `ollama` and `not-needed`, which a model may well write.
pub fn is_unguessable(secret: &[u8]) -> bool {
    secret.len() >= 16 && secret.iter().any(u8::is_ascii_digit)
}

/// A provider's key, and those in the query of its base URL.
pub fn keys_of(provider: &Provider) -> impl Iterator<Item = &str> {
    let pairs = provider.base_query().split('&');
    let pairs = pairs.filter_map(|pair| pair.split_once('='));
    let in_query = pairs.filter_map(|(name, value)| is_secret_name(name).then_some(value));
    let keys = provider.api_key.as_deref().into_iter().chain(in_query);
    keys.filter(|key| key.len() >= MIN_KEY_LENGTH)
}

/// Masks one reply.
pub(super) struct Mask {
    keys: Vec<Key>,
    /// Whether the reply is an error, or has turned into one.
    has_failed: bool,
    /// The end of the last piece, which may be the start of a key.
    held: Vec<u8>,
}

struct Key {
    text: Vec<u8>,
    /// Its first letters and digits, which no escaping changes.
    opening: Finder<'static>,
    is_unguessable: bool,
}

impl Mask {
    /// `None` if the provider is lent no key.
    pub fn new(provider: &Provider, has_failed: bool) -> Option<Mask> {
        let keys: Vec<Key> = keys_of(provider).filter_map(Key::new).collect();
        (!keys.is_empty()).then_some(Mask {
            keys,
            has_failed,
            held: Vec::new(),
        })
    }

    pub fn headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            let text = value.as_bytes();
            let quotes = self.keys.iter().flat_map(|key| key.find(text, true).0);
            if let Some(masked) = masked(text, quotes) {
                *value = HeaderValue::from_bytes(&masked).unwrap_or(HeaderValue::from_static("*"));
            }
        }
    }

    /// The part of the body that is safe to pass on. Nearly always that is `piece` itself.
    pub fn piece(&mut self, mut piece: Bytes, is_last: bool) -> Bytes {
        if !self.held.is_empty() {
            self.held.extend_from_slice(&piece);
            piece = std::mem::take(&mut self.held).into();
        }
        let waits_for_failure = self.keys.iter().any(|key| !key.is_unguessable);
        let failure = match self.has_failed {
            true => Some(0),
            false => waits_for_failure.then(|| error_in(&piece)).flatten(),
        };
        self.has_failed = failure.is_some();
        let (mut quotes, mut safe) = (Vec::new(), piece.len());
        for key in &self.keys {
            let Some(from) = key.is_unguessable.then_some(0).or(failure) else {
                continue;
            };
            let (found, undecided) = key.find(&piece[from..], is_last);
            quotes.extend(found.iter().map(|it| from + it.start..from + it.end));
            safe = safe.min(from + undecided);
        }
        if let Some(masked) = masked(&piece, quotes) {
            piece = masked.into();
        }
        self.held.extend_from_slice(&piece[safe..]);
        piece.truncate(safe);
        piece
    }
}

/// Where an error with a message begins, in a reply whose status was a success. In a model's text
/// the quotation marks would be escaped.
fn error_in(text: &[u8]) -> Option<usize> {
    const NAME: &[u8] = b"\"error\"";
    const MESSAGE: &[u8] = b"\"message\"";
    const NEAR: usize = 256;
    let is_text = |rest: &[u8]| {
        let value = rest.strip_prefix(b":").unwrap_or_default();
        value.trim_ascii_start().starts_with(b"\"")
    };
    memmem::find_iter(text, NAME).find(|at| {
        let rest = &text[at + NAME.len()..text.len().min(at + NEAR)];
        let mut messages = memmem::find_iter(rest, MESSAGE);
        is_text(rest) || messages.any(|at| is_text(&rest[at + MESSAGE.len()..]))
    })
}

/// A copy of `text` with the quotes masked; `None` if there are none.
fn masked(text: &[u8], quotes: impl IntoIterator<Item = Range<usize>>) -> Option<Vec<u8>> {
    let mut copy = None;
    for quote in quotes {
        copy.get_or_insert_with(|| text.to_vec())[quote].fill(b'*');
    }
    copy
}

impl Key {
    fn new(key: &str) -> Option<Key> {
        let text = key.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let letters = text.bytes().take_while(u8::is_ascii_alphanumeric);
        let opening = Vec::from_iter(letters.take(MAX_OPENING));
        (!opening.is_empty()).then(|| Key {
            opening: Finder::new(&opening).into_owned(),
            is_unguessable: is_unguessable(text.as_bytes()),
            text: text.into(),
        })
    }

    /// Where `text` quotes the key, and from where only more text can tell.
    fn find(&self, text: &[u8], is_last: bool) -> (Vec<Range<usize>>, usize) {
        let (mut quotes, mut from) = (Vec::new(), 0);
        while let Some(start) = self.opening.find(&text[from..]).map(|at| from + at) {
            let (letters, length, is_cut_short) = self.compare(&text[start..]);
            if is_cut_short && !is_last {
                return (quotes, start);
            }
            from = start + 1;
            if letters >= self.text.len().min(TELLING_LENGTH) {
                quotes.push(start..start + length);
                from = start + length;
            }
        }
        let opening = self.opening.needle();
        let ends_with = |length: &usize| !is_last && text[from..].ends_with(&opening[..*length]);
        let undecided = (1..opening.len()).rev().find(ends_with).unwrap_or(0);
        (quotes, text.len() - undecided)
    }

    /// How many of the key's letters `text` starts with, the bytes that they take there, and
    /// whether the text ended before it could differ.
    fn compare(&self, text: &[u8]) -> (usize, usize, bool) {
        let mut at = 0;
        for (letters, &letter) in self.text.iter().enumerate() {
            let rest = &text[at..];
            let escapes = match rest.first() {
                Some(b'\\' | b'%') => escapes_of(letter),
                _ => Vec::new(),
            };
            let agrees = |it: &&String| {
                let mut pairs = it.bytes().zip(rest);
                pairs.all(|(own, written)| own.eq_ignore_ascii_case(written))
            };
            match escapes.iter().find(agrees) {
                Some(escape) if escape.len() <= rest.len() => at += escape.len(),
                Some(_) => return (letters, at, true),
                None if rest.first() == Some(&letter) => at += 1,
                None => return (letters, at, rest.is_empty()),
            }
        }
        (self.text.len(), at, false)
    }
}

/// How JSON, JSON quoted in JSON, and URLs may write a character.
fn escapes_of(letter: u8) -> Vec<String> {
    if letter.is_ascii_alphanumeric() {
        return Vec::new();
    }
    let plain = char::from(letter);
    vec![
        format!("\\{plain}"),
        format!("\\\\\\{plain}"),
        format!("\\\\{plain}"),
        format!("\\u{letter:04x}"),
        format!("\\\\u{letter:04x}"),
        format!("%{letter:02x}"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "sk-a1/b2+c3d4e5f6g7h8i9j0==";

    fn through(key: &str, has_failed: bool, pieces: [&str; 2]) -> String {
        let mut provider = Provider::at("http://127.0.0.1:1/v1").unwrap();
        provider.api_key = Some(key.to_owned());
        let mut mask = Mask::new(&provider, has_failed).unwrap();
        let [first, last] = pieces.map(|it| Bytes::from(it.to_owned()));
        String::from_utf8([mask.piece(first, false), mask.piece(last, true)].concat()).unwrap()
    }

    #[test]
    fn a_key_is_masked_however_it_is_written_and_wherever_it_is_cut() {
        for written in [
            KEY,
            &KEY[..22],
            &KEY.replace('/', "\\/").replace('=', "\\u003D"),
            &KEY.replace('/', "%2F").replace('+', "%2b"),
        ] {
            let text = format!("ask sk-a1 for {written}, {written}");
            let expected = text.replace(written, &"*".repeat(written.len()));
            for at in 0..=text.len() {
                assert_eq!(through(KEY, false, text.split_at(at).into()), expected);
            }
        }
    }

    #[test]
    fn a_placeholder_is_masked_only_in_an_error() {
        let said = r#"{"error":null,"text":"an \"error\" in ollama"}"#;
        assert_eq!(through("ollama", false, [said, ""]), said);
        assert_eq!(through("ollama", true, ["oll", "ama"]), "******");
        assert_eq!(
            through("ollama", false, [r#"ollama {"error":""#, "ollama"]),
            r#"ollama {"error":"******"#
        );
    }
}
