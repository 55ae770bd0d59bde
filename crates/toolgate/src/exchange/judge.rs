//! Decides what becomes of the calls that were held back from the client, and whether another round follows.

use std::sync::Arc;

use toolgate_config::Disclosure;
use toolgate_decide::{OnReply, Triage, Verdict};
use toolgate_wire::{
    Call, Interception, Json, Outcome, Round, TextCalls, ToolChoice, dialect::Schemas,
};

use super::Exchange;
use crate::{
    catalog::Catalog,
    disclosure::{self, Desk, Unwrapped},
    plan::{Reason, Tools},
    telemetry::{CacheBreak, CallCheck, Component},
};

/// After this many rounds without the client, the model has to answer.
const MAX_HIDDEN_ROUNDS: u32 = 4;

/// How many searches one round may ask for, which bounds the size of what is added to the prompt.
const MAX_SEARCHES: usize = 8;

const CALL_REQUIRED: &str = "You must answer with a <tool_call>. Make the call now.";

#[derive(Default)]
pub(super) struct Progress {
    /// The rounds spent on searches and refused calls, and those spent on repairing calls written as text.
    searches: u32,
    repairs: u32,
    pub last_request_bytes: usize,
}

pub(super) enum Next {
    Round,
    /// The reply ends, with these in place of the held calls.
    Finish(Vec<Call>),
}

enum Fate {
    Deliver(Call),
    /// We answer it ourselves.
    Answer(String),
    /// It was written wrongly, and the model is told so.
    Repair(String),
}

/// The schemas by which calls written as text get their types.
struct Typing {
    catalog: Arc<Catalog>,
    find_tools: String,
}

impl Schemas for Typing {
    fn parameters(&self, tool: &str) -> Option<&str> {
        if tool == self.find_tools {
            Some(disclosure::FIND_PARAMETERS)
        } else {
            self.catalog.tool(tool)?.parameters()
        }
    }
}

impl Exchange {
    /// Whether the model may know our own tools: from this request, or from a stored history that we cannot see.
    fn has_own_tools(&self, tools: &Tools) -> bool {
        let may_be_stored = self.plan.conversation.hides_nothing
            && tools.compiled.profile.disclosure != Disclosure::Off;
        tools.delivery.discloses || tools.delivery.bundles || may_be_stored
    }

    /// What to hold back from the client; `None` if the reply only needs to be watched.
    pub(super) fn interception(&self) -> Option<Interception> {
        let request = &self.plan.request;
        request.tools()?;
        let triage = (self.engine.config.triage.on_reply != OnReply::Ignore)
            .then(|| self.engine.triage.clone());
        let own = self
            .plan
            .tools
            .clone()
            .filter(|tools| self.has_own_tools(tools));
        let text =
            self.plan.tools.as_ref().filter(|tools| {
                tools.delivery.is_text && request.tool_choice() != ToolChoice::None
            });
        let text_calls = text.map(|tools| {
            let catalog = tools.compiled.catalog.clone();
            let typing = Typing {
                find_tools: disclosure::find_tools_name(&catalog),
                catalog,
            };
            TextCalls {
                schemas: Arc::new(typing),
                in_reasoning: self.plan.group.calls_in_reasoning,
            }
        });
        if triage.is_none() && own.is_none() && text_calls.is_none() {
            return None;
        }
        let holds = move |name: &str| {
            let is_listed = |tools: &Tools| {
                tools
                    .compiled
                    .catalog
                    .position(name)
                    .is_some_and(|tool| tools.is_native(tool))
            };
            triage.as_ref().is_some_and(|triage| triage.watches(name))
                || own.as_ref().is_some_and(|tools| !is_listed(tools))
        };
        let choice = request
            .get("tool_choice")
            .cloned()
            .unwrap_or(Json::of("auto"));
        let echoed = request
            .tools()
            .map(|tools| ("tools", tools.clone()))
            .into_iter()
            .chain([("tool_choice", choice)]);
        Some(Interception {
            holds: Arc::new(holds),
            text_calls,
            echoed: echoed.collect(),
        })
    }

