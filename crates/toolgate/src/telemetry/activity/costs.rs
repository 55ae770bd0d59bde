//! What each tool has cost, and how often it was called. Counts are kept by catalogue and position, and are filed
//! under the tools' names only when a catalogue falls out of use or the dashboard asks.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use serde::Serialize;

use crate::{
    pipeline::{Compiled, Place, Reason, Tools},
    rounds::Outcome,
    store::Digest,
};

const MAX_CATALOGUES: usize = 64;
const MAX_CATALOGUE_BYTES: usize = 4 << 20;
const MAX_NAMES: usize = 8192;
const MAX_NAME_BYTES: usize = 128;

/// The little that is kept of a compiled catalogue: a row for each tool.
pub(super) struct ToolSizes {
    pub rows: Vec<Row>,
    pub weight: usize,
}

pub(super) struct Row {
    pub name: Arc<str>,
    pub tokens: u32,
    pub compressed_tokens: u32,
    is_duplicate: bool,
}

#[derive(Clone, Default)]
pub(super) struct Costs {
    /// The most recently used comes last.
    catalogues: Vec<CatalogueCounts>,
    retired: Arc<HashMap<Arc<str>, ToolCost>>,
    clock: u64,
}

#[derive(Clone)]
struct CatalogueCounts {
    /// The catalogue and its profile.
    key: (Digest, Digest),
    sizes: Arc<ToolSizes>,
    requests: u64,
    hidden: Vec<u64>,
    calls: Vec<u64>,
    last_seen: u64,
}

/// One tool, over every catalogue that it came in.
#[derive(Clone, Default, Serialize)]
pub struct ToolCost {
    pub name: Arc<str>,
    /// The size of its latest definition, as it came and as compressed.
    tokens: u32,
    compressed_tokens: u32,
    /// The requests that brought it, and those in which the model saw it.
    requests: u64,
    offered: u64,
    tokens_received: u64,
    tokens_sent: u64,
    pub calls: u64,
    /// With a shared store, the calls of the last 30 days through any replica.
    pub calls_on_all_replicas: Option<i64>,
    #[serde(skip)]
    last_seen: u64,
}

pub(super) fn short_name(name: &str) -> &str {
    name.get(..name.floor_char_boundary(MAX_NAME_BYTES))
        .unwrap_or_default()
}

impl ToolSizes {
    /// `is_original` if the tools went as they came, whatever was planned.
    fn of(tools: &Tools, is_original: bool) -> ToolSizes {
        let Compiled {
            catalogue,
            tools: entries,
            ..
        } = &*tools.compiled;
        let rows = catalogue
            .tools
            .iter()
            .zip(entries)
            .zip(&tools.offer.slots)
            .map(|((tool, entry), slot)| Row {
                name: short_name(tool.name()).into(),
                tokens: tool.tokens,
                compressed_tokens: if is_original {
                    tool.tokens
                } else {
                    entry.shrunk.tokens
                },
                is_duplicate: slot.reason == Reason::Duplicate && !is_original,
            });
        ToolSizes::new(rows.collect())
    }

    fn new(rows: Vec<Row>) -> ToolSizes {
        // Besides the row: the name's reference counts, and the counts's two counters.
        ToolSizes {
            weight: rows
                .iter()
                .map(|row| size_of::<Row>() + 32 + row.name.len())
                .sum(),
            rows,
        }
    }
}

impl Costs {
    /// Counts a request, and returns the sizes of its catalogue.
    pub fn count(&mut self, outcome: &Outcome) -> Option<Arc<ToolSizes>> {
        let (tools, calls) = (outcome.known_tools()?, &outcome.calls);
        let (catalogue, is_original) = (&tools.compiled.catalogue, outcome.tools().is_none());
        let profile = if is_original {
            Digest::default()
        } else {
            tools.compiled.profile.fingerprint()
        };
        let mut counts = self.take((catalogue.id, profile), || {
            ToolSizes::of(tools, is_original)
        });
        // What the upstream refuses costs nothing.
        let is_dry_run = outcome
            .group
            .as_ref()
            .is_some_and(|it| it.provider.is_none());
        let is_paid_for = is_dry_run || outcome.was_answered();
        counts.requests += u64::from(is_paid_for);
        if is_paid_for && !tools.offer.is_whole && !is_original {
            for (hidden, slot) in counts.hidden.iter_mut().zip(&tools.offer.slots) {
                *hidden += u64::from(slot.place == Place::Hidden);
            }
        }
        for tool in calls
            .iter()
            .filter_map(|(name, _)| catalogue.position(name))
        {
            counts
                .calls
                .get_mut(tool)
                .into_iter()
                .for_each(|calls| *calls += 1);
        }
        let sizes = counts.sizes.clone();
        self.catalogues.push(counts);
        Some(sizes)
    }

