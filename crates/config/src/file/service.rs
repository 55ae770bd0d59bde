//! The blocks that run the gateway as a service. In a loaded config their secrets are read and
//! their paths resolved.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::named::Named;
use super::scalars::{
    address_schema, read_address, read_duration, read_size, size_schema, timeout_schema,
    wait_schema, write_duration, write_size,
};

const MB: usize = 1 << 20;

/// The listener that clients use, and its limits.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Server {
    /// The address that clients connect to. A change needs a restart.
    #[serde(deserialize_with = "read_address")]
    #[schemars(schema_with = "address_schema")]
    pub listen: SocketAddr,
    /// Keys of which a client must present one. With none, every client is served.
    pub api_keys: Vec<String>,
    /// An environment variable that holds more client keys, separated by commas or spaces.
    pub(crate) api_keys_env: Option<String>,
    /// Client keys by the name under which their bill is shown. Each is accepted as one of
    /// `api_keys`.
    pub(crate) callers: Named<Caller>,
    /// The largest request body, also after decompression.
    #[serde(deserialize_with = "read_size", serialize_with = "write_size")]
    #[schemars(schema_with = "size_schema")]
    pub max_body_size: usize,
    /// The most requests served at once.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_requests_in_flight: usize,
    /// The most bytes of requests and replies held at once. They take about three times as much
    /// memory.
    #[serde(deserialize_with = "read_size", serialize_with = "write_size")]
    #[schemars(schema_with = "size_schema")]
    pub max_bytes_in_flight: usize,
    /// A catalogue of more tools than this is forwarded uncompressed.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_tools: usize,
    /// The memory for compiled catalogues, each of which takes about twelve times its JSON.
    #[serde(deserialize_with = "read_size", serialize_with = "write_size")]
    #[schemars(schema_with = "size_schema")]
    pub catalogue_cache_size: usize,
    /// The largest single event in an upstream's stream.
    #[serde(deserialize_with = "read_size", serialize_with = "write_size")]
    #[schemars(schema_with = "size_schema")]
    pub max_event_size: usize,
    /// How long a client may take to send its request, or to take more of its reply.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "timeout_schema")]
    pub read_timeout: Duration,
    /// How long open streams may run on after a signal to stop.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "wait_schema")]
    pub shutdown_timeout: Duration,
    /// How often a stream gets a keep-alive while the gateway has nothing to relay.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "timeout_schema")]
    pub keep_alive_interval: Duration,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8700).into(),
            api_keys: Vec::new(),
            api_keys_env: None,
            callers: Named::default(),
            max_body_size: 64 * MB,
            max_requests_in_flight: 4096,
            max_bytes_in_flight: 256 * MB,
            max_tools: 10_000,
            catalogue_cache_size: 192 * MB,
            max_event_size: 16 * MB,
            read_timeout: Duration::from_secs(60),
            shutdown_timeout: Duration::from_secs(120),
            keep_alive_interval: Duration::from_secs(10),
        }
    }
}

/// A team or a program with a key of its own.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Caller {
    /// The key that it presents.
    pub api_key: Option<String>,
    /// An environment variable that holds the key.
    pub api_key_env: Option<String>,
}

impl Server {
    /// Each named caller, with its key.
    pub fn callers(&self) -> impl Iterator<Item = (&str, &str)> {
        let callers = self.callers.iter();
        callers.filter_map(|(name, caller)| Some((name, caller.api_key.as_deref()?)))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("listen", &self.listen)
            .finish_non_exhaustive()
    }
}

/// The listener for metrics and the dashboard.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Admin {
    /// The address of metrics and the dashboard. A change needs a restart.
    #[serde(deserialize_with = "read_address")]
    #[schemars(schema_with = "address_schema")]
    pub listen: SocketAddr,
    /// The token that admin requests must present. Required when the address is not loopback.
    pub token: Option<String>,
    /// An environment variable that holds the token.
    pub(crate) token_env: Option<String>,
    /// Further host names under which the listener may be reached, such as that of a reverse proxy.
    pub allowed_hosts: Vec<String>,
}

