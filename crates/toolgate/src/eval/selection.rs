//! Whether a turn is offered the tools that it needs, what that saves, and whether the others can
//! be had by name.

use std::collections::HashMap;

use serde_json::json;

use super::{
    data::Set,
    progress,
    replay::{Player, Replay, is_offered, search, takes_round},
    report::{Cell, Rate, Table, mean},
    rows::SelectionRow,
    savings::saved,
};
use crate::{
    pipeline::{Component, Plan, tokens},
    terminal::note,
};

/// What became of one row.
struct Outcome<'a> {
    row: &'a SelectionRow,
    /// The needed tools of which no alternative was offered either.
    missing: Vec<&'a str>,
    /// Whether a call would take a hidden round, for a search or for the rest of a definition.
    takes_round: bool,
    offered: usize,
    saved: f64,
    decider_failed: bool,
}

/// For each tool of each catalogue that was ever hidden, whether asking for it by name gave its
/// definition.
type Recovered<'a> = HashMap<(&'a str, usize), bool>;

pub(super) async fn measure(
    player: Player<'_>,
    sets: &[Set<SelectionRow>],
) -> anyhow::Result<Table> {
    let mut rows = Vec::new();
    for set in sets {
        let (mut outcomes, mut recovered) = (Vec::new(), Recovered::new());
        for row in progress(&set.name, set.rows.len()).wrap_iter(set.rows.iter()) {
            outcomes.push(outcome(player, row, &mut recovered).await?);
        }
        let undecided = outcomes.iter().filter(|it| it.decider_failed).count();
        if undecided > 0 {
            note(&format!(
                "warning: the decider failed on {undecided} rows of {}, which kept their tools\n",
                set.name
            ));
        }
        let (mut all_needed, mut misses) = (Rate::default(), Vec::new());
        for Outcome { row, missing, .. } in &outcomes {
            if !row.needed.is_empty() {
                all_needed.add(missing.is_empty());
            }
            if !missing.is_empty() {
                misses.push(json!({"id": row.id, "missing": missing}));
            }
        }
        let needing = outcomes.iter().filter(|it| !it.row.needed.is_empty());
        let direct = needing.map(|outcome| !outcome.takes_round).collect();
        let offered = mean(outcomes.iter().map(|outcome| outcome.offered as f64));
        let saved = mean(outcomes.iter().map(|outcome| outcome.saved));
        let recoverable = recovered.into_values().collect();
        rows.push(vec![
            ("set", Cell::Text(set.name.clone())),
            ("level", Cell::Text(player.level.to_string())),
            ("rows", Cell::Count(outcomes.len())),
            ("all_needed_offered", Cell::Rate(all_needed)),
            ("no_hidden_round", Cell::Rate(direct)),
            ("tools_offered", Cell::Mean(offered)),
            ("tokens_saved", Cell::Share(saved)),
            ("recoverable_by_name", Cell::Rate(recoverable)),
            ("misses", Cell::Detail(misses.into())),
        ]);
    }
    let title =
        "Selection (the index, late tools and the search for each missing tool count as sent)"
            .to_owned();
    Ok(Table {
        key: "selection",
        title,
        rows,
    })
}

async fn outcome<'a>(
    player: Player<'_>,
    row: &'a SelectionRow,
    recovered: &mut Recovered<'a>,
) -> anyhow::Result<Outcome<'a>> {
    let mut replay = Replay::new(player, &row.tools.json);
    replay.play(&row.messages).await?;
    let plan = replay.plan(&row.messages).await?;
    let (mut missing, mut fetched) = (Vec::new(), Vec::new());
    for step in &row.needed {
        if !step.iter().any(|name| is_offered(&plan, name)) {
            missing.extend(step.first().map(String::as_str));
        }
        if step.iter().all(|name| takes_round(&plan, name)) {
            fetched.extend(step.first().map(String::as_str));
        }
    }
    let mut found_tokens = replay.found_tokens;
    if !fetched.is_empty()
        && let Some((answer, _)) = search(&plan, &fetched).await
    {
        found_tokens = found_tokens.saturating_add(tokens(&answer));
    }
    recover(&plan, &row.tools.catalogue, recovered).await;
    let (offered, saved) = match &plan.tally {
        Some(tally) => (tally.tools_sent, saved(tally, found_tokens)),
        None => (row.tools.json.items().count(), 0.0),
    };
    Ok(Outcome {
        row,
        missing,
        takes_round: !fetched.is_empty(),
        offered,
        saved,
        decider_failed: plan.failed_open.contains(&Component::Decider),
    })
}

/// Asks for each hidden tool by name. A tool counts as recoverable only if it was in every request
/// that hid it.
async fn recover<'a>(plan: &Plan, catalogue: &'a str, recovered: &mut Recovered<'a>) {
    let Some(tools) = &plan.tools else { return };
    for &tool in &tools.compiled.order {
        let name = tools.compiled.name(tool);
        // The answer depends on the catalogue alone, so a tool that was found once need not be
        // asked for again.
        let is_settled = recovered
            .get(&(catalogue, tool))
            .is_some_and(|was| !was || tools.searches());
        if !is_settled && !is_offered(plan, name) {
            let is_found = search(plan, &[name])
                .await
                .is_some_and(|(_, found)| found.contains(&tool));
            recovered.insert((catalogue, tool), is_found);
        }
    }
}
