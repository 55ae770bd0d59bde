//! What the routes under a stored response's id will need to know of it.

use super::Outcome;
use crate::pipeline::{DeliveredCall, Served, call_tool_name, find_tools_name};

impl Outcome {
    /// `None` unless the provider stores the reply.
    pub fn served(&self) -> Option<Served> {
        let plan = self.plan.as_ref().filter(|it| it.request().is_stored())?;
        let mut served = Served {
            provider: plan.group().provider.as_ref()?.name.clone(),
            rounds: self.round_ids.clone(),
            ..Served::default()
        };
        let Some(tools) = plan.tools.as_ref().filter(|_| plan.answers_own_tools()) else {
            return Some(served);
        };
        let catalogue = tools.catalogue();
        served.own_tools = vec![find_tools_name(catalogue), call_tool_name(catalogue)];
        for call in &self.replied.as_ref()?.calls {
            let Some(tool) = catalogue
                .tool(&call.name)
                .filter(|_| !tools.lists(&call.name))
            else {
                continue;
            };
            let (function, namespace) = (&tool.definition.function, &tool.definition.namespace);
            served.calls.push(DeliveredCall {
                call_id: call.id.clone(),
                name: function.as_ref().map_or(&call.name, |it| &it.name).clone(),
                namespace: namespace.as_ref().map(|it| it.name.clone()),
                arguments: call.arguments(),
            });
        }
        Some(served)
    }
}
