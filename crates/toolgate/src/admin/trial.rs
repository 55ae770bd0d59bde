//! Test Compression: runs pasted tools through the real pipeline, outside any conversation and unseen by metrics,
//! usage counts and feedback.

use std::sync::Arc;

use axum::{Json, body::Body, extract::State};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use toolgate_config::{Group, Level, Sources};

use super::{Admin, Refusal};
use crate::{
    plan::{Asked, Place, Tools},
    preview::{Preview, read_request},
    telemetry::RoutingVerdict,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Trial {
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
) -> Result<Json<Value>, Refusal> {
    let (trial, _permit) = admin.read::<Trial>(body).await?;
    let level = given(&trial.level).map(str::parse::<Level>).transpose();
    let level = level.map_err(|error| Refusal::bad_request(format!("level: {error}")))?;
    let engine = admin.gateway.engine.load_full();
    let reader = engine.clone();
    let (asked, skips_writing) = admin
        .blocking(move |admin| {
            let pasted = serde_json::from_str::<String>(trial.tools.get());
            let text = pasted
                .as_deref()
                .unwrap_or(trial.tools.get())
                .trim_start_matches('\u{feff}');
            let request = read_request(text, given(&trial.message), given(&trial.model)).map_err(
                |error| {
                    let unusable =
                        || Refusal::bad_request(format!("the input cannot be used: {error:#}"));
                    error.downcast_ref().map_or_else(unusable, |error| {
                        Refusal::bad_json("the input", text, error)
                    })
                },
            )?;
            let mut asked = Asked::new(&reader, request, None);
            let has_writer = asked.group.description_writer().is_some();
            if has_writer {
                asked.group =
                    without_writer(&admin.gateway.sources, &asked.group, &asked.request.model())?;
            }
            Ok((asked, has_writer))
        })
        .await?;
    let preview = Preview::of(&engine, asked, level).await;
    admin
        .blocking(move |_| report(&preview, skips_writing).map(Json))
        .await
}

/// The group with no model to write descriptions, which would be sent the pasted tools and have its answers saved.
fn without_writer(sources: &Sources, group: &Group, model: &str) -> Result<Arc<Group>, Refusal> {
    let mut overrides = sources.read_overrides()?;
    overrides["model_group_overrides"][&group.name]["precomputed_descriptions"]["method"] =
        "manual".into();
    Ok(sources
        .load_with_overrides(&overrides)?
        .group(model)
        .clone())
}

fn report(preview: &Preview, skips_writing: bool) -> Result<Value, Refusal> {
    let plan = &preview.plan;
    let Some((tools, tally)) = plan.tools.as_ref().zip(preview.tally.as_ref()) else {
        let cause = "the input has no tools, or more than server.max_tools, so it would be forwarded as it is";
        return Err(Refusal::bad_request(cause));
    };
    Ok(json!({
        "level": plan.level,
        "group": plan.group.name,
        "tools_received": tally.tools_received,
        "tools_sent": tally.tools_sent,
        "tokens_received": tally.tokens_received,
        "tokens_sent": tally.tokens_sent,
        "stages": tally.stages.map(|(stage, saved)| json!({"stage": stage, "saved": saved})),
        "routing": RoutingVerdict::list(plan.routing.as_ref()),
        "failed_open": plan.failed_open.iter().map(|component| component.as_str()).collect::<Value>(),
        "skips_written_descriptions": skips_writing,
        "before": tools.compiled.catalog.raw.text(),
        "after": preview.tools_sent().text(),
        "tools": (0..tools.offer.slots.len()).filter_map(|tool| compare(tools, tool)).collect::<Value>(),
    }))
}

/// One tool as it came, and as the model gets it.
fn compare(tools: &Tools, tool: usize) -> Option<Value> {
    let ((original, entry), slot) = (tools.compiled.get(tool)?, tools.offer.slots.get(tool)?);
    let (signature, signature_tokens) = entry.shrunk.signature();
    let is_signature = if tools.delivery.is_text {
        tools.compiled.profile.rewrite
    } else {
        !tools.is_native(tool)
    };
    let (after, tokens) = match slot.place {
        Place::Hidden => (None, 0),
        _ if is_signature => (Some(signature.into()), *signature_tokens),
        _ => (Some(entry.shrunk.json.text()), entry.shrunk.tokens),
    };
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
    }))
}
