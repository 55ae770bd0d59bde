//! Takes a history's entries through the stages in order, and remembers each one's edit.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use moka::sync::Cache;
use toolgate_bill::Counter;
use toolgate_config::Profile;
use toolgate_results::{Call, Encoder, Seen, Settings};
use toolgate_wire::{Entry, History, Json, PastCall, Role, ToolResult};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{ResultSavings, ResultStage, stubs};
use crate::cache;

const MEMO_BYTES: usize = 48 << 20;

/// What a plan does to the history's results.
#[derive(Clone, Default)]
pub struct Results {
    /// Each edited entry, with its place.
    pub edits: Vec<(usize, Arc<Entry>)>,
    pub saved: ResultSavings,
    /// Whether this request is the first to clear some.
    pub has_new_boundary: bool,
}

/// Edits by a hash of the entry, of all before it and of the settings.
#[derive(Clone)]
pub struct Memo {
    edits: Cache<u64, Arc<Edit>>,
    /// Keeps one caller from making another's hashes.
    secret: RandomState,
}

#[derive(Default)]
struct Edit {
    /// `None` if it stays as it is.
    entry: Option<Arc<Entry>>,
    /// One for each result in it.
    seen: Vec<Arc<Seen>>,
    saved: ResultSavings,
}

impl Default for Memo {
    fn default() -> Memo {
        let weight = |edit: &Arc<Edit>| {
            let seen: usize = edit.seen.iter().map(|seen| seen.size()).sum();
            512 + seen + edit.entry.as_ref().map_or(0, |it| it.json().bytes().len())
        };
        Memo {
            edits: cache::weighed(MEMO_BYTES, weight).build(),
            secret: RandomState::new(),
        }
    }
}

/// One history to edit.
pub(super) struct Job {
    pub history: History,
    pub profile: Arc<Profile>,
    pub settings: Settings,
    /// The entries before this one are left alone.
    pub first: usize,
    /// How many entries, from the start, lose their results, and how many their signed reasoning.
    pub cleared: usize,
    pub unreasoned: usize,
    /// The name of `read_result`.
    pub reader: String,
}

/// What one pass over a history carries along.
struct Pass<'j> {
    job: &'j Job,
    encoder: Encoder,
    counter: Counter,
    /// The ids that a call has had after another. `read_result` could not tell such calls apart.
    reused_ids: HashSet<&'j str>,
}

impl Job {
    pub fn run(&self, memo: &Memo) -> Results {
        let mut pass = Pass {
            job: self,
            encoder: Encoder::new(self.settings),
            counter: Counter::default(),
            reused_ids: HashSet::new(),
        };
        let bounds = (self.first, self.cleared, self.unreasoned);
        let settings = (
            self.profile.fingerprint(),
            self.settings,
            bounds,
            &self.reader,
        );
        let mut before = memo.secret.hash_one(settings);
        let (mut results, mut ids, mut has_grown) = (Results::default(), HashSet::new(), false);
        for (index, entry) in self.history.entries().iter().enumerate() {
            let calls = entry.calls.iter().filter(|_| index < self.cleared);
            pass.reused_ids.extend(
                calls
                    .map(|call| call.id.as_str())
                    .filter(|id| !ids.insert(*id)),
            );
            // Markers move with each request, so only an entry's own are part of its key.
            before = xxh3_64_with_seed(&entry.identity().hash.to_le_bytes(), before);
            let is_old_reply =
                entry.role == Role::Assistant && index < self.cleared.max(self.unreasoned);
            if index < self.first || !(entry.may_hold_results() || is_old_reply) {
                continue;
            }
            let key = xxh3_64_with_seed(entry.json().bytes(), before);
            let edit = match memo.edits.get(&key) {
                Some(known) => {
                    known
                        .seen
                        .iter()
                        .for_each(|seen| pass.encoder.skip(seen.clone()));
                    known
                }
                None => {
                    let new = Arc::new(pass.edit(index, entry));
                    memo.edits.insert(key, new.clone());
                    has_grown = true;
                    new
                }
            };
            edit.saved
                .iter()
                .for_each(|(stage, tokens)| results.saved.add(stage, tokens));
            results
                .edits
                .extend(edit.entry.clone().map(|edited| (index, edited)));
        }
        if has_grown {
            memo.edits.run_pending_tasks();
        }
        results
    }
}

