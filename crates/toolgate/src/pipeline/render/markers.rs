//! Places the cache markers that a plan has decided on.

use std::sync::Arc;

use toolgate_bill::LOOK_BACK;
use toolgate_wire::{Api, Entry, Lifetime, Request, Role, Spot};

use crate::pipeline::markers::{MarkerAction, Marking};

/// How far back from a marker a provider surely finds an earlier entry. Blocks are counted roughly.
const NEAR_BLOCKS: usize = LOOK_BACK - 4;

pub(super) fn place(marking: Marking, request: &mut Request) {
    let Some(lifetime) = marking.lifetime else {
        return;
    };
    match marking.action {
        MarkerAction::Lengthen => request.lengthen_markers(),
        MarkerAction::MarkShared(spot) => request.mark(&[spot], lifetime),
        MarkerAction::MarkTurn { opening } => mark_turn(request, opening, lifetime),
    }
}

fn mark_turn(request: &mut Request, opening: Option<Spot>, lifetime: Lifetime) {
    let history = request.history();
    let entries = history.entries();
    let mut spots = Vec::from_iter(opening);
    spots.extend(distant_previous_end(entries).map(Spot::Entry));
    if request.api() == Api::Messages {
        request.mark_end(lifetime);
    } else {
        // A command that prints nothing leaves an empty result, which takes none.
        let last = entries.iter().rposition(|entry| entry.takes_marker());
        spots.extend(last.map(Spot::Entry).filter(|it| !spots.contains(it)));
    }
    if !spots.is_empty() {
        request.mark(&spots, lifetime);
    }
}

/// Where the previous request ended, if a reply with many calls has put that out of the end's reach.
fn distant_previous_end(entries: &[Arc<Entry>]) -> Option<usize> {
    let is_models = |index: &usize| entries[*index].role == Role::Assistant;
    let previous = (0..entries.len().checked_sub(1)?)
        .rev()
        .skip_while(|index| !is_models(index))
        .find(|index| !is_models(index))?;
    let since = entries[previous + 1..].iter();
    // A Chat message's calls are blocks too, but each has a result that is counted in its place.
    let blocks: usize = since
        .map(|it| it.parts().len().max(1) + it.results().len())
        .sum();
    (blocks > NEAR_BLOCKS).then_some(previous)
}
