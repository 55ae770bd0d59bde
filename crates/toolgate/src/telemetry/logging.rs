//! Structured logs on stderr.

mod queue;

use std::io::{self, IsTerminal};

use toolgate_config::{Log, LogFormat};
use tracing_subscriber::{EnvFilter, fmt::MakeWriter};

use super::{Record, Telemetry};

/// For a command that runs and ends, whose log lines belong in order with its other output.
pub fn start_logging(settings: &Log) {
    install(settings, io::stderr);
}

impl Telemetry {
    /// Starts a server's log, which never waits for its reader. The result is to be kept until the server ends.
    pub fn start_log(settings: &Log) -> io::Result<queue::Flush> {
        let (queue, flush) = queue::start()?;
        install(settings, move || queue.clone());
        Ok(flush)
    }
}

fn install(settings: &Log, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let filter = EnvFilter::builder().parse_lossy(&settings.level);
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(writer)
        .with_target(false);
    // Failing to report a failed write must not end the process, and a second start leaves the first in place.
    let logs = logs.log_internal_errors(false);
    drop(match settings.format {
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).try_init(),
    });
    // The usual report is not JSON, and a panic's message can quote the text that was being worked on.
    if tracing::enabled!(tracing::Level::ERROR) && std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|panic| {
            let at = panic.location().map(ToString::to_string);
            tracing::error!(at, "panicked, which is a bug; RUST_BACKTRACE=1 shows more");
        }));
    }
}

pub(super) fn log_request(record: &Record) {
    let tally = record.tools.as_ref().map(|(_, tally)| tally);
    tracing::info!(
        id = record.id,
        api = record.api.map_or("relay", |api| api.as_str()),
        group = record.group.as_ref().map(|group| group.name.as_str()),
        model = record.api.map(|_| record.model.as_str()),
        status = record.status,
        compression = tally.map(|_| record.level.as_str()),
        tools = tally.map(|tally| format!("{}/{}", tally.tools_sent, tally.tools_received)),
        tokens = tally.map(|tally| format!("{}/{}", tally.tokens_sent, tally.tokens_received)),
        routing = record.routing.as_ref().map(|routing| routing.summary()),
        hidden_rounds = Some(record.hidden_rounds).filter(|rounds| *rounds > 0),
        failed_open = record
            .failed_open
            .first()
            .map(|component| component.as_str()),
        error = record.error.as_ref().map(|(_, message)| message.as_str()),
        ms = record.started.elapsed().as_millis() as u64,
        "request"
    );
}
