//! Whether a real model makes the right calls, through the gateway or without it.

mod answers;
mod cases;
mod mending;
mod score;
mod ways;

use std::{path::PathBuf, sync::Arc, time::Instant};

use anyhow::{Context, bail, ensure};
use axum::{
    body::{Body, to_bytes},
    http::{Request, StatusCode},
};
use bytes::Bytes;
use serde_json::json;
use toolgate_config::Provider;
use toolgate_wire::{Api, Hidden, Json, error_message};
use tower::ServiceExt;

use super::{
    data::Data,
    progress,
    replay::Player,
    report::{Cell, Rate, Table, by_category, mean},
    rows::Tools,
};
use crate::{
    pipeline::{render, tokens},
    runtime::Gateway,
    server,
    store::digest,
    terminal::note,
    upstream::direct,
};
use answers::{Answer, Answers};
use cases::Way;
use mending::Switch;
use score::Goal;

#[derive(clap::Args)]
#[command(next_help_heading = "Asking a model")]
pub struct Options {
    /// An OpenAI-compatible base URL, at which call rows and selection rows are put to --model
    #[arg(long, value_name = "URL", requires = "model")]
    pub endpoint: Option<String>,
    /// The environment variable that holds the endpoint's key
    #[arg(long, value_name = "NAME", requires = "endpoint")]
    api_key_env: Option<String>,
    /// Send the requests as they are, with no gateway between
    #[arg(long, requires = "endpoint")]
    direct: bool,
    /// Keep the answers in this file, and ask nothing that it already answers
    #[arg(long, value_name = "FILE", requires = "endpoint")]
    results: Option<PathBuf>,
    /// Put each selection row to the model in each way that its tool can arrive, or in those listed
    #[arg(
        long,
        value_name = "WAY",
        requires = "endpoint",
        conflicts_with = "direct"
    )]
    #[arg(num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    #[arg(default_missing_value = "control,first,later,unpicked")]
    ways: Vec<Way>,
    /// With --ways, ask nothing, and report the rows that --results already answers in every way
    #[arg(long, requires_all = ["ways", "results"])]
    so_far: bool,
    /// Ask each row with the mender on and with it off, or only as listed
    #[arg(long, value_name = "STATE", requires = "endpoint", conflicts_with_all = ["direct", "ways"])]
    #[arg(num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    #[arg(default_missing_value = "on,off")]
    mend: Vec<Switch>,
}

/// A model to ask, and what it has answered.
pub(super) struct Endpoint {
    gateway: Arc<Gateway>,
    provider: Provider,
    is_direct: bool,
    /// Empty unless the ways are compared.
    ways: Vec<Way>,
    /// Empty if the mender is as the config has it.
    switches: Vec<Switch>,
    asks_nothing: bool,
    answers: Answers,
}

/// A case as it is sent.
struct Question {
    body: Bytes,
    /// What its answer is kept under.
    key: String,
    tool_tokens: u32,
}

struct Case<'a> {
    id: &'a str,
    category: Option<&'a str>,
    tools: &'a Tools,
    messages: &'a [Json],
    goal: Goal<'a>,
}

struct Outcome<'a> {
    case: Case<'a>,
    tool_tokens: u32,
    /// Or why the endpoint refused this request.
    answer: Result<Answer, String>,
}

impl Endpoint {
    pub(super) fn open(
        options: &Options,
        gateway: &Arc<Gateway>,
        model: &str,
    ) -> anyhow::Result<Option<Endpoint>> {
        let Some(url) = &options.endpoint else {
            return Ok(None);
        };
        let wanted = Provider::at(url)?;
        let group = gateway.engine.load().config.group(model).clone();
        let mut provider = match group.provider.as_deref() {
            Some(provider) if provider.base_url() == wanted.base_url() => provider.clone(),
            _ => bail!(
                "model group {:?} has a provider of its own; \
                 give that provider's URL as --endpoint",
                group.name
            ),
        };
        if let Some(name) = &options.api_key_env {
            provider.api_key = Some(direct::key_in(name)?);
        }
        let answers = Answers::open(options.results.as_deref())?;
        Ok(Some(Endpoint {
            gateway: gateway.clone(),
            provider,
            is_direct: options.direct,
            ways: options.ways.clone(),
            switches: options.mend.clone(),
            asks_nothing: options.so_far,
            answers,
        }))
    }

