//! Name patterns. They ignore letter case, `*` crosses `/`, and a pattern always matches its own
//! text. One that starts with `!` takes what it matches out of the others.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A list of patterns for tool or model names. Cheap to clone; it serialises as its patterns.
#[derive(Clone, Default)]
pub struct Globs(Arc<Patterns>);

#[derive(Default)]
struct Patterns {
    written: Vec<String>,
    /// Built on first use, since a profile read back from the state store may never be matched
    /// against. The second set is of the names that are left out.
    compiled: OnceLock<[GlobSet; 2]>,
}

impl Globs {
    /// A pattern that is no valid glob matches only its own text.
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Arc::new(Patterns {
            written: patterns.into_iter().map(Into::into).collect(),
            compiled: OnceLock::new(),
        }))
    }

    /// Whether any pattern matches the whole name, in any letter case.
    pub fn matches(&self, name: &str) -> bool {
        if self.is_empty() {
            return false;
        }
        let [included, excluded] = self.0.compiled.get_or_init(|| {
            let all = || self.patterns().iter().map(String::as_str);
            [
                compile(all().filter(|it| !it.starts_with('!'))),
                compile(all().filter_map(|it| it.strip_prefix('!'))),
            ]
        });
        let is_match = |name: &str| included.is_match(name) && !excluded.is_match(name);
        if name.chars().any(char::is_uppercase) {
            is_match(&name.to_lowercase())
        } else {
            is_match(name)
        }
    }

    /// The patterns as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.0.written
    }

    /// Whether there is no pattern, so that nothing matches.
    pub fn is_empty(&self) -> bool {
        self.patterns().is_empty()
    }
}

pub(crate) fn parse(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(&pattern.to_lowercase())
        .backslash_escape(true)
        .build()
}

fn compile<'a>(patterns: impl Iterator<Item = &'a str>) -> GlobSet {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        // Real model names hold brackets, as in `sonnet[1m]`.
        let literal = pattern
            .contains(['[', '{'])
            .then(|| globset::escape(pattern));
        for glob in literal
            .as_deref()
            .into_iter()
            .chain([pattern])
            .filter_map(|text| parse(text).ok())
        {
            set.add(glob);
        }
    }
    set.build().unwrap_or_default()
}

pub(crate) fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?', '[', '{'])
}

/// Higher for a narrower pattern: an exact name beats any glob, then more fixed characters win.
pub(crate) fn specificity(pattern: &str) -> (bool, usize) {
    let mut inside_choice = false;
    let fixed = pattern.chars().filter(|c| {
        inside_choice = (inside_choice || matches!(c, '[' | '{')) && !matches!(c, ']' | '}');
        !inside_choice && !matches!(c, '*' | '?')
    });
    (!has_wildcard(pattern), fixed.count())
}

impl fmt::Debug for Globs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.patterns().fmt(f)
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns() == other.patterns()
    }
}

impl Serialize for Globs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.patterns().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Self::new)
    }
}

impl JsonSchema for Globs {
    fn schema_name() -> Cow<'static, str> {
        "Globs".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "array", "items": { "type": "string", "format": "glob" } })
    }
}
