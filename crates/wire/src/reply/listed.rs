//! Relays a Responses or Messages reply that comes in one body. Both are a list of parts, some of
//! which are calls.

use bytes::Bytes;

use super::{earlier::Earlier, event::Event, heard::Heard, output::Output, stop::corrected_reason};
use crate::{
    Api, Call, Json,
    responses::relay::{Echoed, with_echo},
};

pub(super) struct Whole {
    api: Api,
    echoed: Option<Echoed>,
    raw: Bytes,
    body: Json,
    id: Option<Json>,
    /// The parts of earlier rounds that the client gets.
    earlier: Vec<Json>,
}

impl Whole {
    pub fn new(api: Api, echoed: Option<Echoed>) -> Whole {
        Whole {
            api,
            echoed: echoed.filter(|_| api == Api::Responses),
            raw: Bytes::new(),
            body: Json::NULL,
            id: None,
            earlier: Vec::new(),
        }
    }
}

impl Output for Whole {
    fn event(&mut self, event: &Event, _: &Earlier, _: &mut Vec<u8>) {
        // What a stage says is among the parts too.
        if event.raw.is_empty() {
            return;
        }
        (self.raw, self.body) = (event.raw.clone(), event.data.clone());
        // The client hears nothing before the last round, so it can be given that round's own id.
        self.id = event.data.get("id");
    }

    fn next_round(&mut self, heard: &Heard, is_shown: bool) {
        let shown = heard.shown().filter(|_| is_shown);
        self.earlier.extend(shown.map(|it| it.json.clone()));
    }

    fn finish(&mut self, heard: &Heard, calls: &[Call], earlier: &Earlier, out: &mut Vec<u8>) {
        let key = match self.api {
            Api::Messages => "content",
            _ => "output",
        };
        let is_changed = earlier.may_change_usage()
            || heard.has_held()
            || heard.is_rewritten
            || self.echoed.is_some();
        if !is_changed || self.body.get(key).is_none() {
            return out.extend_from_slice(&self.raw);
        }
        let shown = heard.shown().map(|part| &part.json);
        let delivered = calls.iter().map(|call| &call.raw);
        let parts = Json::array(self.earlier.iter().chain(shown).chain(delivered));
        let mut body = earlier.with_usage(&self.body.with(key, parts));
        if let Some(echoed) = &self.echoed {
            body = with_echo(&body, echoed);
        } else if let Some(reason) = body.get("stop_reason") {
            let has_calls = heard.relayed_calls().chain(calls).next().is_some();
            body = body.with(
                "stop_reason",
                corrected_reason(self.api, &reason, has_calls),
            );
        }
        out.extend_from_slice(earlier.with_container(body, heard).bytes());
    }

    fn id(&self) -> Option<&Json> {
        self.id.as_ref()
    }
}
