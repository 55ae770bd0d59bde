//! opencode. It can switch between providers as it runs, so each gets a port. Its config in
//! `OPENCODE_CONFIG_CONTENT` beats its files.

mod settings;

use std::collections::BTreeMap;

use anyhow::Context;
use serde_json::{Value, json};

use super::cannot_wrap;
use crate::wrap::{
    chosen_server::{ChosenServer, NO_KEY},
    credentials::Credentials,
    environment::{Environment, members, overlay, parse_json, text},
    launch::Launch,
    ports::{OPENAI, Ports},
};
use settings::Settings;

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
const MODEL: [&str; 2] = ["--model", "-m"];
const COMPATIBLE: &str = "@ai-sdk/openai-compatible";

/// The packages that speak one of the gateway's APIs, each with the base URL that it has built in.
const PACKAGES: [(&str, Option<&str>); 9] = [
    (COMPATIBLE, None),
    ("@ai-sdk/openai", Some(OPENAI)),
    ("@ai-sdk/anthropic", Some("https://api.anthropic.com/v1")),
    ("@ai-sdk/cerebras", Some("https://api.cerebras.ai/v1")),
    ("@ai-sdk/groq", Some("https://api.groq.com/openai/v1")),
    ("@ai-sdk/mistral", Some("https://api.mistral.ai/v1")),
    ("@ai-sdk/togetherai", Some("https://api.together.xyz/v1")),
    ("@ai-sdk/xai", Some("https://api.x.ai/v1")),
    (
        "@openrouter/ai-sdk-provider",
        Some("https://openrouter.ai/api/v1"),
    ),
];

pub fn keep_upstream(
    here: &Environment,
    ports: &mut Ports,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let settings = Settings::read(here)?;
    let chosen = launch
        .arguments
        .value(&MODEL)
        .or(text(&settings.config["model"]));
    let chosen = chosen
        .and_then(|it| it.split_once('/'))
        .map(|(id, _)| id.to_owned());
    let (mut providers, mut direct) = (json!({}), Vec::new());
    for id in settings.providers_in_use(chosen.as_deref()) {
        match redirect(&settings, &id, ports)
            .with_context(|| format!("opencode's provider {id:?}"))?
        {
            Some(block) => providers[&id] = block,
            None => direct.push(id),
        }
    }
    let why = "signs in its own way, speaks another API or has no known URL";
    if let Some(id) = chosen.filter(|id| direct.contains(id)) {
        return Err(cannot_wrap(format!(
            "opencode's provider {id:?} {why}. Choose another model, or give --upstream"
        )));
    }
    if ports.is_empty() {
        return Err(cannot_wrap(
            "opencode has no provider with a key and a known URL. Run it once and connect one, or give --upstream",
        ));
    }
    for id in direct {
        launch.warnings.push(format!(
            "opencode's provider {id:?} {why}, so its requests go direct"
        ));
    }
    add_config(here, launch, json!({ "provider": providers }))
}

/// What to add to a provider's config, or `None` if the gateway cannot stand in front of it.
fn redirect(settings: &Settings, id: &str, ports: &mut Ports) -> anyhow::Result<Option<Value>> {
    // Its plugins for logins choose the address themselves.
    if settings.logins[id]["type"] == "oauth" || id.starts_with("github-copilot") {
        return Ok(None);
    }
    let (own, listed) = (&settings.config["provider"][id], &settings.catalogue[id]);
    let base_url = text(&own["options"]["baseURL"]);
    // An organisation's config, which is not seen here, may give any provider a URL and a key.
    if base_url.is_none() && members(&settings.logins).any(|(_, it)| it["type"] == "wellknown") {
        return Ok(None);
    }
    let url_of = |name: &str| {
        let layers = [
            &own["models"][name]["provider"],
            if own["models"][name].is_null() {
                &Value::Null
            } else {
                own
            },
            &listed["models"][name]["provider"],
            listed,
        ];
        let find = |key: &str| layers.iter().find_map(|layer| text(&layer[key]));
        let package = find("npm").unwrap_or(COMPATIBLE);
        let (_, built_in) = PACKAGES.iter().find(|(it, _)| *it == package)?;
        let variable = match package {
            "@ai-sdk/openai" => settings.here.variable("OPENAI_BASE_URL"),
            "@ai-sdk/anthropic" => settings.here.variable("ANTHROPIC_BASE_URL"),
            _ => None,
        };
        settings.expand(base_url.or(find("api")).or(variable).or(*built_in)?)
    };
    let names = members(&own["models"]).chain(members(&listed["models"]));
    let mut urls = BTreeMap::from_iter(names.map(|(name, _)| (name.as_str(), url_of(name))));
    let first = urls.values().next().cloned().unwrap_or_else(|| url_of(""));
    if urls.values().all(|url| *url == first) {
        let ours = first.map(|url| ports.for_routes(&url)).transpose()?;
        return Ok(ours.map(|url| json!({"options": {"baseURL": url}})));
    }
    // A base URL would beat each model's own, and take those of other APIs with it.
    urls.retain(|_, _| base_url.is_none());
    let mut block = None;
    for (name, url) in urls
        .into_iter()
        .filter_map(|(name, url)| Some((name, url?)))
    {
        let model = json!({"models": {name: {"provider": {"api": ports.for_routes(&url)?}}}});
        overlay(block.get_or_insert(Value::Null), model);
    }
    Ok(block)
}

