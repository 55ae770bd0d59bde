//! A client's arguments, of which only the few options that say where requests go are understood.

use std::{ffi::OsString, ops::Range};

#[derive(Default)]
pub struct Arguments(pub Vec<OsString>);

impl Arguments {
    /// Those before any `--`.
    fn options(&self) -> impl Iterator<Item = (usize, &str)> {
        let texts = self.0.iter().map(|it| it.to_str().unwrap_or_default());
        texts.take_while(|it| *it != "--").enumerate()
    }

    /// Each use of an option, written `--name value`, `--name=value` or `-nvalue`, with its place.
    fn uses(&self, names: &[&str]) -> Vec<(Range<usize>, &str)> {
        let read = |at: usize, text, name: &str| match str::strip_prefix(text, name)? {
            "" => Some((at..at + 2, self.0.get(at + 1)?.to_str()?)),
            rest => {
                let joined = rest.strip_prefix('=').or((name.len() == 2).then_some(rest));
                Some((at..at + 1, joined?))
            }
        };
        let uses = self
            .options()
            .filter_map(|(at, text)| names.iter().find_map(|name| read(at, text, name)));
        uses.collect()
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options()
            .any(|(_, text)| names.contains(&text.split('=').next().unwrap_or(text)))
    }

    pub fn values(&self, names: &[&str]) -> Vec<&str> {
        self.uses(names).into_iter().map(|(_, it)| it).collect()
    }

    /// The last one, which is the one that counts.
    pub fn value(&self, names: &[&str]) -> Option<&str> {
        self.values(names).pop()
    }

    /// Adds a use of an option after the last one, or else first. Some parsers let a subcommand's
    /// uses replace all earlier ones.
    pub fn add(&mut self, names: &[&str], value: impl Into<OsString>) {
        let at = self.uses(names).pop().map_or(0, |(place, _)| place.end);
        self.put(at..at, names, value.into());
    }

    /// Replaces the last use of an option, or else adds one.
    pub fn set(&mut self, names: &[&str], value: impl Into<OsString>) {
        let place = self.uses(names).pop().map_or(0..0, |(place, _)| place);
        self.put(place, names, value.into());
    }

    /// Adds an option after all the others.
    pub fn push(&mut self, name: &str, value: impl Into<OsString>) {
        let end = self
            .0
            .iter()
            .position(|it| it == "--")
            .unwrap_or(self.0.len());
        self.put(end..end, &[name], value.into());
    }

    /// Removes every use of an option.
    pub fn remove(&mut self, names: &[&str]) {
        while let Some((place, _)) = self.uses(names).pop() {
            self.0.drain(place);
        }
    }

    fn put(&mut self, place: Range<usize>, names: &[&str], value: OsString) {
        let name = names.first().map(OsString::from);
        self.0.splice(place, name.into_iter().chain([value]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: [&str; 2] = ["--config", "-c"];

    fn of(line: &str) -> Arguments {
        Arguments(line.split(' ').map(Into::into).collect())
    }

    #[test]
    fn an_option_is_read_in_every_spelling_until_two_dashes() {
        let arguments = of("-c a --config=b --configure x -cd exec --config e -- -c f");
        assert_eq!(arguments.values(&CONFIG), ["a", "b", "d", "e"]);
        assert_eq!(of("exec -c").value(&CONFIG), None);
    }

    #[test]
    fn a_new_use_goes_where_it_wins() {
        for (line, added) in [
            ("exec hello", "--config new exec hello"),
            ("exec -c a hello", "exec -c a --config new hello"),
        ] {
            let mut arguments = of(line);
            arguments.add(&CONFIG, "new");
            assert_eq!(arguments.0, of(added).0);
        }
    }
}
