//! The tool descriptions that a model has written.
//!
//! A catalogue switches to them only when all are written, and only in new conversations.

use std::{collections::BTreeMap, sync::Arc};

use moka::sync::Cache;
use toolgate_config::{DescriptionWriter, Profile};

use super::{Compiled, Tool};
use crate::{
    cache,
    store::{Digest, digest},
};

/// A description this short is not worth a request.
const MIN_CHARS: usize = 60;

pub struct Descriptions {
    texts: Cache<String, String>,
    profiles: Cache<Digest, Arc<Profile>>,
}

/// A tool that has no written description yet, and the key to file one under.
pub struct Unwritten {
    pub key: String,
    pub tool: Arc<Tool>,
}

impl Default for Descriptions {
    fn default() -> Descriptions {
        Descriptions {
            texts: cache::counted(50_000).build(),
            profiles: cache::counted(64).build(),
        }
    }
}

/// The tools that are to get a written description.
fn wanted(model: &DescriptionWriter, compiled: &Compiled) -> Vec<Unwritten> {
    let mut wanted = Vec::new();
    for &position in &compiled.order {
        let (tool, entry) = (
            &compiled.catalogue.tools[position],
            &compiled.tools[position],
        );
        let has_one = compiled
            .profile
            .recipe
            .descriptions
            .contains_key(tool.name());
        if !entry.shrunk.parts.preserve && !has_one && tool.description().len() >= MIN_CHARS {
            let parts = [&model.model, tool.name(), tool.description()].map(str::as_bytes);
            let key = blake3::Hash::from(digest(parts)).to_hex().to_string();
            wanted.push(Unwritten {
                key,
                tool: tool.clone(),
            });
        }
    }
    wanted
}

impl Descriptions {
    /// The profile of `compiled` with every description written, if all are.
    pub fn profile(&self, model: &DescriptionWriter, compiled: &Compiled) -> Option<Arc<Profile>> {
        let (catalogue, profile) = (&compiled.catalogue, &compiled.profile);
        let key = digest([
            &catalogue.id[..],
            &profile.fingerprint(),
            model.model.as_bytes(),
        ]);
        if let Some(written) = self.profiles.get(&key) {
            return Some(written);
        }
        let mut texts = BTreeMap::new();
        for Unwritten { key, tool } in wanted(model, compiled) {
            texts.insert(tool.name().to_owned(), self.texts.get(&key)?);
        }
        let written = Arc::new(profile.with_descriptions(texts));
        self.profiles.insert(key, written.clone());
        Some(written)
    }

    pub fn unwritten(&self, model: &DescriptionWriter, compiled: &Compiled) -> Vec<Unwritten> {
        let mut tools = wanted(model, compiled);
        tools.retain(|tool| !self.texts.contains_key(&tool.key));
        tools
    }

    pub fn insert(&self, key: String, text: String) {
        self.texts.insert(key, text);
    }
}