pub fn credentials(here: &Environment) -> anyhow::Result<Credentials> {
    let (settings, mut credentials) = (Settings::read(here)?, Credentials::default());
    let exported_for = here.variable("OPENAI_BASE_URL");
    for (id, own) in members(&settings.config["provider"]) {
        let listed = &settings.catalogue[id];
        let urls = [&own["options"]["baseURL"], &own["api"], &listed["api"]];
        let url = urls
            .into_iter()
            .find_map(text)
            .and_then(|it| settings.expand(it));
        let names = [&own["env"], &listed["env"]]
            .into_iter()
            .filter_map(Value::as_array);
        let exported = names.flatten().filter_map(|it| here.variable(text(it)?));
        let saved = [&own["options"]["apiKey"], &settings.logins[id]["key"]];
        // A server that is built into its package is known only not to be the upstream.
        let server = url.as_deref().unwrap_or(id);
        for key in saved
            .into_iter()
            .filter_map(text)
            .chain(exported.filter(|_| url.is_some()))
        {
            credentials.add(Some(key), Some(server));
        }
    }
    credentials.add(here.variable("OPENAI_API_KEY"), exported_for);
    Ok(credentials)
}

pub fn put_on(
    chosen: &ChosenServer,
    here: &Environment,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let settings = Settings::read(here)?;
    let asked = launch.arguments.value(&MODEL).map(str::to_owned);
    let own = asked.as_deref().or(text(&settings.config["model"]));
    let name = own.and_then(|it| it.split_once('/')).map(|(_, name)| name);
    let wanted = [own, name];
    let model = chosen.model(&wanted, |_| false).or(name).or(own);
    let model =
        model.context("opencode needs one of the upstream's models: give it --model NAME")?;
    chosen.choose(model, &wanted, launch);

    let mut models = json!({model: {}});
    for (name, _) in &chosen.models {
        // It compacts when the rest of the context is less than its output limit.
        let limit = chosen.compaction_point(name).map(|point| {
            let output = (point / 2).min(32_000);
            json!({"limit": {"context": point + output, "output": output}})
        });
        models[name] = limit.unwrap_or(json!({}));
    }
    let key = chosen.key.as_deref().filter(|_| !chosen.lends_key);
    // A slow server reads its opening for longer than the five minutes that it would wait. The
    // gateway's `first_token_timeout` still holds.
    let options = json!({"baseURL": format!("{}/v1", chosen.gateway),
        "apiKey": key.unwrap_or(NO_KEY), "headerTimeout": false});
    // The user may have a provider of the plain name, whose settings would be merged in.
    let (id, model) = ("toolgate-wrap", format!("toolgate-wrap/{model}"));
    if asked.is_some() {
        launch.arguments.set(&MODEL, &model);
    }
    let provider =
        json!({"npm": COMPATIBLE, "name": "Toolgate", "options": options, "models": models});
    let mut config = json!({"provider": {id: provider}, "enabled_providers": [id], "model": model, "small_model": model});
    for (name, _) in members(&settings.config["agent"]).filter(|(_, it)| !it["model"].is_null()) {
        overlay(&mut config, json!({"agent": {name: {"model": model}}}));
    }
    add_config(here, launch, config)
}

fn add_config(here: &Environment, launch: &mut Launch, ours: Value) -> anyhow::Result<()> {
    let mut config = parse_json(here.variable(CONTENT).unwrap_or_default()).context(CONTENT)?;
    overlay(&mut config, ours);
    launch.set(CONTENT, config);
    Ok(())
}
