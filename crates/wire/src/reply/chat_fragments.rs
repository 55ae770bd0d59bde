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
        // Some servers give every call index 0, or none, and others give every fragment a new id. So it takes a new id
        // and a name to start another call at the same index.
        let opens =
            id.is_some() && (custom.is_some() || name.as_ref().is_some_and(|name| !name.is("")));
        let continues =
            |call: &Partial| call.index == index && (!opens || call.id.is_none() || call.id == id);
        let position = self
            .calls
            .iter()
            .rposition(continues)
            .unwrap_or(self.calls.len());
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
            });
        }
        let Some(call) = self.calls.get_mut(position) else {
            return false;
        };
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
            Some((Call::read(Api::Chat, &raw)?, call.is_held))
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
