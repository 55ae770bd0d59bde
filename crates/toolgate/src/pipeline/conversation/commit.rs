//! What a plan and its reply leave to be remembered.

use std::sync::{Arc, OnceLock};

use toolgate_config::Level;
use toolgate_wire::{Call, Hidden};

use super::{outline::KEPT_QUERIES, trail};
use crate::pipeline::{Catalogue, Plan, Tools, own_tools::OwnTool};
use crate::store::{
    Bookmark, Commit, Conversation, HiddenRounds, Identity, Key, Record, RecordKey, ReplyId,
    Sample, SeenCatalogue, StoredHistory, digest, sequence, short_hash,
};

/// A reply that reached its end.
#[derive(Default)]
pub struct Replied {
    /// The id that the client knows it by, and the upstream's if that is another.
    pub id: Option<String>,
    pub upstream_id: Option<String>,
    /// The calls that the client got.
    pub calls: Vec<Call>,
    /// All that the model said, if that was read, and the end of it.
    pub text: Option<String>,
    pub last_words: String,
    pub hidden: Hidden,
    /// The tools whose definitions are in `hidden`.
    pub found: Vec<usize>,
    pub made_bad_call: bool,
    /// The server's tokens for each one of ours, if its usage shows that.
    pub scale: Option<f32>,
}

/// What the feedback loop learns from this request, unless its level is not the loop's to set.
pub fn sample(plan: &Plan, is_error: bool) -> Option<Sample> {
    let is_ruled = plan.tools.is_some() && plan.level != Level::Off && plan.client.level.is_none();
    is_ruled.then(|| Sample {
        group: plan.group().clone(),
        configured: plan.group().level(&plan.request().model()),
        level: plan.level,
        is_error,
    })
}

/// The changes to the state. With no `reply`, the client left before the end of it.
pub fn commit(plan: &Plan, reply: Option<&Replied>) -> Commit {
    let mut commit = Commit {
        caller: plan.client.key.identity.caller,
        upstream: Key::of_upstream(plan.group()),
        catalogue: plan.new_catalogue.clone(),
        ..Commit::default()
    };
    if let Some((tools, reply)) = plan.tools.as_ref().zip(reply) {
        let called = reply
            .calls
            .iter()
            .filter_map(|call| tools.catalogue().tool(&call.name));
        commit.calls = called.map(|tool| tool.name().to_owned()).collect();
        commit.calls.extend(new_sequence(plan, tools, reply));
    }
    let family = plan
        .tools
        .as_ref()
        .map_or(0, |it| it.catalogue().hashes.family);
    commit
        .calls
        .extend(plan.marking.pace.map(|pace| pace.key(family)));
    let stored_id = reply
        .and_then(|it| it.id.as_ref())
        .filter(|_| plan.request().is_stored());
    let is_worth_keeping = plan.conversation.profile.is_some()
        || plan.conversation.markers.is_some()
        || !plan.conversation.boundaries.is_empty()
        || stored_id.is_some();
    // A stored response that broke off is continued from the one before it.
    if !is_worth_keeping || (reply.is_none() && plan.request().previous_response().is_some()) {
        return commit;
    }
    let mut conversation = conversation_after(plan, reply);
    let trail = reply.map_or_else(Vec::new, |reply| trail_to(plan, &conversation, reply));
    if conversation.position.reply_hashes.is_empty() && !plan.request().has_stored_history() {
        let key = RecordKey::Opening(plan.client.key.opening);
        // Only a bookmark needs it under its reply before its second request.
        if stored_id.is_none() && trail.is_empty() {
            commit.records.push((key, Record::of(conversation)));
            return commit;
        }
        let mut opening = conversation.clone();
        opening.position.next = None;
        commit.records.push((key, Record::of(opening)));
    }
    if let Some((id, reply)) = stored_id.zip(reply) {
        let bookmark = bookmark(plan, &mut conversation, id, reply);
        let key = RecordKey::Conversation(plan.client.key.identity.stored(id));
        commit.records.push((
            key,
            Record {
                bookmark,
                ..Record::default()
            },
        ));
    }
    commit.records.extend(trail);
    if let Some(record_key) = record_key(plan, &conversation) {
        commit.records.push((
            RecordKey::Conversation(record_key),
            Record::of(conversation),
        ));
    }
    commit
}

/// The bookmarks that lead to a conversation with something that a request cannot show.
fn trail_to(plan: &Plan, conversation: &Conversation, reply: &Replied) -> Vec<(RecordKey, Record)> {
    let has_searched = !conversation.found.is_empty() || !conversation.hidden.is_empty();
    let place = record_key(plan, conversation).zip(conversation.position.next);
    let Some((record_key, step)) =
        place.filter(|_| has_searched && !plan.request().has_stored_history())
    else {
        return Vec::new();
    };
    let stored_history = StoredHistory::default();
    let record = Record {
        bookmark: Some(Bookmark {
            record_key,
            step,
            stored_history,
        }),
        ..Record::default()
    };
    let text = reply.text.as_deref().unwrap_or_default();
    let keys = trail::to_leave(
        plan.client.key.speaker,
        &plan.client.outline,
        reply.calls.first(),
        text,
    )
    .into_iter();
    keys.map(|key| (RecordKey::Conversation(key), record.clone()))
        .collect()
}

