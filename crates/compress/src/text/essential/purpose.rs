//! Judges text whose purpose is not to say how a call is made: praise, use cases, examples and
//! descriptions of the output. Each has its own signs of a fact, and stays if it shows one.

use super::structure::{Line, Text};
use super::{Role, Subject};
use crate::Reason;
use crate::text::lexicon::{
    BINDING, BOUND, CONDITION, Cues, DUTY, EFFECT, FORM, HARM, IDENTIFIER, LITERAL, NEGATION,
    NUMBER, RULE, SCALE, SCOPE, UNABLE, USE,
};
use crate::text::reading::{Reading, Word};
use crate::text::samples::{self, Shown};
use crate::text::sentences::{Kind, Sentence};
use crate::text::topics::Topic;
use crate::text::words::{self, stem};

/// The cues of something definite, which praise and vague advice do not have.
const DEFINITE: Cues = LITERAL | NUMBER | FORM | SCALE | NEGATION | UNABLE | EFFECT;

pub struct Purposes<'p> {
    subject: &'p Subject<'p>,
    shown: Option<Shown>,
    has_code: bool,
}

impl<'p> Purposes<'p> {
    pub fn new(subject: &'p Subject<'p>) -> Self {
        Self {
            subject,
            shown: None,
            has_code: false,
        }
    }

    /// Why a block of code in a section about `topic` goes, if it does.
    pub fn of_code(&mut self, block: &Sentence, topic: Topic) -> Option<Reason> {
        let (tool, is_description) = (self.subject.tool, self.subject.is_description());
        if block.kind == Kind::Fence && tool.is_core {
            return None;
        }
        match topic {
            Topic::Output if is_description => Some(Reason::Output),
            Topic::Dialogue if !tool.keeps_examples => Some(Reason::Dialogue),
            Topic::Example if !tool.keeps_examples => {
                // The first block that is no call may be the only statement of a grammar.
                let is_call = is_description && samples::is_call(block.text, tool.name);
                let is_first = !is_call && !std::mem::replace(&mut self.has_code, true);
                let is_telling = self.shows_more(block.text) || is_first || tool.has_open_choice;
                (!is_telling).then_some(Reason::Example)
            }
            _ => None,
        }
    }

    /// Why the sentence at `at`, which is about `topic`, goes, if it does.
    pub fn of_sentence(&mut self, topic: Topic, text: &Text, at: usize) -> Option<Reason> {
        let (line, subject) = (&text.lines[at], self.subject);
        let (reading, is_description) = (&line.reading, subject.is_description());
        // Under "Returns:", words such as "only" and "after" describe the result.
        let is_result =
            line.section == Topic::Output || (topic == Topic::Output && subject.is_explicit);
        let vetoes = match topic {
            Topic::Other => return None,
            _ if is_result => DUTY | HARM,
            // In "Ideal for the required folders", no rule is set.
            Topic::Benefit if is_description && !reading.has(NEGATION) => BINDING & !RULE,
            Topic::UseCase if subject.is_explicit && !is_description => BINDING & !RULE | DUTY,
            _ => BINDING,
        };
        if reading.has(vetoes) {
            return None;
        }
        // "Allows you to start, stop or pause it" may be the only list of a parameter's values.
        let is_list = text.sentences[at].kind == Kind::Item || line.trimmed.text.contains(", ");
        let may_list_values = is_list && (subject.tool.has_open_choice || !is_description);
        let (matters, reason) = match topic {
            Topic::Output if is_description => {
                (self.output_matters(reading, is_result), Reason::Output)
            }
            Topic::UseCase | Topic::Benefit => (
                may_list_values || self.use_matters(reading),
                Reason::UseCase,
            ),
            Topic::Praise => {
                let is_definite = reading.has(DEFINITE | BOUND) || subject.is_summary(at);
                (may_list_values || is_definite, Reason::Praise)
            }
            Topic::Example if !subject.tool.keeps_examples => {
                (self.example_matters(text, at), Reason::Example)
            }
            Topic::Link => (
                !line.trimmed.text.contains("http") || reading.has(USE),
                Reason::Link,
            ),
            Topic::Family => (!self.precedes_summary(at), Reason::Filler),
            _ => return None,
        };
        (!matters).then_some(reason)
    }

