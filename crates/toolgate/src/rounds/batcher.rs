//! Decides when a stream's events are written to the client, and fills its silences.

use std::{
    pin::{Pin, pin},
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    sync::mpsc,
    time::{Instant, Sleep},
};
use toolgate_wire::Reply;

use super::transcript::{Side, Transcript};

/// Events that follow each other faster than this are written together, up to [`MAX_BATCH`] bytes.
/// A write costs far more than an event, and no reader can tell.
const MIN_WRITE_GAP: Duration = Duration::from_millis(1);
const MAX_BATCH: usize = 32 << 10;

pub(super) struct Batcher<'a> {
    /// Whole events that wait to be written.
    pub ready: Vec<u8>,
    /// How much of them the transcript has.
    traced: usize,
    client: &'a mpsc::Sender<Bytes>,
    /// The longest silence, if the reply may get events of ours.
    keep_alive: Option<Duration>,
    last_write: Instant,
    /// Whether nothing has been written yet, so that the first event waits for no other.
    is_new: bool,
    timer: Pin<Box<Sleep>>,
}

impl Batcher<'_> {
    pub fn new(client: &mpsc::Sender<Bytes>, keep_alive: Option<Duration>) -> Batcher<'_> {
        Batcher {
            ready: Vec::new(),
            traced: 0,
            client,
            keep_alive,
            last_write: Instant::now(),
            is_new: true,
            timer: Box::pin(tokio::time::sleep(Duration::ZERO)),
        }
    }

    /// Adds what has become ready to the transcript.
    pub fn trace(&mut self, transcript: &mut Transcript) {
        transcript.body(
            Side::ClientOut,
            self.ready.get(self.traced..).unwrap_or_default(),
        );
        self.traced = self.ready.len();
    }

    /// Writes what is ready, unless more may join it.
    pub async fn write_if_due(&mut self, transcript: &mut Transcript) {
        self.trace(transcript);
        let has_waited = || self.is_new || self.last_write.elapsed() >= MIN_WRITE_GAP;
        if !self.ready.is_empty() && (self.ready.len() >= MAX_BATCH || has_waited()) {
            self.write().await;
        }
    }

    /// Waits for `work`. Meanwhile it writes what falls due, or else a keep-alive of `reply`'s.
    pub async fn during<T>(&mut self, reply: &mut Reply, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                done = &mut work => return done,
                () = self.falls_due() => {}
            }
            if self.ready.is_empty() {
                reply.keep_alive(&mut self.ready);
            }
            self.write().await;
        }
    }

    async fn falls_due(&mut self) {
        let wait = match self.ready.is_empty() {
            true => self.keep_alive,
            false => Some(MIN_WRITE_GAP),
        };
        let Some(due) = wait.and_then(|wait| self.last_write.checked_add(wait)) else {
            return std::future::pending().await;
        };
        loop {
            // A timer that is early is left to run out, which is cheaper than putting it off for
            // each event.
            if self.timer.is_elapsed() || self.timer.deadline() > due {
                self.timer.as_mut().reset(due);
            }
            self.timer.as_mut().await;
            if self.timer.deadline() == due {
                return;
            }
        }
    }

    async fn write(&mut self) {
        // A full batch is usually followed by another, which is then not copied as it grows.
        let capacity = match self.ready.len() {
            MAX_BATCH.. => MAX_BATCH + 1024,
            _ => 0,
        };
        let batch = std::mem::replace(&mut self.ready, Vec::with_capacity(capacity));
        (self.traced, self.is_new) = (0, false);
        drop(self.client.send(batch.into()).await);
        self.last_write = Instant::now();
    }
}
