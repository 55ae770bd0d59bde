//! Finds where a model goes round in circles. What is found at a step depends on the history up to
//! it alone, so a note on it is the same in every later request.

use std::{ops::Range, sync::Arc};

use toolgate_mend::loops::{MAX_PERIOD, TIMES, is_polling, note, unstamped};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Entry, History, PastCall, Role};
use crate::Json;

/// Steps that were made several times in a row, with the same results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    /// The entry with the last of the results.
    pub entry: usize,
    /// The tool that was called last.
    pub tool: String,
    period: usize,
    times: usize,
}

/// A reply with calls, and their results.
struct Step {
    reply: Range<usize>,
    results: Range<usize>,
}

impl Entry {
    fn gist(&self) -> u64 {
        *self.gist.get_or_init(|| match self.role {
            Role::Assistant => sum(self.past_calls().iter().map(call_hash)),
            _ => sum(self
                .given_texts()
                .iter()
                .map(|it| xxh3_64(unstamped(it).as_bytes()))),
        })
    }
}

/// The order of calls and of members says nothing.
fn sum(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}

fn call_hash(call: &PastCall) -> u64 {
    let arguments = Json::unchecked(call.text().into_owned().into());
    let member =
        |(key, value): (String, &Json)| xxh3_64_with_seed(value.bytes(), xxh3_64(key.as_bytes()));
    let of_arguments = match arguments.is_object() {
        true => sum(arguments.edit().members().map(member)),
        false => xxh3_64(arguments.bytes()),
    };
    xxh3_64_with_seed(call.name.as_bytes(), of_arguments)
}

impl History {
    /// Each step at which the model has been going round since the user last spoke. A model that
    /// waits for something is not.
    pub fn loops(&self) -> Vec<Loop> {
        let (mut loops, mut steps) = (Vec::new(), Vec::<Step>::new());
        // For each period, how many steps in a row were the same as that many steps before.
        let (mut matches, mut at) = ([0; MAX_PERIOD], 0);
        while at < self.entries.len() {
            let step = self.step_at(at);
            if step.reply.is_empty() || step.results.is_empty() {
                let is_remark = step.reply.is_empty() && self.entries[at].query().is_none();
                steps.retain(|_| is_remark);
                at = step.results.end.max(at + 1);
                continue;
            }
            at = step.results.end;
            for (back, count) in matches.iter_mut().enumerate() {
                let earlier = steps.iter().nth_back(back);
                let is_same = earlier.is_some_and(|earlier| self.is_same(earlier, &step));
                *count = if is_same { *count + 1 } else { 0 };
            }
            let has_user_spoken = self
                .within(&step.results)
                .iter()
                .any(|it| it.query().is_some());
            steps.push(step);
            steps.retain(|_| !has_user_spoken);
            let mut times = (1..)
                .zip(matches)
                .map(|(period, count)| (period, count / period + 1));
            let found = times.find(|(_, times)| *times >= TIMES);
            loops.extend(found.and_then(|(period, times)| self.as_loop(&steps, period, times)));
        }
        loops
    }

    fn within(&self, range: &Range<usize>) -> &[Arc<Entry>] {
        self.entries.get(range.clone()).unwrap_or_default()
    }

    fn step_at(&self, start: usize) -> Step {
        let end_of = |from: usize, belongs: fn(&Entry) -> bool| {
            let rest = self.entries.get(from..).unwrap_or_default();
            from + rest.iter().take_while(|it| belongs(it)).count()
        };
        let middle = end_of(start, |entry| entry.role == Role::Assistant);
        let end = match middle > start {
            true => end_of(middle, Entry::may_hold_results),
            false => middle,
        };
        Step {
            reply: start..middle,
            results: middle..end,
        }
    }

    fn is_same(&self, a: &Step, b: &Step) -> bool {
        let gist = |range| sum(self.within(range).iter().map(|entry| entry.gist()));
        gist(&a.reply) == gist(&b.reply) && gist(&a.results) == gist(&b.results)
    }

    fn as_loop(&self, steps: &[Step], period: usize, times: usize) -> Option<Loop> {
        let mut tool = None;
        for step in steps.get(steps.len().checked_sub(period)?..)? {
            let results = self.within(&step.results).iter();
            let results = String::from_iter(results.flat_map(|entry| entry.given_texts()));
            for call in self
                .within(&step.reply)
                .iter()
                .flat_map(|it| it.past_calls())
            {
                if is_polling(&call.name, &call.text(), &results) {
                    return None;
                }
                tool = Some(call.name);
            }
        }
        let mut results = steps.last()?.results.clone();
        let has_results = |at: &usize| {
            self.entries
                .get(*at)
                .is_some_and(|it| !it.results().is_empty())
        };
        Some(Loop {
            entry: results.rfind(has_results)?,
            tool: tool?,
            period,
            times,
        })
    }

    /// Tells the model of a loop, at the end of its last result.
    pub fn note_loop(&mut self, found: &Loop) {
        let Some(entry) = self.entries.get(found.entry) else {
            return;
        };
        let note = Json::of(&format!("\n\n{}", note(found.period, found.times)));
        let text = entry.results().pop().and_then(|it| it.texts().pop());
        if let Some(noted) =
            text.and_then(|it| entry.with_values(&[(it.clone(), it.concat(&note))]))
        {
            self.put(found.entry, noted);
        }
    }
}
