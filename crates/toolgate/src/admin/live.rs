//! What the dashboard shows of traffic. Savings are net: the input of hidden rounds is taken off.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use serde_json::{Value, json};
use toolgate_config::Group;

use super::{Admin, Refusal};
use crate::{
    pipeline::Stage,
    runtime::Gateway,
    telemetry::{COUNTS, stage_total},
};

const MAX_LISTED_TOOLS: usize = 200;

struct Totals<'a>(&'a BTreeMap<String, i64>);

impl Totals<'_> {
    fn get(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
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

    fn as_step(&self, time: u64) -> Value {
        json!({
            "time": time,
            "requests": self.get("requests"),
            "tokens_received": self.get("tokens_received"),
            "tokens_saved": self.saved(),
        })
    }
}

pub(super) async fn overview(State(admin): State<Arc<Admin>>) -> Json<Value> {
    let gateway = &admin.gateway;
    let (snapshot, census) = (gateway.store.totals.read().await, gateway.store.census());
    let (engine, totals) = (gateway.engine.load_full(), Totals(&snapshot.all));
    let config = &engine.config;
    let routing = config.routing.groups.0.iter().map(|(name, _)| {
        let mut counts = json!(gateway.telemetry.activity.routing(name));
        counts["group"] = name.as_str().into();
        counts
    });
    let saved_by =
        |stage: Stage| json!({"stage": stage.as_str(), "saved": totals.get(stage_total(stage))});
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "time": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        "listen": admin.client_listen,
        "dry_run": config.providers.is_empty(),
        "needs_key": !config.server.api_keys.is_empty(),
        "shared": config.state.redis_url.is_some(),
        "totals": totals.in_full(),
        "stages": Stage::ALL.map(saved_by),
        "history": snapshot.buckets.iter().map(|(time, counts)| Totals(counts).as_step(*time)).collect::<Value>(),
        "groups": config.groups.iter().map(|group| standing(gateway, group)).collect::<Value>(),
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

pub(super) async fn requests(State(admin): State<Arc<Admin>>) -> Json<Value> {
    let requests = admin.gateway.telemetry.activity.requests();
    Json(json!({"requests": requests.iter().map(|request| request.summary()).collect::<Value>()}))
}

pub(super) async fn request(
    State(admin): State<Arc<Admin>>,
    Path(number): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let requests = admin.gateway.telemetry.activity.requests();
    let found = requests
        .iter()
        .find(|request| number.parse() == Ok(request.number));
    let gone = || {
        Refusal::new(
            StatusCode::NOT_FOUND,
            "not_found",
            "that request is not among the recent ones",
        )
    };
    found.map(|request| Json(request.detail())).ok_or_else(gone)
}

pub(super) async fn tools(State(admin): State<Arc<Admin>>) -> Result<Json<Value>, Refusal> {
    let tools = admin
        .blocking(|admin| Ok(admin.gateway.telemetry.activity.tools()))
        .await?;
    let uncalled = || tools.iter().filter(|tool| tool.calls == 0);
    Ok(Json(json!({
        "count": tools.len(),
        "costliest": tools.iter().take(MAX_LISTED_TOOLS).collect::<Vec<_>>(),
        "never_called_count": uncalled().count(),
        "never_called": uncalled().take(MAX_LISTED_TOOLS).collect::<Vec<_>>(),
    })))
}
