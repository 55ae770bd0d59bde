//! A record as JSON. The latest branch stands at the top, where the first release reads it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolgate_config::Profile;

use crate::store::{Bookmark, Conversation, Record, Served};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Body {
    #[serde(flatten)]
    latest: Conversation,
    /// The other branches. One with no profile or tools has those of the latest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    branches: Vec<Conversation>,
    /// The first release's other branches, which share the hidden rounds of the latest.
    #[serde(default, skip_serializing, rename = "rivals")]
    released_branches: Vec<Conversation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bookmark: Option<Bookmark>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    served: Option<Served>,
}

impl Body {
    /// The body, and the profile that is stored beside it.
    pub fn of(record: &Record) -> (Body, Option<Arc<Profile>>) {
        let mut branches: Vec<_> = record
            .branches
            .iter()
            .map(|it| Conversation::clone(it))
            .collect();
        // A gateway that cannot follow a bookmark must hide nothing.
        let mut latest = branches.pop().unwrap_or(Conversation {
            hides_nothing: true,
            ..Conversation::default()
        });
        let profile = latest.profile.take();
        for branch in &mut branches {
            branch.profile.take_if(|own| profile.as_ref() == Some(own));
            branch
                .tools
                .take_if(|own| latest.tools.as_ref() == Some(own));
        }
        let bookmark = record.bookmark.clone();
        (
            Body {
                latest,
                branches,
                bookmark,
                served: record.served.clone(),
                ..Body::default()
            },
            profile,
        )
    }

    pub fn into_record(mut self, profile: Option<Arc<Profile>>) -> Record {
        if self.bookmark.is_some() {
            return Record {
                bookmark: self.bookmark,
                served: self.served,
                ..Record::default()
            };
        }
        self.latest.profile = profile;
        for branch in &mut self.released_branches {
            branch.hidden.clone_from(&self.latest.hidden);
        }
        let mut branches = Vec::new();
        for mut branch in self.released_branches.into_iter().chain(self.branches) {
            branch.profile = branch.profile.or(self.latest.profile.clone());
            branch.tools = branch.tools.or(self.latest.tools.clone());
            branches.push(Arc::new(branch));
        }
        branches.push(Arc::new(self.latest));
        Record {
            branches,
            ..Record::default()
        }
    }
}
