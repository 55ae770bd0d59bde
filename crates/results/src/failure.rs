//! Whether a result reports a failure. Only one of the APIs has a flag for it.

use lazy_regex::{Lazy, Regex, lazy_regex};

/// Clients say it in the first lines or in the last.
const READ_BYTES: usize = 300;

static STATUS: Lazy<Regex> = lazy_regex!(
    r#"(?ix) \b exit(?:ed)? [\s_]? (?:with\s)? (?:code|status) "? :? \s* -?[1-9]
        | "is_?error" \s* : \s* true"#
);

static OPENING: Lazy<Regex> = lazy_regex!(
    r#"(?imx) ^ \W{0,3} (?: \w* (?:error|exception) | fatal | traceback | fail(?:ed|ure)? ) \b
        | \A [^\n]{0,120}? \b (?: failed | could\ not | cannot | unable\ to | not\ found | no\ match ) "#
);

/// Whether `text` opens or ends as clients and shells report a failure.
pub fn is_failure(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(READ_BYTES)];
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(READ_BYTES))..];
    OPENING.is_match(start) || STATUS.is_match(start) || STATUS.is_match(end)
}
