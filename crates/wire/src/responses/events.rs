//! Writes and numbers the events of a Responses stream, for the writer and the relay alike.

use std::io::Write;

use crate::{Api, Failure, Json, Object, sse};

#[derive(Default)]
pub(super) struct Events {
    pub sequence: u64,
    /// Set for a reply that the client gets as one body.
    pub is_silent: bool,
}

impl Events {
    /// Writes an event from pieces of its members, each member led by a comma.
    pub fn write(&mut self, kind: &str, [place, key, value]: [&[u8]; 3], out: &mut Vec<u8>) {
        if self.is_silent {
            return;
        }
        let mut digits = std::io::Cursor::new([0; 20]);
        let length = write!(digits, "{}", self.next()).map_or(0, |()| digits.position());
        let digits = digits.get_ref().get(..length as usize).unwrap_or_default();
        let members = [br#","sequence_number":"#, digits, place, key, value];
        sse::write_members(out, kind, members);
    }

    /// Writes an upstream's event under the next number.
    pub fn renumbered(&mut self, mut event: Object, out: &mut Vec<u8>) {
        event.set("sequence_number", Json::of(&self.next()));
        sse::write_typed(out, &event.to_json());
    }

    pub fn item_added(&mut self, index: u64, item: &Json, out: &mut Vec<u8>) {
        self.item("response.output_item.added", index, item, out);
    }

    pub fn item_done(&mut self, index: u64, item: &Json, out: &mut Vec<u8>) {
        self.item("response.output_item.done", index, item, out);
    }

    /// Writes all the events of a call that is whole.
    pub fn call(&mut self, index: u64, item: &Json, out: &mut Vec<u8>) {
        let added = item.with("status", Json::of("in_progress"));
        let (events, key) = match item.string("type").as_deref() {
            Some("function_call") => ("response.function_call_arguments", "arguments"),
            Some("custom_tool_call") => ("response.custom_tool_call_input", "input"),
            _ => {
                self.item_added(index, &added, out);
                return self.item_done(index, item, out);
            }
        };
        self.item_added(index, &added.with(key, Json::EMPTY_STRING), out);
        let [id, name, whole] = item
            .pick(["id", "name", key])
            .map(|it| it.unwrap_or(Json::EMPTY_STRING));
        let place = format!(r#","item_id":{},"output_index":{index}"#, id.text());
        let delta = [place.as_bytes(), br#","delta":"#, whole.bytes()];
        self.write(&format!("{events}.delta"), delta, out);
        let keys = format!(r#","name":{},"{key}":"#, name.text());
        let done = [place.as_bytes(), keys.as_bytes(), whole.bytes()];
        self.write(&format!("{events}.done"), done, out);
        self.item_done(index, item, out);
    }

    /// The API documents a flat event, while its SDKs raise only on one with an `error` member;
    /// this is both.
    pub fn error(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        let error = failure.error(Api::Responses);
        let [code, message] = error
            .pick(["code", "message"])
            .map(|it| it.unwrap_or(Json::NULL));
        let (code, message) = (code.text(), message.text());
        let flat = format!(r#","code":{code},"message":{message},"param":null"#);
        self.write(
            "error",
            [flat.as_bytes(), br#","error":"#, error.bytes()],
            out,
        );
    }

    fn item(&mut self, kind: &str, index: u64, item: &Json, out: &mut Vec<u8>) {
        let place = format!(r#","output_index":{index}"#);
        self.write(kind, [place.as_bytes(), br#","item":"#, item.bytes()], out);
    }

    fn next(&mut self) -> u64 {
        let next = self.sequence.saturating_add(1);
        std::mem::replace(&mut self.sequence, next)
    }
}
