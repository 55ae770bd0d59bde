//! What the gateway learns of one round.

use toolgate_mend::Repair;

use crate::{Call, Json, Refusal, Usage};

/// How a round ended, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// The model finished.
    Finished,
    /// The model ran into a token limit or a filter.
    Truncated,
    /// The upstream reported an error, or said that it gave up.
    Failed,
    /// The stream stopped without an ending.
    #[default]
    Cut,
}

/// What the model did in one round.
#[derive(Debug, Default)]
pub struct Round {
    /// The calls that the client gets as they are.
    pub relayed: Vec<Call>,
    /// The calls that wait for the gateway's word.
    pub held: Vec<Call>,
    /// Whether the client got something other than a function call that it must answer.
    pub awaits_client: bool,
    /// Whether a call was written inside the reasoning.
    pub call_in_reasoning: bool,
    /// Whether the model said nothing, reasoning aside, and called nothing.
    pub is_silent: bool,
    /// What was put right in its text.
    pub repairs: Vec<Repair>,
    /// How it ended.
    pub ending: Ending,
    /// The tokens that the upstream reported.
    pub usage: Option<Usage>,
    /// The upstream's id for it.
    pub id: Option<String>,
    /// Why the upstream ended its stream with an error that another round may avoid. The client
    /// gets that error only if the reply is finished now.
    pub refusal: Option<Refusal>,
    /// What the model said, as history entries.
    pub(crate) spoken: Vec<Json>,
    /// The Messages container that its code ran in.
    pub(crate) container: Option<Json>,
}

impl Round {
    /// The last few characters that the model said, by which its reply can be told from another.
    /// Empty for a reply that was only watched.
    pub fn last_words(&self) -> String {
        let mut texts = self
            .spoken
            .iter()
            .filter(|it| !it.has_type("reasoning"))
            .filter_map(|it| it.get("content"));
        let text = texts
            .next_back()
            .map(|content| crate::history::text_of(&content))
            .unwrap_or_default();
        // Clients strip tags, such as those of reasoning, and what stands between them.
        let mut pieces = text.rsplit(['\n', '>']).map(str::trim);
        let text = pieces.find(|it| !it.is_empty()).unwrap_or_default();
        text.get(text.floor_char_boundary(text.len().saturating_sub(32))..)
            .unwrap_or_default()
            .to_owned()
    }
}
