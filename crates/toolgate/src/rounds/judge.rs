//! Decides what becomes of the calls that were held back, and whether another round follows.

use std::{collections::HashSet, sync::Arc};

use toolgate_config::decisions::OnReply;
use toolgate_mend::Repair;
use toolgate_triage::{Triage, Verdict};
use toolgate_wire::{Call, Ending, Interception, Json, Round, ToolChoice};

use super::{Outcome, Rounds, checks::note_refusal, mend::Mender, reading, reminder, retry::Retry};
use crate::pipeline::{
    Component, Plan, Tools, holds_stub,
    own_tools::{self, Guesses, Meaning, OwnTool},
    render,
};

/// After this many rounds without the client, the model has to answer.
const MAX_HIDDEN_ROUNDS: u32 = 4;

/// A large result comes in many parts, so this many rounds of reading do not count among them.
const FREE_READING_ROUNDS: u32 = 8;

/// How many searches one round may ask for, which bounds the size of what is added to the prompt.
const MAX_SEARCHES: usize = 8;
const MAX_READS: usize = 32;

/// The answer to a sound call beside a refused one, which it may depend on.
const NOT_RUN: &str =
    "Not run, since another call of this turn was refused. Make this one again too.";

pub(super) enum Next {
    Round,
    /// The model got a call wrong, and tries again.
    Attempt(Retry),
    /// The reply ends, with these in place of the held calls.
    Finish(Vec<Call>),
}

/// What is done with a held call.
enum Handling {
    Deliver(Call),
    /// We answer it ourselves.
    Answer(String),
    /// It was written wrongly, and the model is told so. If it cannot be, the client gets the call.
    Repair(String, Call),
}

impl Rounds {
    /// What to hold back from the client; `None` if the reply only needs to be watched.
    pub(super) fn interception(&self) -> Option<Interception> {
        let (plan, request) = (self.plan.clone(), self.plan.request());
        let triage = self.triage().cloned();
        let text_calls = reading::text_calls(&plan);
        let answers_own_tools = plan.answers_own_tools();
        if triage.is_none() && !answers_own_tools && text_calls.is_none() {
            return None;
        }
        let mends = plan.group().mends();
        if request.catalogue().is_none() && !mends {
            return None;
        }
        let owes_call = reminder::owes_call(&plan);
        let choice = request
            .get("tool_choice")
            .cloned()
            .unwrap_or(Json::of("auto"));
        let tools = request.tools().cloned().unwrap_or(Json::literal("[]"));
        let echoed = vec![("tools", tools), ("tool_choice", choice)];
        let sums_usage = plan
            .tools
            .as_ref()
            .is_some_and(|it| it.compiled.profile.sums_usage);
        let holds = move |name: &str| {
            if mends {
                return true;
            }
            let is_watched = triage.as_ref().is_some_and(|triage| triage.watches(name));
            let is_listed = plan.tools.as_ref().is_some_and(|tools| tools.lists(name));
            // Any call may have a stub in it, in place of a file's text.
            is_watched || (answers_own_tools && !is_listed) || plan.results.boundary.is_some()
        };
        Some(Interception {
            holds: Arc::new(holds),
            text_calls,
            owes_call,
            // A call that triage has judged goes out as it was read.
            may_be_verbatim: self.triage().is_none(),
            echoed,
            sums_usage,
        })
    }

    fn triage(&self) -> Option<&Arc<Triage>> {
        let judges_replies = self.route.config.triage.on_reply != OnReply::Ignore;
        judges_replies.then_some(&self.route.triage)
    }

