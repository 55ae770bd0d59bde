//! Takes a history's entries through the stages in order, and remembers each one's edit.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use moka::sync::Cache;
use toolgate_bill::Counter;
use toolgate_config::Profile;
use toolgate_results::{Call, Encoder, Seen, Settings};
use toolgate_wire::{Entry, History, Json, PastCall, Role, ToolResult};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    ResultSavings, ResultStage,
    stubs::{Stubs, Treatment},
};
use crate::cache;

const MEMO_BYTES: usize = 48 << 20;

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
    pub bounds: Bounds,
    /// The name of `read_result`, if the model has it.
    pub reader: Option<String>,
}

/// A boundary, counted in entries from the start.
pub(super) struct Bounds {
    /// Those that are left alone, and those that come before the first reply.
    pub first: usize,
    pub first_reply: usize,
    /// Those that lose their results, and those that lose their signed reasoning.
    pub cleared: usize,
    pub unreasoned: usize,
    /// Those that its request had.
    pub seen: usize,
    pub is_fit: bool,
    pub most_bytes: Option<usize>,
}

impl Bounds {
    fn treatment(&self, index: usize) -> Treatment {
        match self.most_bytes {
            _ if index < self.cleared && self.is_fit => Treatment::Fit,
            _ if index < self.cleared => Treatment::Clear,
            Some(most) if index < self.seen => Treatment::Shorten(most),
            _ => Treatment::Keep,
        }
    }

    fn stage(&self) -> ResultStage {
        match self.is_fit {
            true => ResultStage::Fit,
            false => ResultStage::Clear,
        }
    }
}

/// What one pass over a history carries along.
struct Pass<'j> {
    job: &'j Job,
    encoder: Encoder,
    counter: Counter,
    /// How many calls so far have had each id. Some servers number calls from 0.
    uses: HashMap<&'j str, usize>,
}

impl Job {
    /// Each edited entry with its place, and what they save.
    pub fn run(&self, memo: &Memo) -> (Vec<(usize, Arc<Entry>)>, ResultSavings) {
        let mut pass = Pass {
            job: self,
            encoder: Encoder::new(self.settings),
            counter: Counter::default(),
            uses: HashMap::new(),
        };
        let bounds = &self.bounds;
        let settings = (
            self.profile.fingerprint(),
            self.settings,
            bounds.first,
            &self.reader,
        );
        let mut before = memo.secret.hash_one(settings);
        let (mut edits, mut saved) = (Vec::new(), ResultSavings::default());
        let (mut has_grown, mut handling) = (false, None);
        for (index, entry) in self.history.entries().iter().enumerate() {
            for call in entry.calls.iter().filter(|_| index < bounds.seen) {
                *pass.uses.entry(&call.id).or_default() += 1;
            }
            // Two boundaries share their edits for as far as they handle entries alike.
            let own = (bounds.treatment(index), index < bounds.unreasoned);
            if handling.replace(own) != Some(own) {
                before = memo.secret.hash_one((before, own));
            }
            // Markers move with each request, so only an entry's own are part of its key.
            before = xxh3_64_with_seed(&entry.identity().hash.to_le_bytes(), before);
            let is_old_reply = entry.role == Role::Assistant && own != (Treatment::Keep, false);
            if index < bounds.first || !(entry.may_hold_results() || is_old_reply) {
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
            for (stage, tokens) in edit.saved.iter() {
                saved.add(stage, tokens);
            }
            edits.extend(edit.entry.clone().map(|edited| (index, edited)));
        }
        if has_grown {
            memo.edits.run_pending_tasks();
        }
        if bounds.is_fit {
            saved.add(ResultStage::Fit, pass.drop_reminders(&mut edits));
        }
        (edits, saved)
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
        let (bounds, stage) = (&self.job.bounds, self.job.bounds.stage());
        for call in entry.past_calls() {
            if let Some(stub) = self.stubs(index, &call).of_arguments() {
                changes.replace(call.arguments, stub, stage, 0);
            }
        }
        if !changes.values.is_empty() {
            edit.entry = entry.with_values(&changes.values);
        }
        let mut unreason = |is_due: bool, without: fn(&Entry) -> Option<Arc<Entry>>| {
            let so_far = edit.entry.as_ref().unwrap_or(entry);
            if let Some(shorter) = is_due.then(|| without(so_far)).flatten() {
                let fewer = so_far
                    .json()
                    .bytes()
                    .len()
                    .saturating_sub(shorter.json().bytes().len());
                changes.bytes.add(stage, fewer.max(1) as u32);
                edit.entry = Some(shorter);
            }
        };
        unreason(index < bounds.unreasoned, Entry::without_signed_reasoning);
        unreason(
            bounds.treatment(index) == Treatment::Fit,
            Entry::without_plain_reasoning,
        );
        if let Some(edited) = &edit.entry {
            let tokens = self
                .counter
                .tokens(entry)
                .saturating_sub(self.counter.tokens(edited));
            edit.saved = changes.bytes.scaled_to(tokens);
        }
        edit
    }

    fn stubs<'a>(&'a self, index: usize, call: &'a PastCall) -> Stubs<'a> {
        let id = match self.uses.get(call.id.as_str()) {
            Some(nth @ 2..) => format!("{}#{nth}", call.id),
            _ => call.id.clone(),
        };
        let history = &self.job.history;
        Stubs {
            call,
            id,
            treatment: match history.shares_id_in_reply(index, &call.id) {
                // Nothing shows which result is whose, so `read_result` could not give them back.
                true => Treatment::Keep,
                false => self.job.bounds.treatment(index),
            },
            reader: self.job.reader.as_deref(),
        }
    }

    /// Adds to `edits` the cleared entries without their superseded reminders. That depends on
    /// later entries, and is not remembered. Returns the tokens that go.
    fn drop_reminders(&mut self, edits: &mut Vec<(usize, Arc<Entry>)>) -> u32 {
        let (mut history, bounds, mut saved) = (self.job.history.clone(), &self.job.bounds, 0u32);
        for (index, edited) in &*edits {
            history.put(*index, edited.clone());
        }
        let old = bounds.first.max(bounds.first_reply)..bounds.cleared;
        for (index, shorter) in history.without_superseded(old, bounds.seen) {
            let before = self.counter.tokens(&history.entries()[index]);
            saved = saved.saturating_add(before.saturating_sub(self.counter.tokens(&shorter)));
            match edits.binary_search_by_key(&index, |(place, _)| *place) {
                Ok(known) => edits[known].1 = shorter,
                Err(place) => edits.insert(place, (index, shorter)),
            }
        }
        saved
    }

    /// Of a result in several parts, the longest is the tool's and the others may be the agent's
    /// remarks. Those go only from a full window.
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
        let texts = result.texts();
        let Some(longest) = (0..texts.len()).max_by_key(|part| texts[*part].bytes().len()) else {
            return self.encoder.skip_hidden(&call);
        };
        let (bounds, unchanged) = (&self.job.bounds, changes.values.len());
        if let Some(stubs) = past
            .as_ref()
            .map(|call| self.stubs(index, call))
            .filter(|it| it.treatment != Treatment::Keep)
        {
            let parts = if bounds.is_fit {
                &texts[..]
            } else {
                &texts[longest..=longest]
            };
            for part in parts {
                if let Some(stub) = stubs.of_result(result, &part.as_str().unwrap_or_default()) {
                    changes.replace(part.clone(), Json::of(&stub), bounds.stage(), 0);
                }
            }
        }
        if changes.values.len() > unchanged {
            return self.encoder.skip_hidden(&call);
        }
        let written = &texts[longest];
        let text = written.as_str().unwrap_or_default();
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
