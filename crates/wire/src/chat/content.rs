//! The `content` of a Chat reply: a string, or from Mistral a list of text and thinking chunks. One
//! stream may switch between the two.

use crate::{Json, json::Growing, reply::seams::ROUND_SEPARATOR};

/// Content that grows by deltas. It stays a string unless one of them was a list.
#[derive(Default)]
pub(super) struct Content {
    chunks: Vec<Chunk>,
    is_list: bool,
}

enum Chunk {
    Text(Growing),
    /// The chunk less its thinking, and that thinking.
    Thinking(Json, Content),
    Other(Json),
}

impl Content {
    pub(super) fn push(&mut self, delta: &Json) {
        self.push_at(delta, true);
    }

    fn push_at(&mut self, delta: &Json, is_top: bool) {
        if delta.is_string() {
            return self.push_text(delta);
        }
        for chunk in delta.items() {
            self.is_list = true;
            match chunk.pick(["text", "thinking"]) {
                [Some(text), _] if text.is_string() && chunk.edit().members().count() <= 2 => {
                    self.push_text(&text);
                }
                [None, Some(thinking)] if is_top => self.push_thinking(&chunk, &thinking),
                _ => self.chunks.push(Chunk::Other(chunk.detached())),
            }
        }
    }

    fn push_text(&mut self, text: &Json) {
        if !text.is("") && !matches!(self.chunks.last(), Some(Chunk::Text(_))) {
            self.chunks.push(Chunk::Text(Growing::default()));
        }
        if let Some(Chunk::Text(last)) = self.chunks.last_mut() {
            last.push(text);
        }
    }

    fn push_thinking(&mut self, chunk: &Json, thinking: &Json) {
        let continues = matches!(
            self.chunks.last(),
            Some(Chunk::Thinking(shell, _)) if shell.get("signature").is_none()
        );
        if !continues {
            self.chunks
                .push(Chunk::Thinking(Json::NULL, Content::default()));
        }
        if let Some(Chunk::Thinking(shell, so_far)) = self.chunks.last_mut() {
            *shell = chunk.with("thinking", Json::NULL);
            so_far.push_at(thinking, false);
        }
    }

    pub(super) fn to_json(&self) -> Json {
        if !self.is_list {
            return match self.chunks.first() {
                Some(Chunk::Text(text)) => text.to_json(),
                _ => Json::of(""),
            };
        }
        let chunks = self.chunks.iter().map(|chunk| match chunk {
            Chunk::Text(text) => text_chunk(text.to_json()),
            Chunk::Thinking(shell, thinking) => shell.with("thinking", thinking.to_json()),
            Chunk::Other(other) => other.clone(),
        });
        Json::array(&chunks.collect::<Vec<_>>())
    }
}

fn text_chunk(text: Json) -> Json {
    Json::object([("type", Json::of("text")), ("text", text)])
}

/// The text in the `content` of a message or a delta, as one undecoded string.
pub(super) fn string(content: &Json) -> Option<Json> {
    if content.is_string() {
        return Some(content.clone());
    }
    joined(content.items().filter_map(|chunk| chunk.get("text")))
}

/// The same of its thinking chunks.
pub(super) fn thinking(content: &Json) -> Option<Json> {
    joined(
        content
            .items()
            .filter_map(|it| string(&it.get("thinking")?)),
    )
}

fn joined(strings: impl Iterator<Item = Json>) -> Option<Json> {
    let mut joined = Growing::default();
    strings.for_each(|string| joined.push(&string));
    (!joined.is_empty()).then(|| joined.to_json())
}

fn text(content: &Json) -> String {
    crate::json::members::text(&string(content)).into_owned()
}

/// `content` with the string `new` in place of its text. Chunks of other kinds stay.
pub(super) fn with_text(content: &Json, new: &Json) -> Json {
    let (old, words) = (text(content), new.as_str().unwrap_or_default());
    if words == old {
        return content.clone();
    }
    let mut chunks: Vec<Json> = content.items().collect();
    let first = chunks.iter_mut().find_map(|it| Some((it.get("text")?, it)));
    // Text that only gains a start stays in its chunks, between which references may stand.
    if let Some(((own, chunk), start)) = first.zip(words.strip_suffix(&old)) {
        *chunk = chunk.with("text", Json::of(start).concat(&own));
        return Json::array(&chunks);
    }
    chunks.retain(|chunk| chunk.get("text").is_none());
    if chunks.is_empty() {
        return new.clone();
    }
    if !words.is_empty() {
        chunks.push(text_chunk(new.clone()));
    }
    Json::array(&chunks)
}

/// `content` less the text and the chunks of an `earlier` round that it starts with.
pub(crate) fn without_leading(content: &Json, earlier: &Json) -> Json {
    let (whole, said) = (text(content), text(earlier));
    let Some(rest) = whole.trim_start().strip_prefix(said.trim()) else {
        return content.clone();
    };
    let rest = rest.strip_prefix(ROUND_SEPARATOR).unwrap_or(rest);
    let earlier: Vec<Json> = earlier.items().collect();
    let is_later = |chunk: &Json| chunk.get("text").is_none() && !earlier.contains(chunk);
    let later: Vec<Json> = content.items().filter(is_later).collect();
    if later.is_empty() {
        return Json::of(rest);
    }
    with_text(&Json::array(&later), &Json::of(rest))
}
