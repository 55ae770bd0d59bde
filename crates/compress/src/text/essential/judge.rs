//! Decides of one sentence whether it is redundant, and why.

use super::purpose::Purposes;
use super::structure::Text;
use super::{Role, Said, Subject};
use crate::Reason;
use crate::text::known::{IDLE_WORDS, News};
use crate::text::lexicon::{
    BINDING, CHOICE, Cues, DUTY, EFFECT, FORM, IDENTIFIER, LISTED, LITERAL, NEGATION, NUMBER,
    PROHIBITION, SCALE, TERM, UNABLE,
};
use crate::text::outline;
use crate::text::reading::{Reading, Word};
use crate::text::sentences::Kind;
use crate::text::topics::{self, Topic};

pub struct Judge<'j> {
    subject: &'j Subject<'j>,
    said: &'j mut Said,
    purposes: Purposes<'j>,
}

impl<'j> Judge<'j> {
    pub fn new(subject: &'j Subject<'j>, said: &'j mut Said) -> Self {
        Self {
            subject,
            said,
            purposes: Purposes::new(subject),
        }
    }

    /// Why the sentence at `at` goes, unless something that stays needs it.
    pub fn verdict(&mut self, text: &Text, at: usize) -> Option<Reason> {
        let verdict = self.judge(text, at);
        if verdict.is_none() {
            self.said.add(&text.lines[at].reading);
        }
        verdict
    }

    fn judge(&mut self, text: &Text, at: usize) -> Option<Reason> {
        let (line, sentence) = (&text.lines[at], &text.sentences[at]);
        let parent = text.parents[at].map(|it| (text.sentences[it].kind, text.lines[it].section));
        if let Role::Description { leading, moved } = self.subject.role {
            let entry = moved.partition_point(|range| range.end <= at);
            if moved.get(entry).is_some_and(|range| range.contains(&at)) {
                return Some(Reason::Moved);
            }
            if leading.contains(&at) {
                return None;
            }
        }
        if line.trimmed.text.is_empty() {
            return line.trimmed.cuts.first().map(|(_, reason)| *reason);
        }
        if sentence.is_verbatim() {
            return self.purposes.of_code(sentence, line.section);
        }
        // Under a heading, the writer may go back from the dialogue to rules.
        let may_be_rule =
            matches!(parent, Some((Kind::Heading, _))) && line.reading.has(PROHIBITION | DUTY);
        if line.section == Topic::Dialogue && !self.subject.tool.keeps_examples && !may_be_rule {
            return Some(Reason::Dialogue);
        }
        let is_closer = parent.is_some() && outline::closing_tag(sentence).is_some();
        if text.is_label(at) || (is_closer && sentence.is_label()) {
            return of_label(&line.reading, line.section, sentence.is_label());
        }
        if line.reading.has(PROHIBITION) || !is_balanced(&line.trimmed.text) {
            return None;
        }
        let topic = match line.section {
            Topic::Output | Topic::UseCase | Topic::Benefit | Topic::Example | Topic::Link => {
                line.section
            }
            // An entry of a list of values is not judged by how it opens, and neither is an order.
            _ if text.is_bound_item(at) && line.section != Topic::Notes => return None,
            _ if topics::is_order(&line.trimmed.text) => Topic::Other,
            _ => topics::of_sentence(&line.reading),
        };
        if let Some(reason) = self.purposes.of_sentence(topic, text, at) {
            return Some(reason);
        }
        let is_entry = sentence.opens_line()
            && parent.is_some_and(|(kind, section)| kind == Kind::Prose && section != Topic::Notes);
        if is_entry || text.is_bound_item(at) || line.reading.words.is_empty() {
            return None;
        }
        let news = self.subject.known.news(&line.reading);
        if let Some(reason) = self.by_names(news, text, at) {
            return Some(reason);
        }
        // Under a list item, the same words may be said of another thing.
        let is_scoped = matches!(parent, Some((Kind::Item, _)));
        if !is_scoped && !line.reading.forbids() && self.said.has(&line.reading) {
            return Some(Reason::Repeat);
        }
        let is_too_vague = self.subject.is_explicit && !self.spells_out(news, text, at);
        is_too_vague.then_some(Reason::Level)
    }

    /// Whether a sentence goes because the names, the schema or the tool's summary say it.
    fn by_names(&self, news: News, text: &Text, at: usize) -> Option<Reason> {
        let (reading, subject) = (&text.lines[at].reading, self.subject);
        if subject.is_description() {
            let is_known = |word: &Word| {
                word.is_filler()
                    || IDLE_WORDS.contains(&word.stem)
                    || subject.known.is_in_context(*word)
            };
            let repeats =
                news.is_nothing() && !reading.has(EFFECT) && reading.words.iter().all(is_known);
            return repeats.then_some(Reason::Repeat);
        }
        // A docstring's own gloss follows the schema's as a paragraph.
        let is_second_gloss = text.sentences[at].opens_paragraph() && news.has_name;
        let is_spare = if at == 0 {
            news.is_gloss() || subject.known.is_class_comment(reading)
        } else {
            news.is_nothing() && (news.cites_schema || is_second_gloss || reading.words.len() == 1)
        };
        is_spare.then_some(if news.cites_schema {
            Reason::Schema
        } else {
            Reason::Name
        })
    }

    /// Whether a sentence states a format, a unit, values, a default, a rule or an effect.
    fn spells_out(&self, news: News, text: &Text, at: usize) -> bool {
        const STATED: Cues =
            BINDING | UNABLE | FORM | NUMBER | SCALE | CHOICE | EFFECT | NEGATION | IDENTIFIER;
        let line = &text.lines[at];
        // Of a tool, "or" says little. Of a parameter, it may give the forms of its value.
        let stated = if self.subject.is_description() {
            STATED & !CHOICE
        } else {
            STATED
        };
        let is_form = |word: &Word| word.has(LITERAL) && word.has(TERM | LISTED);
        // Units are too many to list, but they close a sentence as "in pence" does.
        let ends_in_unit = line.reading.words.last().is_some_and(|word| word.has(TERM));
        news.cues & stated != 0
            || ends_in_unit
            || line.reading.words.iter().any(is_form)
            || (news.cues & LITERAL != 0 && line.trimmed.text.contains(['<', '{', '=', '*']))
            || (self.subject.tool.has_open_choice && line.reading.has(LISTED))
    }
}

/// A label goes with the last thing under it, unless it says something itself.
fn of_label(label: &Reading, section: Topic, is_short: bool) -> Option<Reason> {
    match section {
        Topic::Example if !label.has(DUTY) => Some(Reason::Example),
        Topic::Arguments => Some(Reason::Moved),
        Topic::Output if !label.has(BINDING) => Some(Reason::Output),
        Topic::UseCase | Topic::Benefit if !label.has(BINDING) => Some(Reason::UseCase),
        Topic::Link => Some(Reason::Link),
        _ => (is_short && !label.has(PROHIBITION)).then_some(Reason::Filler),
    }
}

/// Whether `sentence` closes each bracket that it opens. If not, the next one is a part of it.
fn is_balanced(sentence: &str) -> bool {
    let count = |[a, b, c]: [u8; 3]| memchr::memchr3_iter(a, b, c, sentence.as_bytes()).count();
    count(*b"([{") == count(*b")]}")
}
