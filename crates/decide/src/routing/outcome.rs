//! What routing decided for one user turn, and how that is told.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Membership;

/// Proxies refuse long headers.
const MAX_SUMMARY_BYTES: usize = 900;

/// Which groups a user turn keeps. Groups are held by name, so a stored value outlives a config
/// reload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    verdicts: Vec<GroupVerdict>,
    no_tools: bool,
    failed: bool,
}

/// What became of one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupVerdict {
    /// The group's name.
    pub name: String,
    /// Whether its tools are offered.
    pub kept: bool,
    /// The reason.
    pub why: Why,
}

/// Why a group stayed or went. It holds no text of the request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// This keyword is in the query.
    Keyword(String),
    /// No keyword is, and there is nothing to ask a decider.
    NoKeyword,
    /// The decider's score reached the threshold.
    Likely(f64),
    /// The decider's score is under the threshold.
    Unlikely(f64),
    /// The decider gave no score, for this reason.
    Failed(String),
    /// The group could not be judged, for this reason.
    Skipped(String),
    /// The header names it.
    Picked,
    /// The header leaves it out.
    NotPicked,
    /// It was offered earlier in the conversation.
    Earlier,
    /// The request has no tool of this group.
    NoTools,
    /// The mode is `all`.
    ModeAll,
    /// The mode is `chat`.
    ModeChat,
}

impl Why {
    fn drops(&self) -> bool {
        matches!(
            self,
            Self::NoKeyword | Self::Unlikely(_) | Self::NotPicked | Self::ModeChat
        )
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Keyword(keyword) => write!(f, "keyword \"{keyword}\""),
            Self::NoKeyword => f.write_str("no keyword"),
            Self::Likely(score) | Self::Unlikely(score) => {
                write!(f, "the decider scored {score:.2}")
            }
            Self::Failed(reason) | Self::Skipped(reason) => f.write_str(reason),
            Self::Picked => f.write_str("picked by header"),
            Self::NotPicked => f.write_str("not picked"),
            Self::Earlier => f.write_str("offered earlier in the conversation"),
            Self::NoTools => f.write_str("none of its tools is in the request"),
            Self::ModeAll => f.write_str("mode all"),
            Self::ModeChat => f.write_str("mode chat"),
        }
    }
}

impl Routing {
    pub(super) fn new(groups: impl Iterator<Item = (String, Why)>) -> Self {
        let verdict = |(name, why): (String, Why)| GroupVerdict {
            name,
            kept: !why.drops() && why != Why::NoTools,
            why,
        };
        let verdicts: Vec<_> = groups.map(verdict).collect();
        Self {
            failed: verdicts
                .iter()
                .any(|group| matches!(group.why, Why::Failed(_))),
            verdicts,
            no_tools: false,
        }
    }

    pub(super) fn without_tools(self) -> Self {
        Self {
            no_tools: true,
            ..self
        }
    }

    /// Whether a tool is offered. A group that was not judged, being new since, counts as kept.
    pub fn keeps(&self, tool: &Membership) -> bool {
        let dropped = |name: &str| {
            self.verdicts
                .iter()
                .any(|group| group.why.drops() && group.name == name)
        };
        !self.no_tools && (tool.0.is_empty() || tool.0.iter().any(|name| !dropped(name)))
    }

    /// Whether the mode is `chat`, which drops even the tools in no group.
    pub fn no_tools(&self) -> bool {
        self.no_tools
    }

    /// Whether some group was kept because the decider failed.
    pub fn failed(&self) -> bool {
        self.failed
    }

    /// Every group, in the config's order.
    pub fn verdicts(&self) -> &[GroupVerdict] {
        &self.verdicts
    }

    /// Keeps the groups that `earlier` kept as well.
    pub fn keep_also(&mut self, earlier: &Routing) {
        for group in &mut self.verdicts {
            let offered = earlier
                .verdicts
                .iter()
                .any(|before| before.kept && before.name == group.name);
            if offered && !group.kept && !self.no_tools {
                (group.kept, group.why) = (true, Why::Earlier);
            }
        }
    }

    /// `dropped shell (0.04), web (0.08)`, `all kept` or `skipped: reason`, in printable ASCII of
    /// bounded length. If some groups were dropped and others could not be judged, both parts are
    /// there, joined by `; `.
    pub fn summary(&self) -> String {
        if self.no_tools {
            return "dropped all tools (mode chat)".into();
        }
        let skipped = self.verdicts.iter().find_map(|group| match &group.why {
            Why::Failed(reason) | Why::Skipped(reason) => {
                Some(format!("skipped: {}", printable(reason)))
            }
            _ => None,
        });
        let parts: Vec<String> = self.dropped().into_iter().chain(skipped).collect();
        if parts.is_empty() {
            "all kept".into()
        } else {
            parts.join("; ")
        }
    }

    fn dropped(&self) -> Option<String> {
        let dropped: Vec<_> = self
            .verdicts
            .iter()
            .filter(|group| group.why.drops())
            .collect();
        let mut listed = Vec::new();
        let mut bytes = 0;
        for group in &dropped {
            let entry = match group.why {
                Why::Unlikely(score) => format!("{} ({score:.2})", printable(&group.name)),
                ref why => format!("{} ({why})", printable(&group.name)),
            };
            bytes += entry.len() + 2;
            if bytes > MAX_SUMMARY_BYTES {
                listed.push(format!("{} more", dropped.len() - listed.len()));
                break;
            }
            listed.push(entry);
        }
        (!listed.is_empty()).then(|| format!("dropped {}", listed.join(", ")))
    }
}

fn printable(text: &str) -> String {
    text.chars()
        .map(|c| {
            if matches!(c, ' '..='~') {
                c.to_string()
            } else {
                c.escape_unicode().to_string()
            }
        })
        .collect()
}
