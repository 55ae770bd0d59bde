//! Writes the `tools` of a request: their form, our own among them, and the client's cache markers.

use std::{collections::HashMap, sync::Arc};

use toolgate_wire::{Json, Namespace};

use super::{
    order::{is_in_every_conversation, notes, opening, segment},
    text_tools::{list_as_text, signature_lines},
};
use crate::{
    pipeline::{
        Place, Tools,
        catalogue::{AddedTool, Contents, Form, Listing, Notes},
        own_tools::{self, OwnTool},
    },
    store::Delivery,
};

enum Item<'a> {
    Client(usize),
    Own(&'a AddedTool),
}

/// `sent_last` names the tools that were seen to change, which go at the end.
pub fn listing(tools: &Tools, sent_last: &[String]) -> Arc<Listing> {
    let (listings, write) = (&tools.compiled.listings, || list(tools, sent_last));
    let is_as_compiled = sent_last.is_empty() && tools.spelled_out.is_none();
    if tools.offer.is_whole && !tools.searches() && !tools.reads_results && is_as_compiled {
        return listings.whole(tools.notation, write);
    }
    let slots = tools.offer.slots.iter();
    let contents = Contents {
        notation: tools.notation,
        delivery: tools.delivery,
        is_in_opening: slots.map(|slot| slot.place == Place::Opening).collect(),
        appended: tools.offer.appended.clone(),
        in_short: tools.listed_in_short().collect(),
        holds_back: tools.offer.holds_back(),
        reads_results: tools.reads_results,
        sent_last: sent_last.to_vec(),
        spelled_out: tools.spelled_out,
    };
    listings.of(contents, write)
}

/// The `chosen` tools as an array of the API's own definitions.
pub fn definitions(tools: &Tools, chosen: &[usize]) -> Json {
    let mut definitions = Vec::new();
    for (original, entry) in chosen.iter().filter_map(|&tool| tools.compiled.get(tool)) {
        let namespace = original.definition.namespace.as_ref();
        definitions.push((entry.shrunk.json.clone(), namespace));
    }
    close_namespaces(&definitions)
}

fn list(tools: &Tools, sent_last: &[String]) -> Listing {
    let [notes, signature_notes] = notes(tools, sent_last);
    if tools.is_text() {
        return list_as_text(tools, sent_last, &notes, &signature_notes);
    }
    let (catalogue, order) = (&tools.compiled.catalogue, opening(tools, sent_last));
    let (bundled, mut listed): (Vec<usize>, Vec<usize>) =
        order.into_iter().partition(|&tool| tools.is_bundled(tool));
    if tools.delivery == Delivery::Deferred {
        listed.extend(tools.compiled.order.iter().filter(|&&tool| {
            !tools.offer.is_listed(tool) && !tools.offer.appended.contains(&tool)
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
        .filter(|_| needs_tool_search(tools))
        .map(AddedTool::new);
    let mut own: Vec<&AddedTool> = Vec::new();
    for tool in tools.own_tools() {
        match (tool, &bundle) {
            (OwnTool::Call, Some(bundle)) => own.push(bundle),
            // With nothing to bundle, only late tools need it.
            (OwnTool::Call, None) if tools.delivery != Delivery::Described => {}
            _ => own.push(own_tools::definition(tool, &tools.compiled)),
        }
    }
    own.extend(&search);
    let own_tokens = own.iter().map(|tool| tool.tokens).sum();

    let items = with_own_tools(tools, &listed, &own, sent_last);
    let billed = |item: &Item| match item {
        Item::Client(tool) if !is_deferred_by_us(tools, *tool) => Some(notes.shrunk(*tool).tokens),
        _ => None,
    };
    let framing = catalogue.framing_tokens(listed.iter().chain(&tools.offer.appended).copied());
    let tokens = items
        .iter()
        .filter_map(billed)
        .fold(own_tokens, u32::saturating_add)
        .saturating_add(framing);
    let is_unchanged = |(position, item): (usize, &Item)| {
        let is_same = tools
            .compiled
            .get(position)
            .is_some_and(|(tool, _)| tool.definition.raw == notes.shrunk(position).json);
        matches!(item, Item::Client(tool) if *tool == position && is_same)
    };
    let form = match items.len() {
        0 => {
            return Listing::new(Form::Native(None), 0, 0);
        }
        count if count == catalogue.tools.len() && items.iter().enumerate().all(is_unchanged) => {
            Form::Unchanged
        }
        _ => Form::Native(Some(write(tools, &items, &notes))),
    };
    let own_tokens = own_tokens - bundle.map_or(0, |bundle| bundle.tokens);
    Listing::new(form, tokens, own_tokens)
}

/// Our own tools are the same in every conversation, so they go before this conversation's picks.
fn with_own_tools<'a>(
    tools: &Tools,
    listed: &[usize],
    own: &[&'a AddedTool],
    sent_last: &[String],
) -> Vec<Item<'a>> {
    let last_segment = segment(tools, tools.compiled.tools.len().saturating_sub(1));
    let goes_first = |&tool: &usize| {
        let is_stable = is_in_every_conversation(tools, tool)
            && !sent_last.iter().any(|it| it == tools.compiled.name(tool));
        !tools.compiled.profile.cache_order || segment(tools, tool) < last_segment || is_stable
    };
    let (first, rest) = listed.split_at(listed.iter().take_while(|tool| goes_first(tool)).count());
    let later = rest
        .iter()
        .chain(&tools.offer.appended)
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

fn is_deferred_by_us(tools: &Tools, tool: usize) -> bool {
    tools.delivery == Delivery::Deferred && !tools.is_native(tool)
}

fn needs_tool_search(tools: &Tools) -> bool {
    let has_own = tools
        .compiled
        .catalogue
        .tools
        .iter()
        .any(|tool| tool.definition.is_tool_search());
    tools.delivery == Delivery::Deferred && tools.offer.holds_back() && !has_own
}

fn write(tools: &Tools, items: &[Item], notes: &Notes) -> Json {
    let catalogue = &tools.compiled.catalogue;
    let last_segment = segment(tools, catalogue.tools.len().saturating_sub(1));
    let mut written: Vec<(Json, Option<&Namespace>)> = Vec::with_capacity(items.len());
    // A marker goes on the last tool that it covered or that was added after those, but never on a deferred one.
    let mut marked = vec![None; catalogue.markers.len()];
    let mut reached = 0;
    for item in items {
        let (json, namespace, is_deferred, segment) = match item {
            Item::Own(own) => (own.json.clone(), None, false, last_segment),
            Item::Client(tool) => {
                let Some((original, entry)) = tools.compiled.get(*tool) else {
                    continue;
                };
                let (definition, is_ours) = (&original.definition, is_deferred_by_us(tools, *tool));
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

/// The `tools` array, with each namespace's members gathered where its first one stands.
fn close_namespaces(tools: &[(Json, Option<&Namespace>)]) -> Json {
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
