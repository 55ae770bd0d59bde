//! The keys that a client has, and the servers that its set-up gives them for.

use toolgate_config::KeyScope;

#[derive(Default)]
pub struct Credentials {
    /// Each key, with its server if one is named. The one that the client prefers is first.
    keys: Vec<(String, Option<String>)>,
    /// The servers for which it has a key, or may have a header or a helper's token.
    servers: Vec<String>,
}

impl Credentials {
    /// Notes a key, a server, or a key for a server.
    pub fn add(&mut self, key: Option<&str>, server: Option<&str>) {
        let server = server.or(key.and_then(KeyScope::issuer)).map(str::to_owned);
        self.servers.extend(server.clone());
        self.keys.extend(key.map(|key| (key.to_owned(), server)));
    }

    /// A key that was given for `upstream`, or else one that was given for no server at all.
    pub fn key_for(&self, upstream: &str) -> Option<&str> {
        let is_covered = |key: &str, is_default| {
            // The same key may be in two variables, of which only one is tied to a server.
            let uses = self.keys.iter().filter(|(other, _)| other == key);
            KeyScope::of(uses.filter_map(|(_, server)| server.as_ref()))
                .covers(upstream, is_default)
        };
        let keys = || self.keys.iter().map(|(key, _)| key.as_str());
        let named = keys().find(|key| is_covered(key, false));
        named.or_else(|| keys().find(|key| is_covered(key, true)))
    }

    /// The servers other than `upstream` that the client may send something of theirs for.
    pub fn other_servers(&self, upstream: &str) -> Vec<&str> {
        let servers = self.servers.iter().map(String::as_str);
        servers
            .filter(|it| !KeyScope::is_same_server(it, upstream))
            .collect()
    }
}
