//! The stages of levels low and medium, judged by what the upstream receives.

mod descriptions;
mod levels;
mod order;
mod schemas;

use serde_json::Value;

use crate::proxy::pair;
use crate::support::{Api, Conversation, Gateway, Seen, Upstream};

/// A gateway in front of an upstream that takes any tools.
struct Rig {
    upstream: Upstream,
    gateway: Gateway,
}

impl Rig {
    /// `keys` are those of `tool_compression`, without its braces.
    async fn start(keys: &str) -> Rig {
        let (upstream, gateway) = pair(&format!("tool_compression: {{{keys}}}")).await;
        Rig {
            upstream: upstream.lenient(),
            gateway,
        }
    }

    async fn set(&self, keys: &str) {
        assert!(
            self.gateway
                .reload(&format!("tool_compression: {{{keys}}}"))
                .await
        );
    }

    async fn turn(&self, chat: &mut Conversation) -> Seen {
        chat.user("Go on.");
        self.gateway.turn(chat).await;
        self.upstream.last()
    }

    /// What a new Chat conversation with these tools sends.
    async fn sent(&self, tools: &[Value]) -> Seen {
        self.turn(&mut Conversation::new(Api::Chat, tools.to_vec()))
            .await
    }
}
