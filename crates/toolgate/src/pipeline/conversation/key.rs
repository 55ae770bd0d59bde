//! Where a request's conversation is filed in the store.
//!
//! The opening stands for the caller, its `user`, its session headers, the API, the model, the system
//! text and the first words, so callers never share state. [`trail`] covers an opening that changes.

use std::borrow::Cow;

use lazy_regex::regex;
use toolgate_wire::{History, Request};

use super::{
    Outline,
    trail::{self, Speaker},
};
use crate::store::{Identity, Key, Lookup, RecordKey};

#[derive(Clone)]
pub struct ConversationKey {
    pub identity: Identity,
    /// Stands for the caller and how the conversation opens, or for the id that it continues.
    pub opening: Key,
    pub(super) speaker: Speaker,
}

impl ConversationKey {
    pub fn new(
        identity: Identity,
        request: &Request,
        history: &History,
        outline: &Outline,
    ) -> ConversationKey {
        let (model, user) = (request.model(), request.end_user().unwrap_or_default());
        let speaker = Speaker {
            key: identity.opening(&[request.api().as_str(), &model, &user]),
            is_named: identity.is_named,
        };
        if let Some(id) = request
            .previous_response()
            .or_else(|| request.stored_conversation())
        {
            let opening = identity.stored(&id);
            return ConversationKey {
                identity,
                opening,
                speaker,
            };
        }
        let own = [
            request.api().as_str(),
            &model,
            &user,
            outline.opening_query(),
        ];
        let system = history.opening_system_text();
        let timeless: Vec<Cow<str>> = system.iter().map(|text| without_clocks(text)).collect();
        let texts: Vec<&str> = own
            .into_iter()
            .chain(timeless.iter().map(Cow::as_ref))
            .collect();
        let opening = identity.opening(&texts);
        ConversationKey {
            identity,
            opening,
            speaker,
        }
    }

    /// Where a conversation with these replies is filed: under its 1st, 2nd, 4th, 8th… one, the
    /// latest first.
    pub fn checkpoints(&self, reply_hashes: &[u64]) -> Vec<Key> {
        let counts = (0..usize::BITS).rev().map(|power| 1 << power);
        let steps = counts.filter_map(|count: usize| reply_hashes.get(count - 1));
        steps.map(|step| self.opening.at(*step)).collect()
    }

    /// A request with no reply in it begins afresh, and recalls only its caller.
    pub fn lookup(
        &self,
        request: &Request,
        history: &History,
        outline: &Outline,
        model: Key,
    ) -> Lookup {
        let reply_hashes = &outline.reply_hashes;
        let mut places = Vec::new();
        if request.has_stored_history() {
            places.push(vec![RecordKey::Conversation(self.opening)]);
        } else if !reply_hashes.is_empty() {
            for key in self.checkpoints(reply_hashes) {
                places.push(vec![RecordKey::Conversation(key)]);
            }
            places.push(vec![RecordKey::Opening(self.opening)]);
            if reply_hashes.len().is_power_of_two() {
                // It is only now moving to its latest record, which another may have reached first.
                let latest = places.remove(0);
                places[0].extend(latest);
            }
        }
        let may_search = request.catalogue().is_some() && !request.has_stored_history();
        Lookup {
            caller: self.identity.caller,
            model,
            places,
            last_replies: reply_hashes.iter().rev().take(2).copied().collect(),
            trail: match may_search {
                true => trail::to_follow(self.speaker, history, outline),
                false => Vec::new(),
            },
        }
    }
}

/// Less times, dates and timestamps, which some clients renew in the system text for each request.
fn without_clocks(text: &str) -> Cow<'_, str> {
    regex!("[0-9]+(?:[-:/.T][0-9]+)+|[0-9]{10,}").replace_all(text, "")
}
