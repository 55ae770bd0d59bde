//! BERT's uncased WordPiece tokenizer, from `vocab.txt` or `tokenizer.json`.

use std::collections::HashMap;
use std::path::Path;

use rten_text::models::{Model, WordPiece, WordPieceOptions};
use rten_text::normalizers::{self, Normalizer};
use rten_text::pre_tokenizers::{self, PreTokenizer};
use serde::Deserialize;

use crate::Error;

/// The longest input that MiniLM is meant for, `[CLS]` and `[SEP]` included.
const MOST_TOKENS: usize = 256;

pub(super) struct Tokenizer {
    pieces: WordPiece,
    opening: u32,
    closing: u32,
    unknown: u32,
}

#[derive(Deserialize)]
struct TokenizerJson {
    model: ModelJson,
}

#[derive(Deserialize)]
struct ModelJson {
    vocab: HashMap<String, u32>,
}

impl Tokenizer {
    pub(super) fn read(path: &Path) -> Result<Tokenizer, Error> {
        let bytes = std::fs::read(path).map_err(|error| Error::file(path, error))?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(Error::file(path, "it is not UTF-8"));
        }
        let vocabulary = if path.extension() == Some("json".as_ref()) {
            let json: TokenizerJson =
                serde_json::from_str(&text).map_err(|error| Error::file(path, error))?;
            json.model.vocab
        } else {
            text.lines().map(str::to_owned).zip(0..).collect()
        };
        let id = |token: &str| match vocabulary.get(token) {
            Some(id) => Ok(*id),
            None => Err(Error::file(
                path,
                format!("it is not a BERT vocabulary: {token} is missing"),
            )),
        };
        let (opening, closing, unknown) = (id("[CLS]")?, id("[SEP]")?, id("[UNK]")?);
        let pieces = WordPiece::from_vocab(vocabulary, WordPieceOptions::default());
        Ok(Tokenizer {
            pieces,
            opening,
            closing,
            unknown,
        })
    }

    pub(super) fn encode(&self, text: &str) -> Vec<i32> {
        let normalizer = normalizers::Bert::new(normalizers::BertOptions {
            lowercase: true,
            strip_accents: true,
        });
        let text = normalizer
            .normalize(&cleaned(text))
            .map(|(text, _)| text)
            .unwrap_or_default();
        let mut ids = vec![self.opening];
        for word in pre_tokenizers::Bert::new()
            .pre_tokenize(&text)
            .unwrap_or_default()
        {
            let start = ids.len();
            let encoded = self
                .pieces
                .encode_with_offsets(word, &mut |_, id| ids.push(id));
            // To BERT a word with an unknown piece is unknown as a whole.
            if encoded.is_err() || ids[start..].contains(&self.unknown) {
                ids.truncate(start);
                ids.push(self.unknown);
            }
        }
        ids.truncate(MOST_TOKENS - 1);
        ids.push(self.closing);
        ids.into_iter().map(u32::cast_signed).collect()
    }
}

/// The two steps of BERT's normalizer that rten-text lacks: control characters go, and each
/// ideograph is a word.
fn cleaned(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2fa1f}' => {
                cleaned.extend([' ', c, ' '])
            }
            _ if c.is_control() && !c.is_whitespace() => {}
            _ => cleaned.push(c),
        }
    }
    cleaned
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKENS: [&str; 8] = ["[UNK]", "[CLS]", "[SEP]", "cafe", "##s", "天", "气", "!"];

    fn read(name: &str, content: &str) -> Tokenizer {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), content).unwrap();
        Tokenizer::read(&folder.path().join(name)).unwrap()
    }

    #[test]
    fn both_vocabulary_files_tokenize_as_bert_does() {
        let ids: HashMap<_, _> = TOKENS.into_iter().zip(0..).collect();
        let json = serde_json::json!({ "model": { "vocab": ids } }).to_string();
        let windows_text = format!("\u{feff}{}\r\n", TOKENS.join("\r\n"));
        for tokenizer in [
            read("tokenizer.json", &json),
            read("vocab.txt", &windows_text),
        ] {
            assert_eq!(
                tokenizer.encode("Cafés\0 天气! cafex"),
                [1, 3, 4, 5, 6, 7, 0, 2]
            );
        }
    }

    #[test]
    fn long_text_is_cut_and_closed() {
        let ids = read("vocab.txt", &TOKENS.join("\n")).encode(&"cafe ".repeat(400));
        assert_eq!((ids.len(), ids.last()), (MOST_TOKENS, Some(&2)));
    }
}
