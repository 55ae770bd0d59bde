//! What the dashboard shows of traffic. Savings are net: the input of hidden rounds is taken off.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Query, State, rejection::QueryRejection},
    http::StatusCode,
};
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_bill::{
    Rates,
    statement::{Basis, Line, Prices, Summary, Unit},
    sums::Rows,
    trials::shadow,
};
use toolgate_config::Group;

use super::{Admin, ApiError};
use crate::{
    clock::unix_time,
    pipeline::Stage,
    runtime::Gateway,
    store::{StoreKind, Table, USUAL_DAYS},
    telemetry::{COUNTS, PastRequest, stage_total},
};

const USUAL_TOOLS: usize = 200;
const USUAL_REQUESTS: usize = 100;
const BAD_CALLS: usize = 10;

/// What a list is to hold.
#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    q: String,
    #[serde(default)]
    only: String,
    limit: Option<usize>,
}

fn search(query: Result<Query<Search>, QueryRejection>) -> Result<Search, ApiError> {
    let Query(mut search) = query.map_err(|error| ApiError::bad_request(error.body_text()))?;
    search.q = search.q.trim().to_lowercase();
    Ok(search)
}

/// The counts among a page's rows.
struct Totals<'a>(&'a Rows);

impl Totals<'_> {
    fn get(&self, name: &str) -> i64 {
        let count = self.0.get("").and_then(|counts| counts.get(name));
        count.copied().unwrap_or(0)
    }

    fn saved(&self) -> i64 {
        self.get("tokens_received")
            .saturating_sub(self.get("tokens_sent"))
            .saturating_sub(self.get("hidden_tokens"))
    }

    fn share(&self, part: i64, whole: &str) -> Option<f64> {
        Some(self.get(whole))
            .filter(|whole| *whole > 0)
            .map(|whole| part as f64 / whole as f64)
    }

    fn in_full(&self) -> Value {
        let mut totals: Value = COUNTS
            .into_iter()
            .map(|name| (name, self.get(name)))
            .collect();
        totals["tokens_saved"] = self.saved().into();
        totals["reduction"] = self.share(self.saved(), "tokens_received").into();
        totals["cache_hit_rate"] = self
            .share(self.get("cached_tokens"), "prompt_tokens")
            .into();
        totals
    }

    /// Its costs are in the units of the bill of all time.
    fn as_step(&self, time: u64, (basis, unit): (&Basis, Unit), prices: Prices) -> Value {
        let lines = Line::of_rows(self.0, prices);
        let (whole, [actual, baseline]) =
            (Summary::on(basis, &lines).whole, unit.input_bills(&lines));
        json!({
            "time": time,
            "requests": self.get("requests"),
            "tokens_received": self.get("tokens_received"),
            "tokens_saved": self.saved(),
            "bill_actual": actual,
            "bill_baseline": baseline,
            "whole_actual": whole.actual,
            "whole_baseline": whole.baseline,
        })
    }
}

pub(super) async fn overview(State(admin): State<Arc<Admin>>) -> Json<Value> {
    let gateway = &admin.gateway;
    gateway.bill_own_calls();
    let (snapshot, census) = (gateway.store.sums.snapshot().await, gateway.store.census());
    let (engine, totals) = (gateway.engine.load_full(), Totals(&snapshot.all));
    let config = &engine.config;
    let routing = config.routing.groups.0.iter().map(|(name, _)| {
        let mut counts = json!(gateway.telemetry.activity.routing(name));
        counts["group"] = name.as_str().into();
        counts
    });
    let saved_by =
        |stage: Stage| json!({"stage": stage.as_str(), "saved": totals.get(stage_total(stage))});
    let mut shadows = (Default::default(), Default::default());
    if config.groups.iter().any(|group| group.is_shadow()) {
        let days = gateway.store.sums.read(Table::Shadow, USUAL_DAYS).await;
        shadows = (days, gateway.current_run().await);
    }
    let prices = |model: &str| Rates::in_config(config, model);
    let mut shadow = shadow::projections(&shadows.0, shadows.1, &prices);
    shadow.retain(|it| it.dates.is_current);
    let lines = Line::of_rows(&snapshot.all, &prices);
    let (basis, bill) = (Basis::of(&lines), Summary::of(&lines));
    let step =
        |(time, rows): &(u64, Rows)| Totals(rows).as_step(*time, (&basis, bill.unit), &prices);
    let history: Value = snapshot.buckets.iter().map(step).collect();
    let requests = gateway.telemetry.activity.requests();
    let bad_calls = requests.iter().flat_map(|request| request.bad_calls());
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "time": unix_time().as_secs(),
        "listen": admin.client_listen,
        "dry_run": config.providers.is_empty(),
        "needs_key": !config.server.api_keys.is_empty(),
        "shared": gateway.store.has_replicas(),
        "store": gateway.store.status().kind,
        "bill": bill,
        "shadow": shadow,
        "totals": totals.in_full(),
        "stages": Stage::ALL.map(saved_by),
        "history": history,
        "groups": config.groups.iter().map(|group| standing(gateway, group)).collect::<Value>(),
        "level_changes": gateway.store.feedback.changes(&config.groups),
        "bad_calls": bad_calls.take(BAD_CALLS).collect::<Value>(),
        "conversations": {
            "tracked": census.tracked,
            "pruned": census.pruned,
            "disclosing": census.disclosing,
            "disclosed_tools": census.disclosed_tools,
        },
        "routing": routing.collect::<Value>(),
    }))
}

