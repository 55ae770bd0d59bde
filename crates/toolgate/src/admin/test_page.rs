//! Test Compression: runs pasted tools through the real pipeline, outside any conversation and unseen by metrics,
//! usage counts and feedback.

use std::sync::Arc;

use axum::{Json, body::Body, extract::State};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use toolgate_compress::Cut;
use toolgate_config::Level;

use toolgate_wire::Request;

use super::{Admin, ApiError};
use crate::{
    input,
    pipeline::{Plan, Tools, read_request, report},
    telemetry::{RoutingVerdict, explain_hidden},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    /// The tools, or their text as it was pasted.
    tools: Box<RawValue>,
    message: Option<String>,
    model: Option<String>,
    level: Option<String>,
}

fn given(field: &Option<String>) -> Option<&str> {
    field
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

pub(super) async fn run(
    State(admin): State<Arc<Admin>>,
    body: Body,
) -> Result<Json<Value>, ApiError> {
    let (form, _permit) = admin.read::<Form>(body).await?;
    let level = given(&form.level).map(str::parse::<Level>).transpose();
    let level = level.map_err(|error| ApiError::bad_request(format!("level: {error}")))?;
    let request = admin.blocking(move |_| request_of(&form)).await?;
    let engine = admin.gateway.engine.load_full();
    let plan = engine
        .planner
        .preview(&request, level)
        .await
        .map_err(unusable)?;
    admin.blocking(move |_| report(&plan).map(Json)).await
}

fn request_of(form: &Form) -> Result<Request, ApiError> {
    let pasted = serde_json::from_str::<String>(form.tools.get());
    let text = pasted.as_deref().unwrap_or(form.tools.get());
    let text = input::decode(text.as_bytes()).unwrap_or(text.into());
    let request = read_request(&text, given(&form.message), given(&form.model));
    request.map_err(|error| match error.downcast_ref() {
        Some(error) => ApiError::bad_json("the input", &text, error),
        None => unusable(error),
    })
}

fn unusable(error: anyhow::Error) -> ApiError {
    ApiError::bad_request(format!("the input cannot be used: {error:#}"))
}

fn report(plan: &Plan) -> Result<Value, ApiError> {
    let Some((tools, tally)) = plan.tools.as_ref().zip(plan.tally.as_ref()) else {
        let cause = "the input has no tools, or more than server.max_tools, so it would be forwarded as it is";
        return Err(ApiError::bad_request(cause));
    };
    // A test has none written for it: the writing model would be sent the pasted tools.
    let descriptions = &tools.compiled.profile.recipe.descriptions;
    let lacks_descriptions = plan.group().description_writer().is_some() && descriptions.is_empty();
    let mut compared = Vec::new();
    for (tool, diff) in report::tool_diffs(plan).into_iter().enumerate() {
        compared.extend(compare(tools, tool, (diff.sent, diff.tokens), &diff.cuts));
    }
    explain_hidden(&mut compared, &tools.offer);
    Ok(json!({
        "level": plan.level,
        "group": plan.group().name,
        "shadow": plan.group().is_shadow(),
        "tools_received": tally.tools_received,
        "tools_sent": tally.tools_sent,
        "tokens_received": tally.tokens_received,
        "tokens_sent": tally.tokens_sent,
        "stages": tally.stages.to_json(),
        "routing": RoutingVerdict::list(plan.routing.as_ref()),
        "failed_open": plan.failed_open.iter().map(|component| component.into_str()).collect::<Value>(),
        "skips_written_descriptions": lacks_descriptions,
        "before": tools.compiled.catalogue.raw.text(),
        "after": plan.tools_sent().text(),
        "tools": compared,
    }))
}

/// One tool as it came, and as the model gets it.
fn compare(
    tools: &Tools,
    tool: usize,
    (after, tokens): (Option<String>, u32),
    cuts: &[Cut],
) -> Option<Value> {
    let ((original, _), slot) = (tools.compiled.get(tool)?, tools.offer.slots.get(tool)?);
    let cut = |cut: &Cut| json!({"parameter": cut.parameter, "text": cut.text, "reason": cut.reason.to_string()});
    Some(json!({
        "name": original.name(),
        "place": slot.place,
        "reason": slot.reason,
        "turn": slot.turn,
        "score": slot.score,
        "tokens": original.tokens,
        "compressed_tokens": tokens,
        "before": original.definition.raw.text(),
        "after": after,
        "cuts": cuts.iter().map(cut).collect::<Value>(),
    }))
}
