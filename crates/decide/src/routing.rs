//! Decides which groups of tools a user turn needs: by header, then by keyword, then by the
//! decider.

mod keywords;
mod outcome;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use toolgate_config::decisions::{
    GroupSettings, Invalid, Mode, Question, QuestionKind, RoutingSettings, name_matcher,
};

use keywords::{Keywords, Query};
pub use outcome::{GroupVerdict, Routing, Why};

use crate::decider::{Answer, Decider, NamedQuestion, clip};

/// Irrelevant text makes a decider slower and less accurate.
const MAX_DECIDER_QUERY_BYTES: usize = 4000;

/// Routes requests by one `tool_routing` block.
pub struct Router {
    mode: Mode,
    groups: Vec<Group>,
    decider: Option<Decider>,
    drop_below: f64,
    timeout: Duration,
}

struct Group {
    name: Arc<str>,
    matcher: Regex,
    keywords: Option<Keywords>,
    when: Option<String>,
}

/// The groups that one tool belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Membership(Vec<Arc<str>>);

impl Membership {
    /// Whether the tool is in no group.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// `x-toolgate-groups` named a group that is not configured.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown tool group {name:?}; known groups: {known}")]
pub struct UnknownGroup {
    name: String,
    known: String,
}

impl Router {
    /// Returns `None` if there is nothing to route. `http` is called only if there is a decider.
    pub fn new(
        settings: &RoutingSettings,
        http: impl FnOnce() -> reqwest::Client,
    ) -> Result<Option<Self>, Invalid> {
        if let Some(invalid) = settings.validate().into_iter().next() {
            return Err(invalid);
        }
        if settings.groups.0.is_empty() && settings.mode != Mode::Chat {
            return Ok(None);
        }
        let mut groups = Vec::new();
        for (name, group) in &settings.groups.0 {
            groups.push(Group::new(name, group)?);
        }
        let has_questions =
            settings.mode == Mode::Auto && groups.iter().any(|group| group.when.is_some());
        let decider = match &settings.decider {
            Some(decider) if has_questions => Some(Decider::new(decider, http)?),
            _ => None,
        };
        Ok(Some(Self {
            mode: settings.mode,
            decider,
            groups,
            drop_below: settings.drop_below,
            timeout: settings.timeout.0,
        }))
    }

    /// Each of the decider's models, with its input and output tokens since the last call of this.
    pub fn take_usage(&self) -> Vec<(String, [u64; 2])> {
        self.decider.iter().flat_map(Decider::take_usage).collect()
    }

    /// Has the decider load its model. This can take as long as its `decision.timeout`.
    pub async fn warm(&self) {
        if let Some(decider) = &self.decider {
            decider.warm().await;
        }
    }

    /// One line for start-up: the number of groups, the decider and the threshold.
    pub fn banner(&self) -> String {
        let how = match (self.mode, &self.decider) {
            (Mode::Chat, _) => "mode chat (no tools are sent)".into(),
            (Mode::All, _) => "mode all (every tool is sent)".into(),
            (Mode::Auto, None) => "keywords only (no decider)".into(),
            (Mode::Auto, Some(decider)) => format!(
                "decider {}, drop below {}",
                decider.label(),
                self.drop_below
            ),
        };
        format!(
            "tool routing: {} group{}, {how}",
            self.groups.len(),
            if self.groups.len() == 1 { "" } else { "s" }
        )
    }

    /// The groups, in the config's order.
    pub fn group_names(&self) -> Vec<&str> {
        self.groups.iter().map(|group| &*group.name).collect()
    }

    /// The groups whose `matcher` matches this tool's name.
    pub fn membership(&self, tool: &str) -> Membership {
        let matching = self
            .groups
            .iter()
            .filter(|group| group.matcher.is_match(tool));
        Membership(matching.map(|group| Arc::clone(&group.name)).collect())
    }