    fn precedes_summary(&self, at: usize) -> bool {
        let Role::Description { leading, .. } = self.subject.role else {
            return false;
        };
        leading.first().is_some_and(|first| at < *first)
    }

    fn is_parameter(&self, word: &Word) -> bool {
        self.subject.tool.parameters.contains(&word.stem)
    }

    /// What comes back matters when it is limited, depends on an argument, or is to be used next.
    fn output_matters(&self, reading: &Reading, is_result: bool) -> bool {
        let verbs = const {
            words::stems_of([
                "get", "list", "create", "update", "delete", "search", "find", "read", "run",
            ])
        };
        let is_other_tool = |word: &Word| word.has(IDENTIFIER) && verbs.contains(&word.stem);
        let is_next_step = reading.has(USE) || reading.words.iter().any(is_other_tool);
        let is_limited = reading.has(NUMBER) && reading.has(BOUND | SCOPE | CONDITION);
        if is_next_step || is_limited || is_result {
            return is_next_step || is_limited;
        }
        let is_argument = |word: &Word| word.has(LITERAL) && self.is_parameter(word);
        // Of a tool that only reads, "modified" or "archived" names a field.
        let effects = if self.subject.tool.only_reads {
            0
        } else {
            EFFECT
        };
        reading.has(NUMBER | SCALE | NEGATION | UNABLE | effects)
            || (reading.has(CONDITION) && reading.words.iter().any(is_argument))
    }

    /// A use case matters when it names another tool or a value, or tells parameters apart.
    fn use_matters(&self, reading: &Reading) -> bool {
        if !self.subject.is_description() {
            let openings = ["use this for", "use this when", "use for", "use when"];
            let tells_apart = openings.iter().any(|it| reading.opening(it).is_some());
            return tells_apart || reading.has(DEFINITE);
        }
        let settings = const { words::stems_of(["set", "true", "false"]) };
        let is_sign = |(at, word): (usize, &Word)| {
            let is_second_use = at > 2 && word.has(USE) && word.stem != stem("call");
            let is_setting = reading.has(LITERAL) && settings.contains(&word.stem);
            is_second_use || is_setting || (word.has(IDENTIFIER) && !self.is_parameter(word))
        };
        reading.has(NUMBER | SCALE) || reading.words.iter().enumerate().any(is_sign)
    }

    fn example_matters(&mut self, text: &Text, at: usize) -> bool {
        let line = &text.lines[at];
        if line.section != Topic::Example {
            return !is_illustration(line);
        }
        if !self.subject.is_description() {
            return !self.subject.known.lists_values() || line.trimmed.text.contains(['=', '{']);
        }
        let has_keyword = self.subject.tool.has_open_choice && line.reading.has(LITERAL);
        let is_remark = text.sentences[at].kind == Kind::Prose
            && text.parents[at].is_some_and(|it| text.sentences[it].kind == Kind::Heading)
            && line.trimmed.text.ends_with('.');
        self.shows_more(&line.trimmed.text) || has_keyword || is_remark
    }

    fn shows_more(&mut self, sample: &str) -> bool {
        let tool = self.subject.tool;
        if self.subject.is_explicit && self.subject.is_description() {
            return false;
        }
        let shown = self
            .shown
            .get_or_insert_with(|| Shown::new(&tool.parameters, tool.syntax));
        shown.adds(sample)
    }
}

/// Whether a sentence makes up a case in plain words: "For example, if the user asks…".
fn is_illustration(line: &Line) -> bool {
    let Some((opening, rest)) = line.trimmed.text.split_once(", ") else {
        return false;
    };
    opening.starts_with("For ")
        && ["if ", "when ", "you ", "to ", "ask "]
            .iter()
            .any(|it| rest.starts_with(it))
        && !line.reading.has(LITERAL | NUMBER | FORM | UNABLE)
}
