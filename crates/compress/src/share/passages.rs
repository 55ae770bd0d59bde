//! Finds the passages that the texts of a list repeat, and that are worth a note.

use std::ops::Range;

use crate::FastMap;
use crate::text::outline;
use crate::text::sentences::{self, Kind};

/// Between two tools, a reference costs the reader more than it saves.
const MIN_TOOLS: usize = 3;
/// About what a reference and the marks around a note cost, in bytes of prose.
const REFERENCE_BYTES: usize = 16;
pub const MIN_PASSAGE_BYTES: usize = 2 * REFERENCE_BYTES;

/// How the list will be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// As definitions. Notes get letters.
    Definitions,
    /// As signatures, whose named types already share a parameter's whole text. Notes get numbers,
    /// so that both forms can stand in one prompt.
    Signatures,
    /// As signatures that a conversation's turn adds. Notes get that number and a letter, so that
    /// each turn's stand alone.
    Turn(usize),
}

/// One description in the list.
pub struct Text<'t> {
    pub tool: usize,
    /// Its place among the descriptions of the tool's schema. `None` for the tool's own.
    pub place: Option<usize>,
    pub value: &'t str,
}

/// Where a piece of text stands.
#[derive(Clone, Copy, Default, PartialEq)]
struct Uses {
    places: usize,
    tools: usize,
    last_tool: usize,
    /// Tells one set of places from another.
    sum_of_places: usize,
}

impl Uses {
    fn add(&mut self, place: usize, tool: usize) {
        self.tools += usize::from(self.places == 0 || self.last_tool != tool);
        self.places += 1;
        self.last_tool = tool;
        self.sum_of_places += place;
    }

    fn is_repeated(self) -> bool {
        self.tools >= MIN_TOOLS || (self.tools == 1 && self.places > 1)
    }

    fn pays(self, bytes: usize) -> bool {
        let saved = (self.places - 1) * bytes.saturating_sub(REFERENCE_BYTES);
        self.is_repeated() && bytes >= MIN_PASSAGE_BYTES && saved >= 4 * REFERENCE_BYTES
    }
}

/// Counts the uses of the `pieces` of each text.
fn count<'t>(texts: &[Text<'t>], pieces: &[Vec<Range<usize>>]) -> FastMap<&'t str, Uses> {
    let mut uses: FastMap<&str, Uses> = FastMap::default();
    for (place, (text, pieces)) in texts.iter().zip(pieces).enumerate() {
        for piece in pieces {
            uses.entry(&text.value[piece.clone()])
                .or_default()
                .add(place, text.tool);
        }
    }
    uses
}

/// For each text, the passages that are worth a note: all of a parameter's text, or else the
/// longest runs of sentences that always stand together.
pub fn find(texts: &[Text], form: Form) -> Vec<Vec<Range<usize>>> {
    let whole = |text: &Text| Vec::from_iter(text.place.map(|_| 0..text.value.len()));
    let wholes = count(texts, &texts.iter().map(whole).collect::<Vec<_>>());
    let parts = |text: &Text| match wholes.get(text.value).filter(|_| text.place.is_some()) {
        Some(uses) if form != Form::Definitions && uses.places > 1 => Vec::new(),
        Some(uses) if uses.pays(text.value.len()) => whole(text),
        _ => parts(text.value),
    };
    let mut runs: Vec<_> = texts.iter().map(parts).collect();
    let uses = count(texts, &runs);
    for (text, runs) in texts.iter().zip(&mut runs) {
        *runs = longest_runs(text, runs, &uses);
    }
    let uses = count(texts, &runs);
    for (text, runs) in texts.iter().zip(&mut runs) {
        runs.retain(|run| {
            uses.get(&text.value[run.clone()])
                .is_some_and(|it| it.pays(run.len()))
        });
    }
    runs
}

/// Joins the repeated `parts` of a text where they stand together in every text that has them.
fn longest_runs(
    text: &Text,
    parts: &[Range<usize>],
    uses: &FastMap<&str, Uses>,
) -> Vec<Range<usize>> {
    let mut repeated: Vec<(Range<usize>, Uses)> = Vec::new();
    for part in parts {
        let uses = uses
            .get(&text.value[part.clone()])
            .copied()
            .unwrap_or_default();
        let is_inside_last = repeated
            .last()
            .is_some_and(|(last, _)| part.start < last.end);
        if uses.is_repeated() && !is_inside_last {
            repeated.push((part.clone(), uses));
        }
    }
    // A tool is chosen by its description, which must say something itself.
    let covered: usize = repeated
        .iter()
        .map(|(part, _)| part.len() + "\n\n".len())
        .sum();
    let own = usize::from(text.place.is_none() && covered >= text.value.len());
    let runs = repeated[own..].chunk_by(|(left, left_uses), (right, right_uses)| {
        let is_bullet =
            text.value[..left.start].ends_with("- ") || text.value[..left.start].ends_with("* ");
        let between = &text.value[left.end..right.start];
        // A run that begins in a list goes on only to the next bullet.
        let expected = usize::from(is_bullet && between.contains('\n'));
        left_uses == right_uses && between.trim().len() == expected
    });
    runs.map(|run| run[0].0.start..run[run.len() - 1].0.end)
        .collect()
}

/// The parts of a text that can be read apart, each before those inside it: a sentence with all
/// that stands under it. Steps and the entries of a list of values are parts only together.
fn parts(text: &str) -> Vec<Range<usize>> {
    let sentences = sentences::split(text);
    let parents = outline::parents(&sentences);
    let (mut spans, mut end) = (Vec::with_capacity(sentences.len()), 0);
    for sentence in &sentences {
        end += sentence.gap.len() + sentence.text.len();
        spans.push(end - sentence.marker_and_body().1.len()..end);
    }
    for (at, parent) in parents.iter().enumerate().rev() {
        if let Some(parent) = parent {
            spans[*parent].end = spans[*parent].end.max(spans[at].end);
        }
    }
    let mut parts = Vec::with_capacity(spans.len());
    for (at, (sentence, mut span)) in sentences.iter().zip(spans).enumerate() {
        let is_apart = match sentence.kind {
            Kind::Item => sentence.is_remark(),
            _ => outline::closing_tag(sentence).is_none() || parents[at].is_none(),
        };
        if sentence.kind == Kind::Heading {
            span.start -= sentence.text.len() - sentence.marker_and_body().1.len();
        }
        // In "Values: 'a' - the first. 'b' - the second.", the list goes on in the next sentence.
        let is_entry = !sentence.opens_line() && sentence.text.starts_with(['\'', '"', '`']);
        match parts.last_mut() {
            Some(Range { end, .. }) if is_entry => *end = span.end.max(*end),
            _ if is_apart => parts.push(span),
            _ => {}
        }
    }
    parts
}
