//! The best use of a budget of tokens: which tools to offer, and which of them whole.
//!
//! A tool is bought in two steps, its short signature and then the rest, each by its probability for
//! a token. The weights were chosen so that no more calls take a hidden round than with whole picks.

/// How many of the best tools get their room whatever their size.
const SURE_PICKS: usize = 3;
/// A best tool that is this likely is offered whole.
const LIKELY: f32 = 0.2;
/// What the rest of a definition is worth, against the tool's being offered at all. It is more
/// where a call would have to wait a round for it.
const WORTH_TO_READ: f32 = 0.3;
const WORTH_TO_CHANGE: f32 = 1.5;
/// The tenths of a budget, and the tokens, that may go to completing definitions while other tools
/// still lack room. Where one tool is far ahead, the next few would otherwise take it all.
const TENTHS_TO_COMPLETE: u32 = 6;
const MOST_TO_COMPLETE: u32 = 900;

/// How much of a tool a model has seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// At most its name.
    Name,
    /// A short signature.
    Short,
    /// Its definition.
    Whole,
}

/// A tool that may be picked.
pub(crate) struct Candidate {
    /// Its probability.
    pub(crate) share: f32,
    pub(crate) only_reads: bool,
    pub(crate) whole_cost: u32,
    /// `None` if it can only be offered whole.
    pub(crate) short_cost: Option<u32>,
}

/// What the directory and the picks may take together for this many tools, and for each further one.
const BASE_TOKENS: u32 = 1900;
const BASE_TOOLS: u32 = 200;
const TOKENS_A_FURTHER_TOOL: u32 = 15;

/// The tokens of a first turn's picks where all are whole, for a catalogue of `catalog_tokens`
/// original tokens.
///
/// A base buys the tools of a typical task; a larger catalogue has more look-alikes to cover.
pub fn whole_budget(catalog_tokens: u32) -> u32 {
    (950 + catalog_tokens / 21)
        .min(catalog_tokens / 4)
        .clamp(600, 8000)
}

/// The same where most are short, and so cost about alike. `spent` is what the directory and the
/// tools to search it with take.
pub fn short_budget(catalog_tokens: u32, tools: u32, spent: u32) -> u32 {
    let further = tools.saturating_sub(BASE_TOOLS);
    let all = BASE_TOKENS.saturating_add(further.saturating_mul(TOKENS_A_FURTHER_TOOL));
    all.saturating_sub(spent)
        .min(catalog_tokens / 10)
        .clamp(600, 4000)
}

/// A later turn's part of the `first` turn's budget. Each pick is paid for again in every request
/// that follows.
pub fn later_budget(first: u32) -> u32 {
    (first / 2).max(300)
}

/// One purchase: a candidate's entry, or the rest of its definition.
struct Step {
    /// What it is worth for each token.
    gain: f32,
    candidate: usize,
    from: Detail,
    to: Detail,
    cost: u32,
}

/// Every step, the most gainful first. A tool's second step never precedes its first.
fn steps(candidates: &[Candidate]) -> Vec<Step> {
    let mut steps = Vec::new();
    for (nth, candidate) in candidates.iter().enumerate() {
        let step = |from, to, cost: u32, worth: f32| Step {
            gain: worth * candidate.share / cost.max(1) as f32,
            candidate: nth,
            from,
            to,
            cost,
        };
        let mut entry = match candidate.short_cost {
            Some(cost) => step(Detail::Name, Detail::Short, cost, 1.0),
            None => step(Detail::Name, Detail::Whole, candidate.whole_cost, 1.0),
        };
        if nth < SURE_PICKS {
            entry.gain = f32::INFINITY;
        }
        let worth = match candidate.only_reads {
            _ if nth == 0 && candidate.share >= LIKELY => f32::INFINITY,
            true => WORTH_TO_READ,
            false => WORTH_TO_CHANGE,
        };
        let rest = candidate.whole_cost.saturating_sub(entry.cost);
        let mut completion = step(Detail::Short, Detail::Whole, rest, worth);
        completion.gain = completion.gain.min(entry.gain);
        steps.extend([entry, completion]);
    }
    steps.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    steps
}

/// What `budget` buys of each of `candidates`, which come likeliest first. It buys at most `most`.
pub(crate) fn spend(candidates: &[Candidate], budget: u32, most: usize) -> Vec<Detail> {
    let steps = steps(candidates);
    let mut bought = vec![Detail::Name; candidates.len()];
    let (mut left, mut count) = (budget, 0);
    // The second pass completes definitions with what no further tool wanted.
    let at_first = (budget / 10 * TENTHS_TO_COMPLETE).min(MOST_TO_COMPLETE);
    for mut left_to_complete in [at_first, budget] {
        for step in &steps {
            let is_entry = step.from == Detail::Name;
            let is_allowed = if is_entry {
                count < most
            } else {
                step.candidate == 0 || step.cost <= left_to_complete
            };
            if !is_allowed || bought[step.candidate] != step.from || step.cost > left {
                continue;
            }
            (bought[step.candidate], left) = (step.to, left - step.cost);
            if is_entry {
                count += 1;
            } else {
                left_to_complete = left_to_complete.saturating_sub(step.cost);
            }
        }
    }
    bought
}

#[cfg(test)]
mod tests {
    use super::*;
    use Detail::{Name, Short, Whole};

    fn buy(shares: [f32; 5], only_reads: bool, budget: u32) -> Vec<Detail> {
        let candidate = |share| Candidate {
            share,
            only_reads,
            whole_cost: 100,
            short_cost: Some(20),
        };
        spend(&shares.map(candidate), budget, usize::MAX)
    }

    #[test]
    fn a_likely_tool_is_whole_and_doubt_buys_breadth() {
        let (sure, unsure) = ([0.9, 0.04, 0.03, 0.02, 0.01], [0.1; 5]);
        assert_eq!(buy(sure, true, 140), [Whole, Short, Short, Name, Name]);
        assert_eq!(buy(unsure, true, 140), [Short; 5]);
        assert_eq!(buy(unsure, true, 500), [Whole; 5]);
    }

    #[test]
    fn a_tool_that_changes_something_is_completed_sooner_than_one_that_reads() {
        let shares = [0.15, 0.1, 0.1, 0.03, 0.03];
        assert_eq!(buy(shares, true, 140), [Short; 5]);
        assert_eq!(buy(shares, false, 140), [Whole, Short, Short, Name, Name]);
    }
}
