//! Trims a sentence of the parts that can go and leave it whole: asides, examples and
//! closing clauses. What stays is never reworded.

use std::borrow::Cow;

use super::examples::{self, Keep};
use super::joints::Joints;
use super::known::Known;
use super::lexicon::{
    BINDING, BOUND, CHOICE, CONDITION, Cues, DEFAULT, IDLE, KIND, LISTED, NEGATION, SCOPE, TERM,
    USE,
};
use super::reading::{Reading, Word};
use super::sentences::Sentence;
use super::words::Stem;
use super::{layout, words};
use crate::Reason;

static ASIDES: Joints = Joints::new(&[" ("]);
static ENDINGS: Joints = Joints::new(&[": ", ", default", "; default", ", either ", ", one of "]);

/// With no comma, "as it" may give a manner: "the name as it appears on the ticket".
#[rustfmt::skip]
static REASONS: Joints = Joints::new(&[
    ", because ", " because ", ", since ", ", as it ", ", as this ", ", so that ", " so that ",
    ", so you can ", " so you can ", " in order to ", ", making it ", ", allowing ", ", enabling ",
    ", providing ", ", helping ", ", ideal for ", ", useful for ", ", perfect for ",
    ", which is useful ", ", which helps ", " to help you ", " for better ", ", which allows ",
    " which allows ", " due to better ", " for improved ", " for easy ", " for easier ",
]);

/// These open a summary's list of its inputs, or from `FIRST_OUTPUT` on, of its outputs.
#[rustfmt::skip]
const INVENTORIES: [&str; 14] = [
    ", using ", " using the ", " by its ", " given its ", ", optionally filtered by ",
    " with optional ", " with the specified ", " with the given ", " based on the ",
    ", including ", " including ", " and returns ", ", returning ", " and return ",
];
const FIRST_OUTPUT: usize = 9;
static INVENTORY: Joints = Joints::new(&INVENTORIES);

/// The cues that a reason may have and still go.
const HARMLESS: Cues = IDLE | LISTED | TERM | KIND | CHOICE | SCOPE | USE;

/// A sentence, and the parts that were taken from it.
pub struct Trimmed<'t> {
    pub text: Cow<'t, str>,
    pub cuts: Vec<(String, Reason)>,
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
        if memchr::memchr(b'(', self.text.as_bytes()).is_none() {
            return;
        }
        let mut starts: Vec<usize> = ASIDES.find(&self.text).iter().map(|it| it.0).collect();
        if self.text.starts_with('(') {
            starts.insert(0, 0);
        }
        for start in starts.into_iter().rev() {
            let Some((open, close)) = aside_at(&self.text, start) else {
                continue;
            };
            let aside = &self.text[open + 1..close];
            if is_idle_aside(aside) && start > 0 {
                self.cut(start..close + 1, Reason::Filler);
                continue;
            }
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

    /// Removes a closing "if known", which an optional parameter says by being one.
    pub fn drop_hedge(&mut self) {
        const HEDGES: [&str; 6] = [
            ", if known",
            ", if any",
            ", if applicable",
            " if applicable",
            ", if available",
            " when available",
        ];
        let text = self.text.trim_end_matches('.');
        if let Some(head) = HEDGES.iter().find_map(|hedge| text.strip_suffix(hedge)) {
            self.end_at(head.len(), Reason::Filler);
        }
    }

    /// Removes an ending that gives the schema's values or default: "How to sort: asc or desc".
    pub fn drop_cited_ending(&mut self, known: &Known) {
        if !known.has_values_or_default() {
            return;
        }
        for (at, _) in ENDINGS.find(&self.text) {
            let (head, ending) = self.text.split_at(at);
            // "Allowed values:" would be left hanging, and the whole sentence is judged later.
            let stands_alone = || {
                words::spaced(head).nth(2).is_some()
                    && !head.ends_with(" of")
                    && !head.ends_with(" are")
                    && !head.ends_with(" be")
                    && !head.ends_with(" is")
                    && !Reading::of(head).has(BINDING | CONDITION | NEGATION)
            };
            if stands_alone() && restates(&ending[1..], known) {
                return self.end_at(at, Reason::Schema);
            }
        }
    }

    /// Of "Defaults to 5 if not specified", keeps the default.
    pub fn drop_unset_case(&mut self) {
        const UNSET: [&str; 4] = ["not specified", "not provided", "not set", "not given"];
        let text = self.text.trim_end_matches('.');
        if let Some(rest) = text.strip_prefix("If ") {
            let rest = UNSET
                .iter()
                .find_map(|it| rest.strip_prefix(it)?.strip_prefix(", "));
            if let Some(rest) = rest
                .map(|it| it.trim_start_matches("it "))
                .filter(|it| it.starts_with("defaults to "))
            {
                self.cut(0..text.len() - rest.len(), Reason::Filler);
                self.text.to_mut()[..1].make_ascii_uppercase();
            }
        } else if text.starts_with("Defaults to ")
            && let Some(head) = UNSET
                .iter()
                .find_map(|it| text.strip_suffix(it)?.strip_suffix(" if "))
        {
            self.end_at(head.trim_end_matches(',').len(), Reason::Filler);
        }
    }

    /// Removes a closing reason or boast: of "Poll slowly, as it is polite", the rule is enough.
    pub fn drop_reason(&mut self) {
        for (at, mark) in REASONS.find(&self.text) {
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
        for (at, mark) in INVENTORY.find(&self.text) {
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
        let Some((name, rest)) = self.text.split_once(' ') else {
            return;
        };
        let entry = match name.strip_suffix(':') {
            Some(name) => Some((name, rest)),
            None => rest.strip_prefix("- ").map(|rest| (name, rest)),
        };
        if let Some((name, definition)) = entry
            && is_redundant(name.trim_matches(['`', '\'', '"']), definition)
        {
            self.cut(name.len()..self.text.len(), Reason::Repeat);
        }
    }
}

/// Whether a summary opens with a verb that changes nothing. What a deletion includes is an effect.
fn only_reads(summary: &str) -> bool {
    let verbs = const {
        words::stems_of([
            "get", "retrieve", "fetch", "list", "return", "describe", "show",
        ])
    };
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

/// Whether an aside only hedges, points elsewhere or says what something is good for.
fn is_idle_aside(aside: &str) -> bool {
    let is_use = aside.starts_with("useful for ") && !Reading::of(aside).has(!HARMLESS);
    is_use
        || matches!(
            aside,
            "if any" | "if known" | "if applicable" | "if available" | "see above" | "see below"
        )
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
