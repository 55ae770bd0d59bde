//! An object whose members can be replaced, added and removed while the others keep their bytes.

use std::ops::Range;

use bytes::Bytes;
use serde_json::value::RawValue;

use super::{Json, decode_string, key_is, scan};

/// A JSON object opened one level deep.
#[derive(Clone, Debug, Default)]
pub struct Object {
    members: Vec<Member>,
}

#[derive(Clone, Debug)]
struct Member {
    /// The key, the colon and the space around them.
    head: Bytes,
    key: Range<usize>,
    value: Json,
    tail: Bytes,
}

impl Member {
    fn at(text: &Bytes, span: scan::Member) -> Member {
        Member {
            head: text.slice(span.whole.start..span.value.start),
            key: span.key.start - span.whole.start..span.key.end - span.whole.start,
            tail: text.slice(span.value.end..span.whole.end),
            value: Json(text.slice(span.value)),
        }
    }

    fn key(&self) -> &[u8] {
        self.head.get(self.key.clone()).unwrap_or_default()
    }
}

impl Object {
    pub(super) fn read(text: &Bytes) -> Object {
        Object {
            members: scan::members(text)
                .map(|span| Member::at(text, span))
                .collect(),
        }
    }

    /// Validates and opens a whole document; `None` if it is not one object.
    ///
    /// `known` is shown each member's quoted key, and the text from where its value begins. If it
    /// can vouch for that value, it returns the value's length, and those bytes are not read again.
    pub(crate) fn parse(
        text: &Bytes,
        mut known: impl FnMut(&Json, &Bytes) -> Option<usize>,
    ) -> Option<Object> {
        let mut at = scan::skip_space(text, 0);
        (text.get(at)? == &b'{').then_some(())?;
        let mut members = Vec::new();
        if text.get(scan::skip_space(text, at + 1)) == Some(&b'}') {
            at = scan::skip_space(text, at + 1);
        }
        while text.get(at)? != &b'}' {
            let span = scan::member_at(text, at + 1, |written, start| {
                valid_length(written)?;
                let rest = text.slice_ref(text.get(start..)?);
                let recognised = known(&Json(text.slice_ref(written)), &rest);
                Some(start + recognised.or_else(|| valid_length(&rest))?)
            })?;
            at = span.whole.end;
            members.push(Member::at(text, span));
        }
        (scan::skip_space(text, at + 1) == text.len()).then_some(Object { members })
    }

    /// A member; `null` counts as absent.
    pub fn get(&self, key: &str) -> Option<&Json> {
        let member = self
            .members
            .iter()
            .rfind(|member| key_is(member.key(), key))?;
        (member.value != Json::NULL).then_some(&member.value)
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    /// The members in order, `null` ones included.
    pub fn members(&self) -> impl Iterator<Item = (String, &Json)> {
        self.members.iter().map(|member| {
            (
                decode_string(member.key()).unwrap_or_default().into_owned(),
                &member.value,
            )
        })
    }

    /// Replaces a member where it stands, or adds it at the end. Earlier duplicates of the key go,
    /// since parsers disagree on which one counts.
    pub fn set(&mut self, key: &str, value: Json) {
        let Some(last) = self
            .members
            .iter()
            .rposition(|member| key_is(member.key(), key))
        else {
            let quoted = Json::of(key).0;
            let head = [&quoted[..], b":"].concat().into();
            self.members.push(Member {
                head,
                key: 0..quoted.len(),
                value,
                tail: Bytes::new(),
            });
            return;
        };
        let mut position = 0;
        self.members.retain_mut(|member| {
            position += 1;
            if position - 1 == last {
                member.value = value.clone();
            }
            position - 1 == last || !key_is(member.key(), key)
        });
    }

    /// Removes a member and returns it.
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let value = self.get(key).cloned();
        self.members.retain(|member| !key_is(member.key(), key));
        value
    }

    /// Copies every member out of the shared buffer, except that `key` takes `copy` as its value.
    pub(crate) fn detach(&mut self, key: &str, copy: &Json) {
        for member in &mut self.members {
            member.value = if key_is(member.key(), key) {
                copy.clone()
            } else {
                member.value.detached()
            };
            (member.head, member.tail) = (
                Bytes::copy_from_slice(&member.head),
                Bytes::copy_from_slice(&member.tail),
            );
        }
    }

    /// The object as text.
    pub fn to_json(&self) -> Json {
        let size: usize = self
            .members
            .iter()
            .map(|it| it.head.len() + it.value.0.len() + it.tail.len() + 1)
            .sum();
        let mut text = Vec::with_capacity(size + 2);
        text.push(b'{');
        for (position, member) in self.members.iter().enumerate() {
            if position > 0 {
                text.push(b',');
            }
            text.extend_from_slice(&member.head);
            text.extend_from_slice(&member.value.0);
            text.extend_from_slice(&member.tail);
        }
        text.push(b'}');
        Json(text.into())
    }
}

/// The length of the valid JSON value that `text` starts with.
pub(super) fn valid_length(text: &[u8]) -> Option<usize> {
    let value: &RawValue =
        serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_slice(text)).ok()?;
    Some(value.get().len())
}
