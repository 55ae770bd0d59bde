//! Reduces a parameter's description to what a caller cannot guess from its name and schema.

use std::borrow::Cow;
use std::cell::LazyCell;

use super::examples::Keep;
use super::sentences::{self, Kind};
use super::{clauses, cues, essential, examples, shapes, words};
use crate::json::{Json, Object};

/// An opening sentence with this many words that no name or keyword gives is more than a gloss of the name.
const INFORMATIVE_WORDS: usize = 9;
/// The words before a fact go only if at most this many of them are new.
const GLOSS_WORDS: usize = 3;
/// Bounds the comparison of a sentence with a long enum or name.
const MAX_KNOWN_WORDS: usize = 128;

/// A parameter, and what can be told of it without its description.
pub struct Parameter<'p> {
    pub tool: &'p str,
    pub name: &'p str,
    pub schema: &'p Object<'p>,
    /// Whether text stays that only hints at a fact: an example, a quoted word, or the gloss of a terse name.
    pub keeps_hints: bool,
}

impl Parameter<'_> {
    /// The part of `text` that a caller needs. It may be nothing.
    pub fn essential(&self, text: &str, drop_examples: bool) -> String {
        let sentences = sentences::split(text);
        let keep = if self.lists_values() {
            Keep::Nothing
        } else {
            Keep::Telling
        };
        let keep = if drop_examples { keep } else { Keep::All };
        let mut texts = essential::texts(&sentences, keep);
        // Most descriptions are a short gloss, which is judged without these.
        let stated = LazyCell::new(|| self.stated_words());
        let names = LazyCell::new(|| [known_words(self.name), known_words(self.tool)].concat());
        let news = |text: &str| {
            words::stems(text)
                .iter()
                .filter(|s| !among(&names, s) && !among(&stated, s))
                .count()
        };
        let restates = |text: &str| words::stems(text).iter().all(|stem| among(&stated, stem));
        for (text, _) in texts
            .iter_mut()
            .zip(&sentences)
            .filter(|(_, sentence)| sentence.kind != Kind::Fence)
        {
            drop_asides(text, restates);
            clauses::drop_reason(text);
        }
        let is_long = |text: &str| words::split(text).nth(INFORMATIVE_WORDS - 1).is_some();
        let explains = |text: &str| {
            self.keeps_hints
                && ((is_long(text) && news(text) >= INFORMATIVE_WORDS)
                    || !self.is_explained_by_name(text))
        };
        // Of "Number of items to list (default 10)", only the brackets say anything.
        let aside = texts
            .first()
            .filter(|_| sentences[0].kind == Kind::Prose)
            .and_then(|first| {
                let (gloss, aside) = first
                    .trim_end_matches('.')
                    .strip_suffix(')')?
                    .split_once(" (")?;
                let is_enough = !aside.contains(')')
                    && self.has_cue(aside)
                    && !self.has_cue(gloss)
                    && !explains(gloss);
                let aside = is_enough.then(|| clauses::drop_restated(aside, restates))?;
                Some(format!(
                    "{aside}{}",
                    if texts.len() > 1 && !aside.is_empty() {
                        "."
                    } else {
                        ""
                    }
                ))
            });
        if let Some(aside) = aside {
            texts[0] = aside.into();
        } else if sentences
            .first()
            .is_some_and(|first| first.kind == Kind::Prose)
            && self.has_cue(&texts[0])
        {
            let is_gloss = |gloss: &str| {
                !self.has_cue(gloss)
                    && !cues::find(gloss).bound
                    && !explains(gloss)
                    && news(gloss) <= GLOSS_WORDS
            };
            clauses::drop_gloss(&mut texts[0], is_gloss);
            if self.has_telling_name() {
                clauses::drop_purpose(&mut texts[0]);
            }
        }
        let is_wanted = |position: usize| {
            let (sentence, text) = (&sentences[position], &*texts[position]);
            // A bare "Options:" says nothing itself, and its list says it all.
            (sentence.introduces() && position + 1 < sentences.len())
                || ((sentence.kind == Kind::Item
                    || self.has_cue(text)
                    || (position == 0 && explains(text)))
                    && (position == 0 || !cues::is_advice(text))
                    && (news(text) > 0 || (shapes::states_pattern(text) && !self.lists_values())))
        };
        let mut wanted: Vec<bool> = (0..sentences.len()).map(is_wanted).collect();
        // A rule about a tersely named parameter makes little sense without the sentence that says what it is.
        if self.keeps_hints
            && wanted.contains(&true)
            && !self.has_telling_name()
            && news(&texts[0]) > usize::from(self.is_explained_by_name(&texts[0]))
        {
            wanted[0] = true;
        }
        if let Some(first) = wanted
            .iter()
            .position(|&is| is)
            .filter(|&at| sentences[at].kind == Kind::Prose)
        {
            clauses::drop_opening(&mut texts[first]);
        }
        essential::select(&sentences, &texts, drop_examples, &wanted)
    }

    fn lists_values(&self) -> bool {
        !self.values().is_empty()
    }

    fn is_number(&self) -> bool {
        let is_numeric =
            |schema: &Object| matches!(schema.text("type"), Some("number" | "integer" | "float"));
        let branches = self.schema.get("anyOf").map_or(&[][..], Json::items);
        is_numeric(self.schema) || branches.iter().filter_map(Json::as_object).any(is_numeric)
    }

    fn values(&self) -> &[Json<'_>] {
        let listed = self
            .schema
            .get("enum")
            .or_else(|| self.schema.object("items")?.get("enum"));
        listed.map_or(&[], Json::items)
    }

    fn has_cue(&self, text: &str) -> bool {
        let is_known = |word: &str| {
            let is_named = words::split(self.name).any(|part| part.eq_ignore_ascii_case(word));
            // Beside an enum, "format" only says what the values are.
            if word.starts_with("format") {
                self.lists_values()
            } else {
                is_named
            }
        };
        let cues = cues::find_beyond(text, is_known);
        let has_example = examples::marker(text).is_some();
        if has_example && !self.keeps_hints {
            return cues.rule || cues.form || (cues.default && !self.repeats_default(text));
        }
        // Without hints, quoted words count only as a choice of values.
        let has_literal = cues.literal && (self.keeps_hints || cues::offers_values(text));
        // Values that are spelled out in prose: "asc or desc", "Units: metric, imperial", "red, green or blue".
        let is_list = text.contains(": ")
            || text.contains('|')
            || text.contains("either ")
            || shapes::is_bare_list(text);
        let has_condition = text.starts_with("for ") || text.contains("(for ");
        let hides_harm =
            text.contains("delete") && !self.tool.contains("elete") && !self.name.contains("elete");
        cues.rule
            || has_condition
            || hides_harm
            || cues.form
            || (self.is_number() && cues::names_unit(text))
            || cues.source
            || self.has_telling_shape(text)
            || (cues.default && !self.repeats_default(text))
            || (has_literal
                && !(has_example && self.lists_values())
                && !(cues.default && self.repeats_default(text)))
            || ((has_example || is_list)
                && !self.lists_values()
                && self.schema.text("type") != Some("boolean"))
    }

    /// Whether the shape of `text` shows a form or a unit that none of its words announces.
    fn has_telling_shape(&self, text: &str) -> bool {
        if self.lists_values() || self.schema.text("type") == Some("boolean") {
            return false;
        }
        let names = LazyCell::new(|| [known_words(self.name), known_words(self.tool)].concat());
        let news = |text: &str| {
            words::stems(text)
                .iter()
                .filter(|stem| !among(&names, stem))
                .count()
        };
        let is_unit = |aside: &str| self.is_number() && !aside.contains(' ') && news(aside) > 0;
        if shapes::states_pattern(text) || shapes::asides(text).any(is_unit) {
            return true;
        }
        // "in the folder" is part of a gloss; "in the smallest currency unit" says more.
        let qualifies = |phrase: &str| news(phrase) > usize::from(shapes::is_particular(phrase));
        self.keeps_hints
            && (shapes::has_pattern(text)
                || shapes::standards(text).any(|word| news(word) > 0)
                || shapes::closing_phrase(text).is_some_and(qualifies)
                || shapes::asides(text).any(|aside| news(aside) > 0))
    }

    /// Whether a caller can do without `gloss`, the sentence that says what the parameter is.
    fn is_explained_by_name(&self, gloss: &str) -> bool {
        self.has_telling_name() || {
            let stems = words::stems(gloss);
            known_words(self.name)
                .iter()
                .any(|word| among(&stems, word))
        }
    }

    /// Whether the name, with any allowed values, says what the parameter is.
    fn has_telling_name(&self) -> bool {
        let name: Vec<String> = words::split(self.name).map(str::to_lowercase).collect();
        let is_spelled_out = name.len() > 1
            && name
                .iter()
                .all(|word| word.len() > 2 || word == "id" || word == "is");
        is_spelled_out
            || self.lists_values()
            || name.first().is_some_and(|word| is_conventional(word))
    }

    /// The stems of everything that the schema states.
    fn stated_words(&self) -> Vec<String> {
        let mut stated = String::new();
        let mut add =
            |words: &str, value: &Json| stated.extend([words, " ", &value.to_string(), " "]);
        for (keyword, value) in self.schema.iter() {
            match keyword {
                "default" if *value == Json::Literal("null") => add("default none", value),
                "default" if value.as_str() == Some("") => add("default none null empty", value),
                "default" => add("default", value),
                "minimum" | "minLength" | "minItems" => add("min least", value),
                "maximum" | "maxLength" | "maxItems" => add("max most", value),
                "format" => add("format", value),
                _ => {}
            }
        }
        for (position, value) in self.values().iter().take(MAX_KNOWN_WORDS).enumerate() {
            add(
                if position == 0 {
                    "one must either valid allowed possible options"
                } else {
                    ""
                },
                value,
            );
        }
        known_words(&stated)
    }

    /// Whether `sentence` ends by giving the schema's default, and has no other number or quoted value.
    fn repeats_default(&self, sentence: &str) -> bool {
        let default = match self.schema.get("default") {
            Some(Json::Literal(text)) if text.len() < sentence.len() => text.to_lowercase(),
            Some(Json::String(text)) if text.value.len() < sentence.len() => {
                text.value.to_lowercase()
            }
            _ => return false,
        };
        let sentence = sentence
            .trim_end_matches(['.', ')', '\'', '"', '`'])
            .to_lowercase();
        let before = sentence
            .strip_suffix(&default)
            .map(|before| before.trim_end_matches(['\'', '"', '`', '=', ' ']));
        before.is_some_and(|before| {
            !default.is_empty()
                && !before.ends_with(|c: char| c.is_ascii_digit())
                && !cues::find(before).literal
        })
    }
}

