//! What whole conversations cost in input, as a multiple of what they cost with no gateway.
//!
//! The provider is simulated by the bill's own model of its cache, at the bill's own prices.

use std::collections::BTreeMap;

use serde_json::json;
use toolgate_bill::{Estimator, Prompt};
use toolgate_wire::{Api, Hidden, Json, Request};

use super::{
    data::Set,
    progress,
    replay::{Player, Replay, calling, requests, said},
    report::{Cell, Table},
    rows::{SelectionRow, has_role},
};
use crate::pipeline::render;

/// About what reading a source file or a web page returns.
const LONG_RESULT_TOKENS: usize = 3600;

/// About the size of a coding agent's system prompt, for conversations that have none.
const SYSTEM_TOKENS: usize = 5000;

const COLUMNS: [&str; 4] = ["short_warm", "short_cold", "long_warm", "long_cold"];

pub(super) async fn measure(
    player: Player<'_>,
    sets: &[Set<SelectionRow>],
) -> anyhow::Result<Table> {
    let long_result = " the".repeat(LONG_RESULT_TOKENS);
    let mut rows = Vec::new();
    for set in sets {
        let conversations = last_turns(set);
        let mut searches = 0;
        let mut multiples = [const { Vec::new() }; 4];
        for row in progress("conversations", conversations.len()).wrap_iter(conversations.values())
        {
            let (short, searched) = compare(player, row, &whole(row, None)).await?;
            let (long, _) = compare(player, row, &whole(row, Some(&long_result))).await?;
            multiples
                .iter_mut()
                .zip(short.into_iter().chain(long))
                .for_each(|(column, it)| column.push(it));
            searches += searched;
        }
        if conversations.is_empty() {
            continue;
        }
        let loses = |(at, _): &(usize, _)| {
            multiples
                .iter()
                .any(|column| column.get(*at).is_some_and(|it| *it > 1.0))
        };
        let dearer = conversations
            .keys()
            .enumerate()
            .filter(loses)
            .map(|(_, name)| json!(name))
            .collect::<Vec<_>>();
        let mut row = vec![
            ("set", Cell::Text(set.name.clone())),
            ("conversations", Cell::Count(conversations.len())),
            ("searches", Cell::Count(searches)),
        ];
        row.extend(COLUMNS.into_iter().zip(multiples.map(Cell::Multiples)));
        row.extend([
            ("ever_over_1", Cell::Count(dearer.len())),
            ("dearer", Cell::Detail(dearer.into())),
        ]);
        rows.push(row);
    }
    let title = format!(
        "The whole input bill at {}, as a multiple of no gateway: mean (worst)\n\
         (warm: the tools and system text are already cached; \
         long: tool results of {LONG_RESULT_TOKENS} tokens)",
        player.level
    );
    Ok(Table {
        key: "billing",
        title,
        rows,
    })
}

/// The longest row of each conversation, which holds all the others.
fn last_turns(set: &Set<SelectionRow>) -> BTreeMap<&str, &SelectionRow> {
    let mut rows: Vec<&SelectionRow> = set.rows.iter().collect();
    rows.sort_by_key(|row| row.messages.len());
    rows.into_iter()
        .filter_map(|row| Some((row.conversation.as_deref()?, row)))
        .collect()
}

/// The conversation to its end, with `result` in place of every tool result.
fn whole(row: &SelectionRow, result: Option<&str>) -> Vec<Json> {
    let mut messages = row.messages.clone();
    if !messages.first().is_some_and(is_system) {
        messages.insert(0, said("system", &" the".repeat(SYSTEM_TOKENS)));
    }
    for (step, tool) in row
        .needed
        .iter()
        .filter_map(|step| step.first())
        .enumerate()
    {
        let id = format!("last_{step}");
        messages.extend([
            calling(&id, tool, "{}"),
            said("tool", "ok").with("tool_call_id", Json::of(&id)),
        ]);
    }
    messages.push(said("assistant", "Done."));
    let replace = |message: Json| match result {
        Some(result) if has_role(&message, "tool") => message.with("content", Json::of(result)),
        _ => message,
    };
    messages.into_iter().map(replace).collect()
}

fn is_system(message: &Json) -> bool {
    has_role(message, "system") || has_role(message, "developer")
}

/// The conversation's multiples, warm and cold, and how many searches it took.
async fn compare(
    player: Player<'_>,
    row: &SelectionRow,
    messages: &[Json],
) -> anyhow::Result<([f64; 2], usize)> {
    // Another conversation of the same client, which has only its tools and system text in common.
    let system = messages.iter().take_while(|message| is_system(message));
    let other: Vec<Json> = system.cloned().chain([said("user", "Hello")]).collect();
    let mut replay = Replay::new(player, &row.tools.json);
    let plan = replay.plan(&other).await?;
    let bills = |other: &Prompt, prompts: &[Prompt]| {
        [Some(other), None].map(|before| {
            let provider = Estimator::default();
            let send = |prompt: &Prompt| provider.simulate(plan.cache, prompt, &plan.rates, 1);
            before.map(send);
            prompts.iter().map(send).sum::<f64>()
        })
    };

    replay.play(messages).await?;
    let [warm, cold] = bills(
        &render::outgoing(&plan, &Hidden::default()).prompt,
        &replay.sent,
    );
    let tools = plan.tools.as_ref().map(|it| it.catalogue().block());
    let mut direct = Vec::new();
    for (history, _) in requests(messages) {
        let body = player.body(Api::Chat, &row.tools.json, history);
        let request = Request::parse(Api::Chat, body.bytes().clone(), |_| None)?;
        direct.push(Prompt::read(&request, tools));
    }
    let [direct_warm, direct_cold] = bills(&plan.client_prompt, &direct);
    Ok(([warm / direct_warm, cold / direct_cold], replay.searches))
}
