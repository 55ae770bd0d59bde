//! What the routes under a stored response's id will need to know of it.

use super::Replied;
use crate::{
    pipeline::{Plan, own_tools::OwnTool},
    store::{DeliveredCall, Served},
};

/// `None` unless the provider stores the reply. `rounds` are the upstream's ids.
pub fn served(plan: &Plan, reply: Option<&Replied>, rounds: &[String]) -> Option<Served> {
    if !plan.request().is_stored() {
        return None;
    }
    let mut served = Served {
        provider: plan.group().provider.as_ref()?.name.clone(),
        rounds: rounds.to_vec(),
        ..Served::default()
    };
    let Some(tools) = plan.tools.as_ref().filter(|_| plan.answers_own_tools()) else {
        return Some(served);
    };
    let catalogue = tools.catalogue();
    served.own_tools = OwnTool::names(catalogue);
    for call in &reply?.calls {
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
