//! Qwen Code. An entry of `modelProviders` beats its flags and its environment, and only its system
//! settings beat that, so it is given a copy of those with the gateway's addresses.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::cannot_wrap;
use crate::wrap::{
    chosen_server::{ChosenServer, NO_KEY},
    credentials::Credentials,
    environment::{
        Environment, members, overlay, read_dotenv, read_json, system_folder, text, variables_in,
    },
    launch::Launch,
    ports::{ANTHROPIC, Ports},
};

const SYSTEM_SETTINGS: &str = "QWEN_CODE_SYSTEM_SETTINGS_PATH";
const URL_FLAG: [&str; 2] = ["--openai-base-url", "--openaiBaseUrl"];
const KEY_FLAG: [&str; 2] = ["--openai-api-key", "--openaiApiKey"];
const KEY: &str = "OPENAI_API_KEY";
const AUTH_FLAG: [&str; 2] = ["--auth-type", "--authType"];
const MODEL_FLAG: [&str; 2] = ["--model", "-m"];
const DASHSCOPE: &str = "https://dashscope.aliyuncs.com/compatible-mode/v1";

/// It asks DashScope for prompt caching only at DashScope's hosts, or at the one URL in this.
const DASHSCOPE_PROXY: &str = "DASHSCOPE_PROXY_BASE_URL";

struct Settings {
    /// With the variables that its `.env` file and its settings add.
    here: Environment,
    merged: Value,
    system: Value,
    defaults_path: PathBuf,
    /// Where it saves a model that the user picks, with that model's URL.
    own_files: [PathBuf; 2],
}

pub fn keep_upstream(
    here: &Environment,
    ports: &mut Ports,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let settings = Settings::read(here)?;
    launch.saves_urls_in = settings.own_files.to_vec();
    let (here, merged) = (&settings.here, &settings.merged);
    let protocol = settings.protocol(launch)?;
    let variable = if protocol == "anthropic" {
        "ANTHROPIC_BASE_URL"
    } else {
        "OPENAI_BASE_URL"
    };
    let usual = if protocol == "anthropic" {
        ANTHROPIC
    } else {
        DASHSCOPE
    };
    let flag = launch.arguments.value(&URL_FLAG).map(str::to_owned);
    let fallback = flag
        .as_deref()
        .or(here.variable(variable))
        .or(text(&merged["security"]["auth"]["baseUrl"]));

    let model = settings.model(launch).map(str::to_owned);
    let entries = members(&merged["modelProviders"])
        .filter_map(|(_, it)| it.as_array())
        .flatten();
    let mut chosen = Vec::from_iter(entries.filter(|it| text(&it["id"]) == model.as_deref()));
    chosen.sort_by_key(|it| it["baseUrl"] != merged["model"]["baseUrl"]);
    let in_use = chosen
        .first()
        .and_then(|it| text(&it["baseUrl"]))
        .or(fallback)
        .unwrap_or(usual);
    let mut redirect = |protocol: &str, url: &str| match protocol {
        _ if is_dashscope(here, url) && url != in_use => Ok(url.to_owned()),
        "anthropic" => ports.for_anthropic_sdk(url),
        "openai" | "openai-responses" => ports.for_routes(url),
        _ => Ok(url.to_owned()),
    };

    let ours = redirect(&protocol, in_use).context("Qwen Code's base URL")?;
    if is_dashscope(here, in_use) {
        launch.set(DASHSCOPE_PROXY, &ours);
    }
    if let Some(url) = fallback.or((in_use == usual).then_some(usual)) {
        let url = redirect(&protocol, url).context(variable)?;
        if flag.is_some() {
            launch.arguments.set(&URL_FLAG, &url);
        }
        launch.set(variable, url);
    }
    let mut changes = Value::Null;
    for (id, entries) in members(&merged["modelProviders"]) {
        let protocol = text(&merged["providerProtocol"][id]).unwrap_or(id);
        let mut entries = entries.clone();
        for entry in entries.as_array_mut().into_iter().flatten() {
            if let Some(url) = text(&entry["baseUrl"]) {
                entry["baseUrl"] = redirect(protocol, url)
                    .context("Qwen Code's modelProviders")?
                    .into();
            }
        }
        overlay(&mut changes, json!({"modelProviders": {id: entries}}));
    }
    if changes.is_null() {
        return Ok(());
    }
    // This tells apart entries of one name.
    if text(&merged["model"]["baseUrl"]).is_some() {
        overlay(&mut changes, json!({"model": {"baseUrl": ours}}));
    }
    settings.overrule(launch, changes)
}

