//! The tokens that each level saves on a catalogue with no tool hidden.

use toolgate_config::Level;
use toolgate_wire::{Api, Hidden, Json};

use super::{
    data::CatalogFile,
    progress,
    replay::{Planner, said},
    report::{Cell, Table, mean},
};
use crate::{plan::Tally, state::Recalled};

pub(super) async fn measure(
    planner: Planner<'_>,
    catalogs: &[CatalogFile],
    api: Option<Api>,
) -> anyhow::Result<Table> {
    let mut levels = vec![Level::Low, Level::Medium];
    levels.extend((planner.level > Level::Medium).then_some(planner.level));
    let (mut rows, mut columns) = (Vec::new(), vec![Vec::new(); levels.len()]);
    let (mut all_tools, mut all_tokens) = (0, 0);
    for catalog in progress("catalogues", catalogs.len()).wrap_iter(catalogs.iter()) {
        let api = api.unwrap_or(catalog.api);
        let tools = catalog.tools_for(api);
        let (mut count, mut tokens, mut shares) = (tools.items().count(), 0, Vec::new());
        for (&level, column) in levels.iter().zip(&mut columns) {
            let tally = tally(Planner { level, ..planner }, api, &tools).await?;
            if let Some((tally, _)) = &tally {
                (count, tokens) = (tally.tools_received, tally.tokens_received as usize);
            }
            let share = tally.map_or(Some(0.0), |(tally, hides)| {
                (!hides).then(|| saved(&tally, 0))
            });
            column.push(share);
            shares.push((level, share));
        }
        (all_tools, all_tokens) = (all_tools + count, all_tokens + tokens);
        rows.push(row(&catalog.name, count, tokens, shares));
    }
    let mut title = "Tool tokens saved, with no tool hidden".to_owned();
    if columns.iter().flatten().any(Option::is_none) {
        title.push_str("\n(-: tools are hidden, so the saving depends on the query; measure it with selection rows)");
    }
    if rows.len() > 1 {
        let means = columns
            .into_iter()
            .map(|column| mean(column.into_iter().collect::<Option<Vec<_>>>()?));
        let count = catalogs.len();
        rows.push(row(
            "mean",
            all_tools / count,
            all_tokens / count,
            levels.into_iter().zip(means).collect(),
        ));
    }
    Ok(Table {
        key: "savings",
        title,
        rows,
    })
}

/// The share of the tool tokens that is saved, when `more` are sent outside the tally.
pub(super) fn saved(tally: &Tally, more: u32) -> f64 {
    1.0 - (f64::from(tally.tokens_sent) + f64::from(more)) / f64::from(tally.tokens_received.max(1))
}

/// What is sent of `tools`, and whether any is hidden.
async fn tally(
    planner: Planner<'_>,
    api: Api,
    tools: &Json,
) -> anyhow::Result<Option<(Tally, bool)>> {
    let plan = planner
        .plan(
            api,
            planner.body(api, tools, &[said("user", "")]),
            &Recalled::default(),
        )
        .await?;
    let hides = plan
        .tools
        .as_ref()
        .is_some_and(|tools| tools.offer.holds_back());
    Ok(plan
        .outgoing(&Hidden::default())
        .tally
        .map(|tally| (tally, hides)))
}

fn row(
    name: &str,
    tools: usize,
    tokens: usize,
    shares: Vec<(Level, Option<f64>)>,
) -> Vec<(&'static str, Cell)> {
    let size = [
        ("catalog", Cell::Text(name.to_owned())),
        ("tools", Cell::Count(tools)),
        ("tokens", Cell::Count(tokens)),
    ];
    size.into_iter()
        .chain(
            shares
                .into_iter()
                .map(|(level, share)| (level.as_str(), Cell::Share(share))),
        )
        .collect()
}
