//! Structured logs on stderr.

use std::{
    fs::File,
    io::{self, BufWriter, IsTerminal, Stderr, Write},
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use toolgate_bill::{CacheMiss, statement::Summary};
use toolgate_config::{Log, LogFormat};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{EnvFilter, fmt::MakeWriter};

use crate::{pipeline::Tally, rounds::Outcome};

const MAX_WAITING_LINES: usize = 8192;
const GATHER_TIME: Duration = Duration::from_millis(5);

/// For a command that runs and ends, whose log lines belong in order with its other output.
pub fn start_logging(settings: &Log) {
    install(settings, io::stderr, io::stderr().is_terminal());
}

/// For a gateway whose terminal is another program's.
pub fn start_file_log(settings: &Log, file: File) {
    install(settings, Mutex::new(file), false);
}

/// Starts a server's log, which never waits for its reader. Dropping the result flushes it.
pub fn start_server_log(settings: &Log) -> WorkerGuard {
    let dropped = Arc::new(OnceLock::new());
    let batches = Batches {
        stderr: BufWriter::new(io::stderr()),
        dropped: dropped.clone(),
        reported: 0,
    };
    let (queue, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MAX_WAITING_LINES)
        .finish(batches);
    dropped.get_or_init(|| queue.error_counter());
    install(settings, queue, io::stderr().is_terminal());
    guard
}

/// Stderr as the log's own thread sees it, which flushes whenever its queue is empty.
struct Batches {
    stderr: BufWriter<Stderr>,
    dropped: Arc<OnceLock<ErrorCounter>>,
    reported: usize,
}

impl Write for Batches {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.stderr.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        // The queue's thread would report a failure on the same stderr, and panic.
        drop(self.stderr.flush());
        // Waking this thread for each line would be a tenth of a request's cost.
        std::thread::sleep(GATHER_TIME);
        let dropped = self.dropped.get().map_or(0, ErrorCounter::dropped_lines);
        let lines = dropped - std::mem::replace(&mut self.reported, dropped);
        if lines > 0 {
            tracing::warn!(lines, "the log was not read fast enough, and lost lines");
        }
        Ok(())
    }
}

fn install(
    settings: &Log,
    writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static,
    has_colour: bool,
) {
    let filter = EnvFilter::builder().parse_lossy(&settings.level);
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(writer)
        .with_target(false);
    // Failing to report a failed write must not end the process, and a second start leaves the first in place.
    let logs = logs.log_internal_errors(false);
    drop(match settings.format {
        LogFormat::Json => logs.json().flatten_event(true).try_init(),
        LogFormat::Text => logs.with_ansi(has_colour).try_init(),
    });
    // The usual report is not JSON, and a panic's message can quote the text that was being worked on.
    if tracing::enabled!(tracing::Level::ERROR) && std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|panic| {
            let at = panic.location().map(ToString::to_string);
            tracing::error!(at, "panicked, which is a bug; RUST_BACKTRACE=1 shows more");
        }));
    }
}

pub(super) fn log_request(
    outcome: &Outcome,
    costs: Option<&Summary>,
    cache_miss: Option<CacheMiss>,
) {
    let tally = outcome.tally();
    tracing::info!(
        id = outcome.id,
        api = outcome.api.map_or("relay", |api| api.as_str()),
        group = outcome.group.as_ref().map(|group| group.name.as_str()),
        model = outcome.api.map(|_| outcome.model.as_str()),
        status = outcome.status,
        compression = tally.map(|_| outcome.level().as_str()),
        tools = tally.map(Tally::tools_fraction),
        tokens = tally.map(Tally::tokens_fraction),
        caller = outcome.billing.caller,
        bill_actual = costs.map(|costs| costs.actual),
        bill_baseline = costs.map(|costs| costs.baseline),
        bill_unit = costs.map(|costs| <&str>::from(costs.unit)),
        cache_miss = cache_miss.map(|miss| miss.labels().join(", ")),
        routing = outcome.routing().map(|routing| routing.summary()),
        hidden_rounds = Some(outcome.hidden_rounds).filter(|rounds| *rounds > 0),
        failed_open = outcome
            .failed_open
            .first()
            .map(|component| component.into_str()),
        left_out = outcome.left_out(),
        error = outcome.error.as_ref().map(|(_, message)| message.as_str()),
        ms = outcome.started.elapsed().as_millis() as u64,
        "request"
    );
}
