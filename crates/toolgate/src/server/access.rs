//! What a provider gets to see of a client's request. Every route makes its [`Target`] here.
//!
//! A client's credentials go to the provider that its request names, by a model or by a response
//! that was made there. Where it names none, they go only where its key has gone before, and a key
//! that is new goes to the client's default provider. Any other provider gets none of them, and a
//! key that shows which of the providers made it goes to that one alone.

use toolgate_config::{KeyScope, Provider};
use toolgate_wire::Api;

use super::{Arrival, paths};
use crate::upstream::{self, Credentials, Target, presented_keys};

/// The parameters that the APIs define. Any other may be a key.
const API_PARAMETERS: &str = "after after_id api-version before before_id beta client_version \
    include include[] include%5B%5D include_obfuscation limit order purpose starting_after stream";

/// An extension by which a command that knows its client's set-up says whose keys those are.
#[derive(Clone)]
pub struct ClientKeys {
    /// The scope of all that the client sends.
    pub given_for: KeyScope,
    /// A key to send in their place, and its own scope.
    pub spare: Option<(String, KeyScope)>,
}

pub(super) struct Access<'a> {
    arrival: &'a Arrival,
    provider: &'a Provider,
    credentials: Credentials<'a>,
}

impl<'a> Access<'a> {
    /// For the provider that the request names.
    pub fn named(arrival: &'a Arrival, provider: &'a Provider) -> Access<'a> {
        Access::new(
            arrival,
            provider,
            &scope_of(arrival, provider, is_issuer),
            true,
        )
    }

    /// For a provider that the gateway chose to ask for a client of `api`.
    pub fn unnamed(arrival: &'a Arrival, provider: &'a Provider, api: Api) -> Access<'a> {
        let default = arrival.destinations(api).group("").provider.as_ref();
        let is_default = default.is_some_and(|it| it.name == provider.name);
        let uses = &arrival.engine.key_uses;
        let scope = scope_of(arrival, provider, |key, it| {
            is_issuer(key, it) || uses.has(key, it)
        });
        Access::new(arrival, provider, &scope, is_default)
    }

    fn new(
        arrival: &'a Arrival,
        provider: &'a Provider,
        scope: &KeyScope,
        is_default: bool,
    ) -> Access<'a> {
        let url = provider.base_url();
        let set_up = arrival.parts.extensions.get::<ClientKeys>();
        let scope = set_up.map_or(scope, |it| &it.given_for);
        let spare = set_up
            .and_then(|it| it.spare.as_ref())
            .filter(|(_, scope)| scope.covers(url, is_default));
        let credentials = Credentials {
            passes_clients: scope.covers(url, is_default),
            lent: spare.map(|(key, _)| &**key).or(provider.api_key.as_deref()),
        };
        let has_rivals = arrival.engine.config.providers.len() > 1;
        if has_rivals && credentials.passes_clients && credentials.lent.is_none() {
            for key in provider_keys(arrival) {
                arrival.engine.key_uses.note(key, provider);
            }
        }
        Access {
            arrival,
            provider,
            credentials,
        }
    }

    /// The same request, at the provider.
    pub fn target(&self, api: Api) -> Target {
        let (parts, server) = (&self.arrival.parts, &self.arrival.engine.config.server);
        let is_anthropic = api == Api::Messages;
        Target {
            method: parts.method.clone(),
            url: paths::url(parts, &self.query(), self.provider, api),
            headers: upstream::for_provider(&parts.headers, self.credentials, server, is_anthropic),
            room: self.arrival.admission.room.clone(),
        }
    }

    /// The request as a Chat client would make it, at `route`.
    pub fn translated_target(&self, route: &str) -> Target {
        let mut query = self.query();
        query.retain(|pair| *pair != "beta=true");
        let mut target = self.target(Api::Chat);
        target.url = self.provider.url(route, Some(&query.join("&")));
        upstream::for_chat_server(&mut target.headers);
        target
    }

    fn query(&self) -> Vec<&'a str> {
        let is_passed = |pair: &&str| {
            let name = pair.split('=').next();
            self.credentials.passes_clients
                || API_PARAMETERS.split_whitespace().any(|it| Some(it) == name)
        };
        let query = self.arrival.parts.uri.query().unwrap_or_default();
        query.split('&').filter(is_passed).collect()
    }
}

/// The keys in a request, but for those to this gateway.
fn provider_keys(arrival: &Arrival) -> impl Iterator<Item = &[u8]> {
    let ours = &arrival.engine.config.server.api_keys;
    let keys = presented_keys(&arrival.parts.headers).map(|(_, key)| key);
    keys.filter(|key| !ours.iter().any(|it| it.as_bytes() == *key))
}

/// The scope of the request's key, as far as `asked` is concerned: the providers that it `is_for`.
fn scope_of(
    arrival: &Arrival,
    asked: &Provider,
    is_for: impl Fn(&[u8], &Provider) -> bool,
) -> KeyScope {
    // A provider with a key of its own gets no client's, wherever that belongs.
    if asked.api_key.is_some() {
        return KeyScope::default();
    }
    let providers = arrival.engine.config.providers.iter();
    let known = providers.filter(|it| provider_keys(arrival).any(|key| is_for(key, it)));
    KeyScope::of(known.map(|it| it.base_url()))
}

fn is_issuer(key: &[u8], provider: &Provider) -> bool {
    let issuer = str::from_utf8(key).ok().and_then(KeyScope::issuer);
    issuer.is_some_and(|it| KeyScope::is_same_server(it, provider.base_url()))
}
