//! Puts an open model's calls right where only one thing can be meant, and otherwise says what is
//! wrong with them.

use toolgate_compress::compact;
use toolgate_mend::{Repair, tool_named};
use toolgate_wire::{Api, Call, Json};

use crate::pipeline::{Plan, Tool, Tools, own_tools::OwnTool};

/// A longer list of names, or a longer schema, is not repeated to a model that has it already.
const MAX_HINT_BYTES: usize = 2048;

#[derive(Clone, Copy)]
pub(super) struct Mender<'p> {
    plan: &'p Plan,
    tools: &'p Tools,
}

impl<'p> Mender<'p> {
    /// `None` if the plan has no tools, or its model's replies are not mended.
    pub fn of(plan: &'p Plan) -> Option<Mender<'p>> {
        let tools = plan.tools.as_ref().filter(|_| plan.group().mends())?;
        Some(Mender { plan, tools })
    }

    fn tool(self, name: &str) -> Option<&'p Tool> {
        let defined = self.tools.defined_in_history(name);
        defined.or(self.tools.catalogue().tool(name))
    }

    fn names(self) -> impl Iterator<Item = &'p str> + Clone {
        let lists = self
            .tools
            .in_history
            .iter()
            .map(|it| &it.compiled.catalogue);
        let all = lists
            .chain([self.tools.catalogue()])
            .flat_map(|it| &it.tools);
        all.map(|tool| tool.name())
    }

    /// The client's tool that a name means, in whatever form it is written.
    pub fn tool_meant(self, written: &str) -> Option<&'p Tool> {
        let as_translated = || self.tool(&self.plan.translation()?.flat_name(written)?);
        let in_another_form = || self.tool(tool_named(written, self.names())?);
        self.tool(written)
            .or_else(in_another_form)
            .or_else(as_translated)
    }

    /// Whether a call would be sound once it is mended.
    pub fn can_deliver(self, name: &str, arguments: &str) -> bool {
        self.tool_meant(name).is_some_and(|tool| {
            let mended = self.arguments(tool, arguments);
            let arguments = mended.as_ref().map_or(arguments, |(it, _)| it);
            tool.validator().check(arguments).is_ok()
        })
    }

    /// The call as it was meant. What was put right is added to `repairs`, with the tool.
    pub fn mend(self, call: &Call, repairs: &mut Vec<(Repair, String)>) -> Call {
        let catalogue = self.tools.catalogue();
        let mended = match OwnTool::named(catalogue, &call.name) {
            Some(OwnTool::Call) => self.mend_wrapped(call, repairs),
            Some(_) if self.tools.has_own_tools() => None,
            _ => match self.tool_meant(&call.name) {
                Some(tool) => self.mend_direct(tool, call, repairs),
                None => self.mend_own_name(call, repairs),
            },
        };
        mended.unwrap_or_else(|| call.clone())
    }

    fn mend_direct(
        self,
        tool: &Tool,
        call: &Call,
        repairs: &mut Vec<(Repair, String)>,
    ) -> Option<Call> {
        let (function, namespace) = (
            tool.definition.function.as_ref(),
            &tool.definition.namespace,
        );
        let (is_renamed, written) = (tool.name() != call.name, call.arguments());
        let (arguments, repair) = self.arguments(tool, &written).unzip();
        if !is_renamed && repair.is_none() && (namespace.is_none() || call.has_namespace()) {
            return None;
        }
        let arguments = arguments.unwrap_or(written);
        let arguments = match arguments.trim() {
            "" => Json::literal("{}"),
            _ => Json::parse(arguments).ok()?,
        };
        let kinds = is_renamed
            .then_some(Repair::ToolName)
            .into_iter()
            .chain(repair);
        repairs.extend(kinds.map(|kind| (kind, tool.name().to_owned())));
        let namespace = namespace.as_ref().map(|it| it.name.as_str());
        Some(call.redirected(
            namespace,
            function.map_or(tool.name(), |it| &it.name),
            &arguments,
        ))
    }

    /// The arguments inside a call to `call_tool`, which finds the tool by its own rules.
    fn mend_wrapped(self, call: &Call, repairs: &mut Vec<(Repair, String)>) -> Option<Call> {
        let wrapper = Json::parse(call.arguments()).ok()?;
        let (tool, given) = (
            self.tool_meant(&wrapper.string("name")?)?,
            wrapper.get("arguments")?,
        );
        let (arguments, repair) = self.arguments(tool, &given.as_str().unwrap_or(given.text()))?;
        let wrapper = wrapper.with("arguments", Json::parse(arguments).ok()?);
        repairs.push((repair, tool.name().to_owned()));
        Some(call.redirected(None, &call.name, &wrapper))
    }

    fn mend_own_name(self, call: &Call, repairs: &mut Vec<(Repair, String)>) -> Option<Call> {
        let own = Vec::from_iter(
            self.tools
                .own_tools()
                .map(|it| it.name(self.tools.catalogue())),
        );
        let name = tool_named(&call.name, own.iter().map(String::as_str))?;
        let renamed = call.redirected(None, name, &Json::parse(call.arguments()).ok()?);
        repairs.push((Repair::ToolName, name.to_owned()));
        Some(renamed)
    }

    fn arguments(self, tool: &Tool, written: &str) -> Option<(String, Repair)> {
        tool.definition.function.as_ref()?;
        let translation = self.plan.translation();
        let client_api = translation.map_or(self.plan.request().api(), |it| it.api());
        let tool = toolgate_mend::Tool {
            name: tool.name(),
            parameters: tool.parameters(),
            is_freeform: translation.is_some_and(|it| it.is_freeform(tool.name())),
            reads_only_integers: client_api == Api::Responses,
            accepts: &|arguments| tool.validator().check(arguments).is_ok(),
        };
        tool.mend(written)
    }

    /// What the model is told of a mended call that the client would refuse.
    pub fn refusal(self, call: &Call) -> Option<String> {
        let hint = |label: &str, text: &str| match text.len() {
            0..=MAX_HINT_BYTES => format!("\n{label}: {text}"),
            _ => String::new(),
        };
        let Some(tool) = self.tool_meant(&call.name) else {
            // A client may run more than it declares.
            let mut called = self.plan.client().outline.called.iter();
            if called.any(|(_, name)| *name == call.name) {
                return None;
            }
            let name = String::from_iter(call.name.chars().take(128));
            let names = Vec::from_iter(self.names().take(MAX_HINT_BYTES)).join(", ");
            let names = hint("The tools are", &names);
            return Some(format!(
                "Error: there is no tool named {name:?}. The call was not run.{names}"
            ));
        };
        tool.definition.function.as_ref()?;
        let problem = tool.validator().check(&call.arguments()).err()?;
        let schema = hint(
            "Its parameters are",
            &compact(tool.parameters().unwrap_or("{}")),
        );
        Some(format!(
            "Error: {problem}\nThe call was not run. Correct it and make it again.{schema}"
        ))
    }
}
