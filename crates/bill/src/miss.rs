//! Why a provider read less from its prompt cache than a conversation's earlier requests left there.

use serde_json::{Value, json};

use crate::{
    Part,
    cache::{Cache, LOOK_BACK, Rule},
    estimate::Side,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The conversation went on with another model, or with another key, and so in another cache.
    Model,
    Key,
    /// The client changed its `tool_choice`. `is_ours` if we then had to change the tools.
    ToolChoice {
        is_ours: bool,
    },
    ClientChanged(Part),
    GatewayChanged(Part),
    /// The request came after the cache's lifetime.
    Expiry,
    /// No `cache_control` marker covers the part, or is near enough to the earlier entry.
    Markers,
    /// Nothing changed, and the entry should have been there.
    Unchanged,
    /// The previous request went through another replica, or came before a restart.
    Unknown,
}

/// A request that read less from the cache than was due, and why.
#[derive(Clone, Copy, Debug)]
pub struct CacheMiss {
    pub(crate) cause: Cause,
    /// The tokens that were not read although they had been sent before, in some form.
    pub(crate) tokens: u64,
}

impl CacheMiss {
    /// Every value of [`CacheMiss::labels`].
    pub const LABELS: [[&str; 2]; 14] = [
        ["model", "client"],
        ["key", "client"],
        ["tool_choice", "client"],
        ["tool_choice", "gateway"],
        ["tools", "client"],
        ["system", "client"],
        ["history", "client"],
        ["cache_control", "client"],
        ["tools", "gateway"],
        ["system", "gateway"],
        ["history", "gateway"],
        ["expiry", "provider"],
        ["unchanged", "provider"],
        ["unknown", "unknown"],
    ];

    /// The cause, and whose it is.
    pub fn labels(self) -> [&'static str; 2] {
        match self.cause {
            Cause::Model => ["model", "client"],
            Cause::Key => ["key", "client"],
            Cause::ToolChoice { is_ours: false } => ["tool_choice", "client"],
            Cause::ToolChoice { is_ours: true } => ["tool_choice", "gateway"],
            Cause::ClientChanged(part) => [part.into(), "client"],
            Cause::Markers => ["cache_control", "client"],
            Cause::GatewayChanged(part) => [part.into(), "gateway"],
            Cause::Expiry => ["expiry", "provider"],
            Cause::Unchanged => ["unchanged", "provider"],
            Cause::Unknown => ["unknown", "unknown"],
        }
    }

    /// As the dashboard reads it.
    pub fn to_json(self) -> Value {
        let [cause, by] = self.labels();
        json!({"cause": cause, "by": by, "tokens": self.tokens})
    }
}

/// What a cache goes by apart from the prompt's text.
#[derive(Clone, Copy)]
pub struct Setting {
    pub cache: Cache,
    pub choice: u64,
}

/// What is known of a request beside its prompt.
pub struct Circumstances {
    pub now: Setting,
    /// That of the conversation's previous request, in whichever cache.
    pub before: Option<Setting>,
    /// Whether the conversation paused for longer than the cache keeps it.
    pub is_cold: bool,
}

/// `read` is what the provider reported for `sent`; `client` is the client's own prompt.
pub fn explain(sent: &Side, client: &Side, read: f64, known: &Circumstances) -> Option<CacheMiss> {
    let (now, before) = (known.now, known.before);
    let (rule, least) = (now.cache.rule, now.cache.shortest);
    let is_first = client.prompt.earlier == 0;
    let due = sent.tokens_of(sent_before(sent));
    let is_new_client = is_first && client.forecast.seen == 0;
    let is_too_short = sent.prompt.tokens_of(sent_before(sent)) < least.max(1);
    if is_new_client || is_too_short || read >= due - sent.slack(due).min(due / 2.0) {
        return None;
    }
    let is_unknown = !is_first && !client.forecast.knows_previous;
    let moved_from = before.filter(|it| is_unknown && it.cache.id != now.cache.id);
    let has_other_choice = before.is_some_and(|it| it.choice != now.choice);
    let was_due = read < sent.tokens_of(sent.forecast.read) - sent.slack(read);
    let cause = match (first_change(sent), first_change(client)) {
        _ if rule == Rule::Nothing => return None,
        _ if moved_from.is_some_and(|it| it.cache.model != now.cache.model) => Cause::Model,
        _ if moved_from.is_some() => Cause::Key,
        // What was changed since then, such as the results that we clear, made no difference.
        _ if known.is_cold => Cause::Expiry,
        _ if is_unknown => Cause::Unknown,
        (Some(ours), Some(theirs)) if theirs <= ours => Cause::ClientChanged(theirs),
        (ours, _) if has_other_choice => Cause::ToolChoice {
            is_ours: ours.is_some(),
        },
        (Some(ours), _) => Cause::GatewayChanged(ours),
        _ if sent.forecast.read >= sent_before(sent) => Cause::Unchanged,
        _ if sent.forecast.lapsed > sent.forecast.read => Cause::Expiry,
        _ if rule == Rule::Marked && !is_marked(sent) => Cause::Markers,
        _ if was_due => Cause::Unchanged,
        // The rest was sent and never cached, as a hidden round after the last marker is.
        _ => return None,
    };
    Some(CacheMiss {
        cause,
        tokens: (due - read) as u64,
    })
}

/// How many blocks should have been sent before: the previous request, or else the opening.
fn sent_before(side: &Side) -> usize {
    side.prompt.earlier.max(side.prompt.opening)
}

fn first_change(side: &Side) -> Option<Part> {
    let block = side.prompt.blocks.get(side.forecast.seen)?;
    (side.forecast.seen < sent_before(side)).then_some(block.part)
}

/// Whether a marker is placed so that it would find what was sent before.
fn is_marked(side: &Side) -> bool {
    let from_there = side.prompt.blocks.iter().skip(sent_before(side) - 1);
    let reach = if side.prompt.earlier == 0 {
        1
    } else {
        LOOK_BACK
    };
    from_there.take(reach).any(|block| block.marker.is_some())
}
