//! What the lossy levels keep of a text: chosen sentences, or all but the examples.

use super::clauses::Trimmed;
use super::examples::Keep;
use super::reading::Reading;
use super::sentences::{Kind, Sentence};
use super::topics::{self, Topic};
use super::{layout, outline};
use crate::Reason;
use crate::cuts::Cuts;

/// The sentences at the positions `chosen`, with only the examples to `keep`.
pub fn only(sentences: &[Sentence], chosen: &[usize], keep: Keep, cuts: &mut Cuts) -> String {
    let verdict = |at| (!chosen.contains(&at)).then_some(Reason::Level);
    shorten(sentences, keep, verdict, cuts).0
}

/// A whole text less its examples, if it has any to spare. The section of its first fence stays.
pub fn without_examples(sentences: &[Sentence], cuts: &mut Cuts) -> Option<String> {
    let parents = outline::parents(sentences);
    let mut sections: Vec<Option<usize>> = Vec::with_capacity(sentences.len());
    for (at, sentence) in sentences.iter().enumerate() {
        let opens = at > 0
            && sentence.introduces()
            && topics::of_label(&Reading::of(sentence.marker_and_body().1)) == Topic::Example;
        let outer = parents[at].and_then(|parent| sections[parent]);
        sections.push(outer.or(opens.then_some(at)));
    }
    let first_fence = sentences.iter().position(Sentence::is_verbatim);
    let spared = first_fence.and_then(|at| sections[at]);
    let verdict =
        |at: usize| (sections[at].is_some() && sections[at] != spared).then_some(Reason::Example);
    let (text, has_changed) = shorten(sentences, Keep::Nothing, verdict, cuts);
    has_changed.then_some(text)
}

/// The text less the sentences for which `verdict` gives a reason, and whether anything went.
fn shorten(
    sentences: &[Sentence],
    keep: Keep,
    verdict: impl Fn(usize) -> Option<Reason>,
    cuts: &mut Cuts,
) -> (String, bool) {
    let (mut texts, mut has_changed) = (Vec::with_capacity(sentences.len()), false);
    for (at, sentence) in sentences.iter().enumerate() {
        if let Some(reason) = verdict(at) {
            cuts.add_sentence(sentence, reason);
            texts.push(None);
            has_changed = true;
            continue;
        }
        let mut trimmed = Trimmed::new(sentence);
        if matches!(sentence.kind, Kind::Prose | Kind::Item) {
            trimmed.drop_examples(keep);
        }
        has_changed |= !trimmed.cuts.is_empty();
        cuts.add_parts(&trimmed.cuts);
        texts.push(Some(trimmed.text));
    }
    let parents = outline::parents(sentences);
    (
        layout::join(sentences, &parents, |at| texts[at].as_deref(), |_| false),
        has_changed,
    )
}
