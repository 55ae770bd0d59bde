//! The settings that a conversation begins with, and keeps.

use std::sync::Arc;

use toolgate_config::{Level, Profile};

use super::opening::opening;
use crate::pipeline::{CacheBreak, Compiled, Plan};
use crate::store::Caller;

/// The settings that the conversation has, unless the config, a header or feedback ends them.
pub fn pinned_profile(plan: &Plan, ceiling: Option<Level>) -> Option<Arc<Profile>> {
    if !plan.group().enabled {
        return Some(new_profile(plan, None));
    }
    let pinned = plan.conversation.profile.as_ref()?;
    let holds = match plan.client.level {
        Some(level) => level == pinned.level || pinned.level == Level::Off,
        None => {
            let is_lowered = ceiling.is_some_and(|ceiling| ceiling < pinned.level);
            let is_failing = plan.conversation.made_bad_call && is_lowered;
            !plan.conversation.is_level_requested && !is_failing
        }
    };
    holds.then(|| pinned.clone())
}

pub fn new_profile(plan: &Plan, ceiling: Option<Level>) -> Arc<Profile> {
    let (group, model) = (plan.group(), plan.request().model());
    let profile = match (plan.client.level, ceiling) {
        (Some(level), _) => group.profile(&model, level, false),
        (None, Some(ceiling)) if ceiling < group.level(&model) => {
            group.profile(&model, ceiling, true)
        }
        (None, _) => group.profile(&model, group.level(&model), false),
    };
    // Other accounts keep that prefix warm, but only while it is the client's own bytes.
    if plan.client.has_global_marker() {
        return Arc::new(profile.leaving_tools_alone());
    }
    profile
}

/// Starts the conversation's selection afresh under the profile of `compiled`.
pub fn pin(plan: &mut Plan, compiled: &Compiled, caller: &Caller) {
    let opening = opening(plan, compiled);
    let conversation = &mut plan.conversation;
    conversation.knows_own_tools = conversation.may_know_own_tools();
    if conversation.profile.is_some() {
        plan.cache_breaks.push(CacheBreak::Level);
        // What the provider has stored cannot be taken back or added to.
        conversation.hides_nothing |= conversation.stored_history.is_some();
        conversation.hidden.clear();
        conversation.boundaries.clear();
    }
    conversation.profile = Some(compiled.profile.clone());
    conversation.is_level_requested = plan.client.level.is_some();
    (conversation.delivery, conversation.pruning) = (None, None);
    conversation.opening = opening;
    conversation.turns.clear();
    conversation.hides_nothing |= plan.client.has_global_marker();
    for remedy in &plan.client.remedies {
        if remedy.is_of_own_tools() && !conversation.remedies.contains(remedy) {
            conversation.remedies.push(remedy.clone());
        }
    }
    conversation.usage = Arc::default();
    if !plan.client.is_signed() {
        conversation.usage.clone_from(&caller.usage);
    }
}
