//! Builds each model group from its block, its overrides and the providers it names.

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Resolver;
use crate::file::File;
use crate::file::compression::{Compression, Method, ProviderOverride, Retrieval};
use crate::file::models::GroupBlock;
use crate::globs::{self, Globs, specificity};
use crate::group::{DEFAULT_GROUP, DescriptionWriter, Embeddings, Feedback, Group, Profiles};
use crate::level::Level;
use crate::load::merge::merge;
use crate::problems::{Origin, Report, did_you_mean, excerpt, fold};
use crate::provider::{BaseUrl, Provider};

/// Where a group's compression setting was written: in its override, or else in the global block.
pub(super) fn setting_path(group: &str, key: &str, report: &Report) -> String {
    let own = format!("tool_compression.model_group_overrides.{group}.{key}");
    if report.is_set(&own) {
        own
    } else {
        format!("tool_compression.{key}")
    }
}

/// One group while it is built.
#[derive(Clone, Copy)]
struct Draft<'a> {
    name: &'a str,
    /// Its block as it was written.
    written: &'a Value,
    file: &'a File,
    providers: &'a [Arc<Provider>],
}

impl Resolver<'_> {
    /// The groups in order, and the default one among them.
    pub(super) fn groups(
        &mut self,
        file: &File,
        merged: &Value,
        providers: &[Arc<Provider>],
    ) -> Option<(Vec<Arc<Group>>, Arc<Group>)> {
        let mut global = merged["tool_compression"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        global.shift_remove("model_group_overrides");
        let global = Value::Object(global);
        let unwritten = GroupBlock::default();
        let implied = file
            .model_groups
            .get(DEFAULT_GROUP)
            .is_none()
            .then_some((DEFAULT_GROUP, &unwritten));
        let mut groups = Vec::new();
        for (name, block) in file.model_groups.iter().chain(implied) {
            let draft = Draft {
                name,
                written: &merged["model_groups"][name],
                file,
                providers,
            };
            groups.push(Arc::new(self.group(draft, block, &global)?));
        }
        let default = groups
            .iter()
            .find(|group| group.name == DEFAULT_GROUP)
            .cloned()?;
        Some((groups, default))
    }

    fn group(&mut self, draft: Draft<'_>, block: &GroupBlock, global: &Value) -> Option<Group> {
        let name = draft.name;
        let changes = draft
            .file
            .tool_compression
            .model_group_overrides
            .get(name)
            .cloned()
            .unwrap_or_else(|| json!({}));
        let merged = merge(&[global, &changes], self.report);
        let settings: Compression = self.typed(&merged, "tool_compression")?;
        let provider = self.provider(
            draft,
            block.provider.as_deref(),
            &format!("model_groups.{name}.provider"),
        );
        let unlisted = ProviderOverride::default();
        // A dry run reports on the provider that `--upstream` would make.
        let provider_name = provider
            .as_ref()
            .map_or("default", |provider| &provider.name);
        let capabilities = settings
            .provider_overrides
            .get(provider_name)
            .unwrap_or(&unlisted);
        let own_level = changes.get("level").is_some();
        let tiers = self.tiers(name, &settings);
        let feedback = &settings.feedback_loop;
        let upstream_model = block.upstream_model.as_deref().map(str::trim);
        let upstream_model = upstream_model.filter(|it| !it.is_empty());
        let mut keys = draft.written.as_object().into_iter().flat_map(Map::keys);
        let is_alias = upstream_model.is_some()
            && changes == json!({})
            && keys.all(|key| key == "models" || key == "upstream_model");
        Some(Group {
            name: name.to_owned(),
            upstream_model: upstream_model.map(str::to_owned),
            context_window: block.context_window,
            is_alias,
            tool_format: block.tool_format,
            sampling: block.sampling.clone(),
            wrap_tool_results: block.wrap_tool_results,
            mend: block.mend,
            broken_call_retries: block.broken_call_retries,
            calls_in_reasoning: block.calls_in_reasoning,
            enabled: settings.enabled,
            feedback: (settings.enabled && feedback.enabled).then_some(Feedback {
                error_threshold: feedback.error_threshold,
                recovery_window: feedback.recovery_window,
                rolling_window: feedback.rolling_window,
                min_samples: feedback.min_samples.min(feedback.rolling_window),
            }),
            names_provider: block.provider.is_some(),
            models: block.models.clone(),
            own_level,
            tiers: if settings.enabled && settings.auto_tuning.enabled && !own_level {
                tiers
            } else {
                Vec::new()
            },
            profiles: Profiles::new(&settings, capabilities),
            embeddings: self.embeddings(draft, &settings.semantic_retrieval),
            description_writer: self.description_writer(draft, &settings, provider.as_ref()),
            provider,
            settings: Arc::new(settings),
        })
    }

    /// The provider of that name, or with no name the first.
    fn provider(
        &mut self,
        draft: Draft<'_>,
        name: Option<&str>,
        path: &str,
    ) -> Option<Arc<Provider>> {
        let Some(name) = name else {
            let mut providers = draft.providers.iter();
            let first = providers.find(|provider| !provider.for_anthropic_clients);
            return first.or(draft.providers.first()).cloned();
        };
        let known = draft.file.providers.names();
        let found = draft
            .providers
            .iter()
            .find(|provider| provider.name == name);
        if found.is_none() && !known.contains(&name) {
            let hint = did_you_mean(name, &known)
                .unwrap_or_else(|| "; add it under `providers`".to_owned());
            self.report.error(
                path,
                format!("no provider is named `{}`{hint}", excerpt(name)),
            );
        }
        found.cloned()
    }

    fn tiers(&mut self, group: &str, settings: &Compression) -> Vec<(Globs, Level)> {
        let mut tiers: Vec<_> = settings.auto_tuning.model_tiers.iter().collect();
        for (pattern, _) in &tiers {
            if let Err(error) = globs::parse(pattern) {
                let path = setting_path(
                    group,
                    &format!("auto_tuning.model_tiers.{pattern}"),
                    self.report,
                );
                self.report
                    .error(&path, format!("is no glob: {}", error.kind()));
            }
        }
        tiers.sort_by_key(|(pattern, _)| Reverse(specificity(pattern)));
        tiers
            .into_iter()
            .map(|(pattern, tier)| (Globs::new([pattern]), tier.level()))
            .collect()
    }

    fn embeddings(&mut self, draft: Draft<'_>, retrieval: &Retrieval) -> Option<Embeddings> {
        let keys = [
            "embedding_model",
            "model_dir",
            "embedding_provider",
            "embedding_api_key_env",
        ];
        let [model_path, folder_path, provider_path, key_path] = keys.map(|key| {
            setting_path(
                draft.name,
                &format!("semantic_retrieval.{key}"),
                self.report,
            )
        });
        let model = retrieval.embedding_model.clone();
        if retrieval.is_lexical() {
            return None;
        }
        if fold(&model) == "builtinminilm" {
            let origin = self.report.origin(&folder_path);
            let folder = retrieval
                .model_dir
                .as_ref()
                .map(|folder| self.sources.locate(folder, &origin));
            return Some(Embeddings::MiniLm { folder });
        }
        let own_key = retrieval
            .embedding_api_key_env
            .as_ref()
            .and_then(|name| self.variable(&key_path, name));
        if let Some(url) = &retrieval.embedding_url {
            return Some(Embeddings::Endpoint {
                base_url: BaseUrl::parse(url).ok()?.join("", None),
                model,
                api_key: own_key,
            });
        }
        let misspelt = did_you_mean(&model, &["builtin-minilm", "lexical"]);
        let provider = self.provider(
            draft,
            retrieval.embedding_provider.as_deref(),
            &provider_path,
        );
        match (&provider, &retrieval.embedding_provider, misspelt) {
            (None, None, hint) => {
                let message = "is not built in, and there is no provider or `embedding_url` to \
                    ask, so ranking is lexical";
                self.report.warn(
                    &model_path,
                    format!("{message}{}", hint.unwrap_or_default()),
                );
            }
            (Some(first), None, Some(hint)) => {
                self.report.warn(
                    &model_path,
                    format!(
                        "is not built in, so provider `{}` is asked for it{hint}",
                        first.name
                    ),
                );
            }
            _ => {}
        }
        let provider = provider?;
        // The key is for the server that the config named, and a flag has put another in its place.
        let url_origin = self
            .report
            .origin(&format!("providers.{}.base_url", provider.name));
        let own_key = own_key.filter(|_| !matches!(url_origin, Origin::Flag(_)));
        Some(Embeddings::Endpoint {
            base_url: provider.url("", None),
            model,
            api_key: own_key.or(provider.api_key.clone()),
        })
    }

    fn description_writer(
        &mut self,
        draft: Draft<'_>,
        settings: &Compression,
        own: Option<&Arc<Provider>>,
    ) -> Option<DescriptionWriter> {
        let precomputed = &settings.precomputed_descriptions;
        if !(settings.enabled && precomputed.enabled && precomputed.method == Method::Model) {
            return None;
        }
        let [method_path, provider_path] = ["method", "provider"].map(|key| {
            setting_path(
                draft.name,
                &format!("precomputed_descriptions.{key}"),
                self.report,
            )
        });
        let Some(model) = precomputed.model.clone() else {
            self.report.error(
                &method_path,
                "`model` needs the name of a model in `precomputed_descriptions.model`",
            );
            return None;
        };
        let provider = match &precomputed.provider {
            Some(name) => self.provider(draft, Some(name), &provider_path),
            None => own.cloned(),
        };
        provider.map(|provider| DescriptionWriter { provider, model })
    }
}
