//! Gives each value, at any depth, the type and spelling that its schema asks for. A value that the
//! schema may mean as it stands keeps its bytes.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::value::RawValue;

use crate::{
    loose_json::quoted,
    names::{folded, only},
    parameters::{convert, is_blank},
    slot::{ARRAY, BOOLEAN, FRACTION, LISTED, NULL, NUMBER, OBJECT, STRING, Slot, written_type},
};

/// Each level reads its part of the arguments again.
const MAX_DEPTH: usize = 16;

/// An object with more members is data, whose keys are not compared with every declared one.
const MAX_RENAMED_MEMBERS: usize = 64;

/// What may be changed.
#[derive(Clone, Copy)]
pub(crate) struct Values {
    /// Whether the client's schema refuses the arguments. If not, only whole numbers are changed.
    pub are_refused: bool,
    /// Whether a whole number loses its point even where a fraction would do.
    pub prefers_integers: bool,
}

impl Values {
    /// The strict JSON `json` as `slot` wants it; `None` if that is how it is.
    pub fn mend(self, json: &str, slot: &Slot, depth: usize) -> Option<String> {
        if depth > MAX_DEPTH || slot.is_free() {
            return None;
        }
        let (types, written) = (slot.types(), written_type(json));
        let fits = types & written != 0;
        match written {
            OBJECT if fits => self.object(json, slot, depth),
            ARRAY if fits => self.array(json, slot, depth),
            NUMBER if fits => {
                let is_wanted =
                    types & FRACTION == 0 || (self.prefers_integers && types & STRING == 0);
                whole_number(json).filter(|_| is_wanted)
            }
            _ if !self.are_refused => None,
            NUMBER | BOOLEAN if !fits && types & (STRING | LISTED) != 0 => Some(quoted(json)),
            _ => self.string(&serde_json::from_str::<String>(json).ok()?, slot, depth),
        }
    }

    fn string(self, text: &str, slot: &Slot, depth: usize) -> Option<String> {
        let types = slot.types_of(text);
        if types & STRING != 0 {
            return None;
        }
        let spelling = |text: &str| text.trim().to_lowercase().replace(['-', ' '], "_");
        let own = spelling(text);
        if let Some(listed) = only(slot.listed().filter(|it| spelling(it) == own)) {
            return Some(quoted(listed));
        }
        if is_blank(text) {
            return (types & NULL != 0).then(|| "null".to_owned());
        }
        let json = convert(text, types)?;
        Some(self.mend(&json, slot, depth + 1).unwrap_or(json))
    }

    fn array(self, json: &str, slot: &Slot, depth: usize) -> Option<String> {
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        let (mut mended, mut is_changed) = (Vec::new(), false);
        for (index, item) in items.into_iter().enumerate() {
            let new = self.mend(item.get(), &slot.item(index), depth + 1);
            is_changed |= new.is_some();
            mended.push(new.map_or(Cow::Borrowed(item.get()), Cow::Owned));
        }
        is_changed.then(|| format!("[{}]", mended.join(",")))
    }

    fn object(self, json: &str, slot: &Slot, depth: usize) -> Option<String> {
        let members = members(json)?;
        let (mut mended, mut is_changed) = (Vec::new(), false);
        for (written, value) in &members {
            let key = self.key(written, &members, slot).unwrap_or(written);
            let own = slot.member(key);
            if self.are_refused && says_nothing(value, &own) && !slot.requires(key) {
                is_changed = true;
                continue;
            }
            let new = self.mend(value, &own, depth + 1);
            is_changed |= new.is_some() || key != written;
            mended.push(format!(
                "{}:{}",
                quoted(key),
                new.as_deref().unwrap_or(value)
            ));
        }
        is_changed.then(|| format!("{{{}}}", mended.join(",")))
    }

    /// The declared key that `written` is another form of, if no other member is one too.
    fn key<'a>(self, written: &str, all: &[(String, &str)], slot: &Slot<'a>) -> Option<&'a str> {
        if !self.are_refused || all.len() > MAX_RENAMED_MEMBERS || slot.declares(written) {
            return None;
        }
        let own = folded(written);
        let is_alone = all.iter().filter(|(key, _)| folded(key) == own).count() == 1;
        only(slot.keys().filter(|key| folded(key) == own)).filter(|_| is_alone && !own.is_empty())
    }
}

/// The members of an object in the order in which they were written.
pub(crate) fn members(json: &str) -> Option<Vec<(String, &str)>> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let mut members = Vec::from_iter(members.into_iter().map(|(key, value)| (key, value.get())));
    members.sort_by_key(|(_, value)| value.as_ptr());
    Some(members)
}

/// Whether `json` stands for no value, in a slot that has no such thing.
fn says_nothing(json: &str, slot: &Slot) -> bool {
    let types = slot.types();
    let is_blank_text = |text: String| {
        // Among listed words, `none` is a guess at one of them.
        let is_word = types & LISTED != 0 && !text.trim().is_empty();
        is_blank(&text) && !is_word && slot.types_of(&text) & STRING == 0
    };
    types != 0
        && types & NULL == 0
        && (json == "null" || serde_json::from_str(json).is_ok_and(is_blank_text))
}

fn whole_number(json: &str) -> Option<String> {
    let (whole, fraction) = json.split_once('.')?;
    let is_whole = fraction.bytes().all(|digit| digit == b'0');
    is_whole.then(|| whole.to_owned())
}