    pub(super) async fn judge(&mut self, round: &Round) -> Next {
        self.record.usage = self.record.usage.plus(round.usage.unwrap_or_default());
        self.record.calls_in_reasoning += u32::from(round.call_in_reasoning);
        if round.outcome >= Outcome::Failed {
            return Next::Finish(Vec::new());
        }
        round
            .relayed
            .iter()
            .for_each(|call| self.check(call, round));
        let mut fates = Vec::new();
        let mut searches = 0;
        for call in &round.held {
            fates.push(self.fate(call, round, &mut searches).await);
        }
        let client_acts = !round.relayed.is_empty()
            || round.awaits_client
            || fates.iter().any(|it| matches!(it, Fate::Deliver(_)));
        if !client_acts && self.plan.request.can_continue() && self.go_on(round, &fates) {
            return Next::Round;
        }

        let mut delivered = Vec::new();
        for (position, (call, fate)) in (round.relayed.len()..).zip(round.held.iter().zip(fates)) {
            match fate {
                Fate::Deliver(call) => delivered.push(call),
                Fate::Repair(_) if !client_acts || !self.plan.request.can_continue() => {
                    delivered.push(if call.broken.is_some() {
                        call.clone()
                    } else {
                        call.as_text()
                    });
                }
                // The answer waits for the client's next request, where it goes beside the client's own results.
                Fate::Answer(text) | Fate::Repair(text) if client_acts => {
                    self.hidden.push_aside(position, call, &text)
                }
                _ => {}
            }
        }
        if self.plan.is_text() && !self.plan.request.allows_parallel_calls() {
            let mut choices = Vec::new();
            delivered.retain(|call| {
                !choices.contains(&call.choice()) && {
                    choices.push(call.choice());
                    true
                }
            });
        }
        Next::Finish(delivered)
    }

    /// Sets up another round in which the model gets our answers, unless it has had too many.
    fn go_on(&mut self, round: &Round, fates: &[Fate]) -> bool {
        let is_text = self.plan.is_text();
        // A native call that ran into the token limit would run into it again, and the client should know.
        if round.outcome == Outcome::Truncated && !is_text {
            return false;
        }
        let choice = self.plan.request.tool_choice();
        let lacks_call = fates.is_empty()
            && is_text
            && choice.requires_call()
            && round.outcome == Outcome::Finished;
        if fates.iter().any(|fate| matches!(fate, Fate::Answer(_)))
            && self.progress.searches < MAX_HIDDEN_ROUNDS
        {
            self.progress.searches += 1;
            if self.progress.searches == MAX_HIDDEN_ROUNDS {
                self.force_answer(&choice);
            }
        } else if (lacks_call || fates.iter().any(|fate| matches!(fate, Fate::Repair(_))))
            && self.progress.repairs < self.plan.group.broken_call_retries
        {
            self.progress.repairs += 1;
        } else {
            return false;
        }
        let answer = |(call, fate): (_, &Fate)| match fate {
            Fate::Answer(text) | Fate::Repair(text) => Some((call, text.clone())),
            Fate::Deliver(_) => None,
        };
        let answers: Vec<(&Call, String)> =
            round.held.iter().zip(fates).filter_map(answer).collect();
        if self.plan.request.stored_conversation().is_some() {
            self.hidden.keep_only_answers(&answers);
        } else {
            self.hidden.push_round(
                self.plan.request.api(),
                round,
                &answers,
                lacks_call.then_some(CALL_REQUIRED),
            );
        }
        // With no usage reported, four bytes to a token is near enough to net the savings.
        let estimate = self.progress.last_request_bytes as u64 / 4;
        self.record.hidden_tokens = self
            .record
            .hidden_tokens
            .saturating_add(round.usage.map_or(estimate, |usage| usage.input));
        self.record.hidden_rounds += 1;
        true
    }

    /// Ends the searching: the model answers in text or, if the client demands a call, calls a tool that it has found.
    fn force_answer(&mut self, choice: &ToolChoice) {
        let wrapper = self
            .plan
            .tools
            .as_ref()
            .filter(|tools| tools.has_call_tool());
        match wrapper.map(|tools| disclosure::call_tool_name(&tools.compiled.catalog)) {
            _ if !choice.requires_call() => self.plan.request.force(None),
            Some(call_tool) if *choice == ToolChoice::Required => {
                self.plan.request.force(Some(&call_tool))
            }
            _ => {}
        }
    }

