//! What a model knows of a parameter from its name and its schema, and whether a sentence says more.
//!
//! A sentence says no more only if each of its words is accounted for. Any other word, sign or
//! quotation is news.

use super::words::{self, is_any};
use crate::cuts::Reason;
use crate::json::{Json, Object};

/// A longer sentence is not a gloss, and this bounds the work on one.
const MAX_SENTENCE_BYTES: usize = 160;

/// In a name, these set one thing against another. A text that has some of such a name's words says
/// which of the things is meant.
const RELATIONS: [&str; 10] = [
    "and", "as", "by", "for", "from", "in", "into", "or", "to", "with",
];

/// The words that may offer the values of an `enum`.
const OFFERS: [&str; 15] = [
    "allowed",
    "are",
    "available",
    "be",
    "can",
    "either",
    "must",
    "of",
    "one",
    "options",
    "possible",
    "should",
    "supported",
    "valid",
    "values",
];

/// What has the parameter: a tool, a property or a definition.
#[derive(Clone, Copy, Default)]
pub struct Owner<'o> {
    pub name: &'o str,
    /// The sentence that says what it does, if that is sent.
    pub summary: &'o str,
}

impl Owner<'_> {
    /// The stems of its name, with the words by which its summary qualifies the last of them:
    /// "create Jira issue" for `create_issue`, which "Creates a Jira issue".
    fn stems(self) -> Vec<String> {
        // A client puts the server's name before a tool's own.
        let name = self.name.rsplit("__").next().unwrap_or_default();
        let mut stems: Vec<String> = words::stems(name).collect();
        let summary = Some(self.summary).filter(|it| it.len() <= MAX_SENTENCE_BYTES);
        let summary: Vec<String> = words::stems(summary.unwrap_or_default()).collect();
        // A summary that has the word twice speaks of two such things.
        if let [before, _] = Vec::from_iter(summary.split(|it| Some(it) == stems.last()))[..] {
            let phrase = before.rsplit(|word| words::is_article(word)).next();
            let phrase = phrase.unwrap_or_default();
            if phrase.len() <= 2 && !phrase.iter().any(|word| is_any(word, &RELATIONS)) {
                let last = stems.len() - 1;
                stems.splice(last..last, phrase.iter().cloned());
            }
        }
        stems
    }
}

pub struct Known<'k> {
    name: Vec<&'k str>,
    owner: Vec<String>,
    /// `None` where that is not for this schema's parent to say.
    is_required: Option<bool>,
    kind: Option<&'k str>,
    default: Option<&'k str>,
    minimum: Option<&'k str>,
    maximum: Option<&'k str>,
    values: Vec<&'k str>,
}

impl<'k> Known<'k> {
    pub fn new(name: &'k str, owner: Owner, schema: &'k Object, is_required: Option<bool>) -> Self {
        // An optional parameter is often a union of one schema with null.
        let rules = match schema.get("anyOf").map(Json::items) {
            Some([Json::Object(value), Json::Object(null)])
                if null.text("type") == Some("null") =>
            {
                value
            }
            _ => schema,
        };
        let values = rules.get("enum").map_or(&[][..], Json::items).iter();
        let values: Option<Vec<&str>> = values.take(MAX_SENTENCE_BYTES).map(scalar).collect();
        Self {
            name: words::split(name).collect(),
            owner: owner.stems(),
            is_required,
            kind: rules.text("type"),
            default: schema.get("default").and_then(scalar),
            minimum: rules.get("minimum").and_then(scalar),
            maximum: rules.get("maximum").and_then(scalar),
            values: values.unwrap_or_default(),
        }
    }

    /// What says all that `sentence` does: the schema alone, or the names with it.
    pub fn says(&self, sentence: &str) -> Option<Reason> {
        if sentence.len() > MAX_SENTENCE_BYTES {
            return None;
        }
        let chunks = sentence.split(|c: char| c.is_whitespace() || "(),;".contains(c));
        let chunks = chunks.map(|chunk| chunk.trim_end_matches(['.', ':']));
        let chunks: Vec<&str> = chunks.filter(|chunk| !chunk.is_empty()).collect();
        let (mut rest, mut prose, mut cites) = (&chunks[..], Vec::new(), false);
        while let [first, ..] = rest {
            let cited = self.cited(rest);
            if cited == 0 {
                // A sign, a digit or a quotation mark may show a format or a value.
                let word = first.strip_suffix("'s").unwrap_or(first);
                if !word.chars().all(|c| c.is_alphabetic() || c == '_') {
                    return None;
                }
                prose.extend(words::split(word));
            }
            cites |= cited > 0;
            rest = &rest[cited.max(1)..];
        }
        if cites && prose.iter().all(|word| words::is_article(word)) {
            return Some(Reason::Schema);
        }
        self.is_gloss(&prose).then_some(Reason::Name)
    }

    /// How many of the first `chunks` repeat one thing that the schema says.
    fn cited(&self, chunks: &[&str]) -> usize {
        let first = chunks[0];
        let is_range = first
            .split_once('-')
            .is_some_and(|(low, high)| (Some(low), Some(high)) == (self.minimum, self.maximum));
        let is_need = match self.is_required {
            Some(true) => first.eq_ignore_ascii_case("required"),
            Some(false) => first.eq_ignore_ascii_case("optional"),
            None => false,
        };
        // A value may be the name of a type, as in "string or number".
        let single = usize::from(is_range || is_need || self.is_its_type(first));
        self.cited_setting(chunks)
            .or(self.cited_values(chunks))
            .unwrap_or(single)
    }

