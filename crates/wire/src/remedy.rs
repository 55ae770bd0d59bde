//! The changes that get a request past a refusal.

mod general;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Json, Refusal, Sent,
    refusal::{EFFORT, MAX_TOKENS},
    translate::names::LeftOut,
};

pub use general::{Complaint, General, Topic};

/// Without these the reply would not be what the client asked for.
const ESSENTIAL: [&str; 9] = [
    "model",
    "messages",
    "tools",
    "tool_choice",
    "stream",
    "stop",
    "response_format",
    "chat_template_kwargs",
    "max_completion_tokens",
];

/// Many open models may write no more.
const USUAL_OUTPUT_LIMIT: u64 = 8192;

/// A key that is left out is remembered, so it has to be short.
const MAX_KEY_BYTES: usize = 64;

/// A change to a request. Stored conversations hold some, so their serialised names must stay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// The long text of one of our own tools moves into a parameter's description.
    ShortDescriptions,
    /// Our tool for calls takes its arguments as a string.
    NoOpenObjects,
    /// The upstream is told to let the model call tools that are not in `tools`.
    #[serde(rename = "no_unlisted_calls")]
    AllowUnlistedCalls,
    /// Late tools are described in text, and not defined in the provider's own way.
    NoLateDefinitions,
    /// The provider is told to drop reasoning whose signature no longer fits.
    DropUnboundReasoning,
    /// The client's own tools and history are sent.
    OriginalTools,
    /// Cache markers are left as the client sent them.
    OriginalMarkers,
    /// Tools become plain functions with flat names.
    FlatNames,
    /// A stream's usage is not asked for unless the client asks.
    NoUnaskedUsage,
    /// This member is left out.
    DropMember(String),
    /// `reasoning_effort` is left out where it has this value.
    DropEffort(Json),
    /// `max_tokens` becomes `max_completion_tokens`.
    RenameMaxTokens,
    /// `max_tokens` is left out, so that the upstream's own limit holds.
    DropMaxTokens,
    /// One that was found by trying.
    General(General),
}

impl Remedy {
    /// What is worth trying after the `refusal` of what was `sent`, in order.
    pub fn candidates(refusal: &Refusal, sent: &Sent) -> Vec<Remedy> {
        let mut remedies = match refusal {
            Refusal::FullContext {
                prompt: Some(prompt),
                limit: Some(limit),
            } if prompt < limit => vec![Remedy::DropMaxTokens],
            Refusal::OutputLimit => vec![Remedy::DropMaxTokens],
            Refusal::MaxTokensName => vec![Remedy::RenameMaxTokens],
            Refusal::Effort(effort) => vec![Remedy::DropEffort(effort.clone())],
            Refusal::Member(key) => vec![Remedy::DropMember(key.clone())],
            Refusal::Namespaces => vec![Remedy::FlatNames],
            Refusal::UnboundReasoning => vec![Remedy::DropUnboundReasoning],
            Refusal::UnlistedCall => vec![Remedy::AllowUnlistedCalls, Remedy::OriginalTools],
            Refusal::LongDescription => vec![Remedy::ShortDescriptions, Remedy::OriginalTools],
            Refusal::OpenObject => vec![Remedy::NoOpenObjects, Remedy::OriginalTools],
            Refusal::LateDefinitions => vec![Remedy::NoLateDefinitions, Remedy::OriginalTools],
            Refusal::UnpairedCall | Refusal::Tools => vec![Remedy::OriginalTools],
            Refusal::CacheMarkers => vec![Remedy::OriginalMarkers],
            Refusal::FullContext { .. } | Refusal::Unplaced | Refusal::Unrelated => Vec::new(),
        };
        // A marker makes a text a list of parts, which servers refuse without naming the marker.
        let may_be_of_markers = refusal.is_vague() && sent.has_our_markers;
        remedies.extend(may_be_of_markers.then_some(Remedy::OriginalMarkers));
        let asks_much = sent.optional(MAX_TOKENS).and_then(Json::as_u64) > Some(USUAL_OUTPUT_LIMIT);
        remedies
            .extend((*refusal == Refusal::Unplaced && asks_much).then_some(Remedy::DropMaxTokens));
        remedies.retain(|it| it.member().is_none_or(|key| sent.optional(key).is_some()));
        remedies
    }

    /// Whether it changes our own tools. A conversation has to keep to such a remedy, or its prompt
    /// would change.
    pub fn is_of_own_tools(&self) -> bool {
        matches!(
            self,
            Remedy::ShortDescriptions
                | Remedy::NoOpenObjects
                | Remedy::AllowUnlistedCalls
                | Remedy::NoLateDefinitions
        )
    }

    /// Whether it answers a rule of the upstream's, and so holds for other conversations too.
    pub fn is_lasting(&self) -> bool {
        !matches!(
            self,
            Remedy::DropUnboundReasoning | Remedy::OriginalTools | Remedy::DropMaxTokens
        )
    }

    /// The member that it takes out of a translated request.
    fn member(&self) -> Option<&str> {
        match self {
            Remedy::DropMember(key) => Some(key),
            Remedy::DropEffort(_) => Some(EFFORT),
            Remedy::RenameMaxTokens | Remedy::DropMaxTokens => Some(MAX_TOKENS),
            _ => None,
        }
    }

    /// The members that the body of a translated request can do without. Chat servers differ in
    /// which they take, and a translated client cannot know.
    pub fn optional_members(body: &Bytes) -> Vec<(String, Json)> {
        let request = Json::unchecked(body.clone()).edit();
        let members = request.members().map(|(key, value)| (key, value.clone()));
        let is_optional = |key: &str| key.len() <= MAX_KEY_BYTES && !ESSENTIAL.contains(&key);
        members
            .filter(|(key, value)| *value != Json::NULL && is_optional(key))
            .collect()
    }

    /// The body of a translated request less the members that `remedies` take out, and the names
    /// of those that it lost.
    pub fn apply_to_members(remedies: &[Remedy], body: &Bytes) -> (Bytes, Vec<String>) {
        if remedies.iter().all(|remedy| remedy.member().is_none()) {
            return (body.clone(), Vec::new());
        }
        let mut request = Json::unchecked(body.clone()).edit();
        let mut lost = LeftOut::default();
        for remedy in remedies {
            let key = match (remedy, remedy.member()) {
                (Remedy::DropEffort(own), _) if request.get(EFFORT) != Some(own) => continue,
                (_, Some(key)) => key,
                (_, None) => continue,
            };
            match request.remove(key) {
                Some(limit) if *remedy == Remedy::RenameMaxTokens => {
                    request.set("max_completion_tokens", limit);
                }
                Some(_) => lost.add(key),
                None => {}
            }
        }
        (request.to_json().bytes().clone(), lost.0)
    }
}
