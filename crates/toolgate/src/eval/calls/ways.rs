//! Whether a real model calls a hidden tool as well as a listed one: the same requests, put to it
//! in each way that a tool can arrive.

use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::ValueEnum;

use super::{
    Case, Endpoint, Outcome,
    cases::{Players, Trial, Way},
    check_refusals, columns,
    score::Goal,
};
use crate::{
    eval::{
        data::Set,
        private_gateway, progress,
        replay::Player,
        report::{Cell, Table},
        rows::SelectionRow,
    },
    runtime::Gateway,
    terminal::note,
};

/// The rows that are asked in one way before the next. A local server then reuses its last prompt,
/// and a run that is stopped has asked nearly every row in all ways.
const BATCH: usize = 4;

/// The settings under which every tool is only a name in the directory.
const NOTHING_PICKED: [(&str, &str); 2] = [
    ("TOOLGATE_TOOL_COMPRESSION__PROGRESSIVE_DISCLOSURE", "true"),
    (
        "TOOLGATE_TOOL_COMPRESSION__SEMANTIC_RETRIEVAL__ENABLED",
        "false",
    ),
];

/// What each way's requests go through.
struct Gateways<'a> {
    picking: Arc<Gateway>,
    unpicking: Arc<Gateway>,
    players: Players<'a>,
}

impl Gateways<'_> {
    fn of(&self, way: Way) -> &Arc<Gateway> {
        match way {
            Way::Unpicked => &self.unpicking,
            _ => &self.picking,
        }
    }
}

impl Endpoint {
    pub(super) async fn compare_ways(
        &mut self,
        picking: Player<'_>,
        sets: &[Set<SelectionRow>],
    ) -> anyhow::Result<Table> {
        ensure!(!sets.is_empty(), "--ways needs selection rows");
        let mut sources = self.gateway.sources.clone();
        let settings = NOTHING_PICKED.map(|(name, value)| (name.to_owned(), value.to_owned()));
        sources.env.extend(settings);
        let config = sources.load()?;
        let unpicking = private_gateway(sources, config)?;
        let engine = unpicking.engine.load_full();
        let gateways = Gateways {
            picking: self.gateway.clone(),
            unpicking,
            players: Players {
                picking,
                unpicking: Player {
                    engine: &engine,
                    ..picking
                },
            },
        };
        let mut rows = Vec::new();
        for set in sets {
            let mut trials = trials(set, gateways.players).await?;
            if self.asks_nothing {
                trials = self.answered(trials, gateways.players).await?;
            }
            let outcomes = self.ask_all(&set.name, &trials, &gateways).await?;
            for (way, outcomes) in self.ways.iter().zip(outcomes) {
                check_refusals(&set.name, &outcomes)?;
                rows.push(row(&set.name, *way, &outcomes));
            }
        }
        Ok(Table {
            key: "ways",
            title: format!(
                "Calls by {} at {}, by how the tool arrives, with 95% intervals; \
                 rounds, tokens and seconds are means",
                picking.model, picking.level
            ),
            rows,
        })
    }

    /// The trials whose answers are kept for every way.
    async fn answered<'a>(
        &self,
        trials: Vec<Trial<'a>>,
        players: Players<'_>,
    ) -> anyhow::Result<Vec<Trial<'a>>> {
        let mut answered = Vec::new();
        for trial in trials {
            let mut is_kept = true;
            for &way in &self.ways {
                let question = self.question(players.of(way), &case(&trial, way)).await?;
                is_kept &= self.answers.get(&question.key).is_some();
            }
            answered.extend(is_kept.then_some(trial));
        }
        Ok(answered)
    }

    /// The outcomes of each way.
    async fn ask_all<'a>(
        &mut self,
        set: &str,
        trials: &'a [Trial<'a>],
        gateways: &Gateways<'_>,
    ) -> anyhow::Result<Vec<Vec<Outcome<'a>>>> {
        let ways = self.ways.clone();
        let mut outcomes = Vec::from_iter(ways.iter().map(|_| Vec::new()));
        let bar = progress(set, trials.len() * ways.len());
        for batch in trials.chunks(BATCH) {
            for (&way, outcomes) in ways.iter().zip(&mut outcomes) {
                for trial in batch {
                    let (gateway, player) = (gateways.of(way), gateways.players.of(way));
                    let outcome = self.outcome(gateway, player, case(trial, way)).await;
                    let place = || format!("stopped at {} of {set}", trial.row.id);
                    outcomes.push(outcome.with_context(place)?);
                    bar.inc(1);
                }
            }
        }
        Ok(outcomes)
    }
}

/// Every way gets the same rows, so that the ways can be compared.
async fn trials<'a>(
    set: &'a Set<SelectionRow>,
    players: Players<'_>,
) -> anyhow::Result<Vec<Trial<'a>>> {
    const WHY: &str = "need no tool, or one that is not picked or cannot be hidden";
    let mut trials = Vec::new();
    for row in &set.rows {
        trials.extend(Trial::of(row, &set.rows, players).await?);
    }
    let (name, all) = (&set.name, set.rows.len());
    ensure!(!trials.is_empty(), "all rows of {name} {WHY}");
    if trials.len() < all {
        let left_out = all - trials.len();
        note(&format!(
            "warning: {left_out} of the {all} rows of {name} are left out: they {WHY}\n"
        ));
    }
    Ok(trials)
}

fn case<'a>(trial: &'a Trial, way: Way) -> Case<'a> {
    let (tools, messages) = trial.request(way);
    let valid_call = Goal::ValidCall(&trial.row.needed, &trial.row.tools);
    Case {
        id: &trial.row.id,
        category: None,
        tools,
        messages,
        goal: trial.row.answer.as_deref().map_or(valid_call, Goal::Calls),
    }
}

fn row(set: &str, way: Way, outcomes: &[Outcome]) -> Vec<(&'static str, Cell)> {
    let name = way.to_possible_value();
    let name = name.as_ref().map_or("", |name| name.get_name());
    let has_tool = outcomes.iter().map(|outcome| {
        let answer = outcome.answer.as_ref();
        answer.is_ok_and(|answer| outcome.case.goal.has_needed_tool(&answer.calls))
    });
    let has_values = |it: &&Outcome| matches!(it.case.goal, Goal::Calls(_));
    let values_judged = outcomes.iter().filter(has_values).count();
    let mut row = vec![
        ("set", Cell::Text(set.to_owned())),
        ("way", Cell::Text(name.to_owned())),
        ("values_judged", Cell::Count(values_judged)),
        ("right_tool", Cell::Rate(has_tool.collect())),
    ];
    row.extend(columns(&Vec::from_iter(outcomes)));
    row
}
