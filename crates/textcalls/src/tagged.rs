//! Arguments that are written as raw text between tags, and so get their types from the schema.

use std::collections::HashSet;

use toolgate_mend::{Parameters, loose_json::quoted};

use crate::{
    opening::{Body, Calls, Progress},
    piece::{Piece, Schemas},
    syntax::REPEATED,
};

const MALFORMED: &str = "the tags around the arguments are malformed";

/// The tags of one dialect.
pub(crate) struct Syntax {
    pub key: &'static str,
    pub key_end: &'static str,
    /// The tag that `value_end` closes. Where it is also `key`, the value follows the key directly.
    pub value: &'static str,
    pub value_end: &'static str,
    /// Whether a value stands on lines of its own, so that one line break at each end is no part
    /// of it.
    pub own_lines: bool,
}

/// A body of tagged arguments. It has no end of its own: the dialect's marks end it.
pub(crate) struct Tagged {
    syntax: &'static Syntax,
    open_values: usize,
}

impl Tagged {
    pub(crate) fn body(syntax: &'static Syntax) -> Box<dyn Body> {
        Box::new(Tagged {
            syntax,
            open_values: 0,
        })
    }
}

impl Body for Tagged {
    fn push(&mut self, text: &str, _: char) -> Progress {
        if text.ends_with(self.syntax.value) {
            self.open_values = self.open_values.saturating_add(1);
        } else if text.ends_with(self.syntax.value_end) {
            self.open_values = self.open_values.saturating_sub(1);
        }
        if self.open_values > 0 {
            Progress::InValue
        } else {
            Progress::Open
        }
    }

    fn read(&self, name: &str, mut text: &str, schemas: &dyn Schemas) -> Calls {
        let parameters = Parameters::new(schemas.parameters(name));
        let (mut keys, mut members) = (HashSet::new(), Vec::new());
        while !text.trim_start().is_empty() {
            let (key, value, rest) = self.syntax.argument(text).ok_or(MALFORMED)?;
            if !keys.insert(key) {
                return Err(REPEATED);
            }
            if let Some(json) = parameters.json(key, value)? {
                members.push(format!("{}:{json}", quoted(key)));
            }
            text = rest;
        }
        Ok(vec![Piece::Call {
            name: name.to_owned(),
            arguments: format!("{{{}}}", members.join(",")),
        }])
    }
}

impl Syntax {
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

    /// Values are not escaped, so a closing tag counts only if it closes no quoted tag and no other
    /// text follows it.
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

/// A key less its quotes, and less any attributes after them.
fn bare(key: &str) -> &str {
    let key = key.trim();
    let inside = key.strip_prefix(['"', '\'']);
    inside.map_or(key, |it| it.split(['"', '\'']).next().unwrap_or(it))
}
