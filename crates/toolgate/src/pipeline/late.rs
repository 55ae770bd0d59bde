//! The tools that ride in the messages, so that `tools` can be the same in every conversation.

use std::collections::BTreeMap;

use toolgate_select::is_courtesy;
use toolgate_wire::{Hidden, History, Json, Role};

use super::{
    Place, Plan, Tools,
    listing::close_namespaces,
    own_tools::{late_frame, search_advice},
    side_request::is_side_request,
    tokens,
};
use crate::store::{Delivery, HiddenRounds, Layout};

/// What one user turn adds.
#[derive(Clone)]
pub(super) enum LateTools {
    /// Signatures or the advice to search, for the user's message.
    Described(String),
    /// An array of definitions, for the provider's own mechanism.
    Defined(Json),
}

/// Each turn's late tools, and the tokens of all.
pub(super) fn by_turn(tools: &Tools, plan: &Plan) -> (BTreeMap<usize, LateTools>, u32) {
    let layout = plan.conversation.opening.layout;
    let mut turns: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    if !tools.offer.is_whole && tools.delivery != Delivery::Deferred {
        for &tool in &tools.compiled.order {
            let slot = tools.offer.slots[tool];
            if slot.place == Place::Late {
                turns.entry(slot.turn).or_default().push(tool);
            }
        }
    }
    let (mut late, mut total) = (BTreeMap::new(), 0_u32);
    let advised = advised_turns(tools, plan);
    if !advised.is_empty() {
        let advice = search_advice(tools.catalogue());
        let advice_tokens = tokens(&advice);
        for turn in advised {
            total = total.saturating_add(advice_tokens);
            late.insert(turn, LateTools::Described(advice.clone()));
        }
    }
    if turns.is_empty() {
        return (late, total);
    }
    let (heading, usage) = late_frame(tools.catalogue(), tools.is_text(), layout);
    let frame_tokens = tokens(&heading) + usage.as_deref().map_or(0, tokens);
    for (turn, picks) in turns {
        let entries = picks.iter().map(|&tool| &tools.compiled.tools[tool].shrunk);
        if tools.delivery == Delivery::Defined {
            total = entries.map(|it| it.tokens).fold(total, u32::saturating_add);
            late.insert(turn, LateTools::Defined(tools.definitions(&picks)));
            continue;
        }
        let mut lines = vec![heading.as_str()];
        for (line, line_tokens) in entries.map(|it| it.signature()) {
            lines.push(line);
            total = total.saturating_add(*line_tokens);
        }
        lines.extend(usage.as_deref());
        total = total.saturating_add(frame_tokens);
        late.insert(turn, LateTools::Described(lines.join("\n")));
    }
    (late, total)
}

/// The turns that get the advice to search: those that ask for work before the model has a tool
/// of the client's. A small model follows it even after a greeting.
fn advised_turns(tools: &Tools, plan: &Plan) -> Vec<usize> {
    let is_released = plan.conversation.opening.layout == Layout::Released;
    if !tools.is_text() || !tools.searches() || is_released {
        return Vec::new();
    }
    let turns_with_tools = tools
        .offer
        .slots
        .iter()
        .filter_map(|slot| match slot.place {
            Place::Opening | Place::Appended => Some(0),
            Place::Late => Some(slot.turn),
            Place::Found | Place::Hidden => None,
        });
    let turns = &plan.client.outline.turns;
    let before_any_tool = turns_with_tools.min().unwrap_or(turns.len());
    let mut advised = Vec::new();
    for (index, turn) in turns.iter().enumerate().take(before_any_tool) {
        if !is_courtesy(&turn.query) && !is_side_request(&turn.query) {
            advised.push(index);
        }
    }
    advised
}

impl Tools {
    /// These tools as an array of the API's own definitions.
    pub fn definitions(&self, tools: &[usize]) -> Json {
        let mut definitions = Vec::new();
        for (original, entry) in tools.iter().filter_map(|&tool| self.compiled.get(tool)) {
            definitions.push((
                entry.shrunk.json.clone(),
                original.definition.namespace.as_ref(),
            ));
        }
        close_namespaces(&definitions)
    }
}

impl Plan {
    /// Puts each turn's late tools and each reply's hidden rounds into the client's history.
    pub(super) fn restore(&self, history: &mut History) {
        let turns = &self.client.outline.turns;
        let late = self.tally.iter().flat_map(|tally| &tally.late);
        let mut late = late
            .filter_map(|(turn, tools)| Some((turns[*turn].entry?, tools)))
            .rev()
            .peekable();
        // From the last to the first, so that earlier entries keep their places.
        for (reply, earlier) in self.hidden.iter().rev() {
            while let Some((entry, tools)) = late.next_if(|(entry, _)| entry > reply) {
                self.add_late_tools(history, entry, tools);
            }
            self.define_found_aside(history, *reply, earlier);
            history.restore(*reply, &self.deliverable(&earlier.hidden));
        }
        for (entry, tools) in late {
            self.add_late_tools(history, entry, tools);
        }
    }

    fn add_late_tools(&self, history: &mut History, entry: usize, tools: &LateTools) {
        match (tools, self.conversation.opening.layout) {
            (LateTools::Defined(tools), _) => history.add_tools(entry, tools),
            (LateTools::Described(text), Layout::Released) => history.append_text(entry, text),
            (LateTools::Described(text), _) => history.prepend_text(entry, text),
        }
    }

    /// A search beside real calls is answered after the client's results, and so its tools are
    /// defined there.
    fn define_found_aside(&self, history: &mut History, reply: usize, rounds: &HiddenRounds) {
        let Some(tools) = self
            .defining_tools()
            .filter(|_| !rounds.hidden.asides().is_empty())
        else {
            return;
        };
        let found: Vec<usize> = rounds
            .found
            .iter()
            .filter_map(|name| tools.catalogue().position(name))
            .collect();
        let mut entries = history.entries().iter().skip(reply);
        let results = entries.position(|entry| entry.role != Role::Assistant);
        if let Some(results) = results.filter(|_| !found.is_empty()) {
            history.add_tools(reply + results, &tools.definitions(&found));
        }
    }

    /// The tools, if late ones go by the provider's own mechanism.
    pub fn defining_tools(&self) -> Option<&Tools> {
        self.tools
            .as_ref()
            .filter(|tools| tools.delivery == Delivery::Defined)
    }

    /// Whether the next round, with the tools `found` so far, has a definition of ours in its messages.
    pub fn defines_tools(&self, found: &[usize]) -> bool {
        let has_picks = self
            .tally
            .as_ref()
            .is_some_and(|tally| !tally.late.is_empty());
        self.defining_tools().is_some()
            && (has_picks || !found.is_empty() || !self.hidden.is_empty())
    }

    /// Hidden rounds less their definitions, if the provider has since refused those.
    pub(super) fn deliverable(&self, rounds: &Hidden) -> Hidden {
        let is_native = self
            .tools
            .as_ref()
            .is_some_and(|it| it.compiled.profile.native_late_tools);
        match self.defining_tools() {
            None if is_native => rounds.without_tools(),
            _ => rounds.clone(),
        }
    }
}
