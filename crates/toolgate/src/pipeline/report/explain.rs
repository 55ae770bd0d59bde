//! A plan in words, for the dry run and the command line.

use std::fmt::Write;

use crate::pipeline::Plan;

/// How many names are listed before the rest are only counted.
const MAX_NAMES: usize = 40;

/// A table of the tokens that each stage saved, the tools that were chosen, and why each group stayed or went.
pub fn explain(plan: &Plan) -> String {
    let mut text = of_tools(plan);
    let saved = plan.results.saved;
    if saved.total() > 0 {
        let stages = saved.iter().filter(|(_, tokens)| *tokens > 0);
        let stages: Vec<String> = stages
            .map(|(stage, tokens)| format!("{} {tokens}", stage.into_str()))
            .collect();
        let (total, prompt) = (saved.total(), plan.client_prompt.tokens());
        let stages = stages.join(", ");
        text.push_str(&format!(
            "\nResults: {total} of the prompt's {prompt} tokens saved ({stages}).\n"
        ));
    }
    text
}

fn of_tools(plan: &Plan) -> String {
    let (Some(tools), Some(tally)) = (&plan.tools, &plan.tally) else {
        let what = if plan.request().catalogue().is_some() {
            "The tools go as they came."
        } else {
            "The request has no tools."
        };
        return format!("{what}\n");
    };
    let share = |tokens: i64| 100.0 * tokens as f64 / f64::from(tally.tokens_received.max(1));
    let mut text = format!(
        "Level {}, model group {}: {} of {} tools sent.\n\n{:<10}{:>9}{:>9}{:>9}\n{:<10}{:>9}\n",
        plan.level,
        plan.group().name,
        tally.tools_sent,
        tally.tools_received,
        "stage",
        "tokens",
        "saved",
        "share",
        "received",
        tally.tokens_received,
    );
    let mut left = i64::from(tally.tokens_received);
    let mut row = |name: &str, left: i64, saved: i64| {
        writeln!(text, "{name:<10}{left:>9}{saved:>9}{:>8.1}%", share(saved)).unwrap_or(())
    };
    for (stage, saved) in tally.stages.iter().filter(|(_, saved)| *saved != 0) {
        left -= saved;
        row(stage.as_str(), left, saved);
    }
    row(
        "sent",
        tally.tokens_sent.into(),
        i64::from(tally.tokens_received) - i64::from(tally.tokens_sent),
    );

    if tools.is_cheaper_whole() {
        text.push_str(
            "\nNo tool is hidden: the directory, the picks and the searches would cost more \
             than reading every tool from the provider's cache.\n",
        );
    }
    if tools.offer.holds_back() {
        let offered = tools.offer.offered().filter(|(_, slot)| slot.is_sent());
        let names: Vec<String> = offered
            .map(|(tool, _)| tools.compiled.name(tool).escape_debug().to_string())
            .take(MAX_NAMES)
            .collect();
        let more = Some(tally.tools_sent - names.len())
            .filter(|more| *more > 0)
            .map(|more| format!(" and {more} more"));
        let names = if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(", ")
        };
        text.push_str(&format!("\nOffered: {names}{}\n", more.unwrap_or_default()));
    }
    if let Some(routing) = &plan.routing {
        text.push_str(&format!("\nRouting: {}\n", routing.summary()));
        for group in routing.verdicts() {
            text.push_str(&format!(
                "  {:<14}{:<9}{}\n",
                group.name,
                if group.kept { "kept" } else { "dropped" },
                group.why
            ));
        }
    }
    text
}
