//! Settles which settings a request runs under, and what its conversation has to remember of the catalogue.

use std::sync::Arc;

use toolgate_config::{Group, Level, Profile};

use crate::{
    catalog::Catalog,
    state::{Caller, Conversation},
};

/// More changed tools than this is another catalogue, not a few volatile tools.
const MAX_SENT_LAST: usize = 256;

/// What may set a request's level, apart from the config.
#[derive(Clone, Copy, Default)]
pub struct Levels {
    /// The request's header.
    pub requested: Option<Level>,
    /// The highest level that the feedback loop allows.
    pub ceiling: Option<Level>,
}

/// The profile of a request, and whether it differs from what the conversation had.
pub(super) fn profile(
    group: &Group,
    model: &str,
    levels: Levels,
    conversation: &Conversation,
) -> (Arc<Profile>, bool) {
    let lowered = |level: Level| {
        levels
            .ceiling
            .filter(|ceiling| levels.requested.is_none() && *ceiling < level)
    };
    let holds = |pinned: &&Arc<Profile>| {
        let is_overruled = levels
            .requested
            .map_or(conversation.is_level_requested, |level| {
                level != pinned.level && pinned.level != Level::Off
            });
        let is_failing = conversation.made_bad_call && lowered(pinned.level).is_some();
        !is_overruled && !is_failing
    };
    if !group.enabled {
        return (group.profile(model, Level::Off, false), false);
    }
    if let Some(pinned) = conversation.profile.as_ref().filter(holds) {
        return (pinned.clone(), false);
    }
    let level = levels.requested.unwrap_or_else(|| group.level(model));
    (
        group.profile(
            model,
            lowered(level).unwrap_or(level),
            lowered(level).is_some(),
        ),
        true,
    )
}

/// Notes the catalogue, and returns the tools that joined it since the conversation's last request.
///
/// A tool that changes breaks the cache from its place on. Moving it to the end at that moment costs nothing more, and
/// makes its next change cheap. At any other moment the order must not change, so a conversation takes over what the
/// caller's other conversations have seen only when it begins.
pub(super) fn catalog(
    conversation: &mut Conversation,
    catalog: &Catalog,
    caller: Option<&Caller>,
) -> Vec<usize> {
    let Some(earlier) = conversation.roster.replace(catalog.roster.clone()) else {
        conversation.sent_last = caller
            .map(|caller| caller.volatile_tools(catalog))
            .unwrap_or_default();
        conversation.sent_last.truncate(MAX_SENT_LAST);
        return Vec::new();
    };
    let (joined, changed) = catalog.changes_since(&earlier);
    for tools in [&joined, &changed] {
        let mut names: Vec<&str> = tools
            .iter()
            .filter_map(|&tool| Some(catalog.tools.get(tool)?.name()))
            .collect();
        names.sort_unstable();
        conversation
            .sent_last
            .retain(|name| names.binary_search(&name.as_str()).is_err());
        conversation
            .sent_last
            .extend(names.into_iter().map(str::to_owned));
    }
    if conversation.sent_last.len() > MAX_SENT_LAST {
        conversation.sent_last.clear();
    }
    joined
}
