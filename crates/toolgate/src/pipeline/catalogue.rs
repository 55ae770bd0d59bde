//! A client's `tools`, read once and shared by every request that sends the same bytes.

mod cache;
mod compiled;
mod finder;
mod in_use;
mod notes;
mod source;

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use toolgate_compress::{Validator, compact};
use toolgate_select::Terms;
use toolgate_tokens::count_tokens;
use toolgate_wire::{Api, Definition, Json, Marker};

pub use cache::Catalogues;
pub use compiled::{Compiled, Shrunk};
pub use finder::Finder;
pub use notes::Notes;
pub use source::Source;

use crate::store::{Caller, Digest, ToolHashes, digest, short_hash};

/// The tools of a request, as the client sent them. A tool is known by its position here.
pub struct Catalogue {
    pub api: Api,
    pub raw: Json,
    pub tools: Vec<Arc<Tool>>,
    /// The cache markers, each with the position of its tool, in order.
    pub markers: Vec<(usize, Marker)>,
    pub tokens: u32,
    pub hashes: Arc<ToolHashes>,
    pub id: Digest,
    /// Whether it is from a history, where no tool is still deferred.
    is_loaded: bool,
    by_name: HashMap<String, usize>,
}

/// One tool as it came, with what is derived from it alone. Catalogues that have the tool in common
/// share it.
pub struct Tool {
    pub definition: Definition,
    pub tokens: u32,
    digest: Digest,
    validator: OnceLock<Validator>,
    terms: OnceLock<Arc<Terms>>,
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

    fn hashes(&self) -> (u32, u32) {
        (
            short_hash(blake3::hash(self.name().as_bytes()).as_bytes()) as u32,
            short_hash(&self.digest) as u32,
        )
    }
}

impl Catalogue {
    fn new(
        api: Api,
        raw: Json,
        id: Digest,
        tool: impl Fn(Definition, Digest) -> Arc<Tool>,
    ) -> Catalogue {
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
        let hashes = Arc::new(ToolHashes::new(
            tools.iter().map(|tool| tool.hashes()).collect(),
        ));
        let mut catalogue = Catalogue {
            api,
            raw,
            tools,
            markers,
            tokens: 0,
            hashes,
            id,
            is_loaded: false,
            by_name,
        };
        let own = catalogue
            .tools
            .iter()
            .fold(0_u32, |sum, tool| sum.saturating_add(tool.tokens));
        catalogue.tokens = own.saturating_add(catalogue.framing_tokens(0..catalogue.tools.len()));
        catalogue
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied().filter(|_| !name.is_empty())
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(self.position(name)?).map(Arc::as_ref)
    }

    /// The tokens that a list of these tools takes beyond the tools themselves: its bracket and
    /// namespaces.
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
    pub fn changes_since(&self, earlier: &ToolHashes) -> (Vec<usize>, Vec<usize>) {
        let (mut joined, mut changed) = (Vec::new(), Vec::new());
        if earlier.version == self.hashes.version {
            return (joined, changed);
        }
        for (position, tool) in self.tools.iter().enumerate() {
            let hashes = tool.hashes();
            if !earlier.has_name(hashes.0) {
                joined.push(position);
            } else if !earlier.has(hashes) {
                changed.push(position);
            }
        }
        (joined, changed)
    }

    /// The tools that `caller` changes from request to request, in the order of their names.
    pub fn volatile_tools(&self, caller: &Caller) -> Vec<String> {
        let Some(last) = caller.last_sent(&self.hashes) else {
            return Vec::new();
        };
        let mut names = last.volatile.clone();
        for tool in self.changes_since(&last.tools).1 {
            names.push(self.tools[tool].name().to_owned());
        }
        names.sort_unstable();
        names.dedup();
        names
    }
}

pub fn tokens(text: &str) -> u32 {
    u32::try_from(count_tokens(text)).unwrap_or(u32::MAX)
}

/// The tokens that a tool adds to a JSON array. A tokenizer merges the brackets that close one tool
/// with those that open the next, so each is counted up to the next one's first key; the counts
/// then add up to the array's.
pub fn tokens_in_list(json: &str) -> u32 {
    let json = &*without_unicode_escapes(json);
    json.strip_prefix("{\"")
        .map_or_else(|| tokens(json), |rest| tokens(&format!("{rest},{{\"")))
}

/// JSON as a provider reads it. Python escapes every character outside ASCII, and no model is
/// billed for that.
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
