//! A text on its way through the passes: which sentences stay, and as what.

use std::borrow::Cow;

use super::sentences::{Kind, Sentence};
use super::{layout, outline};
use crate::cuts::{Cuts, Reason};

pub struct Draft<'t> {
    pub sentences: &'t [Sentence<'t>],
    /// For each sentence, the position of the one that it stands under.
    pub parents: Vec<Option<usize>>,
    lines: Vec<Line<'t>>,
}

struct Line<'t> {
    /// The sentence without its list marker, as it will be sent.
    body: Cow<'t, str>,
    /// Why it goes, if it does.
    verdict: Option<Reason>,
    /// The examples that it lost.
    examples: Vec<String>,
}

impl<'t> Draft<'t> {
    pub fn new(sentences: &'t [Sentence<'t>]) -> Self {
        let line = |sentence: &Sentence<'t>| {
            let body = sentence.marker_and_body().1;
            Line {
                body: if sentence.is_verbatim() {
                    body.into()
                } else {
                    layout::unwrapped(body)
                },
                verdict: None,
                examples: Vec::new(),
            }
        };
        Self {
            sentences,
            parents: outline::parents(sentences),
            lines: sentences.iter().map(line).collect(),
        }
    }

    pub fn body(&self, at: usize) -> &str {
        &self.lines[at].body
    }

    /// The positions of the sentences that stay so far.
    pub fn kept(&self) -> Vec<usize> {
        (0..self.lines.len())
            .filter(|at| self.lines[*at].verdict.is_none())
            .collect()
    }

    /// The positions of the kept sentences that can be read alone: prose that stands under nothing,
    /// leads to nothing, and is not a bare line that may be a heading or an entry of a list.
    pub fn free_prose(&self) -> Vec<usize> {
        let is_free = |&at: &usize| {
            let (sentence, next) = (&self.sentences[at], self.sentences.get(at + 1));
            let is_finished = sentence.text.ends_with('.')
                || next.is_none_or(Sentence::opens_paragraph)
                    && (at == 0 || !sentence.opens_line() || sentence.opens_paragraph());
            sentence.kind == Kind::Prose
                && is_finished
                && !sentence.introduces()
                && self.parents[at].is_none()
                && self.parents.get(at + 1) != Some(&Some(at))
        };
        self.kept().into_iter().filter(is_free).collect()
    }

    pub fn cut(&mut self, at: usize, reason: Reason) {
        self.lines[at].verdict.get_or_insert(reason);
    }

    /// Gives a sentence the same words in another form.
    pub fn restyle(&mut self, at: usize, body: String) {
        self.lines[at].body = body.into();
    }

    /// Gives a sentence the `body` that is left of it without `example`.
    pub fn cut_example(&mut self, at: usize, example: String, body: String) {
        self.lines[at].examples.push(example);
        self.lines[at].body = body.into();
    }

    pub fn has_cuts(&self) -> bool {
        self.lines
            .iter()
            .any(|line| line.verdict.is_some() || !line.examples.is_empty())
    }

    /// The text that stays. What went is added to `cuts`.
    pub fn finish(self, cuts: &mut Cuts) -> String {
        let mut at = 0;
        // Neighbours that go for the same reason make one cut.
        for run in self
            .lines
            .chunk_by(|left, right| left.verdict == right.verdict)
        {
            if let Some(reason) = run[0].verdict {
                let gone = self.sentences[at..at + run.len()].iter();
                let gone: String = gone.flat_map(|it| [it.gap, it.text]).collect();
                cuts.add(gone.trim_start(), reason);
            } else {
                for example in run.iter().flat_map(|line| &line.examples) {
                    cuts.add(example, Reason::Example);
                }
            }
            at += run.len();
        }
        let bodies = self
            .lines
            .iter()
            .map(|line| line.verdict.is_none().then_some(&*line.body));
        layout::join(self.sentences, &self.parents, &Vec::from_iter(bodies))
    }
}
