//! One block, from its opening tag on: which dialect it is in, and where it ends.

use std::mem::take;

use super::loose_json::Nesting;
use super::{CLOSE, MAX_BLOCK_BYTES, OPEN, Piece, Schemas, hermes, is_name, is_name_char, tagged};

/// The most that is read ahead to tell what starts a block, or what follows a complete call.
const MAX_LOOKAHEAD_BYTES: usize = 512;
/// Enough of an overlong block's end to see any tag in.
const WINDOW_BYTES: usize = 32;
const CUT: &str = "the call was cut off before its end";

pub(super) struct Block {
    /// The block as written, less `ahead`.
    text: String,
    /// Text that may yet turn out to be no part of the block.
    ahead: String,
    /// Where the call itself starts in `text`.
    start: usize,
    dialect: Option<Dialect>,
    /// Whether the call is complete, so that only the closing tag is missing.
    complete: bool,
    /// Once the block is too long to hold: how much of `text` was given out already.
    released: Option<usize>,
}

enum Dialect {
    Json(Nesting),
    /// With the number of open values, inside which no tag ends the block.
    Tagged(&'static tagged::Syntax, usize),
}

/// What a block came to.
pub(super) struct Ending {
    pub(super) pieces: Vec<Piece>,
    /// Text that was read ahead and must be read again.
    pub(super) unread: String,
    /// Whether `unread` starts another call within the same pair of tags.
    pub(super) reopens: bool,
}

impl Block {
    pub(super) fn new(opening: String) -> Self {
        Self {
            start: opening.len(),
            text: opening,
            ahead: String::new(),
            dialect: None,
            complete: false,
            released: None,
        }
    }

    pub(super) fn push(&mut self, c: char, schemas: &dyn Schemas) -> Option<Ending> {
        if self.dialect.is_some() && !self.complete {
            return self.push_body(c, schemas);
        }
        self.ahead.push(c);
        if self.complete {
            self.read_tail(schemas)
        } else {
            self.read_head(schemas)
        }
    }

    /// The text of a block that is too long to hold. Its end is still looked for, since its values may quote calls.
    pub(super) fn take_overflow(&mut self) -> Option<String> {
        let from = self
            .released
            .or((self.text.len() > MAX_BLOCK_BYTES).then_some(0))?;
        let text = self.text.get(from..)?.to_owned();
        self.text = self.text.split_off(
            self.text
                .floor_char_boundary(self.text.len().saturating_sub(WINDOW_BYTES)),
        );
        self.released = Some(self.text.len());
        Some(text)
    }

    /// Ends the block at the end of the reply.
    pub(super) fn finish(&mut self, schemas: &dyn Schemas) -> Ending {
        if self.complete {
            let rest = self.tail();
            if rest.is_empty() || CLOSE.starts_with(rest) {
                self.accept_ahead();
            }
        } else if self.dialect.is_none()
            && schemas
                .parameters(split_name(self.ahead.trim_start()).0)
                .is_some()
        {
            self.dialect = Some(Dialect::Tagged(&tagged::GLM, 0));
            self.accept_ahead();
        }
        self.end(false, schemas)
    }

    fn accept_ahead(&mut self) {
        self.text.push_str(&take(&mut self.ahead));
    }

    /// Decides the dialect, or that the tag was only mentioned.
    fn read_head(&mut self, schemas: &dyn Schemas) -> Option<Ending> {
        let head = self.ahead.trim_start();
        let unfenced = head
            .strip_prefix("```json")
            .or(head.strip_prefix("```"))
            .unwrap_or(head)
            .trim_start();
        let (name, rest) = split_name(head);
        let (dialect, call) = if unfenced.starts_with(['{', '[']) {
            (Dialect::Json(Nesting::default()), unfenced)
        } else if head == tagged::FUNCTION {
            (Dialect::Tagged(&tagged::QWEN, 0), head)
        } else if is_name(name)
            && ([tagged::GLM.key, CLOSE].contains(&rest)
                || (rest.starts_with(['{', '(']) && schemas.parameters(name).is_some()))
        {
            (Dialect::Tagged(&tagged::GLM, 0), head)
        } else {
            let undecided = unfenced.is_empty()
                || ["```json", tagged::FUNCTION]
                    .iter()
                    .any(|start| start.starts_with(head))
                || (!name.is_empty()
                    && [tagged::GLM.key, CLOSE]
                        .iter()
                        .any(|tag| tag.starts_with(rest)));
            return (!undecided || self.ahead.len() > MAX_LOOKAHEAD_BYTES)
                .then(|| self.end(false, schemas));
        };
        let call = self.ahead.split_off(self.ahead.len() - call.len());
        self.accept_ahead();
        self.start = self.text.len();
        self.dialect = Some(dialect);
        call.chars().find_map(|c| self.push_body(c, schemas))
    }

