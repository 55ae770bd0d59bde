//! Puts a streamed Chat choice's calls together from their fragments.

use super::State;
use crate::{Api, Call, Json, json::Growing};

/// Far more calls than any model makes in one reply.
const MAX_CALLS: usize = 4096;

#[derive(Default)]
pub(super) struct Fragments {
    calls: Vec<Partial>,
}

struct Partial {
    index: Option<u64>,
    id: Option<Json>,
    /// The first fragment, with the members that later ones brought.
    head: Json,
    name: Growing,
    arguments: Growing,
    is_held: bool,
    /// Whether the fragments after the first name the tool again; `None` until one has come.
    repeats_name: Option<bool>,
}

impl Partial {
    /// Whether a fragment that names a tool starts another call at this one's index. Some servers
    /// give every call index 0, or none, and no id. Others repeat the name in every fragment, or
    /// send it in pieces.
    fn is_followed_by(&self, fragment: &Json, name: &Json, arguments: Option<&Json>) -> bool {
        if self.name.is_empty() {
            return false;
        }
        let [id, kind] = fragment.pick(["id", "type"]);
        if let Some((own, id)) = self.id.as_ref().zip(id.as_ref().filter(|id| !id.is(""))) {
            return own != id;
        }
        if self.name.to_json() != *name {
            return !self.arguments.is_empty() || id.is_some() || kind.is_some();
        }
        let has_arguments = arguments.is_some_and(|arguments| !arguments.is(""));
        match self.repeats_name {
            Some(repeats) => !repeats,
            None => has_arguments && Json::parse(self.arguments.decoded()).is_ok(),
        }
    }
}

impl Fragments {
    /// Adds a fragment to its call, and says whether that call is held.
    pub(super) fn absorb(&mut self, state: &mut State, fragment: &Json) -> bool {
        let [index, id, function, custom, extra] =
            fragment.pick(["index", "id", "function", "custom", "extra_content"]);
        let [name, arguments] = function
            .as_ref()
            .unwrap_or(&Json::NULL)
            .pick(["name", "arguments"]);
        let (index, id) = (
            index.and_then(|index| index.as_u64()),
            id.filter(|id| !id.is("")),
        );
        let name = name.filter(|name| !name.is(""));
        let is_followed = |call: &Partial| match &name {
            Some(name) => call.is_followed_by(fragment, name, arguments.as_ref()),
            None => custom.is_some() && id.is_some() && call.id.is_some() && call.id != id,
        };
        // An id names its call even among others at the same index.
        let is_at_index = |call: &Partial| index.is_none() || call.index == index;
        let is_named = |call: &Partial| id.is_some() && call.id == id && is_at_index(call);
        let known = self.calls.iter().rposition(is_named).or_else(|| {
            let latest = self.calls.iter().rposition(is_at_index)?;
            (!is_followed(self.calls.get(latest)?)).then_some(latest)
        });
        let position = known.unwrap_or(self.calls.len());
        if position == self.calls.len() && position < MAX_CALLS {
            let is_wanted = custom.is_none()
                && state.holds(&name.as_ref().and_then(Json::as_str).unwrap_or_default());
            let (is_held, head, empty) = (
                self.has_held() || is_wanted,
                fragment.detached(),
                Growing::default(),
            );
            state.retained += head.bytes().len();
            self.calls.push(Partial {
                index,
                id: None,
                head,
                name: empty.clone(),
                arguments: empty,
                is_held,
                repeats_name: None,
            });
        }
        let Some(call) = self.calls.get_mut(position) else {
            return false;
        };
        if known.is_some() && !call.name.is_empty() {
            call.repeats_name.get_or_insert(name.is_some());
        }
        if let Some(id) = id.filter(|_| call.id.is_none()) {
            (call.head, call.id) = (call.head.with("id", id.clone()), Some(id.detached()));
        }
        if let Some(extra) = extra {
            call.head = call.head.with("extra_content", extra);
        }
        // Some servers repeat the whole name in every fragment.
        if let Some(name) = name.filter(|name| call.name.to_json() != *name) {
            state.retained += name.bytes().len();
            call.name.push(&name);
        }
        if let Some(arguments) = arguments.or_else(|| custom?.get("input")) {
            state.retained += arguments.bytes().len();
            call.arguments.push(&if arguments.is_string() {
                arguments
            } else {
                Json::of(&arguments.text())
            });
        }
        call.is_held
    }

    /// The first index that no relayed call has. Servers do not all count from 0.
    pub(super) fn next_index(&self) -> u64 {
        let relayed = (0..).zip(self.calls.iter().filter(|call| !call.is_held));
        relayed
            .map(|(position, call)| call.index.unwrap_or(0).max(position).saturating_add(1))
            .max()
            .unwrap_or(0)
    }

    pub(super) fn has_held(&self) -> bool {
        self.calls.last().is_some_and(|call| call.is_held)
    }

    /// The calls, each with whether it is held.
    pub(super) fn calls(&self) -> impl Iterator<Item = (Call, bool)> {
        self.calls.iter().filter_map(|call| {
            let raw = call.head.without("index");
            let raw = match raw.get("custom") {
                Some(custom) => raw.with("custom", custom.with("input", call.arguments.to_json())),
                None => {
                    let function = [
                        ("name", call.name.to_json()),
                        ("arguments", call.arguments.to_json()),
                    ];
                    raw.with("type", Json::of("function"))
                        .with("function", Json::object(function))
                }
            };
            let read = Call::read(Api::Chat, &raw)?;
            Some(if call.is_held {
                (read.identified(), true)
            } else {
                (read, false)
            })
        })
    }
}

/// The arguments of a fragment that does nothing but add them to its call.
pub(super) fn added_arguments(fragment: &Json) -> Option<Json> {
    let [Some(function), None] = fragment.pick(["function", "custom"]) else {
        return None;
    };
    let [name, arguments] = function.pick(["name", "arguments"]);
    arguments.filter(|_| name.is_none_or(|name| name.is("")))
}
