//! Reads a program's arguments against a table of its options. An option that is not in the table
//! is not proven.
//!
//! A table is a list of words. `-abc` is three short options and `--name` is a long one. A last
//! character says more:
//!
//! | Ending | The option |
//! |---|---|
//! | none | takes no value, or if long, only one after `=` |
//! | `=` | takes a value |
//! | `?` | takes a value only if it is attached |
//! | `<` | takes a file, which it reads |
//! | `*` | takes a pattern that picks the files to read |
//! | `!` | writes, or runs another program |
//! | `@` | takes a value that picks another server or other credentials |
//!
//! Some words are rules:
//!
//! | Rule | Meaning |
//! |---|---|
//! | `gnu` | Long options may be shortened. |
//! | `ordered` | The options end at the first operand. |
//! | `inert` | No option at all can do harm, so a word that could become one is no concern. |
//! | `whole` | `-abc` is one option, as in Go. |
//! | `strict` | What parsers disagree on is not proven: `--`, and a value that looks like an option. |

use crate::arg::{Arg, among, is_mark, quoted};
use crate::scan::{Access, Scan};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Flag,
    Value,
    Attached,
    File,
    Filter,
    Acts,
    Redirects,
}

/// A call's arguments, sorted.
#[derive(Default)]
pub(super) struct Parsed {
    /// Each option under its full name, with its value.
    options: Vec<(String, Option<Arg>)>,
    pub(super) operands: Vec<Arg>,
}

impl Parsed {
    pub(super) fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| among(names, name))
    }

    pub(super) fn values(&self, names: &'static str) -> impl Iterator<Item = &Arg> {
        self.options
            .iter()
            .filter(move |(name, _)| among(names, name))
            .filter_map(|(_, value)| value.as_ref())
    }

    pub(super) fn all_values(&self) -> impl Iterator<Item = &Arg> {
        self.options.iter().filter_map(|(_, value)| value.as_ref())
    }

    /// The script or pattern: the values of these options, or else the first operand, which is then
    /// removed.
    pub(super) fn take_scripts(&mut self, inline: &'static str, from_file: &str) -> Vec<Arg> {
        if self.has(inline) || self.has(from_file) || self.operands.is_empty() {
            self.values(inline).cloned().collect()
        } else {
            vec![self.operands.remove(0)]
        }
    }

    pub(super) fn read_operands(&self, scan: &mut Scan, access: Access) {
        for path in &self.operands {
            scan.read(&path.text, access);
        }
    }
}

/// `tables` are read as one; for an option in several, the first counts.
pub(super) fn parse(scan: &mut Scan, program: &str, tables: &[&str], args: &[Arg]) -> Parsed {
    let mut parser = Parser {
        scan,
        program,
        table: Table::new(tables),
        rest: args,
        parsed: Parsed::default(),
    };
    let mut ended = false;
    while let Some(arg) = parser.next() {
        if ended {
            // Had the table mistaken the `--` for the end, this would be an option after all.
            if !parser.table.rule("ordered") {
                parser.doubt_if_it_acts(arg);
            }
            parser.parsed.operands.push(arg.clone());
        } else if arg.literal() == Some("--") {
            parser.doubt(parser.table.rule("strict"), arg);
            ended = true;
        } else if arg.text.starts_with('-') && arg.text.len() > 1 {
            if arg.text.starts_with("--") || parser.table.rule("whole") {
                parser.long(arg);
            } else {
                parser.short(arg);
            }
        } else {
            parser.doubt(arg.could_become_option(), arg);
            parser.parsed.operands.push(arg.clone());
            ended = parser.table.rule("ordered");
        }
    }
    parser.parsed
}

struct Table<'a>(Vec<(&'a str, Kind)>);

