//! A text under judgement: the section that each sentence is in, and what each depends on.

use crate::Reason;
use crate::text::clauses::Trimmed;
use crate::text::outline;
use crate::text::reading::Reading;
use crate::text::sentences::{Kind, Sentence};
use crate::text::topics::{self, Topic};
use crate::text::words;

/// A sentence on its way through the judgement.
pub struct Line<'t> {
    pub trimmed: Trimmed<'t>,
    pub reading: Reading,
    /// The topic of the section that it is in, or that it introduces.
    pub section: Topic,
    pub has_children: bool,
    /// Why it goes, if it does.
    pub verdict: Option<Reason>,
}

pub struct Text<'t, 's> {
    pub sentences: &'s [Sentence<'t>],
    pub parents: &'s [Option<usize>],
    pub lines: Vec<Line<'t>>,
}

impl<'t, 's> Text<'t, 's> {
    pub fn read(sentences: &'s [Sentence<'t>], parents: &'s [Option<usize>]) -> Self {
        let line = |sentence: &Sentence<'t>| {
            let trimmed = Trimmed::new(sentence);
            let is_read = sentence.kind != Kind::Fence;
            Line {
                reading: Reading::of(if is_read { &trimmed.text } else { "" }),
                trimmed,
                section: Topic::Other,
                has_children: false,
                verdict: None,
            }
        };
        let lines = sentences.iter().map(line).collect();
        let mut text = Self {
            sentences,
            parents,
            lines,
        };
        for parent in parents.iter().flatten() {
            text.lines[*parent].has_children = true;
        }
        text.find_sections();
        text
    }

    /// Whether the sentence at `at` announces what stands under it.
    pub fn is_label(&self, at: usize) -> bool {
        let sentence = &self.sentences[at];
        self.lines[at].has_children && (sentence.kind != Kind::Item || sentence.introduces())
    }

    fn find_sections(&mut self) {
        let mut paragraph = 0;
        for at in 0..self.lines.len() {
            let sentence = &self.sentences[at];
            if sentence.opens_paragraph() {
                paragraph = at;
            }
            let outer = match self.parents[at] {
                // Writers go on to other things, so a heading speaks for one paragraph of prose.
                Some(parent)
                    if self.sentences[parent].kind == Kind::Heading
                        && sentence.kind == Kind::Prose
                        && paragraph > parent + 1
                        && self.lines[parent].section != Topic::Example =>
                {
                    Topic::Other
                }
                Some(parent)
                    if matches!(self.lines[parent].section, Topic::UseCase | Topic::Benefit)
                        && !sentence.opens_line() =>
                {
                    Topic::Other
                }
                Some(parent) => self.lines[parent].section,
                None => Topic::Other,
            };
            self.lines[at].section = match outer {
                Topic::Example | Topic::Dialogue | Topic::Output => outer,
                _ if self.is_label(at) => topics::of_label(&self.lines[at].reading),
                _ if sentence.text.starts_with("<example") => Topic::Example,
                _ => outer,
            };
        }
        self.find_dialogues();
    }

    /// An example in which someone speaks is a dialogue, all of it.
    fn find_dialogues(&mut self) {
        for at in 0..self.lines.len() {
            if self.lines[at].section == Topic::Example && topics::is_turn(self.sentences[at].text)
            {
                self.lines[self.parents[at].unwrap_or(at)].section = Topic::Dialogue;
            }
        }
        for at in 0..self.lines.len() {
            if self.parents[at].is_some_and(|it| self.lines[it].section == Topic::Dialogue) {
                self.lines[at].section = Topic::Dialogue;
            }
        }
    }

    /// Whether the sentence at `at` is an item of a list that goes or stays whole. Only bullets of
    /// independent remarks are judged one by one.
    pub fn is_bound_item(&self, at: usize) -> bool {
        let sentence = &self.sentences[at];
        let is_among_notes = match self.parents[at] {
            None => true,
            Some(parent) => {
                let outer = &self.sentences[parent];
                self.lines[parent].section == Topic::Notes && outer.kind != Kind::Item
            }
        };
        sentence.kind == Kind::Item && !(is_among_notes && sentence.is_remark())
    }

    /// Whether the sentence at `at` is a bullet that reads as well as a sentence of a paragraph.
    pub fn is_loose_item(&self, at: usize) -> bool {
        let mut under_it =
            (at + 1..self.lines.len()).take_while(|it| self.parents[*it] == Some(at));
        let has_own_lines = under_it.any(|it| self.sentences[it].opens_line());
        self.sentences[at].kind == Kind::Item && !self.is_bound_item(at) && !has_own_lines
    }

    /// Brings back all that a lead-in leads to, if that stays for its own sake.
    pub fn keep_sections(&mut self) {
        let mut is_whole = vec![false; self.lines.len()];
        for (at, sentence) in self.sentences.iter().enumerate() {
            let is_label = self.is_label(at);
            let line = &mut self.lines[at];
            let is_apart = matches!(line.verdict, Some(Reason::Moved | Reason::Dialogue))
                || (is_label && line.section == Topic::Example);
            if self.parents[at].is_some_and(|it| is_whole[it]) && sentence.opens_line() && !is_apart
            {
                line.verdict = None;
            }
            is_whole[at] = is_label && line.verdict.is_none() && sentence.kind != Kind::Heading;
        }
    }

    /// Brings back what a sentence that stays cannot be read without: what introduces it, the rest
    /// of its list, and the sentence that it points back at.
    pub fn keep_context(&mut self) {
        let count = self.lines.len();
        // By parent, with the last place for the items that have none.
        let mut is_list_kept = vec![false; count + 1];
        for at in (0..count).rev() {
            let line = &self.lines[at];
            // A fence that stays in a dialogue does not bring the dialogue back.
            if line.verdict.is_some() || line.section == Topic::Dialogue {
                continue;
            }
            let follows = at > 0 && !self.sentences[at].opens_line();
            if follows && self.is_needed_by_next(at - 1) {
                self.lines[at - 1].verdict = None;
            }
            is_list_kept[self.parents[at].unwrap_or(count)] |= self.is_bound_item(at);
            if let Some(parent) = self.parents[at] {
                self.lines[parent].verdict = None;
            }
        }
        for at in 0..count {
            let parent = self.parents[at];
            let is_in_kept_list = is_list_kept[parent.unwrap_or(count)] && self.is_bound_item(at);
            let closes_kept_tag = parent.is_some_and(|it| {
                let name = outline::opening_tag(&self.sentences[it]);
                self.lines[it].verdict.is_none()
                    && name.is_some()
                    && name == outline::closing_tag(&self.sentences[at])
            });
            if (is_in_kept_list || closes_kept_tag) && self.lines[at].verdict != Some(Reason::Moved)
            {
                self.lines[at].verdict = None;
                // An item that ends in a colon needs its own list.
                is_list_kept[at] |= self.sentences[at].introduces();
            }
        }
    }

    /// Whether the sentence at `at` is pointed back at, or names the case that its line is about.
    fn is_needed_by_next(&self, at: usize) -> bool {
        let names_case = words::spaced(self.sentences[at].text)
            .take(2)
            .any(|word| word.ends_with(':'));
        match self.lines[at].verdict {
            Some(Reason::Output | Reason::UseCase) => {
                topics::points_back(&self.lines[at + 1].reading)
            }
            Some(Reason::Repeat) => names_case,
            Some(Reason::Level) => {
                names_case || (at > 0 && topics::points_back(&self.lines[at + 1].reading))
            }
            _ => false,
        }
    }

    /// A label such as "Notes:" only sets its section apart from the one before, if there is one.
    pub fn drop_idle_labels(&mut self) {
        for at in 0..self.lines.len() {
            if !self.is_label(at) || self.lines[at].verdict.is_some() {
                continue;
            }
            if self.lines[at].section != Topic::Notes || self.sentences[at].kind == Kind::Item {
                return;
            }
            self.lines[at].verdict = Some(Reason::Filler);
            let name = outline::opening_tag(&self.sentences[at]);
            let closes =
                |it: &usize| name.is_some() && name == outline::closing_tag(&self.sentences[*it]);
            if let Some(closer) = (at..self.lines.len()).find(closes) {
                self.lines[closer].verdict = Some(Reason::Filler);
            }
        }
    }
}
