//! A Responses or Messages reply that comes in one body. Both are a list of parts, some of which
//! are calls.

use super::{Ending, Reader, Round, State, Usage, corrected_reason, outcome_of, replay};
use crate::{Api, Call, Json};

#[derive(Default)]
pub(super) struct ListedWhole {
    body: Option<Json>,
    raw: Vec<u8>,
    /// The parts that the client gets, of all rounds so far.
    shown: Vec<Json>,
    has_relayed_calls: bool,
    is_changed: bool,
}

fn list_key(api: Api) -> &'static str {
    if api == Api::Messages {
        "content"
    } else {
        "output"
    }
}

impl Reader for ListedWhole {
    fn read(&mut self, state: &mut State, data: Json, raw: &[u8], _: &mut Vec<u8>) {
        // The client hears nothing before the last round, so it can be given that round's own id.
        state.id = data.get("id");
        (self.body, self.raw) = (Some(data), raw.to_vec());
    }

    fn is_over(&self) -> bool {
        self.body.is_some()
    }

    fn end_round(&mut self, state: &State, _: &mut Vec<u8>) -> Round {
        let (api, body) = (state.ledger.api(), self.body.clone().unwrap_or(Json::NULL));
        let [list, usage, reason, status] =
            body.pick([list_key(api), "usage", "stop_reason", "status"]);
        let parts: Vec<Json> = list.iter().flat_map(Json::items).collect();
        let mut round = Round {
            id: body.string("id"),
            usage: usage.as_ref().map(|usage| Usage::read(api, usage)),
            written_usage: usage,
            ending: match list {
                Some(_) => outcome_of(
                    &reason
                        .or(status)
                        .as_ref()
                        .and_then(Json::as_str)
                        .unwrap_or_default(),
                ),
                None => Ending::Failed,
            },
            awaits_client: api == Api::Responses && replay::awaits_client(&parts),
            container: body.get("container").map(|it| it.detached()),
            spoken: if state.intercepts() {
                replay::parts(api, &parts, replay::is_stored(&body))
            } else {
                Vec::new()
            },
            ..Round::default()
        };
        for part in parts {
            let held_before = round.held.len();
            if let Some(call) = Call::read(api, &part) {
                round.sort(call, state);
            }
            if round.held.len() == held_before {
                self.shown.push(part);
            }
        }
        self.has_relayed_calls = !round.relayed.is_empty();
        let echoes = api == Api::Responses && state.intercepts();
        self.is_changed =
            list.is_some() && (state.is_later_round() || !round.held.is_empty() || echoes);
        round
    }

    fn next_round(&mut self) {
        self.body = None;
    }

    fn finish(&mut self, state: &mut State, calls: &[Call], out: &mut Vec<u8>) {
        let Some(body) = self.body.take().filter(|_| self.is_changed) else {
            return out.append(&mut self.raw);
        };
        let api = state.ledger.api();
        let parts = self.shown.iter().chain(calls.iter().map(|call| &call.raw));
        let mut body = state
            .ledger
            .settle(&body.with(list_key(api), Json::array(parts)));
        if api == Api::Responses {
            body = state.with_echo(&body);
        } else if let Some(reason) = body.get("stop_reason") {
            body = body.with(
                "stop_reason",
                corrected_reason(api, &reason, self.has_relayed_calls || !calls.is_empty()),
            );
        }
        out.extend_from_slice(state.with_container(body).bytes());
    }
}
