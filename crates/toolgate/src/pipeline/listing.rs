//! Writes out the tools that a request lists: their order, their form, our own among them, and the cache markers.

mod diff;
mod reuse;

use std::collections::{HashMap, HashSet};

use toolgate_compress::{self as compress, NOTATION, signatures};
use toolgate_wire::{Json, Namespace, ToolLines};

use super::{
    Place, Tools,
    catalogue::{Notes, Shrunk, tokens, tokens_in_list},
    own_tools::{self, OwnTool},
};
use crate::store::Delivery;

pub use reuse::Listings;

/// A schema shorter than this is cheaper to repeat than for a small model to look up.
const MIN_SHARED_SCHEMA: usize = 200;

/// What opens the prompt.
pub struct Listing {
    pub form: Form,
    pub tokens: u32,
    /// The part of `tokens` that is our own tools and the directory.
    pub own_tokens: u32,
}

pub enum Form {
    /// The client's `tools`, as it came.
    Unchanged,
    /// A `tools` array; `None` if it would be empty.
    Native(Option<Json>),
    /// Lines for a text format.
    Text(ToolLines),
}

enum Item<'a> {
    Client(usize),
    Own(&'a OwnTool),
}

impl Tools {
    pub(super) fn list(&self, sent_last: &[String]) -> Listing {
        let [notes, signature_notes] = self.notes(sent_last);
        if self.is_text() {
            return self.list_as_text(sent_last, &notes, &signature_notes);
        }
        let (catalogue, order) = (&self.compiled.catalogue, self.opening(sent_last));
        let (bundled, mut listed): (Vec<usize>, Vec<usize>) =
            order.into_iter().partition(|&tool| self.is_bundled(tool));
        if self.delivery == Delivery::Deferred {
            listed.extend(self.compiled.order.iter().filter(|&&tool| {
                !self.offer.is_listed(tool) && !self.offer.appended.contains(&tool)
            }));
        }
        let bundle = (!bundled.is_empty()).then(|| {
            own_tools::bundle(
                catalogue,
                &signature_lines(&bundled, &signature_notes).join("\n"),
            )
        });
        let search = catalogue
            .api
            .tool_search()
            .filter(|_| self.needs_tool_search())
            .map(OwnTool::of_provider);
        let own: Vec<&OwnTool> = self
            .find_tools()
            .into_iter()
            .chain(bundle.as_ref().or(self.call_tool()))
            .chain(&search)
            .collect();
        let own_tokens = own.iter().map(|tool| tool.tokens).sum();

        let items = self.with_own_tools(&listed, &own, sent_last);
        let billed = |item: &Item| match item {
            Item::Client(tool) if !self.is_deferred_by_us(*tool) => {
                Some(notes.shrunk(*tool).tokens)
            }
            _ => None,
        };
        let framing = catalogue.framing_tokens(listed.iter().chain(&self.offer.appended).copied());
        let tokens = items
            .iter()
            .filter_map(billed)
            .fold(own_tokens, u32::saturating_add)
            .saturating_add(framing);
        let is_unchanged = |(position, item): (usize, &Item)| {
            let is_same = self
                .compiled
                .get(position)
                .is_some_and(|(tool, _)| tool.definition.raw == notes.shrunk(position).json);
            matches!(item, Item::Client(tool) if *tool == position && is_same)
        };
        let form = match items.len() {
            0 => {
                return Listing {
                    form: Form::Native(None),
                    tokens: 0,
                    own_tokens: 0,
                };
            }
            count
                if count == catalogue.tools.len() && items.iter().enumerate().all(is_unchanged) =>
            {
                Form::Unchanged
            }
            _ => Form::Native(Some(self.write(&items, &notes))),
        };
        let own_tokens = own_tokens - bundle.map_or(0, |bundle| bundle.tokens);
        Listing {
            form,
            tokens,
            own_tokens,
        }
    }

    /// The notes of the tools that are listed as definitions, and of those that are signatures.
    ///
    /// Only the steady part of the opening shares text, so that no other tool can change its bytes.
    pub(super) fn notes(&self, sent_last: &[String]) -> [Notes<'_>; 2] {
        let has_picks = self.offer.holds_back();
        // When most tools have changed, this is another catalogue, with a steady part of its own.
        let are_few = 2 * sent_last.len() < self.compiled.order.len();
        let volatile = sent_last.iter().filter(|_| are_few);
        let volatile: HashSet<&str> = volatile.map(String::as_str).collect();
        let mut steady = self.opening(sent_last);
        steady.retain(|&tool| {
            (!has_picks || self.is_in_every_conversation(tool))
                && !volatile.contains(self.compiled.name(tool))
        });
        let (signatures, definitions): (Vec<usize>, Vec<usize>) =
            steady.iter().partition(|&&tool| self.is_signature(tool));
        [
            self.compiled
                .notes(definitions, compress::Form::Definitions),
            self.compiled.notes(signatures, compress::Form::Signatures),
        ]
    }

