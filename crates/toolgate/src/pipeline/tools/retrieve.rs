//! The retrieve stage: replays a conversation's turns to find the tools that it has been offered,
//! and picks tools for the turns that are new.

mod limits;
mod ranker;
mod replay;
mod worth;

use std::sync::Arc;

use toolgate_decide::Routing;
use toolgate_wire::ToolChoice;

use super::{
    Draft, Offer, Place, Reason,
    draft::{DraftTurn, Progress},
    is_side_request, prune, required,
};
use crate::{
    pipeline::{CacheBreak, ClientRequest, Component},
    store::{Delivery, Layout},
};
use ranker::Ranker;
use replay::Replay;

/// Tools that join in mid-conversation were usually asked for, so this many need no ranking.
const MAX_JOINED: usize = 16;

pub(super) async fn run(draft: &mut Draft<'_>) {
    let Draft {
        plan, tools, turns, ..
    } = draft;
    let (compiled, client, conversation) = (&*tools.compiled, &plan.client, &plan.conversation);
    let mut ranker = Ranker::new(compiled, tools.embedder.as_ref(), conversation);
    let has_record = conversation.pruning.is_some() || !conversation.turns.is_empty();
    let Some(first) = turns.first().map(|turn| turn.index) else {
        return;
    };
    if ranker.is_none() && draft.router.is_none() && !has_record {
        if compiled.profile.retrieve.is_some() {
            tools.offer = Offer {
                is_whole: true,
                ..Offer::with_all(compiled, Place::Opening, Reason::CheaperThanHiding)
            };
        }
        return;
    }
    if tools.searches() {
        skip_side_requests(turns, client);
    }
    let new_turns: Vec<usize> = turns
        .iter()
        .filter(|it| it.progress == Progress::New)
        .map(|it| it.index)
        .collect();
    if let Some(ranker) = &mut ranker
        && !ranker.prepare(client, &new_turns).await
    {
        plan.failed_open.push(Component::Embedder);
    }

    let position = |name: &String| compiled.catalogue.position(name);
    let ever_found = Vec::from_iter(conversation.found.iter().filter_map(position));
    let found = plan.hidden.iter().flat_map(|(_, rounds)| &rounds.found);
    let mut found = Vec::from_iter(found.filter_map(position));
    if client.request.has_stored_history() {
        found.extend(&ever_found);
    }
    let hidden_as = if ranker.is_some() {
        Reason::NotRetrieved
    } else {
        Reason::NotRouted
    };
    let mut instructed = Vec::new();
    if new_turns.first() == Some(&first) {
        instructed = required::named_by_system_text(compiled, client);
    }
    let mut replay = Replay {
        instructed,
        compiled,
        outline: &client.outline,
        ranker,
        first,
        joined: if draft.joined.len() <= MAX_JOINED {
            &draft.joined
        } else {
            &[]
        },
        found,
        ever_found,
        tools,
        offer: Offer::with_all(compiled, Place::Hidden, hidden_as),
        routing: None,
    };
    let later = if tools.describes_late_tools() {
        Place::Late
    } else {
        Place::Appended
    };
    let is_shared =
        conversation.opening.layout == Layout::Shared && tools.delivery != Delivery::Deferred;
    let opening = if is_shared && later == Place::Late {
        Place::Late
    } else {
        Place::Opening
    };
    let pruning = prune::latest(plan);
    for turn in turns.iter_mut() {
        let place = if turn.index == first { opening } else { later };
        let routing = client
            .picked_groups
            .as_ref()
            .or(turn.record.routing.as_ref())
            .cloned();
        replay.offer_turn(turn, routing, place);
        if let Some((pruned_at, pruning)) = &pruning
            && turn.index == first.max(*pruned_at)
        {
            prune::apply(compiled, &mut replay.offer, &pruning.survivors, turn.index);
        }
    }
    let current = client.outline.current_turn();
    let (mut offer, routing) = replay.finish(later);

    plan.routed_now = new_turns.last() == Some(&current);
    let grew = offer
        .offered()
        .any(|(_, slot)| slot.place == Place::Appended && slot.turn == current);
    if plan.routed_now && grew {
        plan.cache_breaks.push(CacheBreak::Append);
    }
    if plan.routed_now && routing.as_ref().is_some_and(Routing::failed) {
        plan.failed_open.push(Component::Decider);
    }
    offer.is_whole = !offer.holds_back() && offer.appended.is_empty();
    (tools.offer, plan.routing) = (offer, routing);
    plan.conversation.turns = turns.drain(..).map(|turn| turn.record).collect();
}

/// A turn that asks for no work adds no tools, and so leaves the conversation's prefix as it is.
fn skip_side_requests(turns: &mut [DraftTurn], client: &ClientRequest) {
    let forbids_calls = client.request.tool_choice() == ToolChoice::None && !client.is_signed();
    for turn in turns
        .iter_mut()
        .skip(1)
        .filter(|turn| turn.progress == Progress::New)
    {
        let is_current = turn.index == client.outline.current_turn();
        if (is_current && forbids_calls) || is_side_request(&client.outline.turns[turn.index].query)
        {
            turn.progress = Progress::Unranked;
            Arc::make_mut(&mut turn.record).routing = None;
        }
    }
}
