//! Joins chosen sentences again, with the line breaks and indentation that mean something.

use std::borrow::Cow;

use super::sentences::{self, Kind, Sentence};
use super::words;

/// A sentence that was wrapped, on one line. A break before a capital may end a line of its own.
pub fn unwrapped(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\n', text.as_bytes()).is_none() {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for line in text.lines().map(str::trim) {
        if !out.is_empty() {
            let goes_on = sentences::breaks_off(&out)
                || !line.starts_with(['+', '-']) && !line.starts_with(char::is_uppercase);
            out.push(if goes_on { ' ' } else { '\n' });
        }
        out.push_str(line);
    }
    out.into()
}

/// Joins the sentences for which `kept` gives a text. That text has no list marker. A bullet
/// that `is_loose` may go on in the line of the remark before it.
pub fn join<'k>(
    sentences: &[Sentence],
    parents: &[Option<usize>],
    kept: impl Fn(usize) -> Option<&'k str>,
    is_loose: impl Fn(usize) -> bool,
) -> String {
    if let [only] = sentences {
        let text = kept(0).filter(|text| !text.is_empty());
        return text.map_or_else(String::new, |text| {
            [only.marker_and_body().0, text].concat()
        });
    }
    let mut out = String::with_capacity(sentences.iter().map(|it| it.text.len() + 1).sum());
    let mut depths = vec![0; sentences.len()];
    let mut items = vec![0; sentences.len()];
    for (sentence, parent) in sentences.iter().zip(parents) {
        if let (Kind::Item, Some(parent)) = (sentence.kind, parent) {
            items[*parent] += 1;
        }
    }
    let (mut is_new_line, mut is_new_paragraph) = (false, false);
    let mut last: Option<usize> = None;
    for (at, sentence) in sentences.iter().enumerate() {
        if let Some(parent) = parents[at] {
            depths[at] = depths[parent] + usize::from(sentences[parent].kind == Kind::Item);
        }
        is_new_line |= sentence.opens_line();
        is_new_paragraph |= sentence.opens_paragraph();
        let Some(text) = kept(at).filter(|text| !text.is_empty()) else {
            continue;
        };
        let follows_remark = |last: usize| {
            let line = parents[last]
                .filter(|it| {
                    sentences[*it].kind == Kind::Item && sentences[last].kind == Kind::Prose
                })
                .unwrap_or(last);
            parents[line] == parents[at] && (is_loose(line) || sentences[line].kind == Kind::Prose)
        };
        let joins_line = out.ends_with('.')
            && text.ends_with('.')
            && is_loose(at)
            && last.is_some_and(follows_remark);
        if let Some(last) = last.replace(at) {
            let joint = Joint {
                sentences,
                parents,
                last,
                next: at,
            };
            if !is_new_line || joins_line || joint.can_run_on(&out, text) {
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
        // One step is no list.
        let marker = sentence.marker_and_body().0;
        let is_only_step = marker == "1. " && parents[at].is_some_and(|it| items[it] == 1);
        if !(joins_line || is_only_step && out.is_empty()) {
            out.push_str(marker);
        }
        out.push_str(text);
    }
    out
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
        let is_labelled = words::spaced(after).take(3).any(|word| word.ends_with(':'));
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
