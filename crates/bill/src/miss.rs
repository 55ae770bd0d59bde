//! Why a provider read less from its prompt cache than a conversation's earlier requests left there.

use serde_json::{Value, json};

use crate::{
    Part,
    cache::{LOOK_BACK, Rule},
    estimate::Side,
};

#[derive(Clone, Copy, Debug)]
enum Cause {
    ClientChanged(Part),
    GatewayChanged(Part),
    /// Nothing changed, but the request came after the cache's lifetime.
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
    cause: Cause,
    /// The tokens that were not read although they had been sent before, in some form.
    tokens: u64,
}

impl CacheMiss {
    /// Every value of [`CacheMiss::labels`].
    pub const LABELS: [[&str; 2]; 10] = [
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

/// `read` is what the provider reported for `sent`; `client` is the client's own prompt.
pub fn explain(sent: &Side, client: &Side, read: f64, rule: Rule, least: u32) -> Option<CacheMiss> {
    let is_first = client.prompt.earlier == 0;
    let due = sent.tokens_of(sent_before(sent));
    let is_new_client = is_first && client.forecast.seen == 0;
    let is_too_short = sent.prompt.tokens_of(sent_before(sent)) < least.max(1);
    if is_new_client || is_too_short || read >= due - sent.slack(due).min(due / 2.0) {
        return None;
    }
    let cause = match (first_change(sent), first_change(client)) {
        _ if rule == Rule::Nothing => return None,
        _ if !is_first && !client.forecast.knows_previous => Cause::Unknown,
        (Some(ours), Some(theirs)) if theirs <= ours => Cause::ClientChanged(theirs),
        (Some(ours), _) => Cause::GatewayChanged(ours),
        _ if sent.forecast.read >= sent_before(sent) => Cause::Unchanged,
        _ if rule == Rule::Marked && !is_marked(sent) => Cause::Markers,
        _ => Cause::Expiry,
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
