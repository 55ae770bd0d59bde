//! What one request adds to the dashboard's totals, which replicas share.

use toolgate_config::Level;
use toolgate_decide::Verdict;

use crate::telemetry::{CallCheck, Record};

/// The name of every total, but for those of the stages.
pub const COUNTS: [&str; 17] = [
    "requests",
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

/// Each stage, and the name of the total of the tokens that it saved.
pub const STAGE_COUNTS: [(&str, &str); 8] = [
    ("minify", "stage_minify"),
    ("truncate", "stage_truncate"),
    ("route", "stage_route"),
    ("retrieve", "stage_retrieve"),
    ("dedupe", "stage_dedupe"),
    ("prune", "stage_prune"),
    ("group", "stage_group"),
    ("rewrite", "stage_rewrite"),
];

struct Counts(Vec<(&'static str, i64)>);

impl Counts {
    fn add(&mut self, name: &'static str, count: impl TryInto<i32>) {
        // An upstream may report any usage, and a total must not overflow on its word.
        let count = count.try_into().unwrap_or(i32::MAX);
        self.0.extend((count != 0).then_some((name, count.into())));
    }
}

/// The totals that `record` changes, and by how much.
pub fn counts(record: &Record) -> Vec<(&'static str, i64)> {
    let mut counts = Counts(Vec::with_capacity(16));
    counts.add("requests", record.api.is_some());
    let tally = record.tools.as_ref().map(|(_, tally)| tally);
    if let Some(tally) =
        tally.filter(|it| record.level != Level::Off || it.tokens_sent < it.tokens_received)
    {
        counts.add("compressed", 1);
        counts.add("tokens_received", tally.tokens_received);
        counts.add("tokens_sent", tally.tokens_sent);
        counts.add("tools_received", tally.tools_received);
        counts.add(
            "tools_pruned",
            tally.tools_received.saturating_sub(tally.tools_sent),
        );
        for (stage, saved) in tally.stages.into_iter().filter(|(_, saved)| *saved != 0) {
            counts.0.extend(
                STAGE_COUNTS
                    .iter()
                    .find(|(known, _)| *known == stage)
                    .map(|(_, name)| (*name, saved)),
            );
        }
    }
    counts.add("hidden_rounds", record.hidden_rounds);
    counts.add("hidden_tokens", record.hidden_tokens);
    counts.add("prompt_tokens", record.usage.input);
    counts.add("cached_tokens", record.usage.cached);
    counts.add("calls", record.calls.len());
    counts.add(
        "bad_calls",
        record
            .calls
            .iter()
            .filter(|(_, check)| *check != CallCheck::Valid)
            .count(),
    );
    for verdict in record.routing_verdicts() {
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
            record
                .verdicts
                .iter()
                .filter(|verdict| **verdict == wanted)
                .count(),
        );
    }
    counts.0
}
