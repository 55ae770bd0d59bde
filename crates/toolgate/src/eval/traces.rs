//! Replays wire traces in shadow mode at each level, and recommends one.

mod files;

use std::path::Path;

use anyhow::ensure;
use serde_json::json;
use toolgate_bill::{
    Estimator, Item, Prompt, Rates,
    statement::Unit,
    sums::{self, Rows},
    trials::{
        Run,
        shadow::{self, Projection},
    },
};
use toolgate_config::Level;

use super::{
    progress,
    report::{Cell, Table},
};
use crate::{
    pipeline::ClientRequest,
    rounds::Outcome,
    runtime::{Engine, Gateway},
    server::identity,
    telemetry::bill::price,
};
use files::Trace;

const LEVELS: [Level; 4] = [Level::Low, Level::Medium, Level::High, Level::Max];

/// A level that would hide the called tool more often than this is not recommended.
const MAX_HIDDEN_SHARE: f64 = 0.2;

/// A higher level risks more, and has to save this much more of the bill.
const MIN_GAIN: f64 = 0.02;

/// One level's course through the traces, with prompt caches of its own.
#[derive(Default)]
struct Course {
    estimator: Estimator,
    rows: Rows,
}

pub(super) async fn measure(gateway: &Gateway, folder: &Path) -> anyhow::Result<Vec<Table>> {
    let (engine, paths) = (gateway.engine.load_full(), files::list(folder)?);
    engine.settle().await;
    let mut courses = LEVELS.map(|_| Course::default());
    let (bar, mut left_out) = (progress("traces", paths.len()), Vec::new());
    for path in &paths {
        let replayed = match files::read(path) {
            Ok(trace) => replay(gateway, &engine, &trace, &mut courses).await,
            Err(error) => Err(error),
        };
        if let Err(error) = replayed {
            left_out.push(format!("{}: {error:#}", path.display()));
        }
        bar.inc(1);
    }
    ensure!(
        left_out.len() < paths.len(),
        "no trace can be replayed, such as {}",
        left_out.first().map_or("", String::as_str)
    );
    let prices = |model: &str| Rates::in_config(&engine.config, model);
    let projections = courses
        .into_iter()
        .flat_map(|it| shadow::projections(&[(0, it.rows)].into(), Run::default(), &prices));
    Ok(tables(&Vec::from_iter(projections), &left_out))
}

async fn replay(
    gateway: &Gateway,
    engine: &Engine,
    trace: &Trace,
    courses: &mut [Course],
) -> anyhow::Result<()> {
    let read = |body: &bytes::Bytes, level: Level| -> anyhow::Result<ClientRequest> {
        // Each level is another caller, so that none learns from another's course.
        let mut headers = trace.headers.clone();
        headers.insert("api-key", level.as_str().parse()?);
        let mut client = engine
            .planner
            .read(trace.api, body.clone(), identity(&headers))?;
        client.level = Some(level);
        Ok(client)
    };
    let (client, nothing) = (read(&trace.body, Level::Off)?, Default::default());
    let mut outcome = Outcome::new(String::new(), Some(trace.api));
    outcome.model = client.request.model();
    ensure!(
        client.request.api() == trace.api,
        "this config would translate it"
    );
    let plan = engine.planner.plan_untouched(client, &nothing).await;
    outcome.follow(plan);
    for (body, round) in &trace.rounds {
        let sent = read(body, Level::Off)?.request;
        outcome.billing.begin_round(Prompt::read(&sent, None));
        outcome.billing.end_round(round);
    }
    outcome.replied = Some(trace.reply());
    for (level, course) in LEVELS.into_iter().zip(courses) {
        let shadow = gateway
            .plan_in_shadow(engine, &read(&trace.body, level)?)
            .await;
        outcome.billing.shadow = Some(shadow);
        gateway.conclude_shadow(&mut outcome);
        let priced = price(&course.estimator, &outcome, trace.time);
        if let Some(bill) = priced {
            // The trace may be of a compressed request, and levels are set beside no gateway.
            let row = shadow::row(Run::default(), &outcome.model, level.as_str());
            sums::add(
                course.rows.entry(row).or_default(),
                &shadow::amounts(&bill, Item::Baseline),
            );
        }
    }
    Ok(())
}

/// `None` if no level is worth having.
fn recommended(projections: &[Projection]) -> Option<&Projection> {
    let (mut best, mut ratio_to_beat) = (None, 1.0);
    for projection in projections {
        let ratio = projection.bill.ratio.unwrap_or(1.0);
        let is_safe = projection.hidden_calls as f64 <= MAX_HIDDEN_SHARE * projection.calls as f64;
        if is_safe && ratio <= ratio_to_beat - MIN_GAIN {
            (best, ratio_to_beat) = (Some(projection), ratio);
        }
    }
    best
}

fn tables(projections: &[Projection], left_out: &[String]) -> Vec<Table> {
    let row = |projection: &Projection| {
        let (bill, calls) = (&projection.bill, projection.calls);
        let cost = |amount: f64| match bill.unit {
            Unit::Usd => Cell::Dollars(amount),
            Unit::InputTokens => Cell::Count(amount as usize),
        };
        let hidden = (0..calls).map(|call| call < projection.hidden_calls);
        vec![
            ("level", Cell::Text(projection.level.clone())),
            ("unit", Cell::Text(<&str>::from(bill.unit).to_owned())),
            ("no_gateway", cost(bill.baseline)),
            ("bill", cost(bill.actual)),
            ("ratio", Cell::Share(bill.ratio)),
            ("whole_ratio", Cell::Share(bill.whole.ratio)),
            ("calls_to_hidden_tools", Cell::Rate(hidden.collect())),
        ]
    };
    let level = recommended(projections).map_or("off", |it| &it.level);
    let replayed = projections.first().map_or(0, |it| it.bill.requests);
    let summary = vec![
        ("level", Cell::Text(level.to_owned())),
        ("traces_replayed", Cell::Count(replayed as usize)),
        ("traces_left_out", Cell::Count(left_out.len())),
        ("left_out", Cell::Detail(json!(left_out))),
    ];
    vec![
        Table {
            key: "traces",
            title: "The input bill of the traces at each level".to_owned(),
            rows: projections.iter().map(row).collect(),
        },
        Table {
            key: "recommendation",
            title: "Recommended".to_owned(),
            rows: vec![summary],
        },
    ]
}
