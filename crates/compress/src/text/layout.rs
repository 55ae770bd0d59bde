//! Joins chosen sentences again, with the line breaks and indentation that mean something.

use std::borrow::Cow;

use super::sentences::{self, Kind, Sentence};

/// A sentence that was wrapped, on one line. A break before a capital, or among short lines with no
/// stop, may end an entry of a list, and stays.
pub fn unwrapped(text: &str) -> Cow<'_, str> {
    const FULL_LINE_BYTES: usize = 50;
    if !text.contains('\n') {
        return text.into();
    }
    let (mut out, mut last) = (String::with_capacity(text.len()), "");
    for line in text.lines().map(str::trim) {
        if !out.is_empty() {
            let is_prose = last.len() >= FULL_LINE_BYTES || text.ends_with('.');
            let was_wrapped = is_prose && line.starts_with(char::is_lowercase);
            out.push(if was_wrapped || sentences::breaks_off(last) {
                ' '
            } else {
                '\n'
            });
        }
        out.push_str(line);
        last = line;
    }
    out.into()
}

/// Joins the sentences that have a body in `bodies`. A body has no list marker.
pub fn join(sentences: &[Sentence], parents: &[Option<usize>], bodies: &[Option<&str>]) -> String {
    let mut out = String::with_capacity(sentences.iter().map(|it| it.text.len() + 1).sum());
    let depths = depths(sentences);
    let (mut is_new_line, mut is_new_paragraph) = (false, false);
    let mut last: Option<usize> = None;
    for (at, sentence) in sentences.iter().enumerate() {
        is_new_line |= sentence.opens_line();
        is_new_paragraph |= sentence.opens_paragraph();
        let Some(body) = bodies[at].filter(|body| !body.is_empty()) else {
            continue;
        };
        if let Some(last) = last.replace(at) {
            let joint = Joint {
                sentences,
                parents,
                last,
                next: at,
            };
            if !is_new_line || (depths[last] == depths[at] && joint.can_run_on(&out, body)) {
                let is_spaced = is_new_line || !sentence.gap.is_empty();
                out.push_str(if is_spaced { " " } else { "" });
            } else if sentence.is_verbatim() {
                out.push('\n');
                out.push_str(sentence.gap.rsplit('\n').next().unwrap_or_default());
            } else {
                let breaks = 1 + usize::from(is_new_paragraph && joint.needs_blank_line(&out));
                out.extend(std::iter::repeat_n('\n', breaks));
                out.extend(std::iter::repeat_n(' ', depths[at]));
            }
        }
        (is_new_line, is_new_paragraph) = (false, false);
        out.extend([sentence.marker_and_body().0, body]);
    }
    out
}

/// How many steps each sentence's line is indented by. One space for each says as much as four.
fn depths(sentences: &[Sentence]) -> Vec<usize> {
    // A docstring's first line lacks the margin that all its others have.
    let later_lines = sentences.iter().skip(1).filter(|it| it.opens_line());
    let margin = later_lines.map(Sentence::indent).min().unwrap_or(0);
    let mut steps: Vec<usize> = Vec::new();
    let depth = |(at, sentence): (usize, &Sentence)| {
        if at > 0 && sentence.opens_line() {
            steps.truncate(steps.partition_point(|step| *step < sentence.indent()));
            steps.extend((sentence.indent() > margin).then_some(sentence.indent()));
        }
        steps.len()
    };
    sentences.iter().enumerate().map(depth).collect()
}

/// Two sentences that stay, with a line break and nothing that stays between them.
struct Joint<'j> {
    sentences: &'j [Sentence<'j>],
    parents: &'j [Option<usize>],
    last: usize,
    next: usize,
}

impl Joint<'_> {
    fn is_prose(&self, at: usize) -> bool {
        self.sentences[at].kind == Kind::Prose
    }

    fn is_free_prose(&self, at: usize) -> bool {
        self.is_prose(at) && self.parents[at].is_none()
    }

    /// Whether a space does as well as the line break between `before` and `after`.
    fn can_run_on(&self, before: &str, after: &str) -> bool {
        let is_labelled = after.split(' ').take(3).any(|word| word.ends_with(':'));
        let is_plain =
            after.starts_with(char::is_uppercase) && after.ends_with('.') && !is_labelled;
        is_plain
            && before.ends_with('.')
            && self.is_free_prose(self.last)
            && self.is_free_prose(self.next)
    }

    /// Only a blank line ends unfenced code, a section without bullets, or a line without a stop.
    fn needs_blank_line(&self, before: &str) -> bool {
        let (last, next) = (&self.sentences[self.last], &self.sentences[self.next]);
        let is_lead_in = |at: usize| self.is_prose(at) && self.sentences[at].introduces();
        let leaves_section = self.is_prose(self.last)
            && self.parents[self.last].is_some_and(is_lead_in)
            && self.is_free_prose(self.next)
            && !next.is_label();
        let has_no_stop = last.kind != Kind::Heading && !before.ends_with(['.', ':', '>', '`']);
        let is_sentence = next.kind == Kind::Prose && !next.introduces() && !next.is_label();
        last.kind == Kind::Code || leaves_section || (has_no_stop && is_sentence)
    }
}
