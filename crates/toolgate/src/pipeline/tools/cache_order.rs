//! The cache-order stage. `Compiled` has sorted the tools; this moves those that change to the end.
//!
//! A tool that changes breaks the cache from its place on. Moving it at that moment costs nothing
//! more, and makes its next change cheap. At any other moment the order must stay, so a
//! conversation takes over what the caller's others have seen only when it begins.

use super::Draft;

/// More changed tools than this is another catalogue, not a few volatile tools.
const MAX_SENT_LAST: usize = 256;

pub(super) fn run(draft: &mut Draft) {
    let (conversation, compiled) = (&mut draft.plan.conversation, &draft.tools.compiled);
    let is_new = conversation
        .tools
        .replace(compiled.catalogue.hashes.clone())
        .is_none();
    let sent_last = &mut conversation.sent_last;
    if is_new && let Some(caller) = draft.caller {
        *sent_last = compiled.catalogue.volatile_tools(caller);
        sent_last.truncate(MAX_SENT_LAST);
    }
    for tools in [&draft.joined, &draft.changed] {
        let mut names: Vec<&str> = tools.iter().map(|&tool| compiled.name(tool)).collect();
        names.sort_unstable();
        sent_last.retain(|name| names.binary_search(&name.as_str()).is_err());
        sent_last.extend(names.into_iter().map(str::to_owned));
    }
    if sent_last.len() > MAX_SENT_LAST {
        sent_last.clear();
    }
}
