//! Trims a sentence of the parts that can go and leave it whole: asides, examples and
//! closing clauses. What stays is never reworded.

use std::borrow::Cow;

use super::examples::{self, Keep};
use super::known::Known;
use super::lexicon::{BOUND, CHOICE, Cues, DEFAULT, IDLE, KIND, LISTED, SCOPE, TERM, USE};
use super::reading::{Quotes, Reading, Word};
use super::sentences::Sentence;
use super::words::Stem;
use super::{layout, words};
use crate::Reason;

/// A longer sentence is left whole, which bounds the work of judging each way to cut it.
const MAX_BYTES: usize = 600;

#[rustfmt::skip]
const REASONS: [&str; 24] = [
    ", because ", " because ", ", since ", ", as it ", " as it ", ", as this ", " as this ",
    ", so that ", " so that ", ", so you can ", " so you can ", " in order to ", ", making it ",
    ", allowing ", ", enabling ", ", providing ", ", helping ", ", ideal for ", ", useful for ",
    ", perfect for ", ", which is useful ", ", which helps ", " to help you ", " for better ",
];

/// These open a summary's list of its inputs, or from `FIRST_OUTPUT` on, of its outputs.
#[rustfmt::skip]
const INVENTORIES: [&str; 14] = [
    ", using ", " using the ", " by its ", " given its ", ", optionally filtered by ",
    " with optional ", " with the specified ", " with the given ", " based on the ",
    ", including ", " including ", " and returns ", ", returning ", " and return ",
];
const FIRST_OUTPUT: usize = 9;

/// A sentence, and the parts that were taken from it.
pub struct Trimmed<'t> {
    pub text: Cow<'t, str>,
    pub cuts: Vec<(String, Reason)>,
}

/// The places outside brackets and quotes where one of `marks` stands, each with that mark.
pub fn joints<'m>(text: &str, marks: &[&'m str]) -> Vec<(usize, &'m str)> {
    let (mut found, mut depth, mut quotes) = (Vec::new(), 0usize, Quotes::default());
    if text.len() > MAX_BYTES {
        return found;
    }
    // Most spaces open no mark, which their next two bytes show.
    let mut openings = [0_u128; 2];
    for mark in marks {
        for (bits, byte) in openings.iter_mut().zip(mark.bytes().skip(1)) {
            *bits |= 1 << (byte & 0x7F);
        }
        openings[1] |= if mark.len() <= 2 { u128::MAX } else { 0 };
    }
    let may_open = |at: usize| {
        let mut next = openings.iter().zip(&text.as_bytes()[at + 1..]);
        next.all(|(bits, byte)| bits >> (byte & 0x7F) & 1 == 1)
    };
    for (at, mark) in text.char_indices() {
        if mark.is_ascii_alphanumeric() {
            continue;
        }
        quotes.pass(text, at, mark);
        match mark {
            _ if quotes.is_open() => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            ' ' | ',' | ';' if depth == 0 && may_open(at) => {
                let here = marks.iter().find(|mark| text[at..].starts_with(**mark));
                found.extend(here.map(|mark| (at, *mark)));
            }
            _ => {}
        }
    }
    found
}

impl<'t> Trimmed<'t> {
    /// The sentence on one line, without its list marker.
    pub fn new(sentence: &Sentence<'t>) -> Self {
        let body = sentence.marker_and_body().1;
        let text = if sentence.is_verbatim() {
            body.into()
        } else {
            layout::unwrapped(body)
        };
        Self {
            text,
            cuts: Vec::new(),
        }
    }

    pub fn cut(&mut self, range: std::ops::Range<usize>, reason: Reason) {
        let gone = self.text[range.clone()].trim_matches([' ', ',', ';']);
        self.cuts.push((gone.to_owned(), reason));
        self.text.to_mut().replace_range(range, "");
    }

    /// Ends the sentence at `at`, with its full stop if it has one.
    fn end_at(&mut self, at: usize, reason: Reason) {
        self.cut(at..self.text.trim_end_matches('.').len().max(at), reason);
    }

    /// Removes bracketed asides, or settings in them, that say nothing new: `(optional)`, `(min
    /// 1)`. Past the gloss, `(required)` may be said of something inside the parameter.
    pub fn drop_asides(&mut self, known: &Known, is_gloss: bool) {
        if !self.text.contains('(') {
            return;
        }
        let mut starts: Vec<usize> = joints(&self.text, &[" ("]).iter().map(|it| it.0).collect();
        if self.text.starts_with('(') {
            starts.insert(0, 0);
        }
        for start in starts.into_iter().rev() {
            let Some((open, close)) = aside_at(&self.text, start) else {
                continue;
            };
            let aside = &self.text[open + 1..close];
            let (gone, kept): (Vec<&str>, Vec<&str>) = settings(aside)
                .partition(|part| (is_gloss || !is_marker(part)) && restates(part, known));
            if kept.is_empty() {
                let end =
                    close + 1 + usize::from(start == 0 && self.text[close..].starts_with(") "));
                self.cut(start..end, Reason::Schema);
            } else if !gone.is_empty() {
                let kept = kept.join(", ");
                self.cuts.push((gone.join(", "), Reason::Schema));
                self.text.to_mut().replace_range(open + 1..close, &kept);
            }
        }
    }

