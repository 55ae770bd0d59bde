//! What to send for a request, and why. A plan never changes; what rounds learn makes a new one.

use std::sync::Arc;

use strum::{IntoStaticStr, VariantNames};
use toolgate_bill::{Cache, Prompt, Rates, Rule, ToolsBlock};
use toolgate_config::{Group, Level};
use toolgate_decide::Routing;
use toolgate_wire::{Json, Remedy, Request, Round, ToolChoice, translate::Translation};

use super::{
    ClientRequest, Marking, Reason, Tally, Tools,
    catalogue::{Form, Listing},
    own_tools::{self, OwnTool},
    render::{self, LateTools},
    results::Results,
    tools::{required, withdrawn},
};
use crate::store::{Conversation, Delivery, HiddenRounds, Key, SeenCatalogue};

/// An optional part, whose failure a request survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Component {
    Stage,
    Embedder,
    Decider,
    State,
    Trace,
}

/// Why `tools` changed in mid-conversation by our doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum CacheBreak {
    ToolChoice,
    Append,
    Prune,
    Level,
}

#[derive(Clone)]
pub struct Plan {
    pub level: Level,
    /// `None` if the request has no tools, or they are forwarded unread.
    pub tools: Option<Tools>,
    /// What is sent of `tools`.
    pub tally: Option<Tally>,
    pub results: Results,
    /// The prices and the cache that it was decided by, and is billed by.
    pub rates: Rates,
    pub cache: Cache,
    pub client_prompt: Arc<Prompt>,
    pub marking: Marking,
    /// Whether the provider no longer has the conversation's prompt, so that changing it is free.
    pub is_cold: bool,
    pub routing: Option<Routing>,
    /// Whether this request decided `routing`, rather than an earlier one of the same turn.
    pub routed_now: bool,
    /// The optional parts that failed, so that the request goes on with more tools.
    pub failed_open: Vec<Component>,
    pub cache_breaks: Vec<CacheBreak>,
    /// `tools` as they are written: those that open the prompt, and those in the messages.
    pub(super) listing: Option<Arc<Listing>>,
    pub(super) late: LateTools,
    pub(super) client: ClientRequest,
    /// The conversation as it should be remembered.
    pub(super) conversation: Conversation,
    /// The hidden rounds of the history's replies, each with the entry at which its reply starts.
    pub(super) hidden: Vec<(usize, Arc<HiddenRounds>)>,
    /// The record of the stored response that it continues.
    pub(super) bookmarked_record: Option<Key>,
    pub(super) new_catalogue: Option<SeenCatalogue>,
}

impl Plan {
    /// The plan that forwards a request as it came.
    pub(super) fn untouched(
        client: ClientRequest,
        conversation: Conversation,
        rates: Rates,
    ) -> Plan {
        let mut cache = Cache::of(
            &client.request,
            client.account(),
            client.group.capabilities(),
            &rates,
        );
        if cache.rule == Rule::Marked && client.translation.is_some() && !client.can_take_markers()
        {
            cache.rule = Rule::Automatic;
        }
        Plan {
            rates,
            cache,
            client_prompt: Arc::default(),
            marking: Marking::default(),
            is_cold: false,
            level: Level::Off,
            tools: None,
            tally: None,
            results: Results::default(),
            routing: None,
            routed_now: false,
            failed_open: Vec::new(),
            cache_breaks: Vec::new(),
            listing: None,
            late: LateTools::default(),
            client,
            conversation,
            hidden: Vec::new(),
            bookmarked_record: None,
            new_catalogue: None,
        }
    }

    pub fn request(&self) -> &Request {
        &self.client.request
    }

    pub fn group(&self) -> &Arc<Group> {
        &self.client.group
    }

    pub fn translation(&self) -> Option<&Arc<Translation>> {
        self.client.translation.as_ref()
    }

    pub fn conversation_id(&self) -> u64 {
        self.conversation.id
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
        tools.is_some_and(|tools| is_stored || tools.has_own_tools())
    }

    /// Whether a hidden round may follow. In a thread it would be a request that the client's next
    /// one does not continue.
    pub fn can_continue(&self) -> bool {
        self.request().can_continue() && !self.request().is_in_thread()
    }

    pub fn drops_reasoning(&self) -> bool {
        self.conversation.drops_reasoning
    }

    pub(super) fn has_remedy(&self, remedy: &Remedy) -> bool {
        // Gemini may also take an open object and leave it empty, which no refusal would show.
        let is_gemini = || self.request().model().to_lowercase().contains("gemini");
        self.conversation.remedies.contains(remedy)
            || (*remedy == Remedy::NoOpenObjects && is_gemini())
    }

