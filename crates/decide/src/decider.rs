//! Asks a decision model, and never makes the caller wait longer than it chose to.
//!
//! The asking runs in a task of its own, so an answer that comes too late for one caller is cached
//! for the next.

mod answer;
mod breaker;
mod endpoint;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use moka::{policy::EvictionPolicy, sync::Cache};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use toolgate_config::decisions::{DeciderRef, Invalid, Question, QuestionKind};

pub use answer::Answer;
use endpoint::Endpoint;

const CACHED_ANSWERS: u64 = 20_000;
const CACHE_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_JOBS: usize = 256;

/// Why a question has no answer. It holds nothing from the reply, which can echo the user's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// No answer came within the wait.
    #[error("the decider timed out")]
    TimedOut,
    /// The request could not be sent.
    #[error("the decider is unreachable")]
    Unreachable,
    /// The server refused it with this status.
    #[error("the decider answered HTTP {0}")]
    Status(u16),
    /// The reply is not of the protocol, or is too large.
    #[error("the decider's reply is unreadable")]
    Unreadable,
    /// The reply has no usable answer to it.
    #[error("the decider left a question unanswered")]
    Unanswered,
    /// It failed so often that it is left alone for a while.
    #[error("the decider is down")]
    Down,
    /// Too many questions are open.
    #[error("the decider is busy")]
    Busy,
}

impl Failure {
    /// Whether the server refused this request's size or form, which says nothing of its health.
    fn is_refusal(self) -> bool {
        matches!(self, Self::Status(400 | 413 | 422))
    }
}

/// A question under its id.
pub type NamedQuestion = (String, Question);

/// Receives each answer as it arrives.
type OnAnswer<'a> = &'a (dyn Fn(&NamedQuestion, Answer) + Sync);

/// How a job ended, once it has.
type JobResult = Option<Result<(), Failure>>;

/// A decider and its fallbacks.
#[derive(Clone)]
pub struct Decider(Arc<Shared>);

struct Shared {
    endpoints: Vec<Endpoint>,
    answers: Cache<blake3::Hash, Answer>,
    jobs: Mutex<HashMap<blake3::Hash, watch::Receiver<JobResult>>>,
}

impl Decider {
    /// `http` gives the client through which it is asked.
    pub fn new(
        first: &DeciderRef,
        http: impl FnOnce() -> reqwest::Client,
    ) -> Result<Self, Invalid> {
        Ok(Self(Arc::new(Shared {
            endpoints: Endpoint::chain(first, &http())?,
            answers: Cache::builder()
                .eviction_policy(EvictionPolicy::lru())
                .max_capacity(CACHED_ANSWERS)
                .time_to_live(CACHE_LIFETIME)
                .build(),
            jobs: Mutex::default(),
        })))
    }

    /// Names the decider for people, without any key.
    pub fn label(&self) -> String {
        self.0
            .endpoints
            .iter()
            .map(Endpoint::label)
            .collect::<Vec<_>>()
            .join(", then ")
    }

    /// Each model, with its input and output tokens since the last call of this.
    pub fn take_usage(&self) -> Vec<(String, [u64; 2])> {
        self.0.endpoints.iter().map(Endpoint::take_usage).collect()
    }

    /// Asks one small question, so that the server loads its model before a user waits on it.
    pub async fn warm(&self) {
        let question = Question {
            kind: QuestionKind::Noul,
            instructions: "This is a greeting.".into(),
            criteria: None,
        };
        let asked = ("greeting".to_owned(), question);
        for endpoint in &self.0.endpoints {
            if endpoint
                .ask("Request: hello", &[&asked], &|_, _| {})
                .await
                .is_ok()
            {
                return;
            }
        }
    }

