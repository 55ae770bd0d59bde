//! Whether a result reports a failure. Only one of the APIs has a flag for it.

use lazy_regex::{Lazy, Regex, lazy_regex, regex_is_match};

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

/// A test runner's last words, for clients that give no status.
static TALLY: Lazy<Regex> = lazy_regex!(
    r"(?mx) \b [1-9]\d* \ (?:failed|failing|failures?|errors?) \b
        | \b (?i:fail|failed|failures|errors) [\ :=]+ [1-9] | ^FAIL(?:ED)? \b | BUILD\ FAIL"
);

/// Tools that edit fail in endless ways, but succeed in a few words.
pub(crate) fn confirms_edit(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(READ_BYTES)];
    let first_line = start.trim_start().lines().next().unwrap_or("ok");
    let says_done = regex_is_match!(
        r"(?i)succe|updated|applied|edited|replaced|created|saved|patched|\b(?:ok|done)\b|^(?:```|---|@@)",
        first_line
    );
    // As in "was not updated", but not in "updated, no need to read it".
    let denies = regex_is_match!(
        r"(?i)\b(?:not?|nothing)(?: \w+){0,2} (?:\w+[^e ]ed|done|successful\w*)\b",
        first_line
    );
    says_done && !denies
}

/// Whether `text` opens or ends as clients and shells report a failure.
pub fn is_failure(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(READ_BYTES)];
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(READ_BYTES))..];
    OPENING.is_match(start) || STATUS.is_match(start) || STATUS.is_match(end) || TALLY.is_match(end)
}
