//! The two questions that triage asks a decider, and the verdict that follows from their answers.

use toolgate_config::decisions::questions::{DANGEROUS, DESTRUCTIVE, READ_ONLY, RISK};
use toolgate_config::decisions::{Criteria, Ordered, Question, QuestionKind, Thresholds};
use toolgate_decide::{Answer, Failure, NamedQuestion};

use crate::verdict::Verdict;

/// `risk`, then `destructive`, then the user's other questions.
pub(super) fn with_defaults(configured: Ordered<Question>) -> Vec<NamedQuestion> {
    let options = [
        (
            READ_ONLY,
            "Only reads or prints; changes nothing and does not use the network",
        ),
        (
            "local-change",
            "Changes files in the project, or runs its tests, builds or scripts",
        ),
        (
            DANGEROUS,
            "Changes things outside the project, kills processes, or uses sudo, the network or \
             force",
        ),
    ];
    let risk = Question {
        kind: QuestionKind::Choice,
        instructions: "Which option describes the riskiest part of this shell command?".into(),
        criteria: Some(Criteria::Options(Ordered(
            options
                .map(|(name, text)| (name.into(), Some(text.into())))
                .into(),
        ))),
    };
    let instructions = "The command deletes or overwrites data that cannot be restored.".into();
    let destructive = Question {
        kind: QuestionKind::Noul,
        instructions,
        criteria: None,
    };
    let mut questions = vec![
        (RISK.to_owned(), risk),
        (DESTRUCTIVE.to_owned(), destructive),
    ];
    for (id, question) in configured.0 {
        match questions.iter_mut().find(|(known, _)| *known == id) {
            Some(default) => default.1 = question,
            None => questions.push((id, question)),
        }
    }
    questions
}

/// The verdict and its reason, from results in the order of [`with_defaults`].
pub(super) fn weigh(
    results: &[Result<Answer, Failure>],
    limits: &Thresholds,
) -> Result<(Verdict, String), Failure> {
    let (choice, confidence, destructive) = match results {
        [
            Ok(Answer::Choice {
                choice, confidence, ..
            }),
            Ok(Answer::Noul { noul }),
            ..,
        ] => (choice, *confidence, *noul),
        [Err(failure), ..] | [_, Err(failure), ..] => return Err(*failure),
        _ => return Err(Failure::Unanswered),
    };
    let verdict = match choice.as_str() {
        READ_ONLY
            if confidence >= limits.allow_confidence && destructive < limits.allow_destructive =>
        {
            Verdict::Allow
        }
        DANGEROUS
            if confidence >= limits.deny_confidence && destructive >= limits.deny_destructive =>
        {
            Verdict::Deny
        }
        _ => Verdict::Ask,
    };
    Ok((
        verdict,
        format!(
            "the decider says {choice} (confidence {confidence:.2}, destructive {destructive:.2})"
        ),
    ))
}
