//! Shadow mode and holdouts: which requests go upstream untouched, and what stands in for them.

use futures_util::FutureExt;
use serde_json::json;
use toolgate_bill::{
    Prompt,
    trials::{Start, holdout::Holdout},
};
use toolgate_config::Level;
use toolgate_wire::{Hidden, Json};

use super::{
    ClientRequest, Plan, Replied,
    conversation::{ConversationKey, commit},
    own_tools::{self, OwnTool},
    render,
};
use crate::store::{Commit, Recalled, short_hash};

/// The same request as one of another caller, whose conversations are planned and never sent.
pub fn in_shadow(client: &ClientRequest) -> ClientRequest {
    let identity = client.key.identity.shadow();
    ClientRequest {
        key: ConversationKey::new(identity, &client.request, &client.history, &client.outline),
        ..client.clone()
    }
}

/// Its place in the group's holdout, unless it began before there was one or has its own level. A
/// conversation that begins with this request has the start `now`.
pub fn holdout(client: &ClientRequest, recalled: &Recalled, now: Start) -> Option<Holdout> {
    if now.share == 0.0 || client.level.is_some() || client.catalogue.is_none() {
        return None;
    }
    let known = recalled.branches.last();
    let conversation = known.map_or(short_hash(&client.key.opening.0), |known| known.id);
    let opens = client.outline.reply_count == 0 && !client.request.has_stored_history();
    let goes_on = known.filter(|_| !opens);
    let start = goes_on.map_or(Some(now), |known| known.trial)?;
    let is_held_out = conversation as f64 <= start.share * u64::MAX as f64;
    let has_other_side = known.is_some() && began_untouched(client, recalled) != is_held_out;
    (!has_other_side).then_some(Holdout {
        conversation,
        is_held_out,
        is_first: goes_on.is_none(),
        start,
    })
}

/// Notes when the plan's conversation joined its holdout.
pub fn join(plan: &mut Plan, start: Option<Start>) {
    plan.conversation.trial = start;
}

/// The start of a conversation that shadow mode plans, which keeps the settings of that time.
pub fn start_in_shadow(plan: &mut Plan, now: Start) -> Start {
    *plan.conversation.trial.get_or_insert(now)
}

/// Whether its conversation began in shadow mode or held out, and so goes on untouched. One
/// whose level a header asked for is filed apart, and cannot be recalled without the header.
pub fn began_untouched(client: &ClientRequest, recalled: &Recalled) -> bool {
    let Some(known) = recalled.branches.last() else {
        return false;
    };
    let is_off = known
        .profile
        .as_ref()
        .is_some_and(|it| it.level == Level::Off);
    is_off && known.is_level_requested && client.level.is_none()
}

/// What would have become of a plan in shadow mode, had it led to the real reply.
pub struct Sequel {
    /// The calls to a tool that the model would have had to search for.
    pub hidden_calls: usize,
    /// The prompt of the round after that search.
    pub after_search: Option<Prompt>,
    pub commit: Commit,
}

pub fn sequel(plan: &Plan, reply: &Replied) -> Sequel {
    let mut replied = Replied {
        id: reply.id.clone(),
        calls: reply.calls.clone(),
        text: reply.text.clone(),
        last_words: reply.last_words.clone(),
        ..Replied::default()
    };
    let hidden_calls = search(plan, &mut replied);
    let longer = (hidden_calls > 0)
        .then(|| plan.with_found(&replied.found))
        .flatten();
    let plan = longer.as_ref().unwrap_or(plan);
    Sequel {
        hidden_calls,
        after_search: (hidden_calls > 0).then(|| render::outgoing(plan, &Hidden::default()).prompt),
        commit: commit(plan, Some(&replied)),
    }
}

/// Adds to `reply` a search for the hidden tools that it calls, and counts those calls.
fn search(plan: &Plan, reply: &mut Replied) -> usize {
    let Some(tools) = &plan.tools else {
        return 0;
    };
    let is_hidden = |name: &str| {
        let tool = tools.catalogue().position(name);
        tool.is_some_and(|tool| tools.takes_round(tool))
    };
    let hidden = Vec::from_iter(reply.calls.iter().filter(|call| is_hidden(&call.name)));
    let Some(call) = hidden.first() else {
        return 0;
    };
    let names = json!({"names": Vec::from_iter(hidden.iter().map(|call| &call.name))});
    // A search by exact names has nothing to wait for.
    let answer = own_tools::find(tools, &names.to_string(), &[]).now_or_never();
    if let Some((answer, found)) = answer.filter(|_| tools.searches()) {
        let name = OwnTool::Find.name(tools.catalogue());
        let search = call.redirected(None, &name, &Json::of(&names));
        reply.hidden.push_aside(0, &search, &answer);
        reply.found = found;
    }
    hidden.len()
}
