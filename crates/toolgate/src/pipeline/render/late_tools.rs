//! The tools that ride in the messages, so that `tools` can be the same in every conversation.
//!
//! They stand before the user's text, and earlier parts of that message keep their bytes and markers.
//! A model in a text format is also told in the user's voice how to call or to search, since a small
//! one reports on a tool's result in place of acting on it.

use std::collections::BTreeMap;

use toolgate_compress::Form;
use toolgate_select::is_courtesy;
use toolgate_wire::Json;

use super::definitions;
use crate::{
    pipeline::{
        Catalogue, Place, Tools,
        conversation::Outline,
        own_tools::OwnTool,
        tokens,
        tools::{ShortLine, is_side_request},
    },
    store::Delivery,
};

/// Follows definitions in a text format. Without it, a small model often writes its call as prose.
const TEXT_CALL_USAGE: &str = r#"If one of them does what I ask below, reply with only <tool_call>{"name": …, "arguments": …}</tool_call>."#;

/// Ends what a text format adds to a turn. A small model acts on the user's words more often
/// when they are set apart.
const REQUEST_LABEL: &str = "My request:";

#[derive(Clone, Default)]
pub struct LateTools {
    pub(super) by_turn: BTreeMap<usize, Addition>,
    pub tokens: u32,
}

/// What one user turn adds.
#[derive(Clone)]
pub(super) enum Addition {
    /// Signatures or the advice to search, for the user's message.
    Described(String),
    /// An array of definitions, for the provider's own mechanism.
    Defined(Json),
}

#[derive(Default)]
struct Picks {
    short: Vec<usize>,
    whole: Vec<usize>,
}

impl LateTools {
    pub fn of(tools: &Tools, outline: &Outline) -> LateTools {
        let mut turns: BTreeMap<usize, Picks> = BTreeMap::new();
        if !tools.offer.is_whole && tools.delivery != Delivery::Deferred {
            for &tool in &tools.compiled.order {
                let slot = tools.offer.slots[tool];
                if slot.place == Place::Late {
                    turns.entry(slot.turn).or_default().whole.push(tool);
                }
                if let Some(ShortLine::InTurn(turn)) = slot.short_line {
                    turns.entry(turn).or_default().short.push(tool);
                }
            }
        }
        let (mut late, mut total) = (BTreeMap::new(), 0_u32);
        let advised = advised_turns(tools, outline);
        if !advised.is_empty() {
            let advice = search_advice(tools.catalogue());
            let advice_tokens = tokens(&advice);
            for turn in advised {
                total = total.saturating_add(advice_tokens);
                late.insert(turn, Addition::Described(advice.clone()));
            }
        }
        if turns.is_empty() {
            return LateTools {
                by_turn: late,
                tokens: total,
            };
        }
        let (heading, usage) = late_frame(tools.catalogue(), tools.is_text());
        let frame_tokens = tokens(&heading) + tokens(&usage);
        let shares_text = tools
            .compiled
            .finder
            .as_ref()
            .is_some_and(|it| it.shares_text);
        for (turn, Picks { short, whole }) in turns {
            if tools.delivery == Delivery::Defined {
                let entries = whole.iter().map(|&tool| &tools.compiled.tools[tool].shrunk);
                total = entries.map(|it| it.tokens).fold(total, u32::saturating_add);
                late.insert(turn, Addition::Defined(definitions(tools, &whole)));
                continue;
            }
            let sharing = whole.iter().copied().filter(|_| shares_text);
            let notes = tools.compiled.notes(sharing, Form::Turn(turn + 1));
            // The likeliest come last, beside the user's words.
            let mut lines = vec![heading.as_str()];
            for tool in short {
                let (short, line_tokens) = tools.compiled.tools[tool].shrunk.short();
                lines.push(&short.line);
                total = total.saturating_add(*line_tokens);
            }
            for (line, line_tokens) in whole.iter().map(|&tool| notes.shrunk(tool).signature()) {
                lines.push(line);
                total = total.saturating_add(*line_tokens);
            }
            lines.push(&usage);
            total = total.saturating_add(frame_tokens);
            late.insert(turn, Addition::Described(lines.join("\n")));
        }
        LateTools {
            by_turn: late,
            tokens: total,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_turn.is_empty()
    }
}

/// The turns that get the advice to search: those that ask for work before the model has a tool
/// of the client's. A small model follows it even after a greeting.
fn advised_turns(tools: &Tools, outline: &Outline) -> Vec<usize> {
    if !tools.is_text() || !tools.searches() {
        return Vec::new();
    }
    let turns_with_tools = tools
        .offer
        .slots
        .iter()
        .filter_map(|slot| match slot.place {
            _ if slot.short_line.is_some() => slot.short_line.map(ShortLine::turn),
            Place::Opening | Place::Appended => Some(0),
            Place::Late => Some(slot.turn),
            Place::Short | Place::Found | Place::Hidden => None,
        });
    let turns = &outline.turns;
    let before_any_tool = turns_with_tools.min().unwrap_or(turns.len());
    let mut advised = Vec::new();
    for (index, turn) in turns.iter().enumerate().take(before_any_tool) {
        if !is_courtesy(&turn.query) && !is_side_request(&turn.query) {
            advised.push(index);
        }
    }
    advised
}

/// The lines above and below a turn's late tools.
fn late_frame(catalogue: &Catalogue, is_text: bool) -> (String, String) {
    let call_tool = OwnTool::Call.name(catalogue);
    if is_text {
        let usage = format!("{TEXT_CALL_USAGE}\n\n{REQUEST_LABEL}");
        return ("More tools that you can call:".to_owned(), usage);
    }
    (
        format!("More tools, for {call_tool}:"),
        format!(r#"To use one, call {call_tool} with {{"name": …, "arguments": …}}."#),
    )
}

/// For a model in a text format that has no tool but `find_tools`, and would say that it lacks one.
/// Beside other tools, this makes a small model search for what it already has.
fn search_advice(catalogue: &Catalogue) -> String {
    let find_tools = OwnTool::Find.name(catalogue);
    let call = format!(r#"{{"name": "{find_tools}", "arguments": {{"query": …}}}}"#);
    format!(
        "{find_tools} gives you the tools for any task. If I ask below for an action or for data, \
         reply with only <tool_call>{call}</tool_call>.\n\n{REQUEST_LABEL}"
    )
}