    /// One result for each question, in order, within `wait`.
    pub async fn ask(
        &self,
        state: &str,
        questions: &[NamedQuestion],
        wait: Duration,
    ) -> Vec<Result<Answer, Failure>> {
        let open: Vec<NamedQuestion> = self
            .0
            .unanswered(state, questions)
            .into_iter()
            .cloned()
            .collect();
        let mut failure = Failure::Unanswered;
        if !open.is_empty() {
            let ending = timeout(wait, self.finish(state, open, wait))
                .await
                .unwrap_or(Err(Failure::TimedOut));
            failure = ending.err().unwrap_or(failure);
        }
        questions
            .iter()
            .map(|asked| self.0.answers.get(&key(state, [asked])).ok_or(failure))
            .collect()
    }

    async fn finish(
        &self,
        state: &str,
        questions: Vec<NamedQuestion>,
        wait: Duration,
    ) -> Result<(), Failure> {
        let mut job = self.join_or_start(state, questions, wait)?;
        let Ok(ending) = job.wait_for(Option::is_some).await else {
            return Err(Failure::Unanswered);
        };
        ending.unwrap_or(Err(Failure::Unanswered))
    }

    fn join_or_start(
        &self,
        state: &str,
        asked: Vec<NamedQuestion>,
        wait: Duration,
    ) -> Result<watch::Receiver<JobResult>, Failure> {
        let id = key(state, &asked);
        let mut jobs = self.0.jobs.lock();
        if let Some(job) = jobs.get(&id) {
            return Ok(job.clone());
        }
        if jobs.len() >= MAX_JOBS {
            return Err(Failure::Busy);
        }
        let (end, job) = watch::channel(None);
        jobs.insert(id, job.clone());
        let (shared, state) = (Arc::clone(&self.0), state.to_owned());
        tokio::spawn(async move {
            let ending = shared.work(&state, &asked, wait).await;
            shared.jobs.lock().remove(&id);
            end.send_replace(Some(ending));
        });
        Ok(job)
    }
}

impl Shared {
    fn unanswered<'a>(
        &self,
        state: &str,
        questions: &'a [NamedQuestion],
    ) -> Vec<&'a NamedQuestion> {
        questions
            .iter()
            .filter(|asked| !self.answers.contains_key(&key(state, [*asked])))
            .collect()
    }

    /// Tries the endpoints in turn. One that hangs keeps running, but holds the next back only for
    /// its share of `wait`.
    async fn work(
        &self,
        state: &str,
        questions: &[NamedQuestion],
        wait: Duration,
    ) -> Result<(), Failure> {
        let head_start = wait.div_f64(self.endpoints.len().max(1) as f64);
        let mut untried = self.endpoints.iter();
        let mut running = FuturesUnordered::new();
        let mut failure = Failure::Down;
        loop {
            let ending = if let Some(endpoint) = untried.find(|endpoint| endpoint.breaker.admits())
            {
                running.push(self.attempt(endpoint, state, questions));
                let Ok(ending) = timeout(head_start, running.next()).await else {
                    endpoint.breaker.strike();
                    continue;
                };
                ending
            } else {
                running.next().await
            };
            match ending {
                Some(Ok(())) => return Ok(()),
                Some(Err(latest)) => failure = latest,
                None => return Err(failure),
            }
        }
    }

    async fn attempt(
        &self,
        endpoint: &Endpoint,
        state: &str,
        questions: &[NamedQuestion],
    ) -> Result<(), Failure> {
        let record =
            |asked: &NamedQuestion, answer| self.answers.insert(key(state, [asked]), answer);
        endpoint
            .ask(state, &self.unanswered(state, questions), &record)
            .await?;
        if self.unanswered(state, questions).is_empty() {
            Ok(())
        } else {
            Err(Failure::Unanswered)
        }
    }
}

/// Within one decider an id always stands for the same question.
fn key<'a>(state: &str, questions: impl IntoIterator<Item = &'a NamedQuestion>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for part in questions
        .into_iter()
        .map(|(id, _)| id.as_str())
        .chain([state])
    {
        hasher
            .update(&part.len().to_le_bytes())
            .update(part.as_bytes());
    }
    hasher.finalize()
}

/// The start and the end of a long text, where people say what they want.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(max_bytes / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..];
    format!("{head} [...] {tail}").into()
}
