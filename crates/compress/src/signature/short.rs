//! A signature cut down to what lets a model choose a tool and name its arguments, and whether a
//! caller misses anything by that.

use std::collections::HashSet;

use super::syntax;
use crate::json::{Json, Object};
use crate::text::words;
use crate::{Tool, references, schema};

/// A summary ends at its last break within this many bytes.
const SUMMARY_BYTES: usize = 56;
const MIN_SUMMARY_BYTES: usize = 16;
/// The room for the values of a required choice, and of an optional one.
const REQUIRED_CHOICE_BYTES: usize = 160;
const OPTIONAL_CHOICE_BYTES: usize = 24;
/// How many references, unions and arrays deep a type is followed.
const MAX_DEPTH: usize = 4;

/// Words that say nothing when all the others are in a name.
#[rustfmt::skip]
const JOINING: [&str; 19] = [
    "a", "an", "the", "of", "to", "for", "in", "on", "from", "by", "with", "and", "this", "new", "specific", "given",
    "specified", "existing", "number",
];

/// A tool in few tokens.
#[derive(Clone, Debug, PartialEq)]
pub struct Short {
    /// Its name, its parameters' names and plain types, and the start of its summary unless
    /// those names say most of that.
    pub line: String,
    /// Whether the definition says anything more that checking a call against the schema would
    /// not enforce. No wording tells a rule from a remark in every language, so any text counts.
    pub omits_rules: bool,
    /// The same for a reader who has seen only the tool's name.
    pub name_omits_rules: bool,
}

/// `tool` in short. `summary` is the sentence of its description that says what it does.
pub fn short_signature(tool: &Tool, summary: &str) -> Short {
    let parsed = tool.parameters.as_deref().map(Json::parse);
    let root = parsed.as_ref().and_then(|it| it.as_ref().ok()?.as_object());
    let mut named: HashSet<String> = words::stems(&tool.name).collect();
    let properties = root.and_then(|root| root.object("properties"));
    named.extend(
        properties
            .into_iter()
            .flat_map(Object::keys)
            .flat_map(words::stems),
    );
    let summary = Some(start_of(summary)).filter(|it| is_mostly_new(it, &named));
    let summary = summary.unwrap_or_default();
    let fields = root.map(fields).unwrap_or_default().join(", ");
    let line = format!(
        "{}({fields}){}",
        tool.name,
        syntax::closing_comment(summary, false)
    );

    let description = tool.description.as_deref().unwrap_or_default();
    let schema_says_more = matches!(parsed, Some(Err(_)))
        || root.is_some_and(|root| schema::any(root, &|node| has_notes(node, &named)));
    Short {
        line,
        omits_rules: schema_says_more || says_more(&description.replacen(summary, "", 1), &named),
        name_omits_rules: schema_says_more || says_more(description, &named),
    }
}

/// For each word of `text` that is not grammar, whether it is in no name.
fn news(text: &str, named: &HashSet<String>) -> impl Iterator<Item = bool> {
    let telling = words::split(text).filter(|word| !words::is_any(word, &JOINING));
    telling.map(|word| !named.contains(&words::stem(word)))
}

fn says_more(text: &str, named: &HashSet<String>) -> bool {
    news(text, named).any(|is_new| is_new)
}

fn is_mostly_new(text: &str, named: &HashSet<String>) -> bool {
    2 * news(text, named).filter(|is_new| *is_new).count() > news(text, named).count()
}

/// Whether a schema has something that only its reader can obey.
fn has_notes(node: &Object, named: &HashSet<String>) -> bool {
    let mut texts = ["description", "title", "$comment"]
        .iter()
        .filter_map(|it| node.text(it));
    let default = node.get("default");
    texts.any(|text| says_more(text, named))
        || default.is_some_and(|it| *it != Json::Literal("null"))
        || ["format", "deprecated", "examples", "example"]
            .iter()
            .any(|it| node.has(it))
}

/// As much of the first line of `summary` as fits, cut between clauses or else between words.
fn start_of(summary: &str) -> &str {
    let line = summary.trim().lines().next().unwrap_or_default();
    if line.len() <= SUMMARY_BYTES {
        return syntax::without_stop(line);
    }
    let start = &line[..line.floor_char_boundary(SUMMARY_BYTES)];
    let clause = start.find([',', ';', '(', '\u{ff0c}', '。']);
    let end = clause.filter(|end| *end >= MIN_SUMMARY_BYTES);
    let mut start = start[..end.or(start.rfind(' ')).unwrap_or(start.len())].trim_end();
    while let Some((rest, last)) = start.rsplit_once(' ')
        && words::is_any(last, &JOINING)
    {
        start = rest;
    }
    start
}

fn fields(root: &Object) -> Vec<String> {
    let required: HashSet<&str> = schema::required(root).collect();
    let mut fields = Vec::new();
    for (name, property) in root.object("properties").into_iter().flat_map(Object::iter) {
        let (mark, room) = if required.contains(name) {
            ("", REQUIRED_CHOICE_BYTES)
        } else {
            ("?", OPTIONAL_CHOICE_BYTES)
        };
        fields.push(match plain_type(root, property, room, 0).as_str() {
            "string" => format!("{}{mark}", syntax::name(name)),
            kind => format!("{}{mark}: {kind}", syntax::name(name)),
        });
    }
    let is_composed = |keyword: &&str| root.has(keyword);
    if schema::UNIONS.iter().chain(&["$ref"]).any(is_composed) {
        fields.push("...".to_owned());
    }
    fields
}

/// A type with no limits and no members. A choice is spelled out if it takes at most `room` bytes.
fn plain_type(root: &Object, schema: &Json, room: usize, depth: usize) -> String {
    let Some(node) = schema.as_object().filter(|_| depth <= MAX_DEPTH) else {
        return "any".to_owned();
    };
    let inner = |schema: &Json| plain_type(root, schema, room, depth + 1);
    let only = node.get("const").map(std::slice::from_ref);
    if let Some(values) = only.or(node.get("enum").map(Json::items)) {
        let choice = Vec::from_iter(values.iter().map(syntax::value)).join("|");
        if choice.len() <= room {
            return choice;
        }
    }
    let path = node.text("$ref").and_then(references::pointer);
    if let Some(target) = path.and_then(|path| references::resolve(root, &path)) {
        return inner(target);
    }
    let named = |kind: &str| match kind {
        "array" => match inner(node.get("items").unwrap_or(&Json::TRUE)) {
            item if item.contains('|') => format!("({item})[]"),
            item => format!("{item}[]"),
        },
        _ => syntax::name(kind),
    };
    let branches = schema::UNIONS.iter().find_map(|keyword| node.get(keyword));
    let mut kinds: Vec<String> = match (node.get("type"), branches) {
        (Some(Json::String(kind)), _) => vec![named(&kind.value)],
        (Some(kinds), _) => {
            let kinds = kinds.items().iter().take(MAX_DEPTH);
            kinds.filter_map(Json::as_str).map(named).collect()
        }
        (None, Some(branches)) if branches.items().len() <= MAX_DEPTH => {
            branches.items().iter().map(inner).collect()
        }
        (None, _) if node.has("properties") => vec!["object".to_owned()],
        (None, _) => Vec::new(),
    };
    kinds.retain(|kind| kind != "null");
    kinds.dedup();
    if kinds.is_empty() {
        return "any".to_owned();
    }
    kinds.join("|")
}
