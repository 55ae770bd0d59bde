//! The `/v1/systemone` protocol: many questions about one state in each request.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value, json};
use toolgate_config::decisions::{Ordered, Question, QuestionKind};

use super::Endpoint;
use crate::decider::answer::{confidence, outcomes};
use crate::decider::{Answer, Failure, NamedQuestion, OnAnswer};

/// Larger requests are slower and less accurate on some servers, and refused from 64 KiB by others.
const MAX_BATCH_BYTES: usize = 32_000;

/// Sends the questions in as few requests as the server takes, halving a batch that it refuses.
pub(super) async fn ask(
    to: &Endpoint,
    state: &str,
    mut rest: &[&NamedQuestion],
    record: OnAnswer<'_>,
) -> Result<(), Failure> {
    let mut limit = to.max_questions.load(Relaxed);
    let mut refused_for_count = false;
    while !rest.is_empty() {
        let (batch, after) = rest.split_at(batch_size(state, rest, limit));
        let questions: Map<_, _> = batch
            .iter()
            .map(|(id, question)| (id.clone(), json!(question)))
            .collect();
        match to
            .post(json!({ "state": state, "questions": questions }))
            .await
        {
            Err(failure) if failure.is_refusal() && batch.len() > 1 => {
                limit = batch.len().div_ceil(2);
                // A long state may be the cause, and must not slow every later request down.
                refused_for_count = state.len() < 1000;
            }
            Err(failure) => return Err(failure),
            Ok(reply) => {
                let answers = reply.get("answers").ok_or(Failure::Unreadable)?;
                for asked in batch {
                    if let Some(answer) = answers
                        .get(&asked.0)
                        .and_then(|answer| read(&asked.1, answer))
                    {
                        record(asked, answer);
                    }
                }
                if refused_for_count {
                    to.max_questions.fetch_min(limit, Relaxed);
                }
                rest = after;
            }
        }
    }
    Ok(())
}

fn batch_size(state: &str, questions: &[&NamedQuestion], limit: usize) -> usize {
    let mut bytes = state.len();
    let fitting = questions.iter().take(limit).take_while(|asked| {
        bytes += json!(asked).to_string().len();
        bytes <= MAX_BATCH_BYTES
    });
    fitting.count().max(1)
}

/// A missing or out-of-range number is no answer. Probabilities may be rounded, so their sum is not
/// checked.
fn read(question: &Question, answer: &Value) -> Option<Answer> {
    let share = |value: &Value| value.as_f64().filter(|number| (0.0..=1.0).contains(number));
    let options = outcomes(question);
    match question.kind {
        QuestionKind::Noul => Some(Answer::Noul {
            noul: share(&answer["noul"])?,
        }),
        QuestionKind::Score => {
            let top = options.len() as f64 - 1.0;
            Some(Answer::Score {
                score: answer["score"]
                    .as_f64()
                    .filter(|score| (0.0..=top).contains(score))?,
            })
        }
        QuestionKind::Choice => {
            let choice = options.iter().find(|option| answer["choice"] == **option)?;
            let probability = |option: &str| share(&answer["probabilities"][option]);
            let confidence = match &answer["confidence"] {
                Value::Null => confidence(probability(choice)?, options.len()),
                reported => share(reported)?,
            };
            let probabilities = options
                .iter()
                .filter_map(|option| Some((option.clone(), probability(option)?)));
            Some(Answer::Choice {
                choice: choice.clone(),
                probabilities: Ordered(probabilities.collect()),
                confidence,
            })
        }
    }
}
