//! Cuts the sentences that are said elsewhere in their tool.
//!
//! A sentence goes only if each of its words is accounted for. It stays if it picks among the things
//! that the names allow, as "The ID of the issue" does for the `id` of `list_issue_comments`; if it
//! gives only some of the schema's values; and if another sentence has its words in another order.
//! Nothing is cut from a list, from under a heading or a lead-in, or from a block of code.

use std::collections::HashSet;

use super::draft::Draft;
use super::known::Known;
use super::sentences::Sentence;
use super::words;
use crate::cuts::Reason;

/// Cuts from a parameter's text what its name and its schema say.
pub fn cut_known(draft: &mut Draft, known: &Known) {
    // After a sentence on something else, "Required." may be about that.
    let mut is_about_parameter = true;
    let mut last = None;
    for at in draft.free_prose() {
        let follows_last = at.checked_sub(1) == last.replace(at);
        is_about_parameter =
            draft.sentences[at].opens_paragraph() || (is_about_parameter && follows_last);
        let is_setting = words::split(draft.body(at))
            .take(2)
            .any(|it| words::is_any(it, &["default", "defaults"]));
        match known.says(draft.body(at)) {
            Some(reason) if is_about_parameter || (is_setting && reason == Reason::Schema) => {
                draft.cut(at, reason)
            }
            _ => is_about_parameter = false,
        }
    }
}

/// What the texts of a tool's parameters say, each sentence with its parameter's name before it.
#[derive(Default)]
pub struct Said(HashSet<Vec<String>>);

impl Said {
    /// Adds the first sentence that stays of the text of `name`. A later one may hold only in the
    /// case that the first describes.
    pub fn add(&mut self, name: &str, draft: &Draft) {
        let first = draft.kept().first().copied();
        if let Some(at) = first.filter(|at| draft.free_prose().contains(at)) {
            let sentence = words::wording(draft.body(at));
            self.0.insert([vec![name.to_owned()], sentence].concat());
        }
    }

    /// Cuts from a description each sentence such as "The path must be absolute", where `path` has
    /// "Must be absolute". The sentences at `leading` stay, and so does one that the next may point
    /// back at.
    pub fn cut_repeats(&self, draft: &mut Draft, leading: &[usize]) {
        for at in draft.free_prose() {
            let ends_paragraph = draft
                .sentences
                .get(at + 1)
                .is_none_or(Sentence::opens_paragraph);
            if ends_paragraph
                && !leading.contains(&at)
                && self.0.contains(&words::wording(draft.body(at)))
            {
                draft.cut(at, Reason::Repeat);
            }
        }
    }
}