pub fn credentials(shell: &Environment, launch: &Launch) -> anyhow::Result<Credentials> {
    let (settings, mut credentials) = (Settings::read(shell)?, Credentials::default());
    let (here, merged) = (&settings.here, &settings.merged);
    let auth = &merged["security"]["auth"];
    let flag = launch.arguments.value(&URL_FLAG);
    let server = flag
        .or(here.variable("OPENAI_BASE_URL"))
        .or(text(&auth["baseUrl"]));
    // What it has saved is for the server that it would have used, which may be the usual one.
    let own = Some(server.unwrap_or(DASHSCOPE));
    for (id, entries) in members(&merged["modelProviders"]) {
        let usual = id.starts_with("openai").then_some(KEY);
        for entry in entries.as_array().into_iter().flatten() {
            let key = text(&entry["envKey"])
                .or(usual)
                .and_then(|it| here.variable(it));
            credentials.add(key, text(&entry["baseUrl"]).or(own));
        }
    }
    credentials.add(launch.arguments.value(&KEY_FLAG), server);
    credentials.add(shell.variable(KEY), server);
    if let (None, Some(key)) = (shell.variable(KEY), here.variable(KEY)) {
        credentials.add(Some(key), own);
    }
    if let Some(key) = text(&auth["apiKey"]) {
        credentials.add(Some(key), text(&auth["baseUrl"]).or(own));
    }
    if !merged["model"]["generationConfig"]["customHeaders"].is_null() {
        credentials.add(None, own);
    }
    Ok(credentials)
}

pub fn put_on(
    chosen: &ChosenServer,
    here: &Environment,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let settings = Settings::read(here)?;
    launch.saves_urls_in = settings.own_files.to_vec();
    let own = settings.model(launch).map(str::to_owned);
    let wanted = [own.as_deref()];
    let model = chosen.model(&wanted, |_| false).or(own.as_deref());
    let model =
        model.context("Qwen Code needs one of the upstream's models: give it --model NAME")?;
    chosen.choose(model, &wanted, launch);
    let url = format!("{}/v1", chosen.gateway);
    // Other accounts can read a command line, and the URL holds the gateway's secret.
    launch.arguments.remove(&URL_FLAG);
    for (names, value) in [(MODEL_FLAG, model), (AUTH_FLAG, "openai")] {
        if launch.arguments.has(&names) {
            launch.arguments.set(&names, value);
        }
    }
    launch.set("OPENAI_BASE_URL", &url);
    launch.set("OPENAI_MODEL", model);
    let key = chosen.key.as_deref().filter(|_| !chosen.lends_key);
    launch.suggest(&settings.here, KEY, key.unwrap_or(NO_KEY));
    let mut entry = json!({"id": model, "baseUrl": url});
    if let Some(point) = chosen.compaction_point(model) {
        // It compacts at 85% of the window that it is told, or 33,000 tokens before its end. It
        // adds a new result to the count, though that may be shortened, and keeps 6,000 tokens of one.
        let point = point + 6000;
        let tokens = (point + 33_000).max(point / 85 * 100);
        entry["generationConfig"] = json!({"contextWindowSize": tokens});
    }
    let changes = json!({
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": model, "baseUrl": url},
        "modelProviders": {"openai": [entry]},
    });
    settings.overrule(launch, changes)
}

