//! What only the whole catalogue can tell: which sentences of a description set its tool apart.

use std::collections::HashSet;

use foldhash::fast::RandomState;

use crate::json::MAX_BYTES;
use crate::text::sentences::{self, Sentence};
use crate::text::words;
use crate::{FastMap, Tool};

/// A sentence in this many different descriptions is boilerplate.
const BOILERPLATE_USES: usize = 5;

pub struct Catalogue<'a> {
    /// Each tool's sentences.
    descriptions: Vec<Vec<Sentence<'a>>>,
    /// In how many different descriptions each sentence stands.
    sentence_uses: FastMap<&'a str, usize>,
    /// The same for words. Only counted for tf-idf.
    word_uses: Option<FastMap<String, usize>>,
}

impl<'a> Catalogue<'a> {
    pub fn new(tools: &'a [Tool], tfidf: bool) -> Self {
        let mut catalogue = Self {
            descriptions: Vec::new(),
            sentence_uses: FastMap::default(),
            word_uses: tfidf.then(FastMap::default),
        };
        let mut seen = HashSet::with_hasher(RandomState::default());
        for tool in tools {
            let text = tool
                .description
                .as_deref()
                .filter(|text| text.len() <= MAX_BYTES)
                .unwrap_or_default();
            let sentences = sentences::split(text);
            if seen.insert(text) {
                let mut distinct: Vec<_> = sentences.iter().map(|sentence| sentence.text).collect();
                distinct.sort_unstable();
                distinct.dedup();
                distinct
                    .into_iter()
                    .for_each(|text| *catalogue.sentence_uses.entry(text).or_default() += 1);
                if let Some(uses) = &mut catalogue.word_uses {
                    distinct_words(text)
                        .into_iter()
                        .for_each(|stem| *uses.entry(stem).or_default() += 1);
                }
            }
            catalogue.descriptions.push(sentences);
        }
        catalogue
    }

    pub fn sentences(&self, index: usize) -> &[Sentence<'a>] {
        self.descriptions.get(index).map_or(&[], Vec::as_slice)
    }

    /// The positions of the sentences that say what the tool at `index` does.
    ///
    /// That is its first sentence, past headings and boilerplate. When another tool opens the same
    /// way, the first sentence of its own is added; with tf-idf, so is the one whose words are
    /// rarest in the catalogue.
    pub fn leading_sentences(&self, index: usize) -> Vec<usize> {
        let Some(sentences) = self.descriptions.get(index) else {
            return Vec::new();
        };
        let prose = || {
            let all = sentences.iter().enumerate();
            all.filter(|(_, sentence)| !sentence.is_verbatim() && !sentence.is_label())
        };
        let first_used_by_under = |limit: usize| {
            let uses =
                |sentence: &Sentence| self.sentence_uses.get(sentence.text).copied().unwrap_or(0);
            prose()
                .find(|(_, sentence)| uses(sentence) < limit)
                .map(|(position, _)| position)
        };
        let first = first_used_by_under(BOILERPLATE_USES)
            .or(first_used_by_under(usize::MAX))
            .unwrap_or(0);
        let mut leading = vec![first];
        leading.extend(first_used_by_under(2).filter(|&own| own != first));
        if let Some(uses) = &self.word_uses {
            let others = prose().filter(|(position, _)| !leading.contains(position));
            let scored = others
                .map(|(position, sentence)| (self.distinctiveness(sentence.text, uses), position));
            let best = scored
                .filter(|(score, _)| *score > 0.0)
                .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
            leading.extend(best.map(|(_, position)| position));
        }
        leading
    }

    /// The summed inverse document frequency of a sentence's words, damped so that length alone
    /// does not win.
    fn distinctiveness(&self, sentence: &str, uses: &FastMap<String, usize>) -> f64 {
        let stems = distinct_words(sentence);
        let tools = self.descriptions.len() as f64;
        let idf = |stem: &String| (tools / uses.get(stem).copied().unwrap_or(1) as f64).ln();
        stems.iter().map(idf).sum::<f64>() / (stems.len().max(1) as f64).sqrt()
    }
}

/// The words of `text` that could tell one tool from another, each once.
fn distinct_words(text: &str) -> Vec<String> {
    // Shorter words are mostly grammar.
    let telling = words::split(text).filter(|word| word.len() > 3);
    let mut stems: Vec<_> = telling.map(words::stem).collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}
