//! Puts a streamed Chat choice's calls together from their fragments.

use crate::{
    Api, Call, Json,
    json::{
        Growing,
        members::{filled, inside, text},
    },
    reply::event::Piece,
};

/// Far more calls than any model makes in one reply.
const MAX_CALLS: usize = 4096;

#[derive(Default)]
pub(super) struct Fragments {
    calls: Vec<Partial>,
    is_overfull: bool,
    retained: usize,
}

struct Partial {
    index: Option<u64>,
    id: Option<Json>,
    /// The first fragment, with the members that later ones brought.
    head: Json,
    name: Growing,
    arguments: Growing,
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
        let is_whole = || Json::parse(self.arguments.decoded()).is_ok();
        let arguments = arguments.map(|it| {
            if it.is_string() {
                inside(it)
            } else {
                it.bytes()
            }
        });
        let arguments = arguments.unwrap_or_default();
        match self.repeats_name {
            Some(false) => true,
            Some(true) => {
                arguments.starts_with(b"{") && self.arguments.ends_with(b"}") && is_whole()
            }
            None => !arguments.is_empty() && is_whole(),
        }
    }
}

impl Fragments {
    /// Adds a fragment to its call.
    pub(super) fn absorb(&mut self, fragment: &Json) -> Piece {
        let [index, id, function, custom, extra] =
            fragment.pick(["index", "id", "function", "custom", "extra_content"]);
        let [name, arguments] = function.unwrap_or(Json::NULL).pick(["name", "arguments"]);
        let (index, id) = (index.and_then(|it| it.as_u64()), id.filter(|id| !id.is("")));
        let name = filled(name);
        let known = self.position_of(index, &id, |call| match &name {
            Some(name) => call.is_followed_by(fragment, name, arguments.as_ref()),
            None => custom.is_some() && id.is_some() && call.id.is_some() && call.id != id,
        });
        let piece = Piece {
            position: known.unwrap_or(self.calls.len()),
            index,
            is_call: true,
            is_prose: false,
            function: (known.is_none() && custom.is_none()).then(|| text(&name).into_owned()),
            is_held: false,
        };
        if known.is_none() {
            self.begin(index, fragment);
        }
        let Some(call) = self.calls.get_mut(piece.position) else {
            return piece;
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
            self.retained += name.bytes().len();
            call.name.push(&name);
        }
        if let Some(arguments) = arguments.or_else(|| custom?.get("input")) {
            self.retained += arguments.bytes().len();
            call.arguments.push(&arguments.as_string());
        }
        piece
    }

    /// The call that a fragment goes on with. An id names its call even among others at the same
    /// index.
    fn position_of(
        &self,
        index: Option<u64>,
        id: &Option<Json>,
        is_followed: impl Fn(&Partial) -> bool,
    ) -> Option<usize> {
        let is_at_index = |call: &Partial| index.is_none() || call.index == index;
        let is_named = |call: &Partial| id.is_some() && call.id == *id && is_at_index(call);
        self.calls.iter().rposition(is_named).or_else(|| {
            let latest = self.calls.iter().rposition(is_at_index)?;
            (!is_followed(self.calls.get(latest)?)).then_some(latest)
        })
    }

    fn begin(&mut self, index: Option<u64>, fragment: &Json) {
        self.is_overfull |= self.calls.len() == MAX_CALLS;
        if self.is_overfull {
            return;
        }
        self.retained += fragment.bytes().len();
        self.calls.push(Partial {
            index,
            id: None,
            head: fragment.detached(),
            name: Growing::default(),
            arguments: Growing::default(),
            repeats_name: None,
        });
    }

    /// What is wrong, if there were more calls than are kept.
    pub(super) fn overflow(&self) -> Option<String> {
        let why = || format!("the upstream's reply has more than {MAX_CALLS} calls");
        self.is_overfull.then(why)
    }

    pub(super) fn retained(&self) -> usize {
        self.retained
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = Call> {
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
            Call::read(Api::Chat, &raw)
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
