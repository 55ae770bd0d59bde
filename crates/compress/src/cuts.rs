//! The record of what compression took from a tool's texts, and why.

use std::fmt;

use crate::text::sentences::Sentence;

/// A piece of text that is not sent where the client put it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cut {
    /// The parameter whose text it was, as `outer.inner`. `None` for the tool's description.
    pub parameter: Option<String>,
    /// The text.
    pub text: String,
    /// Why it went.
    pub reason: Reason,
}

/// Why a piece of text went. It displays as a few words for a user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The name of the tool or the parameter says it.
    Name,
    /// The schema says it.
    Schema,
    /// It is a `title` that says no more than a name or a description.
    Title,
    /// Another sentence of the tool says it.
    Repeat,
    /// It praises the tool.
    Praise,
    /// It says what the tool is good for.
    UseCase,
    /// It describes what a call returns.
    Output,
    /// It is an example that shows no format or keyword.
    Example,
    /// It is a made-up conversation.
    Dialogue,
    /// It gives the reason for what stays.
    Rationale,
    /// It says where to read more.
    Link,
    /// It is a label or opening words that say nothing.
    Filler,
    /// It now describes the parameter that it is about.
    Moved,
    /// It is stated once, and referred to here.
    Shared,
    /// A lossy setting leaves it out.
    Level,
    /// A description from the config or from a model takes its place.
    Replaced,
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Name => "the name says it",
            Self::Schema => "the schema says it",
            Self::Title => "a title that adds nothing",
            Self::Repeat => "another sentence says it",
            Self::Praise => "praise",
            Self::UseCase => "a use case",
            Self::Output => "describes the output",
            Self::Example => "an example",
            Self::Dialogue => "a sample dialogue",
            Self::Rationale => "the reason for what stays",
            Self::Link => "points to documentation",
            Self::Filler => "says nothing",
            Self::Moved => "moved to its parameter",
            Self::Shared => "stated once elsewhere",
            Self::Level => "a lossy setting",
            Self::Replaced => "replaced by a given description",
        })
    }
}

/// Collects cuts if someone asked for them. The default collects none, and costs nothing.
#[derive(Default)]
pub struct Cuts {
    list: Option<Vec<Cut>>,
    /// The names of the properties around the text in hand.
    path: Vec<String>,
    /// Where the last whole sentence that went ends, so that the next may join it.
    last_end: usize,
}

impl Cuts {
    pub fn collected() -> Self {
        Self {
            list: Some(Vec::new()),
            ..Self::default()
        }
    }

    pub fn into_list(self) -> Vec<Cut> {
        let mut list = self.list.unwrap_or_default();
        list.sort_by_key(|cut| cut.parameter.is_some());
        list
    }

    /// A point to come back to, should the edits after it not be used.
    pub fn mark(&self) -> usize {
        self.list.as_ref().map_or(0, Vec::len)
    }

    pub fn undo_since(&mut self, mark: usize) {
        if let Some(list) = &mut self.list {
            list.truncate(mark);
        }
        self.last_end = 0;
    }

    /// Runs `edit` on the texts of the property `name`, or where it is if there is no name.
    pub fn within(&mut self, name: Option<&str>, edit: impl FnOnce(&mut Self)) {
        let depth = self.path.len();
        if self.list.is_some() {
            self.path
                .extend(name.map(|name| name.chars().take(128).collect()));
        }
        edit(self);
        self.path.truncate(depth);
    }

    pub fn add(&mut self, text: &str, reason: Reason) {
        if let Some(list) = &mut self.list {
            list.push(Cut {
                parameter: (!self.path.is_empty()).then(|| self.path.join(".")),
                text: text.to_owned(),
                reason,
            });
            self.last_end = 0;
        }
    }

    pub fn add_parts(&mut self, parts: &[(String, Reason)]) {
        for (text, reason) in parts {
            self.add(text, *reason);
        }
    }

    /// Neighbours that go for the same reason make one cut.
    pub fn add_sentence(&mut self, sentence: &Sentence, reason: Reason) {
        let Some(list) = &mut self.list else {
            return;
        };
        let follows = self.last_end == sentence.gap.as_ptr().addr();
        match list
            .last_mut()
            .filter(|last| follows && last.reason == reason)
        {
            Some(last) => last.text.extend([sentence.gap, sentence.text]),
            None => self.add(sentence.text, reason),
        }
        self.last_end = sentence.text.as_bytes().as_ptr_range().end.addr();
    }
}
