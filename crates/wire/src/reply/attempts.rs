//! Keeps the attempts that the gateway refuses out of a stream.
//!
//! A round streams unless it is known that it may be refused: it owes a call, or it follows a
//! refused one whose words the client has. Then it waits for the gateway's word, and does not say
//! those words again.

use super::event::{Event, Kind};
use crate::Json;

#[derive(Default)]
pub(super) struct Attempts {
    owes_call: bool,
    /// What a refused attempt said before it could be known as one.
    shown: String,
    waiting: Vec<Event>,
    retained: usize,
    /// Whether a later attempt said that again, so that the client has its words and no others.
    pub has_merged: bool,
}

impl Attempts {
    pub fn new(owes_call: bool) -> Attempts {
        Attempts {
            owes_call,
            ..Attempts::default()
        }
    }

    /// Whether this round waits.
    pub fn is_waiting(&self) -> bool {
        self.owes_call || !self.shown.is_empty()
    }

    /// Keeps `event` if it has to wait, and says whether it does.
    pub fn keeps(&mut self, event: &Event) -> bool {
        let waits = self.is_waiting() && !matches!(event.kind, Kind::Opening | Kind::Other);
        if waits {
            self.retained += event.raw.len() + size_of::<Event>();
            self.waiting.push(event.clone());
        }
        waits
    }

    pub fn retained(&self) -> usize {
        self.retained
    }

    /// Forgets a round that said `text`, and says whether the client has seen it.
    pub fn refuse(&mut self, text: &str) -> bool {
        let is_shown = !self.is_waiting();
        if is_shown {
            self.shown = text.trim().to_owned();
        }
        (self.waiting, self.retained) = Default::default();
        is_shown
    }

    /// The events of a round that said `text`, and that the client is to get.
    pub fn accept(&mut self, text: &str) -> Vec<Event> {
        let shown = std::mem::take(&mut self.shown);
        let rest = text
            .trim_start()
            .strip_prefix(&shown)
            .filter(|_| !shown.is_empty());
        let mut repeated = rest.map_or(0, |rest| text.len() - rest.len());
        self.has_merged = repeated > 0;
        for delta in self.waiting.iter_mut().flat_map(Event::deltas_mut) {
            let Some(own) = delta.text.clone().filter(|_| repeated > 0) else {
                continue;
            };
            let own = own.as_str().unwrap_or_default();
            delta.replace_text(Json::of(
                own.get(own.ceil_char_boundary(repeated)..)
                    .unwrap_or_default(),
            ));
            repeated = repeated.saturating_sub(own.len());
        }
        self.retained = 0;
        std::mem::take(&mut self.waiting)
    }
}
