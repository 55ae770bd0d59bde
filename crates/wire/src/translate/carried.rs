//! What an upstream wants back with its own turn, and the client's API has no member for. It rides
//! in the opaque strings that clients return with reasoning, so the gateway keeps no state for it.

use strum::{EnumString, IntoStaticStr};

use crate::{
    Json,
    json::members::{inside, items, present, text},
};

/// Tells our strings from a provider's signatures.
const MARK: &str = "toolgate:";

/// Whether a signature or a sealed state is of our making.
pub(crate) fn is_ours(sealed: &Json) -> bool {
    inside(sealed).starts_with(MARK.as_bytes())
}

/// Where an upstream puts reasoning. Strict servers take it back only there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum Field {
    /// llama.cpp, DeepSeek.
    #[default]
    ReasoningContent,
    /// vLLM, Ollama, OpenRouter.
    Reasoning,
    /// Among the chunks of `content`, as Mistral has it.
    #[strum(serialize = "content")]
    Chunks,
}

impl Field {
    /// The signature of reasoning that came in this field.
    pub(crate) fn signature(self) -> Json {
        Json::of(&format!("{MARK}{}", self.into_str()))
    }

    pub(crate) fn of_signature(signature: &str) -> Field {
        let name = signature.strip_prefix(MARK).unwrap_or_default();
        name.parse().unwrap_or_default()
    }
}

/// The state that goes with a turn's calls.
#[derive(Debug, Default)]
pub(crate) struct Carried {
    pub field: Field,
    /// Reasoning that the client asked not to see.
    pub reasoning: Option<Json>,
    /// OpenRouter's `reasoning_details`.
    pub details: Option<Json>,
    /// Each call's `extra_content`, which holds Gemini's signature, or `null`.
    pub extras: Vec<Json>,
}

impl Carried {
    /// The string for the client; `None` if there is nothing to carry.
    pub(crate) fn seal(self) -> Option<Json> {
        let has_extras = self.extras.iter().any(Json::is_object);
        if self.reasoning.is_none() && self.details.is_none() && !has_extras {
            return None;
        }
        let state = present([
            ("field", Some(Json::of(self.field.into_str()))),
            ("reasoning", self.reasoning),
            ("details", self.details),
            ("extras", has_extras.then(|| Json::array(&self.extras))),
        ]);
        Some(Json::of(&format!("{MARK}{}", state.text())))
    }

    /// `None` for a string that is not ours.
    pub(crate) fn open(sealed: &str) -> Option<Carried> {
        let state = Json::parse(sealed.strip_prefix(MARK)?.to_owned()).ok()?;
        let [field, reasoning, details, extras] =
            state.pick(["field", "reasoning", "details", "extras"]);
        Some(Carried {
            field: text(&field).parse().unwrap_or_default(),
            reasoning,
            details,
            extras: items(&extras).collect(),
        })
    }
}
