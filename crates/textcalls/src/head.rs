//! Reads the start of what may be a block, while it is still arriving.

use crate::{
    opening::Opening,
    piece::Schemas,
    syntax::{MAX_NAME_BYTES, is_name, is_name_char},
};

/// One family's way of writing calls. A block is: openers, head, body, separators, closer.
pub(crate) struct Dialect {
    /// The marks that announce a call, outermost first. Any of them may be missing.
    pub openers: &'static [&'static str],
    /// The marks that end one call, where another may follow in the same block.
    pub separators: &'static [&'static str],
    /// The marks that end the block. Servers strip those that are stop tokens.
    pub closers: &'static [&'static str],
    /// Reads on from the openers to where the body starts.
    pub head: fn(&mut Head) -> Result<Opening, Miss>,
}

/// Why no opening was read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Miss {
    /// The text so far could still become one.
    Undecided,
    NoCall,
}

/// Where in the reply a head stands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub starts_line: bool,
    /// Whether no text has come before it, reasoning aside.
    pub starts_answer: bool,
    /// Whether the text before it, on its line, stops short of a sentence's end.
    pub is_mid_sentence: bool,
    /// The dialect of the last head.
    pub last_dialect: Option<&'static Dialect>,
    /// Whether it directly follows a call whose block was opened and not closed.
    pub follows_open_call: bool,
    /// Whether reasoning that starts the answer is taken out of it.
    pub sets_reasoning_apart: bool,
}

/// A cursor over the text. Every step skips the white space before it.
#[derive(Clone)]
pub(crate) struct Head<'a> {
    pub dialect: &'static Dialect,
    pub place: Place,
    pub rest: &'a str,
    /// The tool's name, or as much of it as has come.
    pub name: Option<&'a str>,
    /// Whether an opener said that a call follows.
    pub is_announced: bool,
    schemas: &'a dyn Schemas,
}

/// What the dialects make of the start of a text.
pub(crate) enum Reading<'a> {
    Opens(Opening, Head<'a>),
    /// With the tool that an announced call has named so far.
    Undecided(Option<&'a str>),
    Prose,
}

pub(crate) fn read<'a>(
    dialects: &[&'static Dialect],
    text: &'a str,
    place: Place,
    schemas: &'a dyn Schemas,
) -> Reading<'a> {
    let mut reading = Reading::Prose;
    for &dialect in dialects {
        let mut head = Head {
            dialect,
            place,
            rest: text,
            name: None,
            is_announced: false,
            schemas,
        };
        match head.opening() {
            Ok(opening) => return Reading::Opens(opening, head),
            Err(Miss::Undecided) if !matches!(reading, Reading::Undecided(Some(_))) => {
                let is_called = |name: &&str| head.is_announced && head.knows(name);
                reading = Reading::Undecided(head.name.filter(is_called));
            }
            Err(_) => {}
        }
    }
    reading
}

/// Goes on only if `condition` holds.
pub(crate) fn require(condition: bool) -> Result<(), Miss> {
    if condition { Ok(()) } else { Err(Miss::NoCall) }
}

impl<'a> Head<'a> {
    fn opening(&mut self) -> Result<Opening, Miss> {
        for opener in self.dialect.openers {
            self.is_announced |= self.skip(opener)?;
        }
        (self.dialect.head)(self)
    }

    pub(crate) fn knows(&self, tool: &str) -> bool {
        self.schemas.parameters(tool).is_some()
    }

    pub(crate) fn is_asked_for(&self, tag: &str) -> bool {
        self.schemas.asks_for(tag)
    }

    /// Whether the last head was of the same dialect.
    pub(crate) fn repeats_dialect(&self) -> bool {
        let last = self.place.last_dialect;
        last.is_some_and(|last| std::ptr::eq(last, self.dialect))
    }

    /// Whether this is inside a block, as its first call or a further one.
    pub(crate) fn is_in_block(&self) -> bool {
        self.is_announced || (self.place.follows_open_call && self.repeats_dialect())
    }

    /// Whether one of `marks` comes next.
    pub(crate) fn sees(&mut self, marks: &[&str]) -> Result<bool, Miss> {
        self.rest = self.rest.trim_start();
        if marks.iter().any(|mark| self.rest.starts_with(mark)) {
            Ok(true)
        } else if marks.iter().any(|mark| mark.starts_with(self.rest)) {
            Err(Miss::Undecided)
        } else {
            Ok(false)
        }
    }

    /// Steps over `mark` if it comes next, and says whether it did.
    pub(crate) fn skip(&mut self, mark: &str) -> Result<bool, Miss> {
        let is_next = self.sees(&[mark])?;
        self.rest = self.rest.strip_prefix(mark).unwrap_or(self.rest);
        Ok(is_next)
    }

    pub(crate) fn expect_mark(&mut self, mark: &str) -> Result<(), Miss> {
        require(self.skip(mark)?)
    }

    /// Steps over the start of a code fence, which models put around JSON from habit.
    pub(crate) fn skip_fence(&mut self) -> Result<(), Miss> {
        if self.skip("```")? {
            self.skip("json")?;
        }
        Ok(())
    }

    fn next_word(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        self.rest.split(|c| !is_name_char(c)).next().unwrap_or("")
    }

    /// Steps over a word, which may be empty.
    pub(crate) fn word(&mut self) -> Result<&'a str, Miss> {
        let word = self.next_word();
        require(word.len() <= MAX_NAME_BYTES)?;
        self.rest = self.rest.strip_prefix(word).unwrap_or_default();
        if self.rest.is_empty() {
            return Err(Miss::Undecided);
        }
        Ok(word)
    }

    /// Steps over a word that may stand in quotes.
    pub(crate) fn quoted_word(&mut self) -> Result<&'a str, Miss> {
        for quote in ["\"", "'"] {
            if self.skip(quote)? {
                let word = self.word()?;
                self.expect_mark(quote)?;
                return Ok(word);
            }
        }
        self.word()
    }

    /// Steps over a tool's name. Outside a block, only the request's own tools are taken for calls.
    pub(crate) fn tool_name(&mut self) -> Result<(), Miss> {
        let so_far = self.next_word();
        self.name = Some(self.plain_name(so_far));
        let written = self.quoted_word()?;
        let name = self.plain_name(written);
        self.name = Some(name);
        require(is_name(name) && (self.is_in_block() || self.knows(name)))
    }

    /// [`tool_name`](Self::tool_name), where no mark need come before it. Text is held back only
    /// while it starts a line and spells the start of a tool's name.
    pub(crate) fn leading_tool_name(&mut self) -> Result<(), Miss> {
        if !self.is_announced {
            let start = self.next_word();
            require(self.place.starts_line && !start.is_empty())?;
            require(self.schemas.has_name_starting(start))?;
        }
        self.tool_name()
    }

    /// A name less what Kimi and gpt-oss put around it: `functions.ls:0`.
    fn plain_name(&self, written: &'a str) -> &'a str {
        if !written.contains(['.', ':']) || self.schemas.has_name_starting(written) {
            return written;
        }
        let name = written.strip_prefix("functions.").unwrap_or(written);
        match name.rsplit_once(':') {
            Some((name, number)) if number.bytes().all(|it| it.is_ascii_digit()) => name,
            _ => name,
        }
    }
}