    /// Takes out a catalogue's counts or makes room for a new one.
    fn take(
        &mut self,
        key: (Digest, Digest),
        sizes: impl FnOnce() -> ToolSizes,
    ) -> CatalogueCounts {
        self.clock += 1;
        if let Some(position) = self.catalogues.iter().rposition(|counts| counts.key == key) {
            let counts = self.catalogues.remove(position);
            return CatalogueCounts {
                last_seen: self.clock,
                ..counts
            };
        }
        let sizes = Arc::new(sizes());
        let mut weight = sizes.weight
            + self
                .catalogues
                .iter()
                .map(|counts| counts.sizes.weight)
                .sum::<usize>();
        while self.catalogues.len() >= MAX_CATALOGUES
            || (weight > MAX_CATALOGUE_BYTES && !self.catalogues.is_empty())
        {
            let oldest = self.catalogues.remove(0);
            weight -= oldest.sizes.weight;
            self.retire(&oldest);
        }
        let zeros = vec![0; sizes.rows.len()];
        CatalogueCounts {
            key,
            sizes,
            requests: 0,
            hidden: zeros.clone(),
            calls: zeros,
            last_seen: self.clock,
        }
    }

    fn retire(&mut self, counts: &CatalogueCounts) {
        let retired = Arc::make_mut(&mut self.retired);
        counts.file_under_names(retired);
        if retired.len() > MAX_NAMES {
            let mut tools: Vec<_> = std::mem::take(retired).into_iter().collect();
            tools.select_nth_unstable_by_key(MAX_NAMES / 2, |(_, tool)| Reverse(tool.last_seen));
            retired.extend(tools.into_iter().take(MAX_NAMES / 2));
        }
    }

    /// The costliest come first.
    pub fn by_name(self) -> Vec<ToolCost> {
        let mut tools = Arc::unwrap_or_clone(self.retired);
        self.catalogues
            .iter()
            .for_each(|counts| counts.file_under_names(&mut tools));
        let mut tools: Vec<ToolCost> = tools.into_values().collect();
        let cost = |tool: &ToolCost| (tool.tokens_sent, tool.tokens_received);
        tools.sort_unstable_by(|a, b| cost(b).cmp(&cost(a)).then_with(|| a.name.cmp(&b.name)));
        tools
    }
}

impl CatalogueCounts {
    fn file_under_names(&self, tools: &mut HashMap<Arc<str>, ToolCost>) {
        if self.requests == 0 {
            return;
        }
        let rows = self.sizes.rows.iter().zip(&self.hidden).zip(&self.calls);
        for ((row, hidden), calls) in rows.filter(|((row, _), _)| !row.name.is_empty()) {
            let new = || ToolCost {
                name: row.name.clone(),
                ..ToolCost::default()
            };
            let tool = tools.entry(row.name.clone()).or_insert_with(new);
            tool.tokens_received += self.requests * u64::from(row.tokens);
            tool.calls += calls;
            if !row.is_duplicate {
                let offered = self.requests - hidden;
                (tool.tokens, tool.compressed_tokens) = (row.tokens, row.compressed_tokens);
                tool.requests += self.requests;
                tool.offered += offered;
                tool.tokens_sent += offered * u64::from(row.compressed_tokens);
                tool.last_seen = self.last_seen;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(costs: &mut Costs, catalogue: u32, names: impl Iterator<Item = String>) {
        let row = |name: String| Row {
            name: name.into(),
            tokens: 10,
            compressed_tokens: 4,
            is_duplicate: false,
        };
        let key = blake3::hash(&catalogue.to_le_bytes()).into();
        let counts = costs.take((key, key), || ToolSizes::new(names.map(row).collect()));
        let requests = counts.requests + 1;
        costs
            .catalogues
            .push(CatalogueCounts { requests, ..counts });
    }

    #[test]
    fn ever_new_catalogues_take_bounded_memory_and_a_shared_tool_keeps_its_count() {
        let mut costs = Costs::default();
        for catalogue in 0..300 {
            let own = (0..if catalogue < 200 { 100 } else { 1000 })
                .map(|tool| format!("{catalogue:050}_{tool}"));
            count(&mut costs, catalogue, own.chain(["shared".to_owned()]));
            assert!(costs.catalogues.len() <= MAX_CATALOGUES && costs.retired.len() <= MAX_NAMES);
            assert!(
                costs
                    .catalogues
                    .iter()
                    .map(|counts| counts.sizes.weight)
                    .sum::<usize>()
                    <= MAX_CATALOGUE_BYTES
            );
        }
        let costliest = &costs.by_name()[0];
        assert_eq!(
            (&*costliest.name, costliest.requests, costliest.tokens_sent),
            ("shared", 300, 1200)
        );
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        assert_eq!(short_name(&"語".repeat(100)), "語".repeat(42));
    }
}