/// The texts that one entry's edit replaces, and how many of their bytes each stage took.
#[derive(Default)]
struct Changes {
    values: Vec<(Json, Json)>,
    bytes: ResultSavings,
}

impl Changes {
    fn replace(&mut self, old: Json, new: Json, stage: ResultStage, repeated_bytes: usize) {
        let fewer = old
            .bytes()
            .len()
            .saturating_sub(new.bytes().len() + repeated_bytes);
        // Even a change that saves no byte is some stage's.
        self.bytes.add(stage, fewer.max(1) as u32);
        self.bytes.add(ResultStage::Repeats, repeated_bytes as u32);
        self.values.push((old, new));
    }
}

impl Pass<'_> {
    fn edit(&mut self, index: usize, entry: &Arc<Entry>) -> Edit {
        let (mut edit, mut changes) = (Edit::default(), Changes::default());
        for result in entry.results() {
            edit.seen
                .push(self.edit_result(index, &result, &mut changes));
        }
        for call in entry
            .past_calls()
            .into_iter()
            .filter(|call| self.may_clear(index, call))
        {
            if let Some(stub) = stubs::of_arguments(&self.job.reader, &call) {
                changes.replace(call.arguments, stub, ResultStage::Clear, 0);
            }
        }
        if !changes.values.is_empty() {
            edit.entry = entry.with_values(&changes.values);
        }
        if index < self.job.unreasoned
            && let Some(unreasoned) = edit
                .entry
                .as_ref()
                .unwrap_or(entry)
                .without_signed_reasoning()
        {
            edit.entry = Some(unreasoned);
            changes.bytes.add(ResultStage::Clear, 1);
        }
        if let Some(edited) = &edit.entry {
            let tokens = self
                .counter
                .tokens(entry)
                .saturating_sub(self.counter.tokens(edited));
            edit.saved = changes.bytes.scaled_to(tokens);
        }
        edit
    }

    fn may_clear(&self, index: usize, call: &PastCall) -> bool {
        index < self.job.cleared && !self.reused_ids.contains(call.id.as_str())
    }

    /// Of a result in several parts, the longest is the tool's and the others are the agent's remarks.
    fn edit_result(
        &mut self,
        index: usize,
        result: &ToolResult,
        changes: &mut Changes,
    ) -> Arc<Seen> {
        let past = self.job.history.call_before(index, &result.call_id);
        let name = past.as_ref().map_or("", |call| &call.name);
        let call = Call {
            name,
            arguments: &past.as_ref().map(PastCall::text).unwrap_or_default(),
            is_core: self.job.profile.core_tools.matches(name),
        };
        let Some(written) = result
            .texts()
            .into_iter()
            .max_by_key(|text| text.bytes().len())
        else {
            return self.encoder.skip_hidden(&call);
        };
        let text = written.as_str().unwrap_or_default();
        let clearable = past.as_ref().filter(|call| self.may_clear(index, call));
        if let Some(stub) =
            clearable.and_then(|it| stubs::of_result(&self.job.reader, it, result, &text))
        {
            changes.replace(written.clone(), Json::of(&stub), ResultStage::Clear, 0);
            return self.encoder.skip_hidden(&call);
        }
        // A lone surrogate reads as this character, and would be written back as it.
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return self.encoder.skip_hidden(&call);
        }
        let encoded = self.encoder.encode(&call, &text, result.is_error);
        if let Some(shorter) = &encoded.text {
            changes.replace(
                written.clone(),
                Json::of(shorter),
                ResultStage::Encode,
                encoded.repeated_bytes,
            );
        }
        encoded.seen
    }
}
