//! What it takes to hide a catalogue's tools and find them again: the search index, and the
//! directory that the group stage makes for the model.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use toolgate_config::Profile;
use toolgate_embed::Embedder;
use toolgate_select::{Index, Listed, Namespaces, default_directory_budget, directory};
use toolgate_tokens::count_tokens;

use super::{Catalogue, Notes, Shrunk, shrunk::Entry, way_out::is_way_out};

pub struct Finder {
    pub index: Index,
    pub namespaces: Namespaces,
    /// The names of the tools that may be hidden, as the model reads them.
    pub directory: String,
    /// Whether the tools repeat so much that a turn's picks state it once. It then counts against none of them.
    pub shares_text: bool,
    /// The tokens that each tool takes natively, and as a signature line.
    pub native_costs: Vec<u32>,
    pub signature_costs: Vec<u32>,
    /// The same in `tools`, where a pick has its whole text.
    pub listed_costs: Vec<u32>,
    /// The same in short. Empty if the profile has no short picks.
    pub short_costs: Vec<u32>,
    pub hideable: Hideable,
    vectors: OnceLock<Vec<Arc<[f32]>>>,
    first_embedded: OnceLock<Instant>,
}

/// The tools that retrieval may hide: how many, and their tokens in each form.
#[derive(Default)]
pub struct Hideable {
    pub count: u64,
    pub original: u64,
    pub native: u64,
    pub signatures: u64,
    /// The tokens of the other tools that the model sees.
    pub others: u64,
    pub is_beside_core_tools: bool,
}

impl Hideable {
    fn of(
        catalogue: &Catalogue,
        entries: &[Entry],
        order: &[usize],
        sized: &[&Shrunk],
    ) -> Hideable {
        let mut sizes = Hideable::default();
        for &position in order {
            let (tool, entry) = (&catalogue.tools[position], &entries[position]);
            sizes.is_beside_core_tools |= entry.is_core && !is_way_out(tool);
            if !entry.is_fixed && !entry.is_always_offered {
                sizes.count += 1;
                sizes.original += u64::from(tool.tokens);
                sizes.native += u64::from(sized[position].tokens);
                sizes.signatures += u64::from(sized[position].signature().1);
            } else if !tool.definition.deferred {
                sizes.others += u64::from(entry.shrunk.tokens);
            }
        }
        sizes
    }
}

impl Finder {
    pub(super) fn new(
        catalogue: &Catalogue,
        profile: &Profile,
        entries: &[Entry],
        order: &[usize],
        notes: Option<&Notes>,
        is_routed: bool,
    ) -> Finder {
        let names: Vec<&str> = catalogue.tools.iter().map(|tool| tool.name()).collect();
        let namespaces =
            Namespaces::find(&names, |name| profile.namespace_mappings.namespace_of(name));
        let terms: Vec<_> = catalogue.tools.iter().map(|tool| tool.terms()).collect();

        // The directory names every tool that may be hidden, not only those that are. It is then the same in every
        // conversation, and the provider can cache it.
        let may_be_hidden = |&tool: &usize| {
            let (original, entry) = (&catalogue.tools[tool], &entries[tool]);
            let listed = Listed {
                tool,
                name: original.name(),
                description: original.description(),
            };
            (!entry.is_fixed && (is_routed || !entry.is_core)).then_some(listed)
        };
        let listed: Vec<Listed> = order.iter().filter_map(may_be_hidden).collect();
        let grouping = profile.grouping.as_ref();
        let budget = grouping
            .and_then(|it| it.index_token_budget)
            .unwrap_or(default_directory_budget(catalogue.tokens));
        let is_grouped = grouping.is_some_and(|grouping| listed.len() > grouping.min_tools);
        let directory = directory(
            &listed,
            is_grouped.then_some(&namespaces),
            budget,
            count_tokens,
        );

        let sized = |tool: usize| notes.map_or(&*entries[tool].shrunk, |notes| notes.shrunk(tool));
        let sized: Vec<&Shrunk> = (0..entries.len()).map(sized).collect();
        let has_short_picks = profile.retrieve.as_ref().is_some_and(|it| it.short_picks);
        let shortened = entries.iter().filter(|_| has_short_picks);
        Finder {
            short_costs: shortened.map(|entry| entry.shrunk.short().1).collect(),
            shares_text: notes.is_some(),
            index: Index::new(&terms, &namespaces),
            directory,
            namespaces,
            listed_costs: entries.iter().map(|it| it.shrunk.tokens).collect(),
            native_costs: sized.iter().map(|it| it.tokens).collect(),
            signature_costs: sized.iter().map(|it| it.signature().1).collect(),
            hideable: Hideable::of(catalogue, entries, order, &sized),
            vectors: OnceLock::new(),
            first_embedded: OnceLock::new(),
        }
    }

    /// The tools' embeddings. Requests wait for them until `wait` after the first one asked, and no longer.
    pub async fn vectors(
        &self,
        embedder: &Embedder,
        wait: Duration,
    ) -> Result<&[Arc<[f32]>], toolgate_embed::Error> {
        if let Some(vectors) = self.vectors.get() {
            return Ok(vectors);
        }
        let wait = wait.saturating_sub(self.first_embedded.get_or_init(Instant::now).elapsed());
        let vectors = embedder.embed(&self.index.embedding_texts(), wait).await?;
        Ok(self.vectors.get_or_init(|| vectors))
    }
}
