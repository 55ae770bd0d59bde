//! How a stored response was made, for the routes that name only its id.

use serde::{Deserialize, Serialize};

use crate::store::caller::weight_of;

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
