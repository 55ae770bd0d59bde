//! Checks JSON against a JSON Schema, within limits and fetching nothing.
//!
//! This is a crate of its own because jsonschema is generic throughout: a caller that is optimised
//! for speed compiles all of it a second time, and one that is optimised for size reuses it.

use jsonschema::{Draft, PatternOptions, ValidationError};
use serde_json::Value;

const MAX_FAULTS: usize = 4;
const MAX_PATH_CHARS: usize = 80;
const MAX_MESSAGE_CHARS: usize = 240;
const MAX_BACKTRACKING: usize = 100_000;
const MAX_REGEX_BYTES: usize = 1 << 20;

/// A compiled schema.
#[derive(Debug)]
pub struct Schema(jsonschema::Validator);

impl Schema {
    /// `draft` is the URI that the schema gave as its `$schema`, if any.
    pub fn compile(schema: &Value, draft: Option<&str>) -> Option<Schema> {
        let declared = match draft {
            Some(uri) if uri.contains("draft-0") => Draft::Draft7,
            Some(uri) if uri.contains("2019-09") => Draft::Draft201909,
            _ => Draft::Draft202012,
        };
        // Tuples written as `items: [...]` compile only under the older draft.
        [declared, Draft::Draft7].into_iter().find_map(|draft| {
            let patterns = PatternOptions::fancy_regex()
                .backtrack_limit(MAX_BACKTRACKING)
                .size_limit(MAX_REGEX_BYTES);
            let options = jsonschema::options()
                .offline()
                .with_draft(draft)
                .should_validate_formats(false)
                .with_pattern_options(patterns);
            options.build(schema).ok().map(Schema)
        })
    }

    /// The error is the first few faults, in words fit to show a model.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        let faults = self.0.iter_errors(value).take(MAX_FAULTS);
        Err(Vec::from_iter(faults.map(|fault| describe(&fault))).join("; "))
    }
}

fn describe(fault: &ValidationError) -> String {
    let clip = |text: &str, limit| match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    };
    // Masking the value keeps a long one from crowding out what is wrong with it.
    let message = clip(&fault.masked().to_string(), MAX_MESSAGE_CHARS);
    match fault.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("{}: {message}", clip(path, MAX_PATH_CHARS)),
        None => message,
    }
}