/// The tool that `reply` is the first to call, after the last one that was new. Tools that are
/// always offered need no bringing, and bring none.
fn new_sequence(plan: &Plan, tools: &Tools, reply: &Replied) -> Option<String> {
    let is_ranked = |name: &&String| {
        let tool = tools.catalogue().position(name);
        tool.is_some_and(|tool| !tools.compiled.tools[tool].is_always_offered)
    };
    let earlier = || plan.client.outline.called.iter().map(|(_, name)| name);
    let mut called = reply.calls.iter().map(|call| &call.name).filter(is_ranked);
    let then = called.find(|name| earlier().all(|known| known != *name))?;
    let first = earlier().rfind(is_ranked)?;
    tools.offer.holds_back().then(|| sequence(first, then))
}

/// The record that holds the conversation from now on; none before a first reply is known.
fn record_key(plan: &Plan, conversation: &Conversation) -> Option<Key> {
    let (key, position) = (&plan.client.key, &conversation.position);
    if plan.request().previous_response().is_some() {
        return Some(plan.bookmarked_record.unwrap_or(key.opening.at(0)));
    }
    if plan.request().stored_conversation().is_some() {
        return Some(key.opening);
    }
    let latest = key.checkpoints(&position.reply_hashes).first().copied();
    latest.or(position.next.map(|step| key.opening.at(step)))
}

fn conversation_after(plan: &Plan, reply: Option<&Replied>) -> Conversation {
    let (outline, mut conversation) = (&plan.client.outline, plan.conversation.clone());
    conversation
        .position
        .reply_hashes
        .clone_from(&outline.reply_hashes);
    conversation.position.serial = fastrand::u64(1..);
    let Some(reply) = reply else {
        return conversation;
    };
    let first_call = reply.calls.first();
    if first_call.is_some() || reply.text.is_some() {
        let text = reply.text.as_deref().unwrap_or_default();
        conversation.position.next = Some(outline.next_step(first_call, text));
    }
    let reply_id = ReplyId::new(first_call.map(|call| call.id.clone()), &reply.last_words);
    if outline.reply_count == 0 {
        conversation.first_reply = Some(reply_id.clone());
    }
    conversation.made_bad_call = reply.made_bad_call;
    conversation.scale = reply.scale.or(conversation.scale);
    let Some(tools) = &plan.tools else {
        return conversation;
    };
    conversation.note_found(reply.found.iter().map(|&tool| tools.compiled.name(tool)));

    // The provider holds the hidden rounds of a stored history.
    if plan.request().has_stored_history() || (reply.hidden.is_empty() && !plan.answers_own_tools())
    {
        return conversation;
    }
    let position = &mut conversation.position;
    if position.history.is_none() {
        position.history = super::history_hashes::of(&plan.client).pop();
    }
    if !reply.hidden.is_empty() {
        conversation.hidden.push(Arc::new(HiddenRounds {
            turn_hash: outline.end,
            history: position.history,
            reply_id,
            hidden: without_results(tools, &reply.hidden),
            found: reply
                .found
                .iter()
                .map(|&tool| tools.compiled.name(tool).to_owned())
                .collect(),
            part_bytes: plan.results.part_bytes,
            digest: OnceLock::new(),
        }));
    }
    conversation
}

/// What `read_result` gave is in the client's history, and is taken from there again.
fn without_results(tools: &Tools, hidden: &Hidden) -> Hidden {
    let (api, reader) = (tools.catalogue().api, OwnTool::Read.name(tools.catalogue()));
    hidden.with_answers(api, |call| (call.name == reader).then(String::new))
}

/// Notes in the conversation what the provider now stores, and returns the response's place.
fn bookmark(
    plan: &Plan,
    conversation: &mut Conversation,
    id: &str,
    reply: &Replied,
) -> Option<Bookmark> {
    let stored_history = StoredHistory {
        upstream_id: reply.upstream_id.clone(),
        open_answers: reply.hidden.asides(),
        ..plan.client.outline.to_stored_history(&reply.calls)
    };
    let latest_turns =
        stored_history.turns[stored_history.turns.len().saturating_sub(KEPT_QUERIES)..].to_vec();
    let own = StoredHistory {
        turns: latest_turns,
        called: Vec::new(),
        ..stored_history.clone()
    };
    conversation.stored_history = Some(Arc::new(stored_history));
    let by_id = short_hash(&digest([id.as_bytes()]));
    let step = *conversation.position.next.get_or_insert(by_id);
    Some(Bookmark {
        record_key: record_key(plan, conversation)?,
        step,
        stored_history: own,
    })
}

impl Commit {
    /// A conversation that the provider has just created, of which we have missed nothing.
    pub fn of_new_conversation(identity: &Identity, id: &str) -> Commit {
        let key = identity.stored(id);
        let record = Record::of(Conversation {
            id: short_hash(&key.0),
            ..Conversation::default()
        });
        Commit {
            caller: identity.caller,
            records: vec![(RecordKey::Conversation(key), record)],
            ..Commit::default()
        }
    }
}

/// The catalogue as the caller should be known to send it, unless it is already.
pub fn new_catalogue(
    caller: &crate::store::Caller,
    catalogue: &Catalogue,
) -> Option<SeenCatalogue> {
    let last = caller.last_sent(&catalogue.hashes);
    if last.is_some_and(|last| last.tools.version == catalogue.hashes.version) {
        return None;
    }
    Some(SeenCatalogue {
        tools: catalogue.hashes.clone(),
        volatile: catalogue.volatile_tools(caller),
    })
}
