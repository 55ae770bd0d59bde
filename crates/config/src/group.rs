//! A model group: its provider, its level for each model, and a ready profile for every level.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::file::compression::{Compression, ProviderOverride};
use crate::file::models::{ToolFormat, UpstreamApi};
use crate::globs::Globs;
use crate::level::Level;
use crate::profile::{Capabilities, Profile};
use crate::provider::Provider;
use crate::stages::{LevelSettings, Stage};

/// The name of the group that takes every model no other group matches.
pub(crate) const DEFAULT_GROUP: &str = "default";

/// Models that are treated alike.
#[derive(Clone)]
pub struct Group {
    /// Its key under `model_groups`, or `default`.
    pub name: String,
    /// Where its requests go. `None` is a dry run.
    pub provider: Option<Arc<Provider>>,
    /// The name that the provider is given in place of the client's.
    pub upstream_model: Option<String>,
    /// The tokens that a prompt and its reply must fit in, if the user has said.
    pub context_window: Option<u32>,
    /// How tools are given to the model.
    pub tool_format: ToolFormat,
    /// Fields merged into every request.
    pub sampling: Map<String, Value>,
    /// Whether a text format wraps tool results in `<tool_response>`.
    pub wrap_tool_results: bool,
    pub(crate) mend: Option<bool>,
    /// How often in one reply the model is asked again.
    pub broken_call_retries: u32,
    /// Whether a call that appears only inside reasoning is recovered.
    pub calls_in_reasoning: bool,
    /// Whether tools are compressed at all.
    pub enabled: bool,
    /// The feedback loop, if it runs.
    pub feedback: Option<Feedback>,
    /// Whether its provider was written, rather than being the first.
    pub(crate) names_provider: bool,
    /// Whether it only gives its models another name.
    pub(crate) is_alias: bool,
    pub(crate) models: Globs,
    pub(crate) settings: Arc<Compression>,
    /// Whether the level is the group's own override.
    pub(crate) own_level: bool,
    /// The tiers that apply, the most specific first.
    pub(crate) tiers: Vec<(Globs, Level)>,
    pub(crate) profiles: Profiles,
    pub(crate) embeddings: Option<Embeddings>,
    pub(crate) description_writer: Option<DescriptionWriter>,
}

impl Group {
    /// The configured level of a model: the group's override, else its tier, else the global level.
    pub fn level(&self, model: &str) -> Level {
        self.tiers
            .iter()
            .find(|(models, _)| models.matches(model))
            .map_or(self.base_level(), |(_, level)| *level)
    }

    /// How each stage runs for a model at a level. With `lowered`, which feedback sets, nothing above the level runs.
    pub fn profile(&self, model: &str, level: Level, lowered: bool) -> Arc<Profile> {
        let level = if self.enabled { level } else { Level::Off };
        let choice = &self.profiles.0[level as usize][usize::from(lowered)];
        match &choice.rewritten {
            Some(profile)
                if self
                    .settings
                    .canonical_rewriting
                    .allowed_models
                    .matches(model) =>
            {
                Arc::clone(profile)
            }
            _ => Arc::clone(&choice.plain),
        }
    }

    /// Whether its models' replies, histories and refusals are mended.
    pub fn mends(&self) -> bool {
        let provider = self.provider.as_deref();
        let is_translated = provider.is_some_and(|it| it.api == UpstreamApi::Chat);
        let stated = self.mend.or(provider.and_then(|it| it.mend));
        stated.unwrap_or(is_translated || self.tool_format != ToolFormat::Native)
    }

    /// Whether requests are forwarded untouched, and only planned.
    pub fn is_shadow(&self) -> bool {
        self.enabled && self.settings.shadow
    }

    /// The share of conversations that go uncompressed. In shadow mode there is nothing to compare.
    pub fn holdout(&self) -> f64 {
        if self.enabled && !self.settings.shadow {
            self.settings.holdout
        } else {
            0.0
        }
    }

    /// What its provider supports, and what its prompt cache costs.
    pub fn capabilities(&self) -> &Capabilities {
        &self.profiles.0[Level::Low as usize][0].plain.provider
    }

