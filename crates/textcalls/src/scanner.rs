//! The text around blocks: finds their heads outside code, and decides what is held back and what
//! is dropped.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use toolgate_mend::examples::{disowns_call, introduces_example};

use crate::{
    block::{Block, Ending, Standing, Verdict},
    head::{self, Dialect, Place, Reading},
    known::{DIALECTS, REASONING},
    markdown::Markdown,
    opening::{Opening, Thought},
    piece::{Expected, Piece, Schemas, Settings, push_text},
    shown::Outlet,
    syntax::{CUT, MAX_LOOKAHEAD_BYTES, OPEN},
};

const MAX_SPACE_BYTES: usize = 1024;
/// What a model says of a call, it says straight after it.
const MAX_REMARK_BYTES: usize = 200;
const SENTENCE_ENDS: [char; 8] = ['.', ':', '!', '?', '。', '：', '！', '？'];

/// Where reasoning starts or ends within the text.
pub(crate) enum Boundary {
    Start(Thought),
    /// With its mark, and whether that stands where a sentence would not have it.
    End(String, bool),
}

pub(crate) struct Scanner {
    schemas: Arc<dyn Schemas>,
    expected: Expected,
    pub(crate) outlet: Outlet,
    /// What is still to be scanned. Text that was read ahead in vain goes back to its front.
    pub(crate) input: VecDeque<char>,
    markdown: Markdown,
    /// White space that is dropped unless text follows it.
    space: String,
    /// Whether white space is dropped until text comes, as it is after reasoning.
    skips_space: bool,
    /// Whether a call has come since the last text.
    after_call: bool,
    /// The white space between the last text and a call, which keeps words apart if the call has
    /// none after it.
    space_before_call: String,
    /// A possible head, and where it stands.
    ahead: String,
    place: Place,
    block: Option<Block>,
    /// Calls in marks that wait for what the model says next, which gathers in their `unread`.
    finished: Option<Ending>,
    /// Whether anything but white space was given out as text.
    pub(crate) saw_text: bool,
    /// Whether there was text before the last reasoning, after which `saw_text` starts afresh.
    pub(crate) has_spoken: bool,
    /// How many calls, good or broken, were given out.
    pub(crate) calls: usize,
}

impl Scanner {
    pub(crate) fn new(schemas: Arc<dyn Schemas>, settings: Settings) -> Self {
        Self {
            schemas,
            expected: settings.calls,
            outlet: Outlet::default(),
            skips_space: false,
            input: VecDeque::new(),
            markdown: Markdown::default(),
            space: String::new(),
            after_call: false,
            space_before_call: String::new(),
            ahead: String::new(),
            place: Place {
                starts_line: true,
                sets_reasoning_apart: settings.sets_reasoning_apart,
                ..Place::default()
            },
            block: None,
            finished: None,
            saw_text: false,
            has_spoken: false,
            calls: 0,
        }
    }

