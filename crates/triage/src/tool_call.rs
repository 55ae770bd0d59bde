//! Finds the command in a shell tool's arguments.

use serde_json::Value;

/// With several command fields, all are judged: we cannot know which one the tool reads.
pub(crate) fn command_of(arguments: &Value) -> Option<(String, Option<String>)> {
    let mut given = ["command", "cmd"]
        .iter()
        .map(|key| &arguments[key])
        .filter(|value| !value.is_null());
    let mut command = command_line(given.next()?)?;
    if let Some(more) = arguments.get("args").filter(|args| !args.is_null()) {
        command = format!("{command} {}", command_line(more)?);
    }
    if let Some(other) = given.next() {
        command = format!("{command}\n{}", command_line(other)?);
    }
    let cwd = [
        "cwd",
        "workdir",
        "working_directory",
        "dir_path",
        "directory",
    ]
    .iter()
    .find_map(|key| arguments[key].as_str());
    Some((command, cwd.map(str::to_owned)))
}

/// A string as it is, or an argv array with its words quoted.
fn command_line(value: &Value) -> Option<String> {
    let Value::Array(words) = value else {
        return value.as_str().map(str::to_owned);
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let mut line = Vec::new();
    for word in words {
        let word = word.as_str()?;
        if !word.is_empty() && word.chars().all(is_plain) {
            line.push(word.to_owned());
        } else {
            line.push(format!("'{}'", word.replace('\'', r"'\''")));
        }
    }
    Some(line.join(" "))
}
