//! Claude Code. The `env` of its settings files beats its environment, and `--settings` beats those.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde_json::{Value, json};
use toolgate_config::KeyScope;

use super::cannot_wrap;
use crate::wrap::{
    chosen_server::{ChosenServer, NO_KEY, is_claude},
    credentials::Credentials,
    environment::{
        Environment, Variables, overlay, parse_json, read, read_json, system_folder, text,
        variables_in,
    },
    launch::Launch,
    ports::{ANTHROPIC, Ports},
};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const KEYS: [&str; 2] = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"];
const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
const TOOL_SEARCH: &str = "ENABLE_TOOL_SEARCH";

/// Switches that give it another protocol or way of signing in.
const CLOUDS: [(&str, &str); 7] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_MANTLE", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "AWS"),
    ("CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"),
    ("CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "Google Cloud"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"),
    ("CLAUDE_CODE_USE_GATEWAY", "a sign-in to a Claude gateway"),
];

/// Ways of reaching the upstream that the gateway cannot take over.
const TRANSPORTS: [(&str, &str); 2] = [
    ("ANTHROPIC_UNIX_SOCKET", "a Unix socket"),
    ("CLAUDE_CODE_CLIENT_CERT", "a client certificate"),
];

/// It has a model for each kind of work, and asks for all of them.
const MODEL_VARIABLES: [&str; 7] = [
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_FABLE_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
];

struct Settings {
    /// With the variables that the settings add.
    here: Environment,
    merged: Value,
    /// What `--settings` gave.
    flag: Value,
    /// What is to be added to that.
    ours: Value,
    managed: Variables,
    /// The variables of a project that the user has not trusted yet.
    untrusted: Variables,
    has_login: bool,
}

pub fn keep_upstream(
    here: &Environment,
    ports: &mut Ports,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let settings = Settings::read(here, launch)?;
    settings.check(here)?;
    let url = settings.here.variable(BASE_URL).unwrap_or(ANTHROPIC);
    launch.set(BASE_URL, ports.for_anthropic_sdk(url).context(BASE_URL)?);
    // It may give up its own tool search behind a base URL, and that search is the cheaper.
    if url.trim_end_matches('/') == ANTHROPIC {
        launch.suggest(&settings.here, TOOL_SEARCH, true);
    }
    settings.overrule(launch)
}

pub fn credentials(shell: &Environment, launch: &Launch) -> anyhow::Result<Credentials> {
    let settings = Settings::read(shell, launch)?;
    let (here, mut credentials) = (&settings.here, Credentials::default());
    let server = here.variable(BASE_URL);
    // What it has saved is for the server that it would have used, which may be the usual one.
    let own = Some(server.unwrap_or(ANTHROPIC));
    let is_saved = |name: &str| !settings.merged["env"][name].is_null();
    for name in KEYS {
        let exported_for = shell.variable(BASE_URL).or(server);
        credentials.add(shell.variable(name), exported_for);
        if is_saved(name) {
            credentials.add(here.variable(name), own);
        }
    }
    // A user who declines the key in its variable goes on with their login.
    let may_log_in = settings.has_login
        && here
            .first_set(&KEYS)
            .is_some_and(|(name, _)| name == KEYS[1]);
    if server.is_some() || may_log_in || is_saved(HEADERS) || settings.has_key_helper() {
        credentials.add(None, own);
    }
    // These hold once the user has trusted the folder.
    let untrusted = &settings.untrusted;
    if KEYS
        .iter()
        .chain(&[HEADERS, BASE_URL])
        .any(|it| untrusted.contains_key(*it))
    {
        credentials.add(None, untrusted.get(BASE_URL).map(String::as_str).or(own));
    }
    Ok(credentials)
}

