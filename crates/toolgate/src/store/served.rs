//! How a stored response was made, for the routes that name only its id.

use serde::{Deserialize, Serialize};

use super::{Commit, Identity, RecordKey, Store, caller::weight_of};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Served {
    /// The name of the provider that has it.
    pub provider: String,
    /// The provider's ids of its rounds, in order.
    pub rounds: Vec<String>,
    /// The names of our own tools, if the provider's copy may show them.
    pub own_tools: Vec<String>,
    /// The calls that the client got in another form than the provider has.
    pub calls: Vec<DeliveredCall>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DeliveredCall {
    pub call_id: String,
    pub name: String,
    pub namespace: Option<String>,
    pub arguments: String,
}

impl Served {
    pub(super) fn weight(&self) -> usize {
        let calls: usize = self.calls.iter().map(|it| 256 + it.arguments.len()).sum();
        self.provider.len() + weight_of(&self.rounds) + weight_of(&self.own_tools) + calls
    }
}

impl Commit {
    /// Files `served` with the response that this commit bookmarks.
    pub fn note_served(&mut self, served: Option<Served>) {
        if let Some((_, record)) = self
            .records
            .iter_mut()
            .find(|(_, it)| it.bookmark.is_some())
        {
            record.served = served;
        }
    }
}

impl Store {
    /// How the response that a caller knows by `id` was made.
    pub async fn served(&self, identity: &Identity, id: &str) -> Option<Served> {
        let place = [vec![RecordKey::Conversation(identity.stored(id))]];
        let records = self.read(identity.caller, &place).await;
        records.first()?.served.clone()
    }
}
