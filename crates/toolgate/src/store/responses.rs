//! The responses that a Chat upstream cannot store for its Responses clients. Unlike all other
//! state, a request cannot do without them, so one that is lost is an error that the client hears.
//!
//! Many clients send their whole history each time, and still ask for it to be stored. So an input
//! is stored as runs of items, each under a hash of all up to its end, and later inputs share them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use toolgate_wire::{
    Json,
    translate::{Named, Stored},
};

use super::{
    digest::digest,
    entry::{Entry, Items, Response},
    keeper::Keeper,
    key::Key,
    memory::Due,
    name::Name,
};

/// The least that a request waits for them. They can be large, and it fails without them.
const PATIENCE: Duration = Duration::from_secs(5);

/// The size at which a run of items ends.
const RUN_BYTES: usize = 1 << 20;

/// The most names that one round trip asks for.
const MAX_NAMES: usize = 2048;

pub struct Responses(pub(super) Arc<Keeper>);

fn key(caller: Key, id: &str) -> Key {
    Key(digest([&caller.0[..], id.as_bytes()]))
}

impl Responses {
    pub async fn keep(&self, caller: Key, id: &str, response: Stored) {
        let input = match response.previous {
            Some(_) => Items {
                earlier: None,
                items: response.input,
            },
            None => Items {
                earlier: self.keep_items(caller, &response.input).await,
                items: Json::array([]),
            },
        };
        let response = Response {
            previous: response.previous.map(|id| (id.clone(), key(caller, &id))),
            input,
            output: response.output,
        };
        let name = Name::Response(key(caller, id));
        self.put(name, caller, Entry::Response(Arc::new(response)));
    }

    /// Stores what is new of an input, and returns the key of its end.
    async fn keep_items(&self, caller: Key, input: &Json) -> Option<Key> {
        let items = Vec::from_iter(input.items());
        let mut keys: Vec<Key> = Vec::with_capacity(items.len());
        for item in &items {
            let before = keys.last().unwrap_or(&caller);
            keys.push(Key(digest([&before.0[..], item.bytes()])));
        }
        let unknown = keys[self.known_items(&keys)..].iter().take(MAX_NAMES);
        self.fetch(unknown.copied().map(Name::Items).collect(), caller)
            .await;

        let (mut start, mut bytes) = (self.known_items(&keys), 0);
        for end in start + 1..=items.len() {
            bytes += items[end - 1].bytes().len();
            // Runs get shorter toward the end, which is where the next input is likeliest to differ.
            let left = items.len() - end;
            if left == 0 || left.is_power_of_two() || bytes >= RUN_BYTES {
                let run = Items {
                    earlier: keys[..start].last().copied(),
                    items: Json::array(&items[start..end]),
                };
                self.put(
                    Name::Items(keys[end - 1]),
                    caller,
                    Entry::Items(Arc::new(run)),
                );
                (start, bytes) = (end, 0);
            }
        }
        keys.pop()
    }

    /// How many of the first items memory has, with no run missing. That counts as a use of each.
    fn known_items(&self, keys: &[Key]) -> usize {
        let (mut reached, mut count) = (HashSet::new(), 0);
        for (index, key) in keys.iter().enumerate() {
            if let Some(Entry::Items(run)) = self.0.memory.entry(&Name::Items(*key))
                && run.earlier.is_none_or(|earlier| reached.contains(&earlier))
            {
                reached.insert(*key);
                count = index + 1;
            }
        }
        count
    }

    /// The responses that a request names, and those that they continue, by id. It ends at the
    /// first that is lost, or whose bytes `has_room` refuses.
    pub async fn gather(
        &self,
        caller: Key,
        mut named: Named,
        mut has_room: impl FnMut(usize) -> bool,
    ) -> HashMap<String, Arc<Stored>> {
        let mut gathered = HashMap::new();
        let mut next = named.previous.take();
        while let Some(id) = next.filter(|id| !gathered.contains_key(id)) {
            let Some(stored) = self.whole(caller, &id, &mut has_room).await else {
                return gathered;
            };
            next = stored.previous.clone();
            named.add_referred(&stored.input);
            gathered.insert(id, Arc::new(stored));
        }
        for id in named.referred {
            if gathered.contains_key(&id) {
                continue;
            }
            let response = self.response(caller, &id).await;
            let Some(response) = response.filter(|it| has_room(it.output.bytes().len())) else {
                break;
            };
            // A reference is to an item of the output.
            let stored = Stored {
                previous: None,
                input: Json::array([]),
                output: response.output.clone(),
            };
            gathered.insert(id, Arc::new(stored));
        }
        gathered
    }

    async fn whole(
        &self,
        caller: Key,
        id: &str,
        has_room: &mut impl FnMut(usize) -> bool,
    ) -> Option<Stored> {
        let response = self.response(caller, id).await?;
        has_room(Entry::Response(response.clone()).weight()).then_some(())?;
        let (mut runs, mut earlier) = (vec![response.input.items.clone()], response.input.earlier);
        while let Some(key) = earlier {
            let Entry::Items(run) = self.get(Name::Items(key), caller).await? else {
                return None;
            };
            has_room(run.items.bytes().len()).then_some(())?;
            runs.push(run.items.clone());
            earlier = run.earlier;
        }
        let items = Vec::from_iter(runs.iter().rev().flat_map(Json::items));
        Some(Stored {
            previous: response.previous.as_ref().map(|(id, _)| id.clone()),
            input: Json::array(&items),
            output: response.output.clone(),
        })
    }

    async fn response(&self, caller: Key, id: &str) -> Option<Arc<Response>> {
        match self.get(Name::Response(key(caller, id)), caller).await? {
            Entry::Response(response) => Some(response),
            _ => None,
        }
    }

    async fn get(&self, name: Name, caller: Key) -> Option<Entry> {
        match self.0.memory.entry(&name) {
            None => self.fetch(vec![name], caller).await.into_values().next(),
            known => known,
        }
    }

    async fn fetch(&self, names: Vec<Name>, caller: Key) -> HashMap<Name, Entry> {
        let patience = self.0.patience().max(PATIENCE);
        self.0.fetch(names, caller, patience).await
    }

    fn put(&self, name: Name, caller: Key, entry: Entry) {
        self.0
            .change(name, caller, |_| (entry, Due::BeforeTheReplyEnds));
    }
}
