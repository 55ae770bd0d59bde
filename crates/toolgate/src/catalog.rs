//! A client's `tools`, read once and shared by every request that sends the same bytes.

mod cache;
mod compiled;
mod finder;

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use toolgate_compress::{Validator, compact, count_tokens};
use toolgate_select::Terms;
use toolgate_wire::{Api, Definition, Json, Marker};

pub use cache::{Catalogs, Source};
pub use compiled::{Compiled, Entry, Shrunk};
pub use finder::Finder;

/// A hash that resists collisions, since clients choose what is hashed.
pub type Digest = [u8; 32];

/// The tools of a request, as the client sent them. A tool is known by its position here.
pub struct Catalog {
    pub api: Api,
    pub raw: Json,
    pub tools: Vec<Arc<Tool>>,
    /// The cache markers, each with the position of its tool, in order.
    pub markers: Vec<(usize, Marker)>,
    pub tokens: u32,
    pub roster: Arc<Roster>,
    pub id: Digest,
    by_name: HashMap<String, usize>,
}

/// One tool as it came, with what is derived from it alone. Catalogues that have the tool in common share it.
pub struct Tool {
    pub definition: Definition,
    pub tokens: u32,
    digest: Digest,
    validator: OnceLock<Validator>,
    terms: OnceLock<Arc<Terms>>,
}

/// Enough of a catalogue to tell later which of its tools changed. It does not depend on their order.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    /// A hash of the names alone.
    pub family: u64,
    /// A hash of `tools`.
    pub version: u64,
    /// A hash of each tool's name and one of its definition, sorted.
    tools: Vec<(u32, u32)>,
}

impl Tool {
    fn new(mut definition: Definition, digest: Digest) -> Tool {
        definition.detach();
        let tokens = tokens_in_list(&compact(&definition.raw.text()));
        Tool {
            definition,
            tokens,
            digest,
            validator: OnceLock::new(),
            terms: OnceLock::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn description(&self) -> &str {
        self.definition
            .function
            .as_ref()
            .and_then(|function| function.description.as_deref())
            .unwrap_or_default()
    }

    /// The client's own schema.
    pub fn parameters(&self) -> Option<&str> {
        std::str::from_utf8(
            self.definition
                .function
                .as_ref()?
                .parameters
                .as_ref()?
                .bytes(),
        )
        .ok()
    }

    /// Checks arguments against the client's own schema.
    pub fn validator(&self) -> &Validator {
        self.validator
            .get_or_init(|| Validator::new(self.parameters()))
    }

    fn terms(&self) -> Arc<Terms> {
        let read = || {
            Arc::new(Terms::of(
                self.name(),
                self.description(),
                self.parameters().unwrap_or_default(),
            ))
        };
        self.terms.get_or_init(read).clone()
    }

    /// The memory that it takes, with an allowance for what is derived later.
    fn weight(&self) -> usize {
        512 + 5 * self.definition.raw.bytes().len()
    }

    fn roster_entry(&self) -> (u32, u32) {
        (
            short_hash(blake3::hash(self.name().as_bytes()).as_bytes()) as u32,
            short_hash(&self.digest) as u32,
        )
    }
}

impl Catalog {
    fn new(
        api: Api,
        raw: Json,
        id: Digest,
        tool: impl Fn(Definition, Digest) -> Arc<Tool>,
    ) -> Catalog {
        let (mut tools, mut markers, mut by_name) = (Vec::new(), Vec::new(), HashMap::new());
        let mut shell = (None, Digest::default());
        for (position, mut definition) in Definition::read_all(api, &raw).into_iter().enumerate() {
            markers.extend(definition.marker.take().map(|marker| (position, marker)));
            by_name.entry(definition.name.clone()).or_insert(position);
            // Members of one namespace come together and share its shell, which is hashed once.
            let bytes = definition
                .namespace
                .as_ref()
                .map(|namespace| &namespace.shell.bytes()[..]);
            if bytes.map(<[u8]>::as_ptr)
                != shell.0.as_ref().map(|known: &Json| known.bytes().as_ptr())
            {
                shell = (
                    definition.namespace.as_ref().map(|it| it.shell.clone()),
                    bytes.map(|it| digest([it])).unwrap_or_default(),
                );
            }
            let digest = digest([api.as_str().as_bytes(), &shell.1, definition.raw.bytes()]);
            tools.push(tool(definition, digest));
        }
        let roster = Arc::new(Roster::of(&tools));
        let mut catalog = Catalog {
            api,
            raw,
            tools,
            markers,
            tokens: 0,
            roster,
            id,
            by_name,
        };
        let own = catalog
            .tools
            .iter()
            .fold(0_u32, |sum, tool| sum.saturating_add(tool.tokens));
        catalog.tokens = own.saturating_add(catalog.framing_tokens(0..catalog.tools.len()));
        catalog
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied().filter(|_| !name.is_empty())
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(self.position(name)?).map(Arc::as_ref)
    }

    /// The tokens that a list of these tools takes beyond the tools themselves: its bracket and namespaces.
    pub fn framing_tokens(&self, listed: impl Iterator<Item = usize>) -> u32 {
        let mut seen = HashSet::new();
        let namespaces =
            listed.filter_map(|tool| self.tools.get(tool)?.definition.namespace.as_ref());
        let shells = namespaces.filter(|namespace| seen.insert(&namespace.name));
        shells
            .map(|namespace| tokens_in_list(&compact(&namespace.shell.text())))
            .fold(1, u32::saturating_add)
    }

    /// The tools that `earlier` lacks, and those that it has in another form.
    pub fn changes_since(&self, earlier: &Roster) -> (Vec<usize>, Vec<usize>) {
        let (mut joined, mut changed) = (Vec::new(), Vec::new());
        if earlier.version != self.roster.version {
            for (position, entry) in self
                .tools
                .iter()
                .map(|tool| tool.roster_entry())
                .enumerate()
            {
                if earlier
                    .tools
                    .binary_search_by_key(&entry.0, |known| known.0)
                    .is_err()
                {
                    joined.push(position);
                } else if earlier.tools.binary_search(&entry).is_err() {
                    changed.push(position);
                }
            }
        }
        (joined, changed)
    }
}

impl Roster {
    fn of(tools: &[Arc<Tool>]) -> Roster {
        let mut tools: Vec<(u32, u32)> = tools.iter().map(|tool| tool.roster_entry()).collect();
        tools.sort_unstable();
        let names: Vec<u8> = tools.iter().flat_map(|tool| tool.0.to_le_bytes()).collect();
        let definitions: Vec<u8> = tools.iter().flat_map(|tool| tool.1.to_le_bytes()).collect();
        let hash = |bytes: &[u8]| short_hash(&digest([bytes]));
        Roster {
            family: hash(&names),
            version: hash(&definitions),
            tools,
        }
    }

    pub fn weight(&self) -> usize {
        size_of_val(self.tools.as_slice())
    }
}

/// A hash of several parts, in which no two lists of parts look alike.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher
            .update(&(part.len() as u64).to_le_bytes())
            .update(part);
    }
    hasher.finalize().into()
}

