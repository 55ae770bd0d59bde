//! Takes log lines to stderr on a thread of their own, so that a full pipe or a paused terminal stalls no request.

use std::{
    io::{self, Write},
    sync::{
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, SyncSender},
    },
    time::Duration,
};

const MAX_WAITING_LINES: usize = 8192;
const GATHER_TIME: Duration = Duration::from_millis(5);
const FLUSH_TIME: Duration = Duration::from_secs(2);

static DROPPED: AtomicUsize = AtomicUsize::new(0);

enum Entry {
    Line(Vec<u8>),
    /// Dropped, and so closed, once all that came before it is written.
    Mark(SyncSender<()>),
}

#[derive(Clone)]
pub(super) struct Queue(SyncSender<Entry>);

/// Waits a moment for the queued lines when it is dropped.
pub struct Flush(Queue);

pub(super) fn start() -> io::Result<(Queue, Flush)> {
    let (sender, entries) = mpsc::sync_channel(MAX_WAITING_LINES);
    std::thread::Builder::new()
        .name("log".to_owned())
        .spawn(move || drain(&entries))?;
    Ok((Queue(sender.clone()), Flush(Queue(sender))))
}

fn drain(entries: &Receiver<Entry>) {
    while let Ok(first) = entries.recv() {
        let (mut text, mut marks) = (Vec::new(), Vec::new());
        for entry in [first]
            .into_iter()
            .chain(entries.try_iter().take(MAX_WAITING_LINES))
        {
            match entry {
                Entry::Line(mut line) => text.append(&mut line),
                Entry::Mark(mark) => marks.push(mark),
            }
        }
        drop((io::stderr().write_all(&text), marks));
        // Waking this thread for each line would be a tenth of a request's cost.
        std::thread::sleep(GATHER_TIME);
        let lines = DROPPED.swap(0, Relaxed);
        if lines > 0 {
            tracing::warn!(lines, "the log was not read fast enough, and lost lines");
        }
    }
}

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.try_send(Entry::Line(line.to_vec())).is_err() {
            DROPPED.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Flush {
    fn drop(&mut self) {
        let (Queue(entries), (mark, reached)) = (&self.0, mpsc::sync_channel(0));
        if entries.try_send(Entry::Mark(mark)).is_ok() {
            _ = reached.recv_timeout(FLUSH_TIME);
        }
    }
}
