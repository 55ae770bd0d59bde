//! What to rank for, and ranking each new turn.

use std::{collections::HashMap, sync::Arc};

use toolgate_config::{Disclosure, Retrieve};
use toolgate_embed::Embedder;
use toolgate_select::{Detail, Habit, Limit, Pick, Query, Selection, Spending, Vectors};

use super::{limits::limit, worth::hiding_pays};
use crate::{
    pipeline::{ClientRequest, Compiled, catalogue::Finder, tools::offer::Ranking},
    store::{Conversation, Layout, habits},
};

/// How many earlier turns a follow-up can draw on.
const CONTEXT_TURNS: usize = 8;

/// A relevance below this is a few words in common, which any request has with some tool.
const CONVINCING: f32 = 0.9;

/// The least relevance of a pick, where the budget is not spent freely and the user set none.
const RELEVANT: f32 = 0.3;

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

/// A turn to pick tools for. The slices of flags have an entry for each tool.
pub(super) struct Occasion<'a> {
    pub turn: usize,
    pub is_first: bool,
    pub may_be_short: bool,
    pub eligible: &'a [bool],
    pub offered: &'a [Detail],
    pub called: &'a [usize],
}

pub(super) struct Ranker<'a> {
    compiled: &'a Compiled,
    finder: &'a Finder,
    aim: Aim<'a>,
    layout: Layout,
    /// An agent does most turns with its own tools, and pays for each pick on every request, so a
    /// turn with no convincing match gets a third of the default budget.
    is_sparing: bool,
    embedder: Option<&'a Embedder>,
    usage: Vec<(usize, u32)>,
    habits: Vec<Habit>,
    tool_vectors: Option<&'a [Arc<[f32]>]>,
    queries: HashMap<usize, (Query, Option<Embeddings>)>,
}

impl<'a> Ranker<'a> {
    /// `None` if no tool is hidden for lack of relevance.
    pub(super) fn new(
        compiled: &'a Compiled,
        embedder: Option<&'a Embedder>,
        conversation: &Conversation,
    ) -> Option<Ranker<'a>> {
        let (finder, profile) = (compiled.finder.as_ref()?, &compiled.profile);
        let pays =
            |settings: &&Retrieve| hiding_pays(compiled, finder, settings, conversation.opening);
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
            layout: conversation.opening.layout,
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
            if let Some(translation) = &client.translation {
                query = query.with_aliases(translation.renamed());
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

    fn spending(&self, settings: &Retrieve, occasion: &Occasion) -> Spending {
        let has_own_rule = settings.top_k.is_some() || settings.similarity_threshold.is_some();
        // A later turn's whole picks are dear, and may break the cache.
        let is_cheap = occasion.is_first || occasion.may_be_short;
        if self.compiled.profile.disclosure == Disclosure::Off {
            Spending::Regardless
        } else if has_own_rule || !is_cheap || self.compiled.is_of_agent() {
            Spending::Sparing
        } else {
            Spending::Free
        }
    }

    /// What each tool counts for when it is picked whole.
    fn costs(&self, occasion: &Occasion) -> &'a [u32] {
        match (occasion.is_first, self.layout) {
            (true, Layout::Listed) => &self.finder.listed_costs,
            // The budget for whole picks alone is one of native tokens.
            (true, Layout::Shared) if !occasion.may_be_short => &self.finder.native_costs,
            _ => &self.finder.signature_costs,
        }
    }

    pub(super) fn rank(&self, occasion: &Occasion) -> Option<(Vec<Pick>, Ranking)> {
        let (query, vectors) = self.queries.get(&occasion.turn)?;
        let Occasion {
            is_first,
            may_be_short,
            ..
        } = *occasion;
        let (limit, similarity_threshold, frequency_weight) = match self.aim {
            Aim::Relevance(it) => (
                limit(self.compiled, it, is_first, may_be_short),
                it.similarity_threshold.unwrap_or(RELEVANT),
                it.frequency_weight,
            ),
            Aim::Fill(count) if is_first => (Limit::Count(count), 0.0, 0.0),
            Aim::Fill(count) => (Limit::Count(count.div_ceil(4)), RELEVANT, 0.0),
            Aim::Nothing => return None,
        };
        let mut selection = Selection {
            query,
            vectors: self
                .tool_vectors
                .zip(vectors.as_deref())
                .map(|(tools, query)| Vectors { tools, query }),
            eligible: occasion.eligible,
            offered: occasion.offered,
            called: occasion.called,
            usage: &self.usage,
            costs: self.costs(occasion),
            short_costs: if may_be_short {
                &self.finder.short_costs
            } else {
                &[]
            },
            is_first,
            spending: match self.aim {
                Aim::Relevance(settings) => self.spending(settings, occasion),
                _ => Spending::Regardless,
            },
            limit,
            similarity_threshold,
            frequency_weight,
        };
        let index = &self.finder.index;
        let (mut picks, scores) = index.select(&selection, &self.habits);
        let best = picks.iter().map(|pick| pick.score).fold(0.0, f32::max);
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
            cut_off: picks.iter().map(|pick| pick.score).reduce(f32::min),
        };
        Some((picks, ranking))
    }
}