impl<'a> Table<'a> {
    fn new(tables: &[&'a str]) -> Self {
        let mut entries = Vec::new();
        for table in tables {
            entries.extend(table.split_ascii_whitespace().map(Self::entry));
        }
        Self(entries)
    }

    fn entry(word: &str) -> (&str, Kind) {
        let kind = match word.chars().next_back() {
            Some('=') => Kind::Value,
            Some('?') => Kind::Attached,
            Some('<') => Kind::File,
            Some('*') => Kind::Filter,
            Some('!') => Kind::Acts,
            Some('@') => Kind::Redirects,
            _ => return (word, Kind::Flag),
        };
        (&word[..word.len() - 1], kind)
    }

    fn rule(&self, rule: &str) -> bool {
        self.0.iter().any(|(word, _)| *word == rule)
    }

    fn short(&self, letter: char) -> Option<Kind> {
        for &(word, kind) in &self.0 {
            if let Some(letters) = word.strip_prefix('-')
                && !letters.starts_with('-')
                && letters.contains(letter)
            {
                return Some(kind);
            }
        }
        None
    }

    /// A shortened option that could be one that acts is taken to be that one, in any program.
    fn long(&self, name: &str) -> Option<(&'a str, Kind)> {
        let longer: Vec<_> = self
            .0
            .iter()
            .copied()
            .filter(|(word, _)| *word == name || (name.len() > 2 && word.starts_with(name)))
            .collect();
        let exact = longer.iter().find(|(word, _)| *word == name);
        let acting = longer.iter().find(|(_, kind)| *kind == Kind::Acts);
        if let Some(option) = exact.or(acting) {
            return Some(*option);
        }
        match longer[..] {
            [only] if self.rule("gnu") => Some(only),
            _ => None,
        }
    }

    fn acts(&self, word: &str) -> bool {
        if word.starts_with("--") {
            let name = word.split('=').next().unwrap_or(word);
            return matches!(self.long(name), Some((_, Kind::Acts)));
        }
        for letter in word.strip_prefix('-').unwrap_or_default().chars() {
            match self.short(letter) {
                Some(Kind::Flag) => {}
                kind => return kind == Some(Kind::Acts),
            }
        }
        false
    }
}

struct Parser<'a, 's> {
    scan: &'a mut Scan<'s>,
    program: &'a str,
    table: Table<'a>,
    rest: &'a [Arg],
    parsed: Parsed,
}

impl<'a> Parser<'a, '_> {
    fn next(&mut self) -> Option<&'a Arg> {
        self.rest.split_off_first()
    }

    fn doubt(&mut self, doubtful: bool, arg: &Arg) {
        if doubtful && !self.table.rule("inert") {
            self.scan.unproven(format!(
                "{} could become an option of `{}`",
                quoted(&arg.text),
                self.program
            ));
        }
    }

    fn doubt_if_it_acts(&mut self, arg: &Arg) {
        self.doubt(self.table.acts(&arg.text), arg);
    }

    fn long(&mut self, arg: &Arg) {
        let (name, value) = match arg.text.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (arg.text.as_str(), None),
        };
        match self.table.long(name) {
            Some((name, kind)) => self.option(name.into(), kind, value, arg),
            None => self.unknown(name, value),
        }
    }

    fn short(&mut self, arg: &Arg) {
        for (at, letter) in arg.text.char_indices().skip(1) {
            let attached =
                Some(&arg.text[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
            match self.table.short(letter) {
                Some(Kind::Flag) => self.option(format!("-{letter}"), Kind::Flag, None, arg),
                Some(kind) => return self.option(format!("-{letter}"), kind, attached, arg),
                None => self.unknown(&format!("-{letter}"), None),
            }
        }
    }

    fn unknown(&mut self, name: &str, value: Option<&str>) {
        self.scan.unproven(format!(
            "{} is not a known option of `{}`",
            quoted(name),
            self.program
        ));
        if let Some(value) = value {
            self.scan.read(value, Access::Search);
        }
    }

    fn option(&mut self, name: String, kind: Kind, attached: Option<&str>, arg: &Arg) {
        let needs_value = matches!(
            kind,
            Kind::Value | Kind::File | Kind::Filter | Kind::Redirects
        );
        // If an attached value turns out empty, a short option takes the next word instead.
        let may_vanish =
            !name.starts_with("--") && attached.is_some_and(|text| text.chars().all(is_mark));
        self.doubt(arg.splits || may_vanish, arg);
        let mut value = attached.map(|text| Arg {
            text: text.into(),
            splits: arg.splits,
        });
        if needs_value
            && value.is_none()
            && let Some(next) = self.next()
        {
            // Some versions of the program may not take a value here.
            self.doubt_if_it_acts(next);
            let is_option = next.text.starts_with('-') && next.text.parse::<i64>().is_err();
            self.doubt(is_option && self.table.rule("strict"), next);
            self.doubt(next.could_multiply() || next.could_become_option(), next);
            if next.could_multiply() {
                self.scan.read(&next.text, Access::Search);
            }
            value = Some(next.clone());
        }
        match (kind, &value) {
            (Kind::Acts, _) => self.scan.veto(format!(
                "`{} {name}` writes or runs another program",
                self.program
            )),
            (Kind::Redirects, _) => self.scan.veto(format!(
                "`{} {name}` picks another server or other credentials",
                self.program
            )),
            (Kind::File, Some(path)) => self.scan.read(&path.text, Access::Print),
            (Kind::Filter, Some(pattern)) => self.scan.read_matching(&pattern.text),
            _ => {}
        }
        self.parsed.options.push((name, value));
    }
}