    /// The source of embeddings, whatever the level. `None` is lexical ranking.
    pub fn embeddings(&self) -> Option<&Embeddings> {
        self.embeddings.as_ref()
    }

    /// Whether retrieval runs at the group's level or at that of a tier.
    pub fn retrieves(&self) -> bool {
        self.levels()
            .any(|level| self.plan(level).runs(Stage::Retrieve))
    }

    /// The model that writes descriptions, under `method: model`.
    pub fn description_writer(&self) -> Option<&DescriptionWriter> {
        self.description_writer.as_ref()
    }

    /// The same group with another provider.
    pub(crate) fn at(&self, provider: &Arc<Provider>) -> Self {
        let unlisted = ProviderOverride::default();
        let capabilities = self.settings.provider_overrides.get(&provider.name);
        Self {
            provider: Some(provider.clone()),
            profiles: Profiles::new(&self.settings, capabilities.unwrap_or(&unlisted)),
            ..self.clone()
        }
    }

    /// The level of a model in no tier.
    pub(crate) fn base_level(&self) -> Level {
        if self.enabled {
            self.settings.level
        } else {
            Level::Off
        }
    }

    /// Every level that a request can get without a header or feedback.
    pub(crate) fn levels(&self) -> impl Iterator<Item = Level> {
        std::iter::once(self.base_level()).chain(self.tiers.iter().map(|(_, level)| *level))
    }

    pub(crate) fn plan(&self, level: Level) -> LevelSettings<'_> {
        LevelSettings {
            settings: &self.settings,
            level,
            lowered: false,
        }
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            models,
            provider,
            ..
        } = self;
        f.debug_struct("Group")
            .field("name", name)
            .field("models", models)
            .field("provider", provider)
            .finish_non_exhaustive()
    }
}

/// Indexed by level, then by whether feedback lowered it.
#[derive(Clone)]
pub(crate) struct Profiles([[Choice; 2]; Level::ALL.len()]);

#[derive(Clone)]
struct Choice {
    plain: Arc<Profile>,
    /// For allowed models, where the rewrite runs.
    rewritten: Option<Arc<Profile>>,
}

impl Profiles {
    pub fn new(settings: &Compression, provider: &ProviderOverride) -> Self {
        Self(Level::ALL.map(|level| {
            [false, true].map(|lowered| {
                let profile = LevelSettings {
                    settings,
                    level,
                    lowered,
                }
                .profile(provider);
                let rewritten = profile.rewrite.then(|| Arc::new(profile.clone()));
                Choice {
                    plain: Arc::new(Profile {
                        rewrite: false,
                        ..profile
                    }),
                    rewritten,
                }
            })
        }))
    }
}

/// The settings of the feedback loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Feedback {
    /// The error rate above which the level drops.
    pub error_threshold: f64,
    /// The low-error requests in a row after which it rises.
    pub recovery_window: usize,
    /// The number of recent requests over which the rate is taken.
    pub rolling_window: usize,
    /// The fewest samples on which the level drops; at most `rolling_window`.
    pub min_samples: usize,
}

/// Where embeddings come from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Embeddings {
    /// all-MiniLM-L6-v2, in this process.
    MiniLm {
        /// The folder that holds it. With none, it is downloaded once.
        folder: Option<PathBuf>,
    },
    /// An OpenAI-style embeddings endpoint.
    Endpoint {
        /// The URL that `/embeddings` is added to, with its query if it has one.
        base_url: String,
        /// The model to ask for.
        model: String,
        /// The key to send.
        api_key: Option<String>,
    },
}

impl fmt::Debug for Embeddings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MiniLm { folder } => f.debug_struct("MiniLm").field("folder", folder).finish(),
            Self::Endpoint { model, .. } => f
                .debug_struct("Endpoint")
                .field("model", model)
                .finish_non_exhaustive(),
        }
    }
}

/// The model that writes tool descriptions.
#[derive(Clone, Debug)]
pub struct DescriptionWriter {
    /// Where it is served.
    pub provider: Arc<Provider>,
    /// Its name.
    pub model: String,
}
