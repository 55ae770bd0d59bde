//! Decides what to send upstream for a request. Planning reads the state that it is given and changes none, so the
//! command line and the dashboard can plan as the server does.

mod explain;
mod listing;
mod offer;
mod outgoing;
mod outline;
mod pin;
mod prune;
mod required;
mod retrieve;
mod select;
mod tools;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use toolgate_config::{Disclosure, Group, Level, Profile};
use toolgate_decide::Routing;
use toolgate_wire::{Definition, History, Request};

use crate::{
    catalog::{Catalog, Compiled, Source},
    disclosure,
    engine::Engine,
    state::{Conversation, Exchange, Recalled},
    telemetry::{CacheBreak, Component},
};
use retrieve::Ranker;
use select::Selector;

pub use listing::{Form, Listing};
pub use offer::{Offer, Place, Reason};
pub use outgoing::Tally;
pub use outline::Outline;
pub use pin::Levels;
pub use tools::{Delivery, StageSavings, Tools};

/// Compiling takes about ten times a catalogue's size in memory.
const MAX_CATALOG_BYTES: usize = 16 << 20;

/// A request, read and ready to be planned.
pub struct Asked {
    pub request: Request,
    pub history: History,
    pub outline: Outline,
    pub group: Arc<Group>,
    /// The catalogue, if its bytes were recognised.
    pub catalog: Option<Arc<Catalog>>,
    pub levels: Levels,
    /// The routing groups that the request's header picked.
    pub picked_groups: Option<Routing>,
}

/// What to send for a request, in this round and any hidden ones.
pub struct Plan {
    pub request: Request,
    pub group: Arc<Group>,
    pub level: Level,
    /// `None` if the request has no tools, or they are forwarded unread.
    pub tools: Option<Tools>,
    pub routing: Option<Routing>,
    /// Whether this request decided `routing`, rather than an earlier one of the same turn.
    pub routed_now: bool,
    /// The conversation as it should be remembered.
    pub conversation: Conversation,
    pub outline: Outline,
    /// The optional parts that failed, so that the request goes on with more tools.
    pub failed_open: Vec<Component>,
    pub cache_breaks: Vec<CacheBreak>,
    history: History,
    /// The hidden parts of the history's replies, each with the entry at which its reply starts.
    exchanges: Vec<(usize, Arc<Exchange>)>,
}

impl Asked {
    pub fn new(engine: &Engine, request: Request, catalog: Option<Arc<Catalog>>) -> Asked {
        let (history, group) = (
            request.history(),
            engine.config.group(&request.model()).clone(),
        );
        let outline = Outline::of(&history, None);
        // A body with two `tools` members may have been recognised by the one that does not count.
        let catalog = catalog.filter(|known| {
            request
                .tools()
                .is_some_and(|tools| tools.bytes().len() == known.raw.bytes().len())
        });
        Asked {
            request,
            history,
            outline,
            group,
            catalog,
            levels: Levels::default(),
            picked_groups: None,
        }
    }
}

