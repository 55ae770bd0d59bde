//! Whether a point in streamed Markdown is inside a code fence or inline code.

/// Follows the text one character at a time, in constant space.
#[derive(Default)]
pub(super) struct Markdown {
    fence: Option<Run>,
    /// The run of marks that is still growing.
    run: Option<Run>,
    /// The run on this line that opens inline code or a fence, or closes the fence if nothing
    /// follows it.
    pending: Option<Run>,
    /// Whether more than a fence's language has followed `pending`.
    prose_follows: bool,
    /// Whether the line has had more than indentation and quote marks.
    mid_line: bool,
    previous: char,
}

#[derive(Clone, Copy)]
struct Run {
    mark: char,
    length: usize,
    starts_line: bool,
}

impl Markdown {
    /// Takes the next character, and says whether it is part of code.
    pub(super) fn push(&mut self, c: char) -> bool {
        match &mut self.run {
            Some(run) if run.mark == c => run.length = run.length.saturating_add(1),
            _ => self.push_outside_run(c),
        }
        self.previous = c;
        self.in_code()
    }

    fn in_code(&self) -> bool {
        self.fence.is_some() || self.pending.is_some()
    }

    fn push_outside_run(&mut self, c: char) {
        if let Some(run) = self.run.take() {
            self.end_run(run);
        }
        let escaped = self.previous == '\\' && !self.in_code();
        match c {
            '\n' => return self.end_line(),
            '`' | '~' if !escaped => {
                self.run = Some(Run {
                    mark: c,
                    length: 1,
                    starts_line: !self.mid_line,
                })
            }
            _ if c.is_whitespace() => return,
            '>' if !self.mid_line => return,
            _ => {}
        }
        self.mid_line = true;
        if self.fence.is_some() {
            self.pending = None;
        } else if self.previous.is_whitespace() {
            self.prose_follows = true;
        }
    }

    fn end_run(&mut self, run: Run) {
        match (self.fence, self.pending) {
            (Some(fence), _) => {
                self.pending =
                    (run.starts_line && run.mark == fence.mark && run.length >= fence.length)
                        .then_some(run);
            }
            (None, Some(open))
                if open.mark == '`' && run.mark == '`' && run.length == open.length =>
            {
                self.pending = None;
            }
            (None, None) if run.mark == '`' || (run.starts_line && run.length >= 3) => {
                self.pending = Some(run);
                self.prose_follows = false;
            }
            _ => {}
        }
    }

    /// Inline code ends with its line, so that a stray backtick cannot hide the calls that follow.
    fn end_line(&mut self) {
        self.mid_line = false;
        let Some(run) = self.pending.take() else {
            return;
        };
        // Models also open fences after a list marker or a colon.
        let opens = run.length >= 3 && (run.starts_line || !self.prose_follows);
        self.fence = (self.fence.is_none() && opens).then_some(run);
    }
}
