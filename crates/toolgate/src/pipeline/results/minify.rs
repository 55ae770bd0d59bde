//! Removes the whitespace of results that are wholly JSON.
//!
//! A model edits a file by quoting its exact text, so whatever may be a file is left alone. The
//! choice depends on the call and its result only, and is the same on every request.

use std::borrow::Cow;

use lazy_regex::{Lazy, Regex, lazy_regex};
use toolgate_compress::compact;
use toolgate_wire::{Call, Json};

/// In a tool's or an argument's name, words that speak of a file or of text as it is stored.
static FILE_WORDS: Lazy<Regex> = lazy_regex!(
    r"(?x)
        (?i: file|path|blob|download|snippet|notebook|resource )
        | (?:^|[^a-zA-Z])
          (?i: read|cat|view|open|raw|fetch|source|contents?|ur[il]|exec|run|shell|command|cmd )
          (?:$|[^a-z])
        | Read|View|Raw|Source|Contents?|Ur[il]|UR[IL]|Command"
);

/// An argument that names a file which holds JSON.
static JSON_FILE: Lazy<Regex> = lazy_regex!(r"(?i)\.(?:\w*json\w?|ipynb|lock|tfstate|har|\w+rc)\b");

pub(super) fn minified(call: &Call, text: &str) -> Option<String> {
    if !text.trim_start().starts_with(['{', '[']) || may_be_file(call) {
        return None;
    }
    let Cow::Owned(minified) = compact(text) else {
        return None;
    };
    Json::parse(text.to_owned()).is_ok().then_some(minified)
}

fn may_be_file(call: &Call) -> bool {
    let arguments = call.arguments();
    let names: serde_json::Map<_, _> = serde_json::from_str(&arguments).unwrap_or_default();
    // A profile is no file.
    let speaks_of_file = |name: &str| FILE_WORDS.is_match(&name.replace("rofile", ""));
    speaks_of_file(&call.name)
        || names.keys().any(|name| speaks_of_file(name))
        || JSON_FILE.is_match(&arguments)
}
