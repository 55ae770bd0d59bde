//! Where a client's requests go: each model's group, and the providers that may see its key.

use std::sync::Arc;

use crate::group::{DEFAULT_GROUP, Group};
use crate::provider::Provider;

/// The model groups as one kind of client meets them.
#[derive(Clone)]
pub struct Destinations {
    /// The providers that may be asked on such a client's behalf, in the order written.
    pub providers: Vec<Arc<Provider>>,
    groups: Vec<Arc<Group>>,
    default_group: Arc<Group>,
}

impl Destinations {
    /// For a client that has no provider of its own.
    pub(crate) fn usual(
        providers: &[Arc<Provider>],
        groups: &[Arc<Group>],
        default_group: &Arc<Group>,
    ) -> Self {
        let mut providers = providers.to_vec();
        providers.retain(|it| !it.for_anthropic_clients || serves(it, groups));
        Self {
            providers,
            groups: groups.to_vec(),
            default_group: default_group.clone(),
        }
    }

    /// For a client whose provider is `own`, which takes every group that names none.
    pub(crate) fn at(&self, own: &Arc<Provider>, providers: &[Arc<Provider>]) -> Self {
        let moved = |group: &Arc<Group>| {
            if group.names_provider || serves(own, std::slice::from_ref(group)) {
                return group.clone();
            }
            Arc::new(group.at(own))
        };
        let groups: Vec<_> = self.groups.iter().map(moved).collect();
        let default_group = groups.iter().find(|group| group.name == DEFAULT_GROUP);
        let mut providers = providers.to_vec();
        providers.retain(|provider| serves(provider, &groups));
        Self {
            providers,
            default_group: default_group.unwrap_or(&self.default_group).clone(),
            groups,
        }
    }

    /// The first group that matches a model, or else `default`.
    pub fn group(&self, model: &str) -> &Arc<Group> {
        self.groups
            .iter()
            .find(|group| group.models.matches(model))
            .unwrap_or(&self.default_group)
    }

    /// The group that serves a client's model, and the model's name at the provider if it has
    /// another there.
    pub fn route(&self, model: &str) -> (&Arc<Group>, Option<&str>) {
        let group = self.group(model);
        match group.upstream_model.as_deref() {
            Some(name) if group.is_alias => (self.group(name), Some(name)),
            name => (group, name),
        }
    }

    /// Every group, in the order written.
    pub fn groups(&self) -> &[Arc<Group>] {
        &self.groups
    }
}

fn serves(provider: &Provider, groups: &[Arc<Group>]) -> bool {
    let mut served = groups.iter().filter_map(|group| group.provider.as_ref());
    served.any(|it| it.name == provider.name)
}
