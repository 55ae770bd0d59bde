//! The `tool_routing` and `triage` blocks as users write them, and their checks. Field comments
//! become the config reference. `toolgate-decide` and `toolgate-triage` act on these settings.

mod address;
mod decider;
pub mod keywords;
pub mod patterns;
pub mod questions;
mod secrets;
mod validate;
mod values;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use decider::{
    Criteria, DeciderRef, DeciderSettings, DecisionSettings, Protocol, Question, QuestionKind,
};
pub use secrets::SecretGlobs;
pub use validate::{name_matcher, share};
pub use values::{Ordered, Timeout};

const MAX_REGEX_BYTES: usize = 1 << 20;

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {message}")]
pub struct Invalid {
    /// The dotted path of the key inside its block.
    pub key: String,
    /// What is wrong with it.
    pub message: String,
}

impl Invalid {
    /// What is wrong with the setting at `key`.
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            message: message.into(),
        }
    }
}

/// Offers each request only the groups of tools that it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoutingSettings {
    /// `auto` routes each user turn, `chat` sends no tools, and `all` sends every tool.
    pub mode: Mode,
    /// Tool groups by name. A tool in no group always stays; a tool in several stays if any is
    /// kept.
    pub groups: Ordered<GroupSettings>,
    /// The model that judges each group's `when`: inline, a URL, or a file relative to the config.
    pub decider: Option<DeciderRef>,
    /// A group whose `when` scores under this, from 0 to 1, is dropped.
    #[serde(alias = "dropBelow")]
    pub drop_below: f64,
    /// How long a request waits for the decider before the undecided groups are all offered.
    pub timeout: Timeout,
}

impl Default for RoutingSettings {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            groups: Ordered::default(),
            decider: None,
            drop_below: 0.2,
            timeout: Timeout::seconds(5),
        }
    }
}

/// Which tools a request gets when no header picks groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Keywords and the decider choose.
    #[default]
    Auto,
    /// No tools.
    Chat,
    /// Every tool.
    All,
}

/// Tools that are kept or dropped together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GroupSettings {
    /// A regex on tool names that says which tools belong to the group.
    pub matcher: String,
    /// Whole words or phrases in any letter case, or `/regexes/`. A hit keeps the group without
    /// asking the decider. Unset, groups named `search`, `math`, `file`, `time` and `conversation`
    /// get a built-in list.
    pub keywords: Option<Vec<String>>,
    /// A statement about the request that is true when the group is needed, for the decider to
    /// judge.
    pub when: Option<String>,
}

/// Answers `allow`, `ask` or `deny` for a shell command, without running it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TriageSettings {
    /// Allow what the shell parser proves read-only, with no model. Off, the parser only vetoes.
    pub builtin_rules: bool,
    /// Also allow the listed read-only uses of `gh`, `kubectl`, `docker`, `npm`, `aws` and their
    /// like, although they use the network and the user's credentials.
    pub remote_reads: bool,
    /// The model that judges what the parser cannot prove: inline, a URL, or a file relative to the
    /// config. Unset, those commands ask.
    pub decider: Option<DeciderRef>,
    /// How long to wait for the decider before asking. Unset: the decider's `decision.timeout`, or
    /// else 15s.
    pub timeout: Option<Timeout>,
    /// How sure the decider must be to allow or deny.
    pub thresholds: Thresholds,
    /// Globs of files whose reading asks, matched against the end of a path in any letter case;
    /// `!glob` excepts. Unset: a built-in list of `.env` files, SSH and cloud keys and other
    /// credentials.
    pub secrets: Option<Vec<String>>,
    /// More globs, added to `secrets` or to the built-in list.
    pub extra_secrets: Vec<String>,
    /// What the gateway does with shell calls in passing replies: `ignore`, `annotate` or `block`.
    pub on_reply: OnReply,
    /// A regex on tool names that says which tools run shell commands, for `on_reply`.
    pub matcher: String,
}

impl Default for TriageSettings {
    fn default() -> Self {
        Self {
            builtin_rules: true,
            remote_reads: false,
            decider: None,
            timeout: None,
            thresholds: Thresholds::default(),
            secrets: None,
            extra_secrets: Vec::new(),
            on_reply: OnReply::Ignore,
            matcher: "(?i)^(bash|shell|terminal|(exec|execute|run|shell)_(bash|command|shell_command|terminal_cmd))$"
                .into(),
        }
    }
}

/// Limits on the decider's answers, each from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// Allow only if `risk` is `read-only` with at least this confidence. `TRIAGE_ALLOW_CONFIDENCE`
    /// overrides it.
    pub allow_confidence: f64,
    /// Allow only if `destructive` is under this. `TRIAGE_ALLOW_DESTRUCTIVE` overrides it.
    pub allow_destructive: f64,
    /// Deny only if `risk` is `dangerous` with at least this confidence.
    pub deny_confidence: f64,
    /// Deny only if `destructive` is at least this.
    pub deny_destructive: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            allow_confidence: 0.8,
            allow_destructive: 0.3,
            deny_confidence: 0.0,
            deny_destructive: 0.5,
        }
    }
}

/// What the gateway does with a shell call in a model's reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnReply {
    /// The call passes unjudged.
    #[default]
    Ignore,
    /// The verdict is attached to the call.
    Annotate,
    /// A denied call goes back to the model instead of to the client.
    Block,
}
