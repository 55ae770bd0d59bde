//! Keeps keys out of messages. A slip of the hand can put one anywhere in a config, so what a
//! message quotes is judged by how it looks and by what stands before it.

use lazy_regex::{Captures, regex};

/// Enough of a word to find it by, on the line that the message names.
const SHOWN_CHARS: usize = 3;

/// How the keys of well-known providers begin.
const KEY_PREFIXES: &str = "sk- sk_ gsk_ hf_ xai- pplx- nvapi- csk- fw_ r8_ tgp_ ghp_ github_pat_ \
    AIza AKIA ASIA ABSK eyJ";

/// A message or a key path, less anything that may be a key.
pub(super) fn in_message(text: &str) -> String {
    // A secret setting run together with its value, as in `api_key:abc`, and a URL's password.
    let joined = regex!(
        r"(?i)((?:keys?|token|secret|password)(?:_env)?[:=]|bearer )[^\s`]+|(://)[^\s`/]+(@)"
    );
    let text = joined.replace_all(text, |found: &Captures| {
        let kept = |group| found.get(group).map_or("", |it| it.as_str());
        format!("{}{}…{}", kept(1), kept(2), kept(3))
    });
    let conceal = |token: &str| {
        // Folders have random names too.
        let is_path = token.starts_with(['/', '~']);
        let concealed = regex!(r"[\w+=-]+").replace_all(token, |found: &Captures| {
            let word = &found[0];
            if has_key_prefix(word) || (!is_path && is_random(word)) {
                start_of(word)
            } else {
                word.to_owned()
            }
        });
        concealed.into_owned()
    };
    text.split_inclusive(' ').map(conceal).collect()
}

/// A user's own text, up to where it names a secret.
pub(super) fn in_quotation(text: &str) -> String {
    // Spaces may stand between the two here, which the messages' own words would match too.
    let spaced = regex!(r"(?i)((?:keys?|token|secret|password)[:=]?\s+)\S.*");
    spaced.replace_all(text, "${1}…").into_owned()
}

pub(crate) fn start_of(word: &str) -> String {
    word.chars().take(SHOWN_CHARS).chain(['…']).collect()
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
