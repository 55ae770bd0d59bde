//! Reads the files of a trace back into a request, its rounds and its reply.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use axum::http::{HeaderMap, HeaderName};
use bytes::Bytes;
use toolgate_wire::{Api, Ending, Framer, Reply, Round};

use crate::{pipeline::Replied, telemetry::TRACE_SUFFIXES};

const MAX_FILE_BYTES: u64 = 256 << 20;

pub(super) struct Trace {
    /// In Unix seconds.
    pub time: u64,
    pub api: Api,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The requests that the upstream took, each with its answer.
    pub rounds: Vec<(Bytes, Round)>,
    received: Round,
}

/// A request or a response.
struct Message {
    line: String,
    headers: HeaderMap,
    body: Bytes,
}

/// The first file of each trace, oldest first.
pub(super) fn list(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder);
    let entries =
        entries.with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.is_file() && path.to_string_lossy().ends_with(TRACE_SUFFIXES[0]));
    paths.sort();
    ensure!(
        !paths.is_empty(),
        "{} holds no traces; record some with `trace.enabled: true`",
        folder.display()
    );
    Ok(paths)
}

pub(super) fn read(first: &Path) -> anyhow::Result<Trace> {
    let name = first.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.trim_end_matches(TRACE_SUFFIXES[0]);
    let [asked, sent, answered, replied] =
        TRACE_SUFFIXES.map(|suffix| messages(&first.with_file_name(format!("{stem}{suffix}"))));
    let request = asked?.pop().context("it has no request")?;
    let api = api_of(&request.line).context("it is no request for a reply")?;
    let reply = replied?.pop().filter(Message::is_success);
    let received = round(api, &reply.context("the request failed")?);
    ensure!(received.ending < Ending::Failed, "its reply broke off");

    let mut rounds = Vec::new();
    for (request, answer) in sent?.into_iter().zip(answered?) {
        ensure!(api_of(&request.line) == Some(api), "it was translated");
        if answer.is_success() {
            rounds.push((request.body, round(api, &answer)));
        }
    }
    ensure!(!rounds.is_empty(), "no upstream answered it");
    Ok(Trace {
        time: time_of(stem).context("its name does not start with a time")?,
        api,
        headers: request.headers,
        body: request.body,
        rounds,
        received,
    })
}

impl Trace {
    pub fn reply(&self) -> Replied {
        Replied {
            id: self.received.id.clone(),
            calls: self.received.relayed.clone(),
            text: self.received.text(),
            last_words: self.received.last_words(),
            ..Replied::default()
        }
    }
}

impl Message {
    fn is_success(&self) -> bool {
        self.line.starts_with('2')
    }
}

/// From a name such as `20260101T093000.000000Z-…`.
fn time_of(name: &str) -> Option<u64> {
    let [year, month, day_and_hour, minute, second] =
        [0..4, 4..6, 6..11, 11..13, 13..15].map(|part| name.get(part));
    let text = format!(
        "{}-{}-{}:{}:{}Z",
        year?, month?, day_and_hour?, minute?, second?
    );
    let time = humantime::parse_rfc3339(&text).ok()?;
    Some(time.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs())
}

fn api_of(request_line: &str) -> Option<Api> {
    match request_line.split('?').next()?.rsplit('/').next()? {
        "completions" => Some(Api::Chat),
        "responses" => Some(Api::Responses),
        "messages" => Some(Api::Messages),
        _ => None,
    }
}

/// Each message of a file. One starts after a blank line with `POST` or a status, as no line of
/// JSON or of an event stream does.
fn messages(path: &Path) -> anyhow::Result<Vec<Message>> {
    let missing = || format!("cannot read {}", path.display());
    let size = path.metadata().with_context(missing)?.len();
    ensure!(size <= MAX_FILE_BYTES, "a file is larger than 256 MiB");
    let text = std::fs::read_to_string(path).with_context(missing)?;
    ensure!(
        !text.ends_with("[cut at trace.max_file_size]\n"),
        "it was cut"
    );
    let starts_message = |at: &usize| match text.as_bytes()[*at..] {
        [b'P', b'O', b'S', b'T', b' ', ..] => true,
        [b'1'..=b'5', b'0'..=b'9', b'0'..=b'9', b' ', letter, ..] => letter != b' ',
        _ => false,
    };
    let gaps = text
        .match_indices('\n')
        .filter(|(at, _)| text[..*at].ends_with('\n'));
    let mut starts = vec![0];
    starts.extend(gaps.map(|(at, _)| at + 1).filter(starts_message));
    starts.push(text.len());
    Ok(starts
        .windows(2)
        .map(|it| message(&text[it[0]..it[1]]))
        .collect())
}

fn message(text: &str) -> Message {
    let (head, body) = text.split_once("\n\n").unwrap_or((text, ""));
    let mut lines = head.lines();
    let line = lines.next().unwrap_or_default().to_owned();
    let mut headers = HeaderMap::new();
    for (name, value) in lines.filter_map(|line| line.split_once(": ")) {
        if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) {
            drop(headers.try_append(name, value));
        }
    }
    Message {
        line,
        headers,
        body: Bytes::copy_from_slice(body.as_bytes()),
    }
}

fn round(api: Api, answer: &Message) -> Round {
    let is_stream = !answer.body.trim_ascii_start().starts_with(b"{");
    let (mut reply, mut out) = (Reply::new(api, is_stream, None), Vec::new());
    if is_stream {
        let mut framer = Framer::new(answer.body.len() + 1);
        drop(framer.push(&answer.body, |event| reply.event(&event, &mut out)));
        if let Some(event) = framer.finish() {
            reply.event(&event, &mut out);
        }
    } else {
        reply.body(&answer.body);
    }
    reply.end_round(&mut out)
}
