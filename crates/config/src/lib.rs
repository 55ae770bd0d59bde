//! Toolgate's configuration: what a user may write, how the layers combine, and what each level
//! runs.
//!
//! [`Sources`] names the layers: a file, the dashboard's overrides, the environment and flags.
//! Loading gives either every [`Problem`] found, or an immutable [`Config`]. A request's model
//! picks a [`Group`], and its [`Level`] picks one of the group's precomputed [`Profile`]s, which
//! says how each stage runs.
//!
//! ```
//! use toolgate_config::{Level, Sources};
//!
//! let config = Sources { level: Some(Level::High), ..Sources::default() }.load()?;
//! let group = config.group("some-model");
//! let profile = group.profile("some-model", group.level("some-model"), false);
//! assert!(profile.retrieve.is_some());
//! # Ok::<(), toolgate_config::Problems>(())
//! ```

mod config;
pub mod decisions;
mod destinations;
mod explain;
mod file;
mod globs;
mod group;
mod key_scope;
mod lean;
mod level;
mod load;
mod namespaces;
mod overridden;
mod problems;
mod profile;
mod provider;
mod resolve;
mod schema;
mod sources;
mod stages;

pub use config::Config;
pub use destinations::Destinations;
pub use file::core_tools::ToolName;
pub use file::models::{ToolFormat, UpstreamApi};
pub use file::service::{Admin, Log, LogFormat, Metrics, Server, State, Trace};
pub use globs::Globs;
pub use group::{DescriptionWriter, Embeddings, Feedback, Group};
pub use key_scope::KeyScope;
pub use lean::SMALL_WINDOW;
pub use level::Level;
pub use namespaces::NamespaceMappings;
pub use overridden::Overridden;
pub use problems::{Origin, Problem, Problems};
pub use profile::{
    Capabilities, Disclosure, FirstPicks, Grouping, LateTools, Profile, Prune, Retrieve,
};
pub use provider::{InvalidUrl, Provider};
pub use schema::schema;
pub use sources::Sources;
pub use stages::Stage;
