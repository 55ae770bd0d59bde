//! Our own tools, for the upstreams that refuse them as they are.

use toolgate_wire::{Definition, Json, Request};

use super::{Plan, Tools, call_tool_name, find_tools_name};
use crate::store::{Delivery, Quirk};

/// Azure's limit, in characters.
const MAX_DESCRIPTION: usize = 1024;

const QUOTED_ARGUMENTS: &str =
    r#"{"type":"string","description":"The tool's arguments: a JSON object, as text."}"#;

impl Plan {
    pub(super) fn has_quirk(&self, quirk: Quirk) -> bool {
        // Gemini may also take an open object and leave it empty, which no refusal would show.
        let is_gemini = || self.request().model().to_lowercase().contains("gemini");
        self.conversation.quirks.contains(&quirk) || (quirk == Quirk::NoOpenObjects && is_gemini())
    }

    /// The plan that allows for `quirk` from now on; `None` if that would change nothing.
    pub fn with_quirk(&self, quirk: Quirk) -> Option<Plan> {
        let tools = self.tools.as_ref().filter(|it| !it.is_text())?;
        let applies = match quirk {
            Quirk::ShortDescriptions => {
                let sent = Definition::read_all(self.request().api(), &self.tools_sent());
                sent.iter().any(|it| is_own(tools, it) && is_long(it))
            }
            Quirk::NoOpenObjects => tools.has_call_tool(),
            Quirk::NoUnlistedCalls => tools.own_tool_count() > 0,
            Quirk::NoLateDefinitions => tools.delivery == Delivery::Defined,
        };
        let mut plan = (applies && !self.has_quirk(quirk)).then(|| self.clone())?;
        plan.conversation.quirks.push(quirk);
        if quirk == Quirk::NoLateDefinitions {
            let mut tools = tools.clone();
            tools.delivery = Delivery::Described;
            plan.conversation.delivery = Some(tools.delivery);
            plan = plan.with_tools(tools);
        }
        Some(plan)
    }

    pub(super) fn allow_for_quirks(&self, request: &mut Request) {
        let Some(tools) = self.tools.as_ref().filter(|it| it.own_tool_count() > 0) else {
            return;
        };
        if self.has_quirk(Quirk::NoUnlistedCalls) {
            request.allow_unlisted_calls();
        }
        if !self.has_quirk(Quirk::ShortDescriptions) && !self.has_quirk(Quirk::NoOpenObjects) {
            return;
        }
        let Some(sent) = request.catalogue() else {
            return;
        };
        let mut sent: Vec<Json> = sent.items().collect();
        for tool in &mut sent {
            if let [own] = &Definition::read_all(request.api(), &Json::array([&*tool]))[..]
                && is_own(tools, own)
                && let Some(adapted) = self.adapted(own)
            {
                *tool = adapted;
            }
        }
        request.set_catalogue(Some(Json::array(&sent)));
    }

    fn adapted(&self, own: &Definition) -> Option<Json> {
        let function = own.function.as_ref()?;
        let (mut description, schema) =
            (function.description.clone()?, function.parameters.clone()?);
        let mut properties = schema.get("properties")?.edit();
        if self.has_quirk(Quirk::NoOpenObjects) && properties.get("arguments").is_some() {
            properties.set("arguments", Json::literal(QUOTED_ARGUMENTS));
        }
        // The first line says what the tool does, and the others list tools. A parameter's
        // description has no limit.
        if self.has_quirk(Quirk::ShortDescriptions) && is_long(own) {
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
}

fn is_own(tools: &Tools, sent: &Definition) -> bool {
    let catalogue = tools.catalogue();
    sent.name == find_tools_name(catalogue) || sent.name == call_tool_name(catalogue)
}

fn is_long(tool: &Definition) -> bool {
    let description = tool
        .function
        .as_ref()
        .and_then(|it| it.description.as_ref());
    description.is_some_and(|text| text.chars().count() > MAX_DESCRIPTION)
}
