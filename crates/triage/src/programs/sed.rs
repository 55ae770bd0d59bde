//! `sed`, whose script is parsed for the commands that write (`w`), run (`e`) or read another file
//! (`r`).

use super::{Call, options};
use crate::arg::{Arg, class_length, is_sink};
use crate::scan::{Access, Scan};

const OPTIONS: &str = "gnu -Enrsuz -e= -f< -iI! --in-place! --expression= --file< --quiet --silent \
    --regexp-extended --separate --unbuffered --null-data --posix --debug --sandbox";

pub(super) fn inspect(scan: &mut Scan, call: Call) {
    let mut parsed = options::parse(scan, call.name, &[OPTIONS], call.args);
    if parsed.has("-f --file") {
        scan.unproven("the `sed` script is in a file");
    }
    // BSD takes a first operand as the script even if `-e` follows.
    let first_word = call.args.iter().find(|arg| !arg.text.starts_with('-'));
    if parsed.has("-e") && first_word.is_some() && first_word == parsed.operands.first() {
        scan.unproven("cannot tell which word is the `sed` script");
    }
    let scripts = parsed.take_scripts("-e --expression", "-f --file");
    if follow(scan, &scripts).is_none() {
        scan.veto("cannot parse the `sed` script");
    }
    parsed.read_operands(scan, Access::Print);
}

/// Inspects the scripts as one. `None` if they are not literal, or not understood.
fn follow(scan: &mut Scan, scripts: &[Arg]) -> Option<()> {
    let lines: Option<Vec<&str>> = scripts.iter().map(Arg::literal).collect();
    let rest = &lines?.join("\n");
    Script { rest }.commands(scan)
}

/// Each method returns `None` for text that it does not understand.
struct Script<'a> {
    rest: &'a str,
}

impl<'a> Script<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let c = chars.next();
        self.rest = chars.as_str();
        c
    }

    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn line(&mut self) -> &'a str {
        self.take(|c| c != '\n').trim_start()
    }

    fn commands(&mut self, scan: &mut Scan) -> Option<()> {
        loop {
            self.take(|c| c.is_ascii_whitespace() || c == ';');
            if self.rest.is_empty() {
                return Some(());
            }
            self.addresses()?;
            match self.next()? {
                '{' | '}' | '=' | 'd' | 'D' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P'
                | 'x' | 'z' | 'F' => {}
                'l' | 'q' | 'Q' => drop(self.take(|c| c == ' ' || c.is_ascii_digit())),
                '#' => drop(self.line()),
                ':' | 'b' | 't' | 'T' => self.label()?,
                'a' | 'i' | 'c' => self.text()?,
                'r' | 'R' => scan.read(self.line(), Access::Print),
                'w' | 'W' => self.write(scan),
                'e' => scan.veto("the `sed` script runs a command"),
                's' => self.substitute(scan)?,
                'y' => {
                    let delimiter = self.delimiter()?;
                    self.delimited(delimiter, false)?;
                    self.delimited(delimiter, false)?;
                }
                _ => return None,
            }
        }
    }

    fn addresses(&mut self) -> Option<()> {
        loop {
            self.take(|c| c.is_ascii_digit() || " \t,$~+!".contains(c));
            match self.rest.chars().next()? {
                '/' => {}
                '\\' => drop(self.next()),
                _ => return Some(()),
            }
            let delimiter = self.delimiter()?;
            self.delimited(delimiter, true)?;
            self.take(|c| c == 'I' || c == 'M');
        }
    }

    fn delimiter(&mut self) -> Option<char> {
        self.next()
            .filter(|c| c.is_ascii() && !"\n\\[]".contains(*c))
    }

    /// In a regex, a bracket expression can hold the delimiter.
    fn delimited(&mut self, delimiter: char, regex: bool) -> Option<()> {
        loop {
            if regex && self.rest.starts_with('[') {
                // `!` negates only in globs; here `[!]` is complete.
                let length = if self.rest.starts_with("[!]") {
                    3
                } else {
                    class_length(self.rest)?
                };
                let (class, rest) = self.rest.split_at(length);
                self.rest = Some(rest).filter(|_| !class.contains('\n'))?;
                continue;
            }
            match self.next()? {
                '\\' => drop(self.next()?),
                '\n' => return None,
                c if c == delimiter => return Some(()),
                _ => {}
            }
        }
    }

    /// Versions differ on where a label ends, so it must be plain, and nothing may continue its
    /// line.
    fn label(&mut self) -> Option<()> {
        self.take(|c| c == ' ');
        self.take(|c| c.is_ascii_alphanumeric() || c == '_');
        self.take(|c| c == ' ');
        let continued = self
            .rest
            .lines()
            .next()
            .is_some_and(|line| line.ends_with('\\'));
        (!continued && (self.rest.is_empty() || self.rest.starts_with([';', '\n', '}'])))
            .then_some(())
    }

    /// One line of text, after the command or after `\` and a newline.
    fn text(&mut self) -> Option<()> {
        self.take(|c| c == ' ');
        self.rest = self.rest.strip_prefix("\\\n").unwrap_or(self.rest);
        (!self.line().ends_with('\\')).then_some(())
    }

    fn substitute(&mut self, scan: &mut Scan) -> Option<()> {
        let delimiter = self.delimiter()?;
        self.delimited(delimiter, true)?;
        self.delimited(delimiter, false)?;
        // The flag `e` is left to be read as the command of that name.
        self.take(|c| c.is_ascii_digit() || "gpiImM \t".contains(c));
        if self.rest.starts_with('w') {
            self.next();
            self.write(scan);
        }
        (self.rest.is_empty() || self.rest.starts_with([';', '\n', '}', '#', 'e'])).then_some(())
    }

    fn write(&mut self, scan: &mut Scan) {
        if !is_sink(self.line()) {
            scan.veto("the `sed` script writes a file");
        }
    }
}
