//! Finds a waiting call in Codex's transcript. Codex tells a hook only the command, so whether the
//! model asked to leave the sandbox shows nowhere else.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use crate::sandbox;
use crate::tool_call::command_of;

/// A waiting call is among the last records.
const TAIL_BYTES: u64 = 1024 * 1024;

/// Whether the transcript fails to show that the call of `command` stays in the sandbox. Where
/// there is no transcript, nothing speaks against it.
pub(super) fn may_leave_sandbox(path: &Path, command: &str) -> bool {
    let tail = match tail(path) {
        Ok(tail) => tail,
        Err(error) => return error.kind() != io::ErrorKind::NotFound,
    };
    let mut waiting = HashMap::new();
    let lines = tail.split(|byte| *byte == b'\n');
    for record in lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok()) {
        let item = &record["payload"];
        let id = item["call_id"].to_string();
        if item["type"] == "function_call_output" {
            waiting.remove(&id);
        } else if let Some(arguments) = arguments_for(item, command) {
            waiting.insert(id, arguments);
        }
    }
    waiting.is_empty() || waiting.values().any(sandbox::asks_to_leave)
}

fn arguments_for(item: &Value, command: &str) -> Option<Value> {
    let arguments = serde_json::from_str(item["arguments"].as_str()?).ok()?;
    (command_of(&arguments)?.0 == command).then_some(arguments)
}

fn tail(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for a writer.
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(metadata.len().saturating_sub(TAIL_BYTES)))?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    Ok(tail)
}
