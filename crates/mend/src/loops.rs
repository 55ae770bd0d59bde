//! What makes a repeated call a loop, and what the model is told of one.

use std::borrow::Cow;

use lazy_regex::{regex_is_match, regex_replace_all};

/// How often the same calls must have had the same results.
pub const TIMES: usize = 3;

/// The most steps that a model is taken to go round.
pub const MAX_PERIOD: usize = 3;

/// A longer result is the thing asked for, whatever words are in it.
const MAX_STATUS_BYTES: usize = 600;
/// Unless it is the record of a job, which says so early.
const MAX_STATE_BYTES: usize = 4096;

/// Whether a call waits for something to change, so that the same result is to be expected.
pub fn is_polling(name: &str, arguments: &str, result: &str) -> bool {
    let words = regex_replace_all!("([a-z0-9])([A-Z])", name, "${1}_${2}");
    let waits_by_name = regex_is_match!(
        "(?i)(^|[^a-z])(wait|await|poll|sleep|watch|monitor|status|progress|output|stdin|tail)([^a-z]|$)",
        &words
    );
    let waits_by_command = arguments.len() <= MAX_STATUS_BYTES
        && regex_is_match!(
            r"(?i)(^|[^\w/.])(sleep|wait|poll|watch)([^\w/.]|$)",
            arguments
        );
    let is_unfinished = result.len() <= MAX_STATUS_BYTES
        && regex_is_match!(
            "(?i)(^|[^a-z])(running|pending|queued|in.progress|waiting|processing|starting|building\
             |provisioning|deploying|[a-z]*creating|[a-z]*initiali[sz]ing|not (yet|ready|done|finished)|try again (later|in))([^a-z]|$)",
            result
        );
    // "Running 3 tests" is over once it goes on to "1 failed".
    let has_failed = regex_is_match!(r"(?i)(^|[^\w\x22])(fail(ed|ure)?|error)\b", result)
        && !regex_is_match!("(?i)not (yet|ready)|try again", result);
    let has_open_state = regex_is_match!(
        r#"(?i)"(state|status|phase)": ?"(running|pending|queued|in.progress)""#,
        &result[..result.floor_char_boundary(MAX_STATE_BYTES)]
    );
    waits_by_name || waits_by_command || has_open_state || (is_unfinished && !has_failed)
}

/// A result less what an agent stamps on each one, which differs when nothing else does.
pub fn unstamped(result: &str) -> Cow<'_, str> {
    regex_replace_all!(
        r#"(?m)^(?:Chunk ID|Wall time|Duration|Process Group PGID): .*$|"duration_seconds": ?[0-9.]+"#,
        result,
        ""
    )
}

/// What follows the result of the last of `period` steps that were made `times` times.
pub fn note(period: usize, times: usize) -> String {
    let what = match period {
        1 => "this same call",
        _ => "these same calls",
    };
    format!(
        "<system-reminder>\nYou have now made {what} {times} times in a row, with the same result \
         each time. Repeating will not change it. Use what you have, try something else, or say \
         what is in your way.\n</system-reminder>"
    )
}
