//! What tells a reply from others to the same history, without keeping its words.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// How far from its end a client's copy of a reply is searched.
const SEARCHED_BYTES: usize = 16 << 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplyId {
    /// The id of its first call.
    pub first_call: Option<String>,
    /// The length of its last few words, and a hash too short to tell what they were.
    last_words: Option<(u16, u32)>,
}

fn hash(words: &[u8]) -> u32 {
    xxh3_64(words) as u32
}

impl ReplyId {
    pub fn new(first_call: Option<String>, last_words: &str) -> ReplyId {
        let length = u16::try_from(last_words.len()).ok().filter(|it| *it > 0);
        ReplyId {
            first_call,
            last_words: length.map(|length| (length, hash(last_words.as_bytes()))),
        }
    }

    /// Whether `text` has its last words. A client may have added some of its own after them.
    pub fn ends(&self, text: impl FnOnce() -> String) -> bool {
        let Some((length, known)) = self.last_words else {
            return true;
        };
        let text = text();
        let windows = text.as_bytes().windows(usize::from(length).max(1));
        windows
            .rev()
            .take(SEARCHED_BYTES)
            .any(|it| hash(it) == known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn last_words_are_found_in_a_copy_and_are_not_stored() {
        let id = ReplyId::new(None, "på gjensyn!");
        assert!(id.ends(|| "Takk, og på gjensyn!\n\n[sources]".into()));
        assert!(!id.ends(|| "Takk, og på gjensyn?".into()) && !id.ends(String::new));
        assert!(ReplyId::new(None, "").ends(String::new));
        assert!(!serde_json::to_string(&id).unwrap().contains("gjensyn"));
    }
}
