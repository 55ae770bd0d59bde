//! How much to rank for, and ranking each new turn.

use std::{collections::HashMap, sync::Arc};

use toolgate_config::{Disclosure, Level, Retrieve};
use toolgate_embed::Embedder;
use toolgate_select::{Habit, Limit, Pick, Query, Selection, Vectors, default_budget};

use super::worth::hiding_pays;
use crate::{
    pipeline::{ClientRequest, Compiled, catalogue::Finder, tools::offer::Ranking},
    store::{Conversation, Layout, habits},
};

/// How many earlier turns a follow-up can draw on.
const CONTEXT_TURNS: usize = 8;

/// A relevance below this is a few words in common, which any request has with some tool.
const CONVINCING: f32 = 0.9;

type Embeddings = Vec<Arc<[f32]>>;

/// What decides which tools are picked.
#[derive(Clone, Copy)]
enum Aim<'a> {
    Relevance(&'a Retrieve),
    /// This many, however weak the match, because the provider takes no more.
    Fill(usize),
    /// None: the model finds every tool through the directory.
    Nothing,
}

pub(super) struct Ranker<'a> {
    compiled: &'a Compiled,
    finder: &'a Finder,
    aim: Aim<'a>,
    /// What each tool counts for in the first turn's budget.
    opening_costs: &'a [u32],
    /// An agent does most turns with its own tools, and pays for each pick on every request, so a
    /// turn with no convincing match gets a third of the default budget.
    is_sparing: bool,
    embedder: Option<&'a Embedder>,
    usage: Vec<(usize, u32)>,
    habits: Vec<Habit>,
    tool_vectors: Option<&'a [Arc<[f32]>]>,
    queries: HashMap<usize, (Query, Option<Embeddings>)>,
}

fn limit(compiled: &Compiled, settings: &Retrieve, is_opening: bool) -> Limit {
    if let Some(count) = settings.top_k {
        return Limit::Count(count);
    }
    let default = default_budget(compiled.catalogue.tokens, is_opening);
    let default = if compiled.profile.level == Level::Max {
        default / 3 * 2
    } else {
        default
    };
    Limit::Tokens(settings.token_budget.unwrap_or(default))
}

impl<'a> Ranker<'a> {
    /// `None` if no tool is hidden for lack of relevance.
    pub(super) fn new(
        compiled: &'a Compiled,
        embedder: Option<&'a Embedder>,
        conversation: &Conversation,
    ) -> Option<Ranker<'a>> {
        let (finder, profile) = (compiled.finder.as_ref()?, &compiled.profile);
        let pays = |settings: &&Retrieve| {
            let limit = limit(compiled, settings, true);
            hiding_pays(compiled, finder, settings, limit, conversation.opening)
        };
        let aim = match profile.retrieve.as_ref().filter(pays) {
            Some(settings) => Aim::Relevance(settings),
            None if profile.disclosure == Disclosure::IndexOnly
                && compiled.memberships.is_empty() =>
            {
                Aim::Nothing
            }
            None if compiled.is_over_tool_limit() => Aim::Fill(profile.provider.max_tools?),
            None => return None,
        };
        let usage = conversation
            .usage
            .iter()
            .filter_map(|(name, calls)| Some((compiled.catalogue.position(name)?, *calls)))
            .collect();
        let habits = habits(&conversation.usage).filter_map(|(first, then)| {
            Some(Habit {
                first: compiled.catalogue.position(first)?,
                then: compiled.catalogue.position(then)?,
            })
        });
        let has_default_budget = matches!(aim, Aim::Relevance(it) if it.token_budget.is_none());
        let is_agent = finder.hideable.is_beside_core_tools && conversation.opening.is_cached;
        Some(Ranker {
            is_sparing: is_agent && has_default_budget && profile.disclosure != Disclosure::Off,
            compiled,
            finder,
            aim,
            opening_costs: match conversation.opening.layout {
                Layout::Shared => &finder.native_costs,
                Layout::Listed => &finder.listed_costs,
            },
            embedder,
            usage,
            habits: habits.collect(),
            tool_vectors: None,
            queries: HashMap::new(),
        })
    }

    /// Reads and embeds the queries of `turns`. Returns false if embedding failed; they are then ranked by words.
    pub(super) async fn prepare(&mut self, client: &ClientRequest, turns: &[usize]) -> bool {
        let outline = &client.outline;
        let texts: Vec<&str> = outline
            .turns
            .iter()
            .map(|turn| turn.query.as_str())
            .collect();
        for &turn in turns.iter().filter(|_| !matches!(self.aim, Aim::Nothing)) {
            let mut query = Query::new(
                texts
                    .get(turn.saturating_sub(CONTEXT_TURNS)..=turn)
                    .unwrap_or_default(),
            );
            if let Some(reply) = outline.reply_before(turn) {
                query = query.answering(&client.history.reply_text(reply));
            }
            self.queries.insert(turn, (query, None));
        }
        let (Aim::Relevance(settings), Some(embedder), false) =
            (self.aim, self.embedder, self.queries.is_empty())
        else {
            return true;
        };
        let (deadline, finder) = (
            tokio::time::Instant::now() + settings.embedding_wait,
            self.finder,
        );
        let embedded: Result<(), toolgate_embed::Error> = async {
            self.tool_vectors = Some(finder.vectors(embedder, settings.embedding_wait).await?);
            for (query, vectors) in self.queries.values_mut() {
                let wait = deadline.saturating_duration_since(tokio::time::Instant::now());
                *vectors = Some(embedder.embed(&query.embedding_texts(), wait).await?);
            }
            Ok(())
        }
        .await;
        embedded
            .inspect_err(|error| tracing::warn!("ranking by words alone: {error}"))
            .is_ok()
    }

    pub(super) fn rank(
        &self,
        turn: usize,
        is_opening: bool,
        eligible: &[bool],
        offered: &[bool],
        called: &[usize],
    ) -> Option<(Vec<Pick>, Ranking)> {
        let (query, vectors) = self.queries.get(&turn)?;
        let (limit, similarity_threshold, frequency_weight) = match self.aim {
            Aim::Relevance(it) => (
                limit(self.compiled, it, is_opening),
                it.similarity_threshold,
                it.frequency_weight,
            ),
            Aim::Fill(count) if is_opening => (Limit::Count(count), 0.0, 0.0),
            Aim::Fill(count) => (Limit::Count(count.div_ceil(4)), 0.3, 0.0),
            Aim::Nothing => return None,
        };
        let mut selection = Selection {
            query,
            vectors: self
                .tool_vectors
                .zip(vectors.as_deref())
                .map(|(tools, query)| Vectors { tools, query }),
            eligible,
            offered,
            called,
            usage: &self.usage,
            costs: if is_opening {
                self.opening_costs
            } else {
                &self.finder.signature_costs
            },
            limit,
            similarity_threshold,
            frequency_weight,
        };
        let index = &self.finder.index;
        let (mut picks, scores) = index.select(&selection, &self.habits);
        let best = picks.first().map_or(0.0, |pick| pick.score);
        if let Limit::Tokens(budget) = limit
            && self.is_sparing
            && best < CONVINCING * (1.0 - frequency_weight)
        {
            selection.limit = Limit::Tokens(budget / 3);
            (picks, _) = index.select(&selection, &self.habits);
        }
        let ranking = Ranking {
            scores,
            threshold: similarity_threshold,
            limit: selection.limit,
            cut_off: picks.last().map(|pick| pick.score),
        };
        Some((picks, ranking))
    }
}
