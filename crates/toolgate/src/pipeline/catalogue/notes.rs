//! The tools of one list with their common text stated once.
//!
//! A note is right only beside the tool that defines it, so notes belong to a list and not to a
//! tool. Whatever is sent apart from any list has its whole text.

use std::{collections::HashMap, sync::Arc};

use moka::sync::Cache;
use toolgate_compress::{Cut, Form, share_text};
use toolgate_config::Profile;

use super::{Catalogue, Shrunk, in_use::InUse, shrunk::Entry};
use crate::{
    cache,
    store::{Digest, digest},
};

const SHARING_BYTES: usize = 24 << 20;

/// What sharing made of each tool of a list, by its place there. `None` if it is unchanged.
type Sharing = Arc<[Option<Noted>]>;

struct Noted {
    shrunk: Arc<Shrunk>,
    cuts: Vec<Cut>,
}

/// What sharing has made of recent lists.
pub(super) struct SharingCache {
    lists: Cache<Digest, Sharing>,
    /// A list with one changed tool has most of the same notes.
    noted: InUse<Shrunk>,
}

impl SharingCache {
    pub fn new() -> SharingCache {
        let weight = |it: &_| weight(it).min(SHARING_BYTES / 4 * 3);
        SharingCache {
            lists: cache::weighed(SHARING_BYTES, weight).build(),
            noted: InUse::new(),
        }
    }
}

fn weight(sharing: &Sharing) -> usize {
    let noted = sharing.iter().flatten();
    let cuts = |it: &Noted| it.cuts.iter().map(|cut| 64 + cut.text.len()).sum::<usize>();
    size_of_val(&**sharing) + noted.map(|it| it.shrunk.weight() + cuts(it)).sum::<usize>()
}

/// Each tool of a catalogue as one list sends it.
pub struct Notes<'c> {
    entries: &'c [Entry],
    sharing: Sharing,
    /// The place in the list of each tool that sharing changed.
    places: HashMap<usize, usize>,
}

impl<'c> Notes<'c> {
    pub(super) fn new(
        catalogue: &Catalogue,
        entries: &'c [Entry],
        profile: &Profile,
        sharings: &SharingCache,
        tools: impl IntoIterator<Item = usize>,
        form: Form,
    ) -> Notes<'c> {
        let recipe = &profile.recipe;
        // A list in the history would use the labels of the opening's list for other notes.
        let shares = recipe.truncate.is_some() && recipe.dedupe && !catalogue.is_loaded;
        // A provider leaves a deferred tool out of the prompt, and may use either of two namesakes.
        let takes_part = |tool: &usize| shares && !entries[*tool].is_fixed;
        let tools: Vec<usize> = tools.into_iter().filter(takes_part).collect();
        if tools.is_empty() {
            return Notes {
                entries,
                sharing: Sharing::default(),
                places: HashMap::new(),
            };
        }
        let keys = tools.iter().map(|&tool| &entries[tool].key[..]);
        let setting = match form {
            Form::Definitions => usize::MAX,
            Form::Signatures => usize::MAX - 1,
            Form::Turn(number) => number,
        }
        .to_le_bytes();
        let key = digest(keys.chain([&setting[..], &profile.fingerprint()]));
        let share = || share(catalogue, entries, profile, &tools, form, &sharings.noted);
        let sharing = sharings.lists.entry(key).or_insert_with(share);
        if sharing.is_fresh() {
            sharings.lists.run_pending_tasks();
        }
        let sharing = sharing.into_value();
        let places = tools.into_iter().zip(0..);
        Notes {
            entries,
            places: places.filter(|(_, at)| sharing[*at].is_some()).collect(),
            sharing,
        }
    }

    fn noted(&self, tool: usize) -> Option<&Noted> {
        self.sharing[*self.places.get(&tool)?].as_ref()
    }

    pub fn shrunk(&self, tool: usize) -> &Shrunk {
        match self.noted(tool) {
            Some(noted) => &noted.shrunk,
            None => &self.entries[tool].shrunk,
        }
    }

    /// Whether it takes a tenth or more off the tools that it was made for.
    pub(super) fn saves_much(&self, tools: &[usize]) -> bool {
        let whole: u64 = tools
            .iter()
            .map(|&it| u64::from(self.entries[it].shrunk.tokens))
            .sum();
        let noted: u64 = tools
            .iter()
            .map(|&it| u64::from(self.shrunk(it).tokens))
            .sum();
        10 * noted < 9 * whole
    }

    /// The passages that the tool only refers to.
    pub fn cuts(&self, tool: usize) -> &[Cut] {
        self.noted(tool).map_or(&[], |noted| &noted.cuts)
    }
}

fn share(
    catalogue: &Catalogue,
    entries: &[Entry],
    profile: &Profile,
    tools: &[usize],
    form: Form,
    noted: &InUse<Shrunk>,
) -> Sharing {
    let parts: Vec<_> = tools
        .iter()
        .map(|&it| entries[it].shrunk.editable())
        .collect();
    let parts: Vec<_> = parts.iter().map(|it| &**it).collect();
    let shared = share_text(&parts, &profile.recipe, form);
    let mut sharing = Vec::with_capacity(tools.len());
    for (&tool, shared) in tools.iter().zip(shared) {
        let (original, own) = (&catalogue.tools[tool], &entries[tool].shrunk);
        let Some(shared) = shared else {
            sharing.push(None);
            continue;
        };
        let texts = [&shared.tool.description, &shared.tool.parameters];
        let [description, parameters] = texts.map(|it| it.as_deref().unwrap_or("").as_bytes());
        let key = digest([&entries[tool].key[..], description, parameters]);
        let shrunk = noted.get(&key).or_else(|| {
            let made = own.with_parts(original, shared.tool)?;
            Some(noted.get_or_make(key, || made))
        });
        // Without this tool, a note that it defines would be missing.
        let Some(shrunk) = shrunk else {
            return tools.iter().map(|_| None).collect();
        };
        let cuts = shared.cuts;
        sharing.push(Some(Noted { shrunk, cuts }));
    }
    sharing.into()
}
