//! What happened to one request. It holds no keys and, but for the trace, no message text.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::{Duration, Instant},
};

use toolgate_config::{Group, Level};
use toolgate_decide::{GroupVerdict, Routing, Verdict, Why};
use toolgate_wire::{Api, Usage};

use super::{Side, Trace};
use crate::{
    gateway::Gateway,
    plan::{Tally, Tools},
};

/// The status that nginx made customary for a client that hung up.
const CLIENT_CLOSED: u16 = 499;

/// Declares an enum whose variants are the values of a metric's label.
macro_rules! label {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const LABELS: &[&str] = &[$($text),+];

            pub fn as_str(self) -> &'static str {
                match self { $($name::$variant => $text),+ }
            }
        }
    };
}

label! {
    /// An optional part, whose failure a request survives.
    Component { Stage = "stage", Embedder = "embedder", Decider = "decider", State = "state", Trace = "trace" }
}

label! {
    /// Why `tools` changed in mid-conversation by our doing.
    CacheBreak { ToolChoice = "tool_choice", Append = "append", Prune = "prune", Level = "level" }
}

label! {
    /// Why a request that the upstream refused was sent again.
    Retry { OriginalTools = "original_tools", UnboundReasoning = "unbound_reasoning" }
}

label! {
    /// How a call compares with the client's own definition.
    CallCheck { Valid = "valid", UnknownTool = "unknown_tool", Unparsable = "unparsable", Invalid = "invalid" }
}

pub struct Record {
    pub id: String,
    /// `None` for a request that is only relayed.
    pub api: Option<Api>,
    pub group: Option<Arc<Group>>,
    pub model: String,
    pub status: u16,
    /// The code and message of an error of the gateway's own.
    pub error: Option<(&'static str, String)>,
    pub level: Level,
    /// Where each tool ended up, and the counts of the first round.
    pub tools: Option<(Tools, Tally)>,
    pub routing: Option<Routing>,
    pub routed_now: bool,
    /// The calls that the model made to the client's tools; the name is empty for an unknown tool.
    pub calls: Vec<(String, CallCheck)>,
    pub calls_in_reasoning: u32,
    pub verdicts: Vec<Verdict>,
    pub hidden_rounds: u32,
    /// The input tokens of the hidden rounds.
    pub hidden_tokens: u64,
    /// The sum over all rounds, as the upstream reported it.
    pub usage: Usage,
    pub retries: Vec<Retry>,
    pub failed_open: Vec<Component>,
    pub cache_breaks: Vec<CacheBreak>,
    pub started: Instant,
    /// From the end of the client's request until ours was ready.
    pub overhead: Option<Duration>,
    /// From our request until the upstream's first byte of body, and until its last.
    pub first_token: Option<Duration>,
    pub upstream_time: Option<Duration>,
    pub trace: Option<Trace>,
}

/// A record that is reported when it is dropped, however the request ends.
pub struct Recording {
    pub gateway: Arc<Gateway>,
    record: Record,
}

impl Recording {
    pub fn start(gateway: Arc<Gateway>, id: String, api: Option<Api>) -> Recording {
        let record = Record {
            id,
            api,
            group: None,
            model: String::new(),
            status: CLIENT_CLOSED,
            error: None,
            level: Level::Off,
            tools: None,
            routing: None,
            routed_now: false,
            calls: Vec::new(),
            calls_in_reasoning: 0,
            verdicts: Vec::new(),
            hidden_rounds: 0,
            hidden_tokens: 0,
            usage: Usage::default(),
            retries: Vec::new(),
            failed_open: Vec::new(),
            cache_breaks: Vec::new(),
            started: Instant::now(),
            overhead: None,
            first_token: None,
            upstream_time: None,
            trace: None,
        };
        Recording { gateway, record }
    }
}

impl Record {
    /// The verdicts that this request reached on groups that have a tool in it.
    pub fn routing_verdicts(&self) -> impl Iterator<Item = &GroupVerdict> {
        let verdicts = self
            .routing
            .iter()
            .filter(|_| self.routed_now)
            .flat_map(Routing::verdicts);
        verdicts.filter(|verdict| verdict.why != Why::NoTools)
    }

    pub fn fail(&mut self, error: &crate::error::Error) {
        let (status, code) = error.classify();
        (self.status, self.error) = (status.as_u16(), Some((code, error.to_string())));
    }

    pub fn trace_head(
        &mut self,
        side: Side,
        line: impl FnOnce() -> String,
        headers: &axum::http::HeaderMap,
    ) {
        if let Some(trace) = &mut self.trace {
            trace.head(side, &line(), headers);
        }
    }

    pub fn trace_body(&mut self, side: Side, bytes: &[u8]) {
        if let Some(trace) = &mut self.trace {
            trace.body(side, bytes);
        }
    }
}

impl Deref for Recording {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl DerefMut for Recording {
    fn deref_mut(&mut self) -> &mut Record {
        &mut self.record
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.gateway
            .telemetry
            .observe(&self.gateway, &mut self.record);
    }
}