    pub(super) async fn judge(&mut self, round: &Round, outcome: &mut Outcome) -> Next {
        outcome.usage = outcome.usage.plus(round.usage.unwrap_or_default());
        outcome.calls_in_reasoning += u32::from(round.call_in_reasoning);
        if round.ending >= Ending::Failed {
            return Next::Finish(Vec::new());
        }
        let in_text = round.repairs.iter().map(|kind| (*kind, String::new()));
        outcome.repairs.extend(in_text);
        let said_before = self.replied.text.clone();
        if let Some(text) = round.text() {
            self.replied.text.get_or_insert_default().push_str(&text);
        }
        for call in &round.relayed {
            self.check(call, round, outcome);
        }
        let (mut handlings, mut searches) = (Vec::new(), 0);
        // A search may lengthen the plan, but the model wrote all these calls under this one.
        let plan = self.plan.clone();
        for call in &round.held {
            let handling = self.handle(&plan, call, round, &mut searches, outcome);
            handlings.push(handling.await);
        }
        let has = |is_it: fn(&Handling) -> bool| handlings.iter().any(is_it);
        let is_answered = has(|it| matches!(it, Handling::Answer(_)));
        let is_committed = !round.relayed.is_empty() || round.awaits_client;
        let client_acts = is_committed || has(|it| matches!(it, Handling::Deliver(_)));
        let refuses_all = has(|it| matches!(it, Handling::Repair(..)))
            && plan.group().mends()
            && !is_committed
            && round.ending == Ending::Finished;
        let (hidden, hidden_tokens) = (self.replied.hidden.clone(), outcome.hidden_tokens);
        let may_go_on = plan.can_continue() && (refuses_all || !client_acts);
        if may_go_on && self.go_on(round, &handlings, outcome) {
            self.plan = Arc::new(self.plan.following(round));
            if is_answered {
                return Next::Round;
            }
            let calls = handlings.into_iter().filter_map(|it| match it {
                Handling::Deliver(call) | Handling::Repair(_, call) => Some(call),
                Handling::Answer(_) => None,
            });
            return Next::Attempt(Retry {
                calls: self.allowed(calls.collect()),
                hidden,
                text: said_before,
                hidden_tokens,
            });
        }
        Next::Finish(self.delivered(round, handlings, is_committed))
    }

    /// The calls with which the reply ends. `is_committed` says that the client has others already.
    fn delivered(
        &mut self,
        round: &Round,
        handlings: Vec<Handling>,
        is_committed: bool,
    ) -> Vec<Call> {
        let is_call = |it: &Handling| match it {
            Handling::Deliver(call) | Handling::Repair(_, call) => call.broken.is_none(),
            Handling::Answer(_) => false,
        };
        let client_acts = is_committed || handlings.iter().any(is_call);
        let can_answer_later = client_acts && self.plan.can_continue();
        let mut delivered = Vec::new();
        let positions = round.relayed.len()..;
        for (position, (call, handling)) in positions.zip(round.held.iter().zip(handlings)) {
            match handling {
                Handling::Deliver(call) => delivered.push(call),
                Handling::Repair(_, call) if call.broken.is_none() || !can_answer_later => {
                    delivered.push(call);
                }
                // The answer waits for the client's next request, to go beside its own results.
                Handling::Answer(text) | Handling::Repair(text, _) if client_acts => {
                    self.hidden().push_aside(position, call, &text);
                }
                _ => {}
            }
        }
        self.allowed(delivered)
    }

    /// No server holds a model in a text format to one call.
    fn allowed(&self, mut delivered: Vec<Call>) -> Vec<Call> {
        if self.plan.is_text() && !self.plan.request().allows_parallel_calls() {
            let mut choices = HashSet::new();
            delivered.retain(|call| choices.insert(call.choice()));
        }
        delivered
    }

