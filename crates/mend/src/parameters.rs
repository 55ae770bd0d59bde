//! Gives an argument that was written as raw text the type that its schema asks for.

use lazy_regex::regex_is_match;
use serde_json::Value;

use crate::{
    loose_json::{self, quoted},
    slot::{ANY, ARRAY, BOOLEAN, LISTED, NULL, OBJECT, STRING, Slot, Types, written_type},
};

const EMPTY: &str = "a required argument has no value";

/// The parameter schema of one tool.
pub struct Parameters(Value);

impl Parameters {
    /// A schema that is absent or unreadable says nothing.
    pub fn new(schema: Option<&str>) -> Self {
        let schema = schema.and_then(|schema| serde_json::from_str(schema).ok());
        Self(schema.unwrap_or_default())
    }

    pub(crate) fn slot(&self) -> Slot<'_> {
        Slot::root(&self.0)
    }

    /// Whether `key` is one of them.
    pub fn declares(&self, key: &str) -> bool {
        self.slot().declares(key)
    }

    /// The JSON for the text of argument `key`, or `None` if the model meant to leave it out. Other
    /// text that fits no type of the schema stays a string.
    pub fn json(&self, key: &str, text: &str) -> Result<Option<String>, &'static str> {
        let slot = self.slot();
        let types = slot.member(key).types_of(text);
        if is_blank(text) && types & STRING == 0 && types != 0 {
            return match (types & NULL != 0, slot.requires(key)) {
                (true, _) => Ok(Some("null".to_owned())),
                (false, false) => Ok(None),
                (false, true) => Err(EMPTY),
            };
        }
        let types = match types {
            // With no type to go by, a scalar is not guessed at: `0042` and `1.10` would lose
            // digits.
            ANY => STRING | ARRAY | OBJECT,
            _ if types & LISTED != 0 => (types | STRING) & !LISTED,
            _ => types,
        };
        Ok(Some(convert(text, types).unwrap_or_else(|| quoted(text))))
    }

    /// Whether argument `key` is optional and may not be `null`.
    pub fn is_better_left_out_than_null(&self, key: &str) -> bool {
        let slot = self.slot();
        slot.member(key).types() & NULL == 0 && !slot.requires(key)
    }
}

/// Whether `text` is a model's way of giving no value.
pub(crate) fn is_blank(text: &str) -> bool {
    let mut blanks = ["", "none", "null"].iter();
    blanks.any(|blank| text.trim().eq_ignore_ascii_case(blank))
}

/// `text` as JSON of one of `types`, if it is not to be taken as a string. Numbers are copied,
/// never parsed.
pub(crate) fn convert(text: &str, types: Types) -> Option<String> {
    // As JSON, `C:\temp` would have a tab in it.
    if regex_is_match!(r#"["'][A-Za-z]:\\[^\\"]"#, text) {
        return None;
    }
    let is_word = |word: &&str| text.trim().eq_ignore_ascii_case(word);
    let json = match types & STRING {
        0 => match ["true", "false"].into_iter().find(is_word) {
            Some(word) if types & BOOLEAN != 0 => word.into(),
            _ => loose_json::strict(text)?,
        },
        // Where a string would do as well, only exact JSON is something else: `None` may be a word.
        _ if types != STRING && loose_json::is_strict(text) => text.trim().into(),
        _ => return None,
    };
    (types & written_type(&json) & !(STRING | LISTED) != 0).then(|| json.into_owned())
}