    /// Keeps the groups that an `x-toolgate-groups` value names, whatever the mode.
    pub fn choose(&self, header: &str) -> Result<Routing, UnknownGroup> {
        let known: Vec<String> = self
            .groups
            .iter()
            .map(|group| group.name.to_lowercase())
            .collect();
        let mut whys = vec![Why::NotPicked; known.len()];
        for written in header.split(',') {
            let name = written.trim().to_lowercase();
            if let Some(group) = known.iter().position(|known| *known == name) {
                whys[group] = Why::Picked;
            } else if name == "all" {
                whys.fill(Why::Picked);
            } else if !name.is_empty() && name != "none" {
                let known = [self.group_names(), vec!["all", "none"]].concat();
                return Err(UnknownGroup {
                    name: clip(&name, 100).into_owned(),
                    known: known.join(", "),
                });
            }
        }
        Ok(self.routing(whys.into_iter()))
    }

    /// Routes one user turn. `tools` are the request's; a group with none of them is not asked
    /// about.
    pub async fn route(&self, query: &str, tools: &[Membership]) -> Routing {
        match self.mode {
            Mode::Chat => {
                return self
                    .routing(std::iter::repeat(Why::ModeChat))
                    .without_tools();
            }
            Mode::All => return self.routing(std::iter::repeat(Why::ModeAll)),
            Mode::Auto => {}
        }
        let present: HashSet<&str> = tools
            .iter()
            .flat_map(|tool| &tool.0)
            .map(|name| &**name)
            .collect();
        let words = Query::new(query);
        let mut questions = Vec::new();
        let mut settled = Vec::new();
        for group in &self.groups {
            let why = if present.contains(&*group.name) {
                self.settle(group, &words)
            } else {
                Some(Why::NoTools)
            };
            if why.is_none() {
                questions.push(group.question());
            }
            settled.push(why);
        }
        let mut judged = self.ask(query, &questions).await.into_iter();
        self.routing(
            settled
                .into_iter()
                .filter_map(|why| why.or_else(|| judged.next())),
        )
    }

    /// What can be said of a group without the decider; `None` leaves it to the decider.
    fn settle(&self, group: &Group, query: &Query) -> Option<Why> {
        if query.is_blank() {
            return Some(Why::Skipped("the turn has no text".into()));
        }
        match group.keywords.as_ref().map(|keywords| keywords.hit(query)) {
            Some(Some(keyword)) => Some(Why::Keyword(keyword.into())),
            _ if group.when.is_some() && self.decider.is_some() => None,
            Some(None) => Some(Why::NoKeyword),
            None => Some(Why::Skipped("no decider is configured".into())),
        }
    }

    async fn ask(&self, query: &str, questions: &[NamedQuestion]) -> Vec<Why> {
        let Some(decider) = &self.decider else {
            return Vec::new();
        };
        let state = format!("Request: {}", clip(query.trim(), MAX_DECIDER_QUERY_BYTES));
        let answers = decider.ask(&state, questions, self.timeout).await;
        let why = |answer| match answer {
            Ok(Answer::Noul { noul }) if noul < self.drop_below => Why::Unlikely(noul),
            Ok(Answer::Noul { noul }) => Why::Likely(noul),
            Ok(_) => Why::Failed(crate::decider::Failure::Unanswered.to_string()),
            Err(failure) => Why::Failed(format!("{failure}")),
        };
        answers.into_iter().map(why).collect()
    }

    fn routing(&self, whys: impl Iterator<Item = Why>) -> Routing {
        Routing::new(
            self.groups
                .iter()
                .map(|group| group.name.to_string())
                .zip(whys),
        )
    }
}

impl Group {
    fn new(name: &str, settings: &GroupSettings) -> Result<Self, Invalid> {
        Ok(Self {
            name: name.into(),
            matcher: name_matcher(&format!("groups.{name}.matcher"), &settings.matcher)?,
            keywords: Keywords::new(name, settings.keywords.as_deref())?,
            when: settings.when.clone(),
        })
    }

    fn question(&self) -> NamedQuestion {
        let instructions = self.when.clone().unwrap_or_default();
        (
            self.name.to_string(),
            Question {
                kind: QuestionKind::Noul,
                instructions,
                criteria: None,
            },
        )
    }
}
