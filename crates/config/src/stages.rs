//! Which stages run at a level, and why. Profiles and `toolgate check` both come from here, so they
//! agree.

use toolgate_compress::{Minify, ParameterLevel, Recipe, ToolLevel, Truncate};

use crate::file::compression::{self as file, Compression, Method, ProviderOverride, ToolResults};
use crate::file::core_tools::core_tools;
use crate::globs::Globs;
use crate::level::Level;
use crate::namespaces::NamespaceMappings;
use crate::profile::{Disclosure, Grouping, LateTools, Profile, Prune, Retrieve};

/// The stages, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    /// Removes what says nothing from schemas.
    Minify,
    /// Shortens descriptions.
    Truncate,
    /// Keeps the groups of tools that a turn needs.
    Route,
    /// Picks the tools that suit a turn.
    Retrieve,
    /// Writes what is repeated once.
    Dedupe,
    /// Drops the tools that a conversation does not use.
    Prune,
    /// Lists hidden tools by namespace.
    Group,
    /// Puts tools in a stable order.
    CacheOrder,
    /// Writes tools as typed signatures.
    Rewrite,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Self; 9] = [
        Self::Minify,
        Self::Truncate,
        Self::Route,
        Self::Retrieve,
        Self::Dedupe,
        Self::Prune,
        Self::Group,
        Self::CacheOrder,
        Self::Rewrite,
    ];

    /// The name used in metrics and reports.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The level that adds this stage. Routing runs at any, where it is configured.
    pub(crate) fn level(self) -> Level {
        match self {
            Self::Route => Level::Off,
            Self::Minify | Self::Dedupe => Level::Low,
            Self::Truncate | Self::CacheOrder => Level::Medium,
            Self::Retrieve | Self::Prune | Self::Group => Level::High,
            Self::Rewrite => Level::Max,
        }
    }

    /// The key that switches this stage, and its value.
    pub(crate) fn switch(self, settings: &Compression) -> (&'static str, Option<bool>) {
        let truncation = &settings.description_truncation;
        let keeps_all_text = truncation.tool_level == Some(ToolLevel::None)
            && truncation.parameter_level == Some(ParameterLevel::None)
            && truncation.remove_examples == Some(false);
        match self {
            Self::Minify => ("minification", None),
            Self::Truncate => ("description_truncation", keeps_all_text.then_some(false)),
            Self::Retrieve => (
                "semantic_retrieval.enabled",
                settings.semantic_retrieval.enabled,
            ),
            Self::Dedupe => ("deduplication", settings.deduplication),
            Self::Prune => ("pruning.enabled", settings.pruning.enabled),
            Self::Group => (
                "namespace_grouping.enabled",
                settings.namespace_grouping.enabled,
            ),
            Self::CacheOrder => ("cache_placement", settings.cache_placement),
            Self::Rewrite => (
                "canonical_rewriting.enabled",
                settings.canonical_rewriting.enabled,
            ),
            Self::Route => ("tool_routing", None),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    InLevel,
    SwitchedOn,
    SwitchedOff,
    AboveLevel,
}

impl Reason {
    pub fn runs(self) -> bool {
        matches!(self, Self::InLevel | Self::SwitchedOn)
    }
}

/// A group's settings at one level.
#[derive(Clone, Copy)]
pub(crate) struct LevelSettings<'a> {
    pub settings: &'a Compression,
    pub level: Level,
    /// Set by feedback: no switch then raises a stage from above the level.
    pub lowered: bool,
}

