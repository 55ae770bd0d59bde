//! The route stage: asks which groups of tools each new turn needs.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{Draft, draft::Progress};

pub(super) async fn run(draft: &mut Draft<'_>) {
    let client = &draft.plan.client;
    let Some(router) = draft.router.filter(|_| client.picked_groups.is_none()) else {
        return;
    };
    let memberships = &draft.tools.compiled.memberships;
    let new_turns = draft
        .turns
        .iter_mut()
        .filter(|turn| turn.progress == Progress::New);
    join_all(new_turns.map(|turn| async {
        let query = &client.outline.turns[turn.index].query;
        Arc::make_mut(&mut turn.record).routing = Some(router.route(query, memberships).await);
    }))
    .await;
}