pub fn put_on(
    chosen: &ChosenServer,
    here: &Environment,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let mut settings = Settings::read(here, launch)?;
    let here = &settings.here;
    launch.set(BASE_URL, &chosen.gateway);
    for (switch, _) in CLOUDS.into_iter().filter(|(it, _)| here.is_on(it)) {
        launch.set(switch, 0);
    }
    let asked = launch.arguments.value(&["--model"]).map(str::to_owned);
    let wanted = [
        asked.as_deref(),
        here.variable(MODEL_VARIABLES[0]),
        text(&settings.merged["model"]),
    ];
    let model = chosen.model(&wanted, is_claude);
    // A server with Claude's other models too can go on doing each kind of work with its own.
    if let Some(model) = model.filter(|it| !is_claude(it) || chosen.names.len() == 1) {
        chosen.choose(model, &wanted, launch);
        for name in MODEL_VARIABLES {
            let own = here
                .variable(name)
                .filter(|own| chosen.names.iter().any(|it| it == own));
            launch.set(name, own.unwrap_or(model));
        }
        if let Some(point) = chosen.compaction_point(model) {
            compact_at(point, here, launch);
        }
    }
    // Its own search needs blocks that only Claude takes, or else changes `tools` and loses the cache.
    let is_foreign = chosen.is_translated || model.is_some_and(|it| !is_claude(it));
    if is_foreign {
        launch.suggest(here, TOOL_SEARCH, false);
    }
    let has_key = here.first_set(&KEYS).is_some() || settings.has_key_helper();
    // The stand-in beats a login, which is for its own server and for Claude's models alone.
    let is_own_server = chosen.is(here.variable(BASE_URL).unwrap_or(ANTHROPIC));
    let needs_none = chosen.lends_key || (chosen.is_local && !settings.has_login);
    if !has_key && (!is_own_server || is_foreign || needs_none) {
        launch.set(KEYS[0], NO_KEY);
    }
    // Only Anthropic's servers judge actions for auto mode. Without it, Claude Code starts in the
    // user's own mode, or else asks before it acts.
    if is_foreign {
        settings.ours = json!({"permissions": {"disableAutoMode": "disable"}});
    }
    settings.overrule(launch)
}

/// It compacts at the window that it is told, less its output limit and a margin of its own.
fn compact_at(point: u64, here: &Environment, launch: &mut Launch) {
    const OUTPUT: &str = "CLAUDE_CODE_MAX_OUTPUT_TOKENS";
    const USUAL_OUTPUT: u64 = 32_000;
    const MOST_RESERVED: u64 = 20_000;
    const MARGIN: u64 = 13_000;
    let own = here.variable(OUTPUT).and_then(|it| it.trim().parse().ok());
    let output = own.unwrap_or(USUAL_OUTPUT.min(point / 2));
    launch.suggest(here, OUTPUT, output);
    let window = point + output.min(MOST_RESERVED) + MARGIN;
    launch.suggest(here, "CLAUDE_CODE_MAX_CONTEXT_TOKENS", window);
}

impl Settings {
    fn read(here: &Environment, launch: &Launch) -> anyhow::Result<Settings> {
        let arguments = &launch.arguments;
        let user = here.place("CLAUDE_CONFIG_DIR", ".claude");
        let state = read_json(&here.place("CLAUDE_CONFIG_DIR", "").join(".claude.json"))?;
        let is_trusted = arguments.has(&["--print", "-p"]) || is_trusted(&state, &here.folder);
        let sources = match arguments.has(&["--restricted"]) {
            true => "",
            false => arguments
                .value(&["--setting-sources"])
                .unwrap_or("user,project,local"),
        };
        let local = |folder: &Path| ("local", folder.join(".claude/settings.local.json"));
        let files = [
            ("user", user.join("settings.json")),
            ("project", here.folder.join(".claude/settings.json")),
            local(&here.folder),
            local(here.repository().unwrap_or(&here.folder)),
        ];
        let (mut merged, mut untrusted) = (json!({"env": state["env"]}), Variables::new());
        for (source, path) in files.iter().filter(|(it, _)| sources.contains(it)) {
            let layer = read_json(path)?;
            if *source != "user" && !is_trusted && !path.starts_with(&user) {
                untrusted.extend(variables_in(&layer));
            } else {
                overlay(&mut merged, layer);
            }
        }
        let flag = match arguments.value(&["--settings"]) {
            Some(json) if json.trim_start().starts_with('{') => {
                parse_json(json).context("--settings")?
            }
            Some(path) => Some(read_json(&here.locate(path))?)
                .filter(Value::is_object)
                .with_context(|| format!("--settings: {path} holds no settings"))?,
            None => Value::Null,
        };
        let mut managed = Value::Null;
        for path in managed_files() {
            overlay(&mut managed, read_json(&path)?);
        }
        overlay(&mut merged, flag.clone());
        overlay(&mut merged, managed.clone());
        let mut here = here.clone();
        here.variables.extend(variables_in(&merged));
        let has_login = !state["oauthAccount"].is_null()
            || !state["primaryApiKey"].is_null()
            || user.join(".credentials.json").exists()
            || here.variable("CLAUDE_CODE_OAUTH_TOKEN").is_some();
        Ok(Settings {
            here,
            merged,
            flag,
            ours: Value::Null,
            managed: variables_in(&managed),
            untrusted,
            has_login,
        })
    }

