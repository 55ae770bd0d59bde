//! Edits to what a user said.

use super::{History, query::without_injected_blocks};
use crate::Json;

impl History {
    /// Puts a paragraph before the user's last words in a message. What stands before those, such
    /// as an agent's reminders or a document, may be shared with other conversations.
    pub fn prepend_text(&mut self, index: usize, text: &str) {
        let Some(entry) = self.entries.get(index) else {
            return;
        };
        let paragraph = Json::of(&format!("{text}\n\n"));
        if let Some(own) = entry.content.as_ref().filter(|own| own.is_string()) {
            return self.replace(index, entry.json.with("content", paragraph.concat(own)));
        }
        let mut parts = entry.parts();
        for part in parts.iter_mut().rev() {
            let Some(own) = part.get("text").filter(Json::is_string) else {
                continue;
            };
            if !without_injected_blocks(&own.as_str().unwrap_or_default()).is_empty() {
                *part = part.with("text", paragraph.concat(&own));
                return self.replace(index, entry.json.with("content", Json::array(&parts)));
            }
        }
    }
}
