//! Shows and changes the `tool_compression` block. Changes go to the overrides file, never to the user's own.

use std::sync::{Arc, PoisonError};

use axum::{Json, body::Body, extract::State, http::StatusCode};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolgate_config::{Problems, Sources};

use super::{Admin, Refusal};

const VARIABLE_PREFIX: &str = "TOOLGATE_TOOL_COMPRESSION__";

/// Keys of `semantic_retrieval` that cannot be overridden, and are not shown: a URL may hold a key.
const WITHHELD: [&str; 2] = ["embedding_url", "embedding_api_key_env"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    overrides: Map<String, Value>,
    /// The revision that the change was made from, so that it cannot undo another one unseen.
    revision: Option<String>,
}

pub(super) async fn show(State(admin): State<Arc<Admin>>) -> Result<Json<Value>, Refusal> {
    admin.blocking(|admin| Ok(describe(admin))).await
}

pub(super) async fn save(
    State(admin): State<Arc<Admin>>,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let (change, _permit) = admin.read(body).await?;
    admin.blocking(|admin| apply(admin, change)).await
}

pub(super) async fn reset(State(admin): State<Arc<Admin>>) -> Result<Json<Value>, Refusal> {
    admin
        .blocking(|admin| {
            apply(
                admin,
                Change {
                    overrides: Map::new(),
                    revision: None,
                },
            )
        })
        .await
}

fn apply(admin: &Admin, change: Change) -> Result<Json<Value>, Refusal> {
    let (gateway, _alone) = (
        &admin.gateway,
        admin.saving.lock().unwrap_or_else(PoisonError::into_inner),
    );
    let (sources, overrides) = (&gateway.sources, Value::Object(change.overrides));
    let Some(path) = sources.overrides_path() else {
        let message =
            "settings are saved beside the config file; start the gateway with --config FILE";
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "no_config_file",
            message,
        ));
    };
    let previous = sources.read_overrides();
    if change
        .revision
        .is_some_and(|revision| revision != revision_of(&previous))
    {
        let message = "the settings were changed elsewhere since they were read; load them again";
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "stale_revision",
            message,
        ));
    }
    gateway
        .engine
        .load()
        .config
        .accepts_reload(&sources.load_with_overrides(&overrides)?)?;
    let unwritable = |error| Refusal::internal(format!("cannot write {}: {error}", path.display()));
    sources.save_overrides(&overrides).map_err(unwritable)?;
    if let Err(error) = gateway.reload() {
        // What cannot be applied now would stop the next start.
        sources
            .save_overrides(&previous.unwrap_or_default())
            .map_err(unwritable)?;
        return Err(Refusal::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "invalid_settings",
            format!("{error:#}"),
        ));
    }
    Ok(describe(admin))
}

fn revision_of(overrides: &Result<Value, Problems>) -> String {
    let shown = overrides
        .as_ref()
        .map_or(Value::Null, |overrides| withhold(overrides.clone()));
    blake3::hash(shown.to_string().as_bytes())
        .to_hex()
        .chars()
        .take(16)
        .collect()
}

fn describe(admin: &Admin) -> Json<Value> {
    let (sources, engine) = (&admin.gateway.sources, admin.gateway.engine.load_full());
    let (overrides, base) = (
        sources.read_overrides(),
        sources.load_with_overrides(&json!({})),
    );
    let problems = [overrides.as_ref().err(), base.as_ref().err()]
        .into_iter()
        .flatten()
        .flat_map(Problems::list);
    Json(json!({
        "file": sources.overrides_path().map(|path| path.display().to_string()),
        "revision": revision_of(&overrides),
        "effective": withhold(engine.config.tool_compression()),
        "base": withhold(base.as_ref().unwrap_or(&engine.config).tool_compression()),
        "overrides": withhold(overrides.clone().unwrap_or_else(|_| json!({}))),
        "locked": locked(sources),
        "warnings": engine.config.warnings,
        "problems": problems.map(ToString::to_string).collect::<Value>(),
        "schema": schema(),
    }))
}

fn withhold(mut block: Value) -> Value {
    if let Some(retrieval) = block
        .get_mut("semantic_retrieval")
        .and_then(Value::as_object_mut)
    {
        retrieval.retain(|key, _| !WITHHELD.contains(&key.as_str()));
    }
    if let Some(groups) = block
        .get_mut("model_group_overrides")
        .and_then(Value::as_object_mut)
    {
        groups
            .values_mut()
            .for_each(|group| *group = withhold(group.take()));
    }
    block
}

/// The keys that a variable or a flag sets, each with its name. Those beat the overrides.
fn locked(sources: &Sources) -> Value {
    let variables = sources
        .env
        .iter()
        .filter(|(_, value)| !value.trim().is_empty())
        .filter_map(|(name, _)| {
            let path = name
                .to_uppercase()
                .strip_prefix(VARIABLE_PREFIX)?
                .to_lowercase()
                .replace("__", ".");
            Some((path, name.as_str()))
        });
    variables
        .chain(sources.level.map(|_| ("level".to_owned(), "--level")))
        .collect()
}

/// The schema of the block, from which the page makes its form.
fn schema() -> Value {
    let mut whole = toolgate_config::schema();
    json!({"$ref": whole["properties"]["tool_compression"]["$ref"].take(), "$defs": whole["$defs"].take()})
}
