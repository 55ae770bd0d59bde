//! The four sides of a request's traffic, collected for a trace without their keys.

mod credentials;

use std::fmt::{Display, Write};

use axum::http::HeaderMap;
use toolgate_config::{Config, Trace};

use crate::upstream::{
    MIN_KEY_LENGTH, Target, is_secret_name, is_unguessable, keys_of, presented_keys,
};

const REMOVED: &str = "[removed]";

/// Each secret costs a search of the whole trace. Further ones are masked only where they stand.
const MAX_KEYS: usize = 256;
const CREDENTIAL_LENGTHS: std::ops::Range<usize> = 12..8 << 10;

#[derive(Clone, Copy)]
pub enum Side {
    ClientIn,
    UpstreamOut,
    UpstreamIn,
    ClientOut,
}

/// The default collects nothing.
#[derive(Default)]
pub struct Transcript {
    pub settings: Option<Trace>,
    sides: [Vec<u8>; 4],
    keys: Vec<Vec<u8>>,
}

fn without_secret_parameters(line: &str) -> String {
    let Some((path, query)) = line.split_once('?') else {
        return line.to_owned();
    };
    let pairs = query.split('&').map(|pair| match pair.split_once('=') {
        Some((name, _)) if is_secret_name(name) => format!("{name}={REMOVED}"),
        _ => pair.to_owned(),
    });
    format!("{path}?{}", Vec::from_iter(pairs).join("&"))
}

/// Adds a credential to the `keys` that are masked everywhere, since an error may quote it.
fn remember(keys: &mut Vec<Vec<u8>>, credential: &[u8]) {
    // What is quoted is the token, without a scheme such as `Bearer`.
    let token = credential.rsplit(|byte| *byte == b' ').next();
    let is_new = |token: &&[u8]| keys.len() < MAX_KEYS && !keys.iter().any(|key| key == token);
    let is_telling = |token: &&[u8]| {
        let is_media_type = token.contains(&b'/') && !is_unguessable(token);
        CREDENTIAL_LENGTHS.contains(&token.len()) && !is_media_type
    };
    if let Some(token) = token.filter(is_telling).filter(is_new) {
        keys.push(token.to_vec());
    }
}

impl Transcript {
    pub fn start(config: &Config, headers: &HeaderMap) -> Transcript {
        if !config.trace.enabled {
            return Transcript::default();
        }
        let mut settings = config.trace.clone();
        settings.max_file_size = settings.max_file_size.min(settings.max_total_size);
        let lent = config.providers.iter().flat_map(|it| keys_of(it));
        let own = config.server.api_keys.iter().chain(&config.admin.token);
        let mut keys: Vec<Vec<u8>> = lent.chain(own.map(String::as_str)).map(Vec::from).collect();
        keys.extend(presented_keys(headers).map(|(_, key)| key.to_vec()));
        keys.retain(|key| key.len() >= MIN_KEY_LENGTH);
        Transcript {
            settings: Some(settings),
            keys,
            ..Transcript::default()
        }
    }

    /// Adds a request to the upstream.
    pub fn request(&mut self, target: &Target, body: &[u8]) {
        self.head(
            Side::UpstreamOut,
            format_args!("POST {}", target.url),
            &target.headers,
        );
        self.body(Side::UpstreamOut, body);
    }

    pub fn head(&mut self, side: Side, line: impl Display, headers: &HeaderMap) {
        if self.settings.is_none() {
            return;
        }
        let gap = if self.sides[side as usize].is_empty() {
            ""
        } else {
            "\n\n"
        };
        let mut text = format!("{gap}{}\n", without_secret_parameters(&line.to_string()));
        for (name, value) in headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            let value = if is_secret_name(name.as_str()) {
                remember(&mut self.keys, value.as_bytes());
                REMOVED
            } else {
                &value
            };
            writeln!(text, "{name}: {value}").unwrap_or(());
        }
        self.body(side, format!("{text}\n").as_bytes());
    }

    pub fn body(&mut self, side: Side, bytes: &[u8]) {
        let Some(settings) = &self.settings else {
            return;
        };
        // A little more than fits is kept, so that a key across the cut is still recognised.
        let longest_key = self.keys.iter().map(Vec::len).max().unwrap_or(0);
        let limit = settings.max_file_size.saturating_add(longest_key + 1);
        let side = &mut self.sides[side as usize];
        side.extend(bytes.iter().take(limit.saturating_sub(side.len())));
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.sides.iter().map(Vec::len).sum()
    }

    /// The sides as they go to disk. Upstreams quote keys in errors, so bodies are searched too.
    pub fn cleaned(mut self) -> [Vec<u8>; 4] {
        const CUT: &[u8] = b"\n[cut at trace.max_file_size]\n";
        let limit = self.settings.map_or(0, |settings| settings.max_file_size);
        for text in &mut self.sides {
            for place in credentials::find(text) {
                if text[place.clone()] != *REMOVED.as_bytes() {
                    remember(&mut self.keys, &text[place.clone()]);
                    text[place].fill(b'*');
                }
            }
        }
        // A key within a longer one would leave the rest of that unmasked.
        self.keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        for text in &mut self.sides {
            for key in &self.keys {
                for place in Vec::from_iter(memchr::memmem::find_iter(text, key)) {
                    text[place..place + key.len()].fill(b'*');
                }
            }
            if text.len() > limit {
                text.truncate(limit.saturating_sub(CUT.len()));
                text.extend(CUT.iter().take(limit));
            }
        }
        self.sides
    }
}