    fn dialects(&self) -> &'static [&'static Dialect] {
        match self.expected {
            Expected::Nowhere => &REASONING,
            _ => &DIALECTS,
        }
    }

    /// Whether any text is held back.
    pub(crate) fn is_holding(&self) -> bool {
        self.block.is_some()
            || self.finished.is_some()
            || !self.ahead.is_empty()
            || !self.space.is_empty()
            || self.outlet.is_holding()
    }

    /// Takes `text` at once if scanning would give all of it out as it is, as it would most of a reply.
    pub(crate) fn skim(&mut self, text: &str) -> bool {
        let is_special = |byte| matches!(byte, b'<' | b'[' | b'{' | b'`' | b'\\' | b'\n');
        let words = text.trim_end();
        let holds_space = words.len() < text.len() && self.expected == Expected::InText;
        let is_mid_line = self.saw_text && !self.place.starts_line && !self.after_call;
        if !is_mid_line || holds_space || self.is_holding() || text.bytes().any(is_special) {
            return false;
        }
        text.chars().for_each(|c| _ = self.markdown.push(c));
        self.outlet.remember(text);
        if !words.is_empty() {
            self.place.follows_open_call = false;
            self.place.is_mid_sentence = !words.ends_with(SENTENCE_ENDS);
        }
        true
    }

    /// Scans the input up to the next boundary of reasoning, or else all of it.
    pub(crate) fn scan(&mut self, out: &mut Vec<Piece>) -> Option<Boundary> {
        while let Some(c) = self.input.pop_front() {
            if let Some(finished) = &mut self.finished {
                finished.unread.push(c);
                if matches!(c, '<' | '[') || finished.unread.len() > MAX_REMARK_BYTES {
                    self.settle_finished(out);
                }
            } else if self.block.is_some() {
                self.push_block(c, out);
            } else if !self.ahead.is_empty() || self.push_prose(c, out) {
                self.ahead.push(c);
                if let Some(boundary) = self.read_head(out) {
                    return Some(boundary);
                }
            }
        }
        None
    }

    /// At the end of the text, settles the block or head that is open, and says whether there was
    /// one. That may leave more input to scan.
    pub(crate) fn settle(&mut self, out: &mut Vec<Piece>) -> bool {
        if self.finished.is_some() {
            self.settle_finished(out);
            return true;
        }
        if let Some(mut block) = self.block.take() {
            let ending = block.finish(&*self.schemas);
            self.end_block(ending, out);
            return true;
        }
        if self.ahead.is_empty() {
            if !self.after_call {
                self.release_space(out);
            }
            self.space.clear();
            self.calls += self.outlet.finish(&*self.schemas, out);
            self.start_afresh();
            return false;
        }
        match head::read(self.dialects(), &self.ahead, self.place, &*self.schemas) {
            Reading::Undecided(Some(name)) if self.standing_of_marks() == Standing::Certain => {
                let (name, why) = (name.to_owned(), CUT);
                let text = take(&mut self.ahead);
                self.call(Piece::Broken { name, text, why }, out);
            }
            _ => self.give_up_head(out),
        }
        true
    }

    /// Gives `c` out or holds it as white space, unless it may start a head.
    fn push_prose(&mut self, c: char, out: &mut Vec<Piece>) -> bool {
        let in_code = self.markdown.push(c);
        if c.is_whitespace() {
            self.place.starts_line |= c == '\n';
            self.place.is_mid_sentence &= c != '\n';
            self.space.extend((!self.skips_space).then_some(c));
            // Where no call is expected, the space before one is not worth the delay.
            let is_due = self.expected != Expected::InText && self.saw_text && !self.after_call;
            if in_code || is_due || self.space.len() >= MAX_SPACE_BYTES {
                self.release_space(out);
            }
            return false;
        }
        if !in_code && self.may_start_head(c) {
            self.place.starts_answer = !self.saw_text;
            self.place.sets_reasoning_apart &= !self.has_spoken;
            return true;
        }
        self.text(c.encode_utf8(&mut [0; 4]), out);
        false
    }

    fn may_start_head(&self, c: char) -> bool {
        let starts_name = || self.schemas.has_name_starting(c.encode_utf8(&mut [0; 4]));
        let is_watched = || !self.saw_text || self.place.follows_open_call || starts_name();
        matches!(c, '<' | '[' | '{' | '`') || (self.place.starts_line && is_watched())
    }

    /// The standing of a block with a dialect's marks that starts here.
    fn standing_of_marks(&self) -> Standing {
        let before = self.outlet.recent();
        let line = before.rsplit('\n').next().unwrap_or(before);
        let is_indented = line.trim().is_empty() && (line.len() >= 4 || line.contains('\t'));
        match self.expected {
            _ if line.trim_start().starts_with('>') && !self.space.contains('\n') => {
                Standing::Example
            }
            Expected::InText => Standing::Certain,
            Expected::Nowhere => Standing::Example,
            Expected::Apart if is_indented || introduces_example(before) => Standing::Example,
            Expected::Apart if self.place.is_mid_sentence => Standing::InSentence,
            Expected::Apart => Standing::Certain,
        }
    }

    /// The same of one that could as well be an answer.
    fn standing_of_bare(&self) -> Standing {
        match self.standing_of_marks() {
            Standing::Example => Standing::Example,
            // "You could send {…}" only speaks of a call.
            _ if self.place.is_mid_sentence || introduces_example(self.outlet.recent()) => {
                Standing::NeedsCloser
            }
            _ => Standing::NeedsCloserOrEndOfReply,
        }
    }

    fn read_head(&mut self, out: &mut Vec<Piece>) -> Option<Boundary> {
        let (opening, head) =
            match head::read(self.dialects(), &self.ahead, self.place, &*self.schemas) {
                Reading::Opens(opening, head) => (opening, head),
                Reading::Undecided(_) if self.ahead.len() <= MAX_LOOKAHEAD_BYTES => return None,
                _ => {
                    self.give_up_head(out);
                    return None;
                }
            };
        let marks = self.ahead.strip_suffix(head.rest).unwrap_or_default();
        let block = |body, standing| (Some(Block::new(&head, marks, body, standing)), None);
        let (block, boundary) = match opening {
            Opening::Call(body) => block(body, self.standing_of_marks()),
            Opening::PossibleCall(body) => block(body, self.standing_of_bare()),
            Opening::QuotedCall(body) => block(body, Standing::InCode),
            Opening::Thought(thought) => (None, Some(Boundary::Start(thought))),
            Opening::EndOfThought => {
                let is_glued = self.space.is_empty() && !self.outlet.recent().ends_with(' ');
                let is_mark = self.place.starts_line || (is_glued && !self.place.is_mid_sentence);
                (None, Some(Boundary::End(marks.to_owned(), is_mark)))
            }
            Opening::Markup => (None, None),
        };
        self.block = block;
        let (marks, rest) = (marks.to_owned(), head.rest.to_owned());
        self.place.last_dialect = Some(head.dialect);
        self.ahead.clear();
        self.unread(&rest);
        if self.block.is_none() {
            self.start_afresh();
        }
        match &boundary {
            Some(Boundary::Start(thought)) if thought.stays_in_text => self.mark(&marks, out),
            Some(Boundary::Start(_)) if !self.saw_text && !self.has_spoken => self.drop_space(),
            _ => {}
        }
        boundary
    }

    /// Gives out a mark of reasoning, which is no answer.
    pub(crate) fn mark(&mut self, mark: &str, out: &mut Vec<Piece>) {
        self.release_space(out);
        self.calls += self.outlet.interrupt(out);
        self.outlet.forget_recent();
        push_text(out, mark);
    }

    /// Drops the white space around reasoning that is set apart.
    pub(crate) fn drop_space(&mut self) {
        self.space.clear();
        self.skips_space = true;
    }

    /// Gives out the first character of what was no head. Another may start in the rest.
    fn give_up_head(&mut self, out: &mut Vec<Piece>) {
        let mut first = take(&mut self.ahead);
        let rest = first.split_off(first.ceil_char_boundary(1));
        self.text(&first, out);
        self.unread(&rest);
    }

    fn unread(&mut self, text: &str) {
        for c in text.chars().rev() {
            self.input.push_front(c);
        }
    }

    fn start_afresh(&mut self) {
        self.markdown = Markdown::default();
        self.place.starts_line = true;
        self.place.is_mid_sentence = false;
        self.place.follows_open_call = false;
    }

    fn push_block(&mut self, c: char, out: &mut Vec<Piece>) {
        let Some(block) = &mut self.block else { return };
        match block.push(c, &*self.schemas) {
            Some(ending) => self.end_block(ending, out),
            None if block.is_full() => self.release_overflow(out),
            None => {}
        }
    }

    /// Gives out what has come of a block that is too long to hold.
    pub(crate) fn release_overflow(&mut self, out: &mut Vec<Piece>) {
        if let Some(text) = self.block.as_mut().and_then(Block::take_overflow) {
            self.text(&text, out);
        }
    }

    fn end_block(&mut self, ending: Ending, out: &mut Vec<Piece>) {
        self.block = None;
        let is_closed = ending.standing == Standing::Certain && !ending.stays_open;
        if is_closed && matches!(ending.verdict, Verdict::Calls(_)) {
            self.finished = Some(ending);
        } else {
            self.give_out(ending, false, out);
        }
    }

    /// A model stops after a call that it means. One that goes on may be showing or quoting it.
    fn settle_finished(&mut self, out: &mut Vec<Piece>) {
        let Some(mut ending) = self.finished.take() else {
            return;
        };
        let remark = ending.unread.trim_end_matches(['<', '[']).trim();
        let was_read = |call: &Piece| matches!(call, Piece::Call { arguments, .. } if self.schemas.has_read(arguments));
        let is_quoted = matches!(&ending.verdict, Verdict::Calls(calls) if !remark.is_empty() && calls.iter().any(was_read));
        let is_example = !remark.is_empty() && introduces_example(self.outlet.recent());
        if is_quoted || is_example || disowns_call(remark) {
            ending.verdict = Verdict::Text;
        }
        // Left as text, a call to a tool that does not exist would end the task.
        let is_step =
            remark.is_empty() && self.schemas.is_in_task() && !self.schemas.asks_for(OPEN);
        self.give_out(ending, is_step, out);
    }

    /// `is_step` says that its calls count whichever tools they name.
    fn give_out(&mut self, ending: Ending, is_step: bool, out: &mut Vec<Piece>) {
        let (text, standing) = (&ending.text, ending.standing);
        let name = |call: &Piece| match call {
            Piece::Call { name, .. } | Piece::Broken { name, .. } => name.clone(),
            Piece::Text(_) => String::new(),
        };
        // A model that was not asked for calls in its text may write of any other tools there.
        let schemas = Arc::clone(&self.schemas);
        let is_known = |call: &Piece| schemas.parameters(&name(call)).is_some();
        let is_private = |call: &Piece| schemas.is_private(&name(call));
        let are_known = |calls: &[Piece]| calls.iter().all(is_known);
        let calls = match ending.verdict {
            Verdict::Calls(calls)
                if self.expected == Expected::InText || is_step || are_known(&calls) =>
            {
                calls
            }
            Verdict::Shown(calls) if calls.iter().all(is_private) => calls,
            Verdict::Shown(calls) if are_known(&calls) => {
                self.begin_text(text, out);
                self.outlet
                    .hold(text, calls, standing == Standing::InSentence, out);
                Vec::new()
            }
            _ => {
                self.text(text, out);
                Vec::new()
            }
        };
        if standing == Standing::InCode {
            text.chars().skip(1).for_each(|c| _ = self.markdown.push(c));
        }
        calls.into_iter().for_each(|call| self.call(call, out));
        self.place.follows_open_call = ending.stays_open;
        self.unread(&ending.unread);
    }

    fn call(&mut self, call: Piece, out: &mut Vec<Piece>) {
        self.calls += self.outlet.interrupt(out);
        self.outlet.forget_recent();
        let space = take(&mut self.space);
        if self.saw_text && !self.after_call {
            self.space_before_call = space;
        }
        self.after_call = true;
        self.calls += 1;
        self.start_afresh();
        out.push(call);
    }

    fn text(&mut self, text: &str, out: &mut Vec<Piece>) {
        if !text.is_empty() {
            self.begin_text(text, out);
            self.outlet.text(text, out);
        }
    }

    fn begin_text(&mut self, text: &str, out: &mut Vec<Piece>) {
        self.release_space(out);
        (self.saw_text, self.skips_space) = (true, false);
        (self.place.starts_line, self.place.follows_open_call) = (false, false);
        self.place.is_mid_sentence = !text.ends_with(SENTENCE_ENDS);
    }

    fn release_space(&mut self, out: &mut Vec<Piece>) {
        let space = match self.space.is_empty() {
            true => &self.space_before_call,
            false => &self.space,
        };
        self.outlet.text(space, out);
        self.space.clear();
        self.space_before_call.clear();
        self.after_call = false;
    }
}
