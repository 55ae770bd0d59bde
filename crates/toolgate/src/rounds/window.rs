//! Keeps each round within the model's window, and learns what that is.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use toolgate_wire::{Failure, Refusal, Reply, Round};

use super::{Outcome, RemedyKind, Rounds, Route, Whole};
use crate::{
    pipeline::{Count, Plan, fit},
    probe::Probe,
    store::{KnownWindow, Window},
};

/// A request waits no longer than this for a server's list of models.
const PATIENCE: Duration = Duration::from_secs(2);

/// Each costs a request, and takes off a quarter or more.
const MAX_CUTS: usize = 8;

impl Route {
    /// What the server says of the window of `plan`'s model. `None` if it may say more later.
    pub async fn ask_window(&self, plan: &Plan) -> Option<KnownWindow> {
        let request = plan.request();
        let probe = Probe::beside(&self.clients, &self.provider, &self.target, request.api());
        let asking = async {
            let server = probe.describe().await.ok()?;
            let tokens = probe.context(&server, &request.model()).await;
            Some((tokens, server.is_ollama))
        };
        let answer = tokio::time::timeout(PATIENCE, asking).await.ok().flatten();
        let (tokens, is_ollama) = answer.unwrap_or_default();
        let window = tokens.map(|tokens| Window {
            tokens: u32::try_from(tokens).unwrap_or(u32::MAX),
            is_guess: false,
        });
        // Ollama says only once a request has had the model loaded.
        (window.is_some() || !is_ollama).then(|| KnownWindow::new(window))
    }
}

/// Whether an error's own words say that the context is full.
fn is_plainly_full(error: &Whole) -> bool {
    let failure = Failure::read(error.status.as_u16(), &error.body);
    matches!(failure.refusal(), Refusal::FullContext { .. })
}

impl Rounds {
    /// Cuts the history if the next round would not fit.
    pub(super) async fn fit(&mut self, outcome: &mut Outcome) {
        let plan = self.plan.clone();
        if !self.fit_from(&plan, outcome).await {
            // It may fit only because a part that was read gives way to the next.
            self.replied.hidden = fit::answered(&plan, &self.replied.hidden);
        }
    }

    async fn fit_from(&mut self, plan: &Plan, outcome: &mut Outcome) -> bool {
        // A reply that has begun to be relayed would not hold back a call to `read_result`.
        if self.remedies.has_begun() && plan.tools.is_some() && !plan.answers_own_tools() {
            return false;
        }
        let Some(fitted) = Box::pin(fit::run(plan, &self.replied.hidden)).await else {
            return false;
        };
        self.replied.hidden = fit::answered(&fitted, &self.replied.hidden);
        self.follow(fitted, outcome);
        true
    }

    /// Asks for the window of a large request that was refused, since it may explain that.
    pub(super) async fn find_window(&mut self, outcome: &mut Outcome) {
        let plan = &self.plan;
        if plan.translation().is_some()
            && plan.lacks_window()
            && let Some(known) = Box::pin(self.route.ask_window(plan)).await
        {
            outcome.window = Some(known);
            self.plan = Arc::new(plan.knowing(known));
        }
    }

    /// Cuts deeper after a refusal that is, or may be, of the prompt's size. Returns whether it did.
    /// `error` is the refusal as it came.
    pub(super) async fn cut_deeper(
        &mut self,
        refusal: &Refusal,
        error: Option<&Whole>,
        outcome: &mut Outcome,
    ) -> bool {
        let (counted, limit) = match refusal {
            Refusal::FullContext { prompt, limit } => (*prompt, *limit),
            // A window that is known has had its say in the reading of the refusal.
            Refusal::Unplaced if self.plan.window().is_none_or(|it| it.is_guess) => (None, None),
            _ => return false,
        };
        let cuts = outcome
            .retries
            .iter()
            .filter(|it| **it == RemedyKind::DeeperCut);
        if !self.plan.fits() || cuts.count() >= MAX_CUTS {
            return false;
        }
        let plan = self.plan.refused(&self.prompt, counted, limit);
        let known = plan.client().known_window;
        // A number in other words may be any limit, until a cut to it has helped.
        if limit.is_some() && error.is_none_or(is_plainly_full) {
            outcome.window = known;
        }
        if !self.fit_from(&plan, outcome).await {
            return false;
        }
        // It counts once the cut has got the request through.
        self.unproven_window = known;
        outcome.retries.push(RemedyKind::DeeperCut);
        true
    }

    /// Our own refusal of a prompt that is over the window though nothing more can go.
    pub(super) fn too_long(&self) -> Option<Whole> {
        let window = self.plan.exceeded_window(&self.prompt)?;
        let mut whole = Whole {
            status: StatusCode::BAD_REQUEST,
            headers: HeaderMap::new(),
            body: Default::default(),
        };
        self.say_too_long(&mut whole, window.into());
        Some(whole)
    }

    /// Puts a refusal of the prompt's size into the words on which agents compact, if only our
    /// count shows what it is, or it comes from a server that has others than the client's API.
    pub(super) fn reword(&self, refusal: &Refusal, whole: &mut Whole) {
        let Refusal::FullContext { limit, .. } = refusal else {
            return;
        };
        let plan = &self.plan;
        let failure = Failure::read(whole.status.as_u16(), &whole.body);
        let is_ours_to_word = plan.translation().is_some() || (plan.fits() && !plan.is_hosted());
        match limit {
            _ if !is_ours_to_word => {}
            Some(limit) if !is_plainly_full(whole) => self.say_too_long(whole, *limit),
            _ if plan.translation().is_none() => self.say(whole, &failure),
            _ => {}
        }
    }

    fn say_too_long(&self, whole: &mut Whole, window: u64) {
        let size = self.plan.estimate(&self.prompt).into();
        self.say(whole, &Failure::too_long(size, window));
    }

    fn say(&self, whole: &mut Whole, failure: &Failure) {
        whole.status = StatusCode::BAD_REQUEST;
        whole.body = failure.body(self.plan.request().api()).bytes().clone();
        whole.headers.remove(header::CONTENT_ENCODING);
        let kind = HeaderValue::from_static("application/json");
        whole.headers.insert(header::CONTENT_TYPE, kind);
    }

    /// Learns from a round's usage, and sets what the client is told of it.
    pub(super) fn note_count(&mut self, round: &Round, reply: &mut Reply, outcome: &mut Outcome) {
        let (plan, reported) = (&self.plan, round.usage.map_or(0, |usage| usage.input));
        let learns = plan.fits() || plan.translation().is_some();
        match plan.count(&self.prompt, reported) {
            Count::Scale(scale) if learns => self.replied.scale = Some(scale),
            Count::Cut(tokens) if plan.fits() && !plan.is_hosted() && plan.window().is_none() => {
                let is_guess = true;
                // Ollama is asked again, now that it has the model loaded.
                let was_asked = plan.client().known_window.is_some();
                let guess = KnownWindow::new(Some(Window { tokens, is_guess }));
                outcome.window = was_asked.then_some(guess);
            }
            _ => {}
        }
        reply.correct_input(plan.input_to_show(&self.prompt, reported));
    }
}
