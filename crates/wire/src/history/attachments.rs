//! Puts a note in place of the attachments that a server does not take.

use serde_json::json;

use super::text_of;
use crate::{Api, Json, Request, json::members::text};

/// A white square of 64 pixels, which every model that can see takes.
const BLANK_PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAAAAACPAi4CAAAAKUlEQVR42u3MQREAAAwCIPuX\
    1hD77SAA6VEEAoFAIBAIBAKBQCAQfA8Gpwvw4qrwDDIAAAAASUVORK5CYII=";

/// The attachments that give way to a note.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwanted {
    /// Documents, sound and video.
    Files,
    /// Every image but the last.
    EarlierImages,
    /// Every image. A blank one follows the last note, to show whether the server takes any.
    OwnImages,
    /// All of them.
    All,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Image,
    File,
}

impl Kind {
    fn of(part: &Json) -> Option<Kind> {
        let kind = part.string("type")?;
        match kind.trim_start_matches("input_").trim_end_matches("_url") {
            "image" => Some(Kind::Image),
            "file" | "document" | "audio" | "video" => Some(Kind::File),
            _ => None,
        }
    }
}

/// Gives the parts that stand for an attachment; `None` if it stays.
type Replace<'a> = &'a mut dyn FnMut(Kind, &Json) -> Option<Vec<Json>>;

impl Request {
    /// Puts a note in place of each `unwanted` attachment.
    pub fn replace_attachments(&mut self, unwanted: Unwanted) {
        let (api, mut history) = (self.api(), self.history());
        let (entries, mut images) = (history.entries().to_vec(), 0_usize);
        for entry in &entries {
            replaced(api, &entry.json, &mut |kind, _| {
                images += usize::from(kind == Kind::Image);
                None
            });
        }
        let mut replace = |kind, part: &Json| {
            images = images.saturating_sub(usize::from(kind == Kind::Image));
            let (note, is_last) = (note(api, kind, part), images == 0);
            match (unwanted, kind) {
                (Unwanted::All, _) | (Unwanted::Files, Kind::File) => Some(vec![note]),
                (Unwanted::Files, _) | (_, Kind::File) => None,
                _ if !is_last => Some(vec![note]),
                (Unwanted::OwnImages, _) => Some(vec![note, blank_image(api)]),
                (Unwanted::EarlierImages, _) => None,
            }
        };
        for (index, entry) in entries.iter().enumerate() {
            if let Some(json) = replaced(api, &entry.json, &mut replace) {
                history.replace(index, json);
            }
        }
        self.set_history(&history);
    }
}

/// An entry with its attachments replaced, and those of the results in it.
fn replaced(api: Api, entry: &Json, replace: Replace) -> Option<Json> {
    with_parts(api, entry, |part| match Kind::of(part) {
        Some(kind) => replace(kind, part),
        None => {
            let result = with_parts(api, part, |inner| replace(Kind::of(inner)?, inner));
            result.map(|it| vec![it])
        }
    })
}

fn with_parts(
    api: Api,
    holder: &Json,
    mut edit: impl FnMut(&Json) -> Option<Vec<Json>>,
) -> Option<Json> {
    let (key, list) = match holder.pick(["content", "output"]) {
        [Some(content), _] => ("content", content),
        [None, output] => ("output", output?),
    };
    let (mut parts, mut is_changed) = (Vec::new(), false);
    for part in list.items() {
        let edited = edit(&part);
        is_changed |= edited.is_some();
        parts.extend(edited.unwrap_or_else(|| vec![part]));
    }
    let list = is_changed.then(|| Json::array(&parts))?;
    // Many servers of models that read only text take no list of parts.
    Some(
        match api == Api::Chat && parts.iter().all(|it| it.has_type("text")) {
            true => holder.with(key, Json::of(&text_of(&list))),
            false => holder.with(key, list),
        },
    )
}

fn note(api: Api, kind: Kind, part: &Json) -> Json {
    let what = match kind {
        Kind::Image => "An image",
        Kind::File => "A file",
    };
    let words = match part.get("source").filter(|it| it.has_type("text")) {
        Some(plain) => text(&plain.get("data")).into_owned(),
        None => format!(
            "[{what} was left out here, since the model's server refuses it. \
             Say so if the task needs it.]"
        ),
    };
    let kind = match api {
        Api::Responses => "input_text",
        Api::Chat | Api::Messages => "text",
    };
    Json::of(&json!({"type": kind, "text": words}))
}

fn blank_image(api: Api) -> Json {
    let url = format!("data:image/png;base64,{BLANK_PNG}");
    Json::of(&match api {
        Api::Chat => json!({"type": "image_url", "image_url": {"url": url}}),
        Api::Responses => json!({"type": "input_image", "image_url": url, "detail": "auto"}),
        Api::Messages => {
            let source = json!({"type": "base64", "media_type": "image/png", "data": BLANK_PNG});
            json!({"type": "image", "source": source})
        }
    })
}
