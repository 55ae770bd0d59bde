//! `awk`, whose program is read token by token for redirections, pipes, `system` and other ways
//! out.

use super::{Call, options};
use crate::arg::{among, class_length, is_sink};
use crate::scan::{Access, Scan};

const OPTIONS: &str = "ordered -Fv= -f< -Edilop! --field-separator= --assign= --file< --include! \
    --load! --exec! --dump-variables! --profile! --pretty-print! --posix --traditional \
    --re-interval --sandbox";
/// After these a `/` starts a regex.
const KEYWORDS: &str =
    "print printf return in else do case exit if while for switch delete BEGIN END";

pub(super) fn inspect(scan: &mut Scan, call: Call) {
    let mut parsed = options::parse(scan, call.name, &[OPTIONS], call.args);
    if parsed.has("-f --file") {
        scan.unproven("the `awk` program is in a file");
    }
    for program in parsed.take_scripts("", "-f --file") {
        let lexer = program.literal().map(|rest| Lexer {
            rest,
            last: LastToken::Operator,
            parens: Vec::new(),
            printing: None,
        });
        if lexer.and_then(|mut lexer| lexer.run(scan)).is_none() {
            scan.veto("cannot parse the `awk` program");
        }
    }
    parsed.read_operands(scan, Access::Print);
}

/// What came before decides what `/` and a newline mean.
#[derive(Clone, Copy, PartialEq)]
enum LastToken {
    Operand,
    Operator,
    /// `if`, `while` or `for`, whose condition follows.
    Control,
    /// A token after which versions of `awk` differ on `/`.
    Ambiguous,
}

/// Each method returns `None` for text that it does not understand.
struct Lexer<'a> {
    rest: &'a str,
    last: LastToken,
    /// For each open parenthesis, whether it holds a condition.
    parens: Vec<bool>,
    /// Inside a `print`, how many parentheses were open at its start. At that depth `>` redirects.
    printing: Option<usize>,
}

impl<'a> Lexer<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn run(&mut self, scan: &mut Scan) -> Option<()> {
        while let Some(c) = self.rest.chars().next() {
            if c.is_ascii_alphanumeric() || c == '_' || c == '.' {
                self.last = self.word(scan);
                continue;
            }
            self.rest = &self.rest[c.len_utf8()..];
            match c {
                ' ' | '\t' => {}
                '#' => self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..],
                _ => self.last = self.symbol(scan, c)?,
            }
        }
        Some(())
    }

    fn symbol(&mut self, scan: &mut Scan, c: char) -> Option<LastToken> {
        match c {
            '"' => return self.string().map(|_| LastToken::Operand),
            '/' if self.last == LastToken::Operator => {
                return self.regex().map(|()| LastToken::Operand);
            }
            '/' if self.last == LastToken::Operand && !self.rest.starts_with('=') => {}
            '/' if self.last == LastToken::Operand && !self.rest.contains('/') => {}
            '(' => self.parens.push(self.last == LastToken::Control),
            ')' => {
                return Some(if self.parens.pop()? {
                    LastToken::Ambiguous
                } else {
                    LastToken::Operand
                });
            }
            ']' => return Some(LastToken::Operand),
            '+' | '-' if self.eat(&c.to_string()) => return Some(LastToken::Ambiguous),
            '\n' if self.last == LastToken::Operator => {}
            ';' | '}' | '\n' => self.printing = None,
            '|' if self.eat("|") => {}
            '|' => scan.veto("the `awk` program runs a command"),
            '>' if self
                .printing
                .is_some_and(|depth| self.parens.len() <= depth) =>
            {
                self.redirection(scan)
            }
            _ if "{[,+-*%^!<>=~?:&$".contains(c) => {}
            _ => return None,
        }
        Some(LastToken::Operator)
    }

    fn word(&mut self, scan: &mut Scan) -> LastToken {
        let length = self
            .rest
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.');
        let (word, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        self.rest = rest;
        // A name can follow a number with no space between them.
        let after_number = word.starts_with(|c: char| c.is_ascii_digit()) || word.contains('.');
        let is = |names: &str| {
            names
                .split(' ')
                .any(|name| word == name || (after_number && word.ends_with(name)))
        };
        if is("system extension") {
            scan.veto("the `awk` program runs a command");
        } else if is("ENVIRON") {
            scan.secret("the environment");
        } else if is("ARGV SYMTAB") || (is("getline") && self.rest.contains('<')) {
            scan.veto("cannot tell which files the `awk` program reads");
        } else if is("print printf") {
            self.printing = Some(self.parens.len());
        }
        match word {
            _ if among("if while for switch", word) => LastToken::Control,
            _ if among(KEYWORDS, word) => LastToken::Operator,
            _ if is("length getline") || is(KEYWORDS) => LastToken::Ambiguous,
            _ => LastToken::Operand,
        }
    }

    fn redirection(&mut self, scan: &mut Scan) {
        self.eat(">");
        self.rest = self.rest.trim_start_matches(' ');
        let to_sink = self.eat("\"") && self.string().is_some_and(is_sink);
        if !to_sink
            || !self
                .rest
                .trim_start_matches(' ')
                .starts_with([';', '}', '\n'])
        {
            scan.veto("the `awk` program writes a file");
        }
    }

    fn string(&mut self) -> Option<&'a str> {
        let mut escaped = false;
        let end = self.rest.find(|c| {
            let ends = !escaped && c == '"';
            escaped = !escaped && c == '\\';
            ends
        })?;
        let text = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        (!text.contains('\n')).then_some(text)
    }

    /// Versions differ on a `/` inside brackets, so every bracket must close before the first bare
    /// `/`.
    fn regex(&mut self) -> Option<()> {
        let mut chars = self.rest.char_indices();
        let mut class_end = 0;
        while let Some((at, c)) = chars.next() {
            match c {
                '\\' => {
                    let (_, escaped) = chars.next()?;
                    (escaped != '\n' && (escaped != ']' || at >= class_end)).then_some(())?;
                }
                '[' if at >= class_end => class_end = at + class_length(&self.rest[at..])?,
                '[' if !self.rest[at..].starts_with("[:") => return None,
                '/' if at >= class_end => {
                    self.rest = &self.rest[at + 1..];
                    return Some(());
                }
                '/' | '\n' => return None,
                _ => {}
            }
        }
        None
    }
}