    /// Whether the model reads it as a signature.
    pub(super) fn is_signature(&self, tool: usize) -> bool {
        if self.is_text() {
            self.compiled.profile.rewrite || self.offer.place(tool) == Place::Late
        } else {
            !self.is_native(tool)
        }
    }

    /// The opening's tools, most stable first: within what each marker covers, those that every conversation has,
    /// then this conversation's, then those that were seen to change.
    fn opening(&self, sent_last: &[String]) -> Vec<usize> {
        let mut order: Vec<usize> = self
            .compiled
            .order
            .iter()
            .copied()
            .filter(|&tool| self.offer.place(tool) == Place::Opening)
            .collect();
        if self.compiled.profile.cache_order && (!sent_last.is_empty() || self.own_tool_count() > 0)
        {
            let last: HashMap<&str, usize> =
                sent_last.iter().map(String::as_str).zip(2..).collect();
            order.sort_by_cached_key(|&tool| {
                let stability =
                    usize::from(self.own_tool_count() > 0 && !self.is_in_every_conversation(tool));
                (
                    self.segment(tool),
                    last.get(self.compiled.name(tool))
                        .copied()
                        .unwrap_or(stability),
                )
            });
        }
        order
    }

    fn is_in_every_conversation(&self, tool: usize) -> bool {
        self.compiled
            .tools
            .get(tool)
            .is_some_and(|entry| entry.is_fixed || entry.is_always_offered)
    }

    fn segment(&self, tool: usize) -> usize {
        self.compiled
            .tools
            .get(tool)
            .map_or(0, |entry| entry.segment)
    }

