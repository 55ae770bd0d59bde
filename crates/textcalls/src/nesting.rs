//! Where a JSON value that is still arriving ends.

use crate::opening::Progress;

/// Follows brackets and strings through streamed JSON.
#[derive(Default)]
pub(crate) struct Nesting {
    depth: usize,
    quote: Option<char>,
    escaped: bool,
    /// A quote opens a string only where one can stand, so a stray quote does not swallow the
    /// closing tag.
    string_may_start: bool,
}

impl Nesting {
    /// Takes the next character. The value is complete when it closes the outermost bracket.
    pub(crate) fn push(&mut self, c: char) -> Progress {
        if let Some(quote) = self.quote {
            if c == quote && !self.escaped {
                self.quote = None;
            }
            self.escaped = c == '\\' && !self.escaped;
            return Progress::InValue;
        }
        let before = self.depth;
        match c {
            '"' | '\'' if self.string_may_start => self.quote = Some(c),
            '{' | '[' => self.depth = before.saturating_add(1),
            '}' | ']' => self.depth = before.saturating_sub(1),
            _ if c.is_whitespace() => return Progress::Open,
            _ => {}
        }
        self.string_may_start = matches!(c, '{' | '[' | ',' | ':');
        if before == 1 && self.depth == 0 {
            Progress::Complete
        } else {
            Progress::Open
        }
    }
}