pub fn short_hash(digest: &Digest) -> u64 {
    digest
        .first_chunk()
        .map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

pub fn tokens(text: &str) -> u32 {
    u32::try_from(count_tokens(text)).unwrap_or(u32::MAX)
}

/// The tokens that a tool adds to a JSON array. A tokenizer merges the brackets that close one tool with those that
/// open the next, so each is counted up to the next one's first key; the counts then add up to the array's.
pub fn tokens_in_list(json: &str) -> u32 {
    let json = &*without_unicode_escapes(json);
    json.strip_prefix("{\"")
        .map_or_else(|| tokens(json), |rest| tokens(&format!("{rest},{{\"")))
}

/// JSON as a provider reads it. Python escapes every character outside ASCII, and no model is billed for that.
fn without_unicode_escapes(json: &str) -> Cow<'_, str> {
    if !json.contains("\\u") {
        return json.into();
    }
    let (mut plain, mut rest) = (String::with_capacity(json.len()), json);
    let unit = |text: &str| {
        u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16)
            .ok()
            .filter(|unit| *unit >= 0x20)
    };
    while let Some((before, escape)) = rest.find('\\').and_then(|at| rest.split_at_checked(at)) {
        plain.push_str(before);
        let units: Vec<u16> = (0..)
            .map_while(|position| unit(escape.get(6 * position..)?))
            .collect();
        let length = if units.is_empty() {
            escape.ceil_char_boundary(2)
        } else {
            6 * units.len()
        };
        let (read, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
        plain.push_str(&if units.is_empty() {
            read.into()
        } else {
            String::from_utf16_lossy(&units)
        });
        rest = after;
    }
    (plain + rest).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_characters_count_as_the_characters_that_they_are() {
        assert_eq!(
            tokens_in_list(r#"{"a":"\u8aac\u660e \ud83d\ude00"}"#),
            tokens_in_list(r#"{"a":"説明 😀"}"#)
        );
        assert_eq!(
            without_unicode_escapes(r#"\\u00e9 \n \u000a \u00e9"#),
            r#"\\u00e9 \n \u000a é"#
        );
    }
}