    /// Sets up another round in which the model gets our answers, unless it has had too many.
    fn go_on(&mut self, round: &Round, handlings: &[Handling], outcome: &mut Outcome) -> bool {
        let plan = self.plan.clone();
        // A native call that ran into the token limit would again, and the client should know.
        if round.ending == Ending::Truncated && !plan.is_text() {
            return false;
        }
        let reminder = || reminder::for_missing_call(&plan, round);
        let (lack, reminder) = handlings.is_empty().then(reminder).flatten().unzip();
        let lacks_call = reminder.is_some();
        let answers_some = handlings.iter().any(|it| matches!(it, Handling::Answer(_)));
        let repairs_some = handlings
            .iter()
            .any(|it| matches!(it, Handling::Repair(..)));
        let reader = plan
            .tools
            .as_ref()
            .map(|it| OwnTool::Read.name(it.catalogue()));
        let only_reads = round
            .held
            .iter()
            .all(|call| Some(&call.name) == reader.as_ref());
        let may_answer = answers_some && self.searches < MAX_HIDDEN_ROUNDS;
        if may_answer && only_reads && self.reads < FREE_READING_ROUNDS {
            self.reads += 1;
        } else if may_answer {
            self.searches += 1;
            if self.searches == MAX_HIDDEN_ROUNDS {
                self.plan = Arc::new(plan.with_forced_answer());
            }
        } else if (lacks_call || repairs_some) && self.repairs < plan.group().broken_call_retries {
            self.repairs += 1;
        } else {
            return false;
        }
        outcome
            .repairs
            .extend(lack.map(|kind| (kind, String::new())));
        let mut answers = Vec::new();
        for (call, handling) in round.held.iter().zip(handlings) {
            let answer = match handling {
                Handling::Deliver(_) => NOT_RUN,
                Handling::Answer(text) => text,
                Handling::Repair(text, call) => {
                    let tool = plan
                        .tools
                        .as_ref()
                        .and_then(|it| it.catalogue().tool(&call.name));
                    let tool = tool.map_or("", |it| it.name()).to_owned();
                    outcome.repairs.push((Repair::RefusedCall, tool));
                    text
                }
            };
            answers.push((call, answer.to_owned()));
        }
        let has_new_tools = self.replied.found.len() > self.defined;
        let remark = if lacks_call {
            reminder
        } else if self.searches == MAX_HIDDEN_ROUNDS {
            // Some servers refuse a turn of the user's right after a result.
            if let Some((_, answer)) = answers.last_mut() {
                *answer = format!("{answer}\n\n{}", reminder::after_last_round(&plan));
            }
            None
        } else if has_new_tools || repairs_some {
            reminder::after_answers(&plan, round)
        } else {
            None
        };
        if plan.request().stored_conversation().is_some() {
            self.hidden().keep_only_answers(&answers);
        } else {
            self.hidden()
                .push_round(plan.request().api(), round, &answers, remark.as_deref());
        }
        let found =
            &self.replied.found[std::mem::replace(&mut self.defined, self.replied.found.len())..];
        if let Some(tools) = plan.defining_tools().filter(|_| !found.is_empty()) {
            self.replied
                .hidden
                .push_tools(plan.request().api(), &render::definitions(tools, found));
        }
        let estimate = self.prompt.tokens().into();
        let input = round.usage.map_or(estimate, |usage| usage.input);
        outcome.hidden_tokens = outcome.hidden_tokens.saturating_add(input);
        outcome.hidden_rounds += 1;
        true
    }

    async fn handle(
        &mut self,
        plan: &Plan,
        call: &Call,
        round: &Round,
        searches: &mut usize,
        outcome: &mut Outcome,
    ) -> Handling {
        let Some(tools) = plan.tools.as_ref().filter(|_| !call.is_to_toolset()) else {
            return self.triaged(call.clone(), outcome).await;
        };
        if let Some(why) = call.broken {
            self.check(call, round, outcome);
            let advice = "Write it again, whole and as valid JSON.";
            let answer = format!("Error: the call was not run: {why}. {advice}");
            return Handling::Repair(answer, call.clone());
        }
        let mended = Mender::of(plan).map(|it| it.mend(call, &mut outcome.repairs));
        let call = mended.as_ref().unwrap_or(call);
        let meaning = if plan.answers_own_tools() {
            own_tools::meaning(tools, call, self.guesses(tools, round))
        } else {
            own_tools::as_listed(tools, call)
        };
        let withdrawn = plan.withdrawn(tools);
        let meant = match &meaning {
            Meaning::Call(call) => tools.catalogue().position(&call.name),
            Meaning::Refused(_, tool) => *tool,
            Meaning::Guess(guess) => guess.tool,
            Meaning::Search(_) | Meaning::Read(_) => None,
        };
        if let Some(tool) = meant.filter(|tool| withdrawn.contains(tool)) {
            return Handling::Answer(own_tools::unavailable(tools, tool));
        }
        match meaning {
            Meaning::Search(_) if *searches >= MAX_SEARCHES => {
                Handling::Answer("Error: too many searches at once.".to_owned())
            }
            Meaning::Read(_) if round.held.len() > MAX_READS => {
                Handling::Answer(format!("Error: read at most {MAX_READS} results at once."))
            }
            Meaning::Read(arguments) => {
                outcome.results_read += 1;
                Handling::Answer(plan.read_result(&arguments))
            }
            Meaning::Guess(mut guess) => {
                if let Some(fault) = &guess.fault {
                    note_refusal(outcome, tools, guess.tool, fault);
                }
                // A definition that the round already brings is not given twice.
                let given = &self.replied.found[self.defined..];
                guess.closest.retain(|tool| !given.contains(tool));
                if guess.closest.is_empty() || *searches >= MAX_SEARCHES {
                    return Handling::Answer(guess.refusal());
                }
                *searches += 1;
                let result = own_tools::correct(tools, guess, &withdrawn);
                Handling::Answer(self.note_search(result, outcome))
            }
            Meaning::Search(arguments) => {
                *searches += 1;
                let result = own_tools::find(tools, &arguments, &withdrawn).await;
                Handling::Answer(self.note_search(result, outcome))
            }
            Meaning::Refused(answer, tool) => {
                let fault = answer.lines().next().unwrap_or_default();
                note_refusal(outcome, tools, tool, fault.trim_start_matches("Error: "));
                Handling::Answer(answer)
            }
            Meaning::Call(call)
                if plan.results.boundary.is_some() && holds_stub(&call.arguments()) =>
            {
                Handling::Answer(
                    "Error: the call was not run, since it has the mark of a cleared text. \
                     Write its arguments out in full."
                        .to_owned(),
                )
            }
            Meaning::Call(call) => {
                self.check(&call, round, outcome);
                self.handle_meant(plan, call, outcome).await
            }
        }
    }

