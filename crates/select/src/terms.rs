//! What ranking needs to know about one tool, whatever catalogue it is in.

use std::sync::OnceLock;

use serde_json::Value;

use crate::identifier::Identifier;
use crate::lexicon::Meaning;
use crate::namespaces::without_mcp;
use crate::prior::Traits;
use crate::words::{Term, each_term, head, mentions, spaced};

/// How much of each field is read, in bytes.
const FIELD_BYTES: usize = 16 << 10;
/// A larger schema is not parsed, and its start is read as plain text.
const SCHEMA_BYTES: usize = 1 << 20;
/// How much of the description is kept: room for a shared preamble and the text to embed.
const KEPT_BYTES: usize = 1024;
const NAME_BYTES: usize = 256;
const EMBEDDED_PARAMETERS: usize = 8;
const MOST_IDENTIFIERS: usize = 4;

/// The name, the description, and the parameters' names, descriptions and allowed values.
pub(crate) const FIELDS: usize = 5;
pub(crate) const NAME: usize = 0;
pub(crate) const DESCRIPTION: usize = 1;

/// One tool's words, counted. Worth caching: making it is most of the work of indexing.
#[derive(Debug, Clone)]
pub struct Terms {
    pub(crate) name: String,
    /// The start of the description.
    pub(crate) description: String,
    /// The first parameters' names, as words.
    parameters: String,
    /// Sorted by term: how often it occurs in each field.
    pub(crate) counts: Vec<(Term, [u8; FIELDS])>,
    pub(crate) lengths: [u32; FIELDS],
    /// What the descriptions say that may be another tool's name.
    pub(crate) mentions: Vec<u64>,
    pub(crate) identifiers: Vec<Identifier>,
    pub(crate) traits: Traits,
    /// What it means after a preamble of this length, which is that of its first catalogue.
    meaning: OnceLock<(usize, Meaning)>,
}

/// The text of a schema, by field.
#[derive(Default)]
struct Schema<'a> {
    names: Vec<&'a str>,
    descriptions: Vec<&'a str>,
    values: Vec<&'a str>,
}

impl Terms {
    /// Reads a tool. `parameters` is its schema as JSON; anything else is read as plain text.
    pub fn of(name: &str, description: &str, parameters: &str) -> Terms {
        let parsed = (parameters.len() <= SCHEMA_BYTES)
            .then(|| serde_json::from_str(parameters).ok())
            .flatten();
        let mut schema = Schema::default();
        match &parsed {
            Some(value) => schema.gather(value),
            None => schema.descriptions.push(head(parameters, FIELD_BYTES)),
        }
        let [names, descriptions, values] =
            [&schema.names, &schema.descriptions, &schema.values].map(|x| x.join(" "));
        let fields = [
            without_mcp(name),
            description,
            &names,
            &descriptions,
            &values,
        ]
        .map(|x| head(x, FIELD_BYTES));

        let mut occurrences = Vec::new();
        for (field, text) in fields.iter().enumerate() {
            each_term(text, |term| occurrences.push((term, field)));
        }
        occurrences.sort_unstable_by_key(|&(term, _)| term);
        let mut lengths = [0; FIELDS];
        let count = |same: &[(Term, usize)]| {
            let mut counts = [0_u8; FIELDS];
            for &(_, field) in same {
                counts[field] = counts[field].saturating_add(1);
                lengths[field] += 1;
            }
            (same[0].0, counts)
        };
        let counts = occurrences.chunk_by(|a, b| a.0 == b.0).map(count).collect();

        let first_names = schema
            .names
            .iter()
            .take(EMBEDDED_PARAMETERS)
            .map(|name| spaced(head(name, NAME_BYTES)));
        let required = parsed.iter().filter_map(|it| it["required"].as_array());
        let identifiers = required
            .flatten()
            .filter_map(|name| Identifier::of(name.as_str()?));
        Terms {
            traits: Traits::of(own_name(name), parsed.as_ref().unwrap_or(&Value::Null)),
            meaning: OnceLock::new(),
            identifiers: identifiers.take(MOST_IDENTIFIERS).collect(),
            name: name.to_owned(),
            description: head(description.trim(), KEPT_BYTES).to_owned(),
            parameters: first_names.collect::<Vec<_>>().join(", "),
            counts,
            lengths,
            mentions: mentions(&[fields[1], fields[3]].join(" ")),
        }
    }

    fn counts_of(&self, term: Term) -> Option<[u8; FIELDS]> {
        let found = self.counts.binary_search_by_key(&term, |(term, _)| *term);
        found.ok().map(|at| self.counts[at].1)
    }

    pub(crate) fn has(&self, term: Term) -> bool {
        self.counts_of(term).is_some()
    }

    /// Whether one of `terms` is in that field.
    pub(crate) fn has_any(&self, field: usize, terms: &[Term]) -> bool {
        let mut counts = terms.iter().filter_map(|&term| self.counts_of(term));
        counts.any(|counts| counts[field] > 0)
    }

    /// The memory that this holds, in bytes.
    pub fn weight(&self) -> usize {
        let text = self.name.len() + self.description.len() + self.parameters.len();
        size_of::<Terms>()
            + text
            + size_of_val(&*self.counts)
            + size_of_val(&*self.mentions)
            + size_of_val(&*self.identifiers)
            + self.traits.weight()
    }

    /// What it does, where its description's first `preamble` bytes are shared with other tools.
    pub(crate) fn meaning(&self, preamble: usize) -> Meaning {
        let read = || {
            let name = Meaning::of(head(own_name(&self.name), NAME_BYTES));
            Meaning::of(&self.embedding_text(preamble)).plus(1.0, &name)
        };
        match self.meaning.get_or_init(|| (preamble, read())) {
            (known, meaning) if *known == preamble => meaning.clone(),
            _ => read(),
        }
    }

    /// The text to embed. The description's first `preamble` bytes are shared with other tools and
    /// would blur it.
    pub(crate) fn embedding_text(&self, preamble: usize) -> String {
        const DESCRIPTION_BYTES: usize = 320;
        let name = spaced(head(without_mcp(&self.name), NAME_BYTES));
        let description = head(
            self.description.get(preamble..).unwrap_or_default(),
            DESCRIPTION_BYTES,
        );
        match self.parameters.as_str() {
            "" => format!("{name}: {description}"),
            parameters => format!("{name}: {description} ({parameters})"),
        }
    }
}

/// A name without the server that an MCP client puts before it.
pub(crate) fn own_name(name: &str) -> &str {
    name.rsplit("__").next().unwrap_or(name)
}

impl<'a> Schema<'a> {
    /// The JSON parser's depth limit bounds the recursion.
    fn gather(&mut self, schema: &'a Value) {
        if let Value::Array(schemas) = schema {
            schemas.iter().for_each(|schema| self.gather(schema));
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("properties", Value::Object(properties)) => {
                    self.names.extend(properties.keys().map(String::as_str));
                    properties
                        .values()
                        .for_each(|property| self.gather(property));
                }
                ("description", Value::String(text)) => self.descriptions.push(text),
                ("const", Value::String(text)) => self.values.push(text),
                ("enum", Value::Array(values)) => {
                    self.values.extend(values.iter().filter_map(Value::as_str))
                }
                _ => self.gather(value),
            }
        }
    }
}