    /// The tools, if late ones go by the provider's own mechanism.
    pub fn defining_tools(&self) -> Option<&Tools> {
        self.tools
            .as_ref()
            .filter(|tools| tools.delivery == Delivery::Defined)
    }

    /// Whether the next round, with the tools `found` so far, has a definition of ours in its messages.
    pub fn defines_tools(&self, found: &[usize]) -> bool {
        let has_picks = !self.late.is_empty();
        self.defining_tools().is_some()
            && (has_picks || !found.is_empty() || !self.hidden.is_empty())
    }

    /// The tools that the client has taken away, and the provider does not know of.
    pub fn withdrawn(&self, tools: &Tools) -> Vec<usize> {
        withdrawn::among(tools, &self.client).into_keys().collect()
    }

    /// The `tools` that go upstream; for a text format, its lines as an array.
    pub fn tools_sent(&self) -> Json {
        let tools = match self.form() {
            Form::Native(tools) => tools.clone(),
            Form::Text(lines) => Some(lines.array().clone()),
            Form::Unchanged => self.request().catalogue().cloned(),
        };
        tools.unwrap_or(Json::literal("[]"))
    }

    /// The answer to a call to `read_result`.
    pub fn read_result(&self, arguments: &str) -> String {
        own_tools::read_result(&self.client.history, arguments, self.results.part_bytes)
    }

    pub(super) fn form(&self) -> &Form {
        let listing = self.listing.as_ref();
        listing.map_or(&Form::Unchanged, |listing| &listing.form)
    }

    /// The tools that go upstream as a block of the prompt, if that is known without reading them.
    pub(super) fn tools_block(&self) -> Option<ToolsBlock> {
        // The count of a listing leaves out some deferred tools and not others.
        let tools = self
            .tools
            .as_ref()
            .filter(|it| it.delivery != Delivery::Deferred)?;
        let listed = self.listing.as_ref()?.block();
        listed.or_else(|| Some(tools.catalogue().block()))
    }

    pub(super) fn with_tools(mut self, tools: Tools) -> Plan {
        let conversation = &self.conversation;
        let listing = render::listing(&tools, &conversation.sent_last);
        self.late = LateTools::of(&tools, &self.client.outline);
        self.tally = Some(Tally::of(&tools, &listing, self.late.tokens));
        self.listing = Some(listing);
        self.tools = Some(tools);
        self
    }

    /// The plan with tools that the model found at the end of `tools`; `None` if they need not be.
    pub fn with_found(&self, found: &[usize]) -> Option<Plan> {
        let mut tools = self.tools.clone().filter(|it| !it.describes_late_tools())?;
        let mut plan = self.clone();
        let mut is_longer = false;
        for &tool in found {
            let (client, conversation) = (&plan.client, &mut plan.conversation);
            is_longer |= !tools.offer.is_listed(tool)
                && required::append(&mut tools, tool, Reason::Searched, client, conversation);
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
                    .force(Some(&OwnTool::Call.name(tools.catalogue())));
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

    /// Whether we ask for the usage of a Chat stream whose client does not. Level `off` changes
    /// nothing, unless a holdout has to compare its costs with the others'.
    pub fn asks_for_usage(&self) -> bool {
        (self.level != Level::Off || self.conversation.trial.is_some())
            && self.request().lacks_usage()
            && !self.client.remedies.contains(&Remedy::NoUnaskedUsage)
    }

    /// The plan for an upstream that refuses that question.
    pub fn without_usage(&self) -> Plan {
        let mut plan = self.clone();
        plan.client.remedies.push(Remedy::NoUnaskedUsage);
        plan
    }

    /// The plan with the client's own cache markers; `None` if this is that plan.
    pub fn with_original_markers(&self) -> Option<Plan> {
        let mut plan = self.marking.lifetime.map(|_| self.clone())?;
        (plan.marking, plan.conversation.markers) = Default::default();
        Some(plan)
    }

    /// The plan with the client's own tools and history, for an upstream that refuses ours. `None`
    /// if this is that plan, or the model cannot take them.
    pub fn with_original_tools(&self) -> Option<Plan> {
        if !matches!(self.form(), Form::Native(Some(_))) {
            return None;
        }
        let mut plan = self.clone();
        (plan.tools, plan.tally, plan.routing, plan.level) = (None, None, None, Level::Off);
        (plan.listing, plan.late, plan.results) = Default::default();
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
            stored_history: earlier.stored_history,
            trial: earlier.trial,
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

    pub fn client(&self) -> &ClientRequest {
        &self.client
    }

    pub fn caller(&self) -> Key {
        self.client.key.identity.caller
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
