//! What whole conversations cost in input, as a multiple of what they cost with no gateway.
//!
//! The provider is simulated. A prompt is its tools and then its messages; the longest run of these that opened an
//! earlier prompt is read from the cache, and the rest is written to it.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;
use serde_json::json;
use toolgate_compress::compact;
use toolgate_wire::{Api, Hidden, Json};

use super::{
    data::Set,
    progress,
    replay::{Player, Replay, calling, requests, said},
    report::{Cell, Table},
    rows::{SelectionRow, has_role},
};
use crate::{
    pipeline::{render, tokens},
    store::{Digest, digest},
};

/// About what reading a source file or a web page returns.
const LONG_RESULT_TOKENS: usize = 3600;

/// About the size of a coding agent's system prompt, for conversations that have none.
const SYSTEM_TOKENS: usize = 5000;

const COLUMNS: [&str; 4] = ["short_warm", "short_cold", "long_warm", "long_cold"];

pub(super) async fn measure(
    player: Player<'_>,
    sets: &[Set<SelectionRow>],
) -> anyhow::Result<Table> {
    let prices = player
        .engine
        .config
        .group(player.model)
        .profile(player.model, player.level, false)
        .provider
        .clone();
    let (read, write) = if prices.supports_prompt_caching {
        (prices.cache_read_price, prices.cache_write_price)
    } else {
        (1.0, 1.0)
    };
    let long_result = " the".repeat(LONG_RESULT_TOKENS);
    let mut rows = Vec::new();
    for set in sets {
        let conversations = last_turns(set);
        let (mut provider, mut searches) = (
            Provider {
                read,
                write,
                counted: HashMap::new(),
            },
            0,
        );
        let mut multiples = [const { Vec::new() }; 4];
        for row in progress("conversations", conversations.len()).wrap_iter(conversations.values())
        {
            let (short, searched) = provider.compare(player, row, &whole(row, None)).await?;
            let (long, _) = provider
                .compare(player, row, &whole(row, Some(&long_result)))
                .await?;
            multiples
                .iter_mut()
                .zip(short.into_iter().chain(long))
                .for_each(|(column, it)| column.push(it));
            searches += searched;
        }
        if conversations.is_empty() {
            continue;
        }
        let loses = |(at, _): &(usize, _)| {
            multiples
                .iter()
                .any(|column| column.get(*at).is_some_and(|it| *it > 1.0))
        };
        let dearer = conversations
            .keys()
            .enumerate()
            .filter(loses)
            .map(|(_, name)| json!(name))
            .collect::<Vec<_>>();
        let mut row = vec![
            ("set", Cell::Text(set.name.clone())),
            ("conversations", Cell::Count(conversations.len())),
            ("searches", Cell::Count(searches)),
        ];
        row.extend(COLUMNS.into_iter().zip(multiples.map(Cell::Multiples)));
        row.extend([
            ("ever_over_1", Cell::Count(dearer.len())),
            ("dearer", Cell::Detail(dearer.into())),
        ]);
        rows.push(row);
    }
    let title = format!(
        "The whole input bill at {}, as a multiple of no gateway: mean (worst)\n\
         (warm: the tools and system text are already cached; \
         long: tool results of {LONG_RESULT_TOKENS} tokens)",
        player.level
    );
    Ok(Table {
        key: "billing",
        title,
        rows,
    })
}

/// The longest row of each conversation, which holds all the others.
fn last_turns(set: &Set<SelectionRow>) -> BTreeMap<&str, &SelectionRow> {
    let mut rows: Vec<&SelectionRow> = set.rows.iter().collect();
    rows.sort_by_key(|row| row.messages.len());
    rows.into_iter()
        .filter_map(|row| Some((row.conversation.as_deref()?, row)))
        .collect()
}

