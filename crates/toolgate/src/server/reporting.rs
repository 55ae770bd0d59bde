//! A request that is being served, which is committed and reported however it ends.

use std::sync::Arc;

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderName, HeaderValue},
    response::Response,
};
use toolgate_wire::Api;

use super::Error;
use crate::{
    pipeline::Tools,
    rounds::{Outcome, Side},
    runtime::Gateway,
};

const ID_HEADER: &str = "x-request-id";

pub(super) struct OpenRequest {
    pub gateway: Arc<Gateway>,
    pub outcome: Outcome,
    has_own_id: bool,
}

fn id_in(headers: &HeaderMap) -> Option<String> {
    let id = headers.get(ID_HEADER)?.to_str().ok()?;
    (id.len() <= 128).then(|| id.to_owned())
}

impl OpenRequest {
    /// `api` is `None` for a request whose body is not ours to read.
    pub fn new(gateway: Arc<Gateway>, request: &Request, api: Option<Api>) -> OpenRequest {
        let own_id = id_in(request.headers());
        OpenRequest {
            gateway,
            has_own_id: own_id.is_some(),
            outcome: Outcome::new(
                own_id.unwrap_or_else(|| format!("req_{:032x}", fastrand::u128(..))),
                api,
            ),
        }
    }

    /// Ends the request with a response that is whole, or with an error in the shape of `api`.
    pub fn answer(mut self, api: Api, result: Result<Response, Error>) -> Response {
        let (mut response, error) = match result {
            Ok(response) => (response, None),
            Err(error) => (error.response(api), Some(error)),
        };
        self.outcome.status = response.status().as_u16();
        self.add_headers(&mut response);
        if let Some(error) = error {
            self.outcome.fail(error.classify(), error.to_string());
            self.outcome
                .transcript
                .body(Side::ClientOut, error.body(api).bytes());
        }
        response
    }

    /// Ends the request, and waits until what later requests need of it is stored.
    pub async fn close(mut self) {
        let gateway = self.gateway.clone();
        let to_store = self.outcome.to_store.take();
        if let Some(((id, response), plan)) = to_store.zip(self.outcome.plan.as_ref()) {
            // Boxed, since few requests need it.
            Box::pin(gateway.store.responses.keep(plan.caller(), &id, response)).await;
        }
        drop(self);
        gateway.store.settle().await;
    }

    /// Tells the client what was done to its request. The id is the client's own if it gave one,
    /// else the upstream's, which its support will ask for.
    pub fn add_headers(&mut self, response: &mut Response) {
        let (outcome, status) = (&mut self.outcome, response.status());
        let headers = response.headers_mut();
        if let Some(id) = id_in(headers).filter(|_| !self.has_own_id) {
            outcome.id = id;
        }
        let mut set = |name: &'static str, value: &str| {
            if let Ok(value) = HeaderValue::from_str(value) {
                headers.insert(HeaderName::from_static(name), value);
            }
        };
        set(ID_HEADER, &outcome.id);
        if outcome.group.is_some() && outcome.api.is_some() {
            set("x-toolgate-level", outcome.level().as_str());
        }
        if let Some(tally) = outcome.tally() {
            set("x-toolgate-tools", &tally.tools_fraction());
            set("x-toolgate-tokens", &tally.tokens_fraction());
        }
        if outcome.tools().is_some_and(Tools::is_cheaper_whole) {
            set("x-toolgate-hiding", "costs-more");
        }
        if let Some(routing) = outcome.routing() {
            set("x-toolgate-routing", &routing.summary());
        }
        if let Some(names) = outcome.left_out() {
            set("x-toolgate-left-out", &names);
        }
        outcome.transcript.head(Side::ClientOut, status, headers);
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.gateway.conclude(&mut self.outcome);
    }
}