    pub(super) async fn measure(
        &mut self,
        data: &Data,
        for_calls: Player<'_>,
        for_selection: Player<'_>,
    ) -> anyhow::Result<Table> {
        if !self.ways.is_empty() {
            return self.compare_ways(for_selection, &data.selections).await;
        }
        let rows = match self.switches.is_empty() {
            true => self.measure_sets(data, for_calls, for_selection).await?,
            false => self.compare_mending(data, for_calls, for_selection).await?,
        };
        let title = format!(
            "Calls by {}, with 95% intervals; rounds, tokens and seconds are means",
            for_calls.model
        );
        Ok(Table {
            key: "calls",
            title,
            rows,
        })
    }

    async fn measure_sets(
        &mut self,
        data: &Data,
        for_calls: Player<'_>,
        for_selection: Player<'_>,
    ) -> anyhow::Result<Vec<Vec<(&'static str, Cell)>>> {
        let mut rows = Vec::new();
        for set in &data.calls {
            let cases = set.rows.iter().map(|row| Case {
                id: &row.id,
                category: row.category.as_deref(),
                tools: &row.tools,
                messages: &row.messages,
                goal: Goal::Calls(&row.answer),
            });
            rows.extend(self.measure_set(for_calls, &set.name, cases).await?);
        }
        for set in &data.selections {
            let cases = set.rows.iter().map(|row| Case {
                id: &row.id,
                category: None,
                tools: &row.tools,
                messages: &row.messages,
                goal: row
                    .answer
                    .as_deref()
                    .map_or(Goal::Tools(&row.needed), Goal::Calls),
            });
            rows.extend(self.measure_set(for_selection, &set.name, cases).await?);
        }
        Ok(rows)
    }

    async fn measure_set<'a>(
        &mut self,
        player: Player<'_>,
        name: &str,
        cases: impl ExactSizeIterator<Item = Case<'a>>,
    ) -> anyhow::Result<Vec<Vec<(&'static str, Cell)>>> {
        let (gateway, mut outcomes) = (self.gateway.clone(), Vec::new());
        for case in progress(name, cases.len()).wrap_iter(cases) {
            let id = case.id;
            outcomes.push(
                self.outcome(&gateway, player, case)
                    .await
                    .with_context(|| format!("stopped at {id} of {name}"))?,
            );
        }
        check_refusals(name, &outcomes)?;
        let level = if self.is_direct {
            "no gateway"
        } else {
            player.level.as_str()
        };
        let groups = by_category(name, &outcomes, |it| it.case.category);
        Ok(groups
            .into_iter()
            .map(|(name, outcomes)| row(name, level, &outcomes))
            .collect())
    }

    async fn outcome<'a>(
        &mut self,
        gateway: &Arc<Gateway>,
        player: Player<'_>,
        case: Case<'a>,
    ) -> anyhow::Result<Outcome<'a>> {
        let question = self.question(player, &case).await?;
        Ok(Outcome {
            tool_tokens: question.tool_tokens,
            answer: self.answer(gateway, player, question, case.id).await?,
            case,
        })
    }

    async fn question(&self, player: Player<'_>, case: &Case<'_>) -> anyhow::Result<Question> {
        // The group's sampling applies with no gateway too, so that the tools are all that differs.
        let mut body = player
            .body(Api::Chat, &case.tools.json, case.messages)
            .with("temperature", Json::of(&0));
        for (key, value) in &player.engine.config.group(player.model).sampling {
            body = body.with(key, Json::of(value));
        }
        let (sent, tally) = if self.is_direct {
            (body.bytes().clone(), None)
        } else {
            let plan = player.plan(Api::Chat, body.clone(), None).await?;
            (render::outgoing(&plan, &Hidden::default()).body, plan.tally)
        };
        let as_given = || tokens(&toolgate_compress::compact(&case.tools.json.text()));
        let tool_tokens = tally.map_or_else(as_given, |tally| tally.tokens_sent);

        // Filed under what the model is sent, an answer outlives every change of settings that
        // leaves that, and what is done to the reply, the same.
        let mends = !self.is_direct && player.engine.config.group(player.model).mends();
        let key = digest([
            self.provider.base_url().as_bytes(),
            &[u8::from(self.is_direct) + 2 * u8::from(mends)],
            &sent,
        ]);
        Ok(Question {
            body: body.bytes().clone(),
            key: blake3::Hash::from(key).to_string(),
            tool_tokens,
        })
    }

    /// The answer that is kept, or a new one, or why the endpoint refused this request.
    async fn answer(
        &mut self,
        gateway: &Arc<Gateway>,
        player: Player<'_>,
        Question { body, key, .. }: Question,
        id: &str,
    ) -> anyhow::Result<Result<Answer, String>> {
        if let Some(answer) = self.answers.get(&key) {
            return Ok(Ok(answer.clone()));
        }
        let started = Instant::now();
        let (status, reply) = self.send(gateway, player, body).await?;
        let refusal = || format!("{status}: {:.300}", error_message(&reply));
        // These are about one request, such as a prompt that is too long. Anything else would meet
        // the next one too.
        if matches!(status.as_u16(), 400 | 413 | 422) {
            return Ok(Err(refusal()));
        }
        ensure!(status.is_success(), "the endpoint answered {}", refusal());
        let answer = Answer::read(key, id, &reply, started.elapsed())?;
        self.answers.keep(answer.clone())?;
        Ok(Ok(answer))
    }

    async fn send(
        &self,
        gateway: &Arc<Gateway>,
        player: Player<'_>,
        body: Bytes,
    ) -> anyhow::Result<(StatusCode, Bytes)> {
        if self.is_direct {
            let url = self.provider.url("/chat/completions", None);
            return direct::fetch(&player.engine.clients, &self.provider, url, Some(body)).await;
        }
        let mut request = Request::post("/v1/chat/completions").body(Body::from(body))?;
        *request.headers_mut() = direct::headers(self.provider.api_key.as_deref())?;
        // No row may depend on those before it: a requested level is out of feedback's reach, and
        // usage starts empty.
        request
            .headers_mut()
            .insert("x-toolgate-level", player.level.as_str().parse()?);
        gateway
            .store
            .forget_caller(&server::identity(request.headers()).caller);
        let response = server::routes(gateway.clone()).oneshot(request).await?;
        Ok((
            response.status(),
            to_bytes(response.into_body(), direct::MAX_REPLY_BYTES).await?,
        ))
    }
}

