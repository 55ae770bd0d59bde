//! Shares one prompt's tokens out among what they went on, and its saving among the levers.
//!
//! A cache charges by place, so a prompt is taken in four spans: tools, system text, the history
//! that the previous request had, and what is new. What we took out of a span is valued as the
//! client would have paid for it, and what we put in as we paid. What then remains of the difference is the cache's doing.

use crate::{
    Account, Item, Lever, Tokens, Use,
    estimate::{Input, Side},
    prompt::Stretch,
};

/// What the gateway did to a prompt, as far as the prompt does not show it. In `o200k_base` tokens.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    /// Definitions that stand in the system text.
    pub definitions_in_system: u32,
    /// Definitions that stand in the messages.
    pub definitions_in_history: u32,
    /// What each stage took off the results.
    pub results: Vec<(Lever, u32)>,
    /// Whether earlier hidden rounds were put back.
    pub replays_rounds: bool,
}

/// The provider's tokens in each span of a prompt, or the price of one token there.
#[derive(Clone, Copy)]
pub struct Spans<T> {
    pub tools: T,
    pub system: T,
    /// The old history, and the new.
    pub history: [T; 2],
}

impl<T> Spans<T> {
    fn of(side: &Side, each: impl Fn(f64, f64) -> T) -> Spans<T> {
        let (prompt, opening) = (side.prompt, side.tokens_of(side.prompt.opening));
        let tools = (side.scale.text * f64::from(prompt.opening_tools())).min(opening);
        let earlier = side.tokens_of(prompt.earlier).max(opening);
        Spans {
            tools: each(0.0, tools),
            system: each(tools, opening),
            history: [each(opening, earlier), each(earlier, side.total)],
        }
    }
}

pub fn sizes(side: &Side) -> Spans<f64> {
    Spans::of(side, |from, to| to - from)
}

pub fn mixes(side: &Side, input: &Input) -> Spans<Tokens> {
    Spans::of(side, |from, to| input.mix(from, to))
}

/// A stretch's results, arguments and reasoning in the provider's tokens, at most `size` in all.
pub fn kinds(side: &Side, stretch: Stretch, size: f64) -> [f64; 3] {
    let scale = side.scale;
    let reasoning = scale.text * stretch.reasoning + scale.sealed * stretch.sealed;
    let kinds = [
        scale.text * stretch.results,
        scale.text * stretch.arguments,
        reasoning,
    ];
    let room = (size / kinds.iter().sum::<f64>().max(1.0)).min(1.0);
    kinds.map(|tokens| tokens * room)
}

/// Adds what `sent` went on. Results go by the `client`'s calls, in which no tool of ours stands.
pub fn spend(account: &mut Account, sent: &Side, client: &Side, input: &Input, edits: &Edits) {
    let (sizes, mixes, scale) = (sizes(sent), mixes(sent, input), sent.scale.text);
    let mut add = |used, tokens| account.tokens[Item::Spent(used)] += tokens;
    let in_system = (scale * f64::from(edits.definitions_in_system)).min(sizes.system);
    add(
        Use::Definitions,
        mixes.tools * sizes.tools + mixes.system * in_system,
    );
    add(Use::System, mixes.system * (sizes.system - in_system));

    let mut late = scale * f64::from(edits.definitions_in_history);
    let mut per_result = [Tokens::default(); 2];
    for (at, stretch) in sent.prompt.stretches().into_iter().enumerate() {
        let (size, mix) = (sizes.history[at], mixes.history[at]);
        let [results, arguments, reasoning] = kinds(sent, stretch, size);
        let rest = size - results - arguments - reasoning;
        let definitions = late.min(rest);
        late -= definitions;
        add(Use::Results, mix * results);
        add(Use::Arguments, mix * arguments);
        add(Use::Reasoning, mix * reasoning);
        add(Use::Definitions, mix * definitions);
        add(Use::Messages, mix * (rest - definitions));
        per_result[at] = mix * (results / client.prompt.stretches()[at].results.max(1.0));
    }
    for (tool, [old, new]) in client.prompt.results_by_tool() {
        account.add_results(tool, per_result[0] * old + per_result[1] * new);
    }
}

/// Adds the levers that made the first prompt cost less than the second, which is the client's.
pub fn credit(
    account: &mut Account,
    [sent, client]: [&Side; 2],
    [input, baseline]: [&Input; 2],
    edits: &Edits,
) {
    let (ours, theirs) = (sizes(sent), sizes(client));
    let (paid, due) = (mixes(sent, input), mixes(client, baseline));
    let valued =
        |fewer: f64, due: Tokens, paid: Tokens| (if fewer > 0.0 { due } else { paid }) * fewer;
    let mut definitions = valued(theirs.tools - ours.tools, due.tools, paid.tools)
        + valued(theirs.system - ours.system, due.system, paid.system);
    let history = |at: usize| {
        valued(
            theirs.history[at] - ours.history[at],
            due.history[at],
            paid.history[at],
        )
    };
    let mut rest_of_history = history(0) + history(1);
    let mut add = |lever, tokens| account.tokens[Item::Saved(lever)] += tokens;
    add(
        Lever::Cache,
        baseline.tokens() - input.tokens() - definitions - rest_of_history,
    );

    let (scale, [old, new]) = (sent.scale, due.history);
    let ([our_old, our_new], [their_old, their_new]) =
        (sent.prompt.stretches(), client.prompt.stretches());
    let saved: f64 = edits.results.iter().map(|it| f64::from(it.1)).sum();
    let share_new = ((their_new.results - our_new.results) / saved.max(1.0)).clamp(0.0, 1.0);
    let mix = old * (1.0 - share_new) + new * share_new;
    for &(lever, tokens) in &edits.results {
        add(lever, mix * (scale.text * f64::from(tokens)));
    }
    let unsealed = old * (their_old.sealed - our_old.sealed).max(0.0)
        + new * (their_new.sealed - our_new.sealed).max(0.0);
    let is_fitted = edits
        .results
        .iter()
        .any(|it| it.0 == Lever::Fit && it.1 > 0);
    add(
        if is_fitted { Lever::Fit } else { Lever::Clear },
        unsealed * scale.sealed,
    );
    rest_of_history = rest_of_history - mix * (scale.text * saved) - unsealed * scale.sealed;

    if edits.replays_rounds {
        let late = old * (scale.text * f64::from(edits.definitions_in_history));
        add(Lever::HiddenRounds, rest_of_history + late);
        rest_of_history = late * -1.0;
    }
    definitions += rest_of_history;
    add(Lever::Definitions, definitions);
}
