//! How names, values, limits and comments are spelled in a signature.

use std::fmt::Write;

use crate::json::{Json, Object};
use crate::text::sentences::{self, Sentence};
use crate::text::words;

/// A property name, quoted unless it is an identifier.
pub fn name(name: &str) -> String {
    let is_identifier = name.starts_with(|c: char| !c.is_numeric())
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_' || c == '$');
    if is_identifier {
        name.to_owned()
    } else {
        value(&Json::string(name))
    }
}

/// Whether a reader could take a string of this name for a number, a flag or a list, were its type
/// left out.
#[rustfmt::skip]
pub fn suggests_other_type(name: &str) -> bool {
    let last = words::split(name).last().unwrap_or_default().to_ascii_lowercase();
    name == "id"
        || name.starts_with("is_")
        || (last.ends_with('s') && !last.ends_with("ss") && !last.ends_with("us"))
        || matches!(
            last.as_str(),
            "number" | "num" | "count" | "year" | "month" | "day" | "size" | "limit" | "offset" | "page" | "index"
                | "amount" | "price" | "version" | "port" | "timeout" | "duration" | "latitude" | "longitude" | "zip"
                | "value" | "data" | "json" | "list" | "config" | "enabled"
        )
}

/// A value as JSON, but with plain strings in single quotes, which need no escaping inside a JSON
/// message.
pub fn value(value: &Json) -> String {
    match value.as_str() {
        Some(text) if !text.contains(|c: char| c == '\'' || c == '\\' || c.is_control()) => {
            format!("'{text}'")
        }
        _ => value.to_string(),
    }
}

/// The format, pattern and bounds of a schema. If `terse`, less those that go without saying.
pub fn limits(node: &Object, terse: bool) -> Vec<String> {
    let mut limits = Vec::new();
    limits.extend(
        ["format", "contentEncoding", "contentMediaType"]
            .iter()
            .filter_map(|key| node.text(key).map(bare)),
    );
    limits.extend(
        node.text("pattern")
            .filter(|pattern| !(terse && restates_format(pattern, node)))
            .map(|pattern| format!("/{}/", pattern.replace('\n', "\\n"))),
    );
    limits.extend(range(
        "",
        bound(node, "minimum", "exclusiveMinimum"),
        bound(node, "maximum", "exclusiveMaximum"),
    ));
    for (label, low, high) in [
        ("length ", "minLength", "maxLength"),
        ("items ", "minItems", "maxItems"),
        ("keys ", "minProperties", "maxProperties"),
    ] {
        // No caller needs to be told that a string is not empty.
        let is_obvious = |low: &(&str, bool)| terse && label == "length " && low.0 == "1";
        let low = bound(node, low, "").filter(|low| !is_obvious(low));
        limits.extend(range(label, low, bound(node, high, "")));
    }
    limits.extend(
        node.get("multipleOf")
            .map(|step| format!("multiple of {step}")),
    );
    for (keyword, word) in [("uniqueItems", "unique"), ("deprecated", "deprecated")] {
        limits.extend((node.get(keyword) == Some(&Json::TRUE)).then(|| word.to_owned()));
    }
    for keyword in [
        "dependentRequired",
        "dependentSchemas",
        "dependencies",
        "minContains",
        "maxContains",
    ] {
        limits.extend(node.get(keyword).map(|rule| format!("{keyword}: {rule}")));
    }
    limits
}

/// Whether `pattern` is the long one that a schema generator writes beside a well-known format.
fn restates_format(pattern: &str, node: &Object) -> bool {
    const GENERATED_BYTES: usize = 80;
    pattern.len() >= GENERATED_BYTES
        && matches!(
            node.text("format"),
            Some("date" | "date-time" | "time" | "duration" | "email" | "uuid" | "ipv4" | "ipv6")
        )
}

fn bare(word: &str) -> String {
    if word
        .chars()
        .all(|c| c.is_alphanumeric() || "-_/+.".contains(c))
    {
        word.into()
    } else {
        name(word)
    }
}

/// A bound's number, and whether the number itself is excluded.
type Bound<'a> = Option<(&'a str, bool)>;

fn bound<'a>(node: &Object<'a>, inclusive: &str, exclusive: &str) -> Bound<'a> {
    let number = |keyword| match node.get(keyword) {
        // Schema generators put the range of JavaScript's integers on every integer.
        Some(Json::Literal("9007199254740991" | "-9007199254740991")) => None,
        Some(Json::Literal(text)) => text.parse::<f64>().ok().map(|size| (*text, size)),
        _ => None,
    };
    match (number(inclusive), number(exclusive)) {
        (Some((text, closed)), Some((_, open)))
            if closed != open && (closed > open) == (inclusive == "minimum") =>
        {
            Some((text, false))
        }
        (_, Some((text, _))) => Some((text, true)),
        (found, None) => found.map(|(text, _)| (text, node.get(exclusive) == Some(&Json::TRUE))),
    }
}

fn range(label: &str, low: Bound, high: Bound) -> Option<String> {
    if let (Some((low, false)), Some((high, false))) = (low, high) {
        return Some(format!("{label}{low}..{high}"));
    }
    let side = |sign, bound: Bound| {
        bound.map(|(number, open)| format!("{sign}{}{number}", if open { "" } else { "=" }))
    };
    let sides: Vec<_> = side('>', low).into_iter().chain(side('<', high)).collect();
    (!sides.is_empty()).then(|| format!("{label}{}", sides.join(", ")))
}

/// `text` on one line, unless its layout may matter.
fn laid_out(text: &str, preserve: bool) -> String {
    let has_code =
        || text.contains('\n') && sentences::split(text).iter().any(Sentence::is_verbatim);
    if preserve || text.contains("```") || text.contains("~~~") || has_code() {
        return text.trim().to_owned();
    }
    text.split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// `text` without a full stop after its last word.
pub fn without_stop(text: &str) -> &str {
    text.strip_suffix('.')
        .filter(|rest| rest.ends_with(|c: char| c.is_alphanumeric() || c == ')'))
        .unwrap_or(text)
}

/// A comment inside a signature. Text that would close a block comment, as the glob `**/*.rs` does,
/// gets line comments.
pub fn comment(text: &str, preserve: bool) -> String {
    let text = laid_out(text, preserve);
    if text.is_empty() {
        text
    } else if text.contains("*/") {
        text.lines().fold(String::new(), |mut out, line| {
            let _ = writeln!(out, " // {line}");
            out
        })
    } else {
        format!(" /* {text} */")
    }
}

/// The comment that ends a signature.
pub fn closing_comment(text: &str, preserve: bool) -> String {
    match laid_out(text, preserve) {
        line if line.is_empty() => line,
        line if !line.contains('\n') => format!(" // {line}"),
        _ => comment(text, preserve).trim_end().to_owned(),
    }
}