    async fn fate(&mut self, call: &Call, round: &Round, searches: &mut usize) -> Fate {
        let Some(tools) = self.plan.tools.clone() else {
            return self.triage(call.clone()).await;
        };
        if let Some(why) = call.broken {
            self.check(call, round);
            return Fate::Repair(format!(
                "Error: the call was not run: {why}. Write it again, whole and as valid JSON."
            ));
        }
        let (engine, catalog, has_own) = (
            self.engine.clone(),
            &tools.compiled.catalog,
            self.has_own_tools(&tools),
        );
        let embedder = engine.embedder(&self.plan.group, &tools.compiled.profile);
        let desk = Desk {
            compiled: &tools.compiled,
            embedder,
            wraps: tools.has_call_tool(),
        };
        let opened = match catalog.position(&call.name) {
            None if has_own && call.name == disclosure::find_tools_name(catalog) => {
                Unwrapped::Search(call.arguments())
            }
            None if has_own && call.name == disclosure::call_tool_name(catalog) => {
                desk.unwrap(call)
            }
            position => direct(&desk, &tools, call, position, has_own),
        };
        match opened {
            Unwrapped::Search(_) if *searches >= MAX_SEARCHES => {
                Fate::Answer("Error: too many searches at once.".to_owned())
            }
            Unwrapped::Search(arguments) => {
                *searches += 1;
                let (answer, found) = desk.find(&arguments).await;
                self.note_found(&tools, &found);
                Fate::Answer(answer)
            }
            Unwrapped::Refused(answer, tool) => {
                let check = if tool.is_some() {
                    CallCheck::Invalid
                } else {
                    CallCheck::UnknownTool
                };
                self.record.calls.push((
                    tool.map(|tool| tools.compiled.name(tool).to_owned())
                        .unwrap_or_default(),
                    check,
                ));
                Fate::Answer(answer)
            }
            Unwrapped::Call(call) => {
                self.check(&call, round);
                match self.plan.request.tool_choice() {
                    ToolChoice::Among { names, .. }
                        if tools.delivery.is_text && !names.contains(&call.name) =>
                    {
                        Fate::Repair(format!(
                            "Error: the call was not run. Call only {}.",
                            names.join(" or ")
                        ))
                    }
                    _ => self.triage(call).await,
                }
            }
        }
    }

    fn note_found(&mut self, tools: &Tools, found: &[usize]) {
        self.found.extend(found);
        if tools.delivery.describes_late_tools() {
            return;
        }
        let appended = found
            .iter()
            .filter(|&&tool| {
                !tools.offer.is_listed(tool) && self.plan.append(tool, Reason::Searched)
            })
            .count();
        if appended > 0 {
            self.plan.respect_tool_limit();
            self.record.cache_breaks.push(CacheBreak::Append);
        }
    }

    async fn triage(&mut self, call: Call) -> Fate {
        let (triage, mode) = (&self.engine.triage, self.engine.config.triage.on_reply);
        let is_watched = mode != OnReply::Ignore && triage.watches(&call.name);
        let Some((command, folder)) = is_watched
            .then(|| Triage::command_in(&call.arguments()))
            .flatten()
        else {
            return Fate::Deliver(call);
        };
        let judgement = triage.judge(&command, folder.as_deref()).await;
        self.record.verdicts.push(judgement.verdict);
        self.record
            .failed_open
            .extend(judgement.failed().then_some(Component::Decider));
        match (mode, judgement.verdict) {
            (OnReply::Block, Verdict::Deny) => Fate::Answer(format!(
                "Error: the command was denied and not run: {}. Find a safer way, or tell the user.",
                judgement.reason
            )),
            (OnReply::Block, _) => Fate::Deliver(call),
            _ => Fate::Deliver(call.annotated(Json::of(&judgement))),
        }
    }

    /// Compares a call with the client's own definition. One that a token limit cut short is no fault of the tools.
    fn check(&mut self, call: &Call, round: &Round) {
        let Some(tools) = &self.plan.tools else {
            return;
        };
        let tool = tools.compiled.catalog.tool(&call.name);
        let check = match tool
            .filter(|tool| tool.definition.function.is_some())
            .map(|it| it.validator().check(&call.arguments()))
        {
            _ if tool.is_none() => CallCheck::UnknownTool,
            None | Some(Ok(())) => CallCheck::Valid,
            Some(Err(toolgate_compress::BadArguments::Invalid(_))) => CallCheck::Invalid,
            Some(Err(_)) if round.outcome == Outcome::Truncated => return,
            Some(Err(_)) => CallCheck::Unparsable,
        };
        self.record.calls.push((
            tool.map(|tool| tool.name().to_owned()).unwrap_or_default(),
            check,
        ));
    }
}

/// A call that names a client's tool outright. It is honoured even if the tool is hidden, though a strict tool that the
/// provider never saw has its schema enforced here.
fn direct(
    desk: &Desk,
    tools: &Tools,
    call: &Call,
    position: Option<usize>,
    has_own: bool,
) -> Unwrapped {
    let meant = position.or_else(|| match desk.resolve(&call.name).as_slice() {
        [only] if has_own => Some(*only),
        _ => None,
    });
    let Some((tool, (original, _))) =
        meant.and_then(|tool| Some((tool, tools.compiled.get(tool)?)))
    else {
        return Unwrapped::Call(call.clone());
    };
    let arguments = call.arguments();
    let needs_renaming =
        position.is_none() || (original.definition.namespace.is_some() && !tools.is_native(tool));
    match Json::parse(arguments.clone()) {
        _ if has_own && original.definition.demands_strict() && !tools.is_native(tool) => {
            desk.checked(call, tool, &arguments)
        }
        Ok(_) if needs_renaming => {
            Unwrapped::Call(disclosure::redirect(call, original, &arguments))
        }
        Err(_) if needs_renaming => desk.checked(call, tool, &arguments),
        _ => Unwrapped::Call(call.clone()),
    }
}
