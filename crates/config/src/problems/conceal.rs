//! Keeps keys out of messages. A slip of the hand can put one anywhere in a config, so what a
//! message quotes is judged by how it looks and by what stands before it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Enough of a word to find it by, on the line that the message names.
const SHOWN_CHARS: usize = 3;

/// How the keys of well-known providers begin.
const KEY_PREFIXES: &str = "sk- sk_ gsk_ hf_ xai- pplx- nvapi- csk- fw_ r8_ tgp_ ghp_ github_pat_ \
    AIza AKIA ASIA ABSK eyJ";

type Pattern = LazyLock<Option<Regex>>;

/// A secret setting run together with its value, as in `api_key:abc`, and a URL's password.
static JOINED: Pattern = LazyLock::new(|| {
    let setting = "(?:keys?|token|secret|password)(?:_env)?[:=]|bearer ";
    Regex::new(&format!(r"(?i)({setting})[^\s`]+|(://)[^\s`/]+(@)")).ok()
});

/// The same with spaces between, which the messages' own words would match too.
static SPACED: Pattern =
    LazyLock::new(|| Regex::new(r"(?i)((?:keys?|token|secret|password)[:=]?\s+)\S.*").ok());

static WORD: Pattern = LazyLock::new(|| Regex::new(r"[\w+=-]+").ok());

/// A message or a key path, less anything that may be a key.
pub(super) fn in_message(text: &str) -> String {
    let text = replace(&JOINED, text, |found| {
        let kept = |group| found.get(group).map_or("", |it| it.as_str());
        format!("{}{}…{}", kept(1), kept(2), kept(3))
    });
    let conceal = |token: &str| {
        // Folders have random names too.
        let is_path = token.starts_with(['/', '~']);
        replace(&WORD, token, |found| {
            let word = &found[0];
            if has_key_prefix(word) || (!is_path && is_random(word)) {
                start_of(word)
            } else {
                word.to_owned()
            }
        })
    };
    text.split_inclusive(' ').map(conceal).collect()
}

/// A user's own text, up to where it names a secret.
pub(super) fn in_quotation(text: &str) -> String {
    replace(&SPACED, text, |found| format!("{}…", &found[1]))
}

pub(crate) fn start_of(word: &str) -> String {
    word.chars().take(SHOWN_CHARS).chain(['…']).collect()
}

fn replace(pattern: &Pattern, text: &str, with: impl FnMut(&Captures) -> String) -> String {
    match &**pattern {
        Some(pattern) => pattern.replace_all(text, with).into_owned(),
        None => String::new(),
    }
}

fn has_key_prefix(word: &str) -> bool {
    let mut prefixes = KEY_PREFIXES.split_whitespace();
    word.len() >= 8 && prefixes.any(|prefix| word.starts_with(prefix))
}

/// Names, even of models, are short words and numbers. A key has a long run, or one that keeps
/// changing between letters and digits.
fn is_random(word: &str) -> bool {
    word.split(['-', '_']).any(|run| {
        let pairs = run.as_bytes().windows(2);
        let changes = pairs.filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit());
        match changes.count() {
            _ if !run.is_ascii() => false,
            0 => run.len() >= 32,
            1 | 2 => run.len() >= 16,
            _ => run.len() >= 8,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_go_and_names_stay() {
        for (written, shown) in [
            ("`sk-live-abcdef` is not one of", "`sk-…` is not one of"),
            ("callers.9d24e6a1c07b.api_key", "callers.9d2….api_key"),
            ("providers.api_key:hush.base_url", "providers.api_key:…"),
            ("`redis://me:hush@host`", "`redis://…@host`"),
            ("`Bearer hush`", "`Bearer …`"),
        ] {
            assert_eq!(in_message(written), shown);
        }
        for name in [
            "prices.claude-sonnet-4-5-20250929",
            "`Qwen3-235B-A22B-Instruct-2507` and `mixtral-8x22b`",
            "the decider file /tmp/.a1b2c3d4e5/d.yaml does not exist",
            "TOOLGATE_SERVER__MAX_REQUESTS_IN_FLIGHT",
        ] {
            assert_eq!(in_message(name), name);
        }
    }
}
