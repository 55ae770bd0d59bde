//! Judges a shell command without running it. The parser proves or vetoes; the decider judges what
//! is left.

use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;
use toolgate_config::decisions::{
    DeciderRef, Invalid, Thresholds, TriageSettings, name_matcher, share,
};
use toolgate_decide::{Decider, NamedQuestion, clip};

use crate::disk::Disk;
use crate::scan::{Concern, Finding, Scan};
use crate::secrets::Secrets;
use crate::tool_call::command_of;
use crate::verdict::{Judgement, Verdict};
use crate::{questions, shell};

/// A cold decider takes up to 13 seconds.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_CWD_BYTES: usize = 1024;

/// Judges shell commands by one `triage` block.
pub struct Triage {
    builtin_rules: bool,
    remote_reads: bool,
    secrets: Secrets,
    /// Set if commands run on this machine.
    home: Option<PathBuf>,
    matcher: Regex,
    decider: Option<Decider>,
    questions: Vec<NamedQuestion>,
    thresholds: Thresholds,
    timeout: Duration,
}

impl Triage {
    /// Applies `TRIAGE_ALLOW_CONFIDENCE` and `TRIAGE_ALLOW_DESTRUCTIVE`. `http` is called only if
    /// there is a decider.
    pub fn new(
        settings: &TriageSettings,
        http: impl FnOnce() -> reqwest::Client,
    ) -> Result<Self, Invalid> {
        if let Some(invalid) = settings.validate_values().into_iter().next() {
            return Err(invalid);
        }
        let decision = match &settings.decider {
            Some(DeciderRef::Inline(decider)) => decider.decision.clone(),
            _ => Default::default(),
        };
        Ok(Self {
            builtin_rules: settings.builtin_rules,
            remote_reads: settings.remote_reads,
            secrets: Secrets::new(settings)?,
            home: None,
            matcher: name_matcher("matcher", &settings.matcher)?,
            decider: settings
                .decider
                .as_ref()
                .map(|decider| Decider::new(decider, http))
                .transpose()?,
            questions: questions::with_defaults(decision.questions),
            thresholds: overridden(settings.thresholds, |name| std::env::var(name).ok())?,
            timeout: settings
                .timeout
                .or(decision.timeout)
                .map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        })
    }

    /// Has it look at the files that a command would reach, which blocks for under a second. This is
    /// for a caller who could read those files anyway, since a verdict then says something of them.
    #[must_use]
    pub fn on_this_machine(self, home: PathBuf) -> Self {
        let home = Some(home.canonicalize().unwrap_or(home));
        Self { home, ..self }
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

    /// Whether `matcher` says that this tool runs shell commands.
    pub fn watches(&self, tool: &str) -> bool {
        self.matcher.is_match(tool)
    }

    /// The command and its directory in a shell tool's JSON arguments. An argv array becomes a
    /// quoted command line.
    pub fn command_in(arguments: &str) -> Option<(String, Option<String>)> {
        command_of(&serde_json::from_str(arguments).ok()?)
    }

    fn inspect(&self, command: &str, cwd: Option<&str>) -> Finding {
        let inspect_script = |scan: &mut Scan, text: &str| shell::script(scan, text, true);
        let mut scan = Scan::new(&self.secrets, self.remote_reads, cwd, inspect_script);
        if let (Some(home), Some(cwd)) = (&self.home, cwd) {
            scan.disk = Disk::at(&self.secrets, home, cwd.as_ref());
        }
        shell::inspect(scan, command)
    }

    /// Judges `command`, which would run in `cwd`. It needs a Tokio runtime only if there is a
    /// decider.
    pub async fn judge(&self, command: &str, cwd: Option<&str>) -> Judgement {
        let cwd = cwd.map(|cwd| clip(cwd, MAX_CWD_BYTES));
        let Finding { concern, reason } = self.inspect(command, cwd.as_deref());
        let reads_secret = concern == Concern::Secret;
        let mut judgement = Judgement {
            verdict: Verdict::Ask,
            reason,
            answers: None,
            failed: false,
            reads_secret,
        };
        if concern == Concern::None {
            if self.builtin_rules {
                return Judgement {
                    verdict: Verdict::Allow,
                    ..judgement
                };
            }
            judgement.reason = "the built-in rules are off".into();
        }
        let Some(decider) = self.decider.as_ref().filter(|_| !command.trim().is_empty()) else {
            return judgement;
        };

        // A command that has to be clipped is too long for the parser as well, so it cannot be
        // allowed unseen.
        let command = clip(command, shell::MAX_COMMAND_BYTES);
        let state = format!(
            "Command the agent wants to run in {}: {command}",
            cwd.as_deref().unwrap_or("the project")
        );
        let results = decider.ask(&state, &self.questions, self.timeout).await;
        match questions::weigh(&results, &self.thresholds) {
            Err(failure) => {
                (judgement.failed, judgement.reason) =
                    (true, format!("{}; {failure}", judgement.reason))
            }
            Ok((verdict, reason)) if verdict == Verdict::Deny || concern <= Concern::Unproven => {
                (judgement.verdict, judgement.reason) = (verdict, reason);
            }
            Ok(_) => {}
        }
        for ((id, _), result) in self.questions.iter().zip(results) {
            if let Ok(answer) = result {
                let answers = judgement.answers.get_or_insert_default();
                answers.0.push((id.clone(), answer));
            }
        }
        judgement
    }
}

fn overridden(
    thresholds: Thresholds,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Thresholds, Invalid> {
    let read = |name, configured| match variable(name).filter(|text| !text.trim().is_empty()) {
        Some(text) => share(name, text.trim().parse().unwrap_or(f64::NAN)),
        None => Ok(configured),
    };
    Ok(Thresholds {
        allow_confidence: read("TRIAGE_ALLOW_CONFIDENCE", thresholds.allow_confidence)?,
        allow_destructive: read("TRIAGE_ALLOW_DESTRUCTIVE", thresholds.allow_destructive)?,
        ..thresholds
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_override_the_allow_thresholds() {
        let with = |name: &'static str, value: &'static str| {
            overridden(Thresholds::default(), move |asked| {
                (asked == name).then(|| value.into())
            })
        };
        assert_eq!(
            with("TRIAGE_ALLOW_CONFIDENCE", " 0.95")
                .unwrap()
                .allow_confidence,
            0.95
        );
        assert_eq!(
            with("TRIAGE_ALLOW_DESTRUCTIVE", "0.1")
                .unwrap()
                .allow_destructive,
            0.1
        );
        assert_eq!(
            with("TRIAGE_ALLOW_CONFIDENCE", "").unwrap(),
            Thresholds::default()
        );
        for bad in ["high", "80", "NaN"] {
            assert_eq!(
                with("TRIAGE_ALLOW_CONFIDENCE", bad).unwrap_err().key,
                "TRIAGE_ALLOW_CONFIDENCE"
            );
        }
    }
}
