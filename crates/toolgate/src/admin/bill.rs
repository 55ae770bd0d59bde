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
    breakdown, holdout,
    sums::{Comparison, Sums, Unit, add_sums},
};

use super::{Admin, ApiError};
use crate::store::{DAYS_KEPT, Table};

pub(super) const USUAL_DAYS: u64 = 30;

const COLUMNS: &str =
    "day,model,caller,requests,unreported,unit,actual,baseline,saved,own_calls,ratio";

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

/// A bill in its own unit and, where only some models have a price, their part in dollars.
pub(super) fn summary(sums: &Sums) -> Value {
    let (bill, priced) = (Comparison::of(sums), Comparison::in_unit(sums, Unit::Usd));
    let mut summary = json!(bill);
    summary["priced"] = if bill.unit != Unit::Usd && priced.actual > 0.0 {
        json!({"actual": priced.actual, "baseline": priced.baseline, "ratio": priced.ratio})
    } else {
        Value::Null
    };
    summary
}

pub(super) async fn show(
    State(admin): State<Arc<Admin>>,
    period: Result<Query<Period>, QueryRejection>,
) -> Result<Json<Value>, ApiError> {
    let (days, sums) = (days(period)?, &admin.gateway.store.sums);
    admin.gateway.bill_own_calls();
    let lines = breakdown::lines(sums.read(Table::Bill, days).await);
    let mut total = Sums::new();
    for line in &lines {
        add_sums(&mut total, &line.sums);
    }
    Ok(Json(json!({
        "days": days,
        "total": summary(&total),
        "by_day": breakdown::subtotals(&lines, |line| &line.day),
        "by_model": breakdown::subtotals(&lines, |line| &line.model),
        "by_caller": breakdown::subtotals(&lines, |line| &line.caller),
        "shadow": breakdown::projections(sums.total(Table::Shadow, days).await),
        "holdout": holdout::reports(sums.total(Table::Holdout, days).await),
    })))
}

pub(super) async fn export(
    State(admin): State<Arc<Admin>>,
    period: Result<Query<Period>, QueryRejection>,
) -> Result<impl IntoResponse, ApiError> {
    let days = days(period)?;
    admin.gateway.bill_own_calls();
    // Without the byte order mark, Excel reads the file in the system's old code page.
    let mut text = format!("\u{feff}{COLUMNS}\r\n");
    for line in breakdown::lines(admin.gateway.store.sums.read(Table::Bill, days).await) {
        let bill = Comparison::of(&line.sums);
        let decimals = if bill.unit == Unit::Usd { 6 } else { 0 };
        let cost = |amount: f64| format!("{amount:.decimals$}");
        let cells = [
            line.day,
            text_cell(&line.model),
            text_cell(&line.caller),
            bill.requests.to_string(),
            bill.unreported.to_string(),
            <&str>::from(bill.unit).to_owned(),
            cost(bill.actual),
            cost(bill.baseline),
            cost(bill.baseline - bill.actual),
            cost(bill.own_calls),
            bill.ratio.map_or(String::new(), |it| format!("{it:.4}")),
        ];
        text.push_str(&cells.join(","));
        text.push_str("\r\n");
    }
    let attachment = "attachment; filename=\"toolgate-bill.csv\"";
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, attachment),
    ];
    Ok((headers, text))
}

/// A spreadsheet takes text for a formula, a number or a date by how it starts, quoted or not. An
/// apostrophe goes before any that does not start with a letter.
fn text_cell(text: &str) -> String {
    let is_plain = text.chars().next().is_none_or(char::is_alphabetic);
    let guard = if is_plain { "" } else { "'" };
    // Where the separator is a semicolon or a tab, the text after one would start a cell.
    let text = text.replace(char::is_control, " ").replace(';', ";'");
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
