//! Any program that takes its base URL from the variables that the providers' SDKs read.
//!
//! Loaders of `.env` files leave a variable that is already set, so setting one overrules whichever
//! server the program would have found for itself. It is set only where that server is known.

mod files;

use anyhow::Context;
use toolgate_config::KeyScope;

use crate::wrap::{
    chosen_server::{ChosenServer, NO_KEY},
    credentials::Credentials,
    environment::Environment,
    launch::Launch,
    ports::{ANTHROPIC, OPENAI, Ports},
};
use files::{Files, Setting};

struct Sdk {
    /// Its own variable, then the older one that LiteLLM, LangChain and aider also read.
    url_variables: [&'static str; 2],
    key_variables: &'static [&'static str],
    /// Where it goes with no URL set, and how every key for that server begins.
    maker: &'static str,
    key_start: &'static str,
    /// What its base URLs end in.
    version: &'static str,
}

const SDKS: [Sdk; 2] = [
    Sdk {
        url_variables: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        key_variables: &["OPENAI_API_KEY"],
        maker: OPENAI,
        key_start: "sk-",
        version: "/v1",
    },
    Sdk {
        url_variables: ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        maker: ANTHROPIC,
        key_start: "sk-ant-",
        version: "",
    },
];

pub fn keep_upstream(
    here: &Environment,
    ports: &mut Ports,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let files = Files::near(here, launch);
    for sdk in &SDKS {
        let [own, _] = sdk.url_variables;
        let Some((_, exported)) = here.first_set(&sdk.url_variables) else {
            let keys = sdk.keys(here, &files);
            match sdk.doubt(&keys, &files) {
                Some(doubt) => launch.warnings.push(format!(
                    "{doubt}, so those requests go direct; export {own} to have them wrapped"
                )),
                None if keys.is_empty() => {}
                None => launch.set(own, ports.for_keys(sdk.maker, sdk.version, keys)?),
            }
            continue;
        };
        let names = sdk.url_variables.into_iter();
        for name in names.filter(|it| *it == own || here.variable(it).is_some()) {
            let url = here.variable(name).unwrap_or(exported);
            let ours = match sdk.version.is_empty() && !url.trim_end_matches('/').ends_with("/v1") {
                true => ports.for_any_anthropic_client(url),
                false => ports.for_routes(url),
            };
            launch.set(name, ours.context(name)?);
        }
    }
    Ok(())
}

pub fn credentials(here: &Environment, launch: &Launch) -> Credentials {
    let (files, mut credentials) = (Files::near(here, launch), Credentials::default());
    for sdk in &SDKS {
        let exported = sdk.url_variables.iter().filter_map(|it| here.variable(it));
        let saved = files.variables.iter().filter(|it| sdk.is_url(it));
        let servers = Vec::from_iter(exported.chain(saved.clone().map(|it| &*it.value)));
        let server = servers.first().copied();
        for name in sdk.key_variables {
            credentials.add(here.variable(name), server);
        }
        for key in files.variables.iter().filter(|it| sdk.is_key(it)) {
            let beside = saved.clone().find(|url| url.place == key.place);
            credentials.add(Some(&key.value), beside.map(|it| &*it.value).or(server));
        }
        servers
            .into_iter()
            .for_each(|it| credentials.add(None, Some(it)));
    }
    credentials
}

pub fn put_on(chosen: &ChosenServer, here: &Environment, launch: &mut Launch) {
    let files = Files::near(here, launch);
    for sdk in &SDKS {
        let [own, older] = sdk.url_variables;
        let url = format!("{}{}", chosen.gateway, sdk.version);
        if here.variable(older).is_some() || files.variables.iter().any(|it| it.name == older) {
            launch.set(older, &url);
        }
        launch.set(own, url);
        // The SDKs refuse to start without a key.
        if (chosen.is_local || chosen.lends_key) && sdk.keys(here, &files).is_empty() {
            launch.set(sdk.key_variables[0], NO_KEY);
        }
    }
}

impl Sdk {
    fn is_url(&self, setting: &Setting) -> bool {
        self.url_variables.contains(&&*setting.name)
    }

    fn is_key(&self, setting: &Setting) -> bool {
        self.key_variables.contains(&&*setting.name)
    }

    /// The exported keys, which loaders leave as they are, or else those in `.env` files.
    fn keys(&self, here: &Environment, files: &Files) -> Vec<String> {
        let mut keys = Vec::from_iter(self.key_variables.iter().filter_map(|it| here.variable(it)));
        if keys.is_empty() {
            let saved = files.variables.iter().filter(|it| self.is_key(it));
            keys.extend(saved.map(|it| &*it.value));
        }
        keys.into_iter().map(str::to_owned).collect()
    }

    /// Any sign that a program with these keys and no exported URL uses another server than the
    /// maker's.
    fn doubt(&self, keys: &[String], files: &Files) -> Option<String> {
        let is_elsewhere =
            |it: &Setting| self.is_url(it) && !KeyScope::is_same_server(&it.value, self.maker);
        let names = |it: &Setting| format!("{} is set only in {}", it.name, it.place);
        if let Some(setting) = files.variables.iter().find(|it| is_elsewhere(it)) {
            return Some(names(setting));
        }
        if keys.is_empty() {
            return None;
        }
        let is_makers = |key: &String| {
            let issuer = KeyScope::of(KeyScope::issuer(key));
            key.starts_with(self.key_start) && issuer.covers(self.maker, true)
        };
        if !keys.iter().all(is_makers) {
            let name = self.key_variables.join(" or ");
            return Some(format!("the key in {name} is not one for {}", self.maker));
        }
        if !files.is_complete {
            return Some("this folder has too many files to look for a base URL in".to_owned());
        }
        files.urls_in_text().find(is_elsewhere).as_ref().map(names)
    }
}
