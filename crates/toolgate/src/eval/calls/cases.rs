//! Turns a selection row into one request for each way in which its tool can reach a model.

use toolgate_config::Level;
use toolgate_wire::{Api, Json};

use crate::{
    eval::{
        catalogue_file::CatalogueFile,
        replay::{Player, is_offered, said},
        rows::{SelectionRow, Tools, has_role},
    },
    pipeline::Plan,
};

/// How many tools the control lists beside the needed ones.
const OTHERS: usize = 2;

/// How many rows are tried for an exchange that does not already bring the needed tool.
const OPENINGS: usize = 8;

/// How the needed tool reaches the model.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Way {
    /// The client lists it with two others, and nothing is compressed
    Control,
    /// It is picked on a conversation's first turn
    First,
    /// It is picked on the second turn
    Later,
    /// It is only a name in the directory
    Unpicked,
}

/// The gateway as it is configured, and the same with nothing picked.
#[derive(Clone, Copy)]
pub(super) struct Players<'a> {
    pub picking: Player<'a>,
    pub unpicking: Player<'a>,
}

impl<'a> Players<'a> {
    pub(super) fn of(self, way: Way) -> Player<'a> {
        match way {
            Way::Control => Player {
                level: Level::Off,
                ..self.picking
            },
            Way::First | Way::Later => self.picking,
            Way::Unpicked => self.unpicking,
        }
    }
}

/// A row's request, without the history that it had, so that only the way differs.
pub(super) struct Trial<'a> {
    pub row: &'a SelectionRow,
    few_tools: Tools,
    alone: Vec<Json>,
    after_opening: Vec<Json>,
}

impl<'a> Trial<'a> {
    /// `None` if the row needs no tool, or its tools cannot be made to arrive in every way. The
    /// earlier turn is taken from `rows`.
    pub(super) async fn of(
        row: &'a SelectionRow,
        rows: &[SelectionRow],
        players: Players<'_>,
    ) -> anyhow::Result<Option<Trial<'a>>> {
        let plan = async |player: Player<'_>, messages: &[Json]| {
            let body = player.body(Api::Chat, &row.tools.json, messages);
            player.plan(Api::Chat, body, None).await
        };
        let (system, _) = split_system(&row.messages);
        let request = &row.messages[row.messages.len().saturating_sub(1)..];
        let alone = [system, request].concat();
        let first = plan(players.picking, &alone).await?;
        if row.needed.is_empty()
            || !offers_all(&first, row)
            || offers_any(&plan(players.unpicking, &alone).await?, row)
        {
            return Ok(None);
        }
        for opening in openings(row, rows) {
            let before = [system, &opening].concat();
            if offers_any(&plan(players.picking, &before).await?, row) {
                continue;
            }
            let after_opening = [&before, request].concat();
            let later = plan(players.picking, &after_opening).await?;
            return Ok(offers_all(&later, row).then(|| Trial {
                row,
                few_tools: few_tools(row, &first),
                alone,
                after_opening,
            }));
        }
        Ok(None)
    }

    pub(super) fn request(&self, way: Way) -> (&Tools, &[Json]) {
        match way {
            Way::Control => (&self.few_tools, &self.alone),
            Way::First | Way::Unpicked => (&self.row.tools, &self.alone),
            Way::Later => (&self.row.tools, &self.after_opening),
        }
    }
}

fn offers_all(plan: &Plan, row: &SelectionRow) -> bool {
    let is_served = |step: &Vec<String>| step.iter().any(|name| is_offered(plan, name));
    row.needed.iter().all(is_served)
}

fn offers_any(plan: &Plan, row: &SelectionRow) -> bool {
    let mut names = row.needed.iter().flatten();
    names.any(|name| is_offered(plan, name))
}

/// The messages before the user's first, and the rest.
fn split_system(messages: &[Json]) -> (&[Json], &[Json]) {
    let start = messages.iter().position(|it| has_role(it, "user"));
    messages.split_at(start.unwrap_or(0))
}

/// First turns with their replies: those of the file's first rows, and at last a greeting. Most
/// rows then open alike, which a server's prompt cache rewards.
fn openings(row: &SelectionRow, rows: &[SelectionRow]) -> Vec<Vec<Json>> {
    let alike = |other: &&SelectionRow| other.tools.catalogue == row.tools.catalogue;
    let mut openings = Vec::new();
    for other in rows.iter().filter(alike).take(OPENINGS) {
        let (_, turns) = split_system(&other.messages);
        let second = turns.iter().skip(1).position(|it| has_role(it, "user"));
        let mut opening = turns[..second.map_or(turns.len(), |at| at + 1)].to_vec();
        if !opening.last().is_some_and(|it| has_role(it, "assistant")) {
            opening.push(said("assistant", "Done."));
        }
        openings.push(opening);
    }
    // A reply that claims the work without a call teaches the model to do likewise.
    openings.sort_by_key(|opening| !opening.iter().any(|it| has_role(it, "tool")));
    openings.push(vec![said("user", "Hello"), said("assistant", "Hello.")]);
    openings
}

/// The needed tools and the others that rank best, which the gateway would have offered too.
fn few_tools(row: &SelectionRow, plan: &Plan) -> Tools {
    let mut kept = Vec::new();
    if let Some(tools) = &plan.tools {
        let labelled = row.needed.iter().filter_map(|step| step.first());
        kept.extend(labelled.filter_map(|name| tools.catalogue().position(name)));
        let ranking = tools.offer.ranking.iter();
        let mut others = Vec::from_iter(ranking.flat_map(|it| &it.scores));
        others.retain(|other| !kept.contains(&other.tool));
        others.sort_by(|a, b| b.score.total_cmp(&a.score));
        kept.extend(others.iter().take(OTHERS).map(|other| other.tool));
    }
    let all = row.tools.json.items().enumerate();
    let few = all.filter_map(|(position, tool)| kept.contains(&position).then_some(tool));
    Tools::new(&CatalogueFile {
        name: row.tools.catalogue.clone(),
        api: Api::Chat,
        tools: Json::array(&Vec::from_iter(few)),
    })
}
