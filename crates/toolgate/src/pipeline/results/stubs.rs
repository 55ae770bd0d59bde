//! The clear stage: what stands in place of an old result, and of an old call's long arguments.

use lazy_regex::{regex, regex_is_match};
use toolgate_results::is_failure;
use toolgate_wire::{Json, PastCall, ToolResult};

/// A shorter result costs less than the chance of a round to fetch it.
const MIN_RESULT_BYTES: usize = 600;
/// A short failure is what keeps the model from trying the same again.
const MIN_FAILURE_BYTES: usize = 2000;
/// A model is more likely to quote what it wrote than what it read.
const MIN_ARGUMENT_BYTES: usize = 2000;
const SHOWN_ARGUMENT_CHARS: usize = 120;

/// Whether a tool's calls and results hold the user's words, instructions, or an answer to the user.
fn is_conversation(name: &str) -> bool {
    regex_is_match!(
        r"(?i)(?:^|[^a-z])ask|user|question|clarif|plan|skill|todo|answer|completion|respond|finish",
        name
    )
}

fn way_back(reader: &str, id: &str) -> String {
    format!(r#"{reader}({{"id":{}}})"#, Json::of(id).text())
}

/// The stub for one `text` of a result, unless that stays.
pub(super) fn of_result(
    reader: &str,
    call: &PastCall,
    result: &ToolResult,
    text: &str,
) -> Option<String> {
    let least = if is_failure(text) {
        MIN_FAILURE_BYTES
    } else {
        MIN_RESULT_BYTES
    };
    if result.is_error || text.len() < least || is_conversation(&call.name) {
        return None;
    }
    let (lines, way_back) = (text.lines().count(), way_back(reader, &call.id));
    let mut stub = format!("[Cleared to save space: {lines} lines. {way_back} shows them again.]");
    // Agents pass on here what the user typed while the tool ran.
    for reminder in regex!(r"(?s)<system-reminder>.*?</system-reminder>").find_iter(text) {
        stub.extend(["\n", reminder.as_str()]);
    }
    (stub.len() < text.len() / 2).then_some(stub)
}

/// The call's arguments with a stub for each long text; `None` if they stay.
pub(super) fn of_arguments(reader: &str, call: &PastCall) -> Option<Json> {
    if call.arguments.bytes().len() < MIN_ARGUMENT_BYTES || is_conversation(&call.name) {
        return None;
    }
    let shortened = |value: &Json| {
        let text = value
            .as_str()
            .filter(|text| text.len() >= MIN_ARGUMENT_BYTES)?;
        let start: String = text.chars().take(SHOWN_ARGUMENT_CHARS).collect();
        let way_back = way_back(reader, &call.id);
        Some(Json::of(&format!(
            "{start}… [The rest was sent, and is cleared here: {way_back}]"
        )))
    };
    let Some(object) = Json::parse(call.text().into_owned())
        .ok()
        .filter(Json::is_object)
    else {
        return shortened(&call.arguments);
    };
    let (members, mut edited) = (object.edit(), object.edit());
    let mut is_shorter = false;
    for (key, value) in members.members() {
        if let Some(stub) = shortened(value) {
            edited.set(&key, stub);
            is_shorter = true;
        }
    }
    let edited = is_shorter.then(|| edited.to_json())?;
    Some(if call.arguments.is_object() {
        edited
    } else {
        Json::of(&edited.text())
    })
}
