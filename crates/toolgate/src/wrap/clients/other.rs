//! Any program that takes its base URL from the variables that the providers' SDKs read.

use anyhow::Context;

use super::{ANTHROPIC, OPENAI, cannot_wrap};
use crate::wrap::{
    given::{Given, NO_KEY},
    launch::Launch,
    ports::Ports,
    surroundings::{Surroundings, read_dotenv},
};

/// The SDK's own variable, then the older one that LiteLLM, LangChain and aider also read.
const OPENAI_URL: [&str; 2] = ["OPENAI_BASE_URL", "OPENAI_API_BASE"];
const ANTHROPIC_URL: [&str; 2] = ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"];

pub fn keep_upstream(
    here: &Surroundings,
    ports: &mut Ports,
    launch: &mut Launch,
) -> anyhow::Result<()> {
    let dotenv = read_dotenv(&here.folder.join(".env"));
    for (names, usual) in [(OPENAI_URL, OPENAI), (ANTHROPIC_URL, ANTHROPIC)] {
        let set = here.first_set(&names);
        // Whether the program loads that file is not known, and a wrong guess would misdirect a key.
        if let Some(name) = names
            .iter()
            .find(|name| set.is_none() && dotenv.contains_key(**name))
        {
            launch.remarks.push(format!("{name} is set only in .env, so those requests go direct; export it to have them wrapped"));
            continue;
        }
        for name in names
            .into_iter()
            .filter(|it| *it == names[0] || here.variable(it).is_some())
        {
            let url = here
                .variable(name)
                .or(set.map(|(_, url)| url))
                .unwrap_or(usual);
            let has_version = url.trim_end_matches('/').ends_with("/v1");
            let ours = match names == OPENAI_URL || has_version {
                true => ports.for_routes(url),
                false => ports.for_anthropic_sdk(url),
            };
            launch.set(name, ours.context(name)?);
        }
    }
    if ports.is_empty() {
        return Err(cannot_wrap(
            "its base URLs are set only in .env; export them, or give --upstream",
        ));
    }
    Ok(())
}

pub fn put_on(given: &Given, here: &Surroundings, launch: &mut Launch) {
    for ([name, older], version) in [(OPENAI_URL, "/v1"), (ANTHROPIC_URL, "")] {
        let url = format!("{}{version}", given.origin);
        if here.variable(older).is_some() {
            launch.set(older, &url);
        }
        launch.set(name, url);
    }
    if !given.is_local && !given.lends_key {
        return;
    }
    // The SDKs refuse to start without a key.
    let dotenv = read_dotenv(&here.folder.join(".env"));
    for names in [
        &["OPENAI_API_KEY"][..],
        &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    ] {
        if here.first_set(names).is_none() && !names.iter().any(|it| dotenv.contains_key(*it)) {
            launch.set(names[0], NO_KEY);
        }
    }
}
