//! Where a config comes from: a file, the environment and the command line's flags.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::file::models::UpstreamApi;
use crate::level::Level;
use crate::problems::Origin;

/// Where a config comes from. Each layer beats those before it: defaults, the file, the overrides
/// file beside it, `TOOLGATE_*` variables, flags.
#[derive(Clone, Default)]
pub struct Sources {
    /// The config file.
    pub file: Option<PathBuf>,
    /// The whole environment: `TOOLGATE_*` settings, and the variables that hold keys. The
    /// process's own is not read.
    pub env: Vec<(String, String)>,
    /// `--upstream`: the base URL of the first provider.
    pub upstream: Option<String>,
    /// `--upstream-api`: what the first provider speaks.
    pub upstream_api: Option<UpstreamApi>,
    /// `--anthropic-upstream`: the base URL of the provider for Anthropic's clients.
    pub anthropic_upstream: Option<String>,
    /// `--listen`: the client listener's address.
    pub listen: Option<SocketAddr>,
    /// `--admin`: the admin listener's address.
    pub admin: Option<SocketAddr>,
    /// `--level`: the global level.
    pub level: Option<Level>,
    /// Makes it the config of one client's own gateway, whose level defaults to `high`. These are
    /// blocks of a config, spelt as in the reference, that beat the file and the variables.
    pub private: Option<Map<String, Value>>,
}

impl Sources {
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let value = self.env.iter().rev().find(|(own, _)| own == name.trim());
        value
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    /// The path that a key names: `~` is the home folder, and a path written in a file is relative
    /// to that file.
    pub(crate) fn locate(&self, path: &Path, origin: &Origin) -> PathBuf {
        let home = self
            .variable("HOME")
            .or_else(|| self.variable("USERPROFILE"));
        match (path.strip_prefix("~").ok().zip(home), origin) {
            (Some((rest, home)), _) => Path::new(home).join(rest),
            (None, Origin::File { path: file, .. }) => {
                file.parent().unwrap_or(Path::new("")).join(path)
            }
            (None, _) => path.to_owned(),
        }
    }
}

impl fmt::Debug for Sources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sources")
            .field("file", &self.file)
            .finish_non_exhaustive()
    }
}
