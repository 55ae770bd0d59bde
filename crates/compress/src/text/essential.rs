//! Keeps every sentence that is not shown to be redundant.
//!
//! A sentence goes when the names, the schema or another sentence say it, or when its topic is not
//! how to make the call and it has no cue of a fact. A list of values or steps goes or stays whole.

mod judge;
mod purpose;
mod said;
mod structure;

use std::borrow::Cow;
use std::ops::Range;

use super::examples::{self, Keep};
use super::known::Known;
use super::reading::Reading;
use super::sentences::{Kind, Sentence};
use super::topics::Topic;
use super::words::Stem;
use super::{layout, markup, padding};
use crate::cuts::Cuts;
use judge::Judge;
pub use said::Said;
use structure::{Line, Text};

/// In a shorter text, articles cost too little to give up the writer's own wording.
const LONG_TEXT_BYTES: usize = 120;

/// What a text is about, and how hard it may be cut.
pub struct Subject<'s> {
    pub tool: &'s ToolFacts<'s>,
    pub known: Known<'s>,
    pub role: Role<'s>,
    /// Whether only what spells out a format, a value, a rule or an effect stays.
    pub is_explicit: bool,
}

/// What holds for all the texts of one tool.
pub struct ToolFacts<'t> {
    pub name: &'t str,
    /// The words of its parameters' names, at any depth.
    pub parameters: Vec<Stem>,
    /// Whether a parameter chooses what the tool does, from values that its schema does not list.
    pub has_open_choice: bool,
    /// The syntax of the values that its parameters' texts quote.
    pub syntax: u32,
    /// Whether it is an agent's own, whose fenced blocks all stay.
    pub is_core: bool,
    /// Whether its name says that it changes nothing, so that no sentence is about an effect.
    pub only_reads: bool,
    pub keeps_examples: bool,
}

pub enum Role<'s> {
    Description {
        /// The positions of the sentences that say what the tool does.
        leading: &'s [usize],
        /// The positions of those that moved to parameters.
        moved: &'s [Range<usize>],
    },
    Parameter,
}

/// What stays of a text. `said` has the sentences that stay elsewhere in the tool, and gains these.
pub fn shorten(
    sentences: &[Sentence],
    parents: &[Option<usize>],
    subject: &Subject,
    said: &mut Said,
    cuts: &mut Cuts,
) -> String {
    let mut text = Text::read(sentences, parents);
    for (at, (line, sentence)) in text.lines.iter_mut().zip(sentences).enumerate() {
        if is_editable(line, sentence) {
            subject.drop_asides(line, at);
        }
    }
    let mut judge = Judge::new(subject, said);
    for at in 0..sentences.len() {
        text.lines[at].verdict = judge.verdict(&text, at);
    }
    if sentences.len() > 1 {
        text.keep_sections();
        text.keep_context();
        text.drop_idle_labels();
    }

    let kept = text.lines.iter().filter(|line| line.verdict.is_none());
    let is_long = kept.map(|line| line.trimmed.text.len()).sum::<usize>() >= LONG_TEXT_BYTES;
    let mut is_first = true;
    for (at, (line, sentence)) in text.lines.iter_mut().zip(sentences).enumerate() {
        if let Some(reason) = line.verdict {
            cuts.add_sentence(sentence, reason);
            continue;
        }
        if is_editable(line, sentence) {
            if !line.has_children {
                subject.drop_clauses(line, sentence.kind, at, said);
            }
            if is_first && sentence.kind == Kind::Prose && !subject.is_description() {
                line.trimmed.drop_opening(&subject.known);
            }
            if is_long {
                subject.drop_padding(line, at);
            }
        }
        is_first = false;
        cuts.add_parts(&line.trimmed.cuts);
    }
    let kept = |at: usize| {
        let line = &text.lines[at];
        line.verdict.is_none().then_some(&*line.trimmed.text)
    };
    layout::join(sentences, parents, kept, |at| text.is_loose_item(at))
}

/// Code, samples and prohibitions stay word for word.
fn is_editable(line: &Line, sentence: &Sentence) -> bool {
    !sentence.is_verbatim() && !line.reading.forbids() && line.section != Topic::Example
}

impl Subject<'_> {
    fn is_description(&self) -> bool {
        matches!(self.role, Role::Description { .. })
    }

    /// Whether the sentence at `at` is the one that says what the tool or the parameter is.
    fn is_summary(&self, at: usize) -> bool {
        match self.role {
            Role::Description { leading, .. } => leading.first() == Some(&at),
            Role::Parameter => at == 0,
        }
    }

    /// Takes from a sentence what should have no say in whether it stays.
    fn drop_asides(&self, line: &mut Line, at: usize) {
        let trimmed = &mut line.trimmed;
        markup::remove(&mut trimmed.text);
        trimmed.drop_asides(&self.known, at == 0 && !self.is_description());
        if !self.is_description() {
            trimmed.drop_hedge();
            trimmed.drop_cited_ending(&self.known);
        }
        if examples::may_have_marker(&line.reading) {
            trimmed.drop_examples(self.examples_to_keep());
        }
        if !trimmed.cuts.is_empty() {
            line.reading = Reading::of(&trimmed.text);
        }
    }

    /// Takes from a sentence that stays the clauses that it can do without.
    fn drop_clauses(&self, line: &mut Line, kind: Kind, at: usize, said: &Said) {
        let (trimmed, is_summary) = (&mut line.trimmed, self.is_summary(at));
        trimmed.drop_reason();
        trimmed.drop_unset_case();
        if kind == Kind::Prose {
            trimmed.drop_announcement(is_summary && self.is_description());
        }
        match (&self.role, kind) {
            (Role::Description { .. }, _) if is_summary => {
                trimmed.drop_inventory(&self.tool.parameters);
            }
            (Role::Description { .. }, Kind::Item) => {
                trimmed.drop_definition(|name, it| said.defines(name, it));
            }
            (Role::Parameter, Kind::Item) => {
                trimmed.drop_definition(|value, it| self.known.spells_out_value(value, it));
            }
            (Role::Parameter, Kind::Prose) if is_summary => {
                trimmed.drop_gloss(|it| self.known.news(&Reading::of(it)).is_gloss());
            }
            _ => {}
        }
    }

    fn drop_padding(&self, line: &mut Line, at: usize) {
        let is_summary = self.is_description() && self.is_summary(at);
        if let Cow::Owned(shorter) = padding::remove(&line.trimmed.text, is_summary) {
            line.trimmed.text = shorter.into();
        }
        line.trimmed.drop_first_article(&self.tool.parameters);
    }

    fn examples_to_keep(&self) -> Keep {
        if self.tool.keeps_examples {
            Keep::All
        } else if self.known.lists_values() {
            Keep::Nothing
        } else if self.known.names_a_choice {
            Keep::All
        } else if self.is_explicit || self.known.has_pattern {
            Keep::Spelled
        } else {
            Keep::Telling
        }
    }
}
