//! The dialects that write each argument as raw text between tags: Qwen3-Coder's and GLM's.

use std::collections::HashSet;

use super::block::split_name;
use super::typing::Parameters;
use super::{Piece, Schemas, is_name, quoted};

pub(super) const FUNCTION: &str = "<function=";
const MALFORMED: &str = "the tags around the arguments are malformed";
const REPEATED: &str = "an argument is given twice";

/// The tags of one dialect.
pub(super) struct Syntax {
    pub(super) key: &'static str,
    key_end: &'static str,
    /// The tag that `value_end` closes. Where it is also `key`, the value follows the key directly.
    pub(super) value: &'static str,
    pub(super) value_end: &'static str,
    pub(super) call_end: Option<&'static str>,
    /// Whether a value stands on lines of its own, so that one line break at each end is no part of it.
    own_lines: bool,
}

pub(super) static QWEN: Syntax = Syntax {
    key: "<parameter=",
    key_end: ">",
    value: "<parameter=",
    value_end: "</parameter>",
    call_end: Some("</function>"),
    own_lines: true,
};

pub(super) static GLM: Syntax = Syntax {
    key: "<arg_key>",
    key_end: "</arg_key>",
    value: "<arg_value>",
    value_end: "</arg_value>",
    call_end: None,
    own_lines: false,
};

impl Syntax {
    pub(super) fn call(
        &self,
        name: &str,
        mut text: &str,
        schemas: &dyn Schemas,
    ) -> Result<Piece, &'static str> {
        if let Some((before, _)) = self.call_end.and_then(|tag| text.rsplit_once(tag))
            && text.rfind(self.value_end) < Some(before.len())
        {
            text = before;
        }
        let parameters = Parameters::of(name, schemas);
        let mut keys = HashSet::new();
        let mut members = Vec::new();
        while !text.trim_start().is_empty() {
            let (key, value, rest) = self.argument(text).ok_or(MALFORMED)?;
            if !keys.insert(key) {
                return Err(REPEATED);
            }
            members.push(format!("{}:{}", quoted(key), parameters.json(key, value)));
            text = rest;
        }
        Ok(Piece::Call {
            name: name.to_owned(),
            arguments: format!("{{{}}}", members.join(",")),
        })
    }

    /// The first key and value in `text`, and what follows them.
    fn argument<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str, &'a str)> {
        let (key, mut rest) = text
            .trim_start()
            .strip_prefix(self.key)?
            .split_once(self.key_end)?;
        if self.value != self.key {
            rest = rest.trim_start().strip_prefix(self.value)?;
        }
        let (mut value, rest) = self.split_value(rest)?;
        if self.own_lines {
            let line_break = if value.starts_with("\r\n") {
                "\r\n"
            } else {
                "\n"
            };
            value = value.strip_prefix(line_break).unwrap_or(value);
            value = value.strip_suffix(line_break).unwrap_or(value);
        }
        let key = bare(key);
        (!key.is_empty() && !key.contains(['<', '\n'])).then_some((key, value, rest))
    }

    /// Values are not escaped, so a closing tag counts only if it closes no quoted tag and no other text follows it.
    fn split_value<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let mut quoted_tags = 0_usize;
        for (at, _) in text.match_indices('<') {
            let (value, rest) = text.split_at(at);
            if rest.starts_with(self.value) {
                quoted_tags += 1;
            } else if let Some(rest) = rest.strip_prefix(self.value_end).map(str::trim_start) {
                if quoted_tags == 0 && (rest.is_empty() || rest.starts_with(self.key)) {
                    return Some((value, rest));
                }
                quoted_tags = quoted_tags.saturating_sub(1);
            }
        }
        None
    }
}

/// The tool's name, and the text of the arguments.
pub(super) fn split(body: &str) -> Option<(&str, &str)> {
    let (name, rest) = match body.strip_prefix(FUNCTION) {
        Some(rest) => rest
            .split_once(['>', '\n'])
            .map(|(name, rest)| (bare(name), rest))?,
        None => split_name(body),
    };
    is_name(name).then_some((name, rest))
}

fn bare(name: &str) -> &str {
    name.trim().trim_matches(['"', '\''])
}
