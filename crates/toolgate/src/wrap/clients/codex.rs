//! Codex. It takes no base URL from its environment or from a project, and `--config` beats its
//! files. With `--config` it also keeps away from its shared background server.

use anyhow::Context;
use serde_json::{Value, json};
use toolgate_config::KeyScope;

use super::cannot_wrap;
use crate::wrap::{
    chosen_server::ChosenServer,
    credentials::Credentials,
    door,
    environment::{Environment, members, overlay, read_toml, system_folder, text},
    launch::Launch,
    ports::{OPENAI, Ports},
};

const CONFIG: [&str; 2] = ["--config", "-c"];
const KEYS: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];
const BUILT_IN: &str = "openai";
const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";

/// It sends this with a ChatGPT login and not with a key. The login may be in the system's keyring,
/// or be made after it has started, so its requests are the only sure sign.
const LOGIN_HEADER: &str = "chatgpt-account-id";

pub fn keep_upstream(
    here: &Environment,
    ports: &mut Ports,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let config = read(here, launch)?;
    let (id, provider) = provider(&config);
    if let Some(cloud) = cloud(id, provider) {
        return Err(cannot_wrap(format!("Codex is set to use {cloud}")));
    }
    if id != BUILT_IN && provider.is_null() {
        return Err(cannot_wrap(format!(
            "Codex's provider {id:?} is not in its config's model_providers. For Ollama or LM Studio, give their URL with --upstream"
        )));
    }
    let url = match base_url(&config, id) {
        Some(url) => ports.for_routes(url).context("Codex's base URL")?,
        // Codex may have this provider built in, with a URL that it makes itself.
        None if !signs_in_to_openai(id, provider) => {
            return Err(cannot_wrap(format!(
                "Codex's provider {id:?} has no base_url, so its server is not known. Give it one, or give --upstream"
            )));
        }
        None => {
            if here.variable("OPENAI_BASE_URL").is_some() {
                launch.warnings.push(
                    "Codex does not read OPENAI_BASE_URL; give --upstream to put it on that server"
                        .to_owned(),
                );
            }
            ports.by_header(LOGIN_HEADER, CHATGPT, OPENAI)?
        }
    };
    point(launch, id, &url)
}

pub fn credentials(
    upstream: &str,
    here: &Environment,
    launch: &Launch,
) -> anyhow::Result<Credentials> {
    let (config, mut credentials) = (read(here, launch)?, Credentials::default());
    let (id, own) = provider(&config);
    if id != BUILT_IN && is_on(&config, upstream) {
        let usual = signs_in_to_openai(id, own).then_some(KEYS[1]);
        let key = text(&own["env_key"])
            .or(usual)
            .and_then(|name| here.variable(name));
        credentials.add(
            key.or(text(&own["experimental_bearer_token"])),
            Some(upstream),
        );
        return Ok(credentials);
    }
    for (id, provider) in members(&config["model_providers"]) {
        let server = Some(base_url(&config, id).unwrap_or(OPENAI));
        let in_headers = members(&provider["env_http_headers"]).filter_map(|(_, it)| text(it));
        let mut names = Vec::from_iter(text(&provider["env_key"]).into_iter().chain(in_headers));
        if signs_in_to_openai(id, provider) {
            names.extend(KEYS);
        }
        let keys = names.into_iter().filter_map(|name| here.variable(name));
        for key in keys.chain(text(&provider["experimental_bearer_token"])) {
            credentials.add(Some(key), server);
        }
    }
    let server = base_url(&config, BUILT_IN);
    credentials.add(here.variable(KEYS[0]), server);
    // Codex ignores that variable, but the user's other programs send this key there.
    credentials.add(
        here.variable(KEYS[1]),
        server.or(here.variable("OPENAI_BASE_URL")),
    );
    // A provider that is kept sends its login, which must get through.
    if is_on(&config, upstream) && credentials.key_for(upstream).is_none() {
        return Ok(Credentials::default());
    }
    Ok(credentials)
}

pub fn put_on(
    chosen: &ChosenServer,
    here: &Environment,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let config = read(here, launch)?;
    let asked = launch
        .arguments
        .value(&["--model", "-m"])
        .map(str::to_owned);
    let wanted = [asked.as_deref(), text(&config["model"])];
    let is_gpt = |name: &str| name.starts_with("gpt-") && !name.starts_with("gpt-oss");
    let model = chosen.model(&wanted, is_gpt);
    if let Some(model) = model {
        chosen.choose(model, &wanted, launch);
        set(launch, "model", json!(model));
        if let Some(tokens) = chosen.context(model) {
            set(launch, "model_context_window", tokens);
        }
    }

    let mut url = format!("{}/v1", chosen.gateway);
    let (id, provider) = provider(&config);
    let holds_key =
        |name: &&str| chosen.key.is_some() && here.variable(name) == chosen.key.as_deref();
    let mut key_variable = KEYS
        .into_iter()
        .find(holds_key)
        .filter(|_| !chosen.lends_key);
    // A ChatGPT token is no business of another maker's server.
    let is_foreign = chosen.is_translated || model.is_some_and(|it| !is_gpt(it));
    let has_credentials = match text(&provider["env_key"]) {
        Some(name) => here.variable(name).is_some(),
        None if signs_in_to_openai(id, provider) => !is_foreign && key_variable.is_none(),
        None => true,
    };
    if has_credentials && !chosen.lends_key && is_on(&config, &chosen.upstream) {
        return point(launch, id, &url);
    }
    // Other accounts can read a command line, and the secret would let them spend the key.
    if chosen.lends_key && !door::TELLS_ACCOUNTS {
        url = url.replace(&format!("/{}", chosen.secret), "");
        launch.set(key_variable.insert("WRAP_GATEWAY_KEY"), &chosen.secret);
    }
    // The user may have a provider of the plain name, whose key and headers would be merged in.
    let id = "toolgate-wrap";
    set(launch, "model_provider", id);
    set(launch, &format!("model_providers.{id}.name"), "Toolgate");
    if let Some(name) = key_variable {
        set(launch, &format!("model_providers.{id}.env_key"), name);
    }
    point(launch, id, &url)
}

/// A cloud whose sign-in the gateway cannot stand in front of.
fn cloud(id: &str, provider: &Value) -> Option<&'static str> {
    if id.starts_with("amazon-bedrock") || !provider["aws"].is_null() {
        Some("Amazon Bedrock, which signs each request, so the gateway cannot change one")
    } else if id == "gcp" || !provider["project_id"].is_null() {
        Some("Google Vertex AI, whose address and token it makes itself")
    } else {
        None
    }
}

fn signs_in_to_openai(id: &str, provider: &Value) -> bool {
    id == BUILT_IN || provider["requires_openai_auth"] == true
}

fn base_url<'a>(config: &'a Value, id: &str) -> Option<&'a str> {
    match id {
        BUILT_IN => text(&config["openai_base_url"]),
        _ => text(&config["model_providers"][id]["base_url"]),
    }
}

/// Whether the provider in use is already the server at `upstream`.
fn is_on(config: &Value, upstream: &str) -> bool {
    let (id, provider) = provider(config);
    let servers = match base_url(config, id) {
        Some(url) => vec![url],
        None if signs_in_to_openai(id, provider) => vec![OPENAI, CHATGPT],
        None => Vec::new(),
    };
    cloud(id, provider).is_none() && KeyScope::of(servers).covers(upstream, false)
}

/// Its config, from its files and its command line.
fn read(here: &Environment, launch: &Launch) -> anyhow::Result<Value> {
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
