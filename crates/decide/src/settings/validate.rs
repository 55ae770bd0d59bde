//! Finds every mistake in a block at once, each under its key.

use regex::{Regex, RegexBuilder};

use super::{
    Criteria, DeciderRef, Invalid, Question, QuestionKind, RoutingSettings, Timeout, TriageSettings,
};
use crate::{decider, routing, triage};

const MAX_REGEX_BYTES: usize = 1 << 20;
const MAX_TIMEOUT_SECONDS: u64 = 3600;
const MAX_FALLBACKS: usize = 8;

impl RoutingSettings {
    /// Every mistake in the block. A decider file that has not been read yet is not looked into.
    pub fn validate(&self) -> Vec<Invalid> {
        let mut found = Vec::new();
        found.extend(share("drop_below", self.drop_below).err());
        found.extend(timeout("timeout", Some(self.timeout)));
        let mut seen = Vec::new();
        for (name, group) in &self.groups.0 {
            let key = format!("groups.{name}");
            let lower = name.to_lowercase();
            if name.is_empty()
                || name.trim() != name
                || name.contains(',')
                || lower == "all"
                || lower == "none"
            {
                found.push(Invalid::new(
                    &key,
                    "a group's name cannot be blank, `all` or `none`, or hold a comma",
                ));
            } else if seen.contains(&lower) {
                found.push(Invalid::new(&key, "another group has this name"));
            }
            seen.push(lower);
            found.extend(name_matcher(&format!("{key}.matcher"), &group.matcher).err());
            match routing::Keywords::new(name, group.keywords.as_deref()) {
                Err(invalid) => found.push(invalid),
                Ok(None) if group.when.is_none() => {
                    found.push(Invalid::new(&key, "needs `keywords`, `when`, or both"))
                }
                Ok(_) => {}
            }
            if group
                .when
                .as_ref()
                .is_some_and(|when| when.trim().is_empty())
            {
                found.push(Invalid::new(format!("{key}.when"), "is blank"));
            }
        }
        check_deciders(self.decider.as_ref(), &mut found);
        found
    }
}

impl TriageSettings {
    /// Every mistake in the block. A decider file that has not been read yet is not looked into.
    pub fn validate(&self) -> Vec<Invalid> {
        let mut found = self.validate_values();
        found.extend(name_matcher("matcher", &self.matcher).err());
        found.extend(triage::Secrets::new(self).err());
        found
    }

    /// The checks that compile nothing.
    pub(crate) fn validate_values(&self) -> Vec<Invalid> {
        let mut found = Vec::new();
        let limits = &self.thresholds;
        found.extend(share("thresholds.allow_confidence", limits.allow_confidence).err());
        found.extend(share("thresholds.allow_destructive", limits.allow_destructive).err());
        found.extend(share("thresholds.deny_confidence", limits.deny_confidence).err());
        found.extend(share("thresholds.deny_destructive", limits.deny_destructive).err());
        found.extend(timeout("timeout", self.timeout));
        check_deciders(self.decider.as_ref(), &mut found);
        if let Some(DeciderRef::Inline(settings)) = &self.decider {
            for (id, question) in &settings.decision.questions.0 {
                let problem = triage::misfit(id, question);
                found.extend(problem.map(|problem| {
                    Invalid::new(format!("decider.decision.questions.{id}"), problem)
                }));
            }
        }
        found
    }
}

/// Compiles a regex on tool names.
pub(crate) fn name_matcher(key: &str, pattern: &str) -> Result<Regex, Invalid> {
    if pattern.is_empty() {
        return Err(Invalid::new(key, "needs a regex on tool names"));
    }
    RegexBuilder::new(pattern)
        .size_limit(MAX_REGEX_BYTES)
        .build()
        .map_err(|error| Invalid::new(key, error.to_string()))
}

/// Accepts a number from 0 to 1.
pub(crate) fn share(key: &str, value: f64) -> Result<f64, Invalid> {
    if (0.0..=1.0).contains(&value) {
        Ok(value)
    } else {
        Err(Invalid::new(key, "must be a number from 0 to 1"))
    }
}

fn timeout(key: &str, value: Option<Timeout>) -> Option<Invalid> {
    let duration = value?.0;
    (duration.is_zero() || duration.as_secs() > MAX_TIMEOUT_SECONDS)
        .then(|| Invalid::new(key, "must be more than zero and at most an hour"))
}

fn check_deciders(mut next: Option<&DeciderRef>, found: &mut Vec<Invalid>) {
    let mut key = String::from("decider");
    for _ in 0..=MAX_FALLBACKS {
        let Some(DeciderRef::Inline(settings)) = next else {
            return;
        };
        found.extend(decider::address(&key, settings, Default::default()).err());
        found.extend(timeout(
            &format!("{key}.decision.timeout"),
            settings.decision.timeout,
        ));
        if settings.api_key.is_some() && settings.api_key_env.is_some() {
            found.push(Invalid::new(
                format!("{key}.api_key"),
                "set `api_key` or `api_key_env`, not both",
            ));
        }
        if settings.max_questions == Some(0) {
            found.push(Invalid::new(
                format!("{key}.max_questions"),
                "must be at least 1",
            ));
        }
        for (id, question) in &settings.decision.questions.0 {
            let problem = malformed(question);
            found
                .extend(problem.map(|problem| {
                    Invalid::new(format!("{key}.decision.questions.{id}"), problem)
                }));
        }
        key.push_str(".fallback");
        next = settings.fallback.as_ref();
    }
    if next.is_some() {
        found.push(Invalid::new(
            key,
            format!("at most {MAX_FALLBACKS} fallbacks can follow a decider"),
        ));
    }
}

/// The bounds on options and levels are those that every known server accepts.
fn malformed(question: &Question) -> Option<&'static str> {
    if question.instructions.trim().is_empty() {
        return Some("`instructions` is blank");
    }
    match (question.kind, &question.criteria) {
        (QuestionKind::Noul, None) => None,
        (QuestionKind::Noul, Some(Criteria::Options(sides)))
            if sides
                .0
                .iter()
                .all(|(side, _)| side == "true" || side == "false") =>
        {
            None
        }
        (QuestionKind::Noul, _) => Some("a noul's `criteria` can only describe `true` and `false`"),
        (QuestionKind::Choice, Some(Criteria::Options(options)))
            if (2..=26).contains(&options.0.len()) =>
        {
            None
        }
        (QuestionKind::Choice, _) => Some("a choice needs a map of 2 to 26 options in `criteria`"),
        (QuestionKind::Score, Some(Criteria::Levels(levels)))
            if (2..=10).contains(&levels.len()) =>
        {
            None
        }
        (QuestionKind::Score, _) => Some("a score needs a list of 2 to 10 levels in `criteria`"),
    }
}