impl Plan {
    /// Runs the stages, in order.
    pub async fn new(engine: &Engine, asked: Asked, recalled: &Recalled) -> Plan {
        let (catalog, levels, picked_groups) = (
            asked.catalog.clone(),
            asked.levels,
            asked.picked_groups.clone(),
        );
        let (mut plan, idle) = Plan::resume(asked, recalled);
        let earlier = recalled
            .conversation
            .as_ref()
            .and_then(|known| known.profile.clone());
        let (profile, is_new) = pin::profile(
            &plan.group,
            &plan.request.model(),
            levels,
            &plan.conversation,
        );
        plan.level = profile.level;

        // Minify, truncate, dedupe and the cache order depend on the catalogue alone.
        let Some(compiled) = plan.compile(engine, catalog, profile, is_new).await else {
            plan.exchanges.clear();
            return plan;
        };
        // Signed reasoning must meet the same prompt after a restart, so what we learnt from other requests is unused.
        let is_signed =
            plan.request.asks_for_signed_reasoning() || plan.history.has_signed_reasoning();
        let caller = (!is_signed).then_some(&*recalled.caller);
        if is_new {
            // Rivals share the settings that they are filed with.
            plan.conversation.rivals.retain(|_| {
                earlier
                    .as_ref()
                    .is_some_and(|it| it.fingerprint() == compiled.profile.fingerprint())
            });
            plan.conversation.is_level_requested = levels.requested.is_some();
            plan.pin(
                &compiled.profile,
                caller
                    .map(|caller| caller.usage.clone())
                    .unwrap_or_default(),
            );
        }
        let joined = pin::catalog(&mut plan.conversation, &compiled.catalog, caller);
        let delivery = Delivery::new(
            &compiled.profile,
            plan.group.tool_format,
            &plan.request,
            is_signed,
        );

        // Route and retrieve, then prune.
        let mut offer = Offer::whole(&compiled);
        let could_lose_calls = compiled.profile.disclosure != Disclosure::Off
            && !delivery.discloses
            && !delivery.defers;
        if !plan.conversation.hides_nothing && !could_lose_calls {
            offer = plan
                .select(engine, &compiled, delivery, picked_groups.as_ref(), &joined)
                .await;
            let (size, conversation) = (plan.history.size(), &mut plan.conversation);
            let may_prune = !is_signed && !delivery.defers && conversation.past.is_none();
            if may_prune
                && prune::consider(
                    &compiled,
                    &plan.outline,
                    size,
                    idle,
                    conversation,
                    &mut offer,
                )
            {
                plan.cache_breaks.push(CacheBreak::Prune);
            }
        }

        // Group and rewrite, as far as they gain anything; then what the client and the provider insist on.
        let is_chat_only = plan.routing.as_ref().is_some_and(Routing::no_tools);
        let discloses = delivery.discloses && offer.holds_back() && !is_chat_only;
        let defers = delivery.defers && !is_chat_only;
        let late_tools = if is_chat_only {
            toolgate_config::LateTools::Append
        } else {
            delivery.late_tools
        };
        let mut tools = Tools {
            compiled,
            offer,
            delivery: Delivery {
                discloses,
                defers,
                late_tools,
                ..delivery
            },
        };
        if tools.delivery.bundles {
            let listing = tools.listing(&plan.conversation.sent_last);
            tools.delivery.bundles = listing.tokens - listing.own_tokens < tools.listed_tokens();
        }
        plan.tools = Some(tools);
        let choice = plan.request.tool_choice();
        if plan.list_required(&choice) && plan.outline.reply_count > 0 {
            plan.cache_breaks.push(CacheBreak::ToolChoice);
        }
        if let Some(tools) = &mut plan.tools {
            tools.delivery.discloses |=
                delivery.discloses && tools.compiled.is_over_tool_limit() && !is_chat_only;
        }
        plan.respect_tool_limit();
        plan.drop_orphaned_exchanges();
        plan
    }

    /// Whether the request has tools, and the model reads them as text.
    pub fn is_text(&self) -> bool {
        self.tools
            .as_ref()
            .is_some_and(|tools| tools.delivery.is_text)
    }

    /// Rounds that call our own tools must not show a model tools that this request lacks.
    fn drop_orphaned_exchanges(&mut self) {
        let Some(tools) = self
            .tools
            .as_ref()
            .filter(|it| !self.exchanges.is_empty() && it.own_tool_count() == 0)
        else {
            return;
        };
        let catalog = &tools.compiled.catalog;
        let own = [
            disclosure::find_tools_name(catalog),
            disclosure::call_tool_name(catalog),
        ];
        self.exchanges
            .retain(|(_, exchange)| !exchange.hidden.calls_any(catalog.api, &own));
    }

    /// Takes up a request's conversation, and says how long that has been idle.
    fn resume(asked: Asked, recalled: &Recalled) -> (Plan, Option<Duration>) {
        let Asked {
            request,
            history,
            mut outline,
            group,
            ..
        } = asked;
        let is_stored = request.has_stored_history();
        let known = recalled.conversation.as_deref();
        let mut conversation = match known {
            Some(known) if is_stored => known.clone(),
            Some(known) => match outline.replies.first() {
                Some(first) => known.resumed(|mark| first.fit(&history, mark)),
                None => known.succeeded(),
            },
            None => Conversation {
                hides_nothing: is_stored,
                ..Conversation::default()
            },
        };
        if conversation.past.is_some() {
            outline = Outline::of(&history, conversation.past.as_deref());
        }
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis() as u64;
        let before = std::mem::replace(&mut conversation.last_request, now);
        let hidden = |reply: &outline::Reply| {
            conversation
                .exchange(reply.anchor, |mark| reply.fit(&history, mark))
                .cloned()
        };
        let exchanges = outline
            .replies
            .iter()
            .filter_map(|reply| Some((reply.entry, hidden(reply)?)))
            .collect();
        let plan = Plan {
            request,
            group,
            level: Level::Off,
            tools: None,
            routing: None,
            routed_now: false,
            conversation,
            outline,
            failed_open: Vec::new(),
            cache_breaks: Vec::new(),
            history,
            exchanges,
        };
        (
            plan,
            (before > 0).then(|| Duration::from_millis(now.saturating_sub(before))),
        )
    }