    fn push_body(&mut self, c: char, schemas: &dyn Schemas) -> Option<Ending> {
        self.text.push(c);
        let (in_value, complete) = match self.dialect.as_mut()? {
            Dialect::Json(nesting) => {
                let closed = nesting.push(c);
                (nesting.in_string(), closed)
            }
            Dialect::Tagged(syntax, open) => {
                if self.text.ends_with(syntax.value) {
                    *open = open.saturating_add(1);
                } else if self.text.ends_with(syntax.value_end) {
                    *open = open.saturating_sub(1);
                }
                (
                    *open > 0,
                    *open == 0 && syntax.call_end.is_some_and(|tag| self.text.ends_with(tag)),
                )
            }
        };
        self.complete = complete;
        if c != '>' || in_value {
            None
        } else if self.text.ends_with(CLOSE) {
            Some(self.end(true, schemas))
        } else if self.text.ends_with(OPEN) && self.released.is_none() {
            let kept = self.text.strip_suffix(OPEN)?.trim_end().len();
            self.ahead = self.text.split_off(kept);
            Some(self.end(false, schemas))
        } else {
            None
        }
    }

    /// What follows a complete call, less the end of a fence that was opened inside the block.
    fn tail(&self) -> &str {
        let fenced = self
            .text
            .get(..self.start)
            .is_some_and(|head| head.contains('`'));
        self.ahead
            .trim_start_matches(|c: char| c.is_whitespace() || (fenced && c == '`'))
    }

    fn read_tail(&mut self, schemas: &dyn Schemas) -> Option<Ending> {
        let tail = self.tail();
        if tail == CLOSE {
            self.accept_ahead();
            return Some(self.end(true, schemas));
        }
        if tail == "{" || tail == tagged::FUNCTION {
            return Some(Ending {
                reopens: true,
                ..self.end(false, schemas)
            });
        }
        if matches!(self.dialect, Some(Dialect::Json(_))) && tail.starts_with(['}', ']', ',']) {
            // The brackets closed too early, so arguments may be missing from what looked complete.
            self.complete = false;
            self.accept_ahead();
            return None;
        }
        let undecided = CLOSE.starts_with(tail) || tagged::FUNCTION.starts_with(tail);
        (!undecided || self.ahead.len() > MAX_LOOKAHEAD_BYTES).then(|| self.end(false, schemas))
    }

    /// `closed` says that the text ends with the closing tag.
    fn end(&mut self, closed: bool, schemas: &dyn Schemas) -> Ending {
        let pieces = match self.released {
            Some(from) => vec![Piece::Text(
                self.text.get(from..).unwrap_or_default().to_owned(),
            )],
            None => self
                .read(closed, schemas)
                .unwrap_or_else(|| vec![Piece::Text(take(&mut self.text))]),
        };
        self.text.clear();
        Ending {
            pieces,
            unread: take(&mut self.ahead),
            reopens: false,
        }
    }

    /// The block's calls, or `None` if it names no tool.
    fn read(&self, closed: bool, schemas: &dyn Schemas) -> Option<Vec<Piece>> {
        let mut body = self.text.get(self.start..)?;
        let whole = closed || self.complete;
        if closed {
            body = body.strip_suffix(CLOSE)?;
        }
        let (name, calls) = match self.dialect.as_ref()? {
            Dialect::Json(_) => {
                let end = if self.complete {
                    body.rfind(['}', ']'])? + 1
                } else {
                    body.len()
                };
                (
                    hermes::name(body),
                    whole.then(|| hermes::calls(body.get(..end).unwrap_or(body), schemas)),
                )
            }
            Dialect::Tagged(syntax, _) => {
                let (name, arguments) = tagged::split(body)?;
                (
                    Some(name.to_owned()),
                    whole.then(|| syntax.call(name, arguments, schemas).map(|call| vec![call])),
                )
            }
        };
        match calls.unwrap_or(Err(CUT)) {
            Ok(calls) => Some(calls),
            Err(why) => Some(vec![Piece::Broken {
                name: name?,
                text: self.text.clone(),
                why,
            }]),
        }
    }
}

/// The name that starts `text`, which may be empty, and what follows it after any white space.
pub(super) fn split_name(text: &str) -> (&str, &str) {
    let (name, rest) = text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()));
    (name, rest.trim_start())
}