    /// A call that is for the client, if it is one that the client takes.
    async fn handle_meant(&self, plan: &Plan, call: Call, outcome: &mut Outcome) -> Handling {
        let not_allowed = match plan.request().tool_choice() {
            ToolChoice::Among { names, .. } if !names.is_empty() && !names.contains(&call.name) => {
                let names = names.join(" or ");
                Some(format!("Error: the call was not run. Call only {names}."))
            }
            _ => None,
        };
        if let Some(answer) = not_allowed.clone().filter(|_| plan.is_text()) {
            return Handling::Repair(answer, call.as_text());
        }
        let refusal = Mender::of(plan).and_then(|it| not_allowed.or_else(|| it.refusal(&call)));
        match (self.triaged(call, outcome).await, refusal) {
            (Handling::Deliver(call), Some(answer)) => Handling::Repair(answer, call),
            (handling, _) => handling,
        }
    }

    /// A guess is worth answering only if a round follows in which the model may still call.
    fn guesses(&self, tools: &Tools, round: &Round) -> Guesses<'_> {
        let has_round = self.plan.can_continue() && self.searches + 1 < MAX_HIDDEN_ROUNDS;
        Guesses {
            found: &self.replied.found[..self.defined],
            has_round: has_round && tools.searches() && round.ending != Ending::Truncated,
        }
    }

    fn note_search(
        &mut self,
        (answer, found): (String, Vec<usize>),
        outcome: &mut Outcome,
    ) -> String {
        if let Some(longer) = self.plan.with_found(&found) {
            self.plan = outcome.plan.insert(Arc::new(longer)).clone();
        }
        self.replied.found.extend(found);
        answer
    }

    async fn triaged(&self, call: Call, outcome: &mut Outcome) -> Handling {
        let Some(triage) = self.triage().filter(|triage| triage.watches(&call.name)) else {
            return Handling::Deliver(call);
        };
        let Some((command, folder)) = Triage::command_in(&call.arguments()) else {
            return Handling::Deliver(call);
        };
        let judgement = triage.judge(&command, folder.as_deref()).await;
        let judgement = judgement.for_call(&call.arguments());
        outcome.verdicts.push(judgement.verdict);
        if judgement.failed() {
            outcome.failed_open.push(Component::Decider);
        }
        match (self.route.config.triage.on_reply, judgement.verdict) {
            (OnReply::Block, Verdict::Deny) => Handling::Answer(format!(
                "Error: the command was denied and not run: {}. \
                 Find a safer way, or tell the user.",
                judgement.reason
            )),
            (OnReply::Block, _) => Handling::Deliver(call),
            _ => Handling::Deliver(call.annotated(Json::of(&judgement))),
        }
    }
}
