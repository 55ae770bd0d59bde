//! How much to rank for, and ranking each new turn.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use toolgate_config::{Disclosure, Level, Retrieve};
use toolgate_embed::Embedder;
use toolgate_select::{Limit, Pick, Query, Selection, Vectors, default_budget};

use crate::pipeline::{Compiled, Place, catalogue::Finder, outline::Outline};

/// How many earlier turns a follow-up can draw on.
const CONTEXT_TURNS: usize = 8;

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
    embedder: Option<&'a Embedder>,
    usage: Vec<(usize, u32)>,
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

/// Whether what retrieval would hide outweighs the tools that it takes to find it again.
fn can_gain(compiled: &Compiled, finder: &Finder, settings: &Retrieve) -> bool {
    let ranked = compiled
        .order
        .iter()
        .filter_map(|&tool| compiled.tools.get(tool));
    let costs = ranked
        .filter(|entry| !entry.is_fixed && !entry.is_always_offered)
        .map(|it| u64::from(it.shrunk.tokens));
    let (count, tokens) = costs.fold((0, 0), |(count, tokens), cost| (count + 1, tokens + cost));
    let overhead = if compiled.profile.disclosure == Disclosure::Off {
        0
    } else {
        u64::from(finder.own_tools.tokens())
    };
    match limit(compiled, settings, true) {
        Limit::Count(kept) => {
            tokens.saturating_sub(tokens / count.max(1) * kept as u64) > overhead
                && count > kept as u64
        }
        // A search costs a round trip, so without a count to go by, a marginal gain is not taken.
        Limit::Tokens(budget) => tokens > u64::from(budget) + 2 * overhead,
    }
}

impl<'a> Ranker<'a> {
    /// `None` if no tool is hidden for lack of relevance.
    pub(super) fn new(
        compiled: &'a Compiled,
        embedder: Option<&'a Embedder>,
        usage: &BTreeMap<String, u32>,
    ) -> Option<Ranker<'a>> {
        let (finder, profile) = (compiled.finder.as_ref()?, &compiled.profile);
        let aim = match profile
            .retrieve
            .as_ref()
            .filter(|settings| can_gain(compiled, finder, settings))
        {
            Some(settings) => Aim::Relevance(settings),
            None if profile.disclosure == Disclosure::IndexOnly
                && compiled.memberships.is_empty() =>
            {
                Aim::Nothing
            }
            None if compiled.is_over_tool_limit() => Aim::Fill(profile.provider.max_tools?),
            None => return None,
        };
        let usage = usage
            .iter()
            .filter_map(|(name, calls)| Some((compiled.catalogue.position(name)?, *calls)))
            .collect();
        Some(Ranker {
            compiled,
            finder,
            aim,
            embedder,
            usage,
            tool_vectors: None,
            queries: HashMap::new(),
        })
    }

    /// Reads and embeds the queries of `turns`. Returns false if embedding failed; they are then ranked by words.
    pub(super) async fn prepare(&mut self, outline: &Outline, turns: &[usize]) -> bool {
        let texts: Vec<&str> = outline
            .turns
            .iter()
            .map(|turn| turn.query.as_str())
            .collect();
        for &turn in turns.iter().filter(|_| !matches!(self.aim, Aim::Nothing)) {
            let query = Query::new(
                texts
                    .get(turn.saturating_sub(CONTEXT_TURNS)..=turn)
                    .unwrap_or_default(),
            );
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
        place: Place,
        eligible: &[bool],
        offered: &[bool],
        called: &[usize],
    ) -> Vec<Pick> {
        let Some((query, vectors)) = self.queries.get(&turn) else {
            return Vec::new();
        };
        let (limit, similarity_threshold, frequency_weight) = match self.aim {
            Aim::Relevance(it) => (
                limit(self.compiled, it, place == Place::Opening),
                it.similarity_threshold,
                it.frequency_weight,
            ),
            Aim::Fill(count) if place == Place::Opening => (Limit::Count(count), 0.0, 0.0),
            Aim::Fill(count) => (Limit::Count(count.div_ceil(4)), 0.3, 0.0),
            Aim::Nothing => return Vec::new(),
        };
        self.finder.index.select(&Selection {
            query,
            vectors: self
                .tool_vectors
                .zip(vectors.as_deref())
                .map(|(tools, query)| Vectors { tools, query }),
            eligible,
            offered,
            called,
            usage: &self.usage,
            costs: if place == Place::Opening {
                &self.finder.native_costs
            } else {
                &self.finder.signature_costs
            },
            limit,
            similarity_threshold,
            frequency_weight,
        })
    }
}
