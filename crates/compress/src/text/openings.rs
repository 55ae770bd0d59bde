//! Trims a sentence of opening words that say nothing, or nothing that a name does not.

use super::articles;
use super::clauses::{Trimmed, aside_at, restates};
use super::joints::Joints;
use super::known::Known;
use super::lexicon::{CHOICE, FILLER, JOINT, NUMBER};
use super::reading::Reading;
use super::words::{self, Stem};
use crate::Reason;

/// Past a tool's summary these have to stay, or "Use this to undo it" would become an order.
#[rustfmt::skip]
const LEAD_INS: [&str; 10] = [
    "This tool allows you to ", "This tool lets you ", "This tool is used to ", "Allows you to ",
    "This tool can be used to ", "Use this tool to ", "Use this to ", "Request to ", "A tool to ",
    "Tool to ",
];
const SUBJECTS: [&str; 5] = [
    "This tool ",
    "This function ",
    "This endpoint ",
    "This command ",
    "This method ",
];
const COURTESIES: [&str; 2] = ["Please ", "Tool description: "];
/// The next word may be a parameter's name, which has to keep its case.
const REMARKS: [&str; 4] = ["Please note that ", "Note that ", "Note: ", "NOTE: "];
/// Where the note after a gloss may begin.
static NOTES: Joints = Joints::new(&[" (", ", e.g", " e.g", ", default", "; "]);

impl Trimmed<'_> {
    /// Removes opening words that only announce the sentence.
    pub fn drop_announcement(&mut self, is_summary: bool) {
        let find = |openings: &[&str]| {
            let rest = openings.iter().find_map(|it| self.text.strip_prefix(it))?;
            Some((self.text.len() - rest.len(), words::spaced(rest).next()?))
        };
        let (length, capitalises) = if let Some((length, _)) = find(&LEAD_INS) {
            (if is_summary { length } else { 0 }, true)
        } else if let Some((length, next)) = find(&SUBJECTS) {
            // "This tool lists…" can lose its subject; "This tool is…" cannot.
            let is_verb =
                next.len() > 3 && next.ends_with('s') && !matches!(next, "does" | "always");
            (if is_verb { length } else { 0 }, true)
        } else if let Some((length, next)) = find(&REMARKS) {
            (length, Reading::of(next).has(FILLER))
        } else {
            (find(&COURTESIES).map_or(0, |it| it.0), true)
        };
        if length == 0 || length == self.text.len() {
            return;
        }
        self.cut(0..length, Reason::Filler);
        let first = words::spaced(&self.text).next().unwrap_or_default();
        if capitalises && !first.is_empty() && first.bytes().all(|byte| byte.is_ascii_lowercase()) {
            self.text.to_mut()[..1].make_ascii_uppercase();
        }
    }

    /// Removes the first words of a parameter's text, if the schema or nothing says them too.
    pub fn drop_opening(&mut self, known: &Known) {
        let marks = [
            "optional - ",
            "Optional - ",
            "Optional: ",
            "Optional, ",
            "Optional ",
        ];
        self.drop_first(&marks, Reason::Schema, |mark, next, _| {
            // "Optional if…" is a rule.
            let is_rule = mark == "Optional " && is_condition(next);
            !is_rule && restates("optional", known)
        });
        self.drop_first(
            &["Whether or not to ", "Whether to "],
            Reason::Schema,
            |_, _, rest| known.is("boolean") && !rest.contains(" or "),
        );
        if let Some((article, rest)) = self.text.split_once(' ')
            && articles::is_spare(article, words::spaced(rest).next().unwrap_or_default())
        {
            self.text = rest.to_owned().into();
        }
        let lists = ["List of ", "list of ", "Array of ", "array of "];
        self.drop_first(&lists, Reason::Schema, |_, next, _| {
            known.is("array")
                && next.starts_with(char::is_alphabetic)
                && !matches!(next, "lists" | "arrays")
        });
    }

    /// Removes an article that opens the sentence. A parameter's name after it keeps its case.
    pub fn drop_first_article(&mut self, parameters: &[Stem]) {
        let Some((article @ ("The" | "An"), rest)) = self.text.split_once(' ') else {
            return;
        };
        let next = words::spaced(rest).next().unwrap_or_default();
        let is_plain = next.bytes().all(|byte| byte.is_ascii_lowercase());
        if !articles::is_spare(article, next)
            || (is_plain && parameters.contains(&words::stem(next)))
        {
            return;
        }
        let mut rest = rest.to_owned();
        if is_plain {
            rest[..1].make_ascii_uppercase();
        }
        self.text = rest.into();
    }

    /// Removes one of `openings` if it `is_spare`, given the next word and all the rest.
    fn drop_first(
        &mut self,
        openings: &[&str],
        reason: Reason,
        is_spare: impl Fn(&str, &str, &str) -> bool,
    ) {
        let Some(opening) = openings.iter().find(|it| self.text.starts_with(**it)) else {
            return;
        };
        let rest = &self.text[opening.len()..];
        if words::split(rest)
            .next()
            .is_some_and(|next| is_spare(opening, next, rest))
        {
            self.cut(0..opening.len(), reason);
        }
    }

    /// Of "Number of items to list (default 10)", keeps the note and drops the gloss.
    pub fn drop_gloss(&mut self, is_redundant: impl Fn(&str) -> bool) {
        let Some(&(at, mark)) = NOTES.find(&self.text).first() else {
            return;
        };
        let note = if mark == " (" {
            match aside_at(&self.text, at) {
                Some((open, close)) if matches!(&self.text[close..], ")" | ").") => {
                    let (note, stop) = (&self.text[open + 1..close], &self.text[close + 1..]);
                    format!("{note}{}", if note.ends_with('.') { "" } else { stop })
                }
                _ => return,
            }
        } else {
            self.text[at..]
                .trim_start_matches([',', ';', ' '])
                .to_owned()
        };
        // "(for teams)" and "(or its alias)" go on with the gloss, and would be a fragment alone.
        let opening = Reading::of(words::spaced(&note).next().unwrap_or_default());
        let goes_on = opening.has(JOINT | CHOICE)
            || ["and ", "not ", "with", "as "]
                .iter()
                .any(|it| note.starts_with(it));
        let stands_alone = note.contains(' ') || opening.has(NUMBER);
        if !goes_on && stands_alone && is_redundant(&self.text[..at]) {
            self.cuts.push((self.text[..at].to_owned(), Reason::Name));
            self.text = note.into();
        }
    }
}

fn is_condition(word: &str) -> bool {
    matches!(
        word,
        "if" | "when" | "unless" | "for" | "only" | "with" | "in" | "on" | "but" | "and" | "or"
    )
}
