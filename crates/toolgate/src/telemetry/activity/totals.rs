//! What one request adds to the dashboard's totals, which replicas share.

use std::sync::LazyLock;

use toolgate_config::Level;
use toolgate_triage::Verdict;

use crate::{pipeline::Stage, rounds::Outcome};

/// The name of every total, but for those of the stages.
pub const COUNTS: [&str; 18] = [
    "requests",
    "failed",
    "compressed",
    "tokens_received",
    "tokens_sent",
    "tools_received",
    "tools_pruned",
    "hidden_rounds",
    "hidden_tokens",
    "prompt_tokens",
    "cached_tokens",
    "calls",
    "bad_calls",
    "routing_kept",
    "routing_dropped",
    "triage_allow",
    "triage_ask",
    "triage_deny",
];

/// The name of the total of the tokens that a stage saved.
pub fn stage_total(stage: Stage) -> &'static str {
    static NAMES: LazyLock<[String; Stage::ALL.len()]> =
        LazyLock::new(|| Stage::ALL.map(|stage| format!("stage_{}", stage.as_str())));
    &NAMES[stage as usize]
}

struct Counts(Vec<(&'static str, i64)>);

impl Counts {
    fn add(&mut self, name: &'static str, count: impl TryInto<i32>) {
        // An upstream may report any usage, and a total must not overflow on its word.
        let count = count.try_into().unwrap_or(i32::MAX);
        self.0.extend((count != 0).then_some((name, count.into())));
    }
}

/// The totals that `outcome` changes, and by how much.
pub fn counts(outcome: &Outcome) -> Vec<(&'static str, i64)> {
    let mut counts = Counts(Vec::with_capacity(16));
    counts.add("requests", outcome.api.is_some());
    counts.add("failed", outcome.api.is_some() && outcome.status >= 400);
    let tally = outcome.billed_tally();
    if let Some(tally) =
        tally.filter(|it| outcome.level() != Level::Off || it.tokens_sent < it.tokens_received)
    {
        counts.add("compressed", 1);
        counts.add("tokens_received", tally.tokens_received);
        counts.add("tokens_sent", tally.tokens_sent);
        counts.add("tools_received", tally.tools_received);
        counts.add(
            "tools_pruned",
            tally.tools_received.saturating_sub(tally.tools_sent),
        );
        for (stage, saved) in tally.stages.iter().filter(|(_, saved)| *saved != 0) {
            counts.0.push((stage_total(stage), saved));
        }
    }
    counts.add("hidden_rounds", outcome.hidden_rounds);
    counts.add("hidden_tokens", outcome.hidden_tokens);
    counts.add("prompt_tokens", outcome.usage.input);
    counts.add("cached_tokens", outcome.usage.cached);
    counts.add("calls", outcome.calls.len());
    counts.add("bad_calls", outcome.bad_calls());
    for verdict in outcome.routing_verdicts() {
        counts.add(
            if verdict.kept {
                "routing_kept"
            } else {
                "routing_dropped"
            },
            1_usize,
        );
    }
    for (name, wanted) in [
        ("triage_allow", Verdict::Allow),
        ("triage_ask", Verdict::Ask),
        ("triage_deny", Verdict::Deny),
    ] {
        counts.add(
            name,
            outcome
                .verdicts
                .iter()
                .filter(|verdict| **verdict == wanted)
                .count(),
        );
    }
    counts.0
}
