//! The remedies that need no reading of a refusal, and the order in which to try them.
//!
//! Open models' servers refuse the same few things, each in words of its own or in none. So the
//! words decide only what is tried first, and the server's answer decides what is kept.

use lazy_regex::regex_is_match;
use serde::{Deserialize, Serialize};

use crate::refusal::{is_full_context, said_in};

/// A change to what a request holds. Its serialised names are stored, and must stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum General {
    /// A note stands for each attachment that is no image.
    NoFiles,
    /// A note stands for each image but the last.
    LatestImage,
    /// A note stands for each image, and a blank one is sent. If that passes, the model can see,
    /// and only these images were at fault.
    BlankImage,
    /// A note stands for every attachment.
    TextOnly,
    /// Schemas give their bounds and patterns in words.
    NoBounds,
    /// Schemas have only the keywords that every server knows.
    PlainSchemas,
    /// Each of the assistant's messages has reasoning.
    AddedReasoning,
    /// None has.
    NoReasoning,
    /// The user and the assistant take turns, whatever lies between.
    StrictTurns,
    /// Calls have ids of nine letters and digits.
    ShortIds,
}

use General::{
    AddedReasoning, BlankImage, LatestImage, NoBounds, NoFiles, NoReasoning, PlainSchemas,
    ShortIds, StrictTurns, TextOnly,
};

/// The part of a request that a [`General`] remedy changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Images, documents, sound and video.
    Attachments,
    /// The tools' parameters.
    Schemas,
    /// The reasoning in the history.
    Reasoning,
    /// The order of the history, and its ids.
    Turns,
}

impl General {
    /// Within a topic, the one that loses least comes first.
    const ALL: [General; 10] = [
        NoFiles,
        LatestImage,
        BlankImage,
        TextOnly,
        NoBounds,
        PlainSchemas,
        AddedReasoning,
        NoReasoning,
        StrictTurns,
        ShortIds,
    ];

    /// What it changes.
    pub fn topic(self) -> Topic {
        match self {
            NoFiles | LatestImage | BlankImage | TextOnly => Topic::Attachments,
            NoBounds | PlainSchemas => Topic::Schemas,
            AddedReasoning | NoReasoning => Topic::Reasoning,
            StrictTurns | ShortIds => Topic::Turns,
        }
    }

    /// Whether it answers a rule of the server's, and not a fault of one attachment.
    pub fn is_lasting(self) -> bool {
        !matches!(self, LatestImage | BlankImage)
    }

    /// The name of what it keeps from the model, if it does.
    pub fn leaves_out(self) -> Option<&'static str> {
        match self {
            NoFiles | LatestImage | BlankImage | TextOnly => Some("attachments"),
            NoReasoning => Some("reasoning"),
            _ => None,
        }
    }
}

/// An error that may come from what a request holds.
#[derive(Clone, Debug)]
pub struct Complaint {
    status: u16,
    topics: Vec<Topic>,
}

impl Complaint {
    /// `None` for an error that is about something else: a key, a rate, a server that is down.
    pub fn read(status: u16, error: &[u8]) -> Option<Complaint> {
        let said = said_in(error);
        let mut topics = Vec::from_iter(General::ALL.map(General::topic));
        topics.dedup();
        topics.retain(|topic| speaks_of(&said, *topic) && !is_full_context(&said));
        let may_be_of_content = match status {
            400 | 413 | 415 | 422 | 500 | 501 => true,
            401..=403 | 408 | 429 | 503.. => false,
            // A router has no endpoint for an image, or passes on what its provider said.
            _ => !topics.is_empty(),
        };
        may_be_of_content.then_some(Complaint { status, topics })
    }

    /// Whether its words point to `topic`.
    pub fn names(&self, topic: Topic) -> bool {
        self.topics.contains(&topic)
    }

    /// Whether it may be the server's own passing trouble, which any second request would get past.
    pub fn may_pass(&self) -> bool {
        self.status >= 500 && self.topics.is_empty()
    }

    /// The remedies that its words point to, each to be tried alone.
    pub fn likely(&self) -> Vec<Vec<General>> {
        let named = General::ALL.into_iter().filter(|it| self.names(it.topic()));
        named.map(|it| vec![it]).collect()
    }

    /// What is worth trying whatever it says: the usual remedies alone, and then together, for a
    /// request with two faults. Few servers fail over a schema or a history without saying so.
    pub fn possible(&self) -> Vec<Vec<General>> {
        let is_bad_request = matches!(self.status, 400 | 422);
        let is_usual = |it: &General| match it {
            PlainSchemas | ShortIds => false,
            _ => is_bad_request || it.topic() == Topic::Attachments,
        };
        let mut trials =
            Vec::from_iter(General::ALL.into_iter().filter(is_usual).map(|it| vec![it]));
        if is_bad_request {
            let together = |reasoning| vec![TextOnly, PlainSchemas, StrictTurns, reasoning];
            trials.extend([NoReasoning, AddedReasoning].map(together));
        }
        trials
    }
}

fn speaks_of(said: &str, topic: Topic) -> bool {
    match topic {
        // A Python traceback has `File "app.py"`.
        Topic::Attachments => regex_is_match!(
            r"image|vision|modal|mmproj|media\b|attachment|audio|video|pdf|document\b|file(\S|\s[^\x22]|$)|图",
            said
        ),
        Topic::Schemas => regex_is_match!(
            r"grammar|schema|pattern|regex|\$ref|\$defs|(any|one|all)_?of\b|properties|\.parameters",
            said
        ),
        Topic::Reasoning => regex_is_match!("reasoning|thinking|thought", said),
        Topic::Turns => regex_is_match!(r"\broles?\b|alternat|template|jinja|call.?ids?\b", said),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_that_may_be_of_the_content_is_a_complaint() {
        for (status, message, first) in [
            (400, "参数有误", Some(None)),
            (404, "No endpoints support image input", Some(Some(NoFiles))),
            (500, "failed to parse grammar", Some(Some(NoBounds))),
            (
                500,
                "Conversation roles must alternate",
                Some(Some(StrictTurns)),
            ),
            (400, "With images, the prompt is too long", Some(None)),
            (500, "Out of memory in File \"worker.py\"", Some(None)),
            (404, "No such model", None),
            (429, "Too many images a minute", None),
            (503, "The vision service is down", None),
        ] {
            let error = serde_json::json!({"error": {"message": message}}).to_string();
            let complaint = Complaint::read(status, error.as_bytes());
            let likely = complaint.map(|it| it.likely().concat().first().copied());
            assert_eq!(likely, first, "{message}");
        }
    }
}
