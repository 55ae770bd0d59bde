//! Counts what the stages are doing to the conversations in this gateway's memory.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use toolgate_config::Disclosure;

use super::{Conversation, record::Record};
use crate::clock::unix_time;

/// How recent a conversation's last request must be for it to count as active.
const ACTIVE_FOR: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, Default)]
pub struct Census {
    pub tracked: usize,
    /// The conversations with pruned tools.
    pub pruned: usize,
    /// The conversations of the last 15 minutes that were given tools late or as search results.
    pub disclosing: usize,
    /// How many such tools those have.
    pub disclosed_tools: usize,
}

impl Census {
    pub(in crate::store) fn of(records: impl Iterator<Item = Arc<Record>>) -> Census {
        // A conversation leaves earlier states behind as it goes on.
        let mut conversations: Vec<_> = records.flat_map(|it| it.branches.clone()).collect();
        conversations.sort_by_key(|it| (it.last_request, it.position.reply_hashes.len()));
        let latest: HashMap<_, _> = conversations.iter().map(|it| (it.id, it)).collect();

        let active_since = unix_time().saturating_sub(ACTIVE_FOR);
        let mut census = Census::default();
        for conversation in latest.into_values() {
            let is_active = Duration::from_millis(conversation.last_request) >= active_since;
            let disclosed = if is_active {
                disclosed_tools(conversation)
            } else {
                0
            };
            census.tracked += 1;
            census.pruned += usize::from(conversation.pruning.is_some());
            census.disclosing += usize::from(disclosed > 0);
            census.disclosed_tools += disclosed;
        }
        census
    }
}

fn disclosed_tools(conversation: &Conversation) -> usize {
    if conversation
        .profile
        .as_ref()
        .is_none_or(|profile| profile.disclosure == Disclosure::Off)
    {
        return 0;
    }
    let late = conversation
        .turns
        .iter()
        .skip(1)
        .flat_map(|turn| &turn.picks)
        .map(|pick| &pick.tool);
    let found = conversation.hidden.iter().flat_map(|rounds| &rounds.found);
    let mut tools: HashSet<&String> = late.chain(found).collect();
    for pick in conversation
        .turns
        .iter()
        .take(1)
        .flat_map(|opening| &opening.picks)
    {
        tools.remove(&pick.tool);
    }
    tools.len()
}
