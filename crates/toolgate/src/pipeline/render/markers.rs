//! Places the cache markers that a plan has decided on.

use toolgate_wire::{Request, Role, Spot};

use crate::pipeline::markers::{MarkerAction, Marking};

pub(super) fn place(marking: Marking, request: &mut Request) {
    let Some(lifetime) = marking.lifetime else {
        return;
    };
    match marking.action {
        MarkerAction::Lengthen => request.lengthen_markers(),
        MarkerAction::MarkShared(spot) => request.mark(&[spot], lifetime),
        MarkerAction::MarkTurn { opening } => {
            let spots: Vec<Spot> = opening.into_iter().chain(ends(request)).collect();
            request.mark(&spots, lifetime);
        }
    }
}

/// Where the previous request ended, and where this one does. A provider looks only 20 blocks back
/// from a marker, and a reply with many calls puts more than that between the two.
fn ends(request: &Request) -> Vec<Spot> {
    let history = request.history();
    let is_models = |index: &usize| history.entries()[*index].role == Role::Assistant;
    let mut back = (0..history.entries().len()).rev();
    let last = back.next();
    let previous = back
        .skip_while(|index| !is_models(index))
        .find(|index| !is_models(index));
    previous.into_iter().chain(last).map(Spot::Entry).collect()
}