/// Warns of refused requests, and fails if there was nothing else.
fn check_refusals(set: &str, outcomes: &[Outcome]) -> anyhow::Result<()> {
    let refusals = Vec::from_iter(outcomes.iter().filter_map(|it| it.answer.as_ref().err()));
    if let Some(first) = refusals.first() {
        ensure!(
            refusals.len() < outcomes.len(),
            "the endpoint refused every row of {set}: {first}"
        );
        note(&format!(
            "warning: {} rows of {set} were refused, and count as wrong: {first}\n",
            refusals.len()
        ));
    }
    Ok(())
}

fn row(name: String, level: &str, outcomes: &[&Outcome]) -> Vec<(&'static str, Cell)> {
    let mut row = vec![
        ("set", Cell::Text(name)),
        ("level", Cell::Text(level.to_owned())),
    ];
    row.extend(columns(outcomes));
    row
}

/// What every table of a model's answers shows.
fn columns(outcomes: &[&Outcome]) -> Vec<(&'static str, Cell)> {
    let mut right = Rate::default();
    let (mut answers, mut failures) = (Vec::new(), Vec::new());
    for Outcome { case, answer, .. } in outcomes {
        let (fault, calls, text) = match answer {
            Ok(answer @ Answer { calls, text, .. }) => {
                answers.push(answer);
                (case.goal.fault(calls), Some(calls), Some(text))
            }
            Err(refusal) => (Some(refusal.clone()), None, None),
        };
        right.add(fault.is_none());
        if fault.is_some() {
            failures.push(json!({"id": case.id, "fault": fault, "calls": calls, "text": text}));
        }
    }
    let tool_tokens = outcomes.iter().map(|outcome| outcome.tool_tokens.into());
    let prompt_tokens = answers.iter().filter_map(|answer| answer.prompt_tokens);
    let seconds = answers.iter().map(|answer| answer.seconds);
    let rounds = answers.iter().filter_map(|answer| answer.rounds);
    vec![
        ("right", Cell::Estimate(right)),
        ("rounds", Cell::Mean(mean(rounds))),
        ("tool_tokens", Cell::Mean(mean(tool_tokens))),
        ("prompt_tokens", Cell::Mean(mean(prompt_tokens))),
        ("seconds", Cell::Mean(mean(seconds))),
        ("failures", Cell::Detail(failures.into())),
    ]
}
