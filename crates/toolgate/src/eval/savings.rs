//! The tokens that each level saves on a catalogue with no tool hidden.

use toolgate_config::Level;
use toolgate_wire::Api;

use super::{
    catalogue_file::CatalogueFile,
    progress,
    replay::{Player, said},
    report::{Cell, Table, mean},
};
use crate::pipeline::Tally;

pub(super) async fn measure(
    player: Player<'_>,
    catalogues: &[CatalogueFile],
    api: Option<Api>,
) -> anyhow::Result<Table> {
    let mut levels = vec![Level::Low, Level::Medium];
    levels.extend((player.level > Level::Medium).then_some(player.level));
    let (mut rows, mut columns) = (Vec::new(), vec![Vec::new(); levels.len()]);
    let (mut all_tools, mut all_tokens) = (0, 0);
    for catalogue in progress("catalogues", catalogues.len()).wrap_iter(catalogues.iter()) {
        let api = api.unwrap_or(catalogue.api);
        let tools = catalogue.tools_for(api);
        let (mut count, mut tokens, mut shares) = (tools.items().count(), 0, Vec::new());
        for (&level, column) in levels.iter().zip(&mut columns) {
            let player = Player { level, ..player };
            let body = player.body(api, &tools, &[said("user", "")]);
            let plan = player.plan(api, body, None).await?;
            let mut share = Some(0.0);
            if let Some(tally) = &plan.tally {
                (count, tokens) = (tally.tools_received, tally.tokens_received as usize);
                let hides = matches!(&plan.tools, Some(tools) if tools.offer.holds_back());
                share = (!hides).then_some(saved(tally, 0));
            }
            column.push(share);
            shares.push((level, share));
        }
        (all_tools, all_tokens) = (all_tools + count, all_tokens + tokens);
        rows.push(row(&catalogue.name, count, tokens, shares));
    }
    let mut title = "Tool tokens saved, with no tool hidden".to_owned();
    if columns.iter().flatten().any(Option::is_none) {
        title.push_str(
            "\n(-: tools are hidden, so the saving depends on the query; \
             measure it with selection rows)",
        );
    }
    if rows.len() > 1 {
        let means = columns
            .into_iter()
            .map(|column| mean(column.into_iter().collect::<Option<Vec<_>>>()?));
        let count = catalogues.len();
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

fn row(
    name: &str,
    tools: usize,
    tokens: usize,
    shares: Vec<(Level, Option<f64>)>,
) -> Vec<(&'static str, Cell)> {
    let mut cells = vec![
        ("catalog", Cell::Text(name.to_owned())),
        ("tools", Cell::Count(tools)),
        ("tokens", Cell::Count(tokens)),
    ];
    for (level, share) in shares {
        cells.push((level.as_str(), Cell::Share(share)));
    }
    cells
}
