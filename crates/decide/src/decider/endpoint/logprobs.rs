//! Any chat model as a decider: each question is one request for one token, whose probabilities are
//! the answer.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_config::decisions::{Criteria, Question, QuestionKind};

use super::Endpoint;
use crate::decider::{Answer, Failure, NamedQuestion, OnAnswer};

const REQUESTS_AT_ONCE: usize = 4;
/// With less than this on the labels, the model was about to write something else, such as its
/// reasoning.
const MIN_LABEL_MASS: f64 = 0.25;

pub(super) async fn ask(
    to: &Endpoint,
    state: &str,
    questions: &[&NamedQuestion],
    record: OnAnswer<'_>,
) -> Result<(), Failure> {
    for batch in questions.chunks(REQUESTS_AT_ONCE) {
        let requests: Vec<_> = batch
            .iter()
            .map(|asked| ask_one(to, state, asked, record))
            .collect();
        join_all(requests)
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
    }
    Ok(())
}

async fn ask_one(
    to: &Endpoint,
    state: &str,
    asked: &NamedQuestion,
    record: OnAnswer<'_>,
) -> Result<(), Failure> {
    let Prompt {
        system,
        question,
        labels,
    } = Prompt::new(&asked.1);
    let system = to
        .settings
        .system_suffix
        .as_ref()
        .map_or(system.to_owned(), |suffix| format!("{system} {suffix}"));
    // The state comes first, so that the server's prompt cache serves the other questions about it.
    let messages = json!([
        { "role": "system", "content": system },
        { "role": "user", "content": format!("{state}\n{question}") },
    ]);
    let body = json!({
        "messages": messages,
        "temperature": 0,
        "max_tokens": 1,
        "logprobs": true,
        "top_logprobs": 10,
    });
    let reply = to.post(body).await?;
    let tokens = reply
        .pointer("/choices/0/logprobs/content/0/top_logprobs")
        .and_then(Value::as_array);
    let shares = label_shares(tokens.ok_or(Failure::Unreadable)?, &labels);
    if let Some(answer) = shares.and_then(|shares| Answer::from_probabilities(&asked.1, &shares)) {
        record(asked, answer);
    }
    Ok(())
}

struct Prompt {
    system: &'static str,
    question: String,
    /// The token that stands for each outcome.
    labels: Vec<String>,
}

impl Prompt {
    fn new(question: &Question) -> Self {
        let lines: Vec<String> = match &question.criteria {
            None => Vec::new(),
            Some(Criteria::Levels(levels)) => levels.clone(),
            Some(Criteria::Options(options)) => (options.0.iter())
                .map(|(name, text)| {
                    text.as_ref()
                        .map_or(name.clone(), |text| format!("{name}: {text}"))
                })
                .collect(),
        };
        let instructions = &question.instructions;
        if question.kind == QuestionKind::Noul {
            let meanings: String = lines.iter().map(|line| format!("{line}\n")).collect();
            return Self {
                system: "You judge whether a statement about the text before it is true. \
                    Answer only Yes or No.",
                question: format!("Statement: {instructions}\n{meanings}Is the statement true?"),
                labels: vec!["Yes".into(), "No".into()],
            };
        }
        let labels: Vec<String> = ('A'..='Z').take(lines.len()).map(String::from).collect();
        let options: String = labels
            .iter()
            .zip(&lines)
            .map(|(label, line)| format!("{label}. {line}\n"))
            .collect();
        Self {
            system: "You answer a multiple-choice question about the text before it. \
                Answer only with one letter.",
            question: format!("Question: {instructions}\n{options}Which letter is the answer?"),
            labels,
        }
    }
}

/// Each label's share of the probability that fell on labels. `Yes`, ` yes` and `YES` count as one.
fn label_shares(tokens: &[Value], labels: &[String]) -> Option<Vec<f64>> {
    let mut masses = vec![0.0; labels.len()];
    for token in tokens {
        let (Some(text), Some(logprob)) = (token["token"].as_str(), token["logprob"].as_f64())
        else {
            continue;
        };
        // Some servers show the tokenizer's own marks for a leading space.
        let text = text.trim_matches(|c: char| !c.is_alphanumeric() || c == 'Ġ');
        if let Some((mass, _)) = masses
            .iter_mut()
            .zip(labels)
            .find(|(_, label)| label.eq_ignore_ascii_case(text))
        {
            *mass += logprob.exp();
        }
    }
    let total: f64 = masses.iter().sum();
    (MIN_LABEL_MASS..=1.05)
        .contains(&total)
        .then(|| masses.iter().map(|mass| mass / total).collect())
}
