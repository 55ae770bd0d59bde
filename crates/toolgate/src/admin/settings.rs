//! Shows and changes the `tool_compression` block. Changes go to the overrides file, never to the user's own.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{Json, body::Body, extract::State, http::StatusCode};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolgate_config::{Problems, Sources};

use super::{Admin, ApiError};

/// Keys of `semantic_retrieval` that cannot be overridden, and are not shown: a URL may hold a key.
const WITHHELD: [&str; 2] = ["embedding_url", "embedding_api_key_env"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    overrides: Map<String, Value>,
    /// The revision that the change was made from, so that it cannot undo another one unseen.
    revision: Option<String>,
}

pub(super) async fn show(State(admin): State<Arc<Admin>>) -> Result<Json<Value>, ApiError> {
    admin.blocking(|admin| Ok(describe(admin))).await
}

pub(super) async fn save(
    State(admin): State<Arc<Admin>>,
    body: Body,
) -> Result<Json<Value>, ApiError> {
    let (change, _permit) = admin.read(body).await?;
    admin.blocking(|admin| apply_change(admin, change)).await
}

pub(super) async fn reset(State(admin): State<Arc<Admin>>) -> Result<Json<Value>, ApiError> {
    admin.blocking(remove_overrides).await
}

fn apply_change(admin: &Admin, change: Change) -> Result<Json<Value>, ApiError> {
    let _alone = admin.saving.lock();
    let saved = admin.gateway.sources.read_overrides();
    if let Err(problems) = &saved {
        let message = format!(
            "the saved settings cannot be read, and saving would replace them; \
             correct the file, or reset all\n{problems}"
        );
        return Err(conflict("unreadable_overrides", message));
    }
    let is_stale = |revision: String| describe(admin)["revision"] != revision;
    if change.revision.is_some_and(is_stale) {
        let message = "the settings were changed elsewhere since they were read; load them again";
        return Err(conflict("stale_revision", message));
    }
    let overrides = Value::Object(change.overrides);
    check(admin, &overrides)?;
    replace(admin, &overrides, &saved.unwrap_or_default())?;
    Ok(describe(admin))
}

/// A file that cannot be read may hold settings that the page never showed, so a copy is kept.
fn remove_overrides(admin: &Admin) -> Result<Json<Value>, ApiError> {
    let _alone = admin.saving.lock();
    let (sources, nothing) = (&admin.gateway.sources, json!({}));
    check(admin, &nothing)?;
    let saved = sources.read_overrides();
    let mut backup = None;
    if saved.is_err() {
        let path = overrides_path(sources)?;
        let copy = path.with_extension("yaml.bak");
        std::fs::copy(&path, &copy).map_err(|error| unwritable(&copy, &error))?;
        backup = Some(copy.display().to_string());
    }
    replace(admin, &nothing, &saved.unwrap_or_default())?;
    let mut settings = describe(admin);
    settings["backup"] = backup.into();
    Ok(settings)
}

/// Refuses overrides that cannot be saved, or that a reload would not take.
fn check(admin: &Admin, overrides: &Value) -> Result<(), ApiError> {
    let gateway = &admin.gateway;
    overrides_path(&gateway.sources)?;
    let next = gateway.sources.load_with_overrides(overrides)?;
    Ok(gateway.engine.load().config.accepts_reload(&next)?)
}

fn replace(admin: &Admin, overrides: &Value, previous: &Value) -> Result<(), ApiError> {
    let sources = &admin.gateway.sources;
    let path = overrides_path(sources)?;
    let write = |block| {
        sources
            .save_overrides(block)
            .map_err(|error| unwritable(&path, &error))
    };
    write(overrides)?;
    let Err(error) = admin.gateway.reload() else {
        return Ok(());
    };
    // What cannot be applied now would stop the next start.
    write(previous)?;
    drop(admin.gateway.reload());
    Err(ApiError::new(
        StatusCode::UNPROCESSABLE_ENTITY,
        "invalid_settings",
        format!("{error:#}"),
    ))
}

fn overrides_path(sources: &Sources) -> Result<PathBuf, ApiError> {
    let message = "settings are saved beside the config file; start the gateway with --config FILE";
    sources
        .overrides_path()
        .ok_or_else(|| conflict("no_config_file", message))
}

fn conflict(code: &'static str, message: impl Into<String>) -> ApiError {
    ApiError::new(StatusCode::CONFLICT, code, message)
}

fn unwritable(path: &Path, error: &std::io::Error) -> ApiError {
    ApiError::internal(format!("cannot write {}: {error}", path.display()))
}

/// An override is a difference from `base`, so it is stale once either has changed.
fn revision_of(base: &Value, overrides: &Result<Value, Problems>) -> String {
    let shown = overrides
        .as_ref()
        .map_or(Value::Null, |overrides| withhold(overrides.clone()));
    blake3::hash(
        json!([withhold(base.clone()), shown])
            .to_string()
            .as_bytes(),
    )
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
    // Where a file cannot be read, what was last read from it stands in.
    let in_force = engine.config.overridden();
    let under = base.as_ref().map_or(in_force, |config| config.overridden());
    Json(json!({
        "file": sources.overrides_path().map(|path| path.display().to_string()),
        "revision": revision_of(&under.base, &overrides),
        "effective": withhold(engine.config.tool_compression()),
        "base": withhold(under.base.clone()),
        "overrides": withhold(overrides.as_ref().unwrap_or(&in_force.overrides).clone()),
        "locked": Value::from_iter(in_force.locked.clone()),
        "without_effect": Value::from_iter(engine.config.overrides_without_effect()),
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

/// The schema of the block, from which the page makes its form.
fn schema() -> Value {
    let mut whole = toolgate_config::schema();
    json!({"$ref": whole["properties"]["tool_compression"]["$ref"].take(), "$defs": whole["$defs"].take()})
}
