//! `toolgate triage`, which needs no running gateway.

use std::{io::IsTerminal, path::PathBuf};

use anyhow::{anyhow, bail};
use toolgate_triage::{Hook, Judgement};

use crate::{input::read_text, upstream::Clients};

#[derive(clap::Args)]
pub(super) struct Triage {
    /// The command to judge. Without one, an agent's hook input is read from stdin
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
    /// The folder that it would run in
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<String>,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    /// The YAML config [default: $TOOLGATE_CONFIG]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Triage {
    pub(super) fn run(self) -> anyhow::Result<()> {
        if self.command.is_empty() && std::io::stdin().is_terminal() {
            bail!("give a command to judge, as in: toolgate triage 'git status'");
        }
        if self.command.is_empty() {
            // A hook that fails has no opinion: the agent then asks its user as it would without
            // us.
            self.answer_hook()
                .unwrap_or_else(|error| super::note(&format!("toolgate triage: {error:#}\n")));
            return Ok(());
        }
        let judgement = self.judge(&self.command.join(" "), self.cwd.as_deref())?;
        let line = if self.json {
            serde_json::to_string(&judgement)?
        } else {
            format!("{}: {}", judgement.verdict, judgement.reason)
        };
        super::print(&format!("{line}\n"))
    }

    fn answer_hook(&self) -> anyhow::Result<()> {
        let Some(hook) = Hook::read(&read_text("-".as_ref())?) else {
            return Ok(());
        };
        match hook.answer(&self.judge(hook.command(), hook.cwd())?) {
            Some(answer) => super::print(&format!("{answer}\n")),
            None => Ok(()),
        }
    }

    fn judge(&self, command: &str, folder: Option<&str>) -> anyhow::Result<Judgement> {
        let settings = super::sources(self.config.clone()).load_for_hook()?;
        // Loading the root certificates takes longer than all the rest, so it waits until there is
        // a decider to ask.
        let http = match settings.decider {
            Some(_) => Some(Clients::default().general().map_err(anyhow::Error::msg)?),
            None => None,
        };
        let triage = toolgate_triage::Triage::new(&settings, || http.unwrap_or_default())
            .map_err(|invalid| anyhow!("triage.{invalid}"))?
            .on_this_machine(std::env::home_dir().unwrap_or("/nonexistent".into()));
        let folder = std::path::absolute(folder.filter(|it| !it.is_empty()).unwrap_or("."))?;
        Ok(tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(triage.judge(command, folder.to_str())))
    }
}