/// The conversation to its end, with `result` in place of every tool result.
fn whole(row: &SelectionRow, result: Option<&str>) -> Vec<Json> {
    let mut messages = row.messages.clone();
    if !messages.first().is_some_and(is_system) {
        messages.insert(0, said("system", &" the".repeat(SYSTEM_TOKENS)));
    }
    for (step, tool) in row
        .needed
        .iter()
        .filter_map(|step| step.first())
        .enumerate()
    {
        let id = format!("last_{step}");
        messages.extend([
            calling(&id, tool, "{}"),
            said("tool", "ok").with("tool_call_id", Json::of(&id)),
        ]);
    }
    messages.push(said("assistant", "Done."));
    let replace = |message: Json| match result {
        Some(result) if has_role(&message, "tool") => message.with("content", Json::of(result)),
        _ => message,
    };
    messages.into_iter().map(replace).collect()
}

fn is_system(message: &Json) -> bool {
    has_role(message, "system") || has_role(message, "developer")
}

struct Provider {
    /// The prices of a token that is read from the cache, and of one that is not.
    read: f64,
    write: f64,
    counted: HashMap<Digest, u32>,
}

/// For each tool and message of a prompt, a digest of all up to its end, and its own tokens.
type Prompt = Vec<(Digest, u32)>;

impl Provider {
    /// The conversation's multiples, warm and cold, and how many searches it took.
    async fn compare(
        &mut self,
        player: Player<'_>,
        row: &SelectionRow,
        messages: &[Json],
    ) -> anyhow::Result<([f64; 2], usize)> {
        // Another conversation of the same client, which has only its tools and system text in common with this one.
        let other: Vec<Json> = messages
            .iter()
            .take_while(|message| is_system(message))
            .cloned()
            .chain([said("user", "Hello")])
            .collect();

        let mut replay = Replay::new(player, &row.tools.json);
        let other_sent = render::body(&replay.plan(&other).await?, &Hidden::default());
        replay.play(messages).await?;
        let [cold, warm] = self.bills(&other_sent, &replay.sent)?;

        let body = |history: &[Json]| {
            player
                .body(Api::Chat, &row.tools.json, history)
                .bytes()
                .clone()
        };
        let direct: Vec<Bytes> = requests(messages)
            .map(|(history, _)| body(history))
            .collect();
        let [direct_cold, direct_warm] = self.bills(&body(&other), &direct)?;
        Ok(([warm / direct_warm, cold / direct_cold], replay.searches))
    }

    /// The cost of `requests` with an empty cache, and with one that holds `other`.
    fn bills(&mut self, other: &Bytes, requests: &[Bytes]) -> anyhow::Result<[f64; 2]> {
        let prompts = requests
            .iter()
            .map(|body| self.prompt(body))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let warmed = self
            .prompt(other)?
            .into_iter()
            .map(|(prefix, _)| prefix)
            .collect();
        Ok([HashSet::new(), warmed].map(|mut cache: HashSet<Digest>| {
            let mut price = |prefix| {
                if cache.insert(prefix) {
                    self.write
                } else {
                    self.read
                }
            };
            prompts
                .iter()
                .flatten()
                .map(|&(prefix, tokens)| price(prefix) * f64::from(tokens))
                .sum()
        }))
    }

    fn prompt(&mut self, body: &Bytes) -> anyhow::Result<Prompt> {
        let [tools, template, messages] =
            Json::parse(body.clone())?.pick(["tools", "chat_template_kwargs", "messages"]);
        let lists = [
            tools,
            template.and_then(|arguments| arguments.get("xml_tools")),
            messages,
        ];
        let mut prefix = Digest::default();
        let parts = lists.iter().flatten().flat_map(Json::items).map(|part| {
            let own = digest([&part.bytes()[..]]);
            prefix = digest([&prefix[..], &own]);
            let count = || {
                tokens(
                    &part
                        .as_str()
                        .unwrap_or_else(|| compact(&part.text()).into_owned().into()),
                )
            };
            (prefix, *self.counted.entry(own).or_insert_with(count))
        });
        Ok(parts.collect())
    }
}
