//! A catalogue with one profile's stages applied to each of its tools.

use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use toolgate_compress::{Compressed, Compressor, Cut, Form};
use toolgate_config::{Disclosure, Profile, ToolName};
use toolgate_decide::{Membership, Router};
use toolgate_wire::Json;

use super::{
    Catalogue, Finder, Notes, Shrunk, Tool, listings::Listings, notes::SharingCache, shrunk::Entry,
    way_out::is_way_out,
};
use crate::store::{Digest, digest};

/// Everything about a catalogue that does not depend on the conversation.
pub struct Compiled {
    pub catalogue: Arc<Catalogue>,
    pub profile: Arc<Profile>,
    /// One for each tool of the catalogue.
    pub tools: Vec<Entry>,
    /// The tools in the order to send them, less exact duplicates.
    pub order: Vec<usize>,
    /// Each tool's routing groups; empty if there is no routing.
    pub memberships: Vec<Membership>,
    /// Set if the profile may hide tools.
    pub finder: Option<Finder>,
    pub listings: Listings,
    sharings: Arc<SharingCache>,
}

/// The model's code reaches only the tools that the provider was given.
fn is_called_from_code(tool: &Json) -> bool {
    let callers = tool.get("allowed_callers");
    callers.is_some_and(|it| it.items().any(|caller| caller != Json::of("direct")))
}

fn names_of(catalogue: &Catalogue) -> Vec<ToolName<'_>> {
    let mut names = Vec::new();
    for (tool, member) in catalogue.tools.iter().zip(&catalogue.members) {
        let member = member
            .as_ref()
            .map(|(namespace, name)| (&**namespace, &**name));
        names.push(ToolName {
            full: tool.name(),
            member,
        });
    }
    names
}

fn parts_of(tool: &Tool, profile: &Profile, is_loaded: bool) -> toolgate_compress::Tool {
    let function = tool.definition.function.as_ref();
    toolgate_compress::Tool {
        name: tool.name().to_owned(),
        description: function.and_then(|function| function.description.clone()),
        parameters: tool.parameters().map(str::to_owned),
        strict: function.is_some_and(|function| function.strict),
        // The provider's tool search reads a deferred tool's text, and bills for it only once it is found.
        preserve: (tool.definition.deferred && !is_loaded) || profile.preserve.matches(tool.name()),
    }
}

/// Each tool as the compressor takes it, and whether it is a protected core tool.
fn inputs(
    catalogue: &Catalogue,
    profile: &Profile,
    core: &[bool],
) -> (Vec<toolgate_compress::Tool>, Vec<bool>) {
    let input = |(tool, is_core): (&Arc<Tool>, &bool)| {
        let is_protected = *is_core && profile.protects_core_tools;
        let mut parts = parts_of(tool, profile, catalogue.is_loaded);
        parts.preserve |= is_protected && profile.recipe.is_lossy();
        (parts, is_protected)
    };
    catalogue.tools.iter().zip(core).map(input).unzip()
}

impl Compiled {
    pub(super) fn new(
        catalogue: Arc<Catalogue>,
        profile: Arc<Profile>,
        router: Option<&Router>,
        cached: impl Fn(Digest, &dyn Fn() -> Shrunk) -> Arc<Shrunk>,
        sharings: Arc<SharingCache>,
    ) -> Compiled {
        let mut seen = HashSet::new();
        let is_kept = |tool: &Tool| {
            !profile.recipe.dedupe || tool.name().is_empty() || seen.insert(tool.digest)
        };
        let is_kept: Vec<bool> = catalogue
            .tools
            .iter()
            .map(Arc::as_ref)
            .map(is_kept)
            .collect();
        let mut order: Vec<usize> = (0..)
            .zip(&is_kept)
            .filter(|(_, kept)| **kept)
            .map(|(tool, _)| tool)
            .collect();
        let mut uses: HashMap<&str, usize> = HashMap::new();
        for tool in order.iter().filter_map(|&tool| catalogue.tools.get(tool)) {
            *uses.entry(tool.name()).or_default() += 1;
        }

        let core = profile.core_among(&names_of(&catalogue));
        let (parts, protected) = inputs(&catalogue, &profile, &core);
        let compressor = Compressor::new(&parts, &protected, &profile.recipe);
        let new_tools = Cell::new(0);
        let entry = |(position, (tool, parts)): (usize, (&Arc<Tool>, &toolgate_compress::Tool))| {
            let key = digest([&tool.digest[..], &compressor.key(position)]);
            let shrunk = cached(key, &|| {
                new_tools.set(new_tools.get() + 1);
                let untouched = || Compressed {
                    steps: Vec::new(),
                    problem: None,
                };
                let compressed = tool
                    .definition
                    .function
                    .as_ref()
                    .map_or_else(untouched, |_| compressor.compress(position));
                let minifies = profile.recipe.minify.is_some();
                let mut shrunk =
                    Shrunk::new(tool, parts, compressed, minifies, protected[position]);
                let description = shrunk.parts.description.as_deref().unwrap_or_default();
                shrunk.summary = compressor.summary(position, description).to_owned();
                shrunk
            });
            let is_core = core[position] || is_way_out(tool);
            let is_listed = profile
                .retrieve
                .as_ref()
                .is_some_and(|it| it.always_include.matches(tool.name()));
            let is_ambiguous = uses.get(tool.name()).is_some_and(|uses| *uses > 1);
            Entry {
                is_fixed: tool.definition.function.is_none()
                    || tool.definition.deferred
                    || is_ambiguous
                    || is_called_from_code(&tool.definition.raw),
                is_core,
                is_always_offered: is_core || is_listed,
                segment: catalogue
                    .markers
                    .partition_point(|(marked, _)| *marked < position),
                shrunk,
                key,
            }
        };
        let tools: Vec<Entry> = catalogue
            .tools
            .iter()
            .zip(&parts)
            .enumerate()
            .map(entry)
            .collect();
        if profile.cache_order {
            let key = |&tool: &usize| {
                tools
                    .get(tool)
                    .zip(catalogue.tools.get(tool))
                    .map(|(entry, tool)| sort_key(entry, tool))
            };
            order.sort_by_key(key);
        }

        let memberships = router.iter().flat_map(|router| {
            catalogue
                .tools
                .iter()
                .map(|it| router.membership(it.name()))
        });
        let memberships = memberships.collect();
        let mut compiled = Compiled {
            catalogue,
            profile,
            tools,
            order,
            memberships,
            finder: None,
            listings: Listings::default(),
            sharings,
        };
        let profile = &compiled.profile;
        if profile.retrieve.is_some()
            || profile.disclosure != Disclosure::Off
            || compiled.is_over_tool_limit()
        {
            // A limit that the user sets may be a small context's, so it counts each pick's whole text.
            let retrieve = profile.retrieve.as_ref();
            let has_default_limit = retrieve.is_some_and(|it| !it.has_own_limit());
            let notes = has_default_limit
                .then(|| compiled.notes(compiled.order.iter().copied(), Form::Definitions))
                .filter(|notes| notes.saves_much(&compiled.order));
            compiled.finder = Some(Finder::new(
                &compiled.catalogue,
                profile,
                &compiled.tools,
                &compiled.order,
                notes.as_ref(),
                !compiled.memberships.is_empty(),
            ));
        }
        // A new catalogue's notes are found here, off the threads that serve requests.
        if compiled.finder.is_none()
            && !profile.rewrite
            && 2 * new_tools.get() > compiled.tools.len()
        {
            compiled.notes(compiled.order.iter().copied(), Form::Definitions);
        }
        compiled.report_problems();
        let (tools, new) = (compiled.tools.len(), new_tools.get());
        tracing::debug!(tools, new, "catalogue compiled");
        compiled
    }

