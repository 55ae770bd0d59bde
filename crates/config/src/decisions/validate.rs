//! Finds every mistake in a block at once, each under its key.

use regex::{Regex, RegexBuilder};

use super::keywords::{BuiltInGroup, Keyword};
use super::questions::{malformed, misfit};
use super::{
    DeciderRef, GroupSettings, Invalid, MAX_REGEX_BYTES, RoutingSettings, SecretGlobs, Timeout,
    TriageSettings,
};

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
            let is_reserved = matches!(lower.as_str(), "" | "all" | "none");
            if is_reserved || name.trim() != name || name.contains(',') {
                let message = "a group's name cannot be blank, `all` or `none`, or hold a comma";
                found.push(Invalid::new(key, message));
            } else if seen.contains(&lower) {
                found.push(Invalid::new(key, "another group has this name"));
            }
            seen.push(lower);
            check_group(name, group, &mut found);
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
        found.extend(SecretGlobs::new(self).err());
        found
    }

    /// The checks that compile nothing.
    pub fn validate_values(&self) -> Vec<Invalid> {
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
                if let Some(problem) = misfit(id, question) {
                    let key = format!("decider.decision.questions.{id}");
                    found.push(Invalid::new(key, problem));
                }
            }
        }
        found
    }
}

/// Compiles a regex on tool names.
pub fn name_matcher(key: &str, pattern: &str) -> Result<Regex, Invalid> {
    if pattern.is_empty() {
        return Err(Invalid::new(key, "needs a regex on tool names"));
    }
    RegexBuilder::new(pattern)
        .size_limit(MAX_REGEX_BYTES)
        .build()
        .map_err(|error| Invalid::new(key, error.to_string()))
}

/// Accepts a number from 0 to 1.
pub fn share(key: &str, value: f64) -> Result<f64, Invalid> {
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

fn check_group(name: &str, group: &GroupSettings, found: &mut Vec<Invalid>) {
    let key = format!("groups.{name}");
    found.extend(name_matcher(&format!("{key}.matcher"), &group.matcher).err());
    for (index, text) in group.keywords.iter().flatten().enumerate() {
        if let Err(invalid) = Keyword::new(name, index, text) {
            found.push(invalid);
            break;
        }
    }
    let has_keywords = group.keywords.is_some() || BuiltInGroup::named(name).is_some();
    match &group.when {
        None if !has_keywords => found.push(Invalid::new(key, "needs `keywords`, `when`, or both")),
        Some(when) if when.trim().is_empty() => {
            found.push(Invalid::new(format!("{key}.when"), "is blank"));
        }
        _ => {}
    }
}

fn check_deciders(mut next: Option<&DeciderRef>, found: &mut Vec<Invalid>) {
    let mut key = String::from("decider");
    for _ in 0..=MAX_FALLBACKS {
        let Some(DeciderRef::Inline(settings)) = next else {
            return;
        };
        found.extend(settings.address(&key).err());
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
            if let Some(problem) = malformed(question) {
                let key = format!("{key}.decision.questions.{id}");
                found.push(Invalid::new(key, problem));
            }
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
