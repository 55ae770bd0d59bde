//! Our own tools, for the upstreams that refuse them as they are.

use toolgate_wire::{Definition, Json, Remedy, Request};

use crate::{
    pipeline::{Plan, Tools, own_tools::OwnTool},
    store::Delivery,
};

/// Azure's limit, in characters.
const MAX_DESCRIPTION: usize = 1024;

const QUOTED_ARGUMENTS: &str =
    r#"{"type":"string","description":"The tool's arguments: a JSON object, as text."}"#;

/// The plan that keeps to `remedy` from now on; `None` if that would change nothing.
pub fn with_remedy(plan: &Plan, remedy: &Remedy) -> Option<Plan> {
    let tools = plan.tools.as_ref().filter(|it| !it.is_text())?;
    let applies = match remedy {
        Remedy::ShortDescriptions => {
            let sent = Definition::read_all(plan.request().api(), &plan.tools_sent());
            sent.iter().any(|it| is_own(tools, it) && is_long(it))
        }
        Remedy::NoOpenObjects => tools.has_call_tool(),
        Remedy::AllowUnlistedCalls => tools.has_own_tools(),
        Remedy::NoLateDefinitions => tools.delivery == Delivery::Defined,
        _ => false,
    };
    let mut plan = (applies && !plan.has_remedy(remedy)).then(|| plan.clone())?;
    plan.conversation.remedies.push(remedy.clone());
    if *remedy == Remedy::NoLateDefinitions {
        let mut tools = tools.clone();
        tools.delivery = Delivery::Described;
        plan.conversation.delivery = Some(tools.delivery);
        plan = plan.with_tools(tools);
    }
    Some(plan)
}

pub(super) fn apply(plan: &Plan, request: &mut Request) {
    let Some(tools) = plan.tools.as_ref().filter(|it| it.has_own_tools()) else {
        return;
    };
    if plan.has_remedy(&Remedy::AllowUnlistedCalls) {
        request.allow_unlisted_calls();
    }
    if !plan.has_remedy(&Remedy::ShortDescriptions) && !plan.has_remedy(&Remedy::NoOpenObjects) {
        return;
    }
    let Some(sent) = request.catalogue() else {
        return;
    };
    let mut sent: Vec<Json> = sent.items().collect();
    for tool in &mut sent {
        if let [own] = &Definition::read_all(request.api(), &Json::array([&*tool]))[..]
            && is_own(tools, own)
            && let Some(adapted) = adapted(plan, own)
        {
            *tool = adapted;
        }
    }
    request.set_catalogue(Some(Json::array(&sent)));
}

fn adapted(plan: &Plan, own: &Definition) -> Option<Json> {
    let function = own.function.as_ref()?;
    let (mut description, schema) = (function.description.clone()?, function.parameters.clone()?);
    let mut properties = schema.get("properties")?.edit();
    if plan.has_remedy(&Remedy::NoOpenObjects) && properties.get("arguments").is_some() {
        properties.set("arguments", Json::literal(QUOTED_ARGUMENTS));
    }
    // The first line says what the tool does, and the others list tools. A parameter's
    // description has no limit.
    if plan.has_remedy(&Remedy::ShortDescriptions) && is_long(own) {
        let key = ["names", "name"]
            .into_iter()
            .find(|it| properties.get(it).is_some())?;
        let (purpose, list) = description.split_once('\n')?;
        properties.set(
            key,
            properties.get(key)?.with("description", Json::of(list)),
        );
        description = format!("{purpose} See the description of `{key}`.");
    }
    let schema = schema.with("properties", properties.to_json());
    let tool = own.rewritten(Some(&description), Some(&schema));
    Some(
        own.marker
            .as_ref()
            .map_or(tool.clone(), |it| it.put_on(&tool)),
    )
}

fn is_own(tools: &Tools, sent: &Definition) -> bool {
    OwnTool::named(tools.catalogue(), &sent.name).is_some()
}

fn is_long(tool: &Definition) -> bool {
    let description = tool
        .function
        .as_ref()
        .and_then(|it| it.description.as_ref());
    description.is_some_and(|text| text.chars().count() > MAX_DESCRIPTION)
}
