//! What a configured question must look like.

use super::{Criteria, Ordered, Question, QuestionKind};

/// The id of triage's choice.
pub const RISK: &str = "risk";
/// The id of triage's noul.
pub const DESTRUCTIVE: &str = "destructive";
/// The option of `risk` that can allow a command.
pub const READ_ONLY: &str = "read-only";
/// The option of `risk` that can deny one.
pub const DANGEROUS: &str = "dangerous";

/// The bounds on options and levels are those that every known server accepts.
pub(super) fn malformed(question: &Question) -> Option<&'static str> {
    if question.instructions.trim().is_empty() {
        return Some("`instructions` is blank");
    }
    let is_side = |(name, _): &(String, _)| name == "true" || name == "false";
    match question.kind {
        QuestionKind::Noul => match &question.criteria {
            None => None,
            Some(Criteria::Options(Ordered(sides))) if sides.iter().all(is_side) => None,
            _ => Some("a noul's `criteria` can only describe `true` and `false`"),
        },
        QuestionKind::Choice => match &question.criteria {
            Some(Criteria::Options(Ordered(options))) if (2..=26).contains(&options.len()) => None,
            _ => Some("a choice needs a map of 2 to 26 options in `criteria`"),
        },
        QuestionKind::Score => match &question.criteria {
            Some(Criteria::Levels(levels)) if (2..=10).contains(&levels.len()) => None,
            _ => Some("a score needs a list of 2 to 10 levels in `criteria`"),
        },
    }
}

/// Why a configured question cannot stand in for triage's own of that id.
pub(super) fn misfit(id: &str, question: &Question) -> Option<&'static str> {
    let gives_verdicts = question.kind == QuestionKind::Choice
        && offers(question, READ_ONLY)
        && offers(question, DANGEROUS);
    match id {
        RISK if !gives_verdicts => {
            Some("must be a choice whose options include `read-only` and `dangerous`")
        }
        DESTRUCTIVE if question.kind != QuestionKind::Noul => Some("must be a noul"),
        _ => None,
    }
}

fn offers(question: &Question, option: &str) -> bool {
    let Some(Criteria::Options(options)) = &question.criteria else {
        return false;
    };
    options.0.iter().any(|(name, _)| name == option)
}
