//! `tool_results: minify`, which removes the whitespace of results that are wholly JSON.
//!
//! A model edits a file by quoting its exact text, so whatever may be a file is left alone. The
//! choice depends on the call and its result only, and is the same on every request.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use toolgate_compress::compact;
use toolgate_wire::{Call, History, Json};

use super::Tools;

/// In a tool's or an argument's name, words that speak of a file or of text as it is stored.
static FILE_WORDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let anywhere = "(?i:file|path|blob|download|snippet|notebook|resource)";
    let whole = "read|cat|view|open|raw|fetch|source|contents?|ur[il]|exec|run|shell|command|cmd";
    let camel = "Read|View|Raw|Source|Contents?|Ur[il]|UR[IL]|Command";
    Regex::new(&format!(
        "{anywhere}|(?:^|[^a-zA-Z])(?i:{whole})(?:$|[^a-z])|{camel}"
    ))
    .ok()
});

/// An argument that names a file which holds JSON.
static JSON_FILE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)\.(?:\w*json\w?|ipynb|lock|tfstate|har|\w+rc)\b").ok());

pub(super) fn minify(tools: &Tools, history: &mut History) {
    if !tools.compiled.profile.minifies_results {
        return;
    }
    history.rewrite_results(|call, text| {
        if !text.trim_start().starts_with(['{', '[']) || may_be_file(tools, call) {
            return None;
        }
        let Cow::Owned(minified) = compact(text) else {
            return None;
        };
        Json::parse(text.to_owned()).is_ok().then_some(minified)
    });
}

fn may_be_file(tools: &Tools, call: &Call) -> bool {
    let (Some(file_words), Some(json_file)) = (&*FILE_WORDS, &*JSON_FILE) else {
        return true;
    };
    let position = tools.catalogue().position(&call.name);
    let is_core = position.is_some_and(|tool| tools.compiled.tools[tool].is_core);
    let arguments = call.arguments();
    let names: serde_json::Map<_, _> = serde_json::from_str(&arguments).unwrap_or_default();
    // A profile is no file.
    let speaks_of_file = |name: &str| file_words.is_match(&name.replace("rofile", ""));
    is_core
        || tools.compiled.profile.core_tools.matches(&call.name)
        || speaks_of_file(&call.name)
        || names.keys().any(|name| speaks_of_file(name))
        || json_file.is_match(&arguments)
}
