//! A catalogue made ready for ranking.

use std::collections::HashMap;
use std::sync::Arc;

use crate::bm25::Bm25;
use crate::family::{families, preambles};
use crate::lexicon::Meaning;
use crate::naming::Spelling;
use crate::prior::priors;
use crate::words::hash;
use crate::{Namespaces, Terms};

/// A catalogue made ready for ranking.
///
/// Inside, tools stand in slots in the order of their names, so that neither a tie nor the rounding
/// of a sum can depend on the order in which a client lists them.
#[derive(Debug)]
pub struct Index {
    pub(crate) tools: Vec<Arc<Terms>>,
    /// Each slot's position in the catalogue.
    pub(crate) positions: Vec<usize>,
    /// Each position's slot.
    pub(crate) slots: Vec<usize>,
    pub(crate) bm25: Bm25,
    /// Each slot's family, as the slot of its first member.
    pub(crate) families: Vec<usize>,
    /// Whether each slot is the only one of its family.
    pub(crate) is_alone: Vec<bool>,
    /// The length of what stands before each slot's short name.
    pub(crate) prefixes: Vec<usize>,
    pub(crate) spellings: Vec<Spelling>,
    pub(crate) meanings: Vec<Meaning>,
    /// Each slot's log odds before a turn is read.
    pub(crate) priors: Vec<f32>,
    /// Pairs of slots where the first tool's text names the second, as in "call `resolve_id`
    /// first".
    pub(crate) references: Vec<(usize, usize)>,
    /// The length of each slot's preamble.
    preambles: Vec<usize>,
}

impl Index {
    /// Indexes a catalogue. `namespaces` must come from the same tools in the same order.
    pub fn new(tools: &[Arc<Terms>], namespaces: &Namespaces) -> Index {
        let mut positions: Vec<_> = (0..tools.len()).collect();
        positions.sort_by_key(|&tool| (&tools[tool].name, &tools[tool].description));
        let mut slots = vec![0; tools.len()];
        for (slot, &tool) in positions.iter().enumerate() {
            slots[tool] = slot;
        }
        let tools: Vec<_> = positions
            .iter()
            .map(|&tool| Arc::clone(&tools[tool]))
            .collect();

        let preambles = preambles(&tools);
        let (mut family_keys, mut names, mut scopes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut prefixes, mut spellings) = (Vec::new(), Vec::new());
        for (slot, &tool) in positions.iter().enumerate() {
            let (name, namespace) = (&tools[slot].name, namespaces.of(tool));
            family_keys.push(match preambles[slot] {
                "" => namespace,
                preamble => Some(preamble),
            });
            let short = namespaces.short_name(tool).unwrap_or(name);
            names.push([hash(name), hash(short)]);
            spellings.push(Spelling::of(name, short));
            prefixes.push(name.len().saturating_sub(short.len()));
            scopes.push(namespace);
        }
        let families = families(family_keys.into_iter());
        let mut is_alone = vec![true; tools.len()];
        for (slot, &first) in families.iter().enumerate().filter(|(a, b)| a != *b) {
            (is_alone[slot], is_alone[first]) = (false, false);
        }
        let traits = Vec::from_iter(tools.iter().map(|tool| &tool.traits));
        let meanings = tools.iter().zip(&preambles);
        Index {
            meanings: meanings.map(|(tool, it)| tool.meaning(it.len())).collect(),
            priors: priors(&traits, &families),
            is_alone,
            references: references(&tools, &names, &scopes),
            preambles: preambles.iter().map(|preamble| preamble.len()).collect(),
            bm25: Bm25::new(&tools),
            tools,
            positions,
            slots,
            families,
            prefixes,
            spellings,
        }
    }

    /// The memory that this holds, in bytes, without the [`Terms`] that it shares with its maker.
    pub fn weight(&self) -> usize {
        let each_tool = size_of::<Arc<Terms>>() + size_of::<[usize; 10]>() + size_of::<Meaning>();
        size_of::<Index>()
            + self.tools.len() * each_tool
            + size_of_val(&*self.references)
            + self.bm25.weight()
    }

    /// The text to embed for each tool, in the catalogue's order.
    pub fn embedding_texts(&self) -> Vec<String> {
        self.slots
            .iter()
            .map(|&slot| self.tools[slot].embedding_text(self.preambles[slot]))
            .collect()
    }
}

/// A full name refers to its tool from anywhere; a short name only from within its namespace.
fn references(
    tools: &[Arc<Terms>],
    names: &[[u64; 2]],
    namespaces: &[Option<&str>],
) -> Vec<(usize, usize)> {
    let mut named = HashMap::new();
    for (slot, (&[full, short], &namespace)) in names.iter().zip(namespaces).enumerate() {
        named.insert((namespace, short), slot);
        named.insert((None, full), slot);
    }
    let mut references = Vec::new();
    for (slot, (tool, &namespace)) in tools.iter().zip(namespaces).enumerate() {
        for &mention in &tool.mentions {
            let meant = named
                .get(&(namespace, mention))
                .or_else(|| named.get(&(None, mention)));
            if let Some(&to) = meant
                && to != slot
            {
                references.push((slot, to));
            }
        }
    }
    references
}
