//! Tells a sample that shows something new from one that only fills in the schema.

use std::collections::HashSet;

use super::reading::Quotes;
use super::words::{self, Stem};

/// The marks that make a value more than plain words.
const SYNTAX: &str = ":*=$<>|{[@#%+~^/\\";

/// What the schema and the samples so far have shown.
pub struct Shown {
    keys: HashSet<Stem>,
    /// A bit for each mark of `SYNTAX`, one for a date and one for a dotted name.
    syntax: u32,
}

impl Shown {
    pub fn new(names: &[Stem], syntax: u32) -> Self {
        // A sample call is often wrapped in these.
        let envelope =
            const { words::stems_of(["name", "arguments", "tool", "parameters", "http", "https"]) };
        Self {
            keys: names.iter().copied().chain(envelope).collect(),
            syntax,
        }
    }

    /// Whether `sample` has a key or a syntax that nothing before it had.
    pub fn adds(&mut self, sample: &str) -> bool {
        let before = (self.keys.len(), self.syntax);
        let is_code = |line: &&str| !line.starts_with("# ") && !line.starts_with("// ");
        for line in sample.lines().map(str::trim).filter(is_code) {
            self.add_line(line);
        }
        before != (self.keys.len(), self.syntax)
    }

    fn add_line(&mut self, sample: &str) {
        let (mut quotes, mut opened) = (Quotes::default(), 0);
        for (at, mark) in sample.char_indices().filter(|(_, mark)| *mark != '`') {
            let was_open = quotes.is_open();
            quotes.pass(sample, at, mark);
            match (was_open, quotes.is_open()) {
                (false, true) => opened = at + mark.len_utf8(),
                (true, false) => self.add_value(&sample[opened..at]),
                (false, false) if mark == '=' || mark == ':' => self.add_key(sample, at),
                _ => {}
            }
        }
    }

    fn add_key(&mut self, sample: &str, at: usize) {
        let before = &sample[sample.floor_char_boundary(at.saturating_sub(64))..at];
        let key = before.trim_end_matches(['"', '\'', ' ']);
        let is_caption = key.len() == before.len() && sample[at..].starts_with(": ");
        if !is_caption {
            let key = key
                .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next();
            self.keys.extend(words::stems(key.unwrap_or_default()));
        }
    }

    fn add_value(&mut self, value: &str) {
        if value.starts_with("http") {
            return;
        }
        for (bit, mark) in SYNTAX.chars().enumerate() {
            self.syntax |= u32::from(value.contains(mark)) << bit;
        }
        let is_date = matches!(
            value.as_bytes(),
            [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..]
        );
        let is_dotted = !value.contains(' ') && value.matches('.').nth(1).is_some();
        self.syntax |= (u32::from(is_date) | u32::from(is_dotted) << 1) << SYNTAX.len();
    }
}

/// The syntax of the values that a text quotes.
pub fn syntax_of(text: &str) -> u32 {
    let mut shown = Shown {
        keys: HashSet::new(),
        syntax: 0,
    };
    text.split('`')
        .skip(1)
        .step_by(2)
        .for_each(|value| shown.add_value(value));
    shown.adds(text);
    shown.syntax
}

/// Whether a block of code is a call of the tool `name`, or arguments as JSON.
pub fn is_call(block: &str, name: &str) -> bool {
    let name = name.rsplit("__").next().unwrap_or(name);
    let code = match block.strip_prefix("```") {
        Some(fenced) => fenced.split_once('\n').map_or(fenced, |(_, code)| code),
        None => block,
    };
    let code = code.trim_start();
    let is_call = |line: &str| {
        line.trim_start()
            .strip_prefix(name)
            .is_some_and(|it| it.starts_with('('))
    };
    code.starts_with('{') || code.lines().any(is_call)
}
