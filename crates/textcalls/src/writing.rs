//! Writes a call of the history back as text.

use toolgate_mend::loose_json::{self, quoted};

use crate::{
    json_call,
    syntax::{CLOSE, OPEN},
};

/// Whether what stands as the arguments of a call to `name` is the block of a broken call.
pub fn is_block(name: &str, arguments: &str) -> bool {
    let text = arguments.trim_start();
    if text.starts_with('{') {
        return !loose_json::is_strict(text) && json_call::name(text).is_some_and(|it| it == name);
    }
    text.starts_with(OPEN) || (text.contains(name) && !loose_json::is_strict(text))
}

/// A call from the history, laid out as Hermes models write their own. Arguments that are not a
/// JSON object are shown as a string, so that the block stays well formed and nothing is completed.
pub fn write_call(name: &str, arguments: &str) -> String {
    let arguments = match arguments.trim() {
        "" => "{}".to_owned(),
        text if text.starts_with('{') && loose_json::is_strict(text) => loose_json::spaced(text),
        _ => quoted(arguments),
    };
    format!(
        "{OPEN}\n{{\"name\": {}, \"arguments\": {arguments}}}\n{CLOSE}",
        quoted(name)
    )
}
