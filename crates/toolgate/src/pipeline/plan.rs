//! What to send for a request, and why. A plan never changes; what rounds learn makes a new one.

use std::sync::Arc;

use toolgate_config::{Group, Level};
use toolgate_decide::Routing;
use toolgate_wire::{Request, Round, ToolChoice};

use super::{ClientRequest, Reason, Tally, Tools, call_tool_name, label, required};
use crate::store::{Conversation, HiddenRounds, Key, SeenCatalogue};

label! {
    /// An optional part, whose failure a request survives.
    Component {
        Stage = "stage",
        Embedder = "embedder",
        Decider = "decider",
        State = "state",
        Trace = "trace",
    }
}

label! {
    /// Why `tools` changed in mid-conversation by our doing.
    CacheBreak { ToolChoice = "tool_choice", Append = "append", Prune = "prune", Level = "level" }
}

#[derive(Clone)]
pub struct Plan {
    pub level: Level,
    /// `None` if the request has no tools, or they are forwarded unread.
    pub tools: Option<Tools>,
    /// What is sent of `tools`.
    pub tally: Option<Tally>,
    pub routing: Option<Routing>,
    /// Whether this request decided `routing`, rather than an earlier one of the same turn.
    pub routed_now: bool,
    /// The optional parts that failed, so that the request goes on with more tools.
    pub failed_open: Vec<Component>,
    pub cache_breaks: Vec<CacheBreak>,
    pub(super) client: ClientRequest,
    /// The conversation as it should be remembered.
    pub(super) conversation: Conversation,
    /// The hidden rounds of the history's replies, each with the entry at which its reply starts.
    pub(super) hidden: Vec<(usize, Arc<HiddenRounds>)>,
    /// The record of the stored response that it continues.
    pub(super) stored_home: Option<Key>,
    pub(super) new_catalogue: Option<SeenCatalogue>,
}

impl Plan {
    pub fn request(&self) -> &Request {
        &self.client.request
    }

    pub fn group(&self) -> &Arc<Group> {
        &self.client.group
    }

    pub fn current_turn(&self) -> usize {
        self.client.outline.current_turn()
    }

    /// Whether the request has tools, and the model reads them as text.
    pub fn is_text(&self) -> bool {
        self.tools.as_ref().is_some_and(Tools::is_text)
    }

    /// Whether the model may know our own tools: from this request, or from a stored history.
    pub fn answers_own_tools(&self) -> bool {
        let is_stored =
            self.conversation.may_know_own_tools() && self.request().has_stored_history();
        let tools = self.tools.as_ref();
        tools.is_some_and(|tools| is_stored || tools.own_tool_count() > 0)
    }

    /// Whether a hidden round may follow. In a thread it would be a request that the client's next
    /// one does not continue.
    pub fn can_continue(&self) -> bool {
        self.request().can_continue() && !self.request().is_in_thread()
    }

    pub fn drops_reasoning(&self) -> bool {
        self.conversation.drops_reasoning
    }

    pub(super) fn with_tools(mut self, tools: Tools) -> Plan {
        self.tally = Some(Tally::of(&tools, &self));
        self.tools = Some(tools);
        self
    }

    /// The plan with tools that the model found at the end of `tools`; `None` if they need not be.
    pub fn with_found(&self, found: &[usize]) -> Option<Plan> {
        let mut tools = self.tools.clone().filter(|it| !it.describes_late_tools())?;
        let mut plan = self.clone();
        let mut is_longer = false;
        for &tool in found {
            is_longer |=
                !tools.offer.is_listed(tool) && plan.append(&mut tools, tool, Reason::Searched);
        }
        required::respect_limit(&mut tools, &plan.client);
        plan.cache_breaks.push(CacheBreak::Append);
        is_longer.then(|| plan.with_tools(tools))
    }

    /// The plan for the round after `round`, with the state that the provider wants back.
    pub fn following(&self, round: &Round) -> Plan {
        let mut plan = self.clone();
        plan.client.request.follow(round);
        plan
    }

    /// The plan that ends the searching: the model answers in text or, if the client demands a
    /// call, calls a tool that it has found.
    pub fn with_forced_answer(&self) -> Plan {
        let mut plan = self.clone();
        let choice = self.request().tool_choice();
        match &self.tools {
            _ if !choice.requires_call() => plan.client.request.force(None),
            Some(tools) if choice == ToolChoice::Required && tools.has_call_tool() => {
                plan.client
                    .request
                    .force(Some(&call_tool_name(tools.catalogue())));
            }
            _ => {}
        }
        plan
    }

    /// The plan that has the provider drop reasoning whose signature no longer fits, unless this is.
    pub fn with_unbound_reasoning(&self) -> Option<Plan> {
        let mut plan = self.clone();
        plan.conversation.drops_reasoning = true;
        (!self.drops_reasoning()).then_some(plan)
    }

    /// The plan with the client's own tools and history, for an upstream that refuses ours. `None`
    /// if this is that plan, or the model cannot take them.
    pub fn with_original_tools(&self) -> Option<Plan> {
        if !self.tally.as_ref()?.replaces_tools() {
            return None;
        }
        let mut plan = self.clone();
        (plan.tools, plan.tally, plan.routing, plan.level) = (None, None, None, Level::Off);
        plan.hidden.clear();
        // The upstream would refuse the next request's tools as well.
        let earlier = plan.conversation;
        plan.conversation = Conversation {
            id: earlier.id,
            position: earlier.position,
            profile: Some(
                self.group()
                    .profile(&self.request().model(), Level::Off, false),
            ),
            past: earlier.past,
            hides_nothing: true,
            knows_own_tools: self.conversation.may_know_own_tools(),
            ..Conversation::default()
        };
        Some(plan)
    }

    /// The plan without the buffer that the request came in, most of which is a catalogue that the
    /// cache already holds.
    pub fn detached(mut self) -> Plan {
        let frees_bytes = self.detachable_bytes() > 0;
        let client = &mut self.client;
        (client.catalogue, client.tool_lists) = (None, Vec::new());
        if let Some(tools) = self.tools.as_ref().filter(|_| frees_bytes) {
            client.request.detach(&tools.catalogue().raw);
            client.history = client.request.history();
        }
        self
    }

    pub fn caller(&self) -> Key {
        self.client.filing.identity.caller
    }

    /// The bytes of the request that [`Plan::detached`] lets go of.
    pub fn detachable_bytes(&self) -> usize {
        let size = self
            .tools
            .as_ref()
            .map(|it| it.catalogue().raw.bytes().len());
        size.filter(|size| self.client.history.size() < *size)
            .unwrap_or(0)
    }
}
