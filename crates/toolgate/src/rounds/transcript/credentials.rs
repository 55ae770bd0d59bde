//! Finds the credentials that a request carries for others, such as the token of a remote MCP
//! server. Traces hold events, cut JSON and JSON within strings, so the search is by pattern.

use std::ops::Range;

use lazy_regex::{BytesRegex, Lazy, bytes_lazy_regex};

use crate::upstream::{is_secret_name, is_unguessable};

type Pattern = Lazy<BytesRegex>;

/// A member whose name says that it holds a credential, up to the end of its string or of the one
/// in which it is quoted. `prompt_cache_key`, a reasoning block's `signature` and the `token` of a
/// log probability do not.
static NAMED: Pattern = bytes_lazy_regex!(
    r#"(?ix-u)
        (?: authorization | secret | password | passwd | passphrase | cookie | credentials? | [a-z_-]token
            | (?:api|access|secret|private|subscription) [_-]? key
        ) \\*" \s*:\s* \\*" ( (?: [^"\\\n] | \\+[^"\\] )+ )
        | "token \\*" \s*:\s* \\*" ( [\w.+/=-]{20,} )"#
);

/// The members of an object whose values are all for another server's eyes.
static HOLDERS: Pattern = bytes_lazy_regex!(
    r#"(?i-u)(?:headers"\s*:\s*\{|secrets"\s*:\s*\[)((?:"(?:[^"\\]|\\.)*"|[^"\[\]}]|\},\s*\{)*)"#
);

/// The keywords that make such an object the schema of a parameter named `headers`.
static SCHEMA: Pattern =
    bytes_lazy_regex!(r#"(?i-u)"(?:type|description|properties|anyOf|oneOf|\$ref)"\s*:"#);

static VALUE: Pattern = bytes_lazy_regex!(r#"(?-u)"\s*:\s*"((?:[^"\\]|\\.)+)""#);

static PASSWORD: Pattern =
    bytes_lazy_regex!(r#"(?-u):(?:\\?/){2}(?:[^\s"/\\:@]*:)?([^\s"/\\@]+)@"#);

static PARAMETER: Pattern =
    bytes_lazy_regex!(r#"(?i-u)(?:[?&]|\\u0026)([\w.-]+)=((?:[^\s"'<>&\\]|\\/)+)"#);

static SERVER_URL: Pattern = bytes_lazy_regex!(r#"(?i-u)url"\s*:\s*"https?:([^"?]*mcp[^"?]*)"#);

static SEGMENT: Pattern = bytes_lazy_regex!(r"(?-u)([^/\\]+)");

/// Where the credentials in `text` are.
pub(super) fn find(text: &[u8]) -> Vec<Range<usize>> {
    let all = 0..text.len();
    let mut found = captured(&NAMED, text, all.clone());
    for holder in captured(&HOLDERS, text, all.clone()) {
        if !SCHEMA.is_match(&text[holder.clone()]) {
            found.extend(captured(&VALUE, text, holder));
        }
    }
    found.extend(captured(&PASSWORD, text, all.clone()));
    for [name, value] in captured(&PARAMETER, text, all.clone()).as_chunks().0 {
        if is_secret_name(&String::from_utf8_lossy(&text[name.clone()])) {
            found.push(value.clone());
        }
    }
    // Hosted MCP servers hand out URLs with the token in the path.
    for url in captured(&SERVER_URL, text, all) {
        let segments = captured(&SEGMENT, text, url).into_iter().skip(1);
        found.extend(segments.filter(|it| is_unguessable(&text[it.clone()])));
    }
    found
}

/// What the groups of `pattern` match in a part of `text`.
fn captured(pattern: &Pattern, text: &[u8], part: Range<usize>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for groups in pattern.captures_iter(&text[part.clone()]) {
        let groups = groups.iter().skip(1).flatten();
        found.extend(groups.map(|it| part.start + it.start()..part.start + it.end()));
    }
    found
}
