//! What stands in place of an old result or of an old call's long arguments, and of the middle of a
//! new one that is too large.

use lazy_regex::{regex, regex_is_match};
use toolgate_results::{ends, is_failure};
use toolgate_wire::{Json, PastCall, ToolResult};

/// A shorter result costs less than the chance of a round to fetch it.
const MIN_RESULT_BYTES: usize = 600;
/// A short failure is what keeps the model from trying the same again.
const MIN_FAILURE_BYTES: usize = 2000;
/// A model is more likely to quote what it wrote than what it read.
const MIN_ARGUMENT_BYTES: usize = 2000;
/// In a full window, whatever is much longer than its stub goes.
const MIN_FITTED_BYTES: usize = 200;
/// How much is shown of an argument, or of a failure's first line.
const SHOWN_BYTES: usize = 80;
const MAX_DEPTH: usize = 4;

/// What becomes of a call and its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Treatment {
    Keep,
    /// They go if that is likely to lower the bill.
    Clear,
    /// They go if that frees room.
    Fit,
    /// No more than so many bytes are shown of each text.
    Shorten(usize),
}

/// Writes the stubs of one call.
pub(super) struct Stubs<'a> {
    pub call: &'a PastCall,
    /// By which `read_result` finds it.
    pub id: String,
    pub treatment: Treatment,
    /// The name of `read_result`, unless the request has no tools.
    pub reader: Option<&'a str>,
}

/// Whether a tool's calls and results hold the user's words, instructions, or an answer to the user.
fn is_conversation(name: &str) -> bool {
    // A server's name says nothing of that, as in `mcp__todoist__get_tasks`.
    let name = name.rsplit("__").next().unwrap_or(name);
    let words = regex!("([a-z])([A-Z])").replace_all(name, "${1}_$2");
    regex_is_match!(
        r"(?ix) (?:^|[^a-z]) (?:
            ask | question | clarif[a-z]* | plan | skills? | todos? | todo(?:write|read) | answer
            | completion | respond | finish | human | user.(?:input|prompt|feedback)
            | (?:to|prompt|notify|message).user
        ) (?:$|[^a-z])",
        &words
    )
}

/// Whether a result is the user's answer to being asked for leave, which may say what to do instead.
fn is_users_answer(text: &str) -> bool {
    regex_is_match!(
        r"(?ix) \A [^\n]{0,80}? \b (?:
            user \ (?:has\ )? (?: do(?:es|n't|esn't) | did | rejected | denied | declined | refused
                | cancell?ed | interrupted | said | answered | provided ) \b
            | (?:rejected|denied|declined|cancell?ed) \ by \ (?:the\ )? user )",
        text
    )
}

/// Whether a call's arguments have a stub in them. A model that has seen some may write its own,
/// or copy one, in place of a file's text.
pub fn holds_stub(arguments: &str) -> bool {
    // No part of this can be escaped in JSON but by design.
    regex_is_match!(
        r"\[the rest was sent, and is cleared(?:: \w*read_result\(|\])|\[\d+ lines (?:left out|cleared): \w*read_result\(",
        arguments
    )
}

impl Stubs<'_> {
    fn mark(&self, what: &str) -> String {
        match self.reader {
            Some(reader) => {
                let id = Json::of(&self.id);
                format!(r#"[{what}: {reader}({{"id":{}}})]"#, id.text())
            }
            None => format!("[{what}]"),
        }
    }

    /// What stands for one `text` of the call's result, unless that stays.
    pub fn of_result(&self, result: &ToolResult, text: &str) -> Option<String> {
        if is_conversation(&self.call.name) || is_users_answer(text) {
            return None;
        }
        let has_failed = || result.is_error || is_failure(text);
        let least = match self.treatment {
            Treatment::Keep => return None,
            Treatment::Shorten(most) => {
                let shown = ends(text, most, |lines| {
                    self.mark(&format!("{lines} lines left out"))
                })?;
                return Some(with_reminders(shown, text));
            }
            Treatment::Clear if result.is_error => return None,
            Treatment::Clear if has_failed() => MIN_FAILURE_BYTES,
            Treatment::Clear => MIN_RESULT_BYTES,
            Treatment::Fit => MIN_FITTED_BYTES,
        };
        if text.len() < least {
            return None;
        }
        let mut stub = self.mark(&format!("{} lines cleared", text.lines().count()));
        if let Some(first) = text.lines().next().filter(|_| has_failed()) {
            stub = format!("{}\n{stub}", start_of(first));
        }
        Some(with_reminders(stub, text)).filter(|stub| stub.len() < text.len() / 4 * 3)
    }

    /// The call's arguments with a stub for each long text; `None` if they stay.
    pub fn of_arguments(&self) -> Option<Json> {
        let least = match self.treatment {
            Treatment::Keep => return None,
            Treatment::Clear => MIN_ARGUMENT_BYTES,
            Treatment::Fit => MIN_FITTED_BYTES + SHOWN_BYTES,
            Treatment::Shorten(most) => most,
        };
        let call = self.call;
        if call.arguments.bytes().len() < least || is_conversation(&call.name) {
            return None;
        }
        let object = Json::parse(call.text().into_owned()).ok();
        let Some(object) = object.filter(Json::is_object) else {
            return self.shortened(&call.arguments, least, 0);
        };
        let edited = self.shortened(&object, least, 0)?;
        Some(if call.arguments.is_object() {
            edited
        } else {
            Json::of(&edited.text())
        })
    }

    /// `value` with a stub for each text or list in it of `least` bytes or more.
    fn shortened(&self, value: &Json, least: usize, depth: usize) -> Option<Json> {
        if value.bytes().len() < least || depth > MAX_DEPTH {
            return None;
        }
        let stub = |start: &str| {
            let mark = self.mark("the rest was sent, and is cleared");
            Json::of(&format!("{start}… {mark}"))
        };
        if let Some(text) = value.as_str() {
            return Some(stub(start_of(&text)));
        }
        let inner = |member: &Json| self.shortened(member, least, depth + 1);
        let edited = if value.is_array() {
            let mut items = Vec::from_iter(value.items().map(|it| inner(&it).unwrap_or(it)));
            // Many short rows take as much room as one long text.
            let later_bytes: usize = items.iter().skip(1).map(|it| it.bytes().len()).sum();
            if later_bytes >= least {
                items.splice(1.., [stub("")]);
            }
            Json::array(&items)
        } else {
            let (members, mut edited) = (value.edit(), value.edit());
            for (key, member) in members.members() {
                if let Some(shorter) = inner(member) {
                    edited.set(&key, shorter);
                }
            }
            edited.to_json()
        };
        (holds_stub(&edited.text()) && edited != *value).then_some(edited)
    }
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(SHOWN_BYTES)]
}

/// Agents pass on in a reminder, or as feedback, what the user typed while the tool ran.
fn with_reminders(mut stub: String, text: &str) -> String {
    let reminders = regex!(r"(?s)<system-reminder>.*?</system-reminder>|<feedback>.*?</feedback>");
    for reminder in reminders.find_iter(text) {
        if !stub.contains(reminder.as_str()) {
            stub.extend(["\n", reminder.as_str()]);
        }
    }
    stub
}
