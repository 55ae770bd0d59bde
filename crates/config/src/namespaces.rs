//! The namespaces that a user assigns to tools.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::file::named::Named;
use crate::globs::{Globs, has_wildcard, specificity};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Mapping {
    One(String),
    Tools(Globs),
}

/// Rules from tool names to namespaces, the most specific first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamespaceMappings(Vec<(Globs, String)>);

impl NamespaceMappings {
    /// The namespace configured for a tool, if there is one.
    pub fn namespace_of(&self, tool: &str) -> Option<String> {
        self.0
            .iter()
            .find(|(tools, _)| tools.matches(tool))
            .map(|(_, namespace)| namespace.clone())
    }

    pub(crate) fn new(written: &Named<Mapping>) -> Self {
        let mut rules: Vec<(String, &str)> = Vec::new();
        for (key, mapping) in written.iter() {
            match mapping {
                Mapping::Tools(tools) => {
                    rules.extend(tools.patterns().iter().map(|glob| (glob.clone(), key)))
                }
                Mapping::One(namespace) if has_wildcard(key) => {
                    rules.push((key.to_owned(), namespace))
                }
                // No namespace holds a wildcard, so this is a list of one written without brackets.
                Mapping::One(glob) if has_wildcard(glob) => rules.push((glob.clone(), key)),
                Mapping::One(namespace) => rules.push((format!("{key}*"), namespace)),
            }
        }
        rules.sort_by_key(|(pattern, _)| Reverse(specificity(pattern)));
        Self(
            rules
                .into_iter()
                .map(|(pattern, namespace)| (Globs::new([pattern]), namespace.to_owned()))
                .collect(),
        )
    }
}
