//! What each tool has cost, and how often it was called. Counts are kept by catalogue and position, and are filed
//! under the tools' names only when a catalogue falls out of use or the dashboard asks.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use serde::Serialize;

use crate::{
    catalog::{Compiled, Digest},
    plan::{Place, Reason, Tools},
    telemetry::CallCheck,
};

const MAX_CATALOGS: usize = 64;
const MAX_CATALOG_BYTES: usize = 4 << 20;
const MAX_NAMES: usize = 8192;
const MAX_NAME_BYTES: usize = 128;

/// The little that is kept of a compiled catalogue: a row for each tool.
pub(super) struct Sheet {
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
    catalogs: Vec<Ledger>,
    retired: Arc<HashMap<Arc<str>, ToolCost>>,
    clock: u64,
}

#[derive(Clone)]
struct Ledger {
    /// The catalogue and its profile.
    key: (Digest, Digest),
    sheet: Arc<Sheet>,
    requests: u64,
    hidden: Vec<u64>,
    calls: Vec<u64>,
    last_seen: u64,
}

/// One tool, over every catalogue that it came in.
#[derive(Clone, Default, Serialize)]
pub struct ToolCost {
    name: Arc<str>,
    /// The size of its latest definition, as it came and as compressed.
    tokens: u32,
    compressed_tokens: u32,
    /// The requests that brought it, and those in which the model saw it.
    requests: u64,
    offered: u64,
    tokens_received: u64,
    tokens_sent: u64,
    pub calls: u64,
    #[serde(skip)]
    last_seen: u64,
}

pub(super) fn short_name(name: &str) -> &str {
    name.get(..name.floor_char_boundary(MAX_NAME_BYTES))
        .unwrap_or_default()
}

impl Sheet {
    fn of(tools: &Tools) -> Sheet {
        let Compiled {
            catalog,
            tools: entries,
            ..
        } = &*tools.compiled;
        let rows = catalog
            .tools
            .iter()
            .zip(entries)
            .zip(&tools.offer.slots)
            .map(|((tool, entry), slot)| Row {
                name: short_name(tool.name()).into(),
                tokens: tool.tokens,
                compressed_tokens: entry.shrunk.tokens,
                is_duplicate: slot.reason == Reason::Duplicate,
            });
        Sheet::new(rows.collect())
    }

    fn new(rows: Vec<Row>) -> Sheet {
        // Besides the row: the name's reference counts, and the ledger's two counters.
        Sheet {
            weight: rows
                .iter()
                .map(|row| size_of::<Row>() + 32 + row.name.len())
                .sum(),
            rows,
        }
    }
}

impl Costs {
    /// Counts a request, and returns the sheet of its catalogue.
    pub fn count(&mut self, tools: &Tools, calls: &[(String, CallCheck)]) -> Arc<Sheet> {
        let catalog = &tools.compiled.catalog;
        let mut ledger = self.take((catalog.id, tools.compiled.profile.fingerprint()), || {
            Sheet::of(tools)
        });
        if !tools.offer.is_whole {
            for (hidden, slot) in ledger.hidden.iter_mut().zip(&tools.offer.slots) {
                *hidden += u64::from(slot.place == Place::Hidden);
            }
        }
        for tool in calls.iter().filter_map(|(name, _)| catalog.position(name)) {
            ledger
                .calls
                .get_mut(tool)
                .into_iter()
                .for_each(|calls| *calls += 1);
        }
        let sheet = ledger.sheet.clone();
        self.catalogs.push(ledger);
        sheet
    }

    /// Takes out a catalogue's ledger with one more request in it, or makes room for a new one.
    fn take(&mut self, key: (Digest, Digest), sheet: impl FnOnce() -> Sheet) -> Ledger {
        self.clock += 1;
        if let Some(position) = self.catalogs.iter().rposition(|ledger| ledger.key == key) {
            let ledger = self.catalogs.remove(position);
            return Ledger {
                requests: ledger.requests + 1,
                last_seen: self.clock,
                ..ledger
            };
        }
        let sheet = Arc::new(sheet());
        let mut weight = sheet.weight
            + self
                .catalogs
                .iter()
                .map(|ledger| ledger.sheet.weight)
                .sum::<usize>();
        while self.catalogs.len() >= MAX_CATALOGS
            || (weight > MAX_CATALOG_BYTES && !self.catalogs.is_empty())
        {
            let oldest = self.catalogs.remove(0);
            weight -= oldest.sheet.weight;
            self.retire(&oldest);
        }
        let zeros = vec![0; sheet.rows.len()];
        Ledger {
            key,
            sheet,
            requests: 1,
            hidden: zeros.clone(),
            calls: zeros,
            last_seen: self.clock,
        }
    }

    fn retire(&mut self, ledger: &Ledger) {
        let retired = Arc::make_mut(&mut self.retired);
        ledger.file_under_names(retired);
        if retired.len() > MAX_NAMES {
            let mut tools: Vec<_> = std::mem::take(retired).into_iter().collect();
            tools.select_nth_unstable_by_key(MAX_NAMES / 2, |(_, tool)| Reverse(tool.last_seen));
            retired.extend(tools.into_iter().take(MAX_NAMES / 2));
        }
    }

    /// The costliest come first.
    pub fn by_name(self) -> Vec<ToolCost> {
        let mut tools = Arc::unwrap_or_clone(self.retired);
        self.catalogs
            .iter()
            .for_each(|ledger| ledger.file_under_names(&mut tools));
        let mut tools: Vec<ToolCost> = tools.into_values().collect();
        let cost = |tool: &ToolCost| (tool.tokens_sent, tool.tokens_received);
        tools.sort_unstable_by(|a, b| cost(b).cmp(&cost(a)).then_with(|| a.name.cmp(&b.name)));
        tools
    }
}

impl Ledger {
    fn file_under_names(&self, tools: &mut HashMap<Arc<str>, ToolCost>) {
        let rows = self.sheet.rows.iter().zip(&self.hidden).zip(&self.calls);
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

    fn count(costs: &mut Costs, catalog: u32, names: impl Iterator<Item = String>) {
        let row = |name: String| Row {
            name: name.into(),
            tokens: 10,
            compressed_tokens: 4,
            is_duplicate: false,
        };
        let key = crate::catalog::digest([&catalog.to_le_bytes()[..]]);
        let ledger = costs.take((key, key), || Sheet::new(names.map(row).collect()));
        costs.catalogs.push(ledger);
    }

    #[test]
    fn ever_new_catalogues_take_bounded_memory_and_a_shared_tool_keeps_its_count() {
        let mut costs = Costs::default();
        for catalog in 0..300 {
            let own = (0..if catalog < 200 { 100 } else { 1000 })
                .map(|tool| format!("{catalog:050}_{tool}"));
            count(&mut costs, catalog, own.chain(["shared".to_owned()]));
            assert!(costs.catalogs.len() <= MAX_CATALOGS && costs.retired.len() <= MAX_NAMES);
            assert!(
                costs
                    .catalogs
                    .iter()
                    .map(|ledger| ledger.sheet.weight)
                    .sum::<usize>()
                    <= MAX_CATALOG_BYTES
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
