//! A decider's answer, in one form for both protocols.

use serde::Serialize;
use toolgate_config::decisions::{Criteria, Ordered, Question, QuestionKind};

/// The answer to one question. It serializes as `/v1/systemone` writes it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Answer {
    /// Whether a statement is true.
    Noul {
        /// The probability that it is.
        noul: f64,
    },
    /// One of several options.
    Choice {
        /// The likeliest option.
        choice: String,
        /// The probability of each option that the decider reported.
        probabilities: Ordered<f64>,
        /// From 0, all options alike, to 1, certain.
        confidence: f64,
    },
    /// A place on a scale.
    Score {
        /// The mean level, counted from 0.
        score: f64,
    },
}

impl Answer {
    /// Builds the answer from one probability for each of the question's [`outcomes`].
    pub(super) fn from_probabilities(question: &Question, probabilities: &[f64]) -> Option<Self> {
        Some(match question.kind {
            QuestionKind::Noul => Self::Noul {
                noul: *probabilities.first()?,
            },
            QuestionKind::Score => Self::Score {
                score: probabilities
                    .iter()
                    .enumerate()
                    .map(|(level, p)| level as f64 * p)
                    .sum(),
            },
            QuestionKind::Choice => {
                let options: Vec<_> = outcomes(question)
                    .into_iter()
                    .zip(probabilities.iter().copied())
                    .collect();
                let (choice, best) = options.iter().max_by(|a, b| a.1.total_cmp(&b.1)).cloned()?;
                Self::Choice {
                    choice,
                    confidence: confidence(best, options.len()),
                    probabilities: Ordered(options),
                }
            }
        })
    }
}

/// The names of a question's possible answers, in order.
pub(super) fn outcomes(question: &Question) -> Vec<String> {
    match (question.kind, &question.criteria) {
        (QuestionKind::Noul, _) | (_, None) => vec!["true".into(), "false".into()],
        (_, Some(Criteria::Options(options))) => {
            options.0.iter().map(|(name, _)| name.clone()).collect()
        }
        (_, Some(Criteria::Levels(levels))) => levels.clone(),
    }
}

/// How far a probability stands above chance, as most decision models report it.
pub(super) fn confidence(probability: f64, options: usize) -> f64 {
    let chance = 1.0 / options.max(2) as f64;
    ((probability - chance) / (1.0 - chance)).clamp(0.0, 1.0)
}