impl Settings {
    fn read(here: &Environment) -> anyhow::Result<Settings> {
        let folder = system_folder(
            "/etc/qwen-code",
            "/Library/Application Support/QwenCode",
            r"C:\ProgramData\qwen-code",
        );
        let named = |variable| here.variable(variable).map(|path| here.locate(path));
        let system_path = named(SYSTEM_SETTINGS).unwrap_or(folder.join("settings.json"));
        let defaults_path = named("QWEN_CODE_SYSTEM_DEFAULTS_PATH")
            .unwrap_or(system_path.with_file_name("system-defaults.json"));
        let (user, system) = (here.place("QWEN_HOME", ".qwen"), read_json(&system_path)?);
        let own_files = [
            user.join("settings.json"),
            here.folder.join(".qwen/settings.json"),
        ];
        let mut merged = read_json(&defaults_path)?;
        overlay(&mut merged, read_json(&own_files[0])?);
        let asks_trust = [&merged, &system]
            .iter()
            .any(|it| it["security"]["folderTrust"]["enabled"] == true);
        let is_trusted =
            !asks_trust || is_trusted(&read_json(&user.join("trustedFolders.json"))?, &here.folder);
        let mut dotenvs = Vec::new();
        if is_trusted {
            overlay(&mut merged, read_json(&own_files[1])?);
            let folders = here.folder.ancestors().take_while(|it| *it != here.home);
            let mut files = folders.flat_map(|it| [it.join(".qwen/.env"), it.join(".env")]);
            dotenvs.extend(files.find(|it| it.exists()));
        }
        overlay(&mut merged, system.clone());
        // It loads the project's nearest file and then the user's, and the first value holds.
        dotenvs.extend([
            user.join(".env"),
            here.home.join(".qwen/.env"),
            here.home.join(".env"),
        ]);
        let mut variables = variables_in(&merged);
        variables.extend(dotenvs.iter().rev().flat_map(|it| read_dotenv(it)));
        variables.extend(here.variables.clone());
        let here = Environment {
            variables,
            ..here.clone()
        };
        Ok(Settings {
            here,
            merged,
            system,
            defaults_path,
            own_files,
        })
    }

    fn protocol(&self, launch: &Launch) -> anyhow::Result<String> {
        let by_variable = [
            ("QWEN_OAUTH", "qwen-oauth"),
            ("OPENAI_API_KEY", "openai"),
            ("GEMINI_MODEL", "gemini"),
            ("GOOGLE_MODEL", "vertex-ai"),
            ("ANTHROPIC_API_KEY", "anthropic"),
        ];
        let implied = by_variable
            .iter()
            .find(|(name, _)| self.here.variable(name).is_some());
        let selected = launch
            .arguments
            .value(&AUTH_FLAG)
            .or(text(&self.merged["security"]["auth"]["selectedType"]));
        match selected.or(implied.map(|(_, protocol)| *protocol)) {
            Some(protocol @ ("openai" | "openai-responses" | "anthropic")) => {
                Ok(protocol.to_owned())
            }
            Some(other) => Err(cannot_wrap(format!(
                "Qwen Code's auth type {other:?} has an API or a sign-in of its own. Choose `openai` or `anthropic` there, or give --upstream"
            ))),
            None => Err(cannot_wrap(
                "Qwen Code has no provider yet. Run it once to choose one, or give --upstream",
            )),
        }
    }

    fn model<'a>(&'a self, launch: &'a Launch) -> Option<&'a str> {
        let variable = self
            .here
            .first_set(&["OPENAI_MODEL", "QWEN_MODEL", "ANTHROPIC_MODEL"]);
        let saved = text(&self.merged["model"]["name"]);
        launch
            .arguments
            .value(&MODEL_FLAG)
            .or(saved)
            .or(variable.map(|(_, it)| it))
    }

    fn overrule(&self, launch: &mut Launch, changes: Value) -> anyhow::Result<()> {
        let mut system = self.system.clone();
        overlay(&mut system, changes);
        let path = launch.scratch_settings(&system)?;
        launch.set(SYSTEM_SETTINGS, path.display());
        // It would otherwise look for these beside the copy.
        launch.set(
            "QWEN_CODE_SYSTEM_DEFAULTS_PATH",
            self.defaults_path.display(),
        );
        Ok(())
    }
}

fn is_dashscope(here: &Environment, url: &str) -> bool {
    let parsed = reqwest::Url::parse(url).ok();
    let host = parsed
        .as_ref()
        .and_then(|it| it.host_str())
        .unwrap_or_default();
    let proxy = here
        .variable(DASHSCOPE_PROXY)
        .map(|it| it.trim_end_matches('/'));
    host.ends_with(".aliyuncs.com") || proxy == Some(url.trim_end_matches('/'))
}

/// By the rule for the nearest folder that has one.
fn is_trusted(rules: &Value, folder: &Path) -> bool {
    let covering = members(rules).filter_map(|(path, rule)| {
        let path = Path::new(path);
        let root = if rule == "TRUST_PARENT" {
            path.parent()?
        } else {
            path
        };
        folder
            .starts_with(root)
            .then(|| (root.components().count(), rule == "DO_NOT_TRUST"))
    });
    covering.max().is_some_and(|(_, is_refused)| !is_refused)
}
