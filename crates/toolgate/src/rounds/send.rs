//! Sends one request to the upstream.

use axum::http::{HeaderMap, HeaderValue, header};
use bytes::Bytes;

use super::{Outcome, RoundAnswer, Rounds, Route, Side, Whole};
use crate::upstream::{self, Error};

impl Rounds {
    pub(super) async fn send_once(
        &mut self,
        body: Bytes,
        outcome: &mut Outcome,
    ) -> Result<RoundAnswer, Error> {
        if self.plan.request().api() == toolgate_wire::Api::Messages
            && self.plan.defining_tools().is_some()
        {
            declare_beta(&mut self.route.target.headers, "inline-tools-2026-09-15");
        }
        if self.plan.drops_reasoning() {
            declare_beta(
                &mut self.route.target.headers,
                "thinking-binding-controls-2026-08-01",
            );
        }
        let Route {
            clients,
            provider,
            target,
            config,
            ..
        } = &self.route;
        outcome.transcript.request(target, &body);
        let mut received = upstream::send(clients, provider, target, body).await?;
        if received.status.is_success() {
            outcome.billing.begin_round(self.prompt.clone());
        }
        outcome
            .transcript
            .head(Side::UpstreamIn, received.status, &received.headers);
        let expects_events = self.plan.request().is_streamed();
        if received.status.is_success() && received.holds_events(expects_events).await? {
            return Ok(RoundAnswer::Events(received));
        }
        let body = received.whole_decoded(config.server.max_body_size).await?;
        outcome.first_token.get_or_insert(self.first_sent.elapsed());
        outcome.upstream_time = Some(self.first_sent.elapsed());
        outcome.transcript.body(Side::UpstreamIn, &body);
        Ok(RoundAnswer::Whole(Whole {
            status: received.status,
            headers: received.headers,
            body,
        }))
    }
}

/// Adds a feature to those that the client's `anthropic-beta` headers ask for.
fn declare_beta(headers: &mut HeaderMap, beta: &str) {
    const NAME: header::HeaderName = header::HeaderName::from_static("anthropic-beta");
    let mut betas = Vec::new();
    for list in headers.get_all(NAME) {
        betas.extend(list.to_str().unwrap_or_default().split(','));
    }
    betas.retain(|own| own.trim() != beta);
    betas.push(beta);
    if let Ok(value) = HeaderValue::try_from(betas.join(",")) {
        headers.insert(NAME, value);
    }
}
