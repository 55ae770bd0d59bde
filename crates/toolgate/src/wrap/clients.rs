//! The clients that `wrap` knows. Each has a module that finds where the client would have sent its
//! requests, and gives it the gateway's address in a way that beats its own settings.

mod claude;
mod codex;
mod opencode;
mod other;
mod qwen;
#[cfg(test)]
mod tests;

use std::{ffi::OsString, path::Path};

use toolgate_wire::Api;

use super::{
    chosen_server::ChosenServer, credentials::Credentials, environment::Environment,
    launch::Launch, ports::Ports,
};

/// Programs that run the package or script that they are given.
const LAUNCHERS: [&str; 8] = ["npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "node"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Client {
    Claude,
    Codex,
    Opencode,
    Qwen,
    Other,
}

impl Client {
    /// The client that a command starts, unless it is `named`, and the command as it stands.
    pub fn of(command: &[OsString], named: Option<Client>) -> (Client, Launch) {
        let mut names = command.iter().map(|word| (word, name_of(word))).enumerate();
        let mut program = names.next();
        if program
            .as_ref()
            .is_some_and(|(_, (_, name))| LAUNCHERS.contains(&name.as_str()))
        {
            program = names.find(|(_, (word, name))| {
                !word.as_encoded_bytes().starts_with(b"-")
                    && !["dlx", "exec", "x"].contains(&name.as_str())
            });
        }
        let (at, name) = program.map_or((0, String::new()), |(at, (_, name))| (at, name));
        let by_name = match name.as_str() {
            "claude" | "claude-code" => Client::Claude,
            "codex" => Client::Codex,
            "opencode" | "opencode-ai" => Client::Opencode,
            "qwen" | "qwen-code" => Client::Qwen,
            _ => Client::Other,
        };
        let client = named.unwrap_or(by_name);
        let (program, arguments) = command.split_at(command.len().min(at + 1));
        let mut launch = Launch::new(program, arguments);
        launch.is_indirect = client != by_name;
        (client, launch)
    }

    /// Puts the gateway between the client and the upstreams that it would have used.
    pub fn keep_upstream(
        self,
        here: &Environment,
        ports: &mut Ports,
        launch: &mut Launch,
    ) -> anyhow::Result<()> {
        match self {
            Client::Claude => claude::keep_upstream(here, ports, launch),
            Client::Codex => codex::keep_upstream(here, ports, launch),
            Client::Opencode => opencode::keep_upstream(here, ports, launch),
            Client::Qwen => qwen::keep_upstream(here, ports, launch),
            Client::Other => other::keep_upstream(here, ports, launch),
        }
    }

    /// Puts the client on an upstream that the user gave, and on one of its models.
    pub fn put_on(
        self,
        chosen: &ChosenServer,
        here: &Environment,
        launch: &mut Launch,
    ) -> anyhow::Result<()> {
        match self {
            Client::Claude => claude::put_on(chosen, here, launch),
            Client::Codex => codex::put_on(chosen, here, launch),
            Client::Opencode => opencode::put_on(chosen, here, launch),
            Client::Qwen => qwen::put_on(chosen, here, launch),
            Client::Other => {
                other::put_on(chosen, here, launch);
                Ok(())
            }
        }
    }

    /// Whether it may speak `api` to an upstream that the user gave.
    pub fn may_speak(self, api: Api) -> bool {
        match self {
            Client::Claude => api == Api::Messages,
            Client::Codex => api == Api::Responses,
            Client::Opencode | Client::Qwen => api == Api::Chat,
            Client::Other => true,
        }
    }

    /// Its keys, and the servers that they are for, if it is to be put on `upstream`.
    pub fn credentials(
        self,
        upstream: &str,
        here: &Environment,
        launch: &Launch,
    ) -> anyhow::Result<Credentials> {
        match self {
            Client::Claude => claude::credentials(here, launch),
            Client::Codex => codex::credentials(upstream, here, launch),
            Client::Opencode => opencode::credentials(here),
            Client::Qwen => qwen::credentials(here, launch),
            Client::Other => Ok(other::credentials(here, launch)),
        }
    }
}

/// `codex` for `/usr/bin/codex`, `Codex.cmd` and `@openai/codex@0.1.2`.
fn name_of(word: &OsString) -> String {
    let file = Path::new(word).file_name().unwrap_or_default();
    let file = file.to_string_lossy().to_lowercase();
    let name = file.split('@').next().unwrap_or_default();
    let endings = [".exe", ".cmd", ".bat", ".js"];
    let stem = endings.iter().find_map(|ending| name.strip_suffix(ending));
    stem.unwrap_or(name).to_owned()
}

/// Why a set-up cannot be wrapped, and what the user can do.
fn cannot_wrap(reason: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("cannot wrap this set-up: {reason}")
}
