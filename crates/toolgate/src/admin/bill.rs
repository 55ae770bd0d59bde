//! The bill by day, model and caller, as JSON and as CSV, with the shadow and holdout reports.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State, rejection::QueryRejection},
    http::header,
    response::IntoResponse,
};
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_bill::{
    Rates,
    statement::Line,
    trials::{holdout, shadow},
};

use super::{Admin, ApiError, csv};
use crate::{
    runtime::statement,
    store::{DAYS_KEPT, Table, USUAL_DAYS},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Period {
    days: Option<u64>,
}

fn days(period: Result<Query<Period>, QueryRejection>) -> Result<u64, ApiError> {
    match period.map(|period| period.days.unwrap_or(USUAL_DAYS)) {
        Ok(days @ 1..=DAYS_KEPT) => Ok(days),
        _ => Err(ApiError::bad_request(format!(
            "the only parameter is `days`, a whole number from 1 to {DAYS_KEPT}"
        ))),
    }
}

pub(super) async fn show(
    State(admin): State<Arc<Admin>>,
    period: Result<Query<Period>, QueryRejection>,
) -> Result<Json<Value>, ApiError> {
    let (days, gateway) = (days(period)?, &admin.gateway);
    let (sums, config) = (&gateway.store.sums, gateway.engine.load().config.clone());
    gateway.bill_own_calls();
    let mut bill = json!(statement(sums, &config, days).await);
    let run = gateway.current_run().await;
    let (shadows, holdouts) = (
        sums.read(Table::Shadow, days).await,
        sums.read(Table::Holdout, days).await,
    );
    let prices = |model: &str| Rates::in_config(&config, model);
    bill["days"] = days.into();
    bill["shadow"] = json!(shadow::projections(&shadows, run, &prices));
    bill["holdout"] = json!(holdout::reports(&holdouts, run, &prices));
    Ok(Json(bill))
}

pub(super) async fn export(
    State(admin): State<Arc<Admin>>,
    period: Result<Query<Period>, QueryRejection>,
) -> Result<impl IntoResponse, ApiError> {
    let (days, gateway) = (days(period)?, &admin.gateway);
    gateway.bill_own_calls();
    let (stored, engine) = (
        gateway.store.sums.read(Table::Bill, days).await,
        gateway.engine.load(),
    );
    let lines = Line::of_days(&stored, &|model| Rates::in_config(&engine.config, model));
    let attachment = "attachment; filename=\"toolgate-bill.csv\"";
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, attachment),
    ];
    Ok((headers, csv::of(&lines)))
}

pub(super) async fn reset_trials(State(admin): State<Arc<Admin>>) -> Json<Value> {
    admin.gateway.reset_trials().await;
    Json(json!({}))
}