    fn has_key_helper(&self) -> bool {
        text(&self.merged["apiKeyHelper"]).is_some()
    }

    /// Refuses an upstream that the gateway cannot reach as the client would have.
    fn check(&self, shell: &Environment) -> anyhow::Result<()> {
        let cloud = CLOUDS.iter().find(|(name, _)| self.here.is_on(name));
        let transport = TRANSPORTS
            .iter()
            .find(|(name, _)| self.here.variable(name).is_some());
        if let Some((name, what)) = cloud.or(transport) {
            return Err(cannot_wrap(format!(
                "Claude Code is set to use {what} ({name}), and the gateway relays only the Messages API, with a key or a Claude login. Unset that, or run it without wrap"
            )));
        }
        // The gateway would send the user's key there before Claude Code had asked about the folder.
        if self.untrusted.contains_key(BASE_URL) {
            return Err(cannot_wrap(format!(
                "this project's settings set {BASE_URL}, and Claude Code has not been told to trust the folder. Run `claude` here once"
            )));
        }
        let profile_url =
            profile_url(&self.here).filter(|_| self.here.variable(BASE_URL).is_none());
        if !KeyScope::of(profile_url).covers(ANTHROPIC, true) {
            return Err(cannot_wrap(format!(
                "the Anthropic profile in use has a base_url, which Claude Code may or may not go by. Export the right one as {BASE_URL}"
            )));
        }
        let proxies = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
        if let (Some((name, _)), None) = (self.here.first_set(&proxies), shell.first_set(&proxies))
        {
            return Err(cannot_wrap(format!(
                "{name} is set only in Claude Code's settings, and the gateway has to use that proxy too. Export it"
            )));
        }
        Ok(())
    }

    /// Makes the launch's variables hold where a settings file has them too.
    fn overrule(mut self, launch: &mut Launch) -> anyhow::Result<()> {
        launch.bypass_proxies(&self.here);
        if self.managed.contains_key(BASE_URL) {
            return Err(cannot_wrap(format!(
                "Claude Code's managed settings fix {BASE_URL}, and nothing overrides those"
            )));
        }
        let is_contested = |name: &String| {
            !self.merged["env"][name].is_null() || self.untrusted.contains_key(name)
        };
        if launch.variables.keys().any(is_contested) {
            overlay(&mut self.flag, json!({"env": launch.variables}));
        } else if self.ours.is_null() {
            return Ok(());
        }
        // Other accounts can read a command line, and any settings but ours may hold a key.
        let settings: OsString = if self.flag.is_null() {
            self.ours.to_string().into()
        } else {
            overlay(&mut self.flag, self.ours);
            launch.scratch_settings(&self.flag)?.into()
        };
        if launch.is_indirect && !launch.arguments.has(&["--settings"]) {
            launch.arguments.push("--settings", settings);
        } else {
            launch.arguments.set(&["--settings"], settings);
        }
        Ok(())
    }
}

/// The server of the profile that `ant auth login` has signed in to, if it names one.
fn profile_url(here: &Environment) -> Option<String> {
    let folder = here.place("ANTHROPIC_CONFIG_DIR", ".config/anthropic");
    let active = read(&folder.join("active_config")).unwrap_or_default();
    let active = Some(active.trim()).filter(|it| !it.is_empty());
    let name = here
        .variable("ANTHROPIC_PROFILE")
        .or(active)
        .unwrap_or("default");
    let profile = read_json(&folder.join(format!("configs/{name}.json"))).ok()?;
    text(&profile["base_url"]).map(str::to_owned)
}

fn is_trusted(state: &Value, folder: &Path) -> bool {
    folder.ancestors().any(|folder| {
        let project = &state["projects"][folder.to_string_lossy().replace('\\', "/")];
        project["hasTrustDialogAccepted"] == true
    })
}

fn managed_files() -> Vec<PathBuf> {
    let folder = system_folder(
        "/etc/claude-code",
        "/Library/Application Support/ClaudeCode",
        r"C:\Program Files\ClaudeCode",
    );
    let more = std::fs::read_dir(folder.join("managed-settings.d"));
    let mut files = Vec::from_iter(more.into_iter().flatten().flatten().map(|it| it.path()));
    files.retain(|path| path.extension().is_some_and(|it| it == "json"));
    files.sort();
    files.insert(0, folder.join("managed-settings.json"));
    files
}
