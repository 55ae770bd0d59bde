//! The input of a tool that takes free text, less what a model has put around it.

use lazy_regex::{regex_captures, regex_is_match};
use serde_json::Value;

use crate::loose_json;

/// The argument that holds a freeform tool's text, once the tool is a function.
pub const FREEFORM_INPUT: &str = "input";

pub(crate) const BEGIN_PATCH: &str = "*** Begin Patch";
const END_PATCH: &str = "\n*** End Patch";

/// The text that `arguments` give to the freeform tool `name`, whose schema shows its grammar if it
/// has one. Models misname the one argument, write the text bare, or wrap it as a shell would want.
pub fn free_text(name: &str, parameters: &str, arguments: &str) -> Option<String> {
    let takes_patch = takes_patch(name) || parameters.contains(BEGIN_PATCH);
    let parsed = loose_json::strict(arguments).and_then(|json| serde_json::from_str(&json).ok());
    let text = match &parsed {
        Some(value) => text_in(value, takes_patch)?,
        None if regex_is_match!(r#"^\s*(\{\s*["']|$)"#, arguments) => return None,
        None => arguments,
    };
    // Some models write the arguments once more inside the argument.
    if takes_patch && parsed.is_some() && text.starts_with('{') && loose_json::is_strict(text) {
        return free_text(name, parameters, text);
    }
    // A text with no grammar may be Markdown, and begin with a fence of its own.
    let has_grammar = parameters.contains("```");
    let bare = match takes_patch {
        true => patch_in(text),
        false => inside_fence(text).filter(|_| has_grammar),
    };
    Some(bare.unwrap_or(text).to_owned())
}

pub(crate) fn takes_patch(name: &str) -> bool {
    regex_is_match!("(?i)patch$", name)
}

/// With a second member, such as a folder, the text alone would mean something else.
fn text_in(value: &Value, takes_patch: bool) -> Option<&str> {
    match value {
        Value::String(text) => Some(text),
        Value::Object(members) => {
            if members.len() > 1
                && members
                    .keys()
                    .any(|key| regex_is_match!("(?i)dir|cwd|folder", key))
            {
                return None;
            }
            let sole = members.values().next().filter(|_| members.len() == 1);
            text_in(members.get(FREEFORM_INPUT).or(sole)?, takes_patch)
        }
        Value::Array(words) => {
            let texts = words.iter().filter_map(|word| text_in(word, takes_patch));
            let mut texts =
                texts.filter(|it| words.len() == 1 || (takes_patch && it.contains(BEGIN_PATCH)));
            texts.next().filter(|_| texts.next().is_none())
        }
        _ => None,
    }
}

/// The one whole patch in `text`, unless what is around it does something too.
fn patch_in(text: &str) -> Option<&str> {
    let (start, end) = (
        text.find(BEGIN_PATCH)?,
        text.rfind(END_PATCH)? + END_PATCH.len(),
    );
    let (before, patch, after) = (text.get(..start)?, text.get(start..end)?, text.get(end..)?);
    let acts = |around| regex_is_match!(r"(?m)\bcd\s|&&|\|\||^\*\*\* \w", around);
    // Of a script, only the line that feeds it the patch and the one that ends it may be left out.
    let commands = |around: &str| {
        let lines = around.lines().map(str::trim);
        lines
            .filter(|line| line.contains(char::is_alphanumeric) && !line.starts_with("```"))
            .count()
    };
    let is_script = before.contains("<<");
    let does_more =
        is_script && (before.contains(';') || commands(before) > 1 || commands(after) > 1);
    let is_bare = before.is_empty() && after.trim().is_empty();
    let is_single = patch.matches(END_PATCH).count() == 1;
    (is_single && !is_bare && !does_more && !acts(before) && !acts(after)).then_some(patch)
}

/// What a code fence around all of `text` holds.
pub(crate) fn inside_fence(text: &str) -> Option<&str> {
    let (_, inside) = regex_captures!(r"(?s)^\s*```+\w*[ \t]*\r?\n(.*?)\r?\n?```+\s*$", text)?;
    (!inside.contains("\n```")).then_some(inside)
}
