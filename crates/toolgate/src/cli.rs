//! The command line: each command's arguments, and the call that runs it.

mod check;
mod compress;
mod doctor;
mod eval;
mod init;
mod options;
mod report;
mod triage;
mod wrap;

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand};
use toolgate_config::{Config, Level, Sources};

use crate::terminal::{note, print};

/// An OpenAI-compatible proxy that shrinks and selects the tool definitions in each request.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an agent through a private gateway, and print the bill when it exits
    Wrap(wrap::Wrap),
    /// Run the gateway. With no provider, it answers each request with a report of what it would
    /// have sent
    Serve(options::Options),
    /// Print the stored bill: what was saved, where the rest went, and what would save more
    Report(report::Report),
    /// Send one small tool call through the configured path, and say what to change
    Doctor(doctor::Doctor),
    /// Print compressed tools, and a table of the savings by stage
    Compress(compress::Compress),
    /// Validate a config, and show which stages run for each model group
    Check(check::Check),
    /// Ask a server what it serves, and write a commented config for it
    Init(init::Init),
    /// Measure savings, selection, conversation cost, call accuracy and triage on your own files
    Eval(eval::Eval),
    /// Judge one shell command, given as an argument or by an agent's hook on stdin
    Triage(triage::Triage),
}

/// The options of every command that runs the pipeline.
#[derive(Args)]
struct Settings {
    /// The YAML config [default: $TOOLGATE_CONFIG]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The compression level: off, low, medium, high or max
    #[arg(long, short)]
    level: Option<Level>,
}

impl Settings {
    fn sources(&self) -> Sources {
        Sources {
            level: self.level,
            ..sources(self.config.clone())
        }
    }
}

fn sources(file: Option<PathBuf>) -> Sources {
    let env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let from_env = || {
        std::env::var_os("TOOLGATE_CONFIG")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    };
    Sources {
        file: file.or_else(from_env),
        env: env.collect(),
        ..Sources::default()
    }
}

/// Loads the config for a command that runs and ends, whose warnings go to the terminal.
fn load(sources: &Sources) -> anyhow::Result<Config> {
    let config = sources.load()?;
    for warning in &config.warnings {
        note(&format!("warning: {warning}\n"));
    }
    crate::telemetry::start_logging(&toolgate_config::Log {
        level: "warn".to_owned(),
        ..config.log.clone()
    });
    Ok(config)
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // Background work, such as embedding a catalogue, is of no use to a process that is ending.
    runtime.shutdown_background();
    result
}

pub fn run() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        // Agents take a hook's exit code 2, which is what bad arguments give, as a refusal of the
        // command.
        Err(error) if std::env::args_os().nth(1) == Some("triage".into()) => {
            drop(error.print());
            return ExitCode::SUCCESS;
        }
        Err(error) => error.exit(),
    };
    let result = match command {
        Command::Wrap(wrap) => wrap.run(),
        Command::Report(report) => block_on(report.run()),
        Command::Doctor(doctor) => block_on(doctor.run()),
        Command::Serve(options) => block_on(crate::serve::run(options.sources())),
        Command::Compress(compress) => block_on(compress.run()),
        Command::Check(check) => check.run(),
        Command::Init(init) => block_on(init.run()),
        Command::Eval(eval) => block_on(eval.run()),
        Command::Triage(triage) => triage.run(),
    };
    if let Err(error) = result {
        note(&format!("error: {error:#}\n"));
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
