//! The output items of one Responses round.
//!
//! Servers do not agree on how an event names its item. Ollama gives two items one `output_index`,
//! llama.cpp gives none, and some proxies give each event a new id. So an id that is known decides,
//! and else the index.

use std::collections::HashMap;

use crate::{Json, json::Growing, reply::heard::Progress};

#[derive(Default)]
pub(super) struct Items {
    list: Vec<Item>,
    by_id: HashMap<Vec<u8>, usize>,
    /// The latest item at each index.
    by_index: HashMap<u64, usize>,
}

pub(super) struct Item {
    json: Json,
    is_call: bool,
    is_prose: bool,
    pub progress: Progress,
    /// Its text or arguments so far, in case the server never gives it whole.
    deltas: Growing,
}

impl Item {
    pub(super) fn push_delta(&mut self, delta: &Json) {
        self.deltas.push(delta);
    }

    pub(super) fn to_json(&self) -> Json {
        if self.deltas.is_empty() {
            return self.json.clone();
        }
        let item = self.json.with("status", Json::of("completed"));
        if !item.has_type("message") {
            return item.with("arguments", self.deltas.to_json());
        }
        let part = Json::literal(r#"{"type":"output_text","annotations":[]}"#);
        let part = part.with("text", self.deltas.to_json());
        item.with("content", Json::array([&part]))
    }
}

/// The ids that events may know `item` by, the more telling first.
fn ids(item: &Json) -> impl Iterator<Item = Json> + use<> {
    let ids = item.pick(["call_id", "id"]);
    ids.into_iter().flatten().filter(|id| !id.is(""))
}

impl Items {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Item> {
        self.list.iter()
    }

    pub(super) fn get_mut(&mut self, position: usize) -> Option<&mut Item> {
        self.list.get_mut(position)
    }

    pub(super) fn is_prose(&self, position: usize) -> bool {
        self.list.get(position).is_some_and(|item| item.is_prose)
    }

    pub(super) fn is_call(&self, position: usize) -> bool {
        self.list.get(position).is_some_and(|item| item.is_call)
    }

    /// The item that an event with these members is about.
    pub(super) fn about(&self, id: Option<&Json>, index: Option<u64>) -> Option<usize> {
        let named = id.and_then(|id| self.by_id.get(&id.bytes()[..]));
        match (named, index) {
            (Some(&position), _) => Some(position),
            (None, Some(index)) => self.by_index.get(&index).copied(),
            (None, None) => id.and(self.list.len().checked_sub(1)),
        }
    }

    /// The item of the same type that has the id of `item`.
    fn named(&self, item: &Json) -> Option<usize> {
        let position = *self.by_id.get(&ids(item).next()?.bytes()[..])?;
        (self.list.get(position)?.json.get("type") == item.get("type")).then_some(position)
    }

    /// The known item that an `added` or `done` event gives anew.
    pub(super) fn same_as(
        &self,
        item: &Json,
        index: Option<u64>,
        progress: Progress,
    ) -> Option<usize> {
        let latest = match index {
            Some(index) => self.by_index.get(&index).copied(),
            None => self.list.len().checked_sub(1),
        };
        let ends_latest = |position: &usize| {
            self.list.get(*position).is_some_and(|known| {
                known.progress == Progress::Added && known.json.get("type") == item.get("type")
            })
        };
        match progress {
            Progress::Done => self.named(item).or(latest.filter(ends_latest)),
            _ => self.named(item).filter(ends_latest),
        }
    }

    pub(super) fn add(&mut self, item: &Json, index: Option<u64>, progress: Progress) -> usize {
        let position = self.list.len();
        self.by_id
            .extend(ids(item).map(|id| (id.bytes().to_vec(), position)));
        self.by_index.extend(index.map(|index| (index, position)));
        self.list.push(Item {
            json: item.detached(),
            is_call: item.has_type("function_call"),
            is_prose: item.has_type("message"),
            progress,
            deltas: Growing::default(),
        });
        position
    }

    pub(super) fn update(&mut self, position: usize, item: &Json, progress: Progress) {
        if let Some(known) = self.list.get_mut(position) {
            (known.json, known.progress) = (item.detached(), progress);
            known.deltas = Growing::default();
        }
    }

    /// Completes the items that never ended from the final `output`, and returns those that only
    /// it has.
    pub(super) fn complete_from(&mut self, output: &Json) -> Vec<Json> {
        let listed: Vec<_> = output.items().map(|it| (self.named(&it), it)).collect();
        let mut is_listed = vec![false; self.list.len()];
        for position in listed.iter().filter_map(|(position, _)| *position) {
            if let Some(is_listed) = is_listed.get_mut(position) {
                *is_listed = true;
            }
        }
        // Items whose ids have changed are paired by their order within a type.
        let mut unlisted: HashMap<Option<String>, Vec<usize>> = HashMap::new();
        for (position, (known, is_listed)) in self.list.iter().zip(is_listed).enumerate().rev() {
            if !is_listed {
                let kind = known.json.string("type");
                unlisted.entry(kind).or_default().push(position);
            }
        }
        let mut unannounced = Vec::new();
        for (position, item) in listed {
            match position.or_else(|| unlisted.get_mut(&item.string("type"))?.pop()) {
                Some(position) if self.is_open(position) => {
                    self.update(position, &item, Progress::Added);
                }
                Some(_) => {}
                None => unannounced.push(item),
            }
        }
        unannounced
    }

    fn is_open(&self, position: usize) -> bool {
        let item = self.list.get(position);
        item.is_some_and(|item| item.progress == Progress::Added)
    }
}
