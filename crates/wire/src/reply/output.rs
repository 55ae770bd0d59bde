//! Where a reply's events go, and what each API's writer does.

use super::{
    earlier::Earlier,
    event::{Event, Prose},
    heard::Heard,
    stop::Stop,
};
use crate::{
    Call, Failure, Json, Usage,
    translate::{calls::ChatCall, stored::Stored},
};

/// The client's side of a reply. It lasts through all rounds, and appends what can be sent now to
/// `out`.
pub(crate) trait Output: Send {
    fn event(&mut self, event: &Event, earlier: &Earlier, out: &mut Vec<u8>);

    /// Whether the next event of the same form would be written as this one just was.
    fn would_repeat(&self, _event: &Event, _earlier: &Earlier) -> bool {
        true
    }

    /// Goes on numbering events from `sequence`, after a run has numbered some.
    fn number_from(&mut self, _sequence: u64) {}

    /// Leaves out an event that holds nothing but usage.
    fn hide_usage(&mut self) {}

    fn end_round(&mut self, _heard: &Heard, _earlier: &Earlier, _out: &mut Vec<u8>) {}

    /// Forgets the round, keeping only what the client has seen of it or, if it `is_shown`, will.
    fn next_round(&mut self, heard: &Heard, is_shown: bool);

    /// Ends the reply with the round `heard`, and with `calls` in place of its held ones.
    fn finish(&mut self, heard: &Heard, calls: &[Call], earlier: &Earlier, out: &mut Vec<u8>);

    /// Ends the reply with an error. A whole reply that is relayed has the upstream's own.
    fn fail(&mut self, _failure: &Failure, _out: &mut Vec<u8>) {}

    fn keep_alive(&mut self, _out: &mut Vec<u8>) {}

    /// Roughly the bytes that it keeps beside those that the reader counts.
    fn retained(&self) -> usize {
        0
    }

    fn id(&self) -> Option<&Json> {
        None
    }

    fn stored(&self) -> Option<(String, Stored)> {
        None
    }
}

/// Writes a reply in one API from its text and calls. Each method appends its events to `out`.
pub(crate) trait Writer: Send {
    fn start(&mut self, out: &mut Vec<u8>);
    fn open(&mut self, prose: Prose, out: &mut Vec<u8>);
    fn add(&mut self, prose: Prose, string: &Json, out: &mut Vec<u8>);
    /// `cut` says that the model was stopped within it.
    fn close(&mut self, prose: Prose, whole: Json, cut: bool, out: &mut Vec<u8>);
    /// Writes state that the client is to give back.
    fn carry(&mut self, sealed: Json, out: &mut Vec<u8>);
    /// Writes the summary that stands for the conversation, in an API that has such an item.
    fn compaction(&mut self, _summary: &Json, _out: &mut Vec<u8>) {}
    fn call(&mut self, call: ChatCall, cut: bool, out: &mut Vec<u8>);
    fn end(&mut self, conclusion: &Conclusion, out: &mut Vec<u8>);
    /// The reply as one body, in place of [`Writer::end`].
    fn whole(&self, conclusion: &Conclusion, out: &mut Vec<u8>);
    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>);
    fn keep_alive(&mut self, out: &mut Vec<u8>);
    /// The finished blocks or items.
    fn output(&self) -> &[Json];
}

/// What a writer says at the end of a reply.
pub(crate) struct Conclusion<'a> {
    pub stop: &'a Stop,
    pub has_calls: bool,
    pub has_refused: bool,
    pub usage: Usage,
    /// What all rounds came to, if there were several.
    pub billed: Option<Json>,
}

impl Conclusion<'_> {
    /// `usage` with the billed totals beside its counts.
    pub fn with_billed(&self, usage: Json) -> Json {
        match &self.billed {
            Some(billed) => usage.with("toolgate", billed.clone()),
            None => usage,
        }
    }
}
