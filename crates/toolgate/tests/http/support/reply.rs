//! The entries of an upstream's script. Parts are sent in the order in which they were added.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::watch;

use super::{Finish, Seen, Usage};

/// Holds a reply until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub(super) async fn opened(&self) {
        self.0
            .subscribe()
            .wait_for(|open| *open)
            .await
            .expect("the gate holds its own sender");
    }
}

/// What happens next on the connection.
#[derive(Clone)]
pub(super) enum Step {
    Send(Bytes),
    Wait(Gate),
    Reset,
}

#[derive(Clone)]
pub(super) enum Part {
    Reasoning(String),
    Text(String),
    Call { name: String, arguments: String },
    Error(String),
    Step(Step),
}

type Choose = dyn Fn(&Seen) -> Reply + Send + Sync;

/// One answer, in no API's terms: the upstream renders it as each request asks.
#[derive(Clone, Default)]
pub struct Reply {
    pub(super) parts: Vec<Part>,
    pub(super) finish: Option<Finish>,
    pub(super) usage: Option<Usage>,
    /// Set for a reply that is sent as given and not rendered.
    pub(super) status: Option<u16>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) delay: Duration,
    pub(super) gate: Option<Gate>,
    pub(super) choose: Option<Arc<Choose>>,
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::default().and_text(text)
    }

    pub fn reasoning(text: &str) -> Self {
        Self::default().and_reasoning(text)
    }

    /// `arguments` is JSON, or a string that is sent as it is and may be broken.
    pub fn call(name: &str, arguments: impl ToString) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// Decides on the reply when the request comes.
    pub fn with(choose: impl Fn(&Seen) -> Self + Send + Sync + 'static) -> Self {
        Self {
            choose: Some(Arc::new(choose)),
            ..Self::default()
        }
    }

    /// A status, to which [`header`](Self::header) and [`and_chunk`](Self::and_chunk) add the rest.
    pub fn raw(status: u16) -> Self {
        Self {
            status: Some(status),
            ..Self::default()
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::raw(status)
            .header("content-type", "application/json")
            .and_chunk(body.to_string())
    }

    /// An event stream of exactly these chunks.
    pub fn sse(chunks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        chunks.into_iter().fold(
            Self::raw(200).header("content-type", "text/event-stream"),
            Self::and_chunk,
        )
    }

    /// An error in the shape of the request's API.
    pub fn error(status: u16, message: &str) -> Self {
        Self::raw(status).and_error(message)
    }

    /// Breaks the connection before any header.
    pub fn reset() -> Self {
        Self::raw(200).and_reset()
    }

    /// Never sends a header.
    pub fn stall() -> Self {
        Self::default().after(&Gate::default())
    }

    pub fn and_text(self, text: &str) -> Self {
        self.and(Part::Text(text.to_owned()))
    }

    pub fn and_reasoning(self, text: &str) -> Self {
        self.and(Part::Reasoning(text.to_owned()))
    }

    pub fn and_call(self, name: &str, arguments: impl ToString) -> Self {
        self.and(Part::Call {
            name: name.to_owned(),
            arguments: arguments.to_string(),
        })
    }

    /// Bytes as they are; in a rendered stream, a comment or an odd event.
    pub fn and_chunk(self, bytes: impl AsRef<[u8]>) -> Self {
        self.and(Part::Step(Step::Send(Bytes::copy_from_slice(
            bytes.as_ref(),
        ))))
    }

    /// Pauses the body here. A whole reply pauses between its headers and its body.
    pub fn and_wait(self, gate: &Gate) -> Self {
        self.and(Part::Step(Step::Wait(gate.clone())))
    }

    pub fn and_stall(self) -> Self {
        self.and_wait(&Gate::default())
    }

    pub fn and_reset(self) -> Self {
        self.and(Part::Step(Step::Reset))
    }

    /// Ends a stream with an error event. A whole reply becomes a 500.
    pub fn and_error(self, message: &str) -> Self {
        self.and(Part::Error(message.to_owned()))
    }

    /// The default is `Calls` if there are any, else `Stop`.
    pub fn finish(self, finish: Finish) -> Self {
        Self {
            finish: Some(finish),
            ..self
        }
    }

    /// The default is 100, 10 and 0.
    pub fn usage(self, input: u64, output: u64, cached: u64) -> Self {
        Self {
            usage: Some(Usage {
                input,
                output,
                cached,
            }),
            ..self
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Waits this long before the headers.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits for the gate before the headers.
    pub fn after(self, gate: &Gate) -> Self {
        Self {
            gate: Some(gate.clone()),
            ..self
        }
    }

    fn and(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }
}