    /// "Defaults to 10", "max: 50".
    fn cited_setting(&self, chunks: &[&str]) -> Option<usize> {
        let value = match &*chunks[0].to_ascii_lowercase() {
            "default" | "defaults" => self.default,
            "min" | "minimum" => self.minimum,
            "max" | "maximum" => self.maximum,
            _ => None,
        }?;
        let links = chunks[1..]
            .iter()
            .take_while(|it| is_any(it, &["value", "is", "to", "="]));
        let length = links.count() + 2;
        let given = unquoted(chunks.get(length - 1)?);
        let is_python = matches!(
            (given, value),
            ("True", "true") | ("False", "false") | ("None", "null")
        );
        (given == value || is_python).then_some(length)
    }

    /// "Must be one of 'asc' or 'desc'". Only all the values repeat the `enum`: some make a rule.
    fn cited_values(&self, chunks: &[&str]) -> Option<usize> {
        let is_value = |chunk: &str| self.values.contains(&unquoted(chunk));
        let offer = chunks
            .iter()
            .take_while(|it| is_any(it, &OFFERS) && !is_value(it))
            .count();
        let listed = chunks[offer..]
            .iter()
            .take_while(|it| is_value(it) || matches!(**it, "or" | "|"));
        let listed: Vec<&str> = listed.map(|it| unquoted(it)).collect();
        let is_whole = self.values.iter().all(|value| listed.contains(value));
        let is_closed = listed.last().is_some_and(|last| self.values.contains(last));
        (is_whole && is_closed).then_some(offer + listed.len())
    }

    fn is_its_type(&self, word: &str) -> bool {
        let names: &[&str] = match self.kind {
            Some("string") => &["string", "str"],
            Some("integer") => &["integer", "int"],
            Some("number") => &["float"],
            Some("boolean") => &["boolean", "bool"],
            Some("array") => &["array", "list"],
            Some("object") => &["object", "dict"],
            _ => &[],
        };
        is_any(word, names)
    }

    /// Whether `prose` only spells out the name, as "The ID of the order to cancel" does for the
    /// `order_id` of `cancel_order`.
    fn is_gloss(&self, prose: &[&str]) -> bool {
        let stems: Vec<String> = prose.iter().map(|word| words::stem(word)).collect();
        let (mut has_name, mut borrowed) = (false, Vec::new());
        for (at, word) in prose.iter().enumerate() {
            if self.is_in_name(word) || self.is_implied(&stems[at]) {
                has_name = true;
            } else if !self.is_grammar(&stems, at) {
                borrowed.push(at);
            }
        }
        let is_whole = || {
            self.name
                .iter()
                .all(|word| stems.contains(&words::stem(word)))
        };
        let has_relation = self.name.iter().any(|word| is_any(word, &RELATIONS));
        has_name && (!has_relation || is_whole()) && self.owner_says(&stems, &borrowed)
    }

    fn is_in_name(&self, word: &str) -> bool {
        let stem = words::stem(word);
        // "The paths" says of `path` that it takes several.
        let agrees = |own: &str| {
            !words::is_plural(word) || words::is_plural(own) || self.kind == Some("array")
        };
        self.name
            .iter()
            .any(|own| words::stem(own) == stem && agrees(own))
    }

    /// A numeric `limit` is read as the most results to return, unless a text says otherwise.
    fn is_implied(&self, stem: &str) -> bool {
        let is_limit = matches!(self.name[..], ["limit"] | ["max", "results" | "Results"]);
        is_limit && self.is_numeric() && matches!(stem, "max" | "result" | "return" | "get")
    }

    fn is_numeric(&self) -> bool {
        matches!(self.kind, Some("integer" | "number"))
    }

    /// Whether the word at `at` only joins the others.
    fn is_grammar(&self, stems: &[String], at: usize) -> bool {
        let word = |at: usize| stems.get(at).map(String::as_str);
        let (last, next) = (at.checked_sub(1).and_then(word), word(at + 1));
        match &*stems[at] {
            // At the end, "to" gives a direction, and "a" is a name.
            "a" | "an" | "the" | "of" | "for" | "to" => next.is_some(),
            "use" => last == Some("to") && next.is_none(),
            "whether" => self.kind == Some("boolean"),
            "number" => self.is_numeric(),
            // "A unique name" and "a unique ID for the request" are rules.
            "unique" => last != Some("a") && next == Some("id") && word(at + 2) == Some("of"),
            _ => false,
        }
    }

    /// Whether the owner's name accounts for the words at `borrowed`.
    ///
    /// A parameter is taken to be about the last thing that its owner names. "The ID of the issue"
    /// is news in `list_issue_comments`, and so is "The temperature in Celsius" in
    /// `celsius_to_fahrenheit`.
    fn owner_says(&self, stems: &[String], borrowed: &[usize]) -> bool {
        let names_one_thing = !self.owner.iter().any(|word| is_any(word, &RELATIONS));
        let has_that_thing = self.owner.last().is_some_and(|last| stems.contains(last));
        borrowed.iter().all(|&at| {
            let is_verb = at > 0 && stems[at - 1] == "to" && at + 1 == stems.len();
            // "The path of the copy" makes a noun of the verb of `copy_file`.
            let is_verb_as_noun = self.owner.first() == Some(&stems[at])
                && self.owner.len() > 1
                && at > 0
                && words::is_article(&stems[at - 1])
                && at + 1 == stems.len();
            self.owner.contains(&stems[at])
                && names_one_thing
                && !is_verb_as_noun
                && (is_verb || has_that_thing)
        })
    }
}

fn scalar<'v>(value: &'v Json) -> Option<&'v str> {
    match value {
        Json::Literal(text) => Some(text),
        other => other.as_str(),
    }
}

fn unquoted(chunk: &str) -> &str {
    let inside = |mark| chunk.strip_prefix(mark)?.strip_suffix(mark);
    ['\'', '"', '`']
        .into_iter()
        .find_map(inside)
        .unwrap_or(chunk)
}