    /// Our own tools are the same in every conversation, so they go before this conversation's picks.
    fn with_own_tools<'a>(
        &self,
        listed: &[usize],
        own: &[&'a OwnTool],
        sent_last: &[String],
    ) -> Vec<Item<'a>> {
        let last_segment = self.segment(self.compiled.tools.len().saturating_sub(1));
        let goes_first = |&tool: &usize| {
            let is_stable = self.is_in_every_conversation(tool)
                && !sent_last.iter().any(|it| it == self.compiled.name(tool));
            !self.compiled.profile.cache_order || self.segment(tool) < last_segment || is_stable
        };
        let (first, rest) =
            listed.split_at(listed.iter().take_while(|tool| goes_first(tool)).count());
        let later = rest
            .iter()
            .chain(&self.offer.appended)
            .copied()
            .map(Item::Client);
        first
            .iter()
            .copied()
            .map(Item::Client)
            .chain(own.iter().copied().map(Item::Own))
            .chain(later)
            .collect()
    }

    fn is_deferred_by_us(&self, tool: usize) -> bool {
        self.delivery == Delivery::Deferred && !self.is_native(tool)
    }

    fn needs_tool_search(&self) -> bool {
        let has_own = self
            .compiled
            .catalogue
            .tools
            .iter()
            .any(|tool| tool.definition.is_tool_search());
        self.delivery == Delivery::Deferred && self.offer.holds_back() && !has_own
    }

    fn write(&self, items: &[Item], notes: &Notes) -> Json {
        let catalogue = &self.compiled.catalogue;
        let last_segment = self.segment(catalogue.tools.len().saturating_sub(1));
        let mut written: Vec<(Json, Option<&Namespace>)> = Vec::with_capacity(items.len());
        // A marker goes on the last tool that it covered or that was added after those, but never on a deferred one.
        let mut marked = vec![None; catalogue.markers.len()];
        let mut reached = 0;
        for item in items {
            let (json, namespace, is_deferred, segment) = match item {
                Item::Own(own) => (own.json.clone(), None, false, last_segment),
                Item::Client(tool) => {
                    let Some((original, entry)) = self.compiled.get(*tool) else {
                        continue;
                    };
                    let (definition, is_ours) =
                        (&original.definition, self.is_deferred_by_us(*tool));
                    // The provider's search ranks on the text, so a deferred tool keeps all of it.
                    let json = if is_ours {
                        catalogue.api.deferred(&definition.raw)
                    } else {
                        notes.shrunk(*tool).json.clone()
                    };
                    (
                        json,
                        definition.namespace.as_ref(),
                        is_ours || definition.deferred,
                        entry.segment,
                    )
                }
            };
            if !is_deferred {
                reached = segment.max(reached);
                marked
                    .iter_mut()
                    .skip(reached)
                    .for_each(|marked| *marked = Some(written.len()));
            }
            written.push((json, namespace));
        }
        for ((_, marker), position) in catalogue.markers.iter().zip(marked).rev() {
            if let Some((json, _)) = position.and_then(|position| written.get_mut(position)) {
                *json = marker.put_on(json);
            }
        }
        close_namespaces(&written)
    }

    fn list_as_text(
        &self,
        sent_last: &[String],
        notes: &Notes,
        signature_notes: &Notes,
    ) -> Listing {
        let order: Vec<usize> = self
            .opening(sent_last)
            .into_iter()
            .chain(self.offer.appended.iter().copied())
            .collect();
        let is_function = |tool: &usize| {
            self.compiled
                .get(*tool)
                .is_some_and(|(it, _)| it.definition.function.is_some())
        };
        let rewrites = self.compiled.profile.rewrite;
        let (rewritten, kept): (Vec<usize>, Vec<usize>) =
            order.iter().partition(|tool| rewrites && is_function(tool));
        let own = self.find_tools().map(|own| own.as_line(rewrites));
        let mut lines: Vec<String> = own.iter().cloned().collect();
        if !rewritten.is_empty() {
            lines.extend(
                [NOTATION.to_owned()]
                    .into_iter()
                    .chain(signature_lines(&rewritten, signature_notes)),
            );
        }
        lines.extend(self.json_lines(&kept, notes));
        let count = |line: &String| {
            if line.starts_with('{') {
                tokens_in_list(line)
            } else {
                tokens(line) + 1
            }
        };
        let tokens = lines.iter().map(count).fold(0, u32::saturating_add);
        Listing {
            form: Form::Text(ToolLines::new(lines)),
            tokens,
            own_tokens: own.as_ref().map_or(0, count),
        }
    }

    /// A line of JSON for each tool. A schema that an earlier tool has is stated once.
    fn json_lines(&self, tools: &[usize], notes: &Notes) -> Vec<String> {
        let mut first_with: HashMap<&str, &str> = HashMap::new();
        let line = |shrunk: &Shrunk, same_as: Option<&str>| {
            let mut function = shrunk
                .json
                .get("function")
                .unwrap_or_else(|| shrunk.json.clone())
                .without("strict");
            if let Some(name) = same_as {
                function = function.with(
                    "parameters",
                    Json::of(&format!("the same as those of {name}")),
                );
            }
            compress::compact(&function.text()).into_owned()
        };
        let shares = |schema: &&str| {
            self.compiled.profile.recipe.dedupe && schema.len() >= MIN_SHARED_SCHEMA
        };
        tools
            .iter()
            .map(|&tool| {
                let shrunk = notes.shrunk(tool);
                let parts = &shrunk.parts;
                let first = parts
                    .parameters
                    .as_deref()
                    .filter(shares)
                    .map(|it| *first_with.entry(it).or_insert(&parts.name));
                line(shrunk, first.filter(|first| *first != parts.name))
            })
            .collect()
    }
}

fn signature_lines(tools: &[usize], notes: &Notes) -> Vec<String> {
    let parts: Vec<_> = tools
        .iter()
        .map(|&tool| &notes.shrunk(tool).parts)
        .collect();
    let written = signatures(&parts);
    written.shared.into_iter().chain(written.tools).collect()
}

/// The `tools` array, with each namespace's members gathered where its first one stands.
pub(super) fn close_namespaces(tools: &[(Json, Option<&Namespace>)]) -> Json {
    let mut members: HashMap<&str, Vec<Json>> = HashMap::new();
    for (json, namespace) in tools
        .iter()
        .filter_map(|(json, namespace)| Some((json, (*namespace)?)))
    {
        members
            .entry(&namespace.name)
            .or_default()
            .push(json.clone());
    }
    let closed = tools
        .iter()
        .filter_map(|(json, namespace)| match namespace {
            Some(namespace) => Some(namespace.around(&members.remove(namespace.name.as_str())?)),
            None => Some(json.clone()),
        });
    Json::array(&closed.collect::<Vec<_>>())
}