impl LevelSettings<'_> {
    pub fn reason(self, stage: Stage) -> Reason {
        self.reason_from(stage.level(), stage.switch(self.settings).1)
    }

    /// Disclosure is no stage, but is switched as one is.
    pub fn disclosure_reason(self) -> Reason {
        self.reason_from(Level::High, self.settings.progressive_disclosure)
    }

    fn reason_from(self, level: Level, switch: Option<bool>) -> Reason {
        match switch {
            Some(false) => Reason::SwitchedOff,
            _ if self.level >= level => Reason::InLevel,
            Some(true) if self.level >= Level::Medium && !self.lowered => Reason::SwitchedOn,
            _ => Reason::AboveLevel,
        }
    }

    pub fn runs(self, stage: Stage) -> bool {
        self.reason(stage).runs()
    }

    /// The profile of a model that the rewrite is allowed for.
    pub fn profile(self, provider: &ProviderOverride) -> Profile {
        let settings = self.settings;
        let sticky = settings.cache_placement != Some(false);
        if self.level == Level::Off {
            return Profile {
                sticky,
                ..Profile::default()
            };
        }
        let (disclosure, results) = (self.disclosure(), self.tool_results());
        let grouping = &settings.namespace_grouping;
        let preserve = &settings.description_truncation.preserve;
        Profile {
            level: self.level,
            recipe: self.recipe(provider),
            preserve: preserve.clone().unwrap_or_default(),
            protects_core_tools: preserve.as_ref() != Some(&Globs::default()),
            core_tools: settings.core_tools.clone(),
            core_is_built_in: settings.core_tools == core_tools(),
            cache_order: self.runs(Stage::CacheOrder),
            sticky,
            retrieve: self.runs(Stage::Retrieve).then(|| self.retrieve()),
            prune: self.runs(Stage::Prune).then(|| Prune {
                min_requests: settings.pruning.min_requests,
                always_include: settings.pruning.always_include.clone(),
            }),
            grouping: self.runs(Stage::Group).then_some(Grouping {
                min_tools: grouping.min_tools_for_grouping,
                index_token_budget: grouping.index_token_budget,
            }),
            namespace_mappings: NamespaceMappings::new(&grouping.namespace_mappings),
            disclosure,
            late_tools: match disclosure {
                Disclosure::Off => LateTools::Append,
                _ => settings.late_tools.unwrap_or(LateTools::Message),
            },
            first_picks: settings.first_picks,
            sums_usage: settings.usage == file::Usage::Billed,
            minifies_results: results != ToolResults::Keep,
            encodes_results: matches!(results, ToolResults::Encode | ToolResults::Clear),
            clears_results: results == ToolResults::Clear,
            fits: self.fits(),
            shows_kept_usage: settings.usage == file::Usage::Kept,
            places_markers: self.places_markers(),
            rewrite: self.runs(Stage::Rewrite),
            written_descriptions: self.descriptions() == Some(Method::Model),
            provider: provider.capabilities.clone(),
            ..Profile::default()
        }
    }

    /// The last stage that runs on results. Feedback takes back what is above its level.
    pub fn tool_results(self) -> ToolResults {
        match (self.settings.tool_results, self.level) {
            (written @ (ToolResults::Keep | ToolResults::Minify), _) => written,
            (ToolResults::Encode, level) if !self.lowered || level >= Level::High => {
                ToolResults::Encode
            }
            (ToolResults::Clear, _) if !self.lowered => ToolResults::Clear,
            (_, Level::Max) => ToolResults::Clear,
            (_, Level::High) => ToolResults::Encode,
            _ => ToolResults::Keep,
        }
    }

    /// A request that does not fit fails, so feedback does not take this back.
    pub fn fits(self) -> bool {
        let is_high =
            self.level >= Level::High || (self.lowered && self.settings.level >= Level::High);
        match self.settings.tool_results {
            ToolResults::Auto => is_high,
            written => written == ToolResults::Clear,
        }
    }

    pub fn places_markers(self) -> bool {
        self.level >= Level::Medium && self.settings.prompt_cache == file::PromptCache::Auto
    }

    pub fn disclosure(self) -> Disclosure {
        if !self.disclosure_reason().runs() {
            Disclosure::Off
        } else if self.settings.progressive_disclosure == Some(true) && !self.runs(Stage::Retrieve)
        {
            Disclosure::IndexOnly
        } else {
            Disclosure::On
        }
    }

    /// The method of precomputed descriptions, if they run.
    pub fn descriptions(self) -> Option<Method> {
        let precomputed = &self.settings.precomputed_descriptions;
        (precomputed.enabled && self.level >= Level::Medium).then_some(precomputed.method)
    }

    pub fn truncate(self) -> Truncate {
        let written = &self.settings.description_truncation;
        let parameter_level = match self.level {
            Level::Max => ParameterLevel::Explicit,
            _ => ParameterLevel::Essential,
        };
        Truncate {
            tool_level: written.tool_level.unwrap_or(ToolLevel::Essential),
            parameter_level: written.parameter_level.unwrap_or(parameter_level),
            remove_examples: written.remove_examples.unwrap_or(self.level == Level::Max),
            min_preserve_length: written.min_preserve_length,
        }
    }

    fn recipe(self, provider: &ProviderOverride) -> Recipe {
        let Compression {
            minification,
            precomputed_descriptions,
            debug_validation,
            ..
        } = self.settings;
        Recipe {
            minify: Some(Minify {
                remove_titles: minification.remove_titles,
                collapse_single_unions: minification.collapse_single_unions,
                remove_additional_properties: minification
                    .remove_additional_properties
                    .unwrap_or(self.level == Level::Max),
                remove_empty_descriptions: minification.remove_empty_descriptions,
            }),
            truncate: self.runs(Stage::Truncate).then(|| self.truncate()),
            descriptions: self
                .descriptions()
                .map(|_| precomputed_descriptions.descriptions.clone())
                .unwrap_or_default(),
            tfidf: self.descriptions() == Some(Method::Tfidf),
            dedupe: self.runs(Stage::Dedupe),
            supports_ref: provider.supports_ref,
            supports_nullable: provider.supports_nullable,
            debug_validation: *debug_validation,
        }
    }

    fn retrieve(self) -> Retrieve {
        let written = &self.settings.semantic_retrieval;
        Retrieve {
            semantic: !written.is_lexical(),
            top_k: written.top_k,
            token_budget: written.token_budget,
            short_picks: written.short_picks,
            similarity_threshold: written.similarity_threshold.map(|it| it as f32),
            frequency_weight: written.frequency_weight as f32,
            always_include: written.always_include.clone(),
            embedding_wait: written.embedding_wait,
        }
    }
}
