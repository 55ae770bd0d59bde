//! The record of what compression took from a tool's texts, and why.

/// A piece of text that is not sent where the client put it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The parameter whose text it was, as `outer.inner`. `None` for the tool's description.
    pub parameter: Option<String>,
    /// The text.
    pub text: String,
    /// Why it went.
    pub reason: Reason,
}

/// Why a piece of text went. It displays as a few words for a user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Reason {
    /// The name of the tool or the parameter says it.
    #[strum(to_string = "the name says it")]
    Name,
    /// The schema says it.
    #[strum(to_string = "the schema says it")]
    Schema,
    /// It is a `title` that says no more than a name or a description.
    #[strum(to_string = "a title that adds nothing")]
    Title,
    /// Another sentence of the tool says it.
    #[strum(to_string = "another sentence says it")]
    Repeat,
    /// It is an example, and `remove_examples` is on.
    #[strum(to_string = "an example")]
    Example,
    /// It now describes the parameter that it is about.
    #[strum(to_string = "moved to its parameter")]
    Moved,
    /// It is stated once, and referred to here.
    #[strum(to_string = "stated once elsewhere")]
    Shared,
    /// A lossy setting leaves it out.
    #[strum(to_string = "a lossy setting")]
    Level,
    /// A description from the config or from a model takes its place.
    #[strum(to_string = "replaced by a given description")]
    Replaced,
}

/// Collects cuts if someone asked for them. The default collects none, and costs nothing.
#[derive(Default)]
pub struct Cuts {
    list: Option<Vec<Cut>>,
    /// The names of the properties around the text in hand.
    path: Vec<String>,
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
        }
    }
}
