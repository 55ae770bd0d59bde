//! Puts one call's arguments right.

use lazy_regex::regex_is_match;

use crate::{
    FREEFORM_INPUT, Parameters, Repair,
    free_text::{BEGIN_PATCH, free_text, inside_fence, takes_patch},
    loose_json::{self, quoted},
    names::only,
    slot::Slot,
    values::{Values, members},
};

/// A tool as its client defines it.
pub struct Tool<'a> {
    /// Its name.
    pub name: &'a str,
    /// The schema of its arguments.
    pub parameters: Option<&'a str>,
    /// Whether the client gets one free text in place of arguments.
    pub is_freeform: bool,
    /// Whether the client may declare as `number` what it reads as an integer, as Codex does.
    pub reads_only_integers: bool,
    /// Whether the schema accepts some arguments.
    pub accepts: &'a dyn Fn(&str) -> bool,
}

impl Tool<'_> {
    /// Other arguments than `written`, if those need mending. They may still have faults that only
    /// the model can put right.
    pub fn mend(&self, written: &str) -> Option<(String, Repair)> {
        if let Some(key) = self.key_of_text(written) {
            return Some((self.mend_text(&key, written)?, Repair::WrappedInput));
        }
        Some((self.mend_object(written)?, Repair::Arguments))
    }

    /// The one parameter of a tool that takes free text or a patch.
    fn key_of_text(&self, written: &str) -> Option<String> {
        if self.is_freeform {
            return Some(FREEFORM_INPUT.to_owned());
        }
        if !written.contains(BEGIN_PATCH) || !takes_patch(self.name) {
            return None;
        }
        only(Parameters::new(self.parameters).slot().keys()).map(str::to_owned)
    }

    fn mend_text(&self, key: &str, written: &str) -> Option<String> {
        let text = free_text(self.name, self.parameters.unwrap_or_default(), written)?;
        let is_it = |(own, value): &(String, &str)| {
            own == key && serde_json::from_str::<String>(value).is_ok_and(|it| it == text)
        };
        let is_sound = members(written).is_some_and(|members| members.iter().any(is_it));
        (!is_sound).then(|| format!("{{{}:{}}}", quoted(key), quoted(&text)))
    }

    fn mend_object(&self, written: &str) -> Option<String> {
        let is_accepted = (self.accepts)(written);
        if is_accepted && !regex_is_match!(r"[0-9]\.0+\s*[,}\]]", written) {
            return None;
        }
        let parameters = Parameters::new(self.parameters);
        let (slot, object) = (parameters.slot(), object_in(written)?);
        let mut mended = self.typed(&object, &slot);
        if !(self.accepts)(&mended)
            && let Some(inner) = in_envelope(&object, &slot).map(|it| self.typed(&it, &slot))
            && (self.accepts)(&inner)
        {
            mended = inner;
        }
        (mended != written.trim()).then_some(mended)
    }

    fn typed(&self, object: &str, slot: &Slot) -> String {
        let values = Values {
            are_refused: !(self.accepts)(object),
            prefers_integers: self.reads_only_integers,
        };
        let typed = values.mend(object, slot, 0);
        typed.unwrap_or_else(|| object.to_owned())
    }
}

/// The object that `written` holds, however loosely it is spelt, fenced or quoted.
fn object_in(written: &str) -> Option<String> {
    let json = loose_json::strict(inside_fence(written).unwrap_or(written))?;
    let json = match serde_json::from_str::<String>(&json) {
        Ok(quoted) => loose_json::strict(&quoted)?.into_owned(),
        Err(_) if json == "null" => "{}".to_owned(),
        Err(_) => json.into_owned(),
    };
    json.starts_with('{').then_some(json)
}

/// The arguments in `{"name": …, "arguments": {…}}` and its like, none of whose keys is a parameter.
fn in_envelope(object: &str, slot: &Slot) -> Option<String> {
    let mut members = members(object)?;
    if members.iter().any(|(key, _)| slot.declares(key)) {
        return None;
    }
    members.retain(|(key, _)| key != "name");
    match &members[..] {
        [(_, inner)] if *inner != "null" => object_in(inner),
        _ => None,
    }
}
