//! A text reply that the gateway gives itself, in the form that the request asks for.

use std::sync::Arc;

use crate::{Api, Reply, Request, chat, translate::Translation};

impl Request {
    /// A whole body or event stream that answers this request with `text`, at no cost in tokens.
    pub fn answer(&self, id: &str, created: u64, text: &str) -> Vec<u8> {
        let in_chat =
            |is_streamed| chat::writer::reply(id, created, &self.model(), text, is_streamed);
        if self.api() == Api::Chat {
            return in_chat(self.is_streamed());
        }
        let translation = Arc::new(Translation::of_reply_to(self));
        let mut reply = Reply::translated(translation, (id, created), false, None);
        let mut out = Vec::new();
        reply.body(&in_chat(false).into());
        reply.end_round(&mut out);
        reply.finish(&[], &mut out);
        out
    }
}
