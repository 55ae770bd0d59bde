//! Tells the reader of a reply's text what the request was.

use std::sync::Arc;

use toolgate_mend::examples::Shown;
use toolgate_wire::{Expected, Json, Role, Schemas, TextCalls, TextSettings, ToolChoice};

use super::mend::Mender;
use crate::pipeline::{
    Plan,
    own_tools::{self, OwnTool},
};

/// How to read the text of the replies to `plan`; `None` if nothing is looked for there.
pub(super) fn text_calls(plan: &Arc<Plan>) -> Option<TextCalls> {
    let (group, tools) = (plan.group(), plan.tools.as_ref());
    let calls = match tools {
        _ if plan.request().tool_choice() == ToolChoice::None => Expected::Nowhere,
        Some(tools) if tools.is_text() => Expected::InText,
        Some(_) => Expected::Apart,
        None => Expected::Nowhere,
    };
    let settings = TextSettings {
        calls,
        sets_reasoning_apart: group.mends(),
        calls_in_reasoning: group.calls_in_reasoning && calls != Expected::Nowhere,
    };
    (group.mends() || calls == Expected::InText).then(|| TextCalls {
        schemas: Arc::new(Asked::of(plan)),
        settings,
    })
}

struct Asked {
    plan: Arc<Plan>,
    own_tools: Vec<(OwnTool, String)>,
}

impl Asked {
    fn of(plan: &Arc<Plan>) -> Asked {
        let mut own_tools = Vec::new();
        if let Some(tools) = &plan.tools {
            own_tools.extend(tools.own_tools().map(|it| (it, it.name(tools.catalogue()))));
        }
        let plan = plan.clone();
        Asked { plan, own_tools }
    }

    fn own_tool(&self, name: &str) -> Option<OwnTool> {
        let mut own_tools = self.own_tools.iter();
        own_tools.find(|(_, own)| own == name).map(|(it, _)| *it)
    }

    /// Whether `call` is one that the model's last reply made, and so now quotes.
    fn was_made(&self, call: &Shown) -> bool {
        let compact = |json: &str| toolgate_compress::compact(json).into_owned();
        let mut entries = self.plan.client().history.entries().iter().rev();
        entries
            .find(|it| !it.calls.is_empty())
            .is_some_and(|entry| {
                let mut made = entry.calls.iter().filter(|it| it.name == call.name);
                made.any(|it| compact(&it.arguments()) == compact(call.arguments))
            })
    }
}

impl Schemas for Asked {
    fn parameters(&self, name: &str) -> Option<&str> {
        if let Some(own) = self.own_tool(name) {
            return Some(own_tools::parameters(own));
        }
        let tool = match Mender::of(&self.plan) {
            Some(mender) => mender.tool_meant(name),
            None => self.plan.tools.as_ref()?.catalogue().tool(name),
        };
        Some(tool?.parameters().unwrap_or("{}"))
    }

    fn has_name_starting(&self, start: &str) -> bool {
        let mut tools = self.plan.tools.iter().flat_map(|it| &it.catalogue().tools);
        self.own_tools
            .iter()
            .any(|(_, name)| name.starts_with(start))
            || tools.any(|tool| tool.name().starts_with(start))
    }

    fn is_private(&self, name: &str) -> bool {
        self.own_tool(name).is_some()
    }

    fn is_meant(&self, call: &Shown) -> bool {
        let fits = |mender: Mender| mender.can_deliver(call.name, call.arguments);
        if !Mender::of(&self.plan).is_some_and(fits) {
            return false;
        }
        let outline = &self.plan.client().outline;
        let request = outline.turns.last().map_or("", |turn| &turn.query);
        // An answer in JSON that the client asks for may have any members.
        let is_structured = self
            .plan
            .request()
            .get("response_format")
            .is_some_and(Json::is_object);
        if self.plan.request().tool_choice().requires_call() {
            true
        } else if is_structured || self.has_read(call.arguments) {
            false
        } else if self.is_in_task() {
            call.goes_on_with(request) && !self.was_made(call)
        } else {
            call.answers(request)
        }
    }

    fn has_read(&self, arguments: &str) -> bool {
        let entries = self.plan.client().history.entries().iter().rev();
        let latest = entries.take_while(|entry| entry.role != Role::Assistant);
        let results = latest.flat_map(|entry| entry.results());
        // Without the key, a result that only echoes a value would count.
        let marks = [
            format!("arguments\": {arguments}"),
            format!("arguments\":{arguments}"),
        ];
        let has_it = |text: Json| {
            text.as_str()
                .is_some_and(|text| marks.iter().any(|it| text.contains(it)))
        };
        results.flat_map(|result| result.texts()).any(has_it)
    }

    fn is_in_task(&self) -> bool {
        let outline = &self.plan.client().outline;
        outline.last_answered == Some(outline.current_turn())
    }

    fn asks_for(&self, tag: &str) -> bool {
        let client = self.plan.client();
        let system = client.history.opening_system_text();
        let queries = client.outline.turns.iter().map(|turn| &turn.query);
        system.iter().chain(queries).any(|text| text.contains(tag))
    }
}
