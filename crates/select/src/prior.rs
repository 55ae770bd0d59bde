//! How likely each tool is to be wanted before a word of the request is read.
//!
//! People ask for a server's entry points: tools with plain names that take a query or run
//! anything, and need no identifier that only another call gives.

use std::collections::HashMap;

use serde_json::Value;

use crate::effect::{DESTROYING, READING, RUNNING};
use crate::words::{Term, each_term, hash, head, spaced};

/// In log odds, fitted to the selection rows of `docs/evaluation.md`.
const RUNS: f32 = 1.0;
const TAKES_QUERY: f32 = 0.4;
const DESTROYS: f32 = -1.25;
/// For the logarithm of the number of its parameters, and of its family's tools.
const PARAMETERS: f32 = 0.45;
const FAMILY_SIZE: f32 = -0.6;
/// For each word of its name, and each identifier, that most of its family lacks.
const OWN_WORD: f32 = -0.45;
const OWN_IDENTIFIER: f32 = -0.25;

const MOST_WORDS: usize = 5;
const MOST_IDENTIFIERS: usize = 2;
/// Tools with no family count as members of one this large.
const LOOSE_FAMILY: usize = 8;
const NAME_BYTES: usize = 128;

const QUERIES: [&str; 6] = ["query", "sql", "jql", "command", "q", "filter"];
const IDENTIFIERS: [&str; 8] = ["id", "ids", "uuid", "guid", "key", "number", "sha", "ref"];

/// What a tool's name and schema show of its kind.
#[derive(Debug, Clone)]
pub(crate) struct Traits {
    /// The words of its name, in order.
    words: Vec<Term>,
    /// The first letters of each two neighbours among those, as in `pr` for `pull_request`.
    pub(crate) initials: Vec<[u8; 2]>,
    pub(crate) reads: bool,
    /// Whether it requires the number of something.
    pub(crate) takes_number: bool,
    /// The hashes of the required parameters that identify something.
    identifiers: Vec<u64>,
    /// The part of its prior that does not depend on its family.
    own_odds: f32,
}

impl Traits {
    /// `name` is without a server's prefix.
    pub(crate) fn of(name: &str, schema: &Value) -> Traits {
        let name = spaced(head(name, NAME_BYTES)).to_lowercase();
        let mut words = Vec::new();
        each_term(&name, |term| words.push(term));
        let has = |verbs: &[Term]| words.iter().any(|word| verbs.contains(word));
        let letters = Vec::from_iter(name.split(' ').filter_map(|word| word.bytes().next()));

        let parameters = schema["properties"].as_object().into_iter().flatten();
        let is_query = |name: &str| QUERIES.iter().any(|it| it.eq_ignore_ascii_case(name));
        let takes_query = parameters.clone().any(|(name, _)| is_query(name));
        let required = schema["required"].as_array().into_iter().flatten();
        let identifiers = required
            .filter_map(Value::as_str)
            .filter(|it| identifies(it));
        let is_number = |name: &str| {
            let kind = schema["properties"][name]["type"].as_str();
            matches!(kind, Some("integer" | "number"))
        };
        Traits {
            initials: letters.windows(2).map(|it| [it[0], it[1]]).collect(),
            reads: has(&READING),
            takes_number: identifiers.clone().any(is_number),
            identifiers: identifiers.take(MOST_WORDS).map(hash).collect(),
            own_odds: RUNS * f32::from(has(&RUNNING))
                + DESTROYS * f32::from(has(&DESTROYING))
                + TAKES_QUERY * f32::from(takes_query)
                + PARAMETERS * (parameters.count() as f32).ln_1p(),
            words,
        }
    }

    pub(crate) fn weight(&self) -> usize {
        size_of_val(&*self.words) + size_of_val(&*self.initials) + size_of_val(&*self.identifiers)
    }
}

fn identifies(parameter: &str) -> bool {
    let words = spaced(head(parameter, NAME_BYTES)).to_lowercase();
    IDENTIFIERS.contains(&words.rsplit(' ').next().unwrap_or_default())
}

/// The log odds of each of `tools`, which are in these `families`.
pub(crate) fn priors(tools: &[&Traits], families: &[usize]) -> Vec<f32> {
    let (mut sizes, mut users) = (vec![0; tools.len()], HashMap::<_, usize>::new());
    for (traits, &family) in tools.iter().zip(families) {
        sizes[family] += 1;
        for &key in traits.words.iter().chain(&traits.identifiers) {
            *users.entry((family, key)).or_default() += 1;
        }
    }
    let loose = sizes.iter().filter(|size| **size == 1).count();
    let prior = |(traits, &family): (&&Traits, &usize)| {
        let size = sizes[family];
        // How many of `keys` fewer than these tenths of the family have.
        let own = |keys: &[u64], tenths: usize| {
            let is_own = |key: &&u64| size == 1 || 10 * users[&(family, **key)] < tenths * size;
            keys.iter().filter(is_own).count()
        };
        let size = if size == 1 {
            loose.min(LOOSE_FAMILY)
        } else {
            size
        };
        traits.own_odds
            + FAMILY_SIZE * (size as f32).ln()
            + OWN_WORD * own(&traits.words, 9).min(MOST_WORDS) as f32
            + OWN_IDENTIFIER * own(&traits.identifiers, 4).min(MOST_IDENTIFIERS) as f32
    };
    tools.iter().zip(families).map(prior).collect()
}