fn standing(gateway: &Gateway, group: &Group) -> Value {
    let standing = gateway.store.feedback.standing(group);
    json!({
        "name": group.name,
        "provider": group.provider.as_ref().map(|provider| &provider.name),
        "level": standing.level(group),
        "lowered": standing.ceiling.is_some(),
        "error_rate": standing.error_rate,
        "error_threshold": group.feedback.map(|feedback| feedback.error_threshold),
    })
}

/// The faults that requests survive, and that would otherwise go unseen.
pub(super) async fn health(State(admin): State<Arc<Admin>>) -> Json<Value> {
    let (gateway, store) = (&admin.gateway, admin.gateway.store.status());
    let state = match store.kind {
        StoreKind::Memory => "memory",
        _ if store.fault.is_some() => "down",
        _ => "up",
    };
    let refused = gateway.refused_reload.load_full();
    Json(json!({"state": state, "store": store, "refused_reload": refused}))
}

pub(super) async fn requests(
    State(admin): State<Arc<Admin>>,
    query: Result<Query<Search>, QueryRejection>,
) -> Result<Json<Value>, ApiError> {
    let search = search(query)?;
    let is_of_kind: fn(&PastRequest) -> bool = match search.only.as_str() {
        "" => |_| true,
        "bad_calls" => |request| request.bad_calls().next().is_some(),
        "cache_misses" => PastRequest::missed_the_cache,
        "errors" => PastRequest::is_error,
        _ => {
            return Err(ApiError::bad_request(
                "`only` is bad_calls, cache_misses or errors",
            ));
        }
    };
    let mut requests = admin.gateway.telemetry.activity.requests();
    requests.retain(|request| is_of_kind(request) && request.mentions(&search.q));
    let listed = requests.iter().take(search.limit.unwrap_or(USUAL_REQUESTS));
    let listed: Value = listed.map(|request| request.summary()).collect();
    Ok(Json(json!({"count": requests.len(), "requests": listed})))
}

pub(super) async fn request(
    State(admin): State<Arc<Admin>>,
    Path(number): Path<String>,
) -> Result<Json<Value>, ApiError> {
    let requests = admin.gateway.telemetry.activity.requests();
    let found = requests
        .iter()
        .find(|request| number.parse() == Ok(request.number));
    let gone = || {
        ApiError::new(
            StatusCode::NOT_FOUND,
            "not_found",
            "that request is not among the recent ones",
        )
    };
    found.map(|request| Json(request.detail())).ok_or_else(gone)
}

pub(super) async fn tools(
    State(admin): State<Arc<Admin>>,
    query: Result<Query<Search>, QueryRejection>,
) -> Result<Json<Value>, ApiError> {
    let (search, sums) = (search(query)?, &admin.gateway.store.sums);
    let mut tools = admin
        .blocking(|admin| Ok(admin.gateway.telemetry.activity.tools()))
        .await?;
    tools.retain(|tool| tool.name.to_lowercase().contains(&search.q));
    if admin.gateway.store.has_replicas() {
        let called = sums.total(Table::Calls, USUAL_DAYS).await;
        for tool in &mut tools {
            let sums = called.get(&*tool.name);
            tool.calls_on_all_replicas = Some(sums.map_or(0, |sums| sums.values().sum()));
        }
    }
    let (limit, mut uncalled) = (search.limit.unwrap_or(USUAL_TOOLS), tools.clone());
    uncalled.retain(|tool| tool.calls == 0 && tool.calls_on_all_replicas.unwrap_or(0) == 0);
    Ok(Json(json!({
        "shared": admin.gateway.store.has_replicas(),
        "count": tools.len(),
        "costliest": tools[..limit.min(tools.len())],
        "never_called_count": uncalled.len(),
        "never_called": uncalled[..limit.min(uncalled.len())],
    })))
}