    pub fn drop_examples(&mut self, keep: Keep) {
        if let Cow::Owned(shorter) = examples::trim(&self.text, keep) {
            let gone = difference(&self.text, &shorter).trim_matches([' ', ',', ';']);
            self.cuts.push((gone.to_owned(), Reason::Example));
            self.text = shorter.into();
        }
    }

    /// Removes a closing reason or boast: of "Poll slowly, as it is polite", the rule is enough.
    pub fn drop_reason(&mut self) {
        const HARMLESS: Cues = IDLE | LISTED | TERM | KIND | CHOICE | SCOPE | USE;
        for (at, mark) in joints(&self.text, &REASONS) {
            let (head, reason) = (&self.text[..at], &self.text[at + mark.len()..]);
            let is_last = !reason.contains([';', ':', '—']) && !reason.contains(" - ");
            // After a reason in mid-sentence, a comma brings the main clause.
            let may_go_on = reason.contains(',') && !mark.ends_with("for ");
            let is_clause = words::split(head).nth(3).is_some() && !head.ends_with("such");
            if is_last && !may_go_on && is_clause && !Reading::of(reason).has(!HARMLESS) {
                return self.end_at(at, Reason::Rationale);
            }
        }
    }

    /// Removes the end of a summary that lists the parameters, or the fields that come back.
    pub fn drop_inventory(&mut self, parameters: &[Stem]) {
        for (at, mark) in joints(&self.text, &INVENTORIES) {
            let (head, tail) = (&self.text[..at], &self.text[at + mark.len()..]);
            // "An element identified by its ID" cannot end at "identified".
            let breaks_off =
                head.ends_with([',', ':']) || head.ends_with("ed") || head.ends_with("ly");
            if breaks_off || words::split(head).nth(2).is_none() || tail.contains([';', ':', '—'])
            {
                continue;
            }
            let tail = Reading::of(tail);
            if INVENTORIES[..FIRST_OUTPUT].contains(&mark) {
                let is_idle = |word: &Word| word.has(IDLE) && !word.has(!(IDLE | LISTED));
                if tail
                    .words
                    .iter()
                    .all(|word| is_idle(word) || parameters.contains(&word.stem))
                {
                    return self.end_at(at, Reason::Schema);
                }
            } else if (mark.contains("return") || only_reads(head))
                && !tail.has(!(IDLE | LISTED | TERM | KIND))
            {
                return self.end_at(at, Reason::Output);
            }
        }
    }

    /// Of "- branch: The name of the branch", keeps the name, if the rest `is_redundant`.
    pub fn drop_definition(&mut self, is_redundant: impl FnOnce(&str, &str) -> bool) {
        if let Some((name, definition)) = self.text.split_once(": ")
            && !name.contains(' ')
            && is_redundant(name.trim_matches('`'), definition)
        {
            self.cut(name.len()..self.text.len(), Reason::Repeat);
        }
    }
}

/// Whether a summary opens with a verb that changes nothing. What a deletion includes is an effect.
fn only_reads(summary: &str) -> bool {
    let verbs = [
        "get", "retrieve", "fetch", "list", "return", "describe", "show",
    ]
    .map(words::stem);
    words::stems(summary)
        .next()
        .is_some_and(|verb| verbs.contains(&verb))
}

/// The brackets of the aside that opens at or just after `start`, if it holds no other.
pub fn aside_at(text: &str, start: usize) -> Option<(usize, usize)> {
    let open = start + text[start..].find('(')?;
    let close = open + 1 + text[open + 1..].find(['(', ')'])?;
    text[close..].starts_with(')').then_some((open, close))
}

/// The parts of "optional, default 30, max 100", or all of any other aside.
fn settings(aside: &str) -> impl Iterator<Item = &str> {
    let aside_is_settings = aside.split(", ").all(|part| {
        let is_optional = part.eq_ignore_ascii_case("optional");
        is_optional
            || Reading::of(part)
                .words
                .first()
                .is_some_and(|it| it.has(DEFAULT | BOUND))
    });
    let opens_optional = aside.starts_with("optional, ") || aside.starts_with("optional - ");
    let (parts, separator) = match (aside_is_settings, opens_optional) {
        (true, _) => (usize::MAX, ", "),
        (_, true) if aside.starts_with("optional -") => (2, " - "),
        (_, true) => (2, ", "),
        _ => (1, ", "),
    };
    aside.splitn(parts, separator)
}

fn is_marker(aside: &str) -> bool {
    ["optional", "required"]
        .iter()
        .any(|it| aside.eq_ignore_ascii_case(it))
}

/// Whether an aside only repeats the schema. A word that is known may still pick out a value.
pub fn restates(aside: &str, known: &Known) -> bool {
    let reading = Reading::of(aside);
    let news = known.news(&reading);
    news.is_nothing() && (news.cites_schema || is_marker(aside))
}

/// The part of `text` that `shorter` lacks, where one run was cut.
fn difference<'t>(text: &'t str, shorter: &str) -> &'t str {
    let same = |(left, right): &(u8, u8)| left == right;
    let start = text.bytes().zip(shorter.bytes()).take_while(same).count();
    let from_end = text.bytes().rev().zip(shorter.bytes().rev());
    let end = from_end
        .take(shorter.len() - start)
        .take_while(same)
        .count();
    &text[text.floor_char_boundary(start)..text.ceil_char_boundary(text.len() - end)]
}