fn known_words(text: &str) -> Vec<String> {
    let mut stems = words::stems(text);
    stems.truncate(MAX_KNOWN_WORDS);
    stems
}

fn among(known: &[String], stem: &str) -> bool {
    known.iter().any(|word| words::are_alike(word, stem))
}

/// Names that mean the same in nearly every API.
#[rustfmt::skip]
fn is_conventional(name: &str) -> bool {
    matches!(
        name,
        "limit" | "offset" | "page" | "cursor" | "query" | "name" | "title" | "description" | "body" | "content"
            | "text" | "message" | "url" | "path" | "filename" | "force" | "recursive" | "verbose"
    )
}

/// Removes the address of each Markdown link, and bracketed asides such as `(optional)` for which `restates` holds.
fn drop_asides(text: &mut Cow<str>, restates: impl Fn(&str) -> bool) {
    if !text.contains('(') {
        return;
    }
    let mut out = String::with_capacity(text.len());
    for part in text.split_inclusive(')') {
        let Some((before, aside)) = part
            .strip_suffix(')')
            .and_then(|part| part.rsplit_once('('))
        else {
            out.push_str(part);
            continue;
        };
        let stands_apart = before.ends_with(' ') || (before.is_empty() && out.is_empty());
        let link = before
            .strip_suffix(']')
            .and_then(|before| before.rsplit_once('['));
        match link.filter(|_| aside.starts_with("http") && !part.contains('`')) {
            Some((before, label)) => out.extend([before, label]),
            None if stands_apart && aside.contains(char::is_alphanumeric) && restates(aside) => {
                out.push_str(before.trim_end());
            }
            None => out.push_str(part),
        }
    }
    *text = out.trim_start().to_owned().into();
}