    async fn compile(
        &mut self,
        engine: &Engine,
        catalog: Option<Arc<Catalog>>,
        profile: Arc<Profile>,
        is_new: bool,
    ) -> Option<Arc<Compiled>> {
        let tools = self.request.tools()?;
        let (api, limit) = (self.request.api(), engine.config.server.max_tools);
        let count = || {
            catalog.as_ref().map_or_else(
                || Definition::count(api, tools, limit + 1),
                |known| known.tools.len(),
            )
        };
        if tools.bytes().len() > MAX_CATALOG_BYTES || count() > limit {
            tracing::warn!(
                "the tools are forwarded as they came: they are over 16 MiB or server.max_tools ({limit})"
            );
            self.failed_open.push(Component::Stage);
            return None;
        }
        let source = catalog.map_or_else(|| Source::Unread(api, tools.clone()), Source::Known);
        let mut compiled = engine.compile(&self.group, source, &profile).await;
        if let Some(plain) = compiled
            .clone()
            .filter(|_| is_new && profile.written_descriptions)
        {
            let written = engine.written_profile(&self.group, &plain);
            compiled = engine
                .compile(&self.group, Source::Known(plain.catalog.clone()), &written)
                .await;
        }
        if compiled
            .as_ref()
            .is_none_or(|compiled| compiled.has_problems())
        {
            self.failed_open.push(Component::Stage);
        }
        compiled
    }

    /// Starts the conversation's selection afresh under `profile`.
    fn pin(&mut self, profile: &Arc<Profile>, usage: Arc<std::collections::BTreeMap<String, u32>>) {
        if self.conversation.profile.replace(profile.clone()).is_some() {
            self.cache_breaks.push(CacheBreak::Level);
            // Late tools that the provider has stored cannot be taken back or added to.
            self.conversation.hides_nothing |= self.conversation.past.is_some();
            self.conversation.exchanges.clear();
            self.exchanges.clear();
        }
        (self.conversation.usage, self.conversation.pruning) = (usage, None);
        self.conversation.turns.clear();
    }

    async fn select(
        &mut self,
        engine: &Engine,
        compiled: &Compiled,
        delivery: Delivery,
        picked_groups: Option<&Routing>,
        joined: &[usize],
    ) -> Offer {
        let ranker = Ranker::new(
            compiled,
            engine.embedder(&self.group, &compiled.profile),
            &self.conversation.usage,
        );
        let has_record = self.conversation.pruning.is_some() || !self.conversation.turns.is_empty();
        if ranker.is_none() && engine.router.is_none() && !has_record {
            return Offer::whole(compiled);
        }
        let found = self
            .exchanges
            .iter()
            .flat_map(|(_, exchange)| &exchange.found);
        let found: Vec<usize> = found
            .filter_map(|name| compiled.catalog.position(name))
            .collect();
        let router = engine.router.as_deref();
        let (outline, late_tools) = (&self.outline, delivery.late_tools);
        let selector = Selector {
            compiled,
            outline,
            router,
            picked_groups,
            ranker,
            late_tools,
            joined,
            found: &found,
        };
        let mut selected = selector.run(&mut self.conversation).await;

        let current = self.outline.turns.len() - 1;
        for &tool in found.iter().filter(|_| delivery.describes_late_tools()) {
            selected
                .offer
                .add(tool, Place::Found, current, Reason::Searched, None);
        }
        let grew = selected
            .offer
            .offered()
            .any(|(_, slot)| slot.place == Place::Appended && slot.turn == current);
        self.cache_breaks
            .extend((grew && selected.is_new_turn).then_some(CacheBreak::Append));
        self.failed_open
            .extend(selected.embedder_failed.then_some(Component::Embedder));
        self.routed_now = selected.is_new_turn;
        self.routing = selected.routing;
        if self.routed_now && self.routing.as_ref().is_some_and(Routing::failed) {
            self.failed_open.push(Component::Decider);
        }
        selected.offer.is_whole =
            !selected.offer.holds_back() && selected.offer.appended.is_empty();
        selected.offer
    }

    /// Falls back to the client's own tools and history, for an upstream that refuses ours. Returns false if that is
    /// what was sent already, or the model cannot take them.
    pub fn use_originals(&mut self, sent: &Tally) -> bool {
        if !matches!(sent.listing.form, Form::Native(Some(_))) {
            return false;
        }
        (self.tools, self.routing, self.level) = (None, None, Level::Off);
        self.exchanges.clear();
        // The upstream would refuse the next request's tools as well.
        let profile = Some(self.group.profile(&self.request.model(), Level::Off, false));
        let past = self.conversation.past.take();
        self.conversation = Conversation {
            profile,
            past,
            hides_nothing: true,
            ..Conversation::default()
        };
        true
    }

    /// Lets go of the buffer that the request came in, most of which is a catalogue that the cache already holds.
    pub fn release_body(&mut self) {
        if let Some(catalog) = self.tools.as_ref().map(|tools| &tools.compiled.catalog)
            && self.history.size() < catalog.raw.bytes().len()
        {
            self.request.detach(&catalog.raw);
            self.history = self.request.history();
        }
    }
}