    /// The text that each tool lost, and why. This compresses them again.
    pub fn cuts(&self) -> Vec<Vec<Cut>> {
        let core = self.profile.core_among(&names_of(&self.catalogue));
        let (parts, protected) = inputs(&self.catalogue, &self.profile, &core);
        let compressor = Compressor::new(&parts, &protected, &self.profile.recipe);
        (0..parts.len()).map(|tool| compressor.cuts(tool)).collect()
    }

    /// States once what `tools` repeat. They have to be sent together, in this order.
    pub fn notes(&self, tools: impl IntoIterator<Item = usize>, form: Form) -> Notes<'_> {
        let (catalogue, profile) = (&self.catalogue, &self.profile);
        Notes::new(catalogue, &self.tools, profile, &self.sharings, tools, form)
    }

    /// A tool as it came and as it is sent.
    pub fn get(&self, tool: usize) -> Option<(&Tool, &Entry)> {
        Some((self.catalogue.tools.get(tool)?, self.tools.get(tool)?))
    }

    pub fn name(&self, tool: usize) -> &str {
        self.catalogue
            .tools
            .get(tool)
            .map_or("", |tool| tool.name())
    }

    /// Whether it has an agent's own tools.
    pub fn is_of_agent(&self) -> bool {
        let finder = self.finder.as_ref();
        finder.is_some_and(|it| it.hideable.is_beside_core_tools)
    }

    /// Whether a call to the tool changes nothing, as far as its definition shows.
    pub fn only_reads(&self, tool: usize) -> bool {
        let (Some((original, entry)), Some(finder)) = (self.get(tool), &self.finder) else {
            return false;
        };
        if let Some(hint) = original.read_only_hint() {
            return hint;
        }
        toolgate_select::only_reads(
            finder.namespaces.short_name(tool).unwrap_or_default(),
            &entry.shrunk.summary,
            original.description(),
            original.parameters().unwrap_or_default(),
        )
    }

    pub fn is_over_tool_limit(&self) -> bool {
        let is_on = self.profile.level != toolgate_config::Level::Off;
        is_on
            && self
                .profile
                .provider
                .max_tools
                .is_some_and(|limit| self.order.len() > limit)
    }

    /// Whether a stage gave up on some tool.
    pub fn has_problems(&self) -> bool {
        self.tools
            .iter()
            .any(|entry| entry.shrunk.problem.is_some())
    }

    fn report_problems(&self) {
        let problems = self
            .tools
            .iter()
            .filter_map(|it| Some((&it.shrunk.parts.name, it.shrunk.problem.as_ref()?)));
        for (name, problem) in problems.take(5) {
            let tool: String = name.chars().take(80).collect();
            tracing::warn!(?tool, "a tool is forwarded as it came: {problem}");
        }
    }

    pub(super) fn weight(&self) -> usize {
        super::source::memory(self.catalogue.raw.bytes().len(), self.tools.len())
    }
}

/// The cache order: by name within what each marker covers. Tools that share a name keep the client's order, which
/// decides the one that a provider uses; tools with no name go by their content.
fn sort_key<'a>(entry: &Entry, tool: &'a Tool) -> (usize, &'a str, Option<&'a Digest>) {
    (
        entry.segment,
        tool.name(),
        tool.name().is_empty().then_some(&tool.digest),
    )
}
