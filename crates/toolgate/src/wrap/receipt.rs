//! What is said when a client has ended: its bill, and how to go on with its session.

use std::ffi::OsString;

use super::Client;
use crate::{report, runtime::Gateway};

pub use report::requests;

pub fn of(gateway: &Gateway, command: &[OsString], named: Option<Client>) -> String {
    let statement = gateway.own_statement();
    let mut lines = report::closing_lines(&statement);
    if statement.total.requests > 0 {
        if gateway.store.status().location.is_some() {
            lines.push("`toolgate report` has the details, with earlier runs".to_owned());
        }
        lines.extend(how_to_resume(command, named));
    }
    lines.join("\ntoolgate: ")
}

/// A client's own advice leaves us out, and its session would then miss the cache. The options are
/// not repeated, since a URL among them may hold a key.
fn how_to_resume(command: &[OsString], named: Option<Client>) -> Option<String> {
    let resume = match Client::of(command, named).0 {
        Client::Claude => "claude --continue",
        Client::Codex => "codex resume --last",
        Client::Opencode => "opencode --continue",
        Client::Qwen => "qwen --continue",
        Client::Other => return None,
    };
    let has_options = std::env::args_os().len() > ["toolgate", "wrap", "--"].len() + command.len();
    let options = if has_options {
        ", with the same options"
    } else {
        ""
    };
    Some(format!(
        "resume through wrap{options}: `toolgate wrap -- {resume}`"
    ))
}

/// What went wrong with the state file. The log that has it too is not one that the user sees.
pub fn state_trouble(gateway: &Gateway) -> Option<String> {
    let status = gateway.store.status();
    let file = status.location?;
    if let Some(fault) = status.fault {
        return Some(format!(
            "this run's bill and conversations were not all saved in {file}: {fault}"
        ));
    }
    let moved_to = status.set_aside?;
    Some(format!(
        "{file} was damaged, so a new one was begun; the old one is {moved_to}"
    ))
}
