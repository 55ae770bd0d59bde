//! The feedback loop's latest ruling on each model group, which replicas share.

use std::{
    collections::HashMap,
    sync::{Arc, PoisonError, RwLock, Weak},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use toolgate_config::Level;

use super::{Shared, Write, revision_after};

/// How often a gateway with no requests looks for other replicas' rulings, and so learns that the
/// store has gone.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

/// A change of a group's level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    /// Set when the ruling is stored.
    pub revision: u64,
    /// The highest level that the group may use; none once it has recovered.
    pub ceiling: Option<Level>,
    /// The level of a model in no tier at the time, by which a change of config is noticed.
    pub base: Level,
    /// The highest level that the config gave to the group's requests.
    pub top: Level,
    /// How many times the recovery window has doubled.
    pub backoff: u32,
    pub is_raise: bool,
}

pub struct Levels {
    rulings: RwLock<HashMap<String, Ruling>>,
    shared: Option<Arc<Shared>>,
}

impl Levels {
    pub(super) fn start(shared: Option<Arc<Shared>>) -> Arc<Levels> {
        let levels = Arc::new(Levels {
            rulings: RwLock::default(),
            shared: shared.clone(),
        });
        if let Some(shared) = shared {
            tokio::spawn(refresh(Arc::downgrade(&levels), shared));
        }
        levels
    }

    pub fn get(&self, group: &str) -> Option<Ruling> {
        self.rulings
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(group)
            .copied()
    }

    pub fn set(&self, group: &str, mut ruling: Ruling) {
        let mut rulings = self.rulings.write().unwrap_or_else(PoisonError::into_inner);
        ruling.revision = revision_after(rulings.get(group).map_or(0, |known| known.revision));
        rulings.insert(group.to_owned(), ruling);
        if let Some(shared) = &self.shared {
            shared.queue(Write::Ruling(group.to_owned(), ruling));
        }
    }

    /// Takes the store's newer rulings, and gives it those that it lacks, as it does after a
    /// restart.
    pub(super) fn reconcile(&self, stored: HashMap<String, Ruling>) {
        let Some(shared) = &self.shared else { return };
        if *self.rulings.read().unwrap_or_else(PoisonError::into_inner) == stored {
            return;
        }
        let mut rulings = self.rulings.write().unwrap_or_else(PoisonError::into_inner);
        for (group, own) in rulings.iter() {
            if stored
                .get(group)
                .is_none_or(|stored| stored.revision < own.revision)
            {
                shared.queue(Write::Ruling(group.clone(), *own));
            }
        }
        for (group, ruling) in stored {
            if rulings
                .get(&group)
                .is_none_or(|own| own.revision <= ruling.revision)
            {
                rulings.insert(group, ruling);
            }
        }
    }
}

async fn refresh(levels: Weak<Levels>, shared: Arc<Shared>) {
    loop {
        let stored = shared.rulings().await;
        let Some(levels) = levels.upgrade() else {
            return;
        };
        stored
            .into_iter()
            .for_each(|stored| levels.reconcile(stored));
        drop(levels);
        tokio::time::sleep(REFRESH_INTERVAL).await;
    }
}
