//! Writes the transcript of each request to files, within a size limit.

use std::{
    collections::VecDeque,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use parking_lot::Mutex;
use prometheus::IntCounter;
use tokio::sync::Semaphore;
use toolgate_config::Trace;

use crate::rounds::Transcript;

pub const SUFFIXES: [&str; 4] = [
    "1-client-in.txt",
    "2-upstream-out.txt",
    "3-upstream-in.txt",
    "4-client-out.txt",
];

/// How many traces may wait for the disk. Later ones are dropped rather than slow a request.
const MAX_WAITING: u32 = 64;

/// A trace takes one of those places for each of these in its size.
const BYTES_TO_A_PLACE: usize = 1 << 20;

/// Puts traces on disk, off the async threads, and deletes the oldest to stay within the limit.
pub struct Writer {
    folder: Arc<Mutex<Folder>>,
    waiting: Arc<Semaphore>,
    failures: IntCounter,
}

#[derive(Default)]
struct Folder {
    path: PathBuf,
    files: VecDeque<(PathBuf, u64)>,
    size: u64,
    is_failing: bool,
}

impl Writer {
    pub(super) fn new(failures: IntCounter) -> Writer {
        Writer {
            folder: Arc::default(),
            waiting: Arc::new(Semaphore::new(MAX_WAITING as usize)),
            failures,
        }
    }

    pub(super) fn write(&self, transcript: Transcript) {
        let Some(settings) = transcript.settings.clone() else {
            return;
        };
        let time = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        let name = format!("{}-{:08x}", time.replace([':', '-'], ""), fastrand::u32(..));
        let places = (1 + transcript.size() / BYTES_TO_A_PLACE).min(MAX_WAITING as usize) as u32;
        let (Ok(place), Ok(runtime)) = (
            self.waiting.clone().try_acquire_many_owned(places),
            tokio::runtime::Handle::try_current(),
        ) else {
            return self.failures.inc();
        };
        let (folder, failures) = (self.folder.clone(), self.failures.clone());
        runtime.spawn_blocking(move || {
            let mut folder = folder.lock();
            let result = folder.add(&settings, &name, transcript.cleaned()).inspect_err(|_| failures.inc());
            let was_failing = std::mem::replace(&mut folder.is_failing, result.is_err());
            if let (Err(error), false) = (result, was_failing) {
                tracing::warn!(folder = %settings.dir.display(), "traces cannot be written: {error}");
            }
            drop(place);
        });
    }

    /// Waits until the traces so far are on disk.
    pub async fn flush(&self) {
        drop(self.waiting.acquire_many(MAX_WAITING).await);
    }
}

impl Folder {
    fn add(&mut self, settings: &Trace, name: &str, sides: [Vec<u8>; 4]) -> io::Result<()> {
        std::fs::create_dir_all(&settings.dir)?;
        if self.path != settings.dir {
            *self = Folder::read(&settings.dir)?;
        }
        for (text, suffix) in sides
            .iter()
            .zip(SUFFIXES)
            .filter(|(text, _)| !text.is_empty())
        {
            let path = self.path.join(format!("{name}.{suffix}"));
            while self.size + text.len() as u64 > settings.max_total_size as u64
                && let Some((oldest, size)) = self.files.pop_front()
            {
                drop(std::fs::remove_file(oldest));
                self.size -= size;
            }
            let mut options = std::fs::File::options();
            // Traces hold conversations, so they are for their owner alone.
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            // Half a file on a full disk would pass for a whole one.
            let mut file = options.write(true).create_new(true).open(&path)?;
            file.write_all(text)
                .inspect_err(|_| drop(std::fs::remove_file(&path)))?;
            self.size += text.len() as u64;
            self.files.push_back((path, text.len() as u64));
        }
        Ok(())
    }

    /// Takes over the traces of earlier runs. Any other file is left alone.
    fn read(path: &Path) -> io::Result<Folder> {
        let is_trace = |file: &std::fs::DirEntry| {
            SUFFIXES
                .iter()
                .any(|it| file.file_name().to_string_lossy().ends_with(it))
        };
        let traces = std::fs::read_dir(path)?.flatten().filter(is_trace);
        let mut files: Vec<(PathBuf, u64)> = traces
            .filter_map(|file| Some((file.path(), file.metadata().ok()?.len())))
            .collect();
        files.sort();
        Ok(Folder {
            path: path.to_owned(),
            size: files.iter().map(|(_, size)| size).sum(),
            files: files.into(),
            is_failing: false,
        })
    }
}
