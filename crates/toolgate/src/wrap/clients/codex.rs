//! Codex. It takes no base URL from its environment or from a project, and `--config` beats its
//! files. With `--config` it also keeps away from its shared background server.

use anyhow::Context;
use serde_json::{Value, json};

use super::{Client, OPENAI, cannot_wrap};
use crate::wrap::{
    given::Given,
    launch::Launch,
    ports::Ports,
    surroundings::{Surroundings, overlay, read_toml, system_folder, text},
};

const CONFIG: [&str; 2] = ["--config", "-c"];
const BUILT_IN: &str = "openai";
const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";

/// It sends this with a ChatGPT login and not with a key. The login may be in the system's keyring,
/// or be made after it has started, so its requests are the only sure sign.
const LOGIN_HEADER: &str = "chatgpt-account-id";

pub fn keep_upstream(
    here: &Surroundings,
    ports: &mut Ports,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let config = read(here, launch)?;
    let (id, provider) = provider(&config);
    if id.starts_with("amazon-bedrock") || !provider["aws"].is_null() {
        return Err(cannot_wrap(
            "Codex is set to use Amazon Bedrock, which signs each request, so the gateway cannot change one",
        ));
    }
    if id != BUILT_IN && provider.is_null() {
        return Err(cannot_wrap(format!(
            "Codex's provider {id:?} is not in its config's model_providers. For Ollama or LM Studio, give their URL with --upstream"
        )));
    }
    let own = if id == BUILT_IN {
        &config["openai_base_url"]
    } else {
        &provider["base_url"]
    };
    let url = match text(own) {
        Some(url) => ports.for_routes(url).context("Codex's base URL")?,
        None => {
            if here.variable("OPENAI_BASE_URL").is_some() {
                launch.remarks.push(
                    "Codex does not read OPENAI_BASE_URL; give --upstream to put it on that server"
                        .to_owned(),
                );
            }
            ports.by_header(LOGIN_HEADER, CHATGPT, OPENAI)?
        }
    };
    point(launch, id, &url)
}

pub fn put_on(given: &Given, here: &Surroundings, launch: &mut Launch) -> anyhow::Result<()> {
    let config = read(here, launch)?;
    let asked = launch
        .arguments
        .value(&["--model", "-m"])
        .map(str::to_owned);
    let wanted = [asked.as_deref(), text(&config["model"])];
    let is_gpt = |name: &str| name.starts_with("gpt-") && !name.starts_with("gpt-oss");
    let model = given.model(&wanted, is_gpt);
    if let Some(model) = model {
        launch
            .remarks
            .extend(given.remarks(model, wanted.contains(&Some(model))));
        set(launch, "model", json!(model));
        if let Some(tokens) = given.context(model) {
            set(launch, "model_context_window", tokens);
        }
    }

    let url = format!("{}/v1", given.origin);
    let (id, provider) = provider(&config);
    let key = here.first_set(Client::Codex.key_variables());
    // A ChatGPT token is no business of another maker's server.
    let is_foreign = given.is_translated || given.lends_key || model.is_some_and(|it| !is_gpt(it));
    let has_credentials = match text(&provider["env_key"]) {
        Some(name) => here.variable(name).is_some(),
        None if id == BUILT_IN || provider["requires_openai_auth"] == true => {
            !is_foreign && key.is_none()
        }
        None => provider.is_object() && provider["aws"].is_null(),
    };
    if has_credentials {
        return point(launch, id, &url);
    }
    // The user may have a provider of the plain name, whose key and headers would be merged in.
    let id = "toolgate-wrap";
    set(launch, "model_provider", id);
    set(launch, &format!("model_providers.{id}.name"), "Toolgate");
    if let Some((name, _)) = key {
        set(launch, &format!("model_providers.{id}.env_key"), name);
    }
    point(launch, id, &url)
}

/// Its config, from its files and its command line.
fn read(here: &Surroundings, launch: &Launch) -> anyhow::Result<Value> {
    let arguments = &launch.arguments;
    if arguments.has(&["--remote", "--cloud"]) {
        return Err(cannot_wrap(
            "with --remote or --cloud, another machine makes Codex's requests",
        ));
    }
    if arguments.has(&["--oss"]) {
        return Err(cannot_wrap(
            "with --oss, Codex finds the server itself. Leave it out, and give the server's URL with --upstream",
        ));
    }
    let home = here.place("CODEX_HOME", ".codex");
    let system = system_folder("/etc/codex", "/etc/codex", r"C:\ProgramData\OpenAI\Codex");
    let profile = arguments.value(&["--profile", "-p"]);
    let mut config = read_toml(&system.join("config.toml"))?;
    if !arguments.has(&["--ignore-user-config"]) {
        overlay(&mut config, read_toml(&home.join("config.toml"))?);
    }
    // Older versions keep their profiles in the one file.
    if let Some(name) = profile.or(text(&config["profile"])).map(str::to_owned) {
        let inline = config["profiles"][&name].clone();
        overlay(&mut config, inline);
        overlay(
            &mut config,
            read_toml(&home.join(format!("{name}.config.toml")))?,
        );
    }
    for setting in arguments.values(&CONFIG) {
        overlay(&mut config, parse_setting(setting));
    }
    let managed = read_toml(&system.join("managed_config.toml"))?;
    if ["model_provider", "openai_base_url"]
        .iter()
        .any(|key| !managed[key].is_null())
    {
        return Err(cannot_wrap(
            "Codex's managed config fixes its provider, and nothing overrides that",
        ));
    }
    Ok(config)
}

/// `a.b=value`, whose value is TOML or else text.
fn parse_setting(setting: &str) -> Value {
    let Some((path, value)) = setting.split_once('=') else {
        return Value::Null;
    };
    let parsed = toml::from_str::<Value>(&format!("value = {value}"));
    let value = parsed.map_or_else(
        |_| value.trim().trim_matches(['"', '\'']).into(),
        |it| it["value"].clone(),
    );
    path.trim()
        .rsplit('.')
        .take(16)
        .fold(value, |inner, key| json!({key: inner}))
}

fn provider(config: &Value) -> (&str, &Value) {
    let id = text(&config["model_provider"]).unwrap_or(BUILT_IN);
    (id, &config["model_providers"][id])
}

/// Changes a provider's URL alone, so that its key, its headers and its saved sessions stay.
fn point(launch: &mut Launch, id: &str, url: &str) -> anyhow::Result<()> {
    match id {
        BUILT_IN => set(launch, "openai_base_url", url),
        _ if id.contains(['.', '=']) => {
            return Err(cannot_wrap(format!(
                "Codex's command line cannot name the provider {id:?}. Rename it"
            )));
        }
        _ => set(launch, &format!("model_providers.{id}.base_url"), url),
    }
    Ok(())
}

fn set(launch: &mut Launch, key: &str, value: impl std::fmt::Display) {
    launch.arguments.add(&CONFIG, format!("{key}={value}"));
}
