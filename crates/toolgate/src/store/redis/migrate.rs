//! Reads what the two releases numbered 0.1.0 (064b45c and 2df59c0) stored under `v1`.
//!
//! Their keys hash a request, so they cannot be listed and filed anew. An entry is looked for under
//! its old key when we have none, and is then stored under its new one. The old one expires.
//!
//! The first release filed a whole history under a key that is no longer computed. Such a
//! conversation is planned afresh, which costs it one cache miss and its hidden rounds.

use std::sync::Arc;

use redis::Cmd;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolgate_config::Profile;

use super::lenient;
use crate::store::{
    caller::{Catalogues, Usage},
    conversation::{Conversation, Record, ReplyId},
    entry::Entry,
    key::{Key, RecordKey},
    name::Name,
};

/// The command that reads an entry's old form, if it had one.
pub(super) fn command(prefix: &str, name: &Name) -> Option<Cmd> {
    let key = match name {
        Name::Ruling { group, .. } => {
            return Some(Cmd::hget(format!("{prefix}:v1:feedback"), &**group));
        }
        // Counts were not kept apart by upstream, so each upstream starts from them.
        Name::Usage { caller: key, .. }
        | Name::Catalogues(key)
        | Name::Record(RecordKey::Opening(key) | RecordKey::Conversation(key)) => key,
        _ => return None,
    };
    let key = format!(
        "{prefix}:v1:{}:{}",
        name.kind(),
        blake3::Hash::from_bytes(key.0)
    );
    Some(Cmd::hmget(key, &["revision", "body", "profile"]))
}

/// The entry in the reply to [`command`].
pub(super) fn entry(name: &Name, reply: redis::Value) -> Option<Entry> {
    if let Name::Ruling { .. } = name {
        let text: String = lenient(reply)?;
        return serde_json::from_str(&text).ok().map(Entry::Ruling);
    }
    let (revision, body, profile): (u64, String, Option<String>) = lenient(reply)?;
    let body: Value = serde_json::from_str(&body).ok()?;
    match name {
        Name::Usage { .. } => Some(Entry::Usage(Usage {
            counts: typed(body)?,
            calls: revision,
        })),
        Name::Catalogues(_) => {
            let mut seen = Vec::new();
            for (time, mut catalogue) in (1..).zip(typed::<Vec<Value>>(body)?) {
                rename(&mut catalogue, "roster", "tools");
                seen.push((time, typed(catalogue)?));
            }
            Some(Entry::Catalogues(Catalogues(Arc::new(seen))))
        }
        _ => {
            let profile = profile.and_then(|text| serde_json::from_str(&text).ok());
            record(body, profile.unwrap_or_default()).map(|it| Entry::Record(Arc::new(it)))
        }
    }
}

/// The latest branch stood at the top, with its profile beside the body.
fn record(mut body: Value, profile: Value) -> Option<Record> {
    if let Some(mut bookmark) = take(&mut body, "bookmark") {
        let key = Key(typed(take(&mut bookmark, "home")?)?);
        rename_history(&mut bookmark);
        bookmark["record_key"] = json!(key);
        return Some(Record {
            branches: Vec::new(),
            bookmark: typed(bookmark)?,
            served: take(&mut body, "served").and_then(typed),
        });
    }
    let (rivals, others) = (list(&mut body, "rivals"), list(&mut body, "branches"));
    body.as_object_mut()?.insert("profile".to_owned(), profile);
    let latest = conversation(body)?;
    let mut branches = Vec::new();
    for rival in rivals {
        // The first release kept the hidden rounds of all branches with the latest.
        let hidden = latest.hidden.clone();
        branches.push(Conversation {
            hidden,
            ..conversation(rival)?
        });
    }
    for other in others {
        branches.push(conversation(other)?);
    }
    for branch in &mut branches {
        branch.profile = branch.profile.take().or(latest.profile.clone());
        branch.tools = branch.tools.take().or(latest.tools.clone());
    }
    branches.push(latest);
    Some(Record {
        branches: branches.into_iter().map(Arc::new).collect(),
        ..Record::default()
    })
}

fn conversation(mut old: Value) -> Option<Conversation> {
    old.as_object()?;
    let (profile, tools) = (take(&mut old, "profile"), take(&mut old, "roster"));
    let (mut turns, mut hidden) = (list(&mut old, "turns"), list(&mut old, "exchanges"));
    for item in turns.iter_mut().chain(&mut hidden) {
        rename(item, "anchor", "turn_hash");
    }
    for rounds in &mut hidden {
        let id = reply_id(rounds);
        rounds.as_object_mut()?.insert("reply_id".to_owned(), id);
    }
    if let Some(reply) = take(&mut old, "first_reply") {
        old["first_reply"] = reply_id(&reply);
    }
    if let Some(position) = old.get_mut("position") {
        rename(position, "trail", "reply_hashes");
    }
    if let Some(layout) = old
        .pointer_mut("/opening/layout")
        .filter(|it| *it == "released")
    {
        *layout = "listed".into();
    }
    rename(&mut old, "quirks", "remedies");
    rename_history(&mut old);
    Some(Conversation {
        profile: profile.and_then(settings).map(Arc::new),
        tools: tools.and_then(typed),
        turns: typed(turns.into())?,
        hidden: typed(hidden.into())?,
        ..typed(old)?
    })
}

fn settings(mut profile: Value) -> Option<Profile> {
    if take(&mut profile, "native_late_tools") == Some(true.into()) {
        profile["late_tools"] = "native".into();
    }
    typed(profile)
}

/// A reply's last words were kept as they were said.
fn reply_id(old: &Value) -> Value {
    let first_call = old["first_call"].as_str().map(str::to_owned);
    json!(ReplyId::new(
        first_call,
        old["last_words"].as_str().unwrap_or_default()
    ))
}

fn rename_history(holder: &mut Value) {
    if let Some(history) = holder.get_mut("past") {
        rename(history, "anchor", "turn_hash");
    }
    rename(holder, "past", "stored_history");
}

fn rename(object: &mut Value, old: &str, new: &str) {
    if let Some(value) = take(object, old) {
        object[new] = value;
    }
}

fn take(object: &mut Value, name: &str) -> Option<Value> {
    object
        .as_object_mut()?
        .remove(name)
        .filter(|it| !it.is_null())
}

fn list(object: &mut Value, name: &str) -> Vec<Value> {
    take(object, name).and_then(typed).unwrap_or_default()
}

fn typed<T: DeserializeOwned>(value: Value) -> Option<T> {
    serde_json::from_value(value).ok()
}

#[cfg(test)]
mod tests;
