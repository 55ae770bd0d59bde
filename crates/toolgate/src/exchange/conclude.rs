//! What is remembered and learnt from an exchange.

use std::sync::Arc;

use axum::http::StatusCode;
use toolgate_config::Level;
use toolgate_wire::{Call, Outcome, Round};

use super::{Exchange, refusal};
use crate::{
    feedback::Sample,
    plan::{Place, Reason},
    state::{self, Mark, Past},
    telemetry::CallCheck,
};

impl Exchange {
    /// Stores the conversation if it has changed. One that continues a stored response is filed under the next
    /// response's id instead, so that the client can branch from the old one again.
    pub(super) fn remember(&mut self) {
        let is_worth_keeping = self.plan.conversation.profile.is_some()
            && self.plan.request.previous_response().is_none();
        if std::mem::take(&mut self.is_unsaved) && is_worth_keeping {
            self.record
                .gateway
                .store
                .keep_soon(self.route.conversation, self.plan.conversation.clone());
        }
    }

    /// Runs before the client hears the end of the reply, since its next request may follow at once.
    pub(super) async fn conclude(
        &mut self,
        reply_id: Option<String>,
        last: &Round,
        delivered: &[Call],
    ) {
        if last.outcome >= Outcome::Failed {
            return;
        }
        let calls: Vec<&Call> = last
            .relayed
            .iter()
            .chain(delivered)
            .filter(|call| call.broken.is_none())
            .collect();
        let made_bad_call = self
            .record
            .calls
            .iter()
            .any(|(_, check)| *check != CallCheck::Valid);
        self.give_feedback(made_bad_call);
        self.count_usage(&calls);
        self.is_unsaved |=
            std::mem::replace(&mut self.plan.conversation.made_bad_call, made_bad_call)
                != made_bad_call;

        let hidden = std::mem::take(&mut self.hidden);
        let open_answers = hidden.asides();
        let found = self.note_loaded_tools();
        let mark = Mark {
            first_call: calls.first().map(|call| call.id.clone()),
            last_words: last.last_words(),
        };
        if self.plan.outline.reply_count == 0 && !self.plan.conversation.turns.is_empty() {
            (self.plan.conversation.first_reply, self.is_unsaved) = (Some(mark.clone()), true);
        }
        let exchange = state::Exchange {
            anchor: self.plan.outline.end,
            mark,
            hidden,
            found,
        };
        self.is_unsaved |= !self.plan.request.has_stored_history()
            && self.plan.conversation.add_exchange(exchange);

        let Some(id) = reply_id.filter(|_| self.plan.request.is_stored()) else {
            self.remember();
            return self.record.gateway.store.settle().await;
        };
        let names: Vec<String> = calls.iter().map(|call| call.name.clone()).collect();
        let upstream_id = last.id.clone().filter(|last| *last != id);
        let past = Some(Arc::new(Past {
            upstream_id,
            open_answers,
            ..self.plan.outline.to_past(&names)
        }));
        if self.plan.request.stored_conversation().is_some() {
            (self.plan.conversation.past, self.is_unsaved) = (past.clone(), true);
        }
        self.remember();
        // The provider holds the hidden rounds of a stored response.
        let stored = state::Conversation {
            past,
            exchanges: Vec::new(),
            rivals: Vec::new(),
            ..self.plan.conversation.clone()
        };
        self.record
            .gateway
            .store
            .keep(self.route.identity.stored(&id), stored)
            .await;
    }

    pub(super) fn conclude_refused(&mut self, status: StatusCode, body: &[u8]) {
        if refusal::is_about_definitions(status, body) {
            self.give_feedback(true);
        }
    }

    /// Shows the tools that searches loaded in the request's record, and returns their names.
    fn note_loaded_tools(&mut self) -> Vec<String> {
        let Some((tools, _)) = &mut self.record.tools else {
            return Vec::new();
        };
        self.is_unsaved |= !self.found.is_empty();
        for &tool in &self.found {
            tools.offer.add(
                tool,
                Place::Found,
                self.plan.outline.turns.len() - 1,
                Reason::Searched,
                None,
            );
        }
        self.found
            .iter()
            .map(|&tool| tools.compiled.name(tool).to_owned())
            .collect()
    }

    fn count_usage(&self, calls: &[&Call]) {
        let Some(catalog) = self
            .plan
            .tools
            .as_ref()
            .map(|tools| &tools.compiled.catalog)
        else {
            return;
        };
        let names: Vec<&str> = calls
            .iter()
            .filter_map(|call| catalog.tool(&call.name))
            .map(|tool| tool.name())
            .collect();
        if !names.is_empty() {
            let store = &self.record.gateway.store;
            store.update_caller(self.route.identity.caller, |caller| {
                names.iter().for_each(|name| caller.count_call(name))
            });
        }
    }

    pub(super) fn give_feedback(&self, is_error: bool) {
        let (gateway, group, level) = (&self.record.gateway, &self.plan.group, self.record.level);
        if self.record.tools.is_none() || level == Level::Off || self.route.is_level_requested {
            return;
        }
        let sample = Sample {
            configured: group.level(&self.plan.request.model()),
            level,
            is_error,
        };
        if let Some(adjustment) = gateway.feedback.observe(group, &sample) {
            gateway
                .telemetry
                .metrics
                .count_adjustment(group, adjustment);
        }
    }
}
