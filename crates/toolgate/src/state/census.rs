//! Counts what the stages are doing to the conversations in this gateway's memory.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use toolgate_config::Disclosure;

use super::Conversation;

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
    pub(super) fn of(conversations: impl Iterator<Item = Arc<Conversation>>) -> Census {
        let active_since = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .saturating_sub(ACTIVE_FOR);
        let mut census = Census::default();
        for conversation in conversations {
            let is_active = Duration::from_millis(conversation.last_request) >= active_since;
            let disclosed = if is_active {
                disclosed_tools(&conversation)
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
    let found = conversation
        .exchanges
        .iter()
        .flat_map(|exchange| &exchange.found);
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