impl Default for Admin {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8701).into(),
            token: None,
            token_env: None,
            allowed_hosts: Vec::new(),
        }
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            listen,
            allowed_hosts,
            ..
        } = self;
        f.debug_struct("Admin")
            .field("listen", listen)
            .field("allowed_hosts", allowed_hosts)
            .finish_non_exhaustive()
    }
}

/// The log.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Log {
    /// `off`, `error`, `warn`, `info`, `debug` or `trace`, or levels by module, as in
    /// `warn,toolgate=debug`.
    pub level: String,
    /// How each entry is written.
    pub format: LogFormat,
}

impl Default for Log {
    fn default() -> Self {
        Self {
            level: "info".to_owned(),
            format: LogFormat::Text,
        }
    }
}

/// How a log entry is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    /// A line for people.
    Text,
    /// A JSON object on one line.
    Json,
}

/// Files that record each exchange.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Trace {
    /// Writes the four sides of each exchange to files. Keys are removed; message text is not.
    pub enabled: bool,
    /// The folder for the files.
    pub dir: PathBuf,
    /// The largest file.
    #[serde(deserialize_with = "read_size", serialize_with = "write_size")]
    #[schemars(schema_with = "size_schema")]
    pub max_file_size: usize,
    /// The most that all files may hold together.
    #[serde(deserialize_with = "read_size", serialize_with = "write_size")]
    #[schemars(schema_with = "size_schema")]
    pub max_total_size: usize,
}

impl Default for Trace {
    fn default() -> Self {
        Self {
            enabled: false,
            dir: "toolgate-traces".into(),
            max_file_size: 8 * MB,
            max_total_size: 256 * MB,
        }
    }
}

/// Prometheus metrics.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metrics {
    /// The start of every metric's name: letters, digits and underscores. A change needs a restart.
    pub prefix: String,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            prefix: "toolgate".to_owned(),
        }
    }
}

/// Where conversations and counts are kept.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct State {
    /// The SQLite file that keeps state when there is no Redis; `memory` keeps nothing. Unset, it is
    /// `toolgate/state.db` in the user's state folder.
    pub path: Option<PathBuf>,
    /// The most that the file takes on disk. The oldest conversations make room.
    #[serde(deserialize_with = "read_size", serialize_with = "write_size")]
    #[schemars(schema_with = "size_schema")]
    pub max_file_size: usize,
    /// A Redis or Valkey server that replicas share in place of the file, such as
    /// `redis://127.0.0.1:6379`.
    pub redis_url: Option<String>,
    /// The start of every key in Redis.
    pub key_prefix: String,
    /// How long an idle conversation or a stored response is remembered.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "timeout_schema")]
    pub ttl: Duration,
    /// The most that conversations and callers take in memory.
    #[serde(deserialize_with = "read_size", serialize_with = "write_size")]
    #[schemars(schema_with = "size_schema")]
    pub max_size: usize,
    /// How long a request waits for Redis before it goes on without it.
    #[serde(deserialize_with = "read_duration", serialize_with = "write_duration")]
    #[schemars(schema_with = "timeout_schema")]
    pub timeout: Duration,
}

impl Default for State {
    fn default() -> Self {
        Self {
            path: None,
            max_file_size: 512 * MB,
            redis_url: None,
            key_prefix: "toolgate".to_owned(),
            ttl: Duration::from_hours(32 * 24),
            max_size: 64 * MB,
            timeout: Duration::from_millis(250),
        }
    }
}

impl State {
    /// Whether `path` says to keep no file.
    pub fn is_in_memory(&self) -> bool {
        self.path
            .as_deref()
            .is_some_and(|path| path.as_os_str() == "memory")
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The URL may hold a password.
        f.debug_struct("State")
            .field("shared", &self.redis_url.is_some())
            .finish_non_exhaustive()
    }
}
