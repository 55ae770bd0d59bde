//! Writes the four sides of each exchange to files, without keys and within a size limit.

use std::{
    collections::VecDeque,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use axum::http::HeaderMap;
use prometheus::IntCounter;
use tokio::sync::Semaphore;
use toolgate_config::Config;

use crate::upstream::presented_keys;

const REMOVED: &str = "[removed]";
const SUFFIXES: [&str; 4] = [
    "1-client-in.txt",
    "2-upstream-out.txt",
    "3-upstream-in.txt",
    "4-client-out.txt",
];

/// How many traces may wait for the disk. Later ones are dropped rather than slow a request.
const MAX_WAITING: u32 = 64;

/// A key shorter than this is a placeholder such as `none`, and would match ordinary text.
const MIN_KEY_LENGTH: usize = 6;

#[derive(Clone, Copy)]
pub enum Side {
    ClientIn,
    UpstreamOut,
    UpstreamIn,
    ClientOut,
}

/// One exchange, as it is being collected.
pub struct Trace {
    name: String,
    settings: toolgate_config::Trace,
    sides: [Vec<u8>; 4],
    keys: Vec<Vec<u8>>,
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_count = name.contains("ratelimit") || name.starts_with("x-toolgate-");
    !is_count
        && [
            "auth",
            "key",
            "token",
            "secret",
            "cookie",
            "password",
            "credential",
            "sig",
        ]
        .iter()
        .any(|it| name.contains(it))
}

impl Trace {
    pub fn start(config: &Config, headers: &HeaderMap) -> Option<Trace> {
        let mut settings = config.trace.enabled.then(|| config.trace.clone())?;
        settings.max_file_size = settings.max_file_size.min(settings.max_total_size);
        let lent = config
            .providers
            .iter()
            .filter_map(|provider| provider.api_key.as_ref());
        let known = lent.chain(&config.server.api_keys).map(String::as_bytes);
        let keys = known
            .chain(presented_keys(headers).map(|(_, key)| key))
            .filter(|key| key.len() >= MIN_KEY_LENGTH);
        let time = humantime::format_rfc3339_micros(SystemTime::now())
            .to_string()
            .replace([':', '-'], "");
        let name = format!("{time}-{:08x}", fastrand::u32(..));
        Some(Trace {
            name,
            settings,
            sides: Default::default(),
            keys: keys.map(<[u8]>::to_vec).collect(),
        })
    }

    pub(super) fn head(&mut self, side: Side, line: &str, headers: &HeaderMap) {
        let is_first = self.sides.get(side as usize).is_none_or(Vec::is_empty);
        let (path, query) = line.split_once('?').unwrap_or((line, ""));
        let query = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| match pair.split_once('=') {
                Some((name, _)) if is_secret(name) => format!("{name}={REMOVED}"),
                _ => pair.to_owned(),
            });
        let query = query.collect::<Vec<_>>().join("&");
        let mut text = format!(
            "{}{path}{}{query}\n",
            if is_first { "" } else { "\n\n" },
            if query.is_empty() { "" } else { "?" }
        );
        for (name, value) in headers {
            let value = if is_secret(name.as_str()) {
                REMOVED.into()
            } else {
                String::from_utf8_lossy(value.as_bytes())
            };
            text.push_str(&format!("{name}: {value}\n"));
        }
        self.body(side, format!("{text}\n").as_bytes());
    }

    pub(super) fn body(&mut self, side: Side, bytes: &[u8]) {
        // A little more than fits is kept, so that a key across the cut is still recognised.
        let limit = self
            .settings
            .max_file_size
            .saturating_add(self.keys.iter().map(Vec::len).max().unwrap_or(0) + 1);
        if let Some(side) = self.sides.get_mut(side as usize) {
            side.extend(bytes.iter().take(limit.saturating_sub(side.len())));
        }
    }

    /// A side as it goes to disk. Upstreams quote keys in their errors, so bodies are searched too.
    fn cleaned(&self, side: &[u8]) -> Vec<u8> {
        const CUT: &[u8] = b"\n[cut at trace.max_file_size]\n";
        let mut text = side.to_vec();
        for key in &self.keys {
            let places: Vec<usize> = memchr::memmem::find_iter(&text, key).collect();
            for place in places {
                text.iter_mut()
                    .skip(place)
                    .take(key.len())
                    .for_each(|byte| *byte = b'*');
            }
        }
        let limit = self.settings.max_file_size;
        if text.len() > limit {
            text.truncate(limit.saturating_sub(CUT.len()));
            text.extend(CUT.iter().take(limit));
        }
        text
    }
}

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

    pub(super) fn write(&self, trace: Trace) {
        let (Ok(place), Ok(runtime)) = (
            self.waiting.clone().try_acquire_owned(),
            tokio::runtime::Handle::try_current(),
        ) else {
            return self.failures.inc();
        };
        let (folder, failures) = (self.folder.clone(), self.failures.clone());
        runtime.spawn_blocking(move || {
            let mut folder = folder.lock().unwrap_or_else(PoisonError::into_inner);
            let result = folder.add(&trace).inspect_err(|_| failures.inc());
            let was_failing = std::mem::replace(&mut folder.is_failing, result.is_err());
            if let (Err(error), false) = (result, was_failing) {
                tracing::warn!(folder = %trace.settings.dir.display(), "traces cannot be written: {error}");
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
    fn add(&mut self, trace: &Trace) -> io::Result<()> {
        std::fs::create_dir_all(&trace.settings.dir)?;
        if self.path != trace.settings.dir {
            *self = Folder::read(&trace.settings.dir)?;
        }
        for (side, suffix) in trace
            .sides
            .iter()
            .zip(SUFFIXES)
            .filter(|(side, _)| !side.is_empty())
        {
            let (path, text) = (
                self.path.join(format!("{}.{suffix}", trace.name)),
                trace.cleaned(side),
            );
            while self.size + text.len() as u64 > trace.settings.max_total_size as u64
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
            file.write_all(&text)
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
